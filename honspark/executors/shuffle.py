"""Partitions rows by a key and sorts them, with bounded memory and no Python call per row."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from honspark.executors.engine import Engine, group_by_size
from honspark.executors.external_sort import coalesce_batches, sort_rows

_SCATTER_BYTES = 6 << 20  # buffered before partitioning, so that each partition gets few, large blocks
_BLOCK_BYTES = 64 << 10  # with many partitions, the buffer grows to approach this block size
_TASK_BYTES = 512 << 20
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def shuffle_by_key[Shared, Task, Result](
    engine: Engine,
    sources: Sequence[Task],
    shared: Shared,
    *,
    size_of: Callable[[Task], int],
    read: Callable[[Shared, Task], Iterable[pa.RecordBatch]],
    key: str,
    then_by: Sequence[str] = (),
    consume: Callable[[Shared, Iterator[pa.RecordBatch]], Result],
    label: str,
    cost_factor: int = 1,
) -> list[Result]:
    """Call `consume` on each partition, whose rows are sorted by `key` and `then_by`, with nulls first.

    `size_of` estimates the bytes that `read` yields for a source. `cost_factor` is how many times longer
    `consume` takes for a byte than sorting and writing it, and spreads a small input over more cores.
    """
    size = sum(map(size_of, sources))
    partition_count = engine.compute_partition_count(size, cost_factor)
    tasks = group_by_size(sources, size_of, min(1.25 * size / partition_count, _TASK_BYTES))
    scatter = partial(_scatter_rows, read, key, partition_count)
    gather = partial(_gather_rows, consume, [key, *then_by])
    return engine.shuffle(scatter, gather, tasks, shared, partition_count, label)


def _scatter_rows[Shared, Task](
    read: Callable[[Shared, Task], Iterable[pa.RecordBatch]],
    key: str,
    partition_count: int,
    shared: Shared,
    sources: Sequence[Task],
) -> Iterator[tuple[int, bytes]]:
    buffer_bytes = min(max(partition_count * _BLOCK_BYTES, _SCATTER_BYTES), 5 * _SCATTER_BYTES)
    for rows in coalesce_batches((batch for source in sources for batch in read(shared, source)), buffer_bytes):
        for partition, batch in _partition_rows(rows, key, partition_count):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=_WRITE_OPTIONS) as writer:
                writer.write(batch)
            yield partition, sink.getvalue().to_pybytes()


def _partition_rows(rows: pa.RecordBatch, key: str, partition_count: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    if partition_count == 1:
        yield 0, rows
        return
    keys = rows[key].dictionary_encode(null_encoding="encode")
    # CRC-32 is the same in every process, unlike Python's hash.
    checksums = np.array([zlib.crc32(str(value).encode()) for value in keys.dictionary.to_pylist()], np.int64)
    row_partitions = (checksums % partition_count)[keys.indices.to_numpy()]
    order = np.argsort(row_partitions, kind="stable")
    rows = rows.take(order)
    for partition, start, count in zip(
        *np.unique(row_partitions[order], return_index=True, return_counts=True), strict=True
    ):
        yield int(partition), rows.slice(start, count)


def _gather_rows[Shared, Result](
    consume: Callable[[Shared, Iterator[pa.RecordBatch]], Result],
    columns: Sequence[str],
    shared: Shared,
    blocks: Iterator[bytes],
) -> Result:
    batches = (batch for block in blocks for batch in pa.ipc.open_stream(block, options=_READ_OPTIONS))
    return consume(shared, sort_rows(batches, columns))
