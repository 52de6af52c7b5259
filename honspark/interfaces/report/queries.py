"""The queries that reports share. They run on tables loaded once from the warehouse, or on the desk's cache."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict

import duckdb
import pyarrow as pa

from honspark.checklists import CRITERION_NAMES, HONCODE, Checklist
from honspark.checklists.records import restore_checklists
from honspark.core.rows import QueryFunction, QueryParameters, SiteSummary
from honspark.core.schemas import sort_views
from honspark.errors import HonsparkError, UsageError
from honspark.pipeline.extract import read_passages
from honspark.pipeline.read import read_page
from honspark.sites import Seed, SiteResolver, parse_seed
from honspark.warehouse import Warehouse

# One string parameter, because DuckDB binds a long list far more slowly than it splits a string.
_HOSTS_SQL = "(SELECT unnest(string_split($hosts, chr(10))))"
_SITE_CONDITION = "WHERE site IN (SELECT site FROM sites)"


class PageLocation(TypedDict):
    """The columns of `page_scores` that reports use."""

    site: str
    url: str
    title: str | None
    fetched_at: datetime | None
    problem: str | None
    warc_path: str
    warc_offset: int
    warc_length: int


PAGE_COLUMNS = tuple(PageLocation.__annotations__)


@dataclass(frozen=True)
class RowPage:
    """One page of a query's result, and the row count of all pages."""

    rows: Sequence[Mapping[str, object]]
    total: int


class NotFoundError(UsageError):
    """The warehouse holds no such site, run or page."""


def create_query_function(connection: duckdb.DuckDBPyConnection) -> QueryFunction:
    return lambda statement, parameters: connection.sql(statement, params=parameters).to_arrow_table().to_pylist()


def resolve_site(query: QueryFunction, name: str) -> str:
    """Return `name` if it is a site, or else the site that contains that URL. Raise NotFoundError if none does."""
    if query("SELECT site FROM current_sites WHERE site = $site", {"site": name}):
        return name
    with suppress(UsageError):
        if summary := query_sites(query, [parse_seed(name)])[0]:
            return summary["site"]
    raise NotFoundError(f"The warehouse holds no site {name}. Check it first.")


def query_sites(query: QueryFunction, seeds: Sequence[Seed]) -> list[SiteSummary | None]:
    """Return, for each of `seeds`, the row of `current_sites` that contains its URL, or None."""
    rows = query(f"SELECT * FROM current_sites WHERE host IN {_HOSTS_SQL}", _build_host_parameters(seeds))
    summaries = {row["site"]: row for row in rows}
    resolver = SiteResolver(summaries)
    return [summaries.get(seed.site) or summaries.get(resolver.resolve_site(seed.url)) for seed in seeds]


def query_site_pages(query: QueryFunction, site: str, run_id: str) -> dict[str, PageLocation]:
    """Return the pages of `site` in the run `run_id`, by URL."""
    statement = f"SELECT {', '.join(PAGE_COLUMNS)} FROM page_scores WHERE site = $site AND run_id = $run ORDER BY url"
    return {page["url"]: page for page in query(statement, {"site": site, "run": run_id})}


def query_checklists(query: QueryFunction, run_id: str, criteria: Container[str]) -> list[Checklist]:
    """Return the HONcode, and the other checklists of the run `run_id` whose items are among a site's `criteria`."""
    stored = restore_checklists(query("FROM checklist_items WHERE run_id = $run", {"run": run_id}))
    return [
        HONCODE,
        *(checklist for checklist in stored if checklist.name != HONCODE.name and checklist.items[0].name in criteria),
    ]


def read_stored_passages(warehouse: Warehouse, page: PageLocation) -> list[str]:
    """Extract the passages of `page` from its archive. Raise HonsparkError if the archive is unreadable."""
    stored = read_page(warehouse.resolve(page["warc_path"]), page["warc_offset"], page["warc_length"])
    return read_passages(stored.body, stored.charset)


def query_row_page(
    query: QueryFunction, source: str, parameters: QueryParameters, order: str, limit: int, offset: int = 0
) -> RowPage:
    """Return `limit` rows from `offset` on. `source` is the SQL after FROM, and `order` that after ORDER BY."""
    rows = query(f"SELECT * FROM {source} ORDER BY {order} LIMIT {limit} OFFSET {offset}", parameters)
    if len(rows) < limit and (rows or not offset):
        return RowPage(rows, offset + len(rows))
    return RowPage(rows, count_rows(query, source, parameters))


def count_rows(query: QueryFunction, source: str, parameters: QueryParameters) -> int:
    return query(f"SELECT count(*) AS total FROM {source}", parameters)[0]["total"]


def build_grid_select(sites: str, verdicts: str, last_failed: str = "false") -> str:
    """Return a SELECT on the relations `sites` and `verdicts`: a row per site and run, a column per criterion."""
    columns = ", ".join(f'''any_value(verdict) FILTER (criterion = '{name}') AS "{name}"''' for name in CRITERION_NAMES)
    return f"""
        SELECT trust, language, coverage, pages, fetched_at, missing, unknown, {last_failed} AS last_failed, wide.*
        FROM {sites} JOIN (
            SELECT site, run_id, {columns},
                min(reason) FILTER (verdict = 'unknown' AND criterion IN {CRITERION_NAMES}) AS reason,
                arg_min(reason_code, reason) FILTER (verdict = 'unknown' AND criterion IN {CRITERION_NAMES})
                    AS reason_code
            FROM {verdicts} GROUP BY site, run_id
        ) AS wide USING (site, run_id)
    """


@contextmanager
def open_site_queries(warehouse: Warehouse, seeds: Sequence[Seed]) -> Iterator[QueryFunction]:
    """Yield a query function on the tables and current views, restricted to the hosts of `seeds`."""
    selects = {
        "runs": "FROM memory.main.runs",
        "checklist_items": "FROM memory.main.checklist_items WHERE run_id IN (SELECT run_id FROM sites)",
        "site_scores": f"FROM memory.main.site_scores {_SITE_CONDITION}",
        "page_scores": f"SELECT {', '.join(PAGE_COLUMNS)}, run_id FROM memory.main.page_scores {_SITE_CONDITION}",
        "passage_checks": f"FROM memory.main.passage_checks {_SITE_CONDITION}",
        "reviews": f"FROM memory.main.reviews {_SITE_CONDITION}",
        "open_alerts": f"FROM memory.main.open_alerts {_SITE_CONDITION}",
        "registry": f"FROM memory.main.registry {_SITE_CONDITION}",
    }
    with _open_tables(warehouse, ["sites", *selects]) as connection:
        # A temporary table hides the view of the same name.
        connection.execute(
            f"CREATE TEMP TABLE sites AS FROM memory.main.sites WHERE host IN {_HOSTS_SQL}",
            _build_host_parameters(seeds),
        )
        selects |= {view.name: view.select for view in sort_views(["current_sites", "current_verdicts"])}
        for name, select in selects.items():
            connection.execute(f"CREATE TEMP TABLE {name} AS {select}")
        connection.execute(f"CREATE TEMP VIEW run_grid AS {build_grid_select('sites', 'site_scores')}")
        yield create_query_function(connection)


@contextmanager
def open_run_queries(warehouse: Warehouse, run_id: str) -> Iterator[QueryFunction]:
    """Yield a query function on the tables of a run report, including `run_grid` for `run_id`."""
    with _open_tables(warehouse, ["runs", "sites", "site_scores", "alerts", "candidates", "errors"]) as connection:
        grid = build_grid_select("sites", "site_scores")
        connection.execute(f"CREATE TEMP TABLE run_grid AS {grid} WHERE run_id = $run", {"run": run_id})
        yield create_query_function(connection)


@contextmanager
def _open_tables(warehouse: Warehouse, tables: Sequence[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    with translate_read_errors(warehouse), warehouse.connect(tables) as connection:
        yield connection


@contextmanager
def translate_read_errors(warehouse: Warehouse) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise HonsparkError(
            f"Cannot read the warehouse {warehouse.location}: {cause}. Try again, restore the file or repeat its run."
        ) from error


def _build_host_parameters(seeds: Sequence[Seed]) -> dict[str, str]:
    return {"hosts": "\n".join({seed.site.partition("/")[0] for seed in seeds})}
