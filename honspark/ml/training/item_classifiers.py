"""Fit the classifiers of users' checklist items: a linear model on the passage model's features.

A few dozen extracts say little of what else a page holds, so the project's corpus supplies further negatives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from honspark.core.resources import get_resource_path
from honspark.errors import UsageError
from honspark.ml.datasets.corpus import read_corpus
from honspark.ml.datasets.extracts import Extract
from honspark.ml.datasets.folds import FOLD_COUNT
from honspark.ml.evaluation import metrics
from honspark.ml.training.passage_model import build_text_matrix, quantize_weights, shift_word_weights
from honspark.pipeline.score.features import BUCKET_COUNT, CUE_VALUE, SIZE_BUCKETS, WEIGHT_STEP, Weights
from honspark.pipeline.score.model import DetectorModel

MIN_EVIDENCE_COUNT = 5
_FIT_PENALTY = 100.0  # strong, so that every recurring word of the evidence gets weight
_EVIDENCE_WEIGHT = 300.0  # of all the evidence together, against 1 for a text of the corpus
_SIMILARITY_QUANTILE = 0.5  # a corpus text that is closer to the evidence than this share of it may be evidence too
_FALSE_POSITIVE_RATE = 2.5e-4  # among the other texts of the corpus
_THRESHOLD_LOGIT = 1.6
_TARGET_LOGIT = 0.5  # of an extract, before `CLASSIFIER_GAIN`


def train_classifiers(
    base: DetectorModel, extracts: Sequence[Extract], names: Sequence[str]
) -> tuple[DetectorModel, list[dict[str, object]]]:
    """Return `base` with a classifier for each item in `names`, and a row of `TRAINING_COLUMNS` for each.

    A classifier that `base` already has is adapted, since its earlier extracts are not at hand.
    """

    classifiers, rows, background = dict(base.classifiers), [], None
    for name in names:
        labels = {extract.text: extract.evidence for extract in extracts if extract.criterion == name}
        is_evidence = np.array(list(labels.values()), bool)
        row: dict[str, object] = {
            "criterion": name,
            "evidence": int(is_evidence.sum()),
            "not_evidence": int((~is_evidence).sum()),
        }
        if name in classifiers and not labels:
            row["method"] = "unchanged"
        elif name in classifiers:
            classifiers[name] = _adapt_weights(classifiers[name], build_text_matrix(labels, base.cues), is_evidence)
            row["method"] = "classifier, adapted"
        elif is_evidence.sum() < MIN_EVIDENCE_COUNT:
            raise UsageError(
                f"{name} has {is_evidence.sum()} distinct extracts with evidence true, and its classifier needs "
                f"{MIN_EVIDENCE_COUNT}. Add more; 30 varied ones are a good start."
            )
        else:
            if background is None:
                corpus = read_corpus(get_resource_path("corpus"))
                background = build_text_matrix((example.text for example in corpus), base.cues)
            matrix = build_text_matrix(labels, base.cues)
            classifiers[name] = fit_weights(matrix, is_evidence, background)
            row |= {"method": "classifier", **_cross_validate(matrix, is_evidence, background)}
        rows.append(row)
    return replace(base, classifiers=dict(sorted(classifiers.items()))), rows


def fit_weights(matrix: sparse.csr_array, is_evidence: np.ndarray, background: sparse.csr_array) -> Weights:
    """Fit on the extracts in `matrix`, and on the rows of `background` that do not resemble the evidence."""
    features = sparse.vstack([matrix, background], format="csr")
    counts = np.bincount(features.indices, minlength=BUCKET_COUNT)
    used = np.flatnonzero(counts)
    idf = np.log(features.shape[0] / counts[used]) / np.log(features.shape[0]) + 1e-9
    features = features[:, used] @ sparse.diags_array(idf)
    labels = np.pad(is_evidence, (0, background.shape[0]))
    vectors = normalize(features)
    similarities = (vectors @ vectors[labels].sum(axis=0) - labels) / (labels.sum() - labels)  # leaving itself out
    sample_weights = 1.0 * (similarities < np.quantile(similarities[labels], _SIMILARITY_QUANTILE))
    is_background = np.pad(sample_weights[len(is_evidence) :] > 0, (len(is_evidence), 0))
    sample_weights[: len(is_evidence)] = _EVIDENCE_WEIGHT / is_evidence.sum()
    regression = Ridge(_FIT_PENALTY, fit_intercept=False, tol=0.01).fit(features, labels * 1.0, sample_weights)

    def compute_threshold(coefficients: np.ndarray) -> float:
        scores = features @ coefficients
        return min(np.quantile(scores[is_background], 1 - _FALSE_POSITIVE_RATE), np.median(scores[labels]))

    # The threshold becomes the intercept, which must fit in a byte, and is set again after rounding the weights.
    coefficients = regression.coef_ * _THRESHOLD_LOGIT / max(compute_threshold(regression.coef_), 0.01)
    weights = np.zeros(BUCKET_COUNT, np.float32)
    weights[used] = quantize_weights(coefficients * idf) * WEIGHT_STEP
    weights[SIZE_BUCKETS] -= compute_threshold(weights[used] / idf) / CUE_VALUE
    return _adapt_weights(quantize_weights(weights), matrix, is_evidence)


def _adapt_weights(weights: Weights, matrix: sparse.csr_array, is_evidence: np.ndarray) -> Weights:
    """Return `weights` with the smallest change that classifies each row of `matrix` with a margin."""
    adapted = weights * np.float32(WEIGHT_STEP)
    logits = matrix @ adapted
    shifts = np.where(is_evidence, np.maximum(_TARGET_LOGIT - logits, 0), np.minimum(-_TARGET_LOGIT - logits, 0))
    shift_word_weights(adapted, matrix, shifts)
    return quantize_weights(adapted)


def _cross_validate(
    matrix: sparse.csr_array, is_evidence: np.ndarray, background: sparse.csr_array
) -> Mapping[str, float | None]:
    folds = np.empty(len(is_evidence), int)
    folds[np.argsort(is_evidence, kind="stable")] = np.arange(len(folds)) % FOLD_COUNT
    predicted = np.zeros(len(folds), bool)
    for is_test in (folds == fold for fold in np.unique(folds)):
        predicted[is_test] = matrix[is_test] @ fit_weights(matrix[~is_test], is_evidence[~is_test], background) >= 0
    return metrics.compute_detection_metrics(is_evidence, predicted)
