"""Reranks the BM25 candidates by semantic similarity, trust and PageRank."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from honspark.apps.search.current_state import IndexChanges
from honspark.apps.search.layout import load_array, open_page_columns
from honspark.apps.search.vector_space import LatentSpace, find_nearest, normalize_vectors
from honspark.settings import Settings

NEIGHBOUR_COUNT = 30  # pages that are considered for their vectors alone
LATENT_WEIGHT = 0.7
EMBEDDING_WEIGHT = 2
OTHER_LANGUAGE_FACTOR = 0.7  # for a page in another language than the query's
FEEDBACK_PAGES = 5
FEEDBACK_WEIGHT = 1.1
FEEDBACK_FOCUS = 5  # a power of the score: the higher, the more the very best pages count


@dataclass(frozen=True)
class QueryVectors:
    """A query as vectors. A vector has no dimensions if the index has no such space."""

    latent: np.ndarray
    embedding: np.ndarray
    language: str | None = None  # set if pages in other languages are to rank lower


class Ranker:
    """Pages are rows of the generation's arrays."""

    def __init__(self, generation: Path) -> None:
        self.space = LatentSpace.load(generation)
        self.ids, self.normalized_ranks = load_array(generation, "ids"), load_array(generation, "prominence")
        self._trust, self._spam_factors = load_array(generation, "trust"), load_array(generation, "honesty")
        self._sites = load_array(generation, "sites")
        self.keywords, self._weights = load_array(generation, "keywords"), load_array(generation, "keyword_weights")
        self._vectors, self._signs = load_array(generation, "vectors"), load_array(generation, "vectors_signs")
        self._embeddings = load_array(generation, "embeddings")
        self._embedding_signs = load_array(generation, "embeddings_signs")
        self._read_languages = open_page_columns(generation, ["language"])

    def find_neighbours(self, target: QueryVectors, rows: np.ndarray, bm25: np.ndarray) -> np.ndarray:
        """Return the rows, other than `rows`, that are nearest to the query and its best hits."""
        neighbours = [rows[:0]]
        if self._vectors.size and len(rows):
            best, weights = _select_feedback_pages(self._score_first_pass(target, rows, bm25))
            centroid = normalize_vectors(weights @ self._vectors[rows[best]])
            neighbours.append(
                find_nearest(self._vectors, self._signs, normalize_vectors(target.latent + centroid), NEIGHBOUR_COUNT)
            )
        if target.embedding.size:
            neighbours.append(find_nearest(self._embeddings, self._embedding_signs, target.embedding, NEIGHBOUR_COUNT))
        return np.setdiff1d(np.concatenate(neighbours), rows)

    def compute_relevance(self, target: QueryVectors, rows: np.ndarray, bm25: np.ndarray) -> np.ndarray:
        """Return a score from 0 to 1 for each of `rows`, with pseudo-relevance feedback from the best hits."""
        scores = self._score_first_pass(target, rows, bm25)
        if self._vectors.size and len(rows) > 1:
            best, weights = _select_feedback_pages(scores)
            vectors = self._vectors[rows].astype(np.float32)
            # Pages of one site share its wording. Similarity within a site is capped by that to other sites.
            sites = self._sites[rows] if np.ptp(self._sites[rows]) else rows
            is_other = sites[best, None] != sites
            for similarity in (vectors[best] @ vectors.T, self.compute_similarity(rows[best], rows)):
                similarity = np.minimum(similarity, (similarity * is_other).max(axis=1, keepdims=True))
                scores = (
                    scores + FEEDBACK_WEIGHT / 2 * _normalize_scores(weights @ similarity) * self._spam_factors[rows]
                )
        return _normalize_scores(scores)

    def compute_similarity(self, source_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the cosines of the tf-idf vectors, with shape (len(source_rows), len(rows))."""
        terms, column = np.unique(self.keywords[source_rows], return_inverse=True)
        left = np.zeros((len(source_rows), len(terms)), np.float32)
        np.put_along_axis(left, column.reshape(len(source_rows), -1), self._weights[source_rows], axis=1)
        row_keywords = self.keywords[rows]
        columns = np.searchsorted(terms, row_keywords).clip(max=len(terms) - 1)
        page, slot = np.nonzero(terms[columns] == row_keywords)
        right = np.zeros((len(rows), len(terms)), np.float32)
        right[page, columns[page, slot]] = self._weights[rows[page], slot]
        return left @ right.T

    def compute_static_boost(self, rows: np.ndarray, changes: IndexChanges, settings: Settings) -> np.ndarray:
        trust = self._trust[rows]
        for position, page_id in enumerate(self.ids[rows].tolist() if changes.verdicts else ()):
            if verdicts := changes.verdicts.get(page_id):
                trust[position] = verdicts.trust or 0
        pagerank_boost = 1 + settings.pagerank_weight * self.normalized_ranks[rows]
        # Squared, since almost any page meets one or two criteria by chance, and that must not reorder the hits.
        return (1 + settings.trust_weight * (trust / 100.0) ** 2) * pagerank_boost

    def _score_first_pass(self, target: QueryVectors, rows: np.ndarray, bm25: np.ndarray) -> np.ndarray:
        scores = _normalize_scores(bm25)
        if target.latent.size:
            scores = scores + LATENT_WEIGHT * (self._vectors[rows].astype(np.float32) @ target.latent)
        if target.embedding.size:
            scores = scores + EMBEDDING_WEIGHT * (self._embeddings[rows].astype(np.float32) @ target.embedding)
        if target.language:
            scores = scores * np.where(self._languages[rows] == target.language, 1, OTHER_LANGUAGE_FACTOR)
        return scores.clip(min=0) * self._spam_factors[rows]

    @cached_property
    def _languages(self) -> np.ndarray:
        return np.array(self._read_languages()["language"].to_pylist(), "U2")


def _select_feedback_pages(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = np.argsort(-scores, kind="stable")[:FEEDBACK_PAGES]
    return best, (_normalize_scores(scores[best]) ** FEEDBACK_FOCUS).astype(np.float32)


def _normalize_scores(scores: np.ndarray) -> np.ndarray:
    return scores.clip(min=0) / scores.max(initial=1e-9)
