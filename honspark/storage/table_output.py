"""Write rows as JSON, CSV or a workbook. Text stays text: no cell becomes a formula or a link."""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from honspark.core.terminal import replace_control_characters

type OutputRow = Mapping[str, object]
_FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,9})(?:\.\d{0,4}[1-9])?", re.ASCII)  # a spreadsheet shows it unchanged
_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False)
_COLUMN_WIDTHS = (12, 40)
_TIMESTAMP_WIDTH = 20  # a narrower column shows "###"
_MIN_WORKBOOK_YEAR = 1901


class Worksheet(NamedTuple):
    name: str
    rows: Iterable[OutputRow]
    columns: Sequence[str]


def write_json(file: TextIO, rows: Iterable[OutputRow], columns: Sequence[str]) -> None:
    file.write("[")
    for index, row in enumerate(rows):
        record = {column: _convert_to_json_value(row[column]) for column in columns}
        file.write((",\n" if index else "\n") + json.dumps(record))
    file.write("\n]\n")


def write_csv(file: TextIO, rows: Iterable[OutputRow], columns: Sequence[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_format_csv_cell, columns))
    writer.writerows([_format_csv_cell(row[column]) for column in columns] for row in rows)


def write_workbook(file: Path | BinaryIO, sheets: Iterable[Worksheet]) -> None:
    """Write an .xlsx file in constant memory. Dates, and text that spells a plain number, get those cell types."""
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True, "use_zip64": True, "remove_timezone": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        timestamp_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for name, rows, columns in sheets:
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            widths = [min(max(len(column) + 2, _COLUMN_WIDTHS[0]), _COLUMN_WIDTHS[1]) for column in columns]
            for position, column in enumerate(columns):
                sheet.write_string(0, position, format_value(column), bold)
            for index, row in enumerate(rows, 1):
                for position, column in enumerate(columns):
                    value = row[column]
                    text = format_value(value)
                    if isinstance(value, datetime) and value.year >= _MIN_WORKBOOK_YEAR:
                        sheet.write_datetime(index, position, value.astimezone(UTC), timestamp_format)
                        widths[position] = max(widths[position], _TIMESTAMP_WIDTH)
                    elif isinstance(value, date) and value.year >= _MIN_WORKBOOK_YEAR:
                        sheet.write_datetime(index, position, value, date_format)
                    elif text and (type(value) in (int, float) or _PLAIN_NUMBER.fullmatch(text)):
                        sheet.write_number(index, position, float(text))
                    elif text:
                        sheet.write_string(index, position, text)
            for position, width in enumerate(widths):
                sheet.set_column(position, position, width)


def _convert_to_json_value(value: object) -> object:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            if not math.isfinite(value):
                return None
            return int(value) if str(value).lstrip("-").isdigit() else float(value)
        case Mapping():
            return {str(key): _convert_to_json_value(item) for key, item in value.items()}
        case tuple() if hasattr(value, "nanoseconds"):  # Arrow's interval, whose month counts as 30 days
            months, days, nanoseconds = value
            return str(timedelta(days=30 * months + days, microseconds=nanoseconds // 1000))
        case list() | tuple():
            return [_convert_to_json_value(item) for item in value]
        case date():
            return value.isoformat()
    return str(value)


def format_value(value: object) -> str:
    plain = value if value is None or isinstance(value, str) else _convert_to_json_value(value)
    if plain is None:
        return ""
    if type(plain) in (int, float):
        return repr(plain)
    if isinstance(plain, list) and all(isinstance(item, str) for item in plain):
        plain = ", ".join(plain)
    text = plain if isinstance(plain, str) else _JSON_ENCODER.encode(plain)
    return text if text.isprintable() else replace_control_characters(text)


def _format_csv_cell(value: object) -> str:
    text = format_value(value)
    if text.lstrip().startswith(_FORMULA_STARTS) and not isinstance(value, int | float | Decimal):
        return text if _PLAIN_NUMBER.fullmatch(text) else f"'{text}"
    return text
