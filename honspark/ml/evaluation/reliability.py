"""Cohen's kappa, weighted kappa and the intraclass correlation. NaN means undefined."""

from typing import Literal, NamedTuple

import numpy as np

type KappaWeights = Literal["linear", "quadratic"] | None


class IntraclassCorrelation(NamedTuple):
    """Two-way random effects and absolute agreement: ICC(2,1) and ICC(2,k) of Shrout and Fleiss (1979)."""

    single: float
    low: float  # the 95% confidence interval of `single`
    high: float
    average: float


def compute_cohen_kappa(first: np.ndarray, second: np.ndarray, weights: KappaWeights = None) -> float:
    """Return the kappa of two raters' paired ratings. With `weights`, a disagreement counts by its distance.

    Distances are taken between the ratings themselves, so a point of the scale that nobody used still counts.
    """
    count = len(first)
    if not count:
        return np.nan
    if weights == "quadratic":
        observed = np.mean((first - second) ** 2)
        expected = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    else:
        values, indices = np.unique(np.concatenate([first, second]), return_inverse=True)
        shares, other_shares = (np.bincount(part, minlength=len(values)) / count for part in np.split(indices, 2))
        if weights == "linear":  # each gap between adjacent values counts as often as it separates two ratings
            below, other_below = shares.cumsum()[:-1], other_shares.cumsum()[:-1]
            observed = np.mean(np.abs(first - second))
            expected = np.diff(values) @ (below * (1 - other_below) + other_below * (1 - below))
        else:
            observed, expected = np.mean(first != second), 1 - shares @ other_shares
    return float(1 - observed / expected) if expected > 1e-12 else np.nan


def compute_intraclass_correlation(ratings: np.ndarray) -> IntraclassCorrelation:
    """Return the correlation of complete `ratings`, of shape (subjects, raters)."""
    from scipy.special import fdtri  # the quantile of the F distribution

    n, k = ratings.shape
    if n < 2 or k < 2 or not np.ptp(ratings):
        return IntraclassCorrelation(np.nan, np.nan, np.nan, np.nan)
    subject_means, rater_means = ratings.mean(axis=1), ratings.mean(axis=0)
    residuals = ratings - subject_means[:, None] - rater_means + ratings.mean()
    # The mean squares between subjects, between raters, and of the error.
    subjects, raters = k * subject_means.var(ddof=1), n * rater_means.var(ddof=1)
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        single = (subjects - error) / (subjects + (k - 1) * error + k * (raters - error) / n)
        average = (subjects - error) / (subjects + (raters - error) / n)
        # Satterthwaite's degrees of freedom.
        rater_part, error_part = k * single * raters, (n * (1 + (k - 1) * single) - k * single) * error
        freedom = (rater_part + error_part) ** 2 / (rater_part**2 / (k - 1) + error_part**2 / ((n - 1) * (k - 1)))
        noise = k * raters + (k * n - k - n) * error
        low, high = (
            n * (subjects - f * error) / (f * noise + n * subjects) for f in fdtri(n - 1, freedom, [0.975, 0.025])
        )
    return IntraclassCorrelation(float(single), float(low), float(high), float(average))
