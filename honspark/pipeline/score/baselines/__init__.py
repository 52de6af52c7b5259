"""The system of Boyer, Dolamic and Grabar (2015): a linear classifier for each criterion, on a bag of terms.

Scoring needs only NumPy and SciPy. Fitting is in `honspark.ml.baselines.fitting`."""
