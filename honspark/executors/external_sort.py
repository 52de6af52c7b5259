"""Sorts any number of rows in a few tens of megabytes, through a temporary file.

DuckDB would do it, but needs more memory than a worker has left once the model is loaded.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RUN_BYTES = 8 << 20  # sorted at a time
BLOCK_ROWS = 128  # read back at a time; a merge holds about one block of each run
BATCH_ROWS = 2048


def coalesce_batches(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Concatenate consecutive batches into non-empty batches of about `size` bytes."""
    pending, pending_bytes = [], 0
    for batch in filter(len, batches):
        pending.append(batch)
        pending_bytes += batch.get_total_buffer_size()
        if pending_bytes >= size:
            joined, pending, pending_bytes = pa.concat_batches(pending), [], 0
            yield joined
    if pending:
        yield pa.concat_batches(pending)


def sort_rows(batches: Iterable[pa.RecordBatch], columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `batches` in ascending order of `columns`, with nulls first."""
    runs = (rows.take(_compute_sort_indices(rows, columns)) for rows in coalesce_batches(batches, RUN_BYTES))
    spill_root = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    with TemporaryDirectory(prefix="honspark-sort-", dir=spill_root) as directory:
        first_rows = _spill_runs(runs, columns, f"{directory}/runs")
        if first_rows is None:
            return
        with pa.OSFile(f"{directory}/runs") as file:
            spilled = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            yield from _merge_blocks(
                map(spilled.get_batch, _compute_sort_indices(first_rows, columns).to_numpy()), columns
            )


def _spill_runs(runs: Iterator[pa.RecordBatch], columns: Sequence[str], path: str) -> pa.Table | None:
    """Write the sorted `runs` to `path` in blocks, and return the key of the first row of each block."""
    first_rows: list[pa.RecordBatch] = []
    with ExitStack() as stack:
        for run in runs:
            if not first_rows:
                writer = stack.enter_context(pa.ipc.new_file(stack.enter_context(pa.OSFile(path, "wb")), run.schema))
            starts = np.arange(0, len(run), BLOCK_ROWS)
            for start in starts:
                writer.write(run.slice(start, BLOCK_ROWS))
            first_rows.append(run.select(columns).take(starts))
    return pa.Table.from_batches(first_rows) if first_rows else None


def _merge_blocks(blocks: Iterable[pa.RecordBatch], columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Merge `blocks`, which are ordered by their first rows. Rows that sort before the latest block are final."""
    pending, new_bytes = [], 0
    for block in blocks:
        pending.append(block)
        new_bytes += block.nbytes
        if new_bytes >= RUN_BYTES // 2:
            rows = pa.concat_batches(pending)
            order = _compute_sort_indices(rows, columns)
            final_count = int(np.argmax(order.to_numpy() == len(rows) - len(block)))
            pending, new_bytes = [rows.take(order[final_count:])], 0
            yield from _take_batches(rows, order[:final_count])
    rows = pa.concat_batches(pending)
    yield from _take_batches(rows, _compute_sort_indices(rows, columns))


def _take_batches(rows: pa.RecordBatch, order: pa.Array) -> Iterator[pa.RecordBatch]:
    return (rows.take(order[start : start + BATCH_ROWS]) for start in range(0, len(order), BATCH_ROWS))


def _compute_sort_indices(rows: pa.RecordBatch | pa.Table, columns: Sequence[str]) -> pa.Array:
    return pc.sort_indices(rows, [(column, "ascending", "at_start") for column in columns])
