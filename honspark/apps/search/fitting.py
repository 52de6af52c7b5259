"""Fits the latent semantic space on a sample of pages, and projects pages into it."""

import numpy as np
import pyarrow as pa
from scipy import linalg, sparse

from honspark.apps.search.vector_space import KEYWORD_COUNT, LatentSpace, normalize_vectors

SAMPLE_SIZE = 20_000
MIN_PAGE_COUNT = 200  # with fewer, term co-occurrence is mostly noise
_MAX_DIMENSIONS = 384
_PAGES_PER_DIMENSION = 10
_MAX_REPEATS = 15
_PRIOR_PAGES = 2  # smoothing for burstiness: pseudo-pages with the mean term frequency
_MAX_TERMS = 60_000
_POWER_STEPS = 3


def fit_space(sample: pa.Table) -> LatentSpace:
    """Fit term statistics and latent axes on `sample`, which has the list columns `terms` and `counts`."""
    terms, term_indices, page_counts = np.unique(
        _flatten_column(sample, "terms"), return_inverse=True, return_counts=True
    )
    counts = _flatten_column(sample, "counts").clip(max=_MAX_REPEATS)
    mean_count = counts.mean() if len(counts) else 1
    burstiness = np.append(
        (np.bincount(term_indices, counts) / mean_count + _PRIOR_PAGES) / (page_counts + _PRIOR_PAGES), 1
    )
    idf = np.log1p((len(sample) - np.append(page_counts, 1) + 0.5) / (np.append(page_counts, 1) + 0.5)).astype(
        np.float32
    )
    common = np.argsort(-page_counts, kind="stable")[: min(_MAX_TERMS, np.count_nonzero(page_counts > 1))]
    axis_row = np.full(len(terms) + 1, len(common), np.int32)
    axis_row[common] = np.arange(len(common))
    dimensions = min(_MAX_DIMENSIONS, len(sample) // _PAGES_PER_DIMENSION, len(common))
    axes = np.zeros((len(common) + 1, dimensions if len(sample) >= MIN_PAGE_COUNT else 0), np.float32)
    space = LatentSpace(terms, idf, burstiness.astype(np.float32), axis_row, axes)
    if axes.size:
        axes[:-1] = _compute_principal_axes(_build_tf_idf_matrix(space, sample)[:, :-1], dimensions)
    return space


def project_pages(space: LatentSpace, pages: pa.Table) -> dict[str, np.ndarray]:
    """Return the latent vectors (pages, dimensions), and the top terms and tf-idf weights (pages, KEYWORD_COUNT)."""
    matrix, term_hashes = _build_tf_idf_matrix(space, pages), _flatten_column(pages, "terms")
    keywords = np.zeros((len(pages), KEYWORD_COUNT), np.uint32)
    weights = np.zeros(keywords.shape, np.float32)
    for page, (start, end) in enumerate(zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True)):
        best = start + np.argsort(-matrix.data[start:end], kind="stable")[:KEYWORD_COUNT]
        keywords[page, : len(best)], weights[page, : len(best)] = term_hashes[best], matrix.data[best]
    vectors = normalize_vectors(matrix @ space.axes).astype(np.float16)
    return {"vectors": vectors, "keywords": keywords, "keyword_weights": normalize_vectors(weights).astype(np.float16)}


def _flatten_column(pages: pa.Table, column: str) -> np.ndarray:
    return pages[column].combine_chunks().flatten().to_numpy()


def _build_tf_idf_matrix(space: LatentSpace, pages: pa.Table) -> sparse.csr_array:
    """Return unit-length rows, with their entries in the order of the pages' terms."""
    term_indices = space.find_term_indices(_flatten_column(pages, "terms"))
    lengths = pages["terms"].combine_chunks().value_lengths().to_numpy()
    weights = np.log1p(_flatten_column(pages, "counts"), dtype=np.float32) * space.idf[term_indices]
    page = np.repeat(np.arange(len(pages)), lengths)
    weights /= np.sqrt(np.bincount(page, weights**2))[page]
    shape = len(pages), len(space.axes)
    return sparse.csr_array((weights, space.axis_row[term_indices], np.append(0, lengths.cumsum())), shape)


def _compute_principal_axes(matrix: sparse.csr_array, dimensions: int) -> np.ndarray:
    """Run a randomized SVD. Unlike scikit-learn's, it factorizes no matrix with a row per term."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], dimensions + 16), np.float32)
    for _ in range(_POWER_STEPS + 1):
        basis = linalg.qr(matrix @ (matrix.T @ basis), mode="economic", check_finite=False)[0]
    axes = matrix.T @ basis
    eigenvalues, rotation = np.linalg.eigh(axes.T @ axes)
    eigenvalues, rotation = eigenvalues[::-1][:dimensions], rotation[:, ::-1][:, :dimensions]
    is_significant = eigenvalues > 1e-5 * eigenvalues[0]  # copies of a few pages span only a few dimensions
    return axes @ (rotation * is_significant / np.sqrt(np.maximum(eigenvalues, 1e-9)))
