"""Agreement between raters on each criterion: percent agreement, kappas and the intraclass correlation."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypedDict

import numpy as np

from honspark.checklists import CRITERION_NAMES
from honspark.ml.evaluation import metrics
from honspark.ml.evaluation.reliability import KappaWeights, compute_cohen_kappa, compute_intraclass_correlation

type RatingCounts = Mapping[tuple[str, str], Counter[str]]  # by site and criterion: how many raters gave each rating

ALL_CRITERIA = "all"
SCALE_COLUMNS = ("kappa_linear", "kappa_quadratic", "icc", "icc_low", "icc_high", "icc_average", "icc_items")
MAX_CATEGORIES = 100
MAX_PAIRED_RATERS = 100  # with more, as in a crowd, only Fleiss' kappa is computed
_NUMBER = re.compile(r"[-+]?\d{1,9}(?:[.,]\d{1,12})?", re.ASCII)
_LANDIS_AND_KOCH = ((0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"), (1, "almost perfect"))


class Rating(NamedTuple):
    site: str  # or any other thing that is rated, such as a page
    criterion: str
    rater: str
    verdict: str


class AgreementRow(TypedDict):
    criterion: str
    items: int
    ratings: int
    percent_agreement: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    interpretation: str  # of `kappa`, which is Fleiss'
    cohen_kappa: float | None  # with more than two raters, this and the weighted kappas are means over the pairs
    kappa_linear: float | None
    kappa_quadratic: float | None
    icc: float | None
    icc_low: float | None
    icc_high: float | None
    icc_average: float | None
    icc_items: int | None  # those that every rater rated


def parse_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def compute_agreement_rows(item_counts: RatingCounts, ratings: Sequence[Rating] = ()) -> list[AgreementRow]:
    """Return a row per criterion, and one for all unless their scales differ. Exclude items with a single rating.

    Without `ratings`, which say who gave each of `item_counts`, only Fleiss' kappa is computed.
    """
    rated = {item: counts for item, counts in sorted(item_counts.items()) if counts.total() > 1}
    named = {criterion for _, criterion in rated if criterion}
    criteria = [name for name in CRITERION_NAMES if name in named] + sorted(named - set(CRITERION_NAMES))
    by_criterion = defaultdict(list)
    for rating in ratings:
        if (rating.site, rating.criterion) in rated:
            by_criterion[rating.criterion].append(rating)
    rows = [
        _build_row(name, {item: counts for item, counts in rated.items() if item[1] == name}, by_criterion[name])
        for name in criteria
    ]
    has_totals = any(name.endswith("total") for name in criteria)
    if len(rows) == 1 or not rated or has_totals or len({row["icc_items"] is None for row in rows}) > 1:
        return rows
    return [*rows, _build_row(ALL_CRITERIA, rated, [rating for part in by_criterion.values() for rating in part])]


def compute_pair_rows(ratings: Sequence[Rating]) -> list[dict[str, object]]:
    """Return the rows of `compute_agreement_rows` for each pair of raters, named in `rater` and `other_rater`."""
    rows = []
    for pair in combinations(dict.fromkeys(rating.rater for rating in ratings), 2):
        selected = [rating for rating in ratings if rating.rater in pair]
        counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for rating in selected:
            counts[rating.site, rating.criterion][rating.verdict] += 1
        rows += [{"rater": pair[0], "other_rater": pair[1], **row} for row in compute_agreement_rows(counts, selected)]
    return rows


def interpret_kappa(kappa: float) -> str:
    """Return the label of Landis and Koch for `kappa`."""
    if np.isnan(kappa):
        return "undefined: every rating is the same"
    return "poor" if kappa < 0 else next(label for limit, label in _LANDIS_AND_KOCH if round(kappa, 2) <= limit)


def _build_row(name: str, item_counts: RatingCounts, ratings: Sequence[Rating]) -> AgreementRow:
    categories = sorted({rating for counts in item_counts.values() for rating in counts})
    if len(categories) > MAX_CATEGORIES:  # a fine scale, on which exact agreement says nothing
        observed = kappa = low = high = np.nan
    else:
        terms = _compute_item_terms(
            np.array([[counts[category] for category in categories] for counts in item_counts.values()])
        )
        observed, kappa = map(float, _compute_agreement(terms.sum(axis=0)))
        samples = metrics.bootstrap_counts(_sum_by_site([site for site, _ in item_counts], terms))
        low, high = metrics.compute_confidence_interval(_compute_agreement(samples)[1])
    matrix, is_scale = _build_rating_matrix(ratings)
    complete = matrix[np.isfinite(matrix).all(axis=1)]
    icc = compute_intraclass_correlation(complete) if is_scale else [np.nan] * 4
    return {
        "criterion": name,
        "items": len(item_counts),
        "ratings": sum(counts.total() for counts in item_counts.values()),
        "percent_agreement": None if np.isnan(observed) else round(100 * observed, 2),
        "kappa": metrics.round_metric(kappa),
        "kappa_low": metrics.round_metric(low),
        "kappa_high": metrics.round_metric(high),
        "interpretation": "" if np.isnan(observed) else interpret_kappa(kappa),
        "cohen_kappa": _average_pair_kappas(matrix, None),
        "kappa_linear": _average_pair_kappas(matrix, "linear") if is_scale else None,
        "kappa_quadratic": _average_pair_kappas(matrix, "quadratic") if is_scale else None,
        "icc": metrics.round_metric(icc[0]),
        "icc_low": metrics.round_metric(icc[1]),
        "icc_high": metrics.round_metric(icc[2]),
        "icc_average": metrics.round_metric(icc[3]),
        "icc_items": len(complete) if is_scale else None,
    }


def _build_rating_matrix(ratings: Sequence[Rating]) -> tuple[np.ndarray, bool]:
    """Return the ratings with shape (items, raters) and NaN for a missing one, and whether they are numbers."""
    if not ratings:
        return np.zeros((0, 0)), False
    categories, codes = np.unique([rating.verdict for rating in ratings], return_inverse=True)
    numbers = list(map(parse_number, categories.tolist()))
    item_indices: dict[tuple[str, str], int] = {}
    rows = [item_indices.setdefault((rating.site, rating.criterion), len(item_indices)) for rating in ratings]
    raters, columns = np.unique([rating.rater for rating in ratings], return_inverse=True)
    if len(raters) > MAX_PAIRED_RATERS:
        return np.zeros((0, 0)), False
    matrix = np.full((len(item_indices), len(raters)), np.nan)
    matrix[rows, columns] = codes if None in numbers else np.array(numbers)[codes]
    return matrix, None not in numbers


def _average_pair_kappas(matrix: np.ndarray, weights: KappaWeights) -> float | None:
    """Return the mean of Cohen's kappa over the pairs of raters (Light 1971), each on the items that both rated."""
    pairs = (pair[:, np.isfinite(pair).all(axis=0)] for pair in map(np.array, combinations(matrix.T, 2)))
    kappas = np.array([compute_cohen_kappa(first, second, weights) for first, second in pairs])
    return metrics.round_metric(metrics.compute_macro_average(kappas))


def _compute_item_terms(counts: np.ndarray) -> np.ndarray:
    """Map (items, categories) `counts` to each item's share of agreeing rater pairs, then its category shares.

    Shares let the number of raters vary from item to item; where it does not, this is Fleiss' own formula.
    """
    raters = counts.sum(axis=1, keepdims=True)
    agreeing = (counts * (counts - 1)).sum(axis=1, keepdims=True) / (raters * (raters - 1))
    return np.hstack([agreeing, counts / raters])


def _compute_agreement(summed_terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the observed agreement and kappa from the item terms, summed over items."""
    means = summed_terms / summed_terms[..., 1:].sum(axis=-1, keepdims=True)
    observed, by_chance = means[..., 0], (means[..., 1:] ** 2).sum(axis=-1)
    return observed, ((observed - by_chance) / np.where(by_chance < 1, 1 - by_chance, np.nan)).round(12)


def _sum_by_site(sites: Sequence[str], terms: np.ndarray) -> np.ndarray:
    distinct, rows = np.unique(sites, return_inverse=True)
    sums = np.zeros((len(distinct), terms.shape[1]))
    np.add.at(sums, rows, terms)
    return sums
