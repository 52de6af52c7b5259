"""Pages and queries as vectors: tf-idf, and the latent semantic space that is fitted on the index's own pages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from honspark.apps.search.analysis import hash_term
from honspark.apps.search.layout import load_array

KEYWORD_COUNT = 48  # of each page's tf-idf vector, the heaviest terms that are kept for queries


@dataclass(frozen=True)
class LatentSpace:
    """The last row of `idf`, `burstiness` and `axis_row` stands for every term that the fit did not see."""

    terms: np.ndarray  # their hashes, sorted
    idf: np.ndarray
    burstiness: np.ndarray  # how often a page that has the term repeats it, relative to other terms
    axis_row: np.ndarray
    axes: np.ndarray  # terms by dimensions; the last row is zero, for terms that are too rare

    @classmethod
    def load(cls, generation: Path) -> Self:
        return cls(*(load_array(generation, field.name) for field in fields(cls)))

    def find_term_indices(self, term_hashes: np.ndarray) -> np.ndarray:
        indices = np.searchsorted(self.terms, term_hashes)
        known = indices < len(self.terms)
        known[known] = self.terms[indices[known]] == term_hashes[known]
        return np.where(known, indices, len(self.terms))

    def boost_topic_terms(self, boosts: Mapping[str, float]) -> dict[str, float]:
        """Multiply `boosts` by burstiness: pages repeat their topic terms, which matter most in a long query."""
        factors = self.burstiness[self._find_term_rows(boosts)]
        return {term: boost * factor for (term, boost), factor in zip(boosts.items(), factors.tolist(), strict=True)}

    def _find_term_rows(self, terms: Iterable[str]) -> np.ndarray:
        return self.find_term_indices(np.array([hash_term(term) for term in terms], np.uint32))

    def project_terms(self, weights: Mapping[str, float]) -> np.ndarray:
        """Return the unit latent vector of a query with these term `weights`."""
        indices = self._find_term_rows(weights)
        return normalize_vectors(
            (self.idf[indices] * np.array([*weights.values()], np.float32)) @ self.axes[self.axis_row[indices]]
        )


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def pack_sign_bits(vectors: np.ndarray) -> np.ndarray:
    """Return one sign bit per dimension, as uint64 of shape (words, pages), for Hamming distances."""
    bits = np.packbits(vectors > 0, axis=1)
    return np.ascontiguousarray(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T)


def find_nearest(vectors: np.ndarray, signs: np.ndarray, vector: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` rows nearest to `vector`: shortlisted by Hamming distance, then ranked by cosine."""
    distance = np.zeros(len(vectors), np.uint16)
    for words, word in zip(signs, pack_sign_bits(vector[None])[:, 0], strict=True):
        distance += np.bitwise_count(words ^ word)
    max_distance = np.searchsorted(np.bincount(distance).cumsum(), 6 * count)
    nearer, tied = np.flatnonzero(distance < max_distance), np.flatnonzero(distance == max_distance)
    shortlist = np.concatenate([nearer, tied])[: 6 * count]
    return shortlist[np.argsort(-(vectors[shortlist].astype(np.float32) @ vector), kind="stable")[:count]]
