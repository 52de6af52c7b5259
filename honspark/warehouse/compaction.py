"""Compacted copies of the runs' small files, so that a query opens one file for each table and not one for each run.

The runs' own files stay, since their directories define the runs. Each copy lists the files that it holds, and no file
is rewritten under its name, so an outdated copy is only slower. Writers therefore need no lock.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from honspark.errors import HonsparkError
from honspark.storage.store import Store
from honspark.warehouse.commits import (
    COMPACTED_DIRECTORY,
    Commit,
    count_unindexed_runs,
    get_file_run_id,
    group_files_by_table,
    read_commits,
    write_commit_index,
)
from honspark.warehouse.parquet import COMPRESSION, deserialize_parquet

logger = logging.getLogger(__name__)

COMPACTION_RUN_COUNT = 8
_MAX_FILE_ROWS = 2000
_MAX_TABLE_ROWS = 500_000


class CompactedFile(NamedTuple):
    """The rows of `files`, in that order, as Parquet with the column `run_id`."""

    files: Mapping[str, int]  # key from `group_files_by_table` -> row count
    content: bytes


def compact_runs(store: Store, min_new_run_count: int = COMPACTION_RUN_COUNT) -> None:
    """Rewrite the copies if they lack `min_new_run_count` or more runs. A failure only leaves them outdated."""
    try:
        if count_unindexed_runs(store) < min_new_run_count:
            return
        commits = read_commits(store)
        for table, files in group_files_by_table(commits).items():
            _compact_table(store, commits, table, select_small_files(files, _MAX_FILE_ROWS, _MAX_TABLE_ROWS))
        write_commit_index(store, commits)
    except (OSError, HonsparkError) as error:
        logger.debug("The small files were not compacted: %s", error)


def read_compacted_file(store: Store, table: str) -> CompactedFile:
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = store.read(_get_file_name(table))
        return CompactedFile(json.loads(pq.read_metadata(pa.BufferReader(content)).metadata[b"files"]), content)
    return CompactedFile({}, b"")


def concatenate_files(
    store: Store, commits: Sequence[Commit], table: str, files: Mapping[str, int], compacted: CompactedFile
) -> CompactedFile:
    """Return the rows of `files`, taking from `compacted` those that it holds."""
    markers = {commit.key: commit.content for commit in commits}  # these may since have changed

    def read_rows(file: str) -> pa.Table:
        try:
            return deserialize_parquet(markers.get(file) or store.read(file))
        except (OSError, ValueError) as error:
            raise HonsparkError(
                f"{store.location}/{file} cannot be read. Restore it, or run its run id again."
            ) from error

    old_files = {file: row_count for file, row_count in compacted.files.items() if file in files}
    new_files = {file: row_count for file, row_count in files.items() if file not in old_files}
    tables = store.map(read_rows, new_files)
    if old_files:
        mask = [file in files for file, row_count in compacted.files.items() for _ in range(row_count)]
        tables.insert(0, deserialize_parquet(compacted.content).drop_columns("run_id").filter(mask))
    ordered_files = old_files | new_files
    run_ids = [run_id for file, row_count in ordered_files.items() for run_id in [get_file_run_id(file)] * row_count]
    rows = pa.concat_tables(tables, promote_options="permissive").append_column("run_id", [run_ids])
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, rows.schema.remove_metadata(), compression=COMPRESSION) as writer:
        writer.write_table(rows.combine_chunks())
        writer.add_key_value_metadata({"files": json.dumps(ordered_files)})
    return CompactedFile(ordered_files, sink.getvalue().to_pybytes())


def select_small_files(files: Mapping[str, int], max_file_rows: int, max_total_rows: int) -> dict[str, int]:
    selected, total_rows = {}, 0
    for file, row_count in files.items():
        if row_count <= max_file_rows and total_rows + row_count <= max_total_rows:
            selected[file] = row_count
            total_rows += row_count
    return selected


def _compact_table(store: Store, commits: Sequence[Commit], table: str, files: Mapping[str, int]) -> None:
    compacted = read_compacted_file(store, table)
    if files == compacted.files:
        return
    if files:
        content = concatenate_files(store, commits, table, files, compacted).content
        store.write(_get_file_name(table), content, durable=True)
    else:
        store.delete(_get_file_name(table))


def _get_file_name(table: str) -> str:
    return f"{COMPACTED_DIRECTORY}/{table}"  # without a suffix, so that no pattern for Parquet files matches it
