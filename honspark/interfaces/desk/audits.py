"""The pages and the API of audits: uploading a sheet, reading the results, and answering a checklist's questions."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Base64Bytes, Field, StrictBool, StrictInt

from honspark.apps.audit.answers import read_answers, store_answers
from honspark.apps.audit.inputs import validate_columns
from honspark.apps.audit.job import run_audit
from honspark.apps.audit.results import AuditResults
from honspark.apps.audit.sheet import read_sheet
from honspark.checklists import BUILT_IN_CHECKLISTS, Checklist, map_items
from honspark.checklists.files import load_checklists, parse_checklist
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.desk import api_models
from honspark.interfaces.desk.downloads import create_attachment
from honspark.interfaces.desk.job_queue import Job, JobQueue
from honspark.interfaces.desk.state import DeskDependency, DeskState, ReviewerDependency
from honspark.interfaces.report.audit import Audit
from honspark.interfaces.report.queries import NotFoundError, read_stored_passages
from honspark.pipeline.score.model import load_scoring_model

MAX_UPLOADED_ROWS = 10_000
MAX_PENDING_AUDITS = 5
_MAX_LISTED_AUDITS = 200
_SELECT_AUDITS = f"""
    SELECT run_id, finished_at, row_count, unread_count,
        string_agg(DISTINCT checklist_title, ', ' ORDER BY checklist_title) AS titles
    FROM audits JOIN runs USING (run_id) JOIN checklist_items USING (run_id)
    GROUP BY ALL ORDER BY finished_at DESC LIMIT {_MAX_LISTED_AUDITS}
"""
_SELECT_PAGE = """
    SELECT p.*, (
        SELECT min(input_row) FROM audit_rows WHERE run_id = $run AND input_row > $row AND page_url <> r.page_url
    ) AS next_row
    FROM audit_rows r JOIN audit_pages p ON p.run_id = r.run_id AND p.site = r.site AND p.url = r.page_url
    WHERE r.run_id = $run AND input_row = $row
"""


@dataclass
class AuditProgress(Job):
    run_id: str
    finished_sites: int = 0
    sites: int = 0

    def record_progress(self, finished_sites: int, sites: int) -> None:
        self.finished_sites, self.sites = finished_sites, sites


@asynccontextmanager
async def _create_queue(app: FastAPI) -> AsyncIterator[None]:
    app.state.audit_queue = JobQueue[AuditProgress]("audit", 1, MAX_PENDING_AUDITS)
    yield


async def _get_queue(request: Request) -> JobQueue[AuditProgress]:
    return request.app.state.audit_queue


QueueDependency = Annotated[JobQueue[AuditProgress], Depends(_get_queue)]
router = APIRouter(lifespan=_create_queue, responses=api_models.ERROR_RESPONSES)


class AuditRequest(api_models.RequestBody):
    content: Base64Bytes = Field(description="The sheet of addresses (text, CSV or a workbook), in Base64.")
    checklists: list[str] = Field(
        ["honcode"], description="`honcode`, `jama`, or those in the desk's `checklist` setting."
    )
    checklist_content: Base64Bytes | None = Field(None, description="A further checklist: its TOML file, in Base64.")
    url_column: str | None = Field(None, description="The column that holds the addresses, if several could.")


class AnswersRequest(api_models.RequestBody):
    answers: dict[str, StrictBool | StrictInt | None] = Field(
        min_length=1, description="By item: true or false, a number on its scale, or null to withdraw."
    )


@router.post("/api/audits", status_code=202, summary="Start the audit of a sheet of page addresses")
def start_audit(desk: DeskDependency, queue: QueueDependency, body: AuditRequest) -> AuditProgress:
    offered = _list_checklists(desk)
    if unknown := [name for name in body.checklists if name not in offered]:
        raise UsageError(f"{unknown[0]!r} is not a checklist of this desk. Give one of {', '.join(offered)}.")
    checklists = [offered[name] for name in dict.fromkeys(body.checklists)]
    if body.checklist_content:
        checklists.append(parse_checklist(body.checklist_content, "The checklist", checklists))
    if not checklists:
        raise UsageError("Choose at least one checklist.")
    with api_models.open_upload(body.content, "The file") as path:
        sheet = read_sheet(path, body.url_column)
    if len(sheet.rows) > MAX_UPLOADED_ROWS:
        raise UsageError(f"The desk takes up to {MAX_UPLOADED_ROWS:,} rows. Give a larger sheet to `honspark audit`.")
    validate_columns(sheet, checklists, None)
    load_scoring_model(desk.settings, checklists)  # refuses an item whose classifier is not trained
    progress = AuditProgress(run_id := f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}")

    def run_job() -> None:
        # Untrusted, against SSRF: an uploaded address must not reach this machine's private network.
        run_audit(sheet, checklists, desk.settings, trusted=False, run_id=run_id, on_progress=progress.record_progress)

    return queue.submit_job(run_id, progress, run_job)


@router.get("/api/audits/{run_id}", summary="The progress of an audit")
def get_progress(desk: DeskDependency, queue: QueueDependency, run_id: str) -> AuditProgress:
    return queue.get_job(run_id) or AuditProgress(_load_results(desk, run_id).run_id, state="done")


@router.get(
    "/api/audits/{run_id}/files/{suffix}", summary="Download an audit's rows, report or plot", response_class=Response
)
def download_audit(
    desk: DeskDependency, run_id: str, suffix: Literal["xlsx", "csv", "json", "html", "png"], by: str | None = None
) -> Response:
    audit = Audit(_load_results(desk, run_id), by or None)
    with TemporaryDirectory() as directory:
        content = audit.write_file(Path(directory, f"audit.{suffix}")).read_bytes()
    return create_attachment(content, f"audit-{audit.run_id}.{suffix}")


@router.post("/api/audits/{run_id}/rows/{row}/answers", summary="Answer a checklist's questions on an audited page")
def answer_questions(
    desk: DeskDependency, reviewer: ReviewerDependency, run_id: str, row: int, body: AnswersRequest
) -> dict[str, bool | int | None]:
    results = _load_results(desk, run_id)
    url = _query_page(results, row)["url"]
    store_answers(results, url, body.answers, reviewer)
    return read_answers(results, url, reviewer)


@router.get("/audits", include_in_schema=False)
def render_audits(desk: DeskDependency, queue: QueueDependency) -> HTMLResponse:
    return desk.render_page(
        "audits.html",
        audits=desk.cache.warehouse.rows(_SELECT_AUDITS),
        pending=queue.list_pending_jobs(),
        checklists=_list_checklists(desk).values(),
    )


@router.get("/audits/{run_id}", include_in_schema=False)
def render_audit(desk: DeskDependency, queue: QueueDependency, run_id: str, by: str | None = None) -> HTMLResponse:
    if (progress := queue.get_job(run_id)) and progress.state != "done":
        return desk.render_page("audit_progress.html", progress=progress)
    return desk.render_page("audit_page.html", **Audit(_load_results(desk, run_id), by or None).build_report_context())


@router.get("/audits/{run_id}/rows/{row}", include_in_schema=False)
def render_questions(desk: DeskDependency, reviewer: ReviewerDependency, run_id: str, row: int) -> HTMLResponse:
    results = _load_results(desk, run_id)
    page, passages = _query_page(results, row), None
    with suppress(HonsparkError):  # the page says that the archive is missing
        passages = read_stored_passages(results.warehouse, page)
    return desk.render_page(
        "audit_questions.html",
        results=results,
        row=row,
        page=page,
        passages=passages,
        reviewer=reviewer,
        questions=[item for item in map_items(results.checklists).values() if item.question],
        answers=read_answers(results, page["url"], reviewer),
    )


def _list_checklists(desk: DeskState) -> dict[str, Checklist]:
    configured = load_checklists(desk.settings.checklist or ())
    return {checklist.name: checklist for checklist in (*BUILT_IN_CHECKLISTS.values(), *configured)}


def _load_results(desk: DeskState, run_id: str) -> AuditResults:
    try:
        return AuditResults.from_warehouse(desk.cache.warehouse, run_id)
    except UsageError as error:
        raise NotFoundError("The warehouse holds no such audit. Choose one from the list of audits.") from error


def _query_page(results: AuditResults, row: int) -> Any:
    if 0 < row <= results.row_count and (
        pages := results.warehouse.rows(_SELECT_PAGE, {"run": results.run_id, "row": row})
    ):
        return pages[0]
    raise NotFoundError(f"Row {row} of this audit has no page that was read. Choose another row.")
