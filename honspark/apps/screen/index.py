"""Runs a query on the columnar index, and groups the records that it finds by the WARC file that holds them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from honspark.apps.screen.index_query import MATCH_SCHEMA, IndexQuery
from honspark.errors import HonsparkError
from honspark.executors import Engine, shuffle_by_key
from honspark.executors.checkpoint import Checkpoint, load_or_compute, read_batches, write_batches
from honspark.pipeline.read import Split
from honspark.pipeline.read.captures import SplitStats
from honspark.pipeline.read.inputs import FileKind, find_sources, get_base_path
from honspark.pipeline.read.splits import RecordLocation
from honspark.settings import Settings
from honspark.storage.files import describe_error, locate_source, open_source
from honspark.storage.sources import RetryPolicy, Source
from honspark.warehouse import Staging, compute_cache_key

_INDEX_FILES = FileKind("Parquet", re.compile(r"\.parquet$", re.IGNORECASE))
_OTHER_SUBSETS = re.compile(r"/subset=(?!warc/)")  # robots.txt files and failed fetches


@dataclass(frozen=True)
class IndexedRecords:
    """The matching records of one WARC file. Their locations are staged, so the driver never holds them."""

    path: str
    size: int
    key: str
    locations_file: str  # for `read_batches`
    retry_policy: RetryPolicy

    @property
    def source(self) -> Source:
        return locate_source(self.path, self.retry_policy)

    def load_split(self, staging: Staging) -> Split:
        (batch,) = read_batches(staging, self.locations_file)
        locations = map(RecordLocation, batch["offset"].to_pylist(), batch["length"].to_pylist(), strict=True)
        return Split(self.source, 0, 0, tuple(locations))


class _IndexSearchJob(NamedTuple):
    staging: Staging
    query: IndexQuery
    base: str
    retry_policy: RetryPolicy


def find_indexes(query: IndexQuery, settings: Settings) -> list[Source]:
    sources = find_sources(query.indexes, settings, _INDEX_FILES)
    return [source for source in sources if not _OTHER_SUBSETS.search(source.path)] or sources


def look_up_records(
    engine: Engine, staging: Staging, query: IndexQuery, indexes: Sequence[Source], settings: Settings
) -> list[IndexedRecords | Split]:
    """Return the records that match `query`. An unreadable index file becomes a split that reports the error."""
    job = _IndexSearchJob(staging, query, get_base_path(indexes[0].path, settings), RetryPolicy.from_settings(settings))
    results = engine.map(_search_file, indexes, job, "Searching the index")
    partitions = shuffle_by_key(
        engine,
        [result for result in results if isinstance(result, Checkpoint) and result.row_bytes],
        job,
        size_of=attrgetter("row_bytes"),
        read=lambda job, checkpoint: read_batches(job.staging, checkpoint.file),
        key="warc_filename",
        then_by=("warc_record_offset",),
        consume=_group_by_file,
        label="Grouping by file",
    )
    records = sorted(chain.from_iterable(partitions), key=attrgetter("path"))
    return [*records, *(result for result in results if isinstance(result, Split))]


def _search_file(job: _IndexSearchJob, index: Source) -> Checkpoint | Split:
    def iter_matches() -> Iterator[pa.RecordBatch]:
        with open_source(index) as file:
            yield from filter(len, job.query.iter_matches(file))

    try:
        return load_or_compute(
            job.staging, (index, job.query), MATCH_SCHEMA, lambda: (iter_matches(), SplitStats(index.size))
        )
    except (HonsparkError, OSError, pa.ArrowException) as error:
        reason = describe_error(error).splitlines()[0].rstrip(".")
        return Split(replace(index, error=f"this index file cannot be read: {reason}"), 0, 0)


def _group_by_file(job: _IndexSearchJob, batches: Iterator[pa.RecordBatch]) -> list[IndexedRecords]:
    records = []
    for name, groups in groupby(_iter_file_locations(batches), key=itemgetter(0)):
        path, locations = f"{job.base}/{name.lstrip('/')}", np.concatenate([locations for _, locations in groups])
        batch = pa.record_batch(list(locations.T), names=RecordLocation._fields)
        file, _ = write_batches(job.staging, batch.schema, [batch])
        key = compute_cache_key(path, sha256(locations.tobytes()).hexdigest())
        records.append(IndexedRecords(path, int(locations[:, 1].sum()), key, file, job.retry_policy))
    return records


def _iter_file_locations(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each file name of each batch with its offsets and lengths, of shape (record count, 2)."""
    for batch in filter(len, batches):
        names = batch["warc_filename"].dictionary_encode()
        locations = np.column_stack([column.to_numpy() for column in batch.columns[1:]])
        starts = np.flatnonzero(np.diff(names.indices.to_numpy())) + 1
        yield from zip(names.dictionary.to_pylist(), np.split(locations, starts), strict=True)
