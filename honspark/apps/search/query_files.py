"""Reads a file of queries: JSON objects with `_id` and `text`, one a line, as in the BEIR collections."""

import json
from pathlib import Path

from honspark.errors import UsageError

_MAX_BYTES = 64 << 20
_EXAMPLE = '{"_id": "1", "text": "heart attack"}'


def read_queries(path: Path) -> dict[str, str]:
    """Return the query texts in `path` by id."""
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{path} is larger than {_MAX_BYTES >> 20} MB. Split it.")
    try:
        lines = data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    queries: dict[str, str] = {}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            fields = {name.lower(): value for name, value in json.loads(line).items()}
            query_id, text = fields["_id"], fields["text"]
            if not (isinstance(query_id, str | int) and isinstance(text, str)):
                raise ValueError
        except (AttributeError, KeyError, RecursionError, ValueError) as error:
            raise UsageError(f"{path}, line {number}: this is not a query. Write each line like {_EXAMPLE}.") from error
        if queries.setdefault(str(query_id), text) != text:
            raise UsageError(f"{path}, line {number}: the _id {query_id!r} is taken. Give each query its own.")
    if not queries:
        raise UsageError(f"{path} holds no query. Write each line like {_EXAMPLE}.")
    return queries
