"""Lay out a table for the terminal's width. Rich's `Table` is too slow for the thousands of rows of a query."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells

if TYPE_CHECKING:
    from rich.console import Console

_GAP = "   "
_MIN_COLUMN_WIDTH = 20  # a column is not wrapped below this


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], is_numeric: Sequence[bool]) -> Iterator[str]:
    """Yield the lines, wrapping the widest columns to fit or else listing each row as names and values."""
    columns = zip(header, *rows, strict=True)
    widths = [max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns]
    # A pipe has no width to fit, and wrapped cells would defeat grep.
    if sys.stdout.isatty():
        terminal_width = shutil.get_terminal_size().columns
        available_width = terminal_width - len(_GAP) * (len(widths) - 1) - 2
        limits = (
            range(min(max(widths), available_width), _MIN_COLUMN_WIDTH - 1, -1)
            if sum(widths) > available_width
            else [available_width]
        )
        limit = next((limit for limit in limits if sum(min(width, limit) for width in widths) <= available_width), None)
        if limit is None and rows:
            yield from _format_records(header, rows, terminal_width)
            return
        widths = [min(width, limit or width) for width in widths]
    yield from _format_row(header, widths, is_numeric, align_bottom=True)
    yield _format_rule(sum(widths) + len(_GAP) * (len(widths) - 1) + 2)
    for row in rows:
        yield from _format_row(row, widths, is_numeric)


def _format_records(header: Sequence[str], rows: Sequence[Sequence[str]], terminal_width: int) -> Iterator[str]:
    names = [name.replace("-\n", "").replace("\n", " ") for name in header]
    name_width = max(min(max(map(cell_len, names)), terminal_width // 2), 2)
    widths = name_width, max(terminal_width - name_width - len(_GAP) - 2, 2)
    for row in rows:
        yield _format_rule(terminal_width)
        for pair in zip(names, row, strict=True):
            yield from _format_row(pair, widths, (False, False))


def _format_row(
    cells: Sequence[str], widths: Sequence[int], is_numeric: Sequence[bool], align_bottom: bool = False
) -> Iterator[str]:
    wrapped = list(map(_wrap_cell, cells, widths, strict=False))
    if align_bottom:
        wrapped = [[""] * (max(map(len, wrapped)) - len(lines)) + lines for lines in wrapped]
    for parts in zip_longest(*wrapped, fillvalue=""):
        yield f" {_GAP.join(map(_pad_text, parts, widths, is_numeric, strict=False))}".rstrip()


def _wrap_cell(cell: str, width: int) -> list[str]:
    lines = []
    for line in cell.split("\n"):
        if cell_len(line) <= width:
            lines.append(line)
        else:
            lines += [piece for part in wrap(line, width) for piece in chop_cells(part, width)]
    return lines


def _pad_text(text: str, width: int, align_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if align_right else text + padding


def _format_rule(width: int) -> str:
    return ("─" if can_encode("─") else "-") * width


def create_console(max_width: int) -> tuple[Console, int]:
    """Return a console that neither wraps nor interprets text, so URLs stay clickable, and the width to wrap at."""
    from rich.console import Console

    width = min(shutil.get_terminal_size().columns, max_width) if sys.stdout.isatty() else max_width
    return Console(soft_wrap=True, highlight=False, markup=False, emoji=False), width


def can_encode(text: str) -> bool:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding) == text
