"""The checkpointed map: each split's rows are stored with the run, so that a rerun computes only what is missing."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Protocol, TypedDict

import pyarrow as pa

from honspark import __version__
from honspark.executors.engine import Engine, group_by_size
from honspark.warehouse import StagedPart, Staging, compute_cache_key

MAX_LISTED_ERRORS = 5
TASKS_PER_CORE = 8  # enough for the cores to finish together
_MAX_TASK_BYTES = 128 << 20
_ERRORS_PER_TASK = 1_000_000
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


class ReadStats(Protocol):
    """What a reader reports about one split. The values are final once its batches are exhausted."""

    @property
    def counts(self) -> Counter[str]:
        """Records by outcome."""

    @property
    def errors(self) -> Sequence[tuple[str, str]]:
        """Pairs of source and reason."""

    @property
    def interrupted(self) -> bool:
        """Whether a retry may read more, in which case the result is not reused."""

    @property
    def input_bytes(self) -> int:
        """The size of the split."""


@dataclass(frozen=True)
class Checkpoint:
    """The result of one split. It is small, because it passes through the driver."""

    file: str  # for `read_batches`
    row_bytes: int  # in memory
    counts: dict[str, int]
    error_count: int
    input_bytes: int
    interrupted: bool
    reused: bool = False


class InputSummary(TypedDict):
    """A row of the `inputs` table."""

    source: str
    bytes: int
    pages: int
    errors: int
    reused: bool


@dataclass(frozen=True)
class JobSummary:
    """The counts of a committed run."""

    run_id: str
    engine: str
    inputs: int
    reused: int  # inputs that an earlier attempt had finished
    errors: int
    counts: dict[str, int]  # records by outcome
    first_errors: list[tuple[str, str]]  # source and reason; the `errors` table has them all

    @property
    def complete(self) -> bool:
        return not self.errors


def map_splits[Shared, Split, Result](
    engine: Engine,
    function: Callable[[Shared, Split], Result],
    splits: Sequence[Split],
    shared: Shared,
    label: str,
    *,
    estimate_cost: Callable[[Split], int] = attrgetter("size"),
    min_task_bytes: int = 0,
) -> list[Result]:
    """Call `function(shared, split)` for each split, and keep the order of `splits`.

    Each task takes a share of the remaining cost, so there are few tasks, and yet the cores finish together. On
    several cores the costliest splits start first, since one that started last would leave the other cores idle.
    """
    costs = list(map(estimate_cost, splits))
    order = sorted(range(len(splits)), key=lambda index: -costs[index] if engine.cores > 1 else index)
    tasks: list[list[Split]] = []
    remaining_cost, capacity = sum(costs), 0.0
    for index in order:
        if not tasks or costs[index] > capacity:
            tasks.append([])
            capacity = min(max(remaining_cost / (2 * engine.cores), min_task_bytes), _MAX_TASK_BYTES)
        tasks[-1].append(splits[index])
        remaining_cost, capacity = remaining_cost - costs[index], capacity - costs[index]
    results = chain.from_iterable(engine.map(partial(_run_task, function), tasks, shared, label))
    return [result for _, result in sorted(zip(order, results, strict=True), key=itemgetter(0))]


def load_or_compute(
    staging: Staging, key: object, schema: pa.Schema, compute: Callable[[], tuple[Iterable[pa.RecordBatch], ReadStats]]
) -> Checkpoint:
    """Return the checkpoint that is stored under `key`, or else store what `compute` returns."""
    return load_checkpoint(staging, key) or write_checkpoint(staging, key, schema, *compute())


def load_checkpoint(staging: Staging, key: object) -> Checkpoint | None:
    """Return the checkpoint that is stored under `key`, whose `repr` must change whenever the rows would."""
    if stored := staging.load_checkpoint(_get_checkpoint_name(key)):
        fields, file_size = stored
        if file_size == _get_file_size(staging, fields["file"]):  # a power failure can truncate the file
            return Checkpoint(**fields | {"reused": True})
    return None


def write_checkpoint(
    staging: Staging, key: object, schema: pa.Schema, batches: Iterable[pa.RecordBatch], stats: ReadStats
) -> Checkpoint:
    """Store `batches` and `stats` under `key`. If the reading was interrupted, `load_checkpoint` does not find them."""
    file, row_bytes = write_batches(staging, schema, batches)
    if stats.errors:
        staging.save_checkpoint(f"{file}-errors", stats.errors)
    checkpoint = Checkpoint(
        file, row_bytes, dict(+stats.counts), len(stats.errors), stats.input_bytes, stats.interrupted
    )
    if not stats.interrupted:
        staging.save_checkpoint(_get_checkpoint_name(key), [asdict(checkpoint), _get_file_size(staging, file)])
    return checkpoint


def write_batches(staging: Staging, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> tuple[str, int]:
    """Store `batches` under a name that no other attempt shares. Return the name and their in-memory size in bytes."""
    file, row_bytes = secrets.token_hex(12), 0
    with (
        staging.store.create(_get_path(staging, file)) as sink,
        pa.ipc.new_stream(sink, schema, options=_WRITE_OPTIONS) as writer,
    ):
        for batch in batches:
            writer.write(batch)
            row_bytes += batch.nbytes
    return file, row_bytes


def read_batches(staging: Staging, file: str) -> Iterator[pa.RecordBatch]:
    """Yield the batches that `write_batches` stored as `file`."""
    with staging.store.open(_get_path(staging, file)) as source:
        yield from pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False))


def iter_errors(staging: Staging, checkpoints: Iterable[Checkpoint]) -> Iterator[tuple[str, str]]:
    """Yield the source and reason of each error."""
    for checkpoint in checkpoints:
        if checkpoint.error_count:
            yield from map(tuple, staging.load_checkpoint(f"{checkpoint.file}-errors"))


def list_first_errors(staging: Staging, checkpoints: Iterable[Checkpoint]) -> list[tuple[str, str]]:
    """Return the errors that a summary shows."""
    return list(islice(iter_errors(staging, checkpoints), MAX_LISTED_ERRORS))


def write_errors(engine: Engine, staging: Staging, checkpoints: Iterable[Checkpoint]) -> list[StagedPart]:
    """Write the `errors` table on the executors."""
    failed = (checkpoint for checkpoint in checkpoints if checkpoint.error_count)
    tasks = group_by_size(failed, lambda checkpoint: checkpoint.error_count, _ERRORS_PER_TASK)
    return [part for parts in engine.map(_write_error_rows, tasks, staging, "Listing errors") for part in parts]


def build_input_rows(sources: Iterable[str], checkpoints: Iterable[Checkpoint], outcome: str) -> list[InputSummary]:
    """Sum the checkpoints by their source. The column `pages` counts the records with `outcome`."""
    rows: dict[str, InputSummary] = {}
    for source, checkpoint in zip(sources, checkpoints, strict=True):
        row = rows.setdefault(source, InputSummary(source=source, bytes=0, pages=0, errors=0, reused=True))
        row["bytes"] += checkpoint.input_bytes
        row["pages"] += checkpoint.counts.get(outcome, 0)
        row["errors"] += checkpoint.error_count
        row["reused"] &= checkpoint.reused
    return list(rows.values())


def _run_task[Shared, Split, Result](
    function: Callable[[Shared, Split], Result], shared: Shared, splits: Sequence[Split]
) -> list[Result]:
    return [function(shared, split) for split in splits]


def _write_error_rows(staging: Staging, checkpoints: Sequence[Checkpoint]) -> list[StagedPart]:
    rows = ({"source": source, "reason": reason} for source, reason in iter_errors(staging, checkpoints))
    return staging.write_rows("errors", rows)


def _get_checkpoint_name(key: object) -> str:
    return compute_cache_key("checkpoint", key, __version__)


def _get_path(staging: Staging, file: str) -> str:
    return f"{staging.checkpoint_directory}/{file}.arrows"


def _get_file_size(staging: Staging, file: str) -> int | None:
    return staging.store.get_file_info(_get_path(staging, file)).size
