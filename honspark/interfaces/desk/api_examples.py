"""Example responses for the API page, built from the OpenAPI schemas so that they cannot differ from the API."""

import json
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from honspark.core.schemas import get_table_definition, list_table_names

type Schema = Mapping[str, Any]
_TYPE_EXAMPLES = {"string": "…", "integer": 1, "number": 0.5, "boolean": False}
_FORMAT_EXAMPLES = {"date-time": "2026-03-01T09:00:00Z", "date": "2026-12-31"}


class _Examples(NamedTuple):
    """The tables of api_examples.toml."""

    tables: dict[str, str]
    strings: dict[str, str]
    values: dict[str, object]


def format_example_response(spec: Schema, path: str, operation: Schema) -> str | None:
    """Return the status and an example body of the successful JSON response of `operation`, if it has one."""
    status, response = next((status, response) for status, response in operation["responses"].items() if status < "3")
    schema = response.get("content", {}).get("application/json", {}).get("schema")
    if not schema:
        return None
    resource = path.split("/")[2]
    table = _load_examples().tables.get(resource, resource)
    return f"{status}\n{json.dumps(_build_example(spec, schema, '', table), indent=2, ensure_ascii=False)}"


def _build_example(spec: Schema, schema: Schema, name: str, table: str) -> object:
    """Return an example of the field `name`. An object without declared properties is a row of `table`."""
    values = _load_examples().values
    if "$ref" in schema:
        return _build_example(spec, spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]], name, table)
    if "anyOf" in schema:
        is_null = name not in values and {"type": "null"} in schema["anyOf"] and "format" not in schema["anyOf"][0]
        return None if is_null else _build_example(spec, schema["anyOf"][0], name, table)
    if "properties" in schema:
        return {key: _build_example(spec, field, key, table) for key, field in schema["properties"].items()}
    if "enum" in schema:
        return values[name] if values.get(name) in schema["enum"] else schema["enum"][0]
    match schema.get("type"):
        case "array" if "prefixItems" in schema:
            return [_build_example(spec, item, name, table) for item in schema["prefixItems"]]
        case "array":
            return (
                values[name]
                if isinstance(values.get(name), list)
                else [_build_example(spec, schema["items"], name, table)]
            )
        case "object":
            columns = get_table_definition(table).columns if table in list_table_names() else ()
            times = {"timestamp": _FORMAT_EXAMPLES["date-time"], "date": _FORMAT_EXAMPLES["date"]}
            return {column.name: values.get(column.name, times.get(column.type)) for column in columns}
        case "string" if not isinstance(values.get(name), str):
            return _load_examples().strings.get(name) or _FORMAT_EXAMPLES.get(schema.get("format", ""), "…")
    return values.get(name, _TYPE_EXAMPLES.get(schema.get("type", "")))


@cache
def _load_examples() -> _Examples:
    return _Examples(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))
