"""Read the user's sheet of page addresses, keeping every row and column."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from honspark.core.urls import get_fragment_route
from honspark.errors import UsageError
from honspark.sites import Seed, assign_sites, parse_seed
from honspark.storage.site_lists import is_address, read_address_sheets
from honspark.storage.tabular import Cells, InputColumn, Sheet, get_cell
from honspark.storage.value_parsers import TABLE_WORDS

logger = logging.getLogger(__name__)

MAX_ROW_COUNT = 1_000_000  # about what a spreadsheet holds
ADDRESS_COLUMN = "url"
_SHEET_COLUMN = "sheet"
_URL_HEADER = InputColumn(ADDRESS_COLUMN, (*TABLE_WORDS.url_headers, *TABLE_WORDS.address_headers))
_HAS_SCHEME = re.compile(r"https?://", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class SheetRow:
    cells: dict[str, str]
    address: str  # as typed
    page: Seed | None  # None if `address` is not a web address


@dataclass(frozen=True)
class AddressSheet:
    columns: Sequence[str]
    rows: Sequence[SheetRow]


def build_sheet(addresses: Iterable[str]) -> AddressSheet:
    return AddressSheet([ADDRESS_COLUMN], [_build_row({ADDRESS_COLUMN: text}, text) for text in addresses])


def read_sheet(path: Path, address_column: str | None = None) -> AddressSheet:
    """Read a text file, CSV file or workbook. Several sheets are concatenated, with a column that names each."""
    sheets = read_address_sheets(path)
    if sum(len(sheet.rows) for sheet in sheets) > MAX_ROW_COUNT:
        raise UsageError(f"{path} has more than {MAX_ROW_COUNT:,} rows. Split it.")
    rows = []
    for sheet in sheets:
        header, cell_rows = _split_header(sheet)
        names = _name_columns(header, cell_rows)
        index = _select_address_column(sheet, names, cell_rows, address_column)
        if index >= len(header) or not header[index]:
            names[index] = make_unique_name(ADDRESS_COLUMN, names.values())
        extra = {make_unique_name(_SHEET_COLUMN, names.values()): sheet.name} if len(sheets) > 1 else {}
        for _, cells in cell_rows:
            values = {name: get_cell(cells, position) for position, name in names.items()}
            rows.append(_build_row(extra | values, values[names[index]]))
    return AddressSheet(list(dict.fromkeys(name for row in rows for name in row.cells)), rows)


def find_column(name: str, columns: Sequence[str], option: str) -> str:
    """Return the one of `columns` that `name` means, regardless of case and punctuation. Raise UsageError."""
    if name in columns:
        return name
    if (index := InputColumn(name).find_index(columns)) is not None:
        return columns[index]
    suggestions = get_close_matches(name, columns, n=1) or columns[:20]
    raise UsageError(f"{option} {name!r} is not a column. Give {' or '.join(map(repr, suggestions))}.")


def make_unique_name(name: str, taken: Iterable[str]) -> str:
    names, unique, number = set(taken), name, 1
    while unique in names:
        number += 1
        unique = f"{name}_{number}"
    return unique


def parse_page_address(text: str) -> Seed | None:
    """Return the URL that `text` names, with the site that it belongs to, or None if it is not an address."""
    text = text.strip().strip('<>"“”')
    if is_address(text.replace(" ", "%20") if _HAS_SCHEME.match(text) else text):
        with suppress(UsageError):
            (seed,) = assign_sites([parse_seed(text)])
            return replace(seed, url=seed.url + get_fragment_route(text))
    return None


def _build_row(cells: dict[str, str], address: str) -> SheetRow:
    return SheetRow(cells, address, parse_page_address(address))


def _name_columns(header: Sequence[str], rows: Cells) -> dict[int, str]:
    """Return a distinct name for the index of each column that has a heading or a value."""
    names: dict[int, str] = {}
    for index in sorted(
        {index for cells in (header, *(cells for _, cells in rows)) for index, cell in enumerate(cells) if cell}
    ):
        names[index] = make_unique_name(get_cell(header, index) or f"column_{index + 1}", names.values())
    return names


def _split_header(sheet: Sheet) -> tuple[list[str], Cells]:
    """Return the header, or [], and the rows below it. The first rows may lack an address, as any other may."""
    rows = sheet.rows
    first_address = next(index for index, (_, cells) in enumerate(rows) if any(map(is_address, cells)))
    if not first_address:
        return [], rows

    def rank_header(index: int) -> tuple[bool, int]:
        return _URL_HEADER.find_index(rows[index][1]) is not None, sum(map(bool, rows[index][1]))

    index = max(range(first_address), key=rank_header)
    if 2 * rank_header(index)[1] < sum(map(bool, rows[first_address][1])) and not rank_header(index)[0]:
        return [], rows[first_address:]  # only a title
    return rows[index][1], [row for row in rows[index + 1 :] if row[1] != rows[index][1]]


def _select_address_column(sheet: Sheet, names: dict[int, str], rows: Cells, requested: str | None) -> int:
    """Return the `requested` column, or the one headed `url`, or else the one with the most addresses of pages."""
    indices = {name: index for index, name in names.items()}
    if requested:
        return indices[find_column(requested, list(indices), "--url-column")]
    addresses = {index: [cell for _, cells in rows if is_address(cell := get_cell(cells, index))] for index in names}
    page_counts = {index: sum("/" in cell.split("://")[-1].strip("/") for cell in addresses[index]) for index in names}
    for name, index in indices.items():
        if name.casefold() == ADDRESS_COLUMN and addresses[index]:
            return index
    best = max(names, key=lambda index: len(addresses[index]) + page_counts[index])
    if sum(map(bool, page_counts.values())) > 1:
        logger.warning("%s: the addresses are read from column %r. --url-column names another.", sheet, names[best])
    return best
