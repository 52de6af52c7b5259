"""Types of warehouse rows as Python dictionaries, and of the SQL callback that returns them. See schemas/."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from honspark.core.verdicts import Verdict

type Row = dict[str, Any]  # of a query or a table whose columns are chosen at run time
type QueryParameters = Mapping[str, object]
type QueryFunction = Callable[[str, QueryParameters], list[Any]]  # each caller declares the type of its rows


class WeightedTerm(TypedDict):
    term: str
    weight: float


class ScoredPassage(TypedDict):
    url: str
    text: str
    score: float


class VerdictRow(TypedDict):
    """The columns that `site_scores` and `current_verdicts` share."""

    criterion: str
    verdict: Verdict
    score: float | None
    threshold: float | None
    reason: str | None
    reason_code: str | None
    evidence_url: str | None
    evidence_text: str | None
    terms: list[WeightedTerm] | None
    runners_up: list[ScoredPassage] | None


class SiteScoreRow(VerdictRow):
    checklist: NotRequired[str | None]
    checklist_version: NotRequired[str | None]
    site: str
    run_id: str


class SiteSummary(TypedDict):
    """The main columns of `sites` and `current_sites`."""

    site: str
    trust: int | None
    missing: list[str]
    unknown: list[str]
    language: str | None
    coverage: str
    pages: int
    fetched_at: datetime | None
    run_id: str
