"""The commit marker: the file with a run's `runs` row, whose footer lists every other file of the run.

honspark reads only listed files, so one atomic write switches it from the old run to the new. Other readers join the
directories on `runs`. While files are being moved, the marker has a name that those readers ignore.
"""

import json
import logging
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from honspark.core.schemas import SCHEMA_VERSION, get_table_definition, list_table_names
from honspark.errors import HonsparkError
from honspark.storage.store import MAX_CONCURRENT_REQUESTS, Store
from honspark.warehouse.parquet import COMPRESSION, deserialize_parquet, serialize_parquet
from honspark.warehouse.staging import StagedPart, compute_cache_key

logger = logging.getLogger(__name__)

COMPACTED_DIRECTORY = "_compacted"
_INDEX_FILE = f"{COMPACTED_DIRECTORY}/_commits"
_VISIBLE_MARKER = "run.parquet"
_HIDDEN_MARKER = "_switching"
SCHEMA_RUN_ID = "-schema"  # not a valid run id
JOURNAL_SCHEMA_FILE = "0-schema.parquet"
_SCHEMA_VERSION_FILE = "_schema_files"


class OutcomeCount(TypedDict):
    outcome: str
    count: int


class RunRow(TypedDict):
    """A row of `runs`, as schemas/runs.toml defines it."""

    run_id: str
    command: str
    started_at: datetime
    finished_at: datetime
    status: str
    model_version: str | None
    schema_version: int
    inputs: int
    pages: int
    sites: int
    errors: int
    counts: list[OutcomeCount]


@dataclass(frozen=True)
class Commit:
    run_id: str
    marker: str
    files: Mapping[str, int] = field(compare=False)  # file name -> row count
    content: bytes = field(repr=False)

    @cached_property
    def key(self) -> str:
        """The marker's name with a checksum, since it is the only file that is rewritten under its name."""
        return f"{self.marker}#{zlib.crc32(self.content):x}"

    def to_row(self) -> RunRow:
        (row,) = deserialize_parquet(self.content).to_pylist()
        return {"run_id": self.run_id} | row


def get_run_directory(table: str, run_id: str) -> str:
    return f"{table}/run_id={run_id}"


def get_file_table(file: str) -> str:
    return file.partition("/")[0]


def get_file_run_id(file: str) -> str:
    return file.split("/")[1].partition("=")[2]


def list_run_ids(store: Store, table: str) -> list[str]:
    prefix = get_run_directory(table, "")
    run_ids = (name.removeprefix(prefix) for name in store.list_directories(table) if name.startswith(prefix))
    return [run_id for run_id in run_ids if run_id != SCHEMA_RUN_ID]


def group_files_by_table(commits: Sequence[Commit]) -> dict[str, dict[str, int]]:
    """Return each table's non-empty files with their row counts. For `runs`, each name is a `Commit.key`."""
    files: defaultdict[str, dict[str, int]] = defaultdict(dict, runs={commit.key: 1 for commit in commits})
    for commit in commits:
        for file, row_count in commit.files.items():
            if row_count:
                files[get_file_table(file)][file] = row_count
    return {table: files[table] for table in list_table_names()}


def read_commits(store: Store) -> list[Commit]:
    """Return every commit, reading only the markers that have changed since the index was written."""
    run_ids, indexed = list_run_ids(store, "runs"), _read_commit_index(store)
    commits = store.map(lambda run_id: indexed.get(run_id) or read_commit(store, run_id), run_ids)
    return [commit for commit in commits if commit]


def write_commit_index(store: Store, commits: Sequence[Commit]) -> None:
    """Store `commits` in one file, each with the version that its marker has."""
    versions = store.get_versions("runs", [commit.marker for commit in commits])
    # The markers are read after their versions were taken, so no version can be that of a later marker.
    unchanged = _read_commit_index(store)
    stored = store.map(lambda run_id: unchanged.get(run_id) or read_commit(store, run_id), [c.run_id for c in commits])
    entries = [
        commit for commit in stored if commit and commit.marker in versions and commit.marker.endswith(_VISIBLE_MARKER)
    ]
    columns = {
        "marker": pa.array([commit.marker for commit in entries], pa.string()),
        "version": pa.array([versions[commit.marker] for commit in entries], pa.string()),
        "files": pa.array([json.dumps(commit.files) for commit in entries], pa.string()),
        "content": pa.array([commit.content for commit in entries], pa.binary()),
    }
    rows, sink = pa.table(columns, metadata={"version": str(SCHEMA_VERSION)}), pa.BufferOutputStream()
    pq.write_table(rows, sink, compression=COMPRESSION, use_dictionary=False, write_statistics=False)
    store.write(_INDEX_FILE, sink.getvalue().to_pybytes(), durable=True)


def count_unindexed_runs(store: Store) -> int:
    """Return the number of run ids that the index lacks, without reading any marker. A replaced run is not counted."""
    run_ids = set(list_run_ids(store, "runs"))
    with suppress(OSError, ValueError, KeyError):
        markers = pq.ParquetFile(pa.BufferReader(store.read(_INDEX_FILE))).read(["marker"], use_threads=False)
        run_ids -= set(map(get_file_run_id, markers["marker"].to_pylist()))
    return len(run_ids)


def _read_commit_index(store: Store) -> dict[str, Commit]:
    """Return, by run id, the indexed commits whose markers are unchanged."""
    with suppress(OSError, ValueError):
        entries = _parse_commit_index(store.read(_INDEX_FILE))
        versions = store.get_versions("runs", [commit.marker for commit, _ in entries]) if entries else {}
        return {commit.run_id: commit for commit, version in entries if versions.get(commit.marker) == version}
    return {}


@lru_cache(maxsize=1)  # each query reads the index, and a command makes several
def _parse_commit_index(index: bytes) -> list[tuple[Commit, str]]:
    """Return each commit in `index`, with the version that its marker had."""
    rows = deserialize_parquet(index)
    if rows.schema.metadata != {b"version": b"%d" % SCHEMA_VERSION}:
        return []
    markers, versions, file_lists, contents = rows.to_pydict().values()
    parsed_lists = json.loads(f"[{','.join(file_lists)}]")  # faster than a call for each run
    commits = map(Commit, map(get_file_run_id, markers), markers, parsed_lists, contents, strict=True)
    return list(zip(commits, versions, strict=True))


def read_commit(store: Store, run_id: str) -> Commit | None:
    # The marker may be renamed between two reads, so each name is tried twice.
    for name in (_HIDDEN_MARKER, _VISIBLE_MARKER) * 2:
        marker = _get_marker_name(run_id, name)
        try:
            return _parse_commit(store, run_id, marker, store.read(marker))
        except FileNotFoundError:
            continue
    return None


def publish_run(store: Store, row: RunRow, parts: Sequence[StagedPart], kept: Mapping[str, int] | None = None) -> None:
    """Commit the run as `parts` plus the published files in `kept`. The caller must hold the run's lock."""
    run_id = row["run_id"]
    targets = {part: f"{get_run_directory(part.table, run_id)}/{part.file.rpartition('/')[2]}" for part in parts}
    files = {**(kept or {}), **{target: part.rows for part, target in targets.items()}}
    logger.debug("Committing run %s with %d files.", run_id, len(files))
    marker = serialize_parquet("runs", [row], {"honspark": json.dumps({"version": SCHEMA_VERSION, "files": files})})

    def publish_part(part: StagedPart) -> None:
        store.flush(part.file)
        store.move(part.file, targets[part])
        store.flush(get_run_directory(part.table, run_id))

    hidden = _get_marker_name(run_id, _HIDDEN_MARKER)
    try:
        if (old := read_commit(store, run_id)) and old.marker != hidden:
            store.move(old.marker, hidden)
        with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as pool:  # on a disk too, since each waits for fsync
            list(pool.map(publish_part, parts))
        store.write(hidden, marker, durable=True)
        store.flush(get_run_directory("runs", run_id))
    finally:
        recover_run(store, run_id)


def withdraw_run(store: Store, run_id: str) -> None:
    for name in (_VISIBLE_MARKER, _HIDDEN_MARKER):
        store.delete(_get_marker_name(run_id, name))
    recover_run(store, run_id)


def recover_run(store: Store, run_id: str) -> None:
    """Complete or roll back a commit: delete the files that the marker does not list, then unhide the marker."""
    for file in list_orphan_files(store, run_id):
        store.delete(file)
    for table in list_table_names():
        if not store.list_files(get_run_directory(table, run_id)):
            store.delete_directory(get_run_directory(table, run_id))
    if (commit := read_commit(store, run_id)) and commit.marker.endswith(_HIDDEN_MARKER):
        store.move(commit.marker, _get_marker_name(run_id, _VISIBLE_MARKER))


def list_orphan_files(store: Store, run_id: str) -> list[str]:
    commit = read_commit(store, run_id)
    listed = {*commit.files, commit.marker} if commit else set()
    return [
        file
        for table in list_table_names()
        for file in store.list_files(get_run_directory(table, run_id))
        if file not in listed
    ]


def _get_marker_name(run_id: str, name: str) -> str:
    return f"{get_run_directory('runs', run_id)}/{name}"


def _parse_commit(store: Store, run_id: str, marker: str, content: bytes) -> Commit:
    try:
        manifest = json.loads(pq.read_schema(pa.BufferReader(content)).metadata[b"honspark"])
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise HonsparkError(
            f"{store.location}/{marker} is damaged or not honspark's. Restore it, or delete it to drop that run."
        ) from error
    if manifest["version"] > SCHEMA_VERSION:
        raise HonsparkError(f"The run {run_id} in {store.location} was written by a newer honspark. Upgrade honspark.")
    return Commit(run_id, marker, manifest["files"], content)


def write_schema_files(store: Store) -> None:
    """Write a Parquet file without rows in each table's directory, unless those for the current definitions exist.

    For readers without honspark, it lets a pattern match a table that has no rows yet. It also sorts first and its
    `run_id` is no number, so readers that infer types get today's columns, and `run_id` as text.
    """
    definitions = list(map(get_table_definition, list_table_names()))
    version = compute_cache_key([(definition.name, definition.columns) for definition in definitions]).encode()
    with suppress(FileNotFoundError):
        if store.read(_SCHEMA_VERSION_FILE) == version:
            return

    def write_schema_file(table: str) -> None:
        is_journal = get_table_definition(table).is_journal
        name = JOURNAL_SCHEMA_FILE if is_journal else f"run_id={SCHEMA_RUN_ID}/schema.parquet"
        store.write(f"{table}/{name}", serialize_parquet(table, []), durable=True)

    store.map(write_schema_file, list_table_names())
    store.write(_SCHEMA_VERSION_FILE, version)
