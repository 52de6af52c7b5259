"""Tokenization and term counting. A term is identified by a 64-bit hash, so a model contains no text."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, count
from typing import Self, TypedDict

import numpy as np
from resiliparse.parse.lang import detect_fast
from scipy.sparse import csr_array
from Stemmer import Stemmer

from honspark.languages import DEFAULT_LANGUAGE, LANGUAGES, LANGUAGES_BY_CODE

MAX_PAIR_DISTANCE = 3  # two words co-occur if they are at most this far apart
_GRAM_LENGTHS = {"c3": 3, "c4": 4, "c5": 5}
_WORD = re.compile(r"[^\W\d_]{1,60}")  # letters only: the papers' tokeniser ignores numbers
_LANGUAGE_SAMPLE_LENGTH = 20_000  # characters


class _LanguageData(TypedDict, total=False):
    stemmer: str
    abbreviations: list[str]


LANGUAGE_DATA = {code: language.load_data("baselines", _LanguageData) for code, language in LANGUAGES_BY_CODE.items()}


def detect_stemming_language(texts: Iterable[str]) -> str:
    """Return the most probable supported language of `texts`, which selects the stemmer."""
    language, _ = detect_fast(" ".join(texts)[:_LANGUAGE_SAMPLE_LENGTH], langs=LANGUAGES)
    return language if language in LANGUAGES else DEFAULT_LANGUAGE.code


@dataclass(frozen=True)
class TokenizedTexts:
    """Texts as one array of word ids. Terms of every kind are derived from the distinct words."""

    distinct_words: list[tuple[str, str]]  # by id: the word and its language
    word_ids: np.ndarray
    starts: np.ndarray  # the offset of each text in `word_ids`, followed by the end offset

    @classmethod
    def from_texts(cls, texts: Iterable[tuple[str, str]]) -> Self:
        """Tokenize (text, language code) pairs."""
        next_id = count().__next__
        ids_by_language: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(next_id))
        word_ids, starts = array("i"), [0]
        for text, language in texts:
            words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
            word_ids.extend(map(ids_by_language[language].__getitem__, words))
            starts.append(len(word_ids))
        words_by_id = {
            word_id: (word, language) for language, words in ids_by_language.items() for word, word_id in words.items()
        }
        return cls([words_by_id[word_id] for word_id in range(len(words_by_id))], np.array(word_ids), np.array(starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def text_indices(self) -> np.ndarray:
        """The index of the text of each element of `word_ids`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))


def collect_term_keys(words: TokenizedTexts, tokens: str) -> np.ndarray:
    """Return the sorted keys of all terms of the kind `tokens` in `words`."""
    if tokens == "cooccurrence":
        return np.unique(np.concatenate([keys for _, _, keys in _iter_word_pairs(words)]))
    return np.unique(_map_words_to_terms(words, tokens)[1])


def count_terms(words: TokenizedTexts, tokens: str, vocabulary: np.ndarray) -> csr_array:
    """Return term counts of shape (texts, terms). `vocabulary` holds the sorted key of each column."""
    if tokens == "cooccurrence":
        texts, counts = words.text_indices, csr_array((len(words), len(vocabulary)), dtype=np.float32)
        for positions, _, keys in _iter_word_pairs(words):
            counts += _build_count_matrix(texts[positions], keys, len(words), vocabulary)
        return counts
    ones = np.ones(len(words.word_ids), np.float32)
    word_counts = csr_array((ones, words.word_ids, words.starts), (len(words), len(words.distinct_words)), copy=True)
    return word_counts @ _build_count_matrix(*_map_words_to_terms(words, tokens), len(words.distinct_words), vocabulary)


def iter_occurrences(words: TokenizedTexts, tokens: str) -> Iterator[tuple[str, int]]:
    """Yield each term occurrence as its source word or word pair, and its key."""
    sequence = [words.distinct_words[word_id] for word_id in words.word_ids]
    if tokens == "cooccurrence":
        for positions, distance, keys in _iter_word_pairs(words):
            for position, key in zip(positions.tolist(), keys.tolist(), strict=True):
                yield f"{sequence[position][0]} {sequence[position + distance][0]}", key
    else:
        yield from ((word, key) for word, language in sequence for key in _hash_word_terms(word, language, tokens))


def extract_terms(word: str, language: str, tokens: str) -> list[str]:
    if tokens == "stems":
        algorithm = LANGUAGE_DATA[language].get("stemmer", LANGUAGES_BY_CODE[language].stemmer)
        return [Stemmer(algorithm, 0).stemWord(word) if algorithm else word]
    if length := _GRAM_LENGTHS.get(tokens):  # within the word; a shorter word is its own term
        return [word[start : start + length] for start in range(max(len(word) - length, 0) + 1)]
    return [word]


def hash_term(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=8).digest())


@lru_cache(maxsize=1 << 17)
def _hash_word_terms(word: str, language: str, tokens: str) -> tuple[int, ...]:
    return tuple(map(hash_term, extract_terms(word, language, tokens)))


def _map_words_to_terms(words: TokenizedTexts, tokens: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the word id and the key of each term of each distinct word."""
    keys = [_hash_word_terms(word, language, tokens) for word, language in words.distinct_words]
    word_ids = np.repeat(np.arange(len(keys)), np.fromiter(map(len, keys), int))
    return word_ids, np.fromiter(chain.from_iterable(keys), np.uint64)


def _iter_word_pairs(words: TokenizedTexts) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """Yield, for each distance, the pairs' start positions and keys. A key is a sum, so word order is ignored."""
    keys, texts = _map_words_to_terms(words, "words")[1][words.word_ids], words.text_indices
    for distance in range(1, MAX_PAIR_DISTANCE + 1):
        positions = np.flatnonzero(texts[:-distance] == texts[distance:])
        yield positions, distance, keys[positions] + keys[positions + distance]


def _build_count_matrix(rows: np.ndarray, keys: np.ndarray, row_count: int, vocabulary: np.ndarray) -> csr_array:
    columns = np.searchsorted(vocabulary, keys)
    mask = columns < len(vocabulary)
    mask[mask] = vocabulary[columns[mask]] == keys[mask]
    return csr_array((np.ones(mask.sum(), np.float32), (rows[mask], columns[mask])), shape=(row_count, len(vocabulary)))
