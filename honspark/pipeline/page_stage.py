"""The first stage: scores the pages of a split, and checkpoints their rows."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, batched, pairwise
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from honspark.core.schemas import PAGE_ROW_SCHEMA
from honspark.executors.checkpoint import Checkpoint, ReadStats, load_checkpoint, write_checkpoint
from honspark.executors.external_sort import coalesce_batches
from honspark.pipeline.failed_requests import build_failure_rows
from honspark.pipeline.read import ReadFailure, SplitReader
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.pages import score_pages
from honspark.pipeline.score_cache import PageRowCache
from honspark.warehouse import Staging

_BATCHES_PER_WRITE = 16  # compressing a batch has a cost per column, however few its rows
_SHARED_BATCH_BYTES = 8 << 20


class ScoringInput(Protocol):
    """The interface of `Split`. `key` changes whenever the content does."""

    @property
    def path(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def key(self) -> str: ...


class PageReader(ReadStats, Protocol):
    """The interface of `SplitReader`."""

    @property
    def errors(self) -> list[ReadFailure]: ...
    def __iter__(self) -> Iterator[pa.RecordBatch]: ...


@dataclass(frozen=True)
class ScoringJob[Input: ScoringInput]:
    """The state that the executors share."""

    staging: Staging
    model: DetectorModel
    read: Callable[[Input], PageReader]
    options: str
    cache_rows: bool = False  # for inputs that are one crawl of one site each


def score_split_group[Input: ScoringInput](job: ScoringJob[Input], splits: Sequence[Input]) -> list[Checkpoint]:
    """Return a checkpoint of `PAGE_ROW_SCHEMA` rows for each of `splits`, scoring those that no earlier attempt did.

    Several `splits` must be small, since their rows are held in memory together.
    """
    keys = [(split.key, job.model.version, job.options) for split in splits]
    checkpoints = {
        index: checkpoint for index, key in enumerate(keys) if (checkpoint := load_checkpoint(job.staging, key))
    }
    readers = {index: job.read(split) for index, split in enumerate(splits) if index not in checkpoints}
    row_streams: Iterable[Iterable[pa.RecordBatch]]
    if job.cache_rows:
        row_streams = (_score_with_cache(job, reader, splits[index].path) for index, reader in readers.items())
    elif len(readers) > 1:
        row_streams = _score_in_shared_batches(job.model, list(readers.values()))
    else:
        row_streams = (map(partial(score_pages, job.model), reader) for reader in readers.values())
    for (index, reader), rows in zip(readers.items(), row_streams, strict=True):
        stored_rows = _iter_stored_rows(rows, reader, job.staging.store.location)
        checkpoints[index] = write_checkpoint(job.staging, keys[index], PAGE_ROW_SCHEMA, stored_rows, reader)
    return [checkpoints[index] for index in range(len(splits))]


def get_stored_path(path: str, warehouse: str) -> str:
    """Return `path` relative to `warehouse` if it lies inside, so that the warehouse can be moved."""
    real = path if "://" in path else os.path.realpath(path)
    if "://" not in warehouse and real.startswith(crawls := os.path.realpath(f"{warehouse}/crawls") + "/"):
        return f"crawls/{real.removeprefix(crawls)}"  # crawls/ may be a symbolic link
    return real.removeprefix(f"{warehouse}/") if real.startswith(f"{warehouse}/") else path


def _score_with_cache(job: ScoringJob, reader: PageReader, path: str) -> Iterator[pa.RecordBatch]:
    cache = PageRowCache(job.staging.store, job.model, path)
    yield from map(cache.score_pages, reader)
    cache.save()


def _score_in_shared_batches(model: DetectorModel, readers: Sequence[PageReader]) -> list[list[pa.RecordBatch]]:
    """Return the rows of each of `readers`. They share batches, since each batch costs as much as ten pages."""
    row_counts = [0] * len(readers)

    def iter_pages() -> Iterator[pa.RecordBatch]:
        for index, reader in enumerate(readers):
            for pages in reader:
                row_counts[index] += len(pages)
                yield pa.concat_batches([pages])  # a copy, which releases the reader's far larger buffer

    batches = [score_pages(model, pages) for pages in coalesce_batches(iter_pages(), _SHARED_BATCH_BYTES)]
    rows = pa.Table.from_batches(batches, PAGE_ROW_SCHEMA)
    return [rows[start:end].to_batches() for start, end in pairwise(accumulate(row_counts, initial=0))]


def _iter_stored_rows(scored: Iterable[pa.RecordBatch], reader: PageReader, warehouse: str) -> Iterator[pa.RecordBatch]:
    """Yield the `scored` rows and the failed requests of `reader`, and add the unreadable pages to its errors."""
    unreadable_urls = []
    for batches in batched(filter(len, scored), _BATCHES_PER_WRITE, strict=False):
        rows = pa.concat_batches(batches)
        unreadable_urls += rows["url"].filter(pc.equal(rows["problem"], "unreadable")).to_pylist()
        yield _set_stored_paths(rows, warehouse)
    if isinstance(reader, SplitReader) and reader.failed_requests:
        yield build_failure_rows(reader.failed_requests)
    reader.errors.extend(ReadFailure(url, "its HTML could not be read") for url in unreadable_urls)


def _set_stored_paths(rows: pa.RecordBatch, warehouse: str) -> pa.RecordBatch:
    paths = rows["warc_path"].dictionary_encode()
    stored = pa.array([get_stored_path(path, warehouse) for path in paths.dictionary.to_pylist()], pa.string())
    return rows.set_column(rows.schema.get_field_index("warc_path"), "warc_path", stored.take(paths.indices))
