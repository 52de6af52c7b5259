"""Detect error pages that were served with status 200, with the patterns in `languages/<code>/page_problems.toml`."""

import re

from honspark.languages import merge_word_lists

_KEYS = ("phrases", "messages", "strong_terms", "weak_terms", "filler_words", "not_found")
_PATTERNS = {key: "|".join(entries) for key, entries in merge_word_lists("page_problems", "error_page", _KEYS).items()}
_ERROR_PHRASE, _ERROR_MESSAGE = re.compile(_PATTERNS["phrases"]), re.compile(_PATTERNS["messages"])
_STRONG_TERM = re.compile(rf"\b(?:404|{_PATTERNS['strong_terms']})\b")
_TERM = re.compile(rf"{_STRONG_TERM.pattern}|\b(?:40[013]|410|50[0234]|{_PATTERNS['weak_terms']})\b")
_FILLER_WORD = re.compile(rf"\b(?:{_PATTERNS['filler_words']})\b")
_SEGMENT_SEPARATOR = re.compile(r"\s[-/]+\s|[|:·•»«–—!?()]|[.,](?!\d)")
_LETTER_OR_DIGIT = re.compile(r"\w")
_STATUS_CODE_PREFIX = re.compile(r"\W*(?:404|50[023])\s")
_NOT_FOUND = re.compile(rf"\b(?:404|410)\b|{_PATTERNS['not_found']}")
_OTHER_STATUS = re.compile(r"\b(?:40[013]|50[0234])\b")
_MAX_EMPTY_PAGE_WORDS = 12


def is_error_page(title: str, heading: str, text: str) -> bool:
    """Test the lower-case `title` and `heading` for an error. One weak term, such as "500", needs more in `text`."""
    if _ERROR_PHRASE.search(title) or _ERROR_PHRASE.search(heading):
        return True
    segments = [segment for label in (title, heading) for segment in _SEGMENT_SEPARATOR.split(label)]
    terms = {term for segment in segments if _has_only_terms(segment) for term in _TERM.findall(segment)}
    if len(terms) > 1 or any(map(_STRONG_TERM.match, terms)):
        return True
    if terms and (_TERM.fullmatch(title) or len(text.split()) <= _MAX_EMPTY_PAGE_WORDS):
        return True
    return bool((terms or _STATUS_CODE_PREFIX.match(title)) and _ERROR_MESSAGE.search(text))


def is_missing_page(labels: str, text: str) -> bool:
    """Return whether the error page with the title and heading `labels` says that it does not exist."""
    return bool(_NOT_FOUND.search(labels) or (not _OTHER_STATUS.search(labels) and _NOT_FOUND.search(text)))


def is_plain_error_label(title: str, heading: str) -> bool:
    """Return whether an error page has a status code in `title` or `heading`, or is headed by nothing but the error."""
    label = heading or title
    return bool(_OTHER_STATUS.search(f"{title} {heading}") or _TERM.fullmatch(label) or _ERROR_PHRASE.fullmatch(label))


def _has_only_terms(segment: str) -> bool:
    return not _LETTER_OR_DIGIT.search(_FILLER_WORD.sub("", _TERM.sub("", segment)))
