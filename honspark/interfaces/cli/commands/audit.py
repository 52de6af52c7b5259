import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer
from typer import Argument, Option

from honspark.core.terminal import format_count
from honspark.core.verdicts import DISCLAIMER, Coverage, Verdict
from honspark.errors import EXIT_INCOMPLETE, UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import log_stored_errors, print_rows
from honspark.settings import WarehouseSettingOverrides

if TYPE_CHECKING:
    from honspark.interfaces.report.audit import Audit

logger = logging.getLogger(__name__)

_MARKS = {Verdict.MET: "+", Verdict.NOT_MET: "-", Verdict.NOT_APPLICABLE: "n", Verdict.UNKNOWN: "?"}


@options.add_setting_options(*options.CRAWL_SETTINGS, "warehouse", *options.ENGINE_SETTINGS, "model")
@options.skip_pandas_import()
def audit(
    urls: Annotated[
        list[str] | None,
        Argument(metavar="URLS", help="A sheet of page addresses (.xlsx, .csv, .txt), the addresses, or archives."),
    ] = None,
    checklist: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="honcode, jama or a TOML file. Can be repeated.", show_default="honcode"),
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Print the summary that compares these groups.")] = None,
    out: Annotated[
        list[Path] | None,
        Option(
            "--out",
            "-o",
            metavar="FILE",
            help="Write .xlsx, .csv, .json, .html, or a plot as .png, .svg or .pdf. Can be repeated.",
        ),
    ] = None,
    archives: Annotated[
        list[str] | None, Option("--archive", metavar="ARCHIVE", help="Read the pages from here. Can be repeated.")
    ] = None,
    coverage: Annotated[
        Coverage | None, Option(case_sensitive=False, metavar="KIND", help="How much of each site the archives hold.")
    ] = None,
    url_column: Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the addresses.")] = None,
    from_run: Annotated[
        str | None, Option(metavar="ID", help="Output this stored audit again, fetching nothing.")
    ] = None,
    run_id: options.RunIdOption = None,
    report: Annotated[
        bool | None, Option(help="Write an HTML report and a plot to the warehouse; on except with --from-run.")
    ] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[WarehouseSettingOverrides],
) -> None:
    """Judge each page of a list against checklists, and measure its readability."""
    from honspark import api

    if from_run and (urls or checklist or archives or run_id):
        raise UsageError("--from-run reads a finished audit. Leave out URLS, --checklist, --archive and --run-id.")
    if from_run:
        result = api.read_audit(from_run, by=by, out=out, report=bool(report), **overrides)
    else:
        result = api.audit(
            urls,
            checklist=[*checklist] if checklist else None,
            by=by,
            out=out,
            archives=archives,
            coverage=coverage,
            url_column=url_column,
            run_id=run_id,
            report=report is not False,
            **overrides,
        )
    _print_audit(result, output)
    if not from_run:
        logger.info("Stored the audit of %s as run %s.", format_count(result.results.row_count, "URL"), result.run_id)
    for path in filter(None, [result.report, *(out or ())]):
        logger.info("Wrote %s", path)
    logger.info(DISCLAIMER)
    if not result.complete:
        log_stored_errors(result.results.warehouse, result.run_id, result.results.run["errors"])
        raise typer.Exit(EXIT_INCOMPLETE)


def _print_audit(result: Audit, output: options.OutputFormat) -> None:
    from honspark.apps.audit.summary import SUMMARY_COLUMNS

    if output != "table" and result.by:
        print_rows(result.iter_summary_rows(), SUMMARY_COLUMNS, output)
    elif output != "table":
        print_rows(result.results.iter_rows(), result.results.schema.names, output)
    else:
        rows = list(_iter_overview_rows(result))
        print_rows(rows, list(rows[0]), output)
        print("\n+ met, - not met, n not applicable, ? unknown, in the order below. --out writes every column.\n")
        table = result.statistics.format_table()
        print_rows(table, list(table[0]), output, "Met / judged, share (95% interval); median [quartiles]")


def _iter_overview_rows(result: Audit) -> Iterator[dict[str, object]]:
    """Yield the input's columns with a compact form of the results, since all columns fit no terminal."""
    for row in result.results.iter_rows(with_proof=False):
        overview = {name: row[name] for name in result.results.input_names.values()}
        for checklist in result.results.checklists:
            marks = "".join(_MARKS[row[item.name]] for item in checklist.items)
            total = row[f"{checklist.name}_total"]
            overview[f"{checklist.name}\nitems"] = (
                marks if total is None else f"{marks} {total}/{row[f'{checklist.name}_applicable']}"
            )
        yield overview | {"word\ncount": row["word_count"], "read-\nability": row["readability_score"]}
