"""The paper's Tables 2 and 3, and whether its gain from domain features holds."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from honspark.apps.wiki.classes import PAPER_SETS, QUALITY_CLASSES
from honspark.apps.wiki.features import build_feature_matrix
from honspark.apps.wiki.fitting import fit_grader
from honspark.apps.wiki.grader import Grader
from honspark.apps.wiki.labelled import LabelledArticles
from honspark.core.terminal import show_progress
from honspark.errors import UsageError
from honspark.ml.evaluation import metrics

logger = logging.getLogger(__name__)

ALL, MEDICAL, MEDICAL_AMONG_ALL = "all", "medical", "medical, fitted on all"
MACRO = "macro"
_SEED = 0


class MetricResult(NamedTuple):
    scope: str
    articles: int
    measure: str  # information_gain, roc_area, f_measure, accuracy, within_one_class or roc_area_gain
    feature_set: str | None
    name: str | None  # a feature, a class or "macro"
    value: float | None
    low: float | None = None  # of the 95% interval
    high: float | None = None


def cross_validate(articles: LabelledArticles, feature_sets: Sequence[str], folds: int) -> list[MetricResult]:
    """Cross-validate. Medical articles are evaluated twice: trained on alone, as in the paper, and among all."""
    articles.require_every_class()
    medical = articles.select_rows(np.flatnonzero(articles.medical))
    predictions = _predict_by_fold(articles, feature_sets, folds)
    results = [*_iter_information_gains(ALL, articles), *_evaluate_predictions(ALL, articles, predictions)]
    if len(medical) == len(articles):
        return results
    if rare_classes := medical.find_rare_classes():
        names = ", ".join(rare_classes)
        logger.warning("No model is fitted on the medical articles alone: there are too few of %s.", names)
    else:
        results += [
            *_iter_information_gains(MEDICAL, medical),
            *_evaluate_predictions(MEDICAL, medical, _predict_by_fold(medical, feature_sets, folds)),
        ]
    return results + _evaluate_medical(articles, predictions)


def evaluate_held_out(articles: LabelledArticles, feature_sets: Sequence[str]) -> list[MetricResult]:
    is_held_out = articles.get_held_out_mask()
    train, test = articles.select_rows(np.flatnonzero(~is_held_out)), articles.select_rows(np.flatnonzero(is_held_out))
    train.require_every_class()
    if not len(test):
        raise UsageError("None of these titles is among the fifth that is held out. Give more articles.")
    return evaluate_models(test, {name: fit_grader(train, name) for name in feature_sets})


def evaluate_models(articles: LabelledArticles, graders: Mapping[str, Grader]) -> list[MetricResult]:
    predictions = {name: grader.predict_probabilities(articles.features) for name, grader in graders.items()}
    return [*_evaluate_predictions(ALL, articles, predictions), *_evaluate_medical(articles, predictions)]


def _predict_by_fold(articles: LabelledArticles, feature_sets: Sequence[str], folds: int) -> dict[str, np.ndarray]:
    """Return out-of-fold probabilities. Balancing is part of fitting, so no test article leaks through SMOTE."""
    fold_indices = articles.assign_folds(folds)
    predictions = {name: np.zeros((len(articles), len(QUALITY_CLASSES))) for name in feature_sets}
    with show_progress("Fitting", (fold_indices.max() + 1) * len(feature_sets)) as advance:
        for fold in np.unique(fold_indices):
            train = articles.select_rows(np.flatnonzero(fold_indices != fold))
            test = articles.select_rows(test_rows := np.flatnonzero(fold_indices == fold))
            for name in feature_sets:
                predictions[name][test_rows] = fit_grader(train, name).predict_probabilities(test.features)
                advance(1)
    return predictions


def _iter_information_gains(scope: str, articles: LabelledArticles) -> Iterator[MetricResult]:
    names = PAPER_SETS["full"]
    for name, values in zip(names, build_feature_matrix(articles.features, names).T, strict=True):
        gain = compute_information_gain(values, articles.labels, is_nominal=name == "category")
        yield MetricResult(scope, len(articles), "information_gain", None, name, metrics.round_metric(gain))


def _evaluate_medical(articles: LabelledArticles, predictions: Mapping[str, np.ndarray]) -> list[MetricResult]:
    if not len(rows := np.flatnonzero(articles.medical)):
        logger.warning("None of the articles is medical.")
        return []
    medical_predictions = {name: probabilities[rows] for name, probabilities in predictions.items()}
    return list(_evaluate_predictions(MEDICAL_AMONG_ALL, articles.select_rows(rows), medical_predictions))


def _evaluate_predictions(
    scope: str, articles: LabelledArticles, predictions: Mapping[str, np.ndarray]
) -> Iterator[MetricResult]:
    def build_result(measure: str, feature_set: str, name: str | None, samples: np.ndarray) -> MetricResult:
        interval = map(metrics.round_metric, metrics.compute_confidence_interval(samples[1:]))
        return MetricResult(
            scope, len(articles), measure, feature_set, name, metrics.round_metric(samples[0]), *interval
        )

    weights, truth = _draw_bootstrap_weights(articles.titles), np.eye(len(QUALITY_CLASSES), dtype=bool)[articles.labels]
    macro_areas = {}
    for feature_set, probabilities in predictions.items():
        best = probabilities.argmax(axis=1)
        areas = np.column_stack(
            [compute_roc_areas(*column, weights) for column in zip(truth.T, probabilities.T, strict=True)]
        )
        outcomes = metrics.encode_outcomes(truth, np.eye(len(QUALITY_CLASSES), dtype=bool)[best])
        f_measures = metrics.compute_metric("f1", np.tensordot(weights, outcomes, 1))
        for measure, by_class in (("roc_area", areas), ("f_measure", f_measures)):
            yield from (
                build_result(measure, feature_set, *pair) for pair in zip(QUALITY_CLASSES, by_class.T, strict=True)
            )
            yield build_result(measure, feature_set, MACRO, metrics.compute_macro_average(by_class))
        for measure, distance in (("accuracy", 0), ("within_one_class", 1)):
            yield build_result(
                measure, feature_set, None, weights @ (abs(best - articles.labels) <= distance) / weights.sum(1)
            )
        macro_areas[feature_set] = metrics.compute_macro_average(areas)
    if "baseline" in predictions:
        for feature_set in (name for name in predictions if name != "baseline"):
            yield build_result("roc_area_gain", feature_set, MACRO, macro_areas[feature_set] - macro_areas["baseline"])


def _draw_bootstrap_weights(titles: np.ndarray) -> np.ndarray:
    """Return article weights (1 + resamples, articles): all ones, then a row for each resample of the titles."""
    distinct, title_indices = np.unique(titles, return_inverse=True)
    shares = np.full(len(distinct), 1 / len(distinct))
    draws = np.random.default_rng(_SEED).multinomial(len(distinct), shares, metrics.BOOTSTRAP_RESAMPLES)
    return np.vstack([np.ones(len(titles), np.float32), draws.astype(np.float32)[:, title_indices]])


def compute_roc_areas(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ROC area for each row of `weights`. A tie counts half."""
    negatives = np.flatnonzero(~truth)[scores[~truth].argsort()]
    below = np.pad(weights[:, negatives].cumsum(axis=1, dtype=np.float64), [(0, 0), (1, 0)])
    lower_weights = sum(below[:, scores[negatives].searchsorted(scores[truth], side)] for side in ("left", "right")) / 2
    with np.errstate(invalid="ignore"):
        return (weights[:, truth] * lower_weights).sum(axis=1) / (weights[:, truth].sum(axis=1) * below[:, -1])


def compute_information_gain(values: np.ndarray, labels: np.ndarray, is_nominal: bool = False) -> float:
    """Return the gain in bits, as Weka does. Numeric `values` are discretized by Fayyad and Irani's MDL rule (1993)."""
    distinct, value_indices = np.unique(values, return_inverse=True)
    counts = np.zeros((len(distinct), labels.max() + 1))
    np.add.at(counts, (value_indices, labels), 1)
    ranges = counts if is_nominal else np.array(_discretize_counts(counts))
    return max(
        0.0, float(_compute_entropy(counts.sum(axis=0)) - ranges.sum(axis=1) @ _compute_entropy(ranges) / len(labels))
    )


def _discretize_counts(counts: np.ndarray) -> list[np.ndarray]:
    """Merge `counts` (ascending values, classes) into the class counts of each interval."""
    totals, size = counts.sum(axis=0), counts.sum()
    if len(counts) == 1:
        return [totals]
    below = counts.cumsum(axis=0)[:-1]
    above = totals - below
    remaining = (below.sum(axis=1) * _compute_entropy(below) + above.sum(axis=1) * _compute_entropy(above)) / size
    cut = int(remaining.argmin())
    both, left, right = (np.count_nonzero(part) * _compute_entropy(part) for part in (totals, below[cut], above[cut]))
    cost = np.log2(size - 1) + np.log2(3 ** np.count_nonzero(totals) - 2) - both + left + right
    if _compute_entropy(totals) - remaining[cut] <= cost / size:
        return [totals]
    return _discretize_counts(counts[: cut + 1]) + _discretize_counts(counts[cut + 1 :])


def _compute_entropy(counts: np.ndarray) -> np.ndarray:
    shares = counts / counts.sum(axis=-1, keepdims=True)
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)
