"""The HTML pages of the desk. All are read-only."""

from dataclasses import replace
from functools import partial
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from honspark.interfaces.desk.api_examples import format_example_response
from honspark.interfaces.desk.downloads import create_attachment
from honspark.interfaces.desk.listings import (
    CandidateFilter,
    ListFilter,
    ListLinks,
    SiteFilter,
    list_languages,
)
from honspark.interfaces.desk.past_runs import read_site_tables
from honspark.interfaces.desk.state import DeskDependency
from honspark.interfaces.report.files import get_report_name, render_site_report
from honspark.interfaces.report.queries import query_row_page, resolve_site
from honspark.interfaces.report.run import build_run_report, count_verdicts
from honspark.interfaces.report.site import build_site_report

router = APIRouter(include_in_schema=False)
_MAX_RUN_ROWS = 50


def get_site_path(site: str, run_id: str | None = None) -> str:
    return f"/sites/{quote(site, safe='/:')}" + (f"?{urlencode({'run': run_id})}" if run_id else "")


@router.get("/")
def redirect_home() -> RedirectResponse:
    return RedirectResponse("/sites")


@router.get("/sites")
def render_sites(desk: DeskDependency, filters: Annotated[SiteFilter, Query()]) -> HTMLResponse:
    source, parameters = filters.build_source()
    has_registry = not filters.run and bool(desk.query("SELECT site FROM registry LIMIT 1", {}))
    if has_registry:  # as in the view `compliance`
        source += " AND site IN (SELECT site FROM registry WHERE in_force)"
    return desk.render_page(
        "sites.html",
        has_registry=has_registry,
        listing=filters.fetch_rows(desk.query),
        links=ListLinks("/sites", filters),
        compliance=count_verdicts(desk.query, source, parameters),
        languages=list_languages(desk.query),
    )


@router.get("/sites/{site:path}")
def render_site(
    desk: DeskDependency, site: str, download: bool = False, run: str | None = None, language: str | None = None
) -> Response:
    site, query = resolve_site(desk.query, site), desk.query
    is_past = run and not query("FROM current_sites WHERE site = $site AND run_id = $run", {"site": site, "run": run})
    if run and is_past:
        query = partial(
            desk.cache.query_rows, **read_site_tables(desk.cache.warehouse, desk.cache.get_commit(run), site)
        )
    report = build_site_report(query, desk.cache.warehouse, site, run or None, fetch_remote=download)
    if download:
        return create_attachment(render_site_report(report, language).encode(errors="replace"), get_report_name(site))
    alerts = desk.query("SELECT * FROM open_alerts WHERE site = $site ORDER BY raised_at DESC", {"site": site})
    return desk.render_page(
        "site_page.html", report=report, alerts=[] if is_past else alerts, past_run=run if is_past else None
    )


@router.get("/candidates")
def render_candidates(desk: DeskDependency, filters: Annotated[CandidateFilter, Query()]) -> HTMLResponse:
    listing = filters.fetch_rows(desk.query)
    return desk.render_page(
        "candidates.html",
        listing=listing,
        links=ListLinks("/candidates", filters),
        languages=list_languages(desk.query),
    )


@router.get("/runs")
def render_runs(desk: DeskDependency, filters: Annotated[ListFilter, Query()]) -> HTMLResponse:
    listing = query_row_page(desk.query, "runs", {}, "finished_at DESC", filters.limit, filters.offset)
    names = desk.query(
        """SELECT run_id, min(site) AS site FROM sites
        WHERE run_id IN (SELECT unnest(string_split($runs, ' '))) GROUP BY run_id""",
        {"runs": " ".join(str(run["run_id"]) for run in listing.rows)},
    )
    first_sites = {row["run_id"]: row["site"] for row in names}
    return desk.render_page("runs.html", listing=listing, links=ListLinks("/runs", filters), first_sites=first_sites)


@router.get("/runs/{run_id}")
def render_run(desk: DeskDependency, run_id: str, filters: Annotated[SiteFilter, Query()]) -> HTMLResponse:
    report = build_run_report(desk.query, run_id, 0, _MAX_RUN_ROWS)
    listing = filters.model_copy(update={"run": run_id}).fetch_rows(desk.query)
    links = ListLinks(f"/runs/{quote(run_id)}", filters, "#sites")
    return desk.render_page("run_page.html", report=replace(report, sites=listing), links=links)


@router.get("/checks/{check_id}")
def render_check(desk: DeskDependency, check_id: str) -> HTMLResponse:
    return desk.render_page("check.html", check=desk.checks.get(check_id), max_pages=desk.settings.max_pages)


@router.get("/api")
def render_api_reference(desk: DeskDependency, request: Request) -> HTMLResponse:
    return desk.render_page(
        "api.html",
        spec=request.app.openapi(),
        format_example=format_example_response,
        origin=str(request.base_url).rstrip("/"),
    )
