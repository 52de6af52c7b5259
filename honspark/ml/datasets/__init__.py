"""Readers of labelled data: extracts, verdict labels, ratings and the training corpus."""
