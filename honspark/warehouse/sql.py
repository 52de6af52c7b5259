"""Read-only SQL on the committed runs, through DuckDB."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from honspark.core.schemas import extract_identifiers, extract_relations, list_table_names, load_views
from honspark.errors import HonsparkError, UsageError
from honspark.storage.store import Store
from honspark.warehouse.connection import borrow_connection, create_views
from honspark.warehouse.read_only import SCHEME, WriteRefusedError
from honspark.warehouse.snapshot import Snapshot
from honspark.warehouse.staging import StagedPart

type Parameters = Sequence[Any] | Mapping[str, Any]

_BATCH_ROWS = 10_000
_READING_STATEMENTS = ("SELECT", "EXPLAIN", "MULTI")  # a PIVOT is a MULTI
_CATALOGUE_WORDS = {"show", "information_schema", "duckdb_views", "duckdb_columns"}
_UNQUOTED_REFERENCES = re.compile(r"(?<![\w\"'])references\b", re.IGNORECASE)
_READ_ONLY = (
    "A query only reads the warehouse's tables and views. Give one SELECT, and save it with --format csv > FILE."
)


class QueryStream(NamedTuple):
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]


def run_query(
    store: Store, statement: str, parameters: Parameters = (), staged: Sequence[StagedPart] | None = None
) -> pa.Table:
    with _execute_statement(
        store, statement, parameters, staged, lambda relation, _: relation.to_arrow_table()
    ) as result:
        return result


@contextmanager
def stream_query(store: Store, statement: str, parameters: Parameters = ()) -> Iterator[QueryStream]:
    """Yield the result in batches, for results that may not fit in memory. Duplicate column names are numbered."""

    def open_stream(relation: DuckDBPyRelation, snapshot: Snapshot) -> QueryStream:
        reader = relation.to_arrow_reader(_BATCH_ROWS)
        names = _deduplicate_names(reader.schema.names)
        batches = (batch.rename_columns(names) for batch in _translate_batch_errors(reader, snapshot))
        schema = pa.schema(zip(names, reader.schema.types, strict=True))
        return QueryStream(schema, chain(list(islice(batches, 1)), batches))

    with _execute_statement(store, statement, parameters, None, open_stream) as result:
        yield result


@contextmanager
def _execute_statement[Result](
    store: Store,
    statement: str,
    parameters: Parameters,
    staged: Sequence[StagedPart] | None,
    fetch: Callable[[DuckDBPyRelation, Snapshot], Result],
) -> Iterator[Result]:
    identifiers = extract_identifiers(statement)
    while True:
        snapshot = Snapshot.from_store(store)
        with borrow_connection(snapshot) as connection:
            try:
                _require_read_statement(connection, statement)
                create_views(connection, snapshot, None if identifiers & _CATALOGUE_WORDS else identifiers, staged)
                result = fetch(connection.sql(statement, params=parameters or None), snapshot)
            except HonsparkError:
                if not snapshot.has_missing_files():
                    raise
            except (duckdb.Error, OSError) as error:
                if not snapshot.has_missing_files():
                    raise translate_error(error, snapshot, statement) from error
            else:
                yield result
                return


def _translate_batch_errors(batches: Iterable[pa.RecordBatch], snapshot: Snapshot) -> Iterator[pa.RecordBatch]:
    try:
        yield from batches
    except (duckdb.Error, OSError) as error:
        raise translate_error(error, snapshot) from error


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        candidates = chain([name], (f"{name}_{number}" for number in count(2)))
        distinct.append(next(candidate for candidate in candidates if candidate not in distinct))
    return distinct


def _require_read_statement(connection: DuckDBPyConnection, statement: str) -> None:
    """Refuse other statements with a clear message. `ReadOnlyFiles` is what protects the files."""
    statements = connection.extract_statements(statement)
    if len(statements) != 1 or statements[0].type.name not in _READING_STATEMENTS:
        raise UsageError(_READ_ONLY)


def translate_error(error: Exception, snapshot: Snapshot, statement: str = "") -> HonsparkError:
    """Classify `error` by its type. DuckDB's exceptions name no subtype, so the advice follows from `statement`."""
    if type(error) is duckdb.Error and snapshot.file_errors:  # DuckDB relays these only as text
        error = max(reversed(snapshot.file_errors), key=lambda cause: isinstance(cause, WriteRefusedError))
    message = " ".join(str(error).split("\n\n")[0].split()).rstrip(".!")
    summary, relations = message.partition("!")[0], {*load_views(), *list_table_names()}
    match error:
        case duckdb.PermissionException() | WriteRefusedError():
            message = f"{_READ_ONLY} To join a file of your own, open the warehouse's Parquet in DuckDB or pandas."
        case _ if isinstance(error, OSError | HonsparkError | duckdb.IOException) or SCHEME in message:
            advice = "Restore it, or run its run id again"
            return HonsparkError(f"A file of the warehouse cannot be read: {message}. {advice}.")
        case duckdb.CatalogException() if extract_relations(statement) - relations:
            message = f"{summary}. `honspark query` without SQL lists the tables and views."
        case duckdb.ParserException() if _UNQUOTED_REFERENCES.search(statement):
            message += '. SQL reserves the word references, so write the column in double quotes: "references".'
        case duckdb.BinderException() if any(re.search(r"\W", name) for name in statement.split('"')[1::2]):
            message = f"{summary}. Text goes in 'single quotes'; double ones name a column."
        case duckdb.BinderException():
            message += ". DESCRIBE shows the columns of a table or view."
    return UsageError(message)
