"""Precision, recall, F1 and specificity, for whole arrays of confusion counts at once. NaN means undefined."""

import numpy as np
from numpy.typing import ArrayLike

DETECTION_METRIC_NAMES = ("precision", "recall", "f1")
METRIC_NAMES = (*DETECTION_METRIC_NAMES, "specificity")
TRUE_NEG, FALSE_POS, FALSE_NEG, TRUE_POS = range(4)
BOOTSTRAP_RESAMPLES = 1000
_SEED = 2015


def encode_outcomes(actual: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    """One-hot encode each pair of booleans along a new last axis of size 4, indexed by TRUE_NEG to TRUE_POS."""
    return np.eye(4, dtype=bool)[2 * np.asarray(actual, bool) + np.asarray(predicted, bool)]


def compute_confusion_counts(actual: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    return encode_outcomes(actual, predicted).sum(axis=0)


def compute_metric(name: str, counts: np.ndarray) -> np.ndarray:
    """Reduce confusion `counts` of shape (..., 4) to the metric `name`, of shape (...)."""
    true_neg, false_pos, false_neg, true_pos = np.moveaxis(np.asarray(counts, float), -1, 0)
    match name:
        case "precision":
            # No predicted positives despite actual ones scores 0, as in the 2015 paper; NaN would raise the mean.
            has_no_predictions = (true_pos + false_pos == 0) & (false_neg > 0)
            return np.where(has_no_predictions, 0.0, _compute_ratio(true_pos, true_pos + false_pos))
        case "recall":
            return _compute_ratio(true_pos, true_pos + false_neg)
        case "f1":
            return _compute_ratio(2 * true_pos, 2 * true_pos + false_pos + false_neg)
        case "specificity":
            return _compute_ratio(true_neg, true_neg + false_pos)
        case "kappa":  # Cohen's, between the labels and the predictions
            predicted_pos, predicted_neg = true_pos + false_pos, false_neg + true_neg
            by_chance = predicted_pos * (false_pos + true_neg) + (true_pos + false_neg) * predicted_neg
            return _compute_ratio(2 * (true_pos * true_neg - false_neg * false_pos), by_chance)
    raise ValueError(f"{name!r} is not one of {', '.join(METRIC_NAMES)}")


def compute_detection_metrics(actual: ArrayLike, predicted: ArrayLike) -> dict[str, float | None]:
    counts = compute_confusion_counts(actual, predicted)
    return {name: round_metric(compute_metric(name, counts)) for name in DETECTION_METRIC_NAMES}


def compute_macro_average(values: np.ndarray) -> np.ndarray:
    """Average the finite `values` over the last axis."""
    return _compute_ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def compute_macro_metric(name: str, counts: np.ndarray) -> np.ndarray:
    """Reduce confusion `counts` of shape (..., criteria, 4) to the mean of the metric `name`, of shape (...)."""
    return compute_macro_average(compute_metric(name, counts))


def compute_always_met_counts(counts: np.ndarray) -> np.ndarray:
    """Return the confusion counts of a detector that always predicts `met` on the same labels."""
    baseline = np.zeros_like(counts)
    baseline[..., FALSE_POS] = counts[..., TRUE_NEG] + counts[..., FALSE_POS]
    baseline[..., TRUE_POS] = counts[..., FALSE_NEG] + counts[..., TRUE_POS]
    return baseline


def bootstrap_counts(by_site: np.ndarray) -> np.ndarray:
    """Resample `by_site`, of shape (sites, ...), with replacement, and return totals of shape (resamples, ...).

    The draws depend only on the number of sites, so two detectors on the same sites can be compared draw by draw.
    """
    site_count = len(by_site)
    generator = np.random.default_rng(_SEED)
    flat = by_site.reshape(site_count, -1).astype(float)
    totals = [
        np.bincount(generator.integers(site_count, size=site_count), minlength=site_count) @ flat
        for _ in range(BOOTSTRAP_RESAMPLES)
    ]
    return np.reshape(totals, (BOOTSTRAP_RESAMPLES, *by_site.shape[1:]))


def compute_confidence_interval(samples: np.ndarray) -> tuple[float, float]:
    """Return the 2.5th and 97.5th percentiles of the finite `samples`."""
    defined = samples[np.isfinite(samples)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def round_metric(value: ArrayLike) -> float | None:
    """Round `value` to four decimals for output, with None for undefined."""
    number = float(np.asarray(value))
    return round(number, 4) if np.isfinite(number) else None


def _compute_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.true_divide(numerator, denominator))
