"""A run's uncommitted Parquet files and its checkpoints, outside the table directories."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from honspark.core.schemas import SCHEMA_VERSION
from honspark.storage.store import Store
from honspark.warehouse.parquet import COMPRESSION, TableRows, conform_rows

STAGING_DIRECTORY = "_staging"
_ROW_GROUP_BYTES = 8 << 20  # in memory, which bounds what a writer holds
_ROW_GROUP_ROWS = 32_768  # few enough that looking up one site reads little
_FILE_BYTES = 256 << 20


class StagedPart(NamedTuple):
    """One staged Parquet file. Only the parts that a run is given are published, so a retried task adds no rows."""

    table: str
    file: str
    rows: int


def compute_cache_key(*inputs: object) -> str:
    return hashlib.sha256(repr((SCHEMA_VERSION, *inputs)).encode()).hexdigest()[:32]


def list_staged_run_ids(store: Store) -> list[str]:
    return [name.removeprefix(f"{STAGING_DIRECTORY}/") for name in store.list_directories(STAGING_DIRECTORY)]


@dataclass(frozen=True)
class Staging:
    """The staging directory of one run. It is picklable, so that executors write their own files."""

    store: Store
    run_id: str

    @property
    def directory(self) -> str:
        return f"{STAGING_DIRECTORY}/{self.run_id}"

    @property
    def command_file(self) -> str:
        """The file that names the command that owns the run id before the run is committed."""
        return f"{self.directory}/command"

    @property
    def parts_directory(self) -> str:
        return f"{self.directory}/parts"

    @property
    def checkpoint_directory(self) -> str:
        """The directory that outlives a killed or incomplete run, so that the same run id resumes."""
        return f"{self.directory}/steps"

    def write_rows(self, table: str, rows: TableRows) -> list[StagedPart]:
        with self.open_writer(table) as writer:
            writer.write(rows)
        return writer.parts

    @contextmanager
    def open_writer(self, table: str) -> Iterator[PartWriter]:
        with ExitStack() as exit_stack:
            writer = PartWriter(self, table, exit_stack)
            yield writer
            writer.finish()

    def load_checkpoint(self, key: str) -> Any:
        """Return what `save_checkpoint` stored under `key`, or None."""
        try:
            return json.loads(self.store.read(f"{self.checkpoint_directory}/{key}.json"))
        except FileNotFoundError, ValueError:
            return None

    def save_checkpoint(self, key: str, value: object) -> None:
        self.store.write(f"{self.checkpoint_directory}/{key}.json", json.dumps(value).encode())

    def load_or_compute[Value](self, key: str, compute: Callable[[], Value]) -> Value:
        """Call `compute` once per run id, and checkpoint its JSON result. It must not name staged parts."""
        value = self.load_checkpoint(key)
        if value is None:
            value = compute()
            self.save_checkpoint(key, value)
        return value


class PartWriter:
    """Buffers small batches into row groups and files. Without rows, it writes one empty file."""

    def __init__(self, staging: Staging, table: str, exit_stack: ExitStack) -> None:
        self.parts: list[StagedPart] = []
        self._staging, self._table, self._exit_stack = staging, table, exit_stack
        self._buffer: list[pa.Table] = []
        self._buffered_bytes = 0
        self._sink: pa.NativeFile = None
        self._parquet: pq.ParquetWriter = None

    def write(self, rows: TableRows) -> None:
        for chunk in conform_rows(self._table, rows):
            self._buffer.append(chunk)
            self._buffered_bytes += chunk.nbytes
            if self._buffered_bytes >= _ROW_GROUP_BYTES:
                self._write_row_group()

    def finish(self) -> None:
        if not self._buffer and not self.parts:
            self.write([])
        if self._buffer:
            self._write_row_group()

    def _write_row_group(self) -> None:
        group = pa.concat_tables(self._buffer)
        self._buffer, self._buffered_bytes = [], 0
        if not self.parts or self._sink.tell() >= _FILE_BYTES:
            self._start_file(group.schema)
        self._parquet.write_table(group, _ROW_GROUP_ROWS)
        self.parts[-1] = self.parts[-1]._replace(rows=self.parts[-1].rows + len(group))

    def _start_file(self, schema: pa.Schema) -> None:
        self._exit_stack.close()
        name = f"{self._staging.parts_directory}/{self._table}-{secrets.token_hex(8)}.parquet"
        self._sink = self._exit_stack.enter_context(self._staging.store.create(name))
        self._parquet = self._exit_stack.enter_context(pq.ParquetWriter(self._sink, schema, compression=COMPRESSION))
        self.parts.append(StagedPart(self._table, name, 0))
