"""Reads lists of sites and registries as people keep them: with or without a header, a scheme or other columns."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from honspark.errors import UsageError
from honspark.sites import Seed, merge_seeds, parse_seed
from honspark.storage.tabular import Cells, InputColumn, Sheet, get_cell, read_sheets
from honspark.storage.value_parsers import TABLE_WORDS, is_spreadsheet_error

logger = logging.getLogger(__name__)

_ADDRESS_COLUMN = InputColumn(
    "url",
    (*TABLE_WORDS.url_headers, *TABLE_WORDS.host_headers, *TABLE_WORDS.site_headers, *TABLE_WORDS.address_headers),
)
_LABEL = r"[\w\u0300-\u036f-]+"  # macOS may save an accent as a combining mark
_HOST = rf"(?:{_LABEL}(?:\.{_LABEL})*\.[^\W\d]{_LABEL}\.?|localhost|\d+(?:\.\d+){{3}}|\[[0-9a-f:.]+\])"
_ADDRESS = re.compile(rf"https?://[^\s/]\S*|(?://)?{_HOST}(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)
_COMMENT = re.compile(r"\s+#.*", re.DOTALL)
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".tab", ".list", ".lst", ".xlsx", ".xls", ".ods")
_DEFAULT_SHEET_NAME = re.compile(rf"({'|'.join(map(re.escape, TABLE_WORDS.default_sheet_names))}) ?\d+", re.IGNORECASE)
_HOST_COLUMN = InputColumn("domain", tuple(TABLE_WORDS.host_headers))
_FILE_NAME = re.compile(r"[^/]*\.(s?html?|php|aspx?|jsp|cfm)", re.IGNORECASE)
_INACTIVE_STATUS = re.compile(rf"({'|'.join(map(re.escape, TABLE_WORDS.inactive_statuses))}):?", re.IGNORECASE)


@dataclass(frozen=True)
class ListedSite:
    seed: Seed
    line: int
    cells: dict[int, str]  # by column index, without the addresses


@dataclass(frozen=True)
class SiteTable:
    header: list[str]  # empty if the sheet has none
    rows: list[ListedSite]


def collect_seeds(arguments: Iterable[str]) -> list[Seed]:
    """Return the distinct sites in `arguments`, each of which is an address or the path of a list."""
    seeds: list[Seed] = []
    for argument in arguments:
        seeds += read_sites(argument) if is_file_argument(argument) else [parse_seed(argument)]
    return merge_seeds(seeds)


def read_sites(path: str | Path) -> list[Seed]:
    """Return the distinct sites in a text file, CSV file or workbook, in file order."""
    sheets = read_address_sheets(Path(path))
    # A name such as "Revoked" or "Applicants" can exclude a sheet from the list, so only unnamed sheets are merged.
    require_mergeable_sheets(sheets)
    for sheet in sheets:
        report_lines(
            sheet,
            "a status such as 'revoked' excludes no site. Delete the rows to exclude",
            [line for line, cells in sheet.rows if any(map(_INACTIVE_STATUS.fullmatch, cells))],
        )
    return merge_seeds(row.seed for sheet in sheets for row in parse_site_table(sheet).rows)


def read_address_sheets(path: Path) -> list[Sheet]:
    """Return the sheets of `path` that have an address, without comments. Raise `UsageError` if there is none."""
    sheets = []
    for sheet in read_sheets(path):
        rows = [(line, _strip_comment(cells)) for line, cells in sheet.rows if not _is_comment(cells)]
        if any(is_address(cell) for _, cells in rows for cell in cells):
            sheets.append(replace(sheet, rows=rows))
        elif sheet.name:
            logger.warning("%s: skipped, because it has no addresses.", sheet)
    if not sheets:
        raise UsageError(f"{path} lists no sites. Write one address on each line, like clinic.example.")
    return sheets


def require_mergeable_sheets(sheets: list[Sheet]) -> None:
    """Raise `UsageError` if there are several `sheets`, and a user has named one of them."""
    if len(sheets) > 1 and not all(_DEFAULT_SHEET_NAME.fullmatch(sheet.name) for sheet in sheets):
        names = ", ".join(repr(sheet.name) for sheet in sheets)
        raise UsageError(
            f"{sheets[0].path} has addresses on the sheets {names}, and not all may "
            "belong to the list. Put the sites to use on one sheet, and hide or delete the others."
        )


def is_file_argument(argument: str) -> bool:
    if "://" in argument:
        return False
    is_path = argument.startswith((".", "/", "~")) and not argument.startswith("//")
    return is_path or argument.lower().endswith(_LIST_SUFFIXES) or Path(argument).is_file()


def _is_comment(cells: list[str]) -> bool:
    if not cells[0].startswith("#") or cells[0] == "#" or is_spreadsheet_error(cells[0]):
        return False
    is_row_number = cells[0][1:].isdecimal()  # "#1, clinic.example"
    return not (is_row_number and any(map(is_address, cells[1:])))


def _strip_comment(cells: list[str]) -> list[str]:
    """Drop a comment that follows an address, including the cells that a separator in the comment produced."""
    for index, cell in enumerate(cells):
        if "#" in cell and (address := _COMMENT.sub("", cell)) != cell and is_address(address):
            return [*cells[:index], address]
    return cells


def is_address(cell: str) -> bool:
    return bool(_ADDRESS.fullmatch(cell))


def parse_site_table(sheet: Sheet) -> SiteTable:
    """Return a row for each address of `sheet`, which is a result of `read_address_sheets`."""
    columns, header, rows = _find_address_columns(sheet)
    if sum(map(bool, header)) <= 1 and _is_address_grid(rows):
        addresses = [(line, cell) for line, cells in rows for cell in cells if cell]
        return SiteTable([], [ListedSite(_parse_address(sheet, line, cell), line, {}) for line, cell in addresses])
    site_rows, without_address, with_unread_address = [], [], []
    for line, cells in rows:
        if seed := _parse_row(sheet, line, cells, columns, header):
            site_rows.append(ListedSite(seed, line, {i: cell for i, cell in enumerate(cells) if i not in columns}))
        else:
            without_address.append(line)
        if any(is_address(cell) for i, cell in enumerate(cells) if i not in columns and not get_cell(header, i)):
            with_unread_address.append(line)
    report_lines(sheet, f"skipped {len(without_address)} without an address", without_address)
    report_lines(sheet, f"ignored an address outside column {columns[0] + 1}", with_unread_address)
    if not site_rows:
        raise UsageError(f"{sheet} lists no sites. Write one address on each line, like clinic.example.")
    return SiteTable(header, site_rows)


def report_lines(sheet: Sheet, message: str, lines: list[int]) -> None:
    if lines:
        logger.warning(
            "%s: %s, on line %s.", sheet, message, ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
        )


def _is_address_grid(rows: Cells) -> bool:
    """Return True if every cell is an address, unless only some columns have a scheme, as in `Name.com,https://…`."""
    cells = [(index, cell) for _, row_cells in rows for index, cell in enumerate(row_cells) if cell]
    with_scheme = {index for index, cell in cells if "://" in cell}
    without_scheme = {index for index, cell in cells if "://" not in cell}
    is_name_and_url = len(rows) > 1 and len(with_scheme) == len(without_scheme) == 1 and with_scheme != without_scheme
    return not is_name_and_url and all(is_address(cell) for _, cell in cells)


def _find_address_columns(sheet: Sheet) -> tuple[list[int], list[str], Cells]:
    """Return the indices of the address columns in order of preference, the header (or []), and the data rows."""
    first_data_index = next(index for index, (_, cells) in enumerate(sheet.rows) if any(map(is_address, cells)))
    values = [(index, cell) for _, cells in sheet.rows[first_data_index:] for index, cell in enumerate(cells) if cell]
    value_counts = Counter(index for index, _ in values)
    address_counts = Counter(index for index, cell in values if is_address(cell))
    scheme_counts = Counter(index for index, cell in values if "://" in cell)
    ranked = sorted(address_counts, key=lambda index: (address_counts[index], scheme_counts[index]), reverse=True)
    columns = [index for index in ranked if index == ranked[0] or 2 * address_counts[index] >= value_counts[index]]

    # The header decides, unless its "site" holds names and its "address" streets.
    for index in reversed(range(first_data_index + 1)):
        header = sheet.rows[index][1]
        if named := [position for position in _ADDRESS_COLUMN.find_positions(header) if position in columns]:
            unnamed = [position for position in columns if not get_cell(header, position)]
            return named + unnamed, header, [row for row in sheet.rows[index + 1 :] if row[1] != header]
    for line, cells in sheet.rows[:first_data_index]:
        logger.warning("%s, line %d: took %r for a heading.", sheet, line, " ".join(cells).strip()[:60])
    header = sheet.rows[first_data_index - 1][1] if first_data_index else []
    return columns, header, [row for row in sheet.rows[first_data_index:] if row[1] != header]


def _parse_row(sheet: Sheet, line: int, cells: list[str], columns: list[int], header: list[str]) -> Seed | None:
    """Return the one site that the row's `columns` name, or None if they are empty."""
    filled = [index for index in columns if get_cell(cells, index)]
    if not filled:
        return None
    first, *others = [index for index in filled if is_address(cells[index])] or filled
    seed = _parse_address(sheet, line, cells[first])
    for index in others:
        site = _parse_address(sheet, line, cells[index]).site
        is_host_of_seed = index in _HOST_COLUMN.find_positions(header) and site == seed.site.partition("/")[0]
        if site != seed.site and not is_host_of_seed:
            names = [repr(get_cell(header, position) or position + 1) for position in (first, index)]
            raise UsageError(
                f"{sheet}, line {line}: columns {names[0]} and {names[1]} name different sites, {seed.site} and "
                f"{site}. Head the column to use `url` and the other `note`, or write one address on each line."
            )
    return seed


def _parse_address(sheet: Sheet, line: int, text: str) -> Seed:
    parts = re.split(r"\s*[,;|]\s*", text.partition("?")[0])
    if sum(is_address(part) and not _FILE_NAME.fullmatch(part) for part in parts) > 1:
        raise UsageError(f"{sheet}, line {line}: {text[:80]!r} holds several addresses. Write one on each line.")
    if is_address(text):
        with suppress(UsageError):
            return parse_seed(text)
    raise UsageError(
        f"{sheet}, line {line}: {text[:80]!r} is not a web address. Write it like clinic.example, or remove the line."
    )
