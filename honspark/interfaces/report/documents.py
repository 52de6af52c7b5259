"""The documents that a certification body sends: the compliance report, and letters to owners."""

import io
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from honspark.apps.registry.files import read_registry_file
from honspark.core.rows import QueryFunction
from honspark.interfaces.report.compliance import (
    EXPIRY_DAYS,
    ComplianceReport,
    build_compliance_report,
    build_worksheets,
)
from honspark.interfaces.report.files import (
    get_report_name,
    open_warehouse,
    resolve_output_path,
    resolve_site_names,
    save_report,
    select_language,
)
from honspark.interfaces.report.periods import DateArgument, parse_day, parse_period
from honspark.interfaces.report.queries import open_site_queries
from honspark.interfaces.report.rendering import render_file
from honspark.interfaces.report.site import build_site_report
from honspark.settings import PathArgument
from honspark.sites import parse_seed
from honspark.storage.table_output import write_workbook
from honspark.warehouse import Warehouse

COMPLIANCE_SUFFIXES = (".html", ".pdf", ".xlsx")
LETTER_SUFFIXES = (".html", ".pdf")
MAX_DOCUMENT_ROWS = 2000  # of each list in HTML and PDF; the workbook has all


def write_compliance_report(
    warehouse: Warehouse | PathArgument,
    period: str | None = None,
    *,
    start: DateArgument = None,
    end: DateArgument = None,
    registry: PathArgument | None = None,
    out: PathArgument | None = None,
) -> list[Path]:
    """Write the report on `period` (such as 2026-Q1), or on the days from `start` to `end`, and return its paths.

    The suffix of `out` selects HTML, PDF or a workbook; a directory gets all three. The file `registry` replaces the
    stored registry.
    """
    warehouse, days = open_warehouse(warehouse).require_existing(), parse_period(period, start, end)
    paths = _list_output_paths(warehouse, out, f"compliance_{days.start}_{days.end}", COMPLIANCE_SUFFIXES)
    report = build_compliance_report(warehouse, days, read_registry_file(Path(registry)) if registry else None)
    return _save_documents(paths, partial(render_compliance_report, report))


def write_letter(
    warehouse: Warehouse | PathArgument,
    site: str,
    *,
    sender: str | None = None,
    reply_by: DateArgument = None,
    language: str | None = None,
    out: PathArgument | None = None,
) -> list[Path]:
    """Write a letter to the owner of `site`, in the site's language unless `language` is given, and return its paths.

    The suffix of `out` selects HTML or PDF; a directory gets both.
    """
    warehouse, seeds = open_warehouse(warehouse), [parse_seed(site)]
    with open_site_queries(warehouse, seeds) as query:
        (name,) = resolve_site_names(query, warehouse, seeds)
        paths = _list_output_paths(warehouse, out, get_letter_name(name), LETTER_SUFFIXES)
        html = render_letter(query, warehouse, name, sender=sender, reply_by=reply_by, language=language)
    return _save_documents(paths, partial(convert_document, html))


def get_letter_name(site: str) -> str:
    return "letter_" + get_report_name(site).removesuffix(".html")


def render_compliance_report(report: ComplianceReport, suffix: str) -> bytes:
    if suffix == ".xlsx":
        write_workbook(content := io.BytesIO(), build_worksheets(report))
        return content.getvalue()
    context = {"report": report, "max_rows": MAX_DOCUMENT_ROWS, "expiry_days": EXPIRY_DAYS, "today": datetime.now(UTC)}
    return convert_document(render_file("compliance.html", None, "document.css", **context), suffix)


def render_letter(
    query: QueryFunction,
    warehouse: Warehouse,
    site: str,
    *,
    sender: str | None,
    reply_by: DateArgument,
    language: str | None,
) -> str:
    report = build_site_report(query, warehouse, site, fetch_remote=False)
    return render_file(
        "letter.html",
        select_language(report, language),
        "document.css",
        report=report,
        entry=next(iter(query("FROM registry WHERE site = $site", {"site": site})), {}),
        sender=[line for line in (sender or "").splitlines() if line.strip()],
        reply_by=parse_day(reply_by) if reply_by else None,
        today=datetime.now(UTC),
    )


def convert_document(html: str, suffix: str) -> bytes:
    if suffix != ".pdf":
        return html.encode(errors="replace")
    from honspark.interfaces.report.pdf import convert_to_pdf  # loads a large library

    return convert_to_pdf(html)


def _list_output_paths(
    warehouse: Warehouse, out: PathArgument | None, stem: str, suffixes: Sequence[str]
) -> list[Path]:
    return list(dict.fromkeys(resolve_output_path(warehouse, out, stem + suffix, suffixes) for suffix in suffixes))


def _save_documents(paths: Sequence[Path], render: Callable[[str], bytes]) -> list[Path]:
    return [save_report(render(path.suffix.lower()), path) for path in paths]
