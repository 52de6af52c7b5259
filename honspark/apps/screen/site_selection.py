"""Between the passes: sums each site's scan rows from all files, and selects the health sites."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
import pyarrow as pa

from honspark.apps.screen.filter.model import is_health_site
from honspark.apps.screen.scan import ScanJob
from honspark.executors import Engine, shuffle_by_key
from honspark.executors.checkpoint import Checkpoint, read_batches
from honspark.executors.engine import InlineEngine
from honspark.pipeline.extract.kernels import Ints

_MAX_INLINE_BYTES = 2 << 20  # 50,000 pages, which the driver sums faster than Spark starts two stages
_TOTALS = pa.schema({"site": pa.int64(), "health": pa.float64(), "weight": pa.float64()})


def select_health_sites(engine: Engine, job: ScanJob, checkpoints: Sequence[Checkpoint]) -> tuple[Ints, int]:
    """Return the sorted hashes of the health sites, and the number of sites scanned."""
    partitions = shuffle_by_key(
        InlineEngine() if sum(checkpoint.row_bytes for checkpoint in checkpoints) < _MAX_INLINE_BYTES else engine,
        [checkpoint for checkpoint in checkpoints if checkpoint.row_bytes],
        job,
        size_of=attrgetter("row_bytes"),
        read=_read_totals,
        key="site",
        then_by=("health", "weight"),  # so that the sums round alike on every engine
        consume=_select_partition_sites,
        label="Selecting sites",
    )
    site_hashes, site_counts = zip(*partitions, strict=True)
    return np.sort(np.concatenate(site_hashes)), sum(site_counts)


def _read_totals(job: ScanJob, checkpoint: Checkpoint) -> Iterator[pa.RecordBatch]:
    return (_sum_by_site(batch.sort_by("site")) for batch in read_batches(job.staging, checkpoint.file))


def _select_partition_sites(_: ScanJob, batches: Iterator[pa.RecordBatch]) -> tuple[Ints, int]:
    selected, site_count = [], 0
    for totals in _iter_complete_sites(batches):
        sites, health, weight = (column.to_numpy() for column in totals.columns)
        selected.append(sites[is_health_site(health, weight)])
        site_count += len(sites)
    return np.concatenate([np.empty(0, np.int64), *selected]), site_count


def _iter_complete_sites(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the totals by site. Defer each batch's last site, whose rows may continue in the next batch."""
    unfinished = pa.RecordBatch.from_pylist([], _TOTALS)
    for batch in filter(len, batches):
        totals = _sum_by_site(pa.concat_batches([unfinished, batch]))
        yield totals[:-1]
        unfinished = totals[-1:]
    yield unfinished


def _sum_by_site(sorted_rows: pa.RecordBatch) -> pa.RecordBatch:
    sites, starts = np.unique(sorted_rows["site"].to_numpy(), return_index=True)
    sums = (np.add.reduceat(sorted_rows[name].to_numpy(), starts) for name in ("health", "weight"))
    return pa.record_batch([sites, *sums], schema=_TOTALS)
