"""Reads what a passage says: which advertising it denies, and whether it is the opposite of a disclaimer."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cache

from honspark.apps.watch.text_diff import compute_similarity, is_negated, split_sentences, split_words
from honspark.languages import LANGUAGES_BY_CODE

_MIN_OPPOSITE_SIMILARITY = 0.7
_MAX_SURE_DISTANCE, _MAX_NEGATION_DISTANCE = 3, 6  # words


class AdvertisingKind(StrEnum):
    """The values are keys of `statements.toml`."""

    ADVERTISEMENTS = "advertisements"
    SPONSORED_CONTENT = "sponsored_content"
    AFFILIATE_LINKS = "affiliate_links"


def classify_advertising_statement(text: str, language: str | None) -> dict[AdvertisingKind, bool]:
    """Return, for each kind that `text` says the site has or has none of, whether it has it."""
    statements: dict[AdvertisingKind, bool] = {}
    for kind in AdvertisingKind:
        mentions = [
            (clause, match, _measure_negation_distance(clause, match, language))
            for clause in _split_clauses(text, language)
            for match in _compile_pattern(kind, language).finditer(clause)
        ]
        is_admitted = any(distance is None and clause != match[0] for clause, match, distance in mentions)
        # A distant negation may belong to another verb, so it yields to an admission in the same passage.
        max_distance = _MAX_SURE_DISTANCE if is_admitted else _MAX_NEGATION_DISTANCE
        if any(
            distance is not None and distance <= max_distance and not _is_qualified(clause, match, language)
            for clause, match, distance in mentions
        ):
            statements[kind] = False
        elif is_admitted:
            statements[kind] = True
    return statements


def _measure_negation_distance(clause: str, mention: re.Match[str], language: str | None) -> int | None:
    """Count the words between `mention` and its negation, without other items of a list. None if it is not negated."""
    if _compile_pattern("refusals", language).match(clause, mention.end() + 1):
        return 0
    negations = list(_compile_pattern("negations", language).finditer(clause, 0, mention.end()))
    if not negations:
        return None
    gap = clause[negations[-1].end() : mention.start()]
    for kind in AdvertisingKind:
        gap = _compile_pattern(kind, language).sub("", gap)
    distance = len(gap.split())
    return distance if distance <= _MAX_NEGATION_DISTANCE else None


def _is_qualified(clause: str, mention: re.Match[str], language: str | None) -> bool:
    """Return whether the words around `mention` limit its denial, or deny something else."""
    before, after = clause[: mention.start()].split(), clause[mention.end() :].split()
    context = " ".join([*before[-_MAX_NEGATION_DISTANCE:], *after[:_MAX_SURE_DISTANCE]])
    is_restricted = _compile_pattern("restrictions", language).match(" ".join(after))
    return bool(is_restricted or _compile_pattern("other_topics", language).search(context))


def find_opposite_disclaimer(disclaimer: str, added_texts: Iterable[str], language: str | None) -> str | None:
    """Return the first of `added_texts` that claims to replace a doctor, or drops the "not" of `disclaimer`."""
    negated_sentences = [words for words in map(split_words, split_sentences([disclaimer])) if is_negated(words)]
    substitution, opposites = _compile_pattern("substitutions", language), []
    for text in added_texts:
        sentences = [" ".join(split_words(each)) for each in split_sentences([text]) if not each.endswith("?")]
        affirmations = [sentence for sentence in sentences if not _is_denial(sentence, language)]
        if any(map(_compile_pattern("dismissals", language).search, sentences)):
            return text
        if any(substitution.search(sentence) for sentence in sentences if sentence not in affirmations):
            return None  # the disclaimer has only been reworded
        has_lost_negation = affirmations == sentences and _has_similar_sentence(affirmations, negated_sentences)
        if has_lost_negation or any(map(substitution.search, affirmations)):
            opposites.append(text)
    return next(iter(opposites), None)


def _has_similar_sentence(sentences: list[str], others: list[tuple[str, ...]]) -> bool:
    pairs = ((tuple(sentence.split()), other) for sentence in sentences for other in others)
    return any(compute_similarity(*pair) >= _MIN_OPPOSITE_SIMILARITY for pair in pairs)


def _split_clauses(text: str, language: str | None) -> list[str]:
    sentences = (" ".join(split_words(sentence)) for sentence in split_sentences(text.split(";")))
    return [clause for sentence in sentences for clause in _compile_pattern("conjunctions", language).split(sentence)]


def _is_denial(clause: str, language: str | None) -> bool:
    return bool(_compile_pattern("negations", language).search(clause))


@cache
def _compile_pattern(key: str, language: str | None) -> re.Pattern[str]:
    """Match the phrases of `key` in `language`, or in any if that is not a supported one."""
    languages = [LANGUAGES_BY_CODE[language]] if language in LANGUAGES_BY_CODE else LANGUAGES_BY_CODE.values()
    tables = [each.load_data(topic, dict) for each in languages for topic in ("statements", "watch")]
    return re.compile(rf"\b(?:{'|'.join(entry for table in tables for entry in table.get(key, ())) or '(?!)'})\b")
