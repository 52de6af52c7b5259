"""Fit and compare the classifiers of Boyer, Dolamic and Grabar (2015)."""
