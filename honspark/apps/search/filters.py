"""Narrows a search by trust, criterion, language, date, site and concept."""

import calendar
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import TypedDict

from tantivy import FieldType, Occur, Query

from honspark.apps.search.analysis import format_concept_term
from honspark.apps.search.current_state import IndexChanges
from honspark.errors import UsageError
from honspark.languages import LANGUAGES
from honspark.sites import parse_seed
from honspark.storage.value_parsers import parse_criterion
from honspark.vocabulary import Vocabulary
from honspark.vocabulary.words import parse_language_code

type Names = str | Iterable[str] | None
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")


class FilterArguments(TypedDict, total=False):
    """The fields of `SearchFilters`, as keyword arguments."""

    min_trust: float | None
    meets: Names
    lacks: Names
    language: Names
    since: date | str | None
    until: date | str | None
    site: Names
    concept: Names


@dataclass(frozen=True, kw_only=True)
class SearchFilters:
    """A page must have every criterion and concept that is named, and any one of the languages and sites."""

    min_trust: float | None = None
    meets: Names = None
    lacks: Names = None
    language: Names = None
    since: date | str | None = None
    until: date | str | None = None
    site: Names = None
    concept: Names = None

    def build_queries(self, changes: IndexChanges, vocabulary: Vocabulary) -> Iterator[Query]:
        """Yield a Tantivy query for each condition that a page must meet."""
        schema = changes.schema
        yield from self._build_verdict_queries(changes)
        if self.since or self.until:
            first = _parse_date_bound(self.since or date.min, is_end=False)
            last = _parse_date_bound(self.until or date.max, is_end=True)
            if first > last:
                raise UsageError(f"The period ends ({self.until}) before it starts ({self.since}). Swap the dates.")
            yield Query.range_query(schema, "day", FieldType.Integer, first, last)
        for build_tag, names in ((_build_language_tag, self.language), (_build_site_tag, self.site)):
            if tags := [build_tag(name) for name in split_names(names)]:
                yield Query.term_set_query(schema, "tags", tags)
        for name in [self.concept] if isinstance(self.concept, str) else self.concept or ():  # names may hold commas
            if not (concept := vocabulary.lookup(name)):
                raise UsageError(f"{name!r} is not in the vocabulary. `honspark search --suggest` lists its concepts.")
            yield Query.term_query(schema, "words", format_concept_term(concept.id), "basic")

    def _build_verdict_queries(self, changes: IndexChanges) -> Iterator[Query]:
        if min_trust := self.min_trust:
            if not 0 <= min_trust <= 100:
                raise UsageError(f"Trust is a percentage. Give a number from 0 to 100, not {min_trust:g}.")
            query = Query.range_query(changes.schema, "trust", FieldType.Integer, math.ceil(min_trust), 100)
            yield changes.correct_condition(query, lambda site: (site.trust or 0) >= min_trust)
        meets, lacks = ({*map(parse_criterion, split_names(names))} for names in (self.meets, self.lacks))
        if tags := [*(f"meets={name}" for name in meets), *(f"lacks={name}" for name in lacks)]:
            query = build_conjunction(Query.term_query(changes.schema, "tags", tag, "basic") for tag in tags)
            yield changes.correct_condition(query, lambda site: meets <= {*site.met} and lacks <= {*site.missing})


def build_conjunction(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def split_names(names: Names) -> list[str]:
    joined = names if isinstance(names, str) else ",".join(names or ())
    return [name.strip() for name in joined.split(",") if name.strip()]


def _build_language_tag(name: str) -> str:
    code = parse_language_code(name) or name.lower()
    if not re.fullmatch("[a-z]{2}", code):
        raise UsageError(f"{name!r} is not a language. Write a code such as {', '.join(LANGUAGES)}.")
    return f"language={code}"


def _build_site_tag(name: str) -> str:
    return f"site={parse_seed(name.lstrip('.')).site.lower()}"


def _parse_date_bound(bound: date | str, *, is_end: bool) -> int:
    """Return the ordinal of `bound`. A year or a month means its first day, or its last if `is_end`."""
    if isinstance(bound, date):
        return bound.toordinal()
    try:
        if not (parts := _DATE.fullmatch(str(bound).strip())):
            raise ValueError
        year, month = int(parts[1]), int(parts[2] or (12 if is_end else 1))
        return date(year, month, int(parts[3] or (calendar.monthrange(year, month)[1] if is_end else 1))).toordinal()
    except ValueError as error:
        raise UsageError(f"{bound!r} is not a date. Write it like 2024, 2024-03 or 2024-03-05.") from error
