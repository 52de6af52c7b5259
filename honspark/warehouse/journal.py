"""Rows that belong to no run, such as reviews. Each append is one file in the table's own directory.

Many small files slow every query, so they are compacted. A compacted file names the files that it replaces,
and readers skip those until they have been deleted.
"""

import json
import secrets
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow.parquet as pq

from honspark.storage.store import Store
from honspark.warehouse.commits import JOURNAL_SCHEMA_FILE
from honspark.warehouse.parquet import TableRows, deserialize_parquet, serialize_parquet

COMPACTION_FILE_COUNT = 50
_COMPACTED_SUFFIX = "-merged.parquet"


def append_rows(store: Store, table: str, rows: TableRows) -> None:
    _write_file(store, table, ".parquet", serialize_parquet(table, rows))
    if len(_list_files(store, table)) >= COMPACTION_FILE_COUNT:
        with suppress(OSError), store.try_lock(table) as is_acquired:  # the rows are already durable
            if is_acquired:
                _compact_files(store, table)


def list_current_files(store: Store, table: str) -> list[str]:
    """Return the files that together hold each appended row once."""
    while files := _list_files(store, table):
        with suppress(FileNotFoundError):
            replaced = _read_replaced_files(store, files)
            # A listing during a compaction can miss both the old files and the new one, so list again.
            relisted = set(_list_files(store, table))
            if set(files) <= relisted and not any(file.endswith(_COMPACTED_SUFFIX) for file in relisted - set(files)):
                return [file for file in files if file not in replaced]
    return []


def _compact_files(store: Store, table: str) -> None:
    files = list_current_files(store, table)
    # Delete what a killed compaction left, while a file still records that it was replaced.
    for file in _read_replaced_files(store, files):
        store.delete(file)
    rows = [deserialize_parquet(store.read(file)) for file in files]
    _write_file(store, table, _COMPACTED_SUFFIX, serialize_parquet(table, rows, {"replaces": json.dumps(files)}))
    for file in files:
        store.delete(file)


def _write_file(store: Store, table: str, suffix: str, content: bytes) -> None:
    store.write(f"{table}/{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}{suffix}", content, durable=True)
    store.flush(table)


def _list_files(store: Store, table: str) -> list[str]:
    files = store.list_files(table, recursive=False)
    return [file for file in files if file.endswith(".parquet") and not file.endswith(JOURNAL_SCHEMA_FILE)]


def _read_replaced_files(store: Store, files: list[str]) -> set[str]:
    """Return the names that the compacted files among `files` replace."""
    replaced = set()
    for name in files:
        if name.endswith(_COMPACTED_SUFFIX):
            with store.open(name) as file:
                replaced.update(json.loads(pq.read_schema(file).metadata[b"replaces"]))
    return replaced
