"""Print rows as a table, JSON or CSV with their content escaped, and log how a command ended."""

import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from honspark.core.terminal import replace_control_characters
from honspark.errors import EXIT_INCOMPLETE
from honspark.interfaces.cli.options import OutputFormat
from honspark.storage.table_output import OutputRow, format_value, write_csv, write_json

if TYPE_CHECKING:
    from honspark.pipeline.job import Summary
    from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)

MAX_LISTED_ITEMS = 10


def print_rows(
    rows: Iterable[OutputRow], columns: Sequence[str], output: OutputFormat, title: str | None = None
) -> None:
    """Print `columns` of `rows` to standard output. JSON and CSV are streamed; only a table shows `title`."""
    if output == "json":
        write_json(sys.stdout, rows, columns)
    elif output == "csv":
        if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # a file must not lose what the locale lacks
        write_csv(sys.stdout, rows, columns)
    else:
        _print_table(list(rows), columns, title)


def print_report_paths(paths: Iterable[Path], output: OutputFormat) -> None:
    if output == "table":
        print(*paths, sep="\n")
    else:
        print_rows([{"report": str(path)} for path in paths], ["report"], output)


def format_name_list(names: Iterable[str]) -> str:
    """Join the first `MAX_LISTED_ITEMS` distinct names in sorted order, and count the rest."""
    distinct = sorted(set(names))
    overflow = f" and {len(distinct) - MAX_LISTED_ITEMS:,} more" if len(distinct) > MAX_LISTED_ITEMS else ""
    return ", ".join(distinct[:MAX_LISTED_ITEMS]) + overflow


def log_counts(title: str, counts: Mapping[str, int]) -> None:
    """Log the non-zero `counts`, if any, on one line after `title`."""
    if text := ", ".join(f"{name} {count:,}" for name, count in counts.items() if count):
        logger.info("%s: %s.", title, text)


def log_read_errors(errors: Sequence[tuple[str, str]], error_count: int, overflow_hint: str, advice: str = "") -> None:
    """Log the first (source, reason) `errors`, then `overflow_hint` if `error_count` is larger, then `advice`."""
    listed = errors[:MAX_LISTED_ITEMS]
    lines = list(dict.fromkeys(f"Could not read {source}: {reason.rstrip('.')}." for source, reason in listed))
    if error_count > len(listed):
        lines.append(f"{error_count - len(listed):,} more: {overflow_hint}.")
    for number, line in enumerate(lines, 1):
        logger.warning(" ".join(f"{line} {advice if number == len(lines) else ''}".split()))


def log_stored_errors(warehouse: Warehouse, run_id: str, error_count: int) -> None:
    """Log the first rows of `errors` in the run `run_id`, and the query that lists them all."""
    query = f"FROM errors WHERE run_id = '{run_id}'"
    rows = warehouse.rows(f"{query} ORDER BY source LIMIT {MAX_LISTED_ITEMS}")
    log_read_errors([(row["source"], row["reason"]) for row in rows], error_count, f'honspark query "{query}"')


def exit_if_incomplete(summary: Summary, advice: str = "") -> None:
    """Log the read errors of a scoring run, with `advice` or how to resume, and exit with `EXIT_INCOMPLETE`."""
    if not summary.complete:
        advice = advice or f"Once that is fixed, add --run-id {summary.run_id} to retry only what failed."
        query = f"honspark query \"FROM errors WHERE run_id = '{summary.run_id}'\""
        log_read_errors(summary.first_errors, summary.errors, query, advice)
        raise typer.Exit(EXIT_INCOMPLETE)


def _print_table(rows: list[OutputRow], columns: Sequence[str], title: str | None) -> None:
    from honspark.interfaces.cli.table import format_table

    is_numeric = [all(isinstance(row[column], int | float | Decimal | None) for row in rows) for column in columns]
    cells = [[_format_table_cell(row[column]) for column in columns] for row in rows]
    if title:
        print(replace_control_characters(title))
    for line in format_table([replace_control_characters(column) for column in columns], cells, is_numeric):
        print(line)


def _format_table_cell(value: object) -> str:
    if isinstance(value, float):
        value = round(value, 3) or float(f"{value:.3g}")  # a small share is not zero
    elif isinstance(value, datetime):
        value = value.replace(microsecond=0)
    return format_value(value).expandtabs(4)
