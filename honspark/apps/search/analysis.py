"""Text analysis: one index term per word, made of a language code and a stem."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from zlib import crc32

from Stemmer import Stemmer
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from honspark.core.urls import compute_loose_key, compute_page_key
from honspark.languages import DEFAULT_LANGUAGE, LANGUAGES_BY_CODE

OTHER_LANGUAGE = "xx"

_MAX_WORD_LENGTH = 60
_MAX_CACHE_SIZE = 1_000_000
_SPLITTER = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.lowercase()).build()


@dataclass(frozen=True)
class AnalysisRules:
    """The keys of a language's `search.toml`."""

    stop_words: str = ""
    accent_rules: Sequence[tuple[str, str]] = ()
    sound_rules: Sequence[tuple[str, str]] = ()


@cache
def load_analysis_rules(code: str) -> AnalysisRules:
    return LANGUAGES_BY_CODE[code].load_data("search", AnalysisRules) if code in LANGUAGES_BY_CODE else AnalysisRules()


def _create_stemmer(algorithm: str | None) -> Callable[[str], list[str]]:
    """Return a function that stems a word and folds it to ASCII. Stored indexes depend on Tantivy's stemmers."""
    builder = TextAnalyzerBuilder(Tokenizer.raw())
    if not algorithm:
        return builder.filter(Filter.ascii_fold()).build().analyze
    try:
        return builder.filter(Filter.stemmer(algorithm)).filter(Filter.ascii_fold()).build().analyze
    except ValueError:  # Tantivy lacks the newer Snowball algorithms
        stemmer, fold_word = Stemmer(algorithm, 0), _create_stemmer(None)
        return lambda word: fold_word(stemmer.stemWord(word))


def _create_stop_filter(rules: AnalysisRules, algorithm: str | None) -> Callable[[str], list[str]]:
    """Return a function that gives an empty list for a stop word."""
    if algorithm and not rules.stop_words:
        with suppress(ValueError):  # Tantivy has more stemmers than stop word lists
            return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(algorithm)).build().analyze
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.custom_stopword(rules.stop_words.split())).build().analyze


def split_words(text: str) -> list[str]:
    return _SPLITTER.analyze(unicodedata.normalize("NFC", text))


class TermAnalyzer(dict[str, str]):
    """A cache that maps the lower-case words of one language to terms.

    The language prefix keeps the French stem of "rates" from matching the English "rats". Stop words are indexed for
    phrase queries, as `en.the`, while content terms have a colon, as in `en:rat`.
    """

    def __init__(self, code: str) -> None:
        self._code = code
        language, rules = LANGUAGES_BY_CODE.get(code), load_analysis_rules(code)
        algorithm = language.stemmer if language else None
        self._stem_word, self._filter_stop_word = _create_stemmer(algorithm), _create_stop_filter(rules, algorithm)
        self._accent_rules = [(re.compile(pattern), replacement) for pattern, replacement in rules.accent_rules]

    def __missing__(self, word: str) -> str:
        is_stop_word = not self._filter_stop_word(word)
        accented = word[:_MAX_WORD_LENGTH]
        for pattern, replacement in self._accent_rules:
            accented = pattern.sub(replacement, accented)
        stem = "".join(self._stem_word(accented)).replace(" ", "")
        if len(self) >= _MAX_CACHE_SIZE:
            self.clear()
        self[word] = term = f"{self._code}{'.' if is_stop_word else ':'}{stem}"
        return term

    def analyze_text(self, text: str) -> list[str]:
        return list(map(self.__getitem__, split_words(text)))


def is_content_term(term: str) -> bool:
    return term[2] == ":"


def format_concept_term(concept_id: str) -> str:
    """Return the term of a concept. It has no language prefix, which enables cross-language retrieval."""
    return "id:" + "_".join(concept_id.split())


def compute_url_tag(url: str) -> str:
    """Return a tag for `url` that ignores its scheme, `www.` and trailing slash."""
    return "url=" + "".join(url.split("://", 1)[-1].removeprefix("www.").rstrip("/").split())


def hash_url(url: str) -> int:
    """Return a 64-bit hash that is equal for the common variants of `url`."""
    return int.from_bytes(
        blake2b(compute_loose_key(compute_page_key(url)).encode(errors="replace"), digest_size=8).digest()
    )


def hash_term(term: str) -> int:
    return crc32(term.encode())


def get_stemming_language(language: str | None, supported: Container[str] = LANGUAGES_BY_CODE) -> str:
    """Return the prefix for the terms of a page in `language`, which is None if the page is too short to tell."""
    return (language if language in supported else OTHER_LANGUAGE) if language else DEFAULT_LANGUAGE.code


@cache
def get_term_analyzer(language: str) -> TermAnalyzer:
    return TermAnalyzer(language)
