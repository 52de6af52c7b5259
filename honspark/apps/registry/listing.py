"""The queries on the registry that the command line and the desk share."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from honspark.apps.registry.entries import FIELD_NAMES
from honspark.core.rows import QueryFunction, Row
from honspark.core.text import strip_accents
from honspark.sites import fold_site

_CONDITIONS = {
    "status": "status = $status",
    "expires_within": "in_force AND expires_on <= current_date + $expires_within::INTEGER",
    "pattern": "regexp_matches(concat_ws(' ', site, certificate, owner, contact), $pattern, 'i')",
}
_ACCENTED_LETTERS = [chr(code) for code in range(0xC0, 0x180)]
_ENCODED_SITES_SQL = "SELECT site FROM registry WHERE contains(site, '%') OR contains(site, 'xn--')"
HISTORY_SQL = "SELECT * EXCLUDE (imported, run_id) FROM registry_log WHERE site = $site ORDER BY changed_at"


def build_registry_source(
    query: QueryFunction, text: str | None, status: str | None, expires_within: int | None
) -> tuple[str, dict[str, object]]:
    """Return the SQL after FROM for the entries that pass the filters which are not None, and its parameters."""
    pattern = text and _build_search_pattern(query, text)
    filters = {"pattern": pattern, "status": status, "expires_within": expires_within}
    parameters: dict[str, object] = {name: value for name, value in filters.items() if value is not None}
    return f"registry WHERE {' AND '.join(['true', *(_CONDITIONS[name] for name in parameters)])}", parameters


def _build_search_pattern(query: QueryFunction, text: str) -> str:
    """Match `text` with any accents. That is several times faster than stripping them from every row."""
    text = re.sub(r"^(https?://)?(www\.)?|/$", "", text.strip().lower())
    encoded_sites = [row["site"] for row in query(_ENCODED_SITES_SQL, {})]
    matching_sites = [site for site in encoded_sites if fold_site(text) in fold_site(site)]
    return "|".join([_match_any_accents(text), *(f"^{re.escape(site)}( |$)" for site in matching_sites)])


def _match_any_accents(text: str) -> str:
    letters = strip_accents(text)
    variants = ([letter, *(each for each in _ACCENTED_LETTERS if strip_accents(each) == letter)] for letter in letters)
    return "".join(f"[{''.join(f'\\x{{{ord(each):x}}}' for each in group)}]" for group in variants)


def decode_row(row: Mapping[str, Any]) -> Row:
    """Return a row of `registry` or `registry_log` with `other_columns` as a dictionary."""
    return {**row, "other_columns": json.loads(row["other_columns"] or "{}")}


def flatten_other_columns(rows: Sequence[Mapping[str, Any]]) -> tuple[list[Any], list[str]]:
    """Return the decoded `rows` with a key for each of the user's own columns, and the names of those."""
    names = dict.fromkeys(name for row in rows for name in row["other_columns"])
    return [{**names, **row["other_columns"], **row} for row in rows], list(names)


def build_history(log_rows: list[Row]) -> list[Row]:
    """Return the `log_rows` of `HISTORY_SQL` that change something, with `changes`: [old, new] by column name."""
    history = []
    old: Row = {}
    for row in map(decode_row, log_rows):
        new = {name: row[name] for name in FIELD_NAMES} | row["other_columns"]
        if changes := {name: [old.get(name), new.get(name)] for name in new | old if old.get(name) != new.get(name)}:
            history.append(row | {"changes": changes})
        old = new
    return history
