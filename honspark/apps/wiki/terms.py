"""The wikitext as a bag of hashed terms: its words, and the shapes of its markup and punctuation.

A shape is five characters in which letters and digits are masked, such as `a.<a>` or `00–00`. Shapes show how closely
an article keeps to the house style, whatever its subject.
"""

from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

import numpy as np

_BITS = 16
BUCKET_COUNT = 2 << _BITS  # words first, then shapes

_SHAPE_LENGTH = 5
_MASK = bytes.maketrans((ascii_lowercase + ascii_uppercase + digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)
_IN_WORD = bytes(byte > 127 or chr(byte).isalnum() for byte in range(256))
_WINDOW = 8  # bytes that are read as one number; a longer word is known by its first eight
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WINDOW + 1)], np.uint64)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class HashedTerms(NamedTuple):
    buckets: np.ndarray  # ascending
    weights: np.ndarray  # 1 + the logarithm of each count


def count_terms(source: bytes) -> HashedTerms:
    hashes = np.concatenate([_hash_values(_encode_words(source)), _hash_values(_encode_shapes(source)) + (1 << _BITS)])
    buckets, counts = np.unique(hashes, return_counts=True)
    return HashedTerms(buckets, 1 + np.log(counts, dtype=np.float32))


def compute_tf_idf(terms: HashedTerms, idf: np.ndarray) -> np.ndarray:
    """Return tf-idf weights, with the words and the shapes each normalized to unit length."""
    weights = terms.weights * idf[terms.buckets]
    for section in np.split(weights, [np.searchsorted(terms.buckets, 1 << _BITS)]):
        section /= np.sqrt(section @ section) or 1
    return weights


def _encode_words(source: bytes) -> np.ndarray:
    in_word = np.frombuffer(b"\0" + source.translate(_IN_WORD) + b"\0", np.bool_)
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    starts, ends = edges[::2], edges[1::2]
    return _build_byte_windows(source)[starts] & _FIRST_BYTES[np.minimum(ends - starts, _WINDOW)]


def _encode_shapes(source: bytes) -> np.ndarray:
    masked = np.frombuffer(source.translate(_MASK), np.uint8)
    is_lower = masked == ord("a")
    is_kept = np.ones(len(masked), np.bool_)
    is_kept[1:] = ~(is_lower[1:] & is_lower[:-1])  # a run of lower-case letters counts as one
    return _build_byte_windows(masked.compress(is_kept).tobytes()) & _FIRST_BYTES[_SHAPE_LENGTH]


def _build_byte_windows(data: bytes) -> np.ndarray:
    """Return, for each offset of `data`, the next eight bytes as one uint64."""
    return np.ndarray(len(data), "<u8", data + bytes(_WINDOW), strides=1)


def _hash_values(values: np.ndarray) -> np.ndarray:
    return (values * _HASH_MULTIPLIER >> np.uint64(64 - _BITS)).astype(np.int32)
