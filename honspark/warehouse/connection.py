"""DuckDB connections to a snapshot of the warehouse."""

import atexit
import os
import tempfile
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from honspark.core.schemas import extract_identifiers, get_table_definition, list_table_names, load_views, sort_views
from honspark.storage.store import Store
from honspark.warehouse.read_only import SCHEME, ReadOnlyFiles
from honspark.warehouse.snapshot import Snapshot
from honspark.warehouse.staging import StagedPart

_MAX_CACHED_BYTES = 16 << 20  # a database that has read more is closed, which frees its caches
_idle_databases: deque[tuple[DuckDBPyConnection, ReadOnlyFiles]] = deque(maxlen=1)
os.register_at_fork(before=_idle_databases.clear)  # a child would lack the database's threads
atexit.register(_idle_databases.clear)


def connect_to_store(
    store: Store, names: Collection[str] | None = None, staged: Sequence[StagedPart] | None = None
) -> DuckDBPyConnection:
    snapshot = Snapshot.from_store(store)
    connection = open_connection(snapshot)
    create_views(connection, snapshot, names, staged)
    return connection


def create_views(
    connection: DuckDBPyConnection,
    snapshot: Snapshot,
    names: Collection[str] | None,
    staged: Sequence[StagedPart] | None,
) -> None:
    """Create the tables and views in `names` (None: all) and their dependencies, with `staged` as staged_TABLE.

    Creating a table reads its small files, so unused tables are left out.
    """
    required_views = sort_views(load_views() if names is None else names)
    required_names = extract_identifiers(" ".join([*(names or ()), *(view.select for view in required_views)]))
    # Binding a view binds all that it reads. Only a listing of the catalogue needs that done before the query.
    option = "" if names is None else "WITH (DEFER_BINDING)"
    for name in list_table_names():
        if names is None or name in required_names:
            select = _build_select(name, *snapshot.list_scan_files(name), with_run_id=True)
            connection.execute(f"CREATE VIEW {name} {option} AS {select}")
        if staged is not None and (names is None or f"staged_{name}" in required_names):
            files = [part.file for part in staged if part.table == name]
            select = _build_select(name, [], files, with_run_id=False)
            connection.execute(f"CREATE VIEW staged_{name} {option} AS {select}")
    for view in required_views:
        connection.execute(f"CREATE VIEW {view.name} {option} AS {view.select}")


def open_connection(snapshot: Snapshot) -> DuckDBPyConnection:
    return _open_database(ReadOnlyFiles(snapshot))


@contextmanager
def borrow_connection(snapshot: Snapshot) -> Iterator[DuckDBPyConnection]:
    """Yield a connection in a transaction, which is rolled back so that the next query can reuse the database.

    Opening a database takes longer than a small query.
    """
    try:
        connection, files = _idle_databases.pop()
        files.set_snapshot(snapshot)
    except IndexError:
        connection = _open_database(files := ReadOnlyFiles(snapshot))
    with ExitStack() as stack:
        stack.callback(connection.close)
        connection.execute("BEGIN")
        yield connection
        if files.served_bytes <= _MAX_CACHED_BYTES:
            with suppress(duckdb.Error):  # a result that was not read to its end blocks the connection
                connection.execute("ROLLBACK")
                _idle_databases.append((connection, files))
                stack.pop_all()


def _open_database(files: ReadOnlyFiles) -> DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": tempfile.mktemp(prefix="honspark-"),  # DuckDB creates it only if it spills
        }
    )
    connection.register_filesystem(files)
    connection.execute(f"""
        SET GLOBAL TimeZone = 'UTC';
        SET enable_progress_bar = false;
        SET parquet_metadata_cache = true;
        SET allowed_directories = ['{SCHEME}'];
        SET enable_external_access = false;
        SET lock_configuration = true;
    """)
    return connection


def _build_select(name: str, run_files: list[str], other_files: list[str], with_run_id: bool) -> str:
    """Return a SELECT of the table's columns in order, even if it has no files or older files lack a column."""
    columns = [(field.name, _get_duckdb_type(field.type)) for field in get_table_definition(name).arrow_schema]
    columns += [("run_id", "VARCHAR")] if with_run_id else []
    typed_nulls = ", ".join(f'NULL::{data_type} AS "{column}"' for column, data_type in columns)
    selects = [f"SELECT {typed_nulls} WHERE false"]
    for files, partitioning in (
        (run_files, "hive_types = {run_id: VARCHAR}"),
        (other_files, "hive_partitioning = false"),
    ):
        if files:
            addresses = ", ".join("'" + SCHEME + file.replace("'", "''") + "'" for file in files)
            selects.append(f"SELECT * FROM read_parquet([{addresses}], union_by_name = true, {partitioning})")
    return " UNION ALL BY NAME ".join(selects)


def _get_duckdb_type(data_type: pa.DataType) -> str:
    if pa.types.is_list(data_type):
        return f"{_get_duckdb_type(data_type.value_type)}[]"
    if pa.types.is_struct(data_type):
        return "STRUCT({})".format(", ".join(f'"{field.name}" {_get_duckdb_type(field.type)}' for field in data_type))
    if pa.types.is_timestamp(data_type):
        return "TIMESTAMPTZ"
    return "DATE" if pa.types.is_date(data_type) else str(data_type)
