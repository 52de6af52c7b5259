"""Term selection, weighting and fitting of the papers' classifiers."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from honspark.checklists import CRITERION_NAMES
from honspark.errors import InvalidValueError
from honspark.languages import LANGUAGES
from honspark.ml.datasets.extracts import Extract
from honspark.pipeline.score.baselines.classifier import ClassicClassifier
from honspark.pipeline.score.baselines.method import ClassicMethod
from honspark.pipeline.score.baselines.terms import (
    TokenizedTexts,
    collect_term_keys,
    count_terms,
    detect_stemming_language,
)

SMOOTHING = 1.0  # Laplace smoothing, in units of the mean term weight


def compute_document_frequency(counts: csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1]).astype(float)


def compute_chi_square(counts: csr_array, positive: np.ndarray) -> np.ndarray:
    """Return each term's chi-square statistic of presence against the class `positive` (Yang and Pedersen 1997)."""
    text_count, in_class = len(positive), int(positive.sum())
    with_term, both = compute_document_frequency(counts), compute_document_frequency(counts[positive])
    denominator = with_term * (text_count - with_term) * in_class * (text_count - in_class)
    return text_count * (text_count * both - with_term * in_class) ** 2 / np.maximum(denominator, 1)


def compute_z_score(counts: csr_array, positive: np.ndarray) -> np.ndarray:
    """Return each term's absolute Z-score: its count in the class `positive` against its share in all texts."""
    total, in_class = counts.sum(axis=0, dtype=float), counts[positive].sum(axis=0, dtype=float)
    share = total / total.sum()
    expected = in_class.sum() * share
    deviation = np.sqrt(expected * (1 - share))
    return np.abs(in_class - expected) / np.where(deviation > 0, deviation, 1)


def select_terms(counts: csr_array, positive: np.ndarray, selection: str, keep: float) -> np.ndarray:
    """Return the sorted column indices of the best fraction `keep` of the terms that occur, ranked by `selection`."""
    frequency = compute_document_frequency(counts)
    occurring = np.flatnonzero(frequency)
    scorers = {"chi2": compute_chi_square, "zscore": compute_z_score}
    scores = frequency if selection == "df" else scorers[selection](counts, positive)
    ranking = occurring[np.argsort(-scores[occurring], kind="stable")]
    return np.sort(ranking[: math.ceil(round(keep * len(occurring), 6))])


class TrainingCollection:
    """The training texts, each counted once for every kind of term.

    As in the papers, a text is a negative example of every criterion for which it is not listed as evidence.
    """

    def __init__(self, extracts: Sequence[Extract]) -> None:
        duplicates: dict[tuple[str, str], list[Extract]] = defaultdict(list)
        for extract in extracts:
            duplicates[extract.site, extract.text].append(extract)
        unique_extracts = [group[0] for group in duplicates.values()]
        self.sites = np.array([extract.site for extract in unique_extracts])
        # A text that is evidence on one site is evidence everywhere.
        evidence = {(extract.text, extract.criterion) for extract in extracts if extract.evidence}
        self.positive = {
            name: np.array([(extract.text, name) in evidence for extract in unique_extracts])
            for name in CRITERION_NAMES
        }
        self._words = TokenizedTexts.from_texts(
            zip((extract.text for extract in unique_extracts), _infer_languages(unique_extracts), strict=True)
        )
        self._counts_by_tokens: dict[str, tuple[np.ndarray, csr_array]] = {}

    def __len__(self) -> int:
        return len(self.sites)

    def count_terms(self, tokens: str) -> tuple[np.ndarray, csr_array]:
        """Return the keys of all terms of the kind `tokens`, and their counts of shape (texts, terms)."""
        if tokens not in self._counts_by_tokens:
            keys = collect_term_keys(self._words, tokens)
            self._counts_by_tokens[tokens] = keys, count_terms(self._words, tokens, keys)
        return self._counts_by_tokens[tokens]

    def create_training_set(self, criterion: str, tokens: str, mask: np.ndarray | None = None) -> CriterionTrainingSet:
        """Return the examples of `criterion` from all texts, or from those where `mask` is true."""
        keys, counts = self.count_terms(tokens)
        rows = slice(None) if mask is None else mask
        return CriterionTrainingSet(criterion, keys, counts[rows], self.positive[criterion][rows])


class CriterionTrainingSet:
    """The examples of one criterion in one kind of term. The methods fitted on it share their selections."""

    def __init__(self, criterion: str, keys: np.ndarray, counts: csr_array, positive: np.ndarray) -> None:
        self._criterion, self._keys, self._counts, self._positive = criterion, keys, counts, positive
        self._selected: dict[tuple[str, float], tuple[np.ndarray, csr_array]] = {}

    def fit(self, method: ClassicMethod) -> ClassicClassifier:
        """Fit a classifier by `method`. Raise ValueError if either class has no usable example."""
        has_terms = np.diff(self._counts.indptr) > 0
        if not has_terms[self._positive].any():
            raise InvalidValueError(f"No extract with words in it is evidence of {self._criterion}. Add some.")
        if not has_terms[~self._positive].any():
            raise InvalidValueError(
                f"Every extract is evidence of {self._criterion}. Add some whose evidence is false."
            )
        keys, counts = self._select_terms(method.selection, method.keep)
        idf = np.log(len(self._positive) / compute_document_frequency(counts))
        weights, bias = _fit_linear(method.classifier, weight_counts(counts, idf, method.weighting), self._positive)
        return ClassicClassifier(method, keys, idf.astype(np.float32), weights.astype(np.float32), float(bias))

    def fit_if_possible(self, method: ClassicMethod) -> ClassicClassifier:
        """Fit like `fit`, but return a classifier without terms if a cross-validation fold lacks examples."""
        try:
            return self.fit(method)
        except ValueError:
            empty = np.zeros(0, np.float32)
            return ClassicClassifier(method, np.zeros(0, np.uint64), empty, empty, 0)

    def _select_terms(self, selection: str, keep: float) -> tuple[np.ndarray, csr_array]:
        if (selection, keep) not in self._selected:
            kept = select_terms(self._counts, self._positive, selection, keep)
            self._selected[selection, keep] = self._keys[kept], self._counts[:, kept].sorted_indices()
        return self._selected[selection, keep]


def weight_counts(counts: csr_array, idf: np.ndarray, weighting: str) -> csr_array:
    """Apply Salton and Buckley's `weighting` to `counts`: tfx is count times `idf`; tfc also normalizes each row."""
    indices = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)  # LinearSVC requires 32-bit indices
    vectors = csr_array((counts.data * idf[counts.indices], *indices), counts.shape)
    vectors.eliminate_zeros()
    return normalize(vectors, copy=False) if weighting == "tfc" else vectors


def _fit_linear(classifier: str, vectors: csr_array, positive: np.ndarray) -> tuple[np.ndarray, float]:
    if not vectors.nnz:
        raise InvalidValueError(
            "The terms that were kept are in every extract. Add more varied ones, or keep a larger share."
        )
    if classifier == "nb":
        bayes = MultinomialNB(alpha=SMOOTHING * vectors.data.mean()).fit(vectors, positive)
        return np.diff(bayes.feature_log_prob_, axis=0)[0], np.diff(bayes.class_log_prior_)[0]
    # One scale for all texts makes the same regularisation suit tfx and tfc.
    scale = np.sqrt(vectors.data @ vectors.data / len(positive))
    estimator = LinearSVC() if classifier == "svm" else LogisticRegression(alpha=0.1, solver="newton-cg")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        linear = estimator.set_params(random_state=0).fit(vectors / scale, positive)
    return linear.coef_[0] / scale, linear.intercept_[0]


def _infer_languages(extracts: Sequence[Extract]) -> list[str]:
    """Return each extract's language. Detect a missing one from the whole site, since an extract is too short."""
    texts_by_site = defaultdict(list)
    for extract in extracts:
        texts_by_site[extract.site or extract.text].append(extract.text)
    languages = {site: detect_stemming_language(texts) for site, texts in texts_by_site.items()}
    return [
        extract.language if extract.language in LANGUAGES else languages[extract.site or extract.text]
        for extract in extracts
    ]
