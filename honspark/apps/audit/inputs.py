"""Resolve and validate an audit's arguments before anything is fetched."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from honspark.apps.audit.results import list_result_fields, name_input_columns
from honspark.apps.audit.sheet import AddressSheet, build_sheet, read_sheet
from honspark.apps.audit.summary import count_groups, find_group_column, validate_group_count
from honspark.checklists import Checklist
from honspark.errors import UsageError
from honspark.storage.site_lists import is_file_argument

logger = logging.getLogger(__name__)

_ARCHIVE_NAME = re.compile(r"\.(?:w?arc(?:\.\w+)?|wacz|paths\.gz)$", re.IGNORECASE)


def resolve_inputs(arguments: Sequence[str], url_column: str | None) -> tuple[AddressSheet | None, list[str]]:
    """Sort `arguments` into a sheet, which is one file or several addresses, and archives."""
    archives = [
        text for text in arguments if _ARCHIVE_NAME.search(text) or ("://" not in text and text and Path(text).is_dir())
    ]
    others = [text for text in arguments if text not in archives]
    files = list(filter(is_file_argument, others))
    if files and len(others) > 1:
        raise UsageError(
            f"An audit reads one sheet, not {others[0]} and {others[1]}. Put the rows in one file, "
            "and write --checklist before each checklist."
        )
    if files:
        return read_sheet(Path(files[0]).expanduser(), url_column), archives
    return build_sheet(others) if others else None, archives


def validate_columns(sheet: AddressSheet | None, checklists: Sequence[Checklist], by: str | None) -> None:
    """Raise UsageError if `by` is no column or has too many values, and report the columns that are renamed."""
    sheet = sheet or build_sheet([])
    names = name_input_columns(sheet.columns, checklists)
    for name, output_name in names.items():
        if name != output_name:
            logger.warning("The input's column %r is output as %r, since a result has that name.", name, output_name)
    if by:
        column = find_group_column(by, names, [field.name for field in list_result_fields(checklists)])
        for name in (name for name, output_name in names.items() if output_name == column):
            validate_group_count(name, count_groups(row.cells.get(name) for row in sheet.rows))
