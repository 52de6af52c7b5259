"""A run writes tables to its staging directory, and publishes them atomically."""

import re
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import pyarrow as pa

from honspark.core.schemas import SCHEMA_VERSION
from honspark.errors import HonsparkError, UsageError
from honspark.storage.store import Store
from honspark.warehouse import commits
from honspark.warehouse.commits import write_schema_files
from honspark.warehouse.compaction import compact_runs
from honspark.warehouse.crawls import register_warehouse
from honspark.warehouse.parquet import TableRows, conform_rows, deserialize_parquet
from honspark.warehouse.staging import StagedPart, Staging, list_staged_run_ids

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from honspark.warehouse.sql import Parameters
    from honspark.warehouse.warehouse import Warehouse

# A directory called run_id=null reads back as no id at all.
_RUN_ID = re.compile(r"(?!null$)[a-z0-9][a-z0-9._-]{0,127}", re.IGNORECASE | re.ASCII)
# These reuse the archives in crawls/RUN_ID, and overwrite those of failed crawls.
_COMMANDS_THAT_RESUME_CRAWLS = ("watch", "screen")


class Run:
    def __init__(self, warehouse: Warehouse, command: str, staging: Staging) -> None:
        self.warehouse, self.command, self.staging = warehouse, command, staging
        self.id = staging.run_id
        self.started_at = datetime.now(UTC)
        self.counts: Counter[str] = Counter()
        self.model_version: str | None = None
        self.status: str | None = None  # set by the commit
        self.parts: list[StagedPart] = []
        self._stages: dict[str, tuple[set[StagedPart], Counter[str]]] = {}

    def write_rows(self, table: str, rows: TableRows) -> None:
        self.add_parts(self.staging.write_rows(table, rows))

    def add_parts(self, parts: Iterable[StagedPart]) -> None:
        self.parts += parts

    def replace_stage(self, stage: str, parts: Iterable[StagedPart], counts: Counter[str]) -> None:
        """Add `parts` and `counts`, and drop those of an earlier call with the same `stage`."""
        old_parts, old_counts = self._stages.get(stage, (set(), Counter()))
        new_parts = list(parts)
        self.parts = [part for part in self.parts if part not in old_parts] + new_parts
        self.counts.subtract(old_counts)
        self.counts.update(counts)
        self._stages[stage] = set(new_parts), counts

    def clear_table(self, table: str) -> None:
        self.parts = [part for part in self.parts if part.table != table]

    def count_rows(self, table: str) -> int:
        return sum(part.rows for part in self.parts if part.table == table)

    def read_table(self, table: str) -> pa.Table:
        """Return the rows that this run has written to `table`."""
        files = (self.staging.store.read(part.file) for part in self.parts if part.table == table)
        return pa.concat_tables(conform_rows(table, map(deserialize_parquet, files)))

    def query(self, statement: str, parameters: Parameters = ()) -> pa.Table:
        """Call `Warehouse.query`, with this run's rows available as `staged_<table>`."""
        return self.warehouse.query(statement, parameters, staged=self.parts)

    def connect(self, names: Collection[str] | None = None) -> DuckDBPyConnection:
        return self.warehouse.connect(names, staged=self.parts)

    def commit(self) -> commits.RunRow:
        """Publish the parts, and return the row that was added to `runs`."""
        if not any(part.table == "errors" for part in self.parts):
            self.write_rows("errors", [])  # so that errors/run_id=ID can always be read
        row: commits.RunRow = {
            "run_id": self.id,
            "command": self.command,
            "started_at": self.started_at,
            "finished_at": datetime.now(UTC),
            "status": "incomplete" if self.count_rows("errors") else "complete",
            "model_version": self.model_version,
            "schema_version": SCHEMA_VERSION,
            "inputs": self.count_rows("inputs"),
            "pages": self.count_rows("page_scores"),
            "sites": self.count_rows("sites"),
            "errors": self.count_rows("errors"),
            "counts": [{"outcome": outcome, "count": count} for outcome, count in sorted(self.counts.items())],
        }
        store = self.staging.store
        write_schema_files(store)
        register_warehouse(store)
        store.verify_lock(self.staging.directory)
        commits.publish_run(store, row, self._select_parts_to_publish())
        self.status = row["status"]
        compact_runs(store)
        return row

    def _select_parts_to_publish(self) -> list[StagedPart]:
        """Return the parts with rows, and one empty part for each table without any."""
        empty = {part.table: part for part in self.parts if not part.rows}
        filled = [part for part in self.parts if part.rows]
        return filled + [part for table, part in empty.items() if not self.count_rows(table)]


@contextmanager
def begin_run(warehouse: Warehouse, command: str, run_id: str | None, resume_key: str | None) -> Iterator[Run]:
    if run_id is not None and not _RUN_ID.fullmatch(run_id):
        raise UsageError(f"{run_id!r} cannot be a run id. Use up to 128 letters, digits, dots, dashes and underscores.")
    store = warehouse.store
    suffix = f"-{resume_key[:8]}" if resume_key else ""
    new_id = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}{suffix}"
    # S3 cannot rename a directory of checkpoints, so there the new attempt takes over the id of the stopped one.
    stopped_ids = _list_stopped_run_ids(store, suffix) if resume_key and not run_id and not store.is_local else []
    with ExitStack() as stack:
        for candidate_id in (*stopped_ids, run_id or new_id):
            staging = Staging(store, candidate_id)
            if stack.enter_context(store.try_lock(staging.directory)):
                break
        else:
            raise HonsparkError(f"The run {run_id} is being written by another process. Wait, or use another --run-id.")
        if run_id is not None and (conflict := _find_run_id_conflict(staging, command)):
            if store.list_files(staging.directory) == [f"{staging.directory}/.lock"]:
                store.delete_directory(staging.directory)
            raise UsageError(f"The run id {run_id} {conflict}. Give `honspark {command}` another --run-id.")
        run = Run(warehouse, command, staging)
        try:
            store.write(staging.command_file, command.encode())
            if resume_key and not run_id and store.is_local:
                _inherit_checkpoints(staging, suffix)
            yield run
        finally:
            _clean_staging(run, is_named=run_id is not None)


def _find_run_id_conflict(staging: Staging, command: str) -> str | None:
    """Return why `command` must not use `staging.run_id`, or None. Only the same command resumes or replaces a run."""
    store = staging.store
    if commit := commits.read_commit(store, staging.run_id):
        owner = commit.to_row()["command"]
        return None if owner == command else f"belongs to a run of `honspark {owner}`"
    with suppress(FileNotFoundError):
        owner = store.read(staging.command_file).decode() or command  # empty after a power failure
        return None if owner == command else f"belongs to an unfinished run of `honspark {owner}`"
    crawl_directory = f"crawls/{staging.run_id}"
    if (
        command in _COMMANDS_THAT_RESUME_CRAWLS
        and store.list_files(crawl_directory)
        and not store.list_files(staging.checkpoint_directory)
    ):
        return f"names {crawl_directory}, which holds the archives of a pruned or interrupted run"
    return None


def _list_stopped_run_ids(store: Store, suffix: str) -> list[str]:
    """Return the ids that end with `suffix` and have checkpoints, latest first. Their runs may still be alive."""
    run_ids = [run_id for run_id in reversed(list_staged_run_ids(store)) if run_id.endswith(suffix)]
    return [run_id for run_id in run_ids if store.list_directories(Staging(store, run_id).directory)]


def _inherit_checkpoints(staging: Staging, suffix: str) -> None:
    """Take over the checkpoints of the latest killed or incomplete run whose id ends with `suffix`."""
    store = staging.store
    for run_id in _list_stopped_run_ids(store, suffix):
        earlier = Staging(store, run_id)
        if earlier == staging:
            continue
        with store.try_lock(earlier.directory) as is_acquired:
            if not is_acquired:
                continue
            commits.recover_run(store, earlier.run_id)
            if store.list_files(earlier.checkpoint_directory) and not store.list_files(staging.checkpoint_directory):
                store.move(earlier.checkpoint_directory, staging.checkpoint_directory)
            store.delete_directory(earlier.directory)


def _clean_staging(run: Run, is_named: bool) -> None:
    """Delete the staging directory, but keep the checkpoints of a run that can be resumed."""
    store, staging = run.staging.store, run.staging
    store.verify_lock(staging.directory)  # else the directory belongs to another process now
    is_resumable = is_named or run.status != "complete"
    store.delete_directory(
        staging.parts_directory
        if is_resumable and store.list_files(staging.checkpoint_directory)
        else staging.directory
    )
