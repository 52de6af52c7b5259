"""Recognize a notice in any wording, with a linear model on a short page's letter n-grams and word pairs.

Each kind of notice is scored against content. `honspark.ml.notices` fits the weights.
"""

import re
from enum import IntEnum
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from honspark.core.text import strip_accents

WEIGHTS_FILE = Path(__file__).with_name("notice-weights.npy")  # int8, by feature and `NoticeKind`
FEATURE_COUNT = 1 << 17
WEIGHT_SCALE = 16  # stored weights for one unit of log-odds
BIAS = -4.0  # of every kind

_WORD = re.compile(rb"[a-z]{1,30}")
_NGRAM_LENGTH = 5
_STEM_LENGTH = 4


class NoticeKind(IntEnum):
    MAINTENANCE = 0
    DEFAULT_PAGE = 1
    PARKED = 2
    CHALLENGE = 3
    LOGIN_WALL = 4
    CONSENT_WALL = 5
    ERROR = 6
    NOT_FOUND = 7
    LOADING = 8


class NoticeScore(NamedTuple):
    kind: NoticeKind
    log_odds: float  # against content


def score_notice(text: str, excluded_kind: NoticeKind | None = None) -> NoticeScore:
    """Return the most likely kind of notice for `text`, which is a page's first heading and its running text."""
    features = extract_features(text)
    sums = _load_weights().take(features, axis=0).sum(axis=0)
    if excluded_kind is not None:
        sums[excluded_kind] = sums.min() - 1
    kind = NoticeKind(int(sums.argmax()))
    return NoticeScore(kind, BIAS + float(sums[kind]) / WEIGHT_SCALE / max(len(features), 1) ** 0.5)


def extract_features(text: str) -> list[int]:
    """Return the distinct feature indices of `text`."""
    words = _WORD.findall(strip_accents(text.lower()).encode(errors="replace"))
    stems = [word[:_STEM_LENGTH] for word in words]
    features = {crc32(pair) % FEATURE_COUNT for pair in map(b"_".join, pairwise(stems))}
    return list(features.union(*map(_extract_word_features, words)))


@lru_cache(maxsize=1 << 14)
def _extract_word_features(word: bytes) -> list[int]:
    padded = b" %b " % word
    ngrams = [padded[start : start + _NGRAM_LENGTH] for start in range(max(1, len(padded) - _NGRAM_LENGTH + 1))]
    return [crc32(feature) % FEATURE_COUNT for feature in (padded[:_STEM_LENGTH], *ngrams)]


@cache
def _load_weights() -> np.ndarray:
    return np.load(WEIGHTS_FILE)
