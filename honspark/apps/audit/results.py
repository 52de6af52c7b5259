"""A stored audit, as the user's sheet with a column for each result."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, groupby
from operator import itemgetter
from typing import Any, Self

import pyarrow as pa

from honspark.apps.audit.readability import SCORE_COLUMNS
from honspark.apps.audit.sheet import make_unique_name
from honspark.checklists import Checklist, map_items
from honspark.checklists.records import restore_checklists
from honspark.core.rows import Row
from honspark.core.schemas import get_table_definition
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError
from honspark.languages import LANGUAGES
from honspark.warehouse import Warehouse
from honspark.warehouse.commits import RunRow

AUDIT_COMMAND = "audit"
AUDIT_DIRECTORY = "audits"
READABILITY_COLUMNS = ("word_count", "sentence_count", *SCORE_COLUMNS, "readability_formula", "readability_score")
# Output columns, and the columns of `audit_pages` that they copy.
_PAGE_COLUMNS = {
    "page_url": "url",
    "page_site": "site",
    "page_title": "title",
    "page_language": "language",
    "page_updated": "updated_date",
    "fetched_at": "fetched_at",
}
_PROOF_COLUMNS = {"quote": "evidence_text", "url": "evidence_url", "reason": "reason"}  # by suffix
_BATCH_ROW_COUNT = 500
_ROWS_PER_QUERY = 4000  # bounds the memory that DuckDB takes to join and sort

_SELECT_ROWS = """
    SELECT r.input_row, r.cells, r.reason, p.* FROM audit_rows r
    LEFT JOIN audit_pages p ON p.run_id = r.run_id AND p.site = r.site AND p.url = r.page_url
    WHERE r.run_id = $run AND r.input_row BETWEEN $first AND $last ORDER BY r.input_row
"""
_SELECT_VERDICTS = """
    SELECT input_row, criterion, verdict, rating, {proof} FROM audit_verdicts
    WHERE run_id = $run AND input_row BETWEEN $first AND $last ORDER BY input_row
"""


@dataclass(frozen=True)
class AuditResults:
    warehouse: Warehouse
    run: RunRow
    checklists: Sequence[Checklist]
    # The columns of `audits`.
    software: str
    syllable_counter: str
    input_columns: Sequence[str]
    row_count: int
    unread_count: int

    @classmethod
    def from_warehouse(cls, warehouse: Warehouse, run_id: str) -> Self:
        runs = {run["run_id"]: run for run in warehouse.list_runs() if run["command"] == AUDIT_COMMAND}
        if run_id not in runs:
            latest = f"Its latest are: {', '.join(list(runs)[-5:])}" if runs else "Give --warehouse"
            raise UsageError(f"{warehouse.location} has no audit {run_id!r}. {latest}.")
        (audit,) = warehouse.rows("SELECT * EXCLUDE (run_id) FROM audits WHERE run_id = ?", [run_id])
        checklists = restore_checklists(warehouse.rows("FROM checklist_items WHERE run_id = ?", [run_id]))
        return cls(warehouse, runs[run_id], checklists, **audit)

    @property
    def run_id(self) -> str:
        return self.run["run_id"]

    @cached_property
    def input_names(self) -> dict[str, str]:
        """The output name of each input column."""
        return name_input_columns(self.input_columns, self.checklists)

    @cached_property
    def schema(self) -> pa.Schema:
        inputs = [pa.field(name, pa.string()) for name in self.input_names.values()]
        return pa.schema([*inputs, *list_result_fields(self.checklists)])

    def iter_rows(self, *, last: int | None = None, with_proof: bool = True) -> Iterator[Row]:
        """Yield the input rows up to number `last`. Without `with_proof`, quotes and reasons are null."""
        proof = ", ".join(name if with_proof else f"NULL AS {name}" for name in _PROOF_COLUMNS.values())
        last = min(last or self.row_count, self.row_count)
        for start in range(1, last + 1, _ROWS_PER_QUERY):
            parameters = {"run": self.run_id, "first": start, "last": min(start + _ROWS_PER_QUERY - 1, last)}
            rows = _iter_dicts(self.warehouse.query(_SELECT_ROWS, parameters))
            verdicts = _iter_dicts(self.warehouse.query(_SELECT_VERDICTS.format(proof=proof), parameters))
            for row, (_, group) in zip(rows, groupby(verdicts, itemgetter("input_row")), strict=True):
                yield self._build_row(row, {verdict["criterion"]: verdict for verdict in group})

    def read_table(self) -> pa.Table:
        batches = batched(self.iter_rows(), _BATCH_ROW_COUNT, strict=False)
        return pa.Table.from_batches(
            (pa.RecordBatch.from_pylist(list(rows), self.schema) for rows in batches), self.schema
        )

    def _build_row(self, page: Mapping[str, Any], verdicts: Mapping[str, Mapping[str, Any]]) -> Row:
        row = {self.input_names[name]: value for name, value in json.loads(page["cells"]).items()}
        row |= {name: page[source] for name, source in _PAGE_COLUMNS.items()} | {"page_error": page["reason"]}
        row |= {name: page[name] for name in READABILITY_COLUMNS}
        for name, verdict in verdicts.items():
            row |= {name: verdict["verdict"]} | {
                f"{name}_{suffix}": verdict[source] for suffix, source in _PROOF_COLUMNS.items()
            }
        for checklist in self.checklists:
            values = [verdicts[item.name]["verdict"] for item in checklist.items]
            unknown_count = values.count(Verdict.UNKNOWN)
            is_judged = unknown_count < len(values) and page["language"] in (*LANGUAGES, None)
            row[f"{checklist.name}_total"] = values.count(Verdict.MET) if is_judged else None
            row[f"{checklist.name}_applicable"] = len(values) - values.count(Verdict.NOT_APPLICABLE)
            row[f"{checklist.name}_unknown"] = unknown_count
            if ratings := {
                f"{item.name}_rating": verdicts[item.name]["rating"] for item in checklist.items if item.scale
            }:
                row |= ratings | {
                    f"{checklist.name}_rating_total": None if None in ratings.values() else sum(ratings.values())
                }
        return row


def list_result_fields(checklists: Sequence[Checklist]) -> list[pa.Field]:
    """Return the columns that an audit adds: verdicts, totals and scores first, then the page and the proofs."""
    page_schema = get_table_definition("audit_pages").arrow_schema
    fields = []
    for checklist in checklists:
        fields += [pa.field(item.name, pa.string()) for item in checklist.items]
        ratings = [f"{item.name}_rating" for item in checklist.items if item.scale]
        totals = [
            f"{checklist.name}_{kind}" for kind in ("total", "applicable", "unknown", *["rating_total"] * bool(ratings))
        ]
        fields += [pa.field(name, pa.int64()) for name in ratings + totals]
    fields += [*map(page_schema.field, READABILITY_COLUMNS), pa.field("page_error", pa.string())]
    fields += [page_schema.field(source).with_name(name) for name, source in _PAGE_COLUMNS.items()]
    fields += [pa.field(f"{name}_{suffix}", pa.string()) for name in map_items(checklists) for suffix in _PROOF_COLUMNS]
    names = [field.name for field in fields]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise UsageError(f"An audit would have two columns named {repeated}. Rename the checklist's item.")
    return fields


def name_input_columns(columns: Sequence[str], checklists: Sequence[Checklist]) -> dict[str, str]:
    """Map each input column to itself or, if a result has its name, to `input_` and its name."""
    results = {field.name for field in list_result_fields(checklists)}
    return {
        name: make_unique_name(f"input_{name}", [*columns, *results]) if name in results else name for name in columns
    }


def _iter_dicts(table: pa.Table) -> Iterator[Row]:
    return (row for batch in table.to_batches(_BATCH_ROW_COUNT) for row in batch.to_pylist())
