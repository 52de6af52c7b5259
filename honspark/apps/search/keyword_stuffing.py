"""Detects keyword stuffing, and removes its effect on ranking."""

from collections import Counter

from honspark.apps.search.analysis import is_content_term

PLACEHOLDER_TERM = "xx._"  # replaces a repeat and preserves the page length, since BM25 favours short pages
_MIN_REPEATS = 20
_MAX_SHARE = 0.15  # of all the page's words
_MAX_REPEAT_SHARE = 0.7  # of the term's occurrences
_REPEAT_DISTANCE = 3  # words
_CONTEXT_LENGTH = 5  # words
_PENALTY = 3
_MIN_PENALTY_FACTOR = 0.1


def remove_keyword_stuffing(terms: list[str]) -> tuple[list[str], float]:
    """Return `terms` with each stuffed term kept only once, and a spam factor from 0.1 to 1 for the page's score."""
    counts = Counter(terms)
    positions: dict[str, list[int]] = {
        term: [] for term, count in counts.items() if count >= _MIN_REPEATS and _is_keyword(term)
    }
    if not positions:
        return terms, 1.0
    for position, term in enumerate(terms):
        if term in positions:
            positions[term].append(position)
    repeats = [
        position
        for term_positions in positions.values()
        if _is_stuffed(terms, term_positions)
        for position in term_positions[1:]
    ]
    cleaned_terms = terms.copy()
    for position in repeats:
        cleaned_terms[position] = PLACEHOLDER_TERM
    return cleaned_terms, max(1 - _PENALTY * len(repeats) / len(terms), _MIN_PENALTY_FACTOR)


def _is_keyword(term: str) -> bool:
    """Exclude stop words, and the numbers and units that tables legitimately repeat."""
    return is_content_term(term) and len(term) > len("en:mg") and not term[3:].isdigit()


def _is_stuffed(terms: list[str], positions: list[int]) -> bool:
    """Count an occurrence as a repeat if it closely follows the previous one, or has the context of an earlier one."""
    repeat_count, contexts, last = 0, set(), -_REPEAT_DISTANCE - 1
    for position in positions:
        context = tuple(terms[max(position - _CONTEXT_LENGTH, 0) : position])
        repeat_count += position - last <= _REPEAT_DISTANCE or context in contexts
        contexts.add(context)
        last = position
    is_repetitive = repeat_count >= _MIN_REPEATS - 1 and repeat_count > _MAX_REPEAT_SHARE * len(positions)
    return is_repetitive or len(positions) > _MAX_SHARE * len(terms)
