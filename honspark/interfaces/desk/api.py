"""The JSON API. The desk's own pages write through it too."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Query

from honspark.checklists import map_items
from honspark.core.verdicts import DISCLAIMER
from honspark.errors import UsageError
from honspark.interfaces.desk import api_models, reviewing
from honspark.interfaces.desk.api_models import TableRows
from honspark.interfaces.desk.checks import Check
from honspark.interfaces.desk.listings import CandidateFilter, SiteFilter
from honspark.interfaces.desk.state import DeskDependency
from honspark.interfaces.report.queries import query_checklists, query_sites, resolve_site
from honspark.interfaces.report.site import query_site_verdicts
from honspark.sites import Seed, parse_seed

router = APIRouter(prefix="/api", responses=api_models.ERROR_RESPONSES)


@router.post("/lookup", response_model=api_models.LookupResponse)
def look_up_sites(desk: DeskDependency, body: api_models.LookupRequest) -> object:
    """The trust score and the missing criteria of the site that each URL belongs to, in the order given. Reviews count.
    Nothing is fetched or stored."""
    seeds: dict[str, Seed] = {}
    results: dict[str, Mapping[str, object]] = {}
    urls = [url.encode(errors="replace").decode() for url in body.urls]  # JSON can hold a lone surrogate
    for url in urls:
        try:
            seeds[url] = parse_seed(url)
        except UsageError as error:
            results[url] = {"error": str(error)}
    summaries = query_sites(desk.query, list(seeds.values()))
    results |= {url: summary or {} for url, summary in zip(seeds, summaries, strict=True)}
    return {"results": [{"url": url, **results[url]} for url in urls], "disclaimer": DISCLAIMER}


@router.get("/sites", response_model=api_models.RowsResponse[api_models.SiteRow])
def list_sites(desk: DeskDependency, filters: Annotated[SiteFilter, Query()]) -> object:
    """Sites in their current state."""
    return filters.fetch_rows(desk.query)


@router.get("/sites/{site:path}", response_model=api_models.SiteWithVerdicts)
def get_site(desk: DeskDependency, site: str) -> object:
    """One site with its verdicts and their proof."""
    summary, verdicts = query_site_verdicts(desk.query, resolve_site(desk.query, site))
    names = map_items(query_checklists(desk.query, summary["run_id"], verdicts))
    return {**summary, "verdicts": [verdicts[name] for name in names], "disclaimer": DISCLAIMER}


@router.get("/text", response_model=api_models.PageText)
def get_page_text(desk: DeskDependency, site: str, url: str) -> object:
    """The visible text of one of a site's stored pages, in the passages that were scored."""
    site = resolve_site(desk.query, site)
    return {"url": url, "passages": reviewing.read_page_text(desk.cache.warehouse, desk.query, site, url)}


@router.get("/candidates", response_model=TableRows)
def list_candidates(desk: DeskDependency, filters: Annotated[CandidateFilter, Query()]) -> object:
    """Rows of the table `candidates`, by rank."""
    return filters.fetch_rows(desk.query)


@router.post("/checks", status_code=202)
def start_check(desk: DeskDependency, body: api_models.CheckRequest) -> Check:
    """Start to crawl and judge a site. A private address is only reached if the desk has `--allow-private`."""
    return desk.checks.start(parse_seed(body.url))


@router.get("/checks/{check_id}")
def get_check(desk: DeskDependency, check_id: str) -> Check:
    """The state of a check: `waiting`, `crawling`, `done` or `failed`, and the pages fetched so far."""
    return desk.checks.get(check_id)
