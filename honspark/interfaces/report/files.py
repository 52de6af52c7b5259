"""Reports as self-contained HTML files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from honspark.core.rows import QueryFunction
from honspark.crawl import get_warc_name
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.report.messages import parse_language
from honspark.interfaces.report.queries import NotFoundError, open_run_queries, open_site_queries, query_sites
from honspark.interfaces.report.rendering import render_file
from honspark.interfaces.report.run import build_run_report
from honspark.interfaces.report.site import SiteReport, build_site_report
from honspark.settings import PathArgument
from honspark.sites import Seed, parse_seed
from honspark.storage.store import write_atomically
from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)

# Limits of a run report. Browsers render larger tables slowly.
MAX_REPORT_SITES = 10_000
MAX_REPORT_ROWS = 1000


def write_site_report(
    warehouse: Warehouse | PathArgument,
    site: str,
    *,
    run_id: str | None = None,
    out: PathArgument | None = None,
    language: str | None = None,
) -> Path:
    """Write the report on `site` (or any URL on it) to the file or directory `out`, and return its path.

    The report shows the site's current state, or else its state in the run `run_id`.
    It is in the site's language, unless `language` names another.
    """
    return write_site_reports(open_warehouse(warehouse), [site], run_id=run_id, out=out, language=language)[0]


def write_site_reports(
    warehouse: Warehouse,
    sites: Sequence[str],
    *,
    run_id: str | None = None,
    out: PathArgument | None = None,
    language: str | None = None,
) -> list[Path]:
    """Write a report on each of `sites`, reading the warehouse once, and return their paths."""
    if len(sites) > 1 and out is not None and _has_suffix(Path(out), [".html"]):
        raise UsageError(f"Several reports cannot all be written to {out}. Give a directory.")
    seeds = [parse_seed(site) for site in sites]
    with open_site_queries(warehouse, seeds) as query:
        return [
            _save_page(
                render_site_report(build_site_report(query, warehouse, name, run_id), language),
                warehouse,
                out,
                get_report_name(name),
            )
            for name in resolve_site_names(query, warehouse, seeds)
        ]


def write_run_report(
    warehouse: Warehouse | PathArgument, run_id: str | None = None, *, out: PathArgument | None = None
) -> Path:
    """Write the report on `run_id` (default: the latest run with sites) to `out`, and return its path."""
    warehouse = open_warehouse(warehouse)
    run_id = run_id or _find_latest_run(warehouse)
    with open_run_queries(warehouse, run_id) as query:
        report = build_run_report(query, run_id, MAX_REPORT_SITES, MAX_REPORT_ROWS)
    return _save_page(render_file("run_file.html", report=report), warehouse, out, f"run_{run_id}.html")


def resolve_site_names(query: QueryFunction, warehouse: Warehouse, seeds: Sequence[Seed]) -> list[str]:
    """Return the site that contains each of `seeds`. Raise NotFoundError if `warehouse` lacks one."""
    summaries = query_sites(query, seeds)
    if None in summaries:
        unknown = seeds[summaries.index(None)].site
        raise NotFoundError(
            f"{warehouse.location} holds no site at {unknown}. Run `honspark check` on it, or give --warehouse."
        )
    return [row["site"] for row in summaries if row]


def select_language(report: SiteReport, language: str | None) -> str | None:
    """Return the code of `language` or, without one, that of the site's language."""
    return parse_language(language) if language else report.summary["language"]


def render_site_report(report: SiteReport, language: str | None = None) -> str:
    return render_file("site_file.html", select_language(report, language), report=report)


def get_report_name(site: str) -> str:
    return get_warc_name(site).removesuffix(".warc.gz") + ".html"


def open_warehouse(warehouse: Warehouse | PathArgument) -> Warehouse:
    return warehouse if isinstance(warehouse, Warehouse) else Warehouse(warehouse)


def _find_latest_run(warehouse: Warehouse) -> str:
    runs = warehouse.require_existing().list_runs()
    return ([run for run in runs if run["sites"] or run["errors"]] or runs)[-1]["run_id"]


def resolve_output_path(
    warehouse: Warehouse, out: PathArgument | None, name: str, suffixes: Sequence[str] = (".html",)
) -> Path:
    """Return `out` if it is a file with one of `suffixes`, or else `name` in the directory `out` or in reports/."""
    if out is None and not warehouse.store.is_local:
        raise UsageError("A warehouse on S3 has no reports/ directory. Say where to write the report with --out FILE.")
    path = warehouse.get_directory("reports") if out is None else Path(out).expanduser().resolve()
    if path.is_dir() or not (path.suffix or path.exists()):
        return path / name
    if not _has_suffix(path, suffixes):
        formats = " or ".join(suffix[1:].upper() for suffix in suffixes)
        raise UsageError(f"A report is {formats}, so it cannot be written to {path}. Give FILE.html or a directory.")
    return path


@contextmanager
def create_output_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    try:
        with write_atomically(path) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise HonsparkError(f"Cannot write {path}: {error.strerror}. Give another path with --out.") from error
    logger.debug("Wrote the report %s", path)


def save_report(content: bytes, path: Path) -> Path:
    with create_output_file(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path


def _has_suffix(path: Path, suffixes: Sequence[str]) -> bool:
    return path.suffix.lower() in (*suffixes, ".htm")


def _save_page(page: str, warehouse: Warehouse, out: PathArgument | None, name: str) -> Path:
    return save_report(page.encode(errors="replace"), resolve_output_path(warehouse, out, name))
