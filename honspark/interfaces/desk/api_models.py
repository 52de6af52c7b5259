"""The request and response bodies of the API. Field descriptions become its documentation."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from honspark.apps.review.decisions import MAX_REVIEWER_LENGTH, MAX_TEXT_LENGTH
from honspark.core.rows import SiteSummary, VerdictRow
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError
from honspark.interfaces.desk.listings import CriterionName

MAX_LOOKUP_URLS = 1000
UrlField = Annotated[str, Field(max_length=8192)]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid")


class LookupRequest(RequestBody):
    urls: list[str] = Field(
        max_length=MAX_LOOKUP_URLS, description=f"Up to {MAX_LOOKUP_URLS:,} addresses of any pages."
    )


class CheckRequest(RequestBody):
    url: UrlField = Field(description="The address at which to start.")


class ReviewRequest(RequestBody):
    site: UrlField = Field(description="The site, as the API names it.")
    criterion: CriterionName = Field(description="The criterion.")
    verdict: Literal["met", "not_met", "not_applicable"] | None = Field(
        None, description="Null withdraws your decision. Leave it out to keep your verdict."
    )
    rating: StrictInt | None = Field(None, description="The answer to a question with a scale. It sets the verdict.")
    evidence_url: UrlField | None = Field(None, description="The stored page that holds `evidence_text`.")
    evidence_text: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="The passage that proves a `met`.")
    note: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="A remark. An empty one deletes yours.")
    share_note: bool | None = Field(
        None, description="Show `note` to the site's owner. A new note is private otherwise."
    )
    adjudicate: bool = Field(False, description="Settle a disagreement: this decision takes precedence.")
    reviewer: str | None = Field(None, max_length=MAX_REVIEWER_LENGTH, description="Ignored if the login names a user.")
    run_id: str | None = Field(None, description="The run that you looked at. If it is no longer current: 409.")


class UndoRequest(RequestBody):
    reviewed_at: datetime | None = Field(
        None, description="Of the decision that you mean. If it is not your last: 409."
    )
    reviewer: str | None = Field(None, max_length=MAX_REVIEWER_LENGTH, description="Ignored if the login names a user.")


class LookupResult(BaseModel):
    url: str
    site: str | None = Field(None, description="Null if the warehouse knows no site at this address.")
    trust: int | None = None
    missing: list[str] | None = None
    unknown: list[str] | None = None
    coverage: str | None = None
    fetched_at: datetime | None = None
    last_failed: bool | None = Field(None, description="Whether a later attempt could not be judged.")
    error: str | None = Field(None, description="Why `url` could not be read as an address.")


class LookupResponse(BaseModel):
    results: list[LookupResult]
    disclaimer: str


class SiteVerdict(VerdictRow):
    """`verdict` is the reviewer's if there is one, else the model's."""

    model_verdict: Verdict
    reviewer: str | None
    reviewed_at: datetime | None
    note: str | None
    share_note: bool
    checklist: str
    checklist_version: str
    rating: int | None


class SiteRow(SiteSummary):
    """`last_failed` is true if the latest attempt could not be judged, so that this row is of an earlier capture."""

    last_failed: bool


class SiteWithVerdicts(SiteRow):
    verdicts: list[SiteVerdict]
    disclaimer: str


class QueueItem(BaseModel):
    site: str
    criterion: str
    model_verdict: Verdict
    score: float | None
    threshold: float | None
    certainty: float | None = Field(description="0 at the threshold, 1 at a score of 0 or 1.")
    run_id: str
    assigned_to: str | None = Field(None, description="The other reviewer who holds it.")


class PageText(BaseModel):
    url: str
    passages: list[str]


class RowsResponse[Row](BaseModel):
    total: int = Field(description="How many rows match, on all pages.")
    rows: list[Row]


class ErrorResponse(BaseModel):
    error: str


TableRows = RowsResponse[dict[str, object]]  # with the columns of the table
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorResponse, "description": "What to change."}}


@contextmanager
def open_upload(content: bytes, name: str) -> Iterator[Path]:
    """Yield a temporary file with `content`. A UsageError in the block calls it `name` instead of by its path."""
    with TemporaryDirectory() as directory:
        (path := Path(directory, "upload")).write_bytes(content)
        try:
            yield path
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), name)) from error
