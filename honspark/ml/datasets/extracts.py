"""Extracts: passages labelled as meeting a criterion, or as only seeming to. Models are trained on them."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from honspark.errors import UsageError
from honspark.storage.tabular import MAX_TABLE_BYTES, InputColumn, InputRow, read_table
from honspark.storage.value_parsers import parse_criterion, parse_site, parse_yes_no

MAX_EXTRACT_LENGTH = 100_000  # characters; a long privacy policy has a third of that

_COLUMNS = (
    InputColumn("criterion", ("criteria", "principle", "item")),
    InputColumn("text", ("extract", "passage", "quote", "evidence_text"), exclusive_aliases=True),
    InputColumn("evidence", ("label", "is_evidence", "met"), exclusive_aliases=True),
    InputColumn("site", ("website", "domain", "host"), required=False),
    InputColumn("url", ("page", "address", "evidence_url"), required=False),
    InputColumn("language", ("lang",), required=False),
)
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")  # so one array of objects reads as their lines would


@dataclass(frozen=True)
class Extract:
    criterion: str
    text: str
    evidence: bool  # False: the text does not meet the criterion
    site: str = ""
    url: str = ""
    language: str = ""


def read_extracts(path: str | Path, item_names: Sequence[str] = ()) -> list[Extract]:
    """Read JSON Lines, a JSON array or a table, with the fields of `Extract`. `item_names` are users' criteria."""
    path = Path(path)
    rows = list(_iter_json_rows(path) if path.suffix.lower() in _JSON_SUFFIXES else read_table(path, _COLUMNS))
    if not rows:
        raise UsageError(f"{path} holds no extracts. Give each a line with its criterion, text and evidence.")
    return [_parse_extract(row, item_names) for row in rows]


def drop_contradictions(extracts: Sequence[Extract]) -> list[Extract]:
    """Where a text has both labels for a criterion, keep only the extracts that agree with the last one."""
    last_labels = {(extract.criterion, extract.text): extract.evidence for extract in extracts}
    return [extract for extract in extracts if extract.evidence == last_labels[extract.criterion, extract.text]]


def _parse_extract(row: InputRow, item_names: Sequence[str]) -> Extract:
    if not row["text"]:
        raise row.create_error("the text is missing. Fill it in, or remove the line.")
    if len(row["text"]) > MAX_EXTRACT_LENGTH:
        raise row.create_error(f"the text has over {MAX_EXTRACT_LENGTH:,} characters. Keep the passage that matters.")
    try:
        criterion = parse_criterion(row["criterion"], item_names)
    except ValueError as error:
        raise row.create_error(
            f"{error} An item of your own needs --checklist FILE, and `classifier = true` in it."
        ) from error
    try:
        evidence = parse_yes_no(row["evidence"], "evidence")
    except ValueError as error:
        raise row.create_error(str(error)) from error
    site = row["site"] or row["url"]
    with suppress(ValueError):  # the site only groups extracts, so any name will do
        site = parse_site(site) if row["site"] else parse_site(site).partition("/")[0]
    language = row["language"].lower().replace("_", "-").partition("-")[0]
    return Extract(criterion, " ".join(row["text"].split()), evidence, site, row["url"], language)


def _read_json_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB. Split it.")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: it is not UTF-8. Save the file as UTF-8.") from error


@lru_cache(maxsize=64)
def _find_column_indices(names: tuple[str, ...]) -> list[int | None]:
    return [column.find_index(names) for column in _COLUMNS]


def _iter_json_objects(path: Path) -> Iterator[tuple[InputRow, dict[str, object]]]:
    """Yield each object with an empty row that holds its first line number."""
    text, decoder = io.StringIO(_read_json_text(path), newline=None).read(), json.JSONDecoder()
    line, start, end = 1, 0, 0
    while match := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, match.start())
        row, start = InputRow(path, line, {}), match.start()
        try:
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large"
            raise row.create_error(f"it is not JSON ({cause}). Write one complete object on each line.") from error
        if not isinstance(fields, dict):
            raise row.create_error("it is not a JSON object. Write one {...} on each line.")
        yield row, fields


def _iter_json_rows(path: Path) -> Iterator[InputRow]:
    for row, fields in _iter_json_objects(path):
        values = list(fields.values())
        for column, index in zip(_COLUMNS, _find_column_indices(tuple(fields)), strict=True):
            if index is None:
                if column.required:
                    raise row.create_error(f"it has no {column.name!r}. Give each line criterion, text and evidence.")
            elif isinstance(value := values[index], list | dict):
                raise row.create_error(f"{column.name} holds several values. Write one line for each.")
            else:
                row.cells[column.name] = "" if value is None else str(value).encode(errors="replace").decode().strip()
        yield row
