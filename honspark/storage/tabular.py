"""The one reader of tables that people type or export: CSV, TSV, plain text and spreadsheets."""

import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from pathlib import Path

from resiliparse.parse.encoding import bytes_to_str

from honspark.core.text import strip_accents
from honspark.errors import UsageError

logger = logging.getLogger(__name__)

MAX_TABLE_BYTES = 256 * 2**20
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_MARKDOWN_FENCE = "```"
_SAMPLE_ROW_COUNT = 50

type Cells = list[tuple[int, list[str]]]  # the rows that are not empty, each with its line number


@dataclass(frozen=True)
class InputColumn:
    """An expected column. Its names match regardless of case, accents, spaces and punctuation."""

    name: str
    aliases: tuple[str, ...] = ()
    required: bool = True
    exclusive_aliases: bool = False  # True: a header with two aliases, and without `name`, is ambiguous

    def find_index(self, header: Sequence[str]) -> int | None:
        return next(iter(self.find_positions(header)), None)

    def find_positions(self, header: Sequence[str]) -> list[int]:
        """Return the index of each matching cell of `header`, ordered as `name` and `aliases` are."""
        names = dict.fromkeys(_normalize_column_name(name) for name in (self.name, *self.aliases))
        cells = list(map(_normalize_column_name, header))
        return [index for name in names if name in cells for index, cell in enumerate(cells) if cell == name]


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str  # empty for a text file, and for a workbook with only one visible, non-empty sheet
    rows: Cells

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.name!r}" if self.name else str(self.path)


@dataclass(frozen=True, slots=True)
class InputRow:
    path: Path
    line: int
    cells: dict[str, str]
    sheet_name: str = ""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def location(self) -> str:
        return f"sheet {self.sheet_name!r}, line {self.line}" if self.sheet_name else f"line {self.line}"

    def create_error(self, message: str) -> UsageError:
        return UsageError(f"{self.path}, {self.location}: {message}")


@dataclass(frozen=True)
class InputTable:
    path: Path
    header: list[str]  # every named column: as `InputColumn.name` if it is expected, otherwise as typed
    rows: list[InputRow]
    sheet_name: str = ""

    def __iter__(self) -> Iterator[InputRow]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def read_table(
    path: str | Path, columns: Sequence[InputColumn], has_data: Callable[[InputTable], bool] | None = None
) -> InputTable:
    """Concatenate the result of `read_tables`. The header is the union of the sheets' headers."""
    tables = read_tables(path, columns, has_data)
    header = dict.fromkeys(name for table in tables for name in table.header)
    for table in tables:
        if repeated := [name for name, count in Counter(table.header).items() if count > 1 and len(tables) > 1]:
            raise UsageError(f"{path}, sheet {table.sheet_name!r} has two columns named {repeated[0]!r}. Rename one.")
    return tables[0] if len(tables) == 1 else InputTable(Path(path), list(header), [row for t in tables for row in t])


def read_tables(
    path: str | Path, columns: Sequence[InputColumn], has_data: Callable[[InputTable], bool] | None = None
) -> list[InputTable]:
    """Read a table from each sheet that has `columns` in a header, below any title.

    Other sheets, and those for which `has_data` is false, are skipped and logged. A sheet that
    resembles the table but lacks a required column raises UsageError.
    """
    path = Path(path)
    sheets = [sheet for sheet in read_sheets(path, columns) if sheet.rows]
    if not sheets:
        raise UsageError(
            f"{path} is empty. It needs a header with {_format_required_columns(columns)}, and rows below that."
        )
    header_indices = [_find_header_index(sheet, columns) for sheet in sheets]
    match_counts = [
        _count_matching_columns(s.rows[index][1], columns) for s, index in zip(sheets, header_indices, strict=True)
    ]
    best_sheet = sheets[match_counts.index(max(match_counts))]
    required_count = sum(column.required for column in columns)
    tables = []
    for sheet, index, (required_matches, matches) in zip(sheets, header_indices, match_counts, strict=True):
        if sheet is best_sheet or matches > 1 or (matches and required_matches == required_count):
            tables.append(_parse_table(sheet, index, columns))
        elif _count_shared_columns(sheet, best_sheet) > 1:
            raise UsageError(
                f"{sheet} has rows like those of sheet {best_sheet.name!r}, "
                f"but no header with {_format_required_columns(columns)}. "
                "Add the header, or hide the sheet."
            )
    if has_data:
        tables = list(filter(has_data, tables)) or tables
    for sheet in sheets:
        if all(table.sheet_name != sheet.name for table in tables):
            logger.warning("%s: skipped, because it lacks the columns of sheet %r.", sheet, tables[0].sheet_name)
    return tables


def get_cell(cells: Sequence[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _find_header_index(sheet: Sheet, columns: Sequence[InputColumn]) -> int:
    """Return the index of the row that names the most `columns`; with no match, of the row with the most cells."""
    ranks = [
        (_count_matching_columns(cells, columns), sum(map(bool, cells))) for _, cells in sheet.rows[:_SAMPLE_ROW_COUNT]
    ]
    return ranks.index(max(ranks))


def _count_shared_columns(sheet: Sheet, reference: Sheet) -> int:
    """Count the column indices at which `sheet` has a value that `reference` has at the same index."""
    values = {(index, cell.casefold()) for _, cells in reference.rows for index, cell in enumerate(cells) if cell}
    return len({i for _, cells in sheet.rows for i, cell in enumerate(cells) if (i, cell.casefold()) in values})


def _parse_table(sheet: Sheet, header_index: int, columns: Sequence[InputColumn]) -> InputTable:
    raw_header = sheet.rows[header_index][1]
    first_header = header = _name_columns(sheet, raw_header, columns)
    names = dict(zip(map(str.casefold, raw_header), header, strict=True)) | {"": ""}
    rows = []
    for line, cells in sheet.rows[header_index + 1 :]:
        if cells[0].casefold() in names and {"", *map(str.casefold, cells)} == names.keys():
            header = [names[cell.casefold()] for cell in cells]  # concatenated files repeat it, in any column order
            continue
        row = InputRow(
            sheet.path, line, {name: cell for name, cell in zip(header, cells, strict=False) if name}, sheet.name
        )
        if any(cells[len(header) :]):
            raise row.create_error(
                f"it has {len(cells)} cells and the header has {len(header)}. "
                "Put double quotes around text that holds the separator."
            )
        rows.append(row)
    return InputTable(sheet.path, [name for name in first_header if name], rows, sheet.name)


def read_sheets(path: Path, columns: Sequence[InputColumn] = ()) -> list[Sheet]:
    """Return the visible sheets of `path`. A text file is one sheet, whose separator `columns` help to detect."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_TABLE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB. Split it.")
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(path, data)
    text = bytes_to_str(data, json.detect_encoding(data))  # by the byte-order mark: guessing misreads short files
    if "\x00" in text:
        raise UsageError(f"{path} is not a table. Save it as CSV in UTF-8, or as .xlsx.")
    return [Sheet(path, "", list(_split_rows(path, text, _find_separator(text, columns))))]


def _name_columns(sheet: Sheet, raw_header: list[str], columns: Sequence[InputColumn]) -> list[str]:
    header = list(raw_header)
    for column in columns:
        if indices := column.find_positions(raw_header):
            header[indices[0]] = column.name
            first, *others = (raw_header[index] for index in indices)
            is_alias = _normalize_column_name(first) != _normalize_column_name(column.name)
            if column.exclusive_aliases and others and is_alias:
                raise UsageError(
                    f"{sheet} has columns {first!r} and {others[0]!r}, and either could be {column.name!r}. "
                    f"Rename the right one to {column.name!r}."
                )
        elif column.required:
            raise UsageError(
                f"{sheet} has no column {column.name!r}, only: {', '.join(filter(None, raw_header))[:120]}. "
                f"Give it a header with {_format_required_columns(columns)}."
            )
    for column in columns:
        if sum(_normalize_column_name(name) == _normalize_column_name(column.name) for name in header) > 1:
            raise UsageError(f"{sheet} has two columns named {column.name!r}. Rename or remove one.")
    return header


def _format_required_columns(columns: Sequence[InputColumn]) -> str:
    return ", ".join(column.name for column in columns if column.required) or "the columns' names"


@lru_cache(maxsize=4096)
def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", strip_accents(name.casefold(), "NFKD"))


def _count_matching_columns(cells: list[str], columns: Sequence[InputColumn]) -> tuple[int, int]:
    matches = [column for column in columns if column.find_index(cells) is not None]
    return sum(column.required for column in matches), len(matches)


def _find_separator(text: str, columns: Sequence[InputColumn]) -> str:
    """Return the separator that yields the most `columns`, or else the most rows of equal width.

    csv.Sniffer fails on titles and ragged rows, and DuckDB splits a single column at an occasional comma.
    """

    def score_separator(separator: str) -> tuple[tuple[int, int], bool, tuple[int, int]]:
        reader = csv.reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter=separator)
        rows = list(islice(filter(any, reader), _SAMPLE_ROW_COUNT))
        widths = Counter(map(len, rows))
        # In a list of one column, the odd comma belongs to its cell.
        is_table = widths[1] <= 4 * (len(rows) - widths[1])
        return (
            max((_count_matching_columns(row, columns) for row in rows), default=(0, 0)),
            len(widths) == 1 and not widths[1],  # a wrong separator can split a quoted cell into more rows
            max(((count, width) for width, count in widths.items() if width > 1 and is_table), default=(0, 0)),
        )

    return max(_NO_SEPARATOR + _SEPARATORS, key=score_separator)


def _split_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The added line is swallowed only by a quote that is never closed.
    reader = csv.reader(io.StringIO(f"{text}\n\x00", newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            if cells == ["\x00"]:
                return
            if cells and cells[-1].endswith("\x00"):
                break
            if any(stripped := [_strip_cell(cell) for cell in cells]) and not stripped[0].startswith(_MARKDOWN_FENCE):
                yield line, stripped
            line = reader.line_num + 1
    raise UsageError(f"{path}, line {line}: a cell never ends. Close its double quote, or remove it.")


def _strip_cell(cell: str) -> str:
    return cell.replace("\xa0", " ").strip().strip("\u200b\ufeff\x1a")


def _read_workbook(path: Path, data: bytes) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        grids = [
            workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False) for name in names
        ]
    except CalamineError as error:
        raise UsageError(f"{path} is not a readable spreadsheet ({error}). Save it as CSV or .xlsx.") from error
    for sheet in workbook.sheets_metadata:
        if sheet.name not in names:
            logger.warning("%s, sheet %r: skipped, because it is hidden.", path, sheet.name)
    sheets = {}
    for name, grid in zip(names, grids, strict=True):
        numbered_rows = enumerate(([_format_cell(value) for value in row] for row in grid), start=1)
        if rows := [(line, cells) for line, cells in numbered_rows if any(cells)]:
            sheets[name] = rows
    return [Sheet(path, name if len(sheets) > 1 else "", rows) for name, rows in sheets.items()]


def _format_cell(value: object) -> str:
    """Return `value` as a CSV export would write it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return _strip_cell(str(value))
