"""Word-level text comparison that ignores case, punctuation, and tokens that change with every request."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypedDict

from honspark.crawl.patterns import load_patterns

type Words = tuple[str, ...]


class _WatchWords(TypedDict, total=False):
    """The keys of `watch.toml`, which languages/en/watch.toml documents."""

    negations: list[str]


WATCH_PATTERNS = load_patterns("watch", _WatchWords)
_MAX_EXCERPT_LENGTH = 1500  # characters
_VOLATILE_TOKEN = re.compile(r"\b\d\d?:\d\d(?::\d\d)?\b|\b(?=\w{0,64}\d)(?=\w{0,64}[a-z])\w{8,}|\b\d{13,}\b")
_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_NEGATION = re.compile(rf"\b{WATCH_PATTERNS['negations']}\b")


def split_words(text: str) -> Words:
    return tuple(_WORD.findall(_VOLATILE_TOKEN.sub(" ", text.casefold())))


def join_normalized_words(texts: Iterable[str]) -> str:
    """Return the words of `texts`, delimited by spaces so that the operator `in` matches whole words only."""
    return f" {' '.join(word for text in texts for word in split_words(text))} "


def compute_similarity(first: Words, second: Words) -> float:
    """Return the Dice coefficient of the two multisets of words, from 0 to 1."""
    return 2 * (Counter(first) & Counter(second)).total() / max(len(first) + len(second), 1)


def is_negated(words: Words) -> bool:
    return bool(_NEGATION.search(" ".join(words)))


def split_sentences(texts: Iterable[str]) -> list[str]:
    return [sentence for text in texts for sentence in _SENTENCE_END.split(text)]


def compute_missing_fraction(texts: Iterable[str], reference_texts: Iterable[str]) -> float:
    """Return the fraction of the word bigrams in `texts` that are not in `reference_texts`, ignoring numbers."""
    bigrams = _extract_bigrams(texts)
    return len(bigrams - _extract_bigrams(reference_texts)) / max(len(bigrams), 1)


def find_missing_texts(texts: Iterable[str], reference_texts: Iterable[str]) -> list[str]:
    known = {split_words(text) for text in reference_texts} | {()}
    return [text for text in texts if split_words(text) not in known]


def build_text_excerpt(texts: Sequence[str], max_length: int = _MAX_EXCERPT_LENGTH) -> str:
    text = " ".join(texts)
    return text if len(text) <= max_length else text[: max_length - 1].rpartition(" ")[0] + "…"


def _extract_bigrams(texts: Iterable[str]) -> set[Words]:
    return {pair for text in split_sentences(texts) for pair in pairwise(filter(str.isalpha, split_words(text)))}
