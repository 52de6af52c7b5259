"""The pages and the API of the registry."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from logging.handlers import BufferingHandler
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Base64Bytes, Field

from honspark.apps.registry.changes import import_rows, remove_entries, update_entries
from honspark.apps.registry.entries import LISTED_STATUSES
from honspark.apps.registry.files import RegistryRow, read_registry_file
from honspark.apps.registry.listing import HISTORY_SQL, build_history, build_registry_source, decode_row
from honspark.core.rows import QueryFunction
from honspark.interfaces.desk import api_models
from honspark.interfaces.desk.listings import ListFilter, ListLinks
from honspark.interfaces.desk.state import DeskDependency, ReviewerDependency
from honspark.interfaces.report.queries import NotFoundError, RowPage, query_row_page
from honspark.sites import parse_seed

router = APIRouter(responses=api_models.ERROR_RESPONSES)

NoteField = Annotated[str | None, Field(max_length=5000, description="Why; stored in the history.")]
_MAX_WARNING_COUNT = 100
_FINDINGS_SQL = """
    SELECT site, trust, last_failed, coalesce(open_alerts, 0) AS open_alerts
    FROM (SELECT unnest(string_split($sites, chr(10))) AS site)
    LEFT JOIN current_sites USING (site)
    LEFT JOIN (SELECT site, count(*) AS open_alerts FROM open_alerts GROUP BY site) USING (site)
"""


class RegistryFilter(ListFilter):
    q: str | None = Field(None, max_length=500, description="Part of a site, certificate, owner or contact.")
    status: Literal["applicant", "certified", "suspended", "revoked"] | None = Field(None, description="The status.")
    expires_within: int | None = Field(
        None, ge=0, le=36_500, description="Only certificates that end within so many days, or have ended."
    )

    def fetch_rows(self, query: QueryFunction) -> RowPage:
        source, parameters = build_registry_source(query, self.q, self.status, self.expires_within)
        order = "site" if self.expires_within is None else "expires_on, site"
        page = query_row_page(query, source, parameters, order, self.limit, self.offset)
        findings = query(_FINDINGS_SQL, {"sites": "\n".join(str(row["site"]) for row in page.rows)})
        findings_by_site = {row["site"]: row for row in findings}
        return RowPage([decode_row(row) | findings_by_site[row["site"]] for row in page.rows], page.total)


class EntryRequest(api_models.RequestBody):
    site: api_models.UrlField = Field(description="The site's address.")
    status: str | None = Field(None, description="`applicant`, `certified`, `suspended` or `revoked`. Adds a new site.")
    certificate: str | None = Field(None, description="A field that is left out stays; an empty one is cleared.")
    owner: str | None = Field(None, description="The site's owner.")
    contact: str | None = Field(None, description="How to reach the owner.")
    expires_on: str | None = Field(None, description="The certificate's last day.")
    other_columns: dict[str, str] = Field({}, description="Values of your own columns, by name.")
    note: NoteField = None


class RemovalRequest(api_models.RequestBody):
    site: api_models.UrlField = Field(description="The site's address.")
    note: NoteField = None


class ImportRequest(api_models.RequestBody):
    file_name: str = Field("upload", max_length=200, description="Stored in the history.")
    content: Base64Bytes = Field(description="A list of addresses, a CSV file or a workbook, in Base64.")
    replace: bool = Field(False, description="Overwrite later changes, and remove the sites that are not listed.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="The order in dates like 03/04/2027.")


@router.get("/api/registry", response_model=api_models.TableRows)
def list_entries(desk: DeskDependency, filters: Annotated[RegistryFilter, Query()]) -> object:
    """Rows of the view `registry`, each with the site's `trust` and its number of `open_alerts`."""
    return filters.fetch_rows(desk.query)


@router.get("/api/registry/{site:path}")
def get_entry(desk: DeskDependency, site: str) -> dict[str, object]:
    """A site's latest entry, with its `history`. The status of a site that was taken out is `removed`."""
    for name in (site, parse_seed(site).site):
        if rows := desk.query(HISTORY_SQL, {"site": name}):
            return decode_row(rows[-1]) | {"history": build_history(rows)}
    raise NotFoundError(f"{site} is not in the registry. Check the address, or add the site.")


@router.post("/api/registry")
def set_entry(desk: DeskDependency, user: ReviewerDependency, body: EntryRequest) -> dict[str, object]:
    """Add a site or change its entry, and return the entry."""
    values = body.other_columns | body.model_dump(exclude={"site", "other_columns", "note"}, exclude_none=True)
    (entry,) = update_entries(desk.cache.warehouse, [body.site], values, user, body.note)
    desk.cache.refresh(runs=False)
    return get_entry(desk, entry.site)


@router.post("/api/registry/remove")
def remove_entry(desk: DeskDependency, user: ReviewerDependency, body: RemovalRequest) -> dict[str, object]:
    """Take a site out of the registry, which resolves its alerts."""
    (site,) = remove_entries(desk.cache.warehouse, [body.site], user, body.note)
    desk.cache.refresh(runs=False)
    return get_entry(desk, site)


@router.post("/api/registry/import")
def import_file(desk: DeskDependency, user: ReviewerDependency, body: ImportRequest) -> dict[str, list[str]]:
    """Import a file. Returns the sites by what happened to them, and the `warnings` about the file."""
    rows, warnings = _read_upload(body)
    result = import_rows(desk.cache.warehouse, rows, user, body.file_name, replace=body.replace)
    desk.cache.refresh(runs=False)
    return vars(result) | {"warnings": warnings}


@router.get("/registry", include_in_schema=False)
def render_registry(desk: DeskDependency, filters: Annotated[RegistryFilter, Query()]) -> HTMLResponse:
    counts = desk.query("SELECT status, count(*) AS sites FROM registry GROUP BY status", {})
    return desk.render_page(
        "registry.html",
        listing=filters.fetch_rows(desk.query),
        links=ListLinks("/registry", filters),
        counts=dict.fromkeys(map(str, LISTED_STATUSES), 0) | {row["status"]: row["sites"] for row in counts},
        today=datetime.now(UTC).date(),
    )


@router.get("/registry/{site:path}", include_in_schema=False)
def render_entry(desk: DeskDependency, site: str) -> HTMLResponse:
    entry = get_entry(desk, site)
    (findings,) = desk.query(_FINDINGS_SQL, {"sites": entry["site"]})
    return desk.render_page("registry_entry.html", entry=entry | findings, statuses=list(map(str, LISTED_STATUSES)))


def _read_upload(upload: ImportRequest) -> tuple[list[RegistryRow], list[str]]:
    """Return the rows of the uploaded file and the warnings about it. No message names the temporary path."""
    with api_models.open_upload(upload.content, upload.file_name) as path, _capture_warnings() as records:
        rows = read_registry_file(path, None if upload.date_order is None else upload.date_order == "mdy")
    return rows, [record.getMessage().replace(str(path), upload.file_name) for record in records[:_MAX_WARNING_COUNT]]


@contextmanager
def _capture_warnings() -> Iterator[list[logging.LogRecord]]:
    """Yield a list that receives the warnings which this thread logs."""
    handler, thread_id = BufferingHandler(sys.maxsize), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread_id and record.levelno >= logging.WARNING)
    logging.getLogger("honspark").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("honspark").removeHandler(handler)
