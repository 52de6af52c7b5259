"""The tables and views in schemas/, and the schemas of the Arrow batches that enter and leave scoring.

In both batches, a row without a `url` is a *coverage record*: it carries only `site`, `fetched_at` and a crawl's
coverage. It overrides the coverage of the site's pages, and gives a site without any page its verdicts."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

import pyarrow as pa

from honspark.checklists import CRITERION_NAMES
from honspark.core.resources import get_resource_path

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class TableDefinition:
    name: str
    row_description: str
    columns: tuple[ColumnDefinition, ...]
    arrow_schema: pa.Schema
    is_journal: bool  # its rows are appended, and belong to no run


@cache
def list_table_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in get_resource_path("schemas").glob("*.toml")))


@cache
def get_table_definition(name: str) -> TableDefinition:
    """Load schemas/`name`.toml. A column with {criterion} in its name is repeated for each criterion."""
    definition = tomllib.loads((get_resource_path("schemas") / f"{name}.toml").read_text(encoding="utf-8"))
    columns = tuple(
        ColumnDefinition(column.replace("{criterion}", criterion), type_name, meaning.replace("{criterion}", criterion))
        for column, (type_name, meaning) in definition["columns"].items()
        for criterion in (CRITERION_NAMES if "{criterion}" in column else [""])
    )
    arrow_schema = pa.schema((column.name, _parse_arrow_type(column.type)) for column in columns)
    return TableDefinition(name, definition["row"], columns, arrow_schema, definition.get("journal", False))


def _parse_arrow_type(type_name: str) -> pa.DataType:
    if match := re.fullmatch(r"list<(.+)>", type_name):
        return pa.list_(_parse_arrow_type(match[1]))
    if match := re.fullmatch(r"struct<(.+)>", type_name):
        return pa.struct((name, _parse_arrow_type(part)) for name, part in re.findall(r"(\w+): (\w+)", match[1]))
    return {"timestamp": pa.timestamp("us", "UTC"), "date": pa.date32()}.get(type_name) or pa.type_for_alias(type_name)


_PAGE_SCORES = get_table_definition("page_scores").arrow_schema
_COVERAGE = [pa.field("coverage", pa.string()), pa.field("coverage_reason", pa.string())]
_COVERAGE_GAPS = pa.field("coverage_gaps", pa.string())  # of a coverage record: reasons by `GapScope`, as JSON

# The columns that scoring passes through unchanged.
CAPTURE_SCHEMA = pa.schema(
    [
        *map(_PAGE_SCORES.field, ["site", "url", "fetched_at", "truncated"]),
        *map(_PAGE_SCORES.field, ["warc_path", "warc_offset", "warc_length", "payload_digest"]),
        *_COVERAGE,
    ]
)

# `body` is HTML with any transfer and content encoding removed; `charset` is the HTTP header's, if it names one.
PAGE_SCHEMA = pa.schema(
    [*CAPTURE_SCHEMA, _COVERAGE_GAPS, pa.field("body", pa.large_binary()), pa.field("charset", pa.string())]
)

# `page_scores`, and the columns that only judging needs.
PAGE_ROW_SCHEMA = pa.schema(
    [
        *_PAGE_SCORES,
        *_COVERAGE,
        _COVERAGE_GAPS,
        pa.field("unread_reason", pa.string()),
        *(pa.field(f"{name}_quote", pa.string()) for name in CRITERION_NAMES),
        pa.field("candidates", pa.string()),  # for the verifier, as JSON; null for a page on another topic than health
        pa.field("is_short", pa.bool_()),  # too short for `health` to tell its topic
        pa.field("claim", pa.float64()),
        pa.field("classifiers", pa.list_(pa.struct({"score": pa.float64(), "quote": pa.string()}))),
        pa.field("is_policy", pa.int32()),
        pa.field("links_policy", pa.int32()),
    ]
)


@dataclass(frozen=True)
class ViewDefinition:
    name: str
    description: str
    select: str


@cache
def load_views() -> dict[str, ViewDefinition]:
    views = {}
    for path in sorted((get_resource_path("schemas") / "views").glob("*.sql")):
        lines = path.read_text(encoding="utf-8").splitlines()
        comments = [line.removeprefix("--").strip() for line in takewhile(lambda line: line.startswith("--"), lines)]
        views[path.stem] = ViewDefinition(
            path.stem, " ".join(comments), "\n".join(lines[len(comments) :]).strip().rstrip(";")
        )
    return views


def extract_identifiers(statement: str) -> set[str]:
    return set(re.findall(r"\w+", statement.lower()))


def extract_relations(statement: str) -> set[str]:
    return set(re.findall(r'\b(?:from|join|describe)\s+"?(\w+)', statement.lower()))


def sort_views(names: Iterable[str]) -> list[ViewDefinition]:
    """Return the views among `names` and their dependencies, in topological order."""
    views = load_views()
    ordered: dict[str, ViewDefinition] = {}
    for name in sorted(views.keys() & set(names)):
        dependencies = extract_relations(views[name].select) - {name}
        ordered |= {view.name: view for view in (*sort_views(dependencies), views[name])}
    return list(ordered.values())
