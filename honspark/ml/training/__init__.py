"""Fit the default model, and adapt it to new extracts."""
