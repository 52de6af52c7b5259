"""Datasets, training and evaluation of the models."""
