"""Filtered lists of sites, candidates and verdicts to review. Pages and the API take the same filters."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field, StringConstraints, model_validator

from honspark.checklists import CRITERION_NAMES
from honspark.core.rows import QueryFunction
from honspark.interfaces.report.queries import RowPage, count_rows, query_row_page
from honspark.sites import fold_site

if TYPE_CHECKING:
    HoncodeName = str
    SortKey = str
else:
    HoncodeName = Literal[CRITERION_NAMES]
    SortKey = Literal[("site", "trust", "pages", "fetched_at", *CRITERION_NAMES)]

MAX_PAGE_SIZE = 1000
_URL_AFFIXES = re.compile(r"^(https?://)?(www\.)?|/$", re.IGNORECASE)
# `fold_site` is a Python function, so it runs only on the names that need decoding.
_FOLDED_SITE = "CASE WHEN contains(site, '%') OR contains(site, 'xn--') THEN fold_site(site) ELSE lower(site) END"
CriterionName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,59}$")]  # of any checklist
LanguageField = Annotated[str | None, Field(max_length=20, description="ISO 639-1 code.")]
TrustField = Annotated[int | None, Field(ge=0, le=100, description="Lowest trust score.")]


def list_languages(query: QueryFunction) -> list[str]:
    rows = query("SELECT DISTINCT language FROM grid WHERE language IS NOT NULL ORDER BY language", {})
    return [row["language"] for row in rows]


class FormQuery(BaseModel):
    """Query parameters from an HTML form, which also submits its blank fields."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, values: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in values.items() if str(value).strip()}


@dataclass(frozen=True)
class ListLinks:
    path: str
    filters: FormQuery
    fragment: str = ""

    @property
    def queue_url(self) -> str:
        """The URL of the list without filters, which for the review page still names the queue."""
        return self.build_url(**dict.fromkeys(type(self.filters).model_fields.keys() - {"second_opinion", "disputed"}))

    def build_url(self, **changes: object) -> str:
        """Return the URL of the same list with `changes` to its query parameters."""
        values = self.filters.model_dump(exclude_defaults=True) | changes
        query = urlencode({name: value for name, value in values.items() if value})
        return f"{self.path}?{query}".removesuffix("?") + self.fragment

    def build_download_url(self, extension: str) -> str:
        return ListLinks(f"/api{self.path}.{extension}", self.filters).build_url(offset=0, limit=0)


class ListFilter(FormQuery):
    q: str | None = Field(None, max_length=500, description="Part of the site's name. Case and accents do not count.")
    limit: int = Field(
        50, ge=1, le=MAX_PAGE_SIZE, description=f"Rows to return: 50 unless given, at most {MAX_PAGE_SIZE:,}."
    )
    offset: int = Field(0, ge=0, le=10**9, description="Rows to skip.")

    def build_where_clause(self, *required: str, **conditions: str) -> tuple[str, dict[str, object]]:
        """Return a WHERE clause and its parameters: all of `required`, and the `conditions` whose field is set."""
        conditions["q"] = f"contains({_FOLDED_SITE}, $q)"
        values = {name: getattr(self, name) for name in conditions if getattr(self, name) is not None}
        if self.q is not None:
            values["q"] = fold_site(_URL_AFFIXES.sub("", self.q.strip()))
        return " WHERE " + " AND ".join(["true", *required, *(conditions[name] for name in values)]), values


class SiteFilter(ListFilter):
    missing: HoncodeName | None = Field(None, description="Only sites that do not meet this criterion.")
    language: LanguageField = None
    min_trust: TrustField = None
    run: str | None = Field(None, max_length=300, description="As this run judged them, instead of the current state.")
    sort: SortKey = Field("trust", description="`trust` unless given.")
    order: Literal["ascending", "descending"] | None = Field(None, description="Best first unless given.")

    @property
    def direction(self) -> str:
        return self.order or ("descending" if self.sort in ("trust", "pages", "fetched_at") else "ascending")

    def build_source(self) -> tuple[str, dict[str, object]]:
        where, parameters = self.build_where_clause(
            *([f'''"{self.missing}" = 'not_met' '''] if self.missing else []),
            language="language = lower($language)",
            min_trust="trust >= $min_trust",
            run="run_id = $run",
        )
        return ("run_grid" if self.run else "grid") + where, parameters

    def fetch_rows(self, query: QueryFunction) -> RowPage:
        key = self.sort
        if key in CRITERION_NAMES:
            key = f'''CASE "{key}" WHEN 'met' THEN 0 WHEN 'not_applicable' THEN 1 WHEN 'unknown' THEN 2 ELSE 3 END'''
        source, parameters = self.build_source()
        order = f"{key} {self.direction.removesuffix('ending')} NULLS LAST, site"
        # Sorting the names alone is several times faster than sorting whole rows.
        names = f"SELECT site FROM {source} ORDER BY {order} LIMIT {self.limit} OFFSET {self.offset}"
        rows = query(f"SELECT * FROM {source} AND site IN ({names}) ORDER BY {order}", parameters)
        return RowPage(rows, count_rows(query, source, parameters))


class CandidateFilter(ListFilter):
    language: LanguageField = None
    min_trust: TrustField = None
    run: str | None = Field(None, max_length=300, description="One screening run; the current list unless given.")

    def fetch_rows(self, query: QueryFunction) -> RowPage:
        where, parameters = self.build_where_clause(
            language="language = lower($language)", min_trust="trust >= $min_trust", run="run_id = $run"
        )
        table = "candidates" if self.run else "current_candidates"
        return query_row_page(query, table + where, parameters, "rank", self.limit, self.offset)


class ReviewFilter(ListFilter):
    criterion: CriterionName | None = Field(None, description="Only this criterion.")
    reviewer: str | None = Field(None, max_length=200, description="Only this reviewer's, in any letter case.")

    def fetch_rows(self, query: QueryFunction, table: str = "(SELECT * EXCLUDE (run_id) FROM reviews)") -> RowPage:
        where, parameters = self.build_where_clause(
            criterion="criterion = $criterion", reviewer="lower(reviewer) = lower(trim($reviewer))"
        )
        return query_row_page(query, table + where, parameters, "reviewed_at DESC", self.limit, self.offset)


class QueueFilter(ListFilter):
    criterion: CriterionName | None = Field(None, description="Only this criterion.")
    language: LanguageField = None
    second_opinion: bool = Field(False, description="What others have decided and you have not, to measure agreement.")
    disputed: bool = Field(False, description="What reviewers disagree on, for adjudication.")

    def fetch_rows(self, query: QueryFunction, reviewer: str) -> RowPage:
        """Return the queue, least certain first, then the questions. Other `unknown` verdicts need pages."""
        where, parameters = self.build_where_clause(
            "true" if self.disputed else "(model_verdict <> 'unknown' OR is_question)",
            "reviewed" if self.second_opinion or self.disputed else "NOT reviewed",
            criterion="criterion = $criterion",
            language="language = lower($language)",
        )
        source = "queue"
        if self.disputed:
            source += " SEMI JOIN disputed_reviews USING (site, criterion)"
        elif self.second_opinion:
            parameters["reviewer"] = reviewer
            source += """ ANTI JOIN (
                SELECT site, criterion FROM latest_reviews WHERE lower(reviewer) = lower($reviewer)
            ) USING (site, criterion)"""
        return query_row_page(query, source + where, parameters, "certainty, site, criterion", self.limit, self.offset)
