"""Selects the excerpt of a page that best matches a query."""

import re
from collections.abc import Iterator
from itertools import islice

from honspark.apps.search.analysis import get_term_analyzer, split_words
from honspark.apps.search.matching import QueryExpansion

SNIPPET_LENGTH = 240
_MAX_LEAD_LENGTH = 70  # characters before the first match, at most
_CHUNK_LENGTH = 5000
_MAX_MATCHES = 12  # of one word
_SENTENCE_START = re.compile(r"[.!?] |\n")

type Match = tuple[int, int, str]  # start, end and term


def build_snippet(text: str, language: str, expansion: QueryExpansion) -> tuple[str, list[tuple[int, int]]]:
    """Return an excerpt of `text`, stemmed in `language`, and the (start, end) offsets of the matches in it."""
    matches: list[Match] = []
    for offset in range(0, len(text) if expansion.weights else 0, _CHUNK_LENGTH - SNIPPET_LENGTH):
        if matches := sorted(_iter_matches(text, offset, language, expansion), key=lambda m: (m[0], -m[1])):
            break

    def score_window(first: int) -> tuple[int, bool]:
        start = matches[first][0]
        matched_terms = {
            term
            for _, end, term in matches[first : first + _MAX_MATCHES]
            if end < start + SNIPPET_LENGTH - _MAX_LEAD_LENGTH
        }
        line_end = text.find("\n", start)
        is_prose = line_end < 0 or line_end - text.rfind("\n", 0, start) > _MAX_LEAD_LENGTH  # preferred to a heading
        return len(matched_terms), is_prose

    anchor = matches[max(range(len(matches)), key=score_window)][0] if matches else 0
    start, prefix = max(anchor - _MAX_LEAD_LENGTH, 0), ""
    if sentences := list(_SENTENCE_START.finditer(text, start, anchor)):
        start = sentences[-1].end()
    elif start:
        start, prefix = text.find(" ", start, anchor) + 1 or anchor, "… "
    end, suffix = start + SNIPPET_LENGTH, ""
    if end < len(text):
        end, suffix = max(text.rfind(" ", start, end), end - 30), " …"
    highlights: list[tuple[int, int]] = []
    shift = len(prefix) - start
    for first, last, _ in matches:
        if start <= first and last <= end and (not highlights or highlights[-1][1] <= first + shift):
            highlights.append((first + shift, last + shift))
    return prefix + text[start:end].replace("\n", " ") + suffix, highlights


def _iter_matches(text: str, offset: int, language: str, expansion: QueryExpansion) -> Iterator[Match]:
    part = text[offset : offset + _CHUNK_LENGTH].replace("İ", "i").lower()  # the only letter that lower() lengthens
    terms = get_term_analyzer(language)
    spellings = {word: term for word in set(split_words(part)) if (term := terms[word]) in expansion.weights}
    for concept in expansion.concepts:
        spellings |= {name.lower(): concept.id for name in concept.terms.get(language, ()) if len(name) > 3}
    for spelling, term in spellings.items():
        yield from (
            (offset + start, offset + end, term) for start, end in islice(_find_word(part, spelling), _MAX_MATCHES)
        )


def _find_word(text: str, word: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(word, end)) >= 0:
        end = start + len(word)
        end += text.startswith("s", end)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            yield start, end
