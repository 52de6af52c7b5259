"""The compliance report and letters to owners, as a page of forms and as files from the API."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from honspark.interfaces.desk.api_models import ERROR_RESPONSES
from honspark.interfaces.desk.downloads import create_attachment
from honspark.interfaces.desk.listings import FormQuery
from honspark.interfaces.desk.state import DeskDependency
from honspark.interfaces.report import documents
from honspark.interfaces.report.compliance import build_compliance_report
from honspark.interfaces.report.periods import parse_period
from honspark.interfaces.report.queries import resolve_site

router = APIRouter(responses=ERROR_RESPONSES)


class ComplianceQuery(FormQuery):
    period: str | None = Field(None, max_length=20, description="Such as `2026`, `2026-Q1` or `2026-03`.")
    start: str | None = Field(None, max_length=40, description="The first day; 89 days before `end` unless given.")
    end: str | None = Field(None, max_length=40, description="The last day; today unless given.")
    format: Literal["html", "pdf", "xlsx"] = Field("html", description="`html` unless given.")


class LetterQuery(FormQuery):
    site: str = Field(max_length=8192, description="A site, or an address on it.")
    sender: str | None = Field(None, max_length=1000, description="Your name and address, on several lines.")
    reply_by: str | None = Field(None, max_length=40, description="The day by which you ask for a reply.")
    language: str | None = Field(None, max_length=40, description="The site's unless given.")
    format: Literal["html", "pdf"] = Field("html", description="`html` unless given.")


@router.get("/reports", include_in_schema=False)
def render_report_forms(desk: DeskDependency, site: str = "") -> HTMLResponse:
    (registry,) = desk.query("SELECT count(*) AS total, count(*) FILTER (in_force) AS in_force FROM registry", {})
    return desk.render_page(
        "reports.html", period=parse_period(), registry=registry, site=site, today=datetime.now(UTC).date()
    )


@router.get("/api/reports/compliance", response_class=Response)
def download_compliance_report(desk: DeskDependency, options: Annotated[ComplianceQuery, Query()]) -> Response:
    """The compliance report on the registry for a period, as a file."""
    period = parse_period(options.period, options.start, options.end)
    report = build_compliance_report(desk.cache.warehouse, period)
    content = documents.render_compliance_report(report, f".{options.format}")
    return create_attachment(content, f"compliance_{period.start}_{period.end}.{options.format}")


@router.get("/api/reports/letter", response_class=Response)
def download_letter(desk: DeskDependency, options: Annotated[LetterQuery, Query()]) -> Response:
    """A letter to a site's owner on what the site lacks, as a file. It holds no private note."""
    site = resolve_site(desk.query, options.site.strip())
    html = documents.render_letter(
        desk.query,
        desk.cache.warehouse,
        site,
        sender=options.sender,
        reply_by=options.reply_by,
        language=options.language,
    )
    content = documents.convert_document(html, f".{options.format}")
    return create_attachment(content, f"{documents.get_letter_name(site)}.{options.format}")
