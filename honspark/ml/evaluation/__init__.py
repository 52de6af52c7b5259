"""Metrics for verdicts against labels, and for agreement between raters."""
