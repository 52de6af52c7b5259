"""A fitted linear classifier. Naive Bayes, the SVM and logistic regression all reduce to one weight per term."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from honspark.pipeline.score.baselines.method import ClassicMethod
from honspark.pipeline.score.baselines.terms import (
    TokenizedTexts,
    count_terms,
    detect_stemming_language,
    iter_occurrences,
)

FORMAT_VERSION = 1
MAX_TERMS_SHOWN = 5
_ARRAYS = {"keys": np.uint64, "idf": np.float32, "weights": np.float32}


@dataclass(frozen=True, eq=False)
class ClassicClassifier:
    method: ClassicMethod
    keys: np.ndarray  # of the selected terms, sorted
    idf: np.ndarray
    weights: np.ndarray
    bias: float
    threshold: float = 0.5  # the score of a margin of zero: the classifier's own decision

    def get_top_terms(self, text: str) -> list[tuple[str, float]]:
        """Return the words that contribute most to the margin of `text`, with their contributions."""
        words = TokenizedTexts.from_texts([(text, detect_stemming_language([text]))])
        counts = count_terms(words, self.method.tokens, self.keys)
        length = np.linalg.norm(counts.data * self.idf[counts.indices]) if self.method.weighting == "tfc" else 1
        term_gains = (self.idf * self.weights)[counts.indices] / (length or 1)
        gain_by_key = dict(zip(self.keys[counts.indices].tolist(), term_gains.tolist(), strict=True))
        gains: dict[str, float] = defaultdict(float)
        for word, key in iter_occurrences(words, self.method.tokens):
            gains[word] += gain_by_key.get(key, 0)
        ranked = sorted(gains.items(), key=lambda pair: -pair[1])
        return [(word, round(gain, 4)) for word, gain in ranked[:MAX_TERMS_SHOWN] if gain > 0]

    def to_parts(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        description = {
            "format": FORMAT_VERSION,
            "method": asdict(self.method),
            "bias": self.bias,
            "threshold": self.threshold,
        }
        return description, {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_parts(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Restore the result of `to_parts`. Raise ValueError if it is malformed."""
        try:
            if description["format"] != FORMAT_VERSION:
                raise ValueError(
                    f"a classifier has format {description['format']!r}, not {FORMAT_VERSION}; upgrade honspark"
                )
            method = ClassicMethod(**description["method"])
            bias, threshold = float(description["bias"]), float(description["threshold"])
            keys, idf, weights = (arrays[name] for name in _ARRAYS)
        except KeyError as error:
            raise ValueError(f"a classifier lacks {error}") from error
        except TypeError as error:
            raise ValueError("a classifier's description is malformed") from error
        if any(arrays[name].dtype != dtype or arrays[name].shape != (keys.size,) for name, dtype in _ARRAYS.items()):
            raise ValueError("a classifier's arrays have the wrong type or length")
        if np.any(keys[1:] <= keys[:-1]):
            raise ValueError("a classifier's terms are out of order")
        if not (np.isfinite(idf).all() and np.isfinite(weights).all() and math.isfinite(bias) and 0 < threshold < 1):
            raise ValueError("a classifier holds a weight or threshold that is out of range")
        return cls(method, keys, idf, weights, bias, threshold)


def compute_margins(classifiers: Sequence[ClassicClassifier], counts: csr_array, vocabulary: np.ndarray) -> np.ndarray:
    """Return margins of shape (texts, classifiers): `met` from zero, and -inf for a text with no selected term.

    `counts` has shape (texts, terms). `vocabulary` holds its columns' sorted keys, including those of `classifiers`.
    """
    idf, weights = np.zeros((2, len(vocabulary), len(classifiers)), np.float32)
    for column, classifier in enumerate(classifiers):
        rows = np.searchsorted(vocabulary, classifier.keys)
        idf[rows, column], weights[rows, column] = classifier.idf, classifier.weights
    squares = csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    lengths = np.sqrt(squares @ idf**2)
    is_normalised = np.array([classifier.method.weighting == "tfc" for classifier in classifiers], bool)
    sums = counts @ (idf * weights) / np.where(is_normalised & (lengths > 0), lengths, 1)
    return np.where(lengths > 0, sums + np.array([classifier.bias for classifier in classifiers]), -np.inf)


def convert_margin_to_score(margin: np.ndarray) -> np.ndarray:
    """Map `margin` to [0, 1], and zero to 0.5. A sigmoid would saturate at naive Bayes margins in the hundreds."""
    return 0.5 + np.arctan(margin) / np.pi
