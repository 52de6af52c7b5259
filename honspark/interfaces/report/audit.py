"""An audit as users receive it: a table, a summary, and files in several formats."""

import os
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from honspark.apps.audit.results import AUDIT_DIRECTORY, AuditResults
from honspark.apps.audit.summary import SUMMARY_COLUMNS, AuditSummary, summarize_audit
from honspark.checklists import map_items
from honspark.errors import UsageError
from honspark.interfaces.report.audit_methods import describe_methods
from honspark.interfaces.report.files import create_output_file
from honspark.interfaces.report.rendering import render_file
from honspark.storage.table_output import Worksheet, write_csv, write_json, write_workbook

MAX_REPORT_ROWS = 1000  # browsers render larger tables slowly
OUTPUT_SUFFIXES = (".xlsx", ".csv", ".json", ".html", ".png", ".svg", ".pdf")


@dataclass
class Audit:
    """The result of `audit`. Its tables are read from the warehouse on first use."""

    results: AuditResults
    by: str | None = None  # the column whose groups the summary compares
    report: Path | None = None

    @property
    def run_id(self) -> str:
        return self.results.run_id

    @property
    def complete(self) -> bool:
        """Whether every listed page, and every policy page that was tried, could be read."""
        return not self.results.run["errors"]

    @cached_property
    def table(self) -> pa.Table:
        """One row for each input row."""
        return self.results.read_table()

    @property
    def summary(self) -> pa.Table:
        """One row for each measure and group."""
        return pa.Table.from_pylist(list(self.iter_summary_rows()))

    @cached_property
    def statistics(self) -> AuditSummary:
        return summarize_audit(self.results, self.by)

    @cached_property
    def methods(self) -> str:
        return describe_methods(self.results, self.statistics)

    def iter_summary_rows(self) -> Iterator[dict[str, object]]:
        return (dict.fromkeys(SUMMARY_COLUMNS) | row for row in self.statistics.rows)

    def write_file(self, out: str | os.PathLike[str]) -> Path:
        """Write the rows, the report or the plot, according to the suffix of `out`, and return its path."""
        path = validate_output_path(out)
        with create_output_file(path) as temporary_path:
            self._write_content(temporary_path, path.suffix.lower())
        return path

    def store_report(self) -> None:
        """Write the report and the plot beside the audit's captures, and set `report`."""
        directory = self.results.warehouse.get_directory(AUDIT_DIRECTORY) / self.run_id
        self.write_file(directory / "plot.png")
        self.report = self.write_file(directory / "report.html")

    def build_report_context(self) -> Mapping[str, Any]:
        """Return the variables of the template audit.html."""
        addresses = self.results.warehouse.rows(
            "SELECT input_row, address FROM audit_rows WHERE run_id = ? AND input_row <= ? ORDER BY 1",
            [self.run_id, MAX_REPORT_ROWS],
        )
        return {
            "audit": self,
            "items": map_items(self.results.checklists),
            "plot": b64encode(self._png).decode(),
            "rows": list(zip(addresses, self.results.iter_rows(last=MAX_REPORT_ROWS), strict=True)),
        }

    @cached_property
    def _png(self) -> bytes:
        return self._render_plot("png")

    def _render_plot(self, image_format: str) -> bytes:
        from honspark.interfaces.report.audit_plot import render_plot  # Matplotlib takes a second to import

        return render_plot(self.statistics, image_format)

    def _write_content(self, path: Path, suffix: str) -> None:
        columns = self.results.schema.names
        if suffix == ".xlsx":
            paper_table = self.statistics.format_table()
            sheets = [
                Worksheet("Pages", self.results.iter_rows(), columns),
                Worksheet("Summary", paper_table, list(paper_table[0])),
                Worksheet("Statistics", self.iter_summary_rows(), SUMMARY_COLUMNS),
                Worksheet("Methods", [{"methods": self.methods}], ["methods"]),
            ]
            write_workbook(path, sheets)
        elif suffix in (".csv", ".json"):
            # Without a byte-order mark, Excel reads a CSV file in the legacy code page.
            with path.open(
                "w", encoding="utf-8-sig" if suffix == ".csv" else "utf-8", errors="replace", newline=""
            ) as file:
                (write_csv if suffix == ".csv" else write_json)(file, self.results.iter_rows(), columns)
        elif suffix == ".html":
            path.write_text(render_file("audit_file.html", **self.build_report_context()), "utf-8", "replace")
        else:
            path.write_bytes(self._png if suffix == ".png" else self._render_plot(suffix[1:]))


def validate_output_path(out: str | os.PathLike[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix.lower() not in OUTPUT_SUFFIXES or path.is_dir():
        raise UsageError(f"--out cannot write {path}. Give a file that ends in one of {', '.join(OUTPUT_SUFFIXES)}.")
    return path
