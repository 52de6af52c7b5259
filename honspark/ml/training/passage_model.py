"""The passage model: one logistic regression per head on the features of single passages."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from honspark.checklists import HEADS
from honspark.ml.datasets.corpus import CONTRASTS_TOPIC
from honspark.ml.datasets.passage_labels import (
    PassageLabels,
    deduplicate_labels,
    find_known_negatives,
    get_passage_labels,
)
from honspark.ml.datasets.training_dataset import TrainingDataset
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.extract.passages import Passages, encode_plain_text
from honspark.pipeline.score.features import (
    BUCKET_COUNT,
    CUE_BUCKETS,
    CUE_VALUE,
    SIZE_BUCKETS,
    WEIGHT_STEP,
    Weights,
    build_feature_rows,
)
from honspark.pipeline.score.lexicon import TOPIC_CUES

REGULARIZATION_STRENGTH = 5.0  # the inverse of the penalty on large weights
CORPUS_WEIGHT = 0.8
CONTRAST_WEIGHT = 1.6
EVIDENCE_WEIGHT = 1.5
HARD_LOGIT = -4.0  # negatives above this, by the corpus alone, are all used
EASY_SHARE = 0.02  # and this share of the others
_SHIFT_PENALTY = 0.05


def build_feature_matrix(passages: Passages, lexicon: Ints) -> sparse.csr_array:
    values, columns, starts = build_feature_rows(passages, lexicon)
    return sparse.csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), (len(passages), BUCKET_COUNT))


def build_text_matrix(texts: Iterable[str], lexicon: Ints) -> sparse.csr_array:
    return build_feature_matrix(Passages.from_texts([encode_plain_text(text) for text in texts]), lexicon)


def shift_word_weights(weights: np.ndarray, matrix: sparse.csr_array, shifts: np.ndarray) -> None:
    """Change the word buckets of `weights` by the least that adds `shifts` to the logits of the rows of `matrix`."""
    if len(word_buckets := np.setdiff1d(matrix.indices, np.arange(CUE_BUCKETS))):
        weights[word_buckets] += Ridge(_SHIFT_PENALTY, fit_intercept=False).fit(matrix[:, word_buckets], shifts).coef_


def quantize_weights(weights: np.ndarray) -> Weights:
    return np.clip(np.rint(weights / WEIGHT_STEP), -127, 127).astype(np.int8)


def fit_head(matrix: sparse.csr_array, labels: PassageLabels) -> np.ndarray:
    """Return BUCKET_COUNT weights, fitted on the rows of `matrix` that have `labels`."""
    rows = matrix[labels.indices]
    used = np.flatnonzero(np.bincount(rows.indices, minlength=BUCKET_COUNT) > 1)
    rows = rows[:, used]
    scale = _compute_feature_scales(rows, labels.is_evidence)
    # The intercept is a column of ones, so that it is penalized and stays within the range of a stored weight.
    scaled = sparse.hstack([rows @ sparse.diags_array(scale), np.ones((rows.shape[0], 1))], format="csr")
    regression = LogisticRegression(alpha=1 / REGULARIZATION_STRENGTH, solver="newton-cg", fit_intercept=False)
    coefficients = regression.fit(scaled, labels.is_evidence, sample_weight=labels.weight).coef_[0]
    weights = np.zeros(BUCKET_COUNT, np.float32)
    weights[used] = coefficients[:-1] * scale
    weights[SIZE_BUCKETS] += coefficients[-1] / CUE_VALUE
    return weights


def _compute_feature_scales(rows: sparse.csr_array, is_evidence: np.ndarray) -> np.ndarray:
    """Scale up the features whose frequency differs between the classes (Wang and Manning's NB-SVM)."""
    positive, negative = (
        np.bincount(rows[side].indices, minlength=rows.shape[1]) + 1.0 for side in (is_evidence, ~is_evidence)
    )
    return (0.3 + np.abs(np.log(positive / positive.sum() * negative.sum() / negative))) ** 0.75


def build_corpus_labels(dataset: TrainingDataset, head: str) -> PassageLabels:
    # Only the files on justifiability were written with claims in mind.
    examples = {
        index: head in example.labels
        for index, example in dataset.examples.items()
        if head != "claim" or head in example.labels or example.topic != "references"
    }
    weights = [
        CONTRAST_WEIGHT if dataset.examples[index].topic == CONTRASTS_TOPIC else CORPUS_WEIGHT for index in examples
    ]
    return PassageLabels(np.array(list(examples)), np.array(list(examples.values())), np.array(weights))


def build_crawled_labels(dataset: TrainingDataset, head: str, prior: np.ndarray, cues: Ints) -> PassageLabels:
    """Return the labels of real pages. `prior` is each passage's logit from the corpus alone; `cues` are its cues."""
    is_negative = find_known_negatives(dataset, head)
    if head in TOPIC_CUES:
        is_web = dataset.broadcast_to_passages([page.source == "web" for page in dataset.pages])
        is_negative |= (cues & TOPIC_CUES[head] == 0) & is_web
    is_sampled = np.random.default_rng(HEADS.index(head)).random(len(prior)) < EASY_SHARE
    negatives = np.flatnonzero(is_negative & ((prior > HARD_LOGIT) | is_sampled))
    known = dict.fromkeys(negatives.tolist(), False) | get_passage_labels(dataset, head, prior)
    labels = deduplicate_labels(dataset, known)
    return replace(labels, weight=np.where(labels.is_evidence, EVIDENCE_WEIGHT, 1.0))
