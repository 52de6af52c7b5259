"""The second pass: reads only the records of the selected sites."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

import numpy as np
import pyarrow as pa

from honspark.apps.screen.scan import ScanResult
from honspark.executors.checkpoint import iter_errors, read_batches, write_batches
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.read import ReadFailure, ReadOptions, Split, SplitReader
from honspark.pipeline.read.captures import SplitStats
from honspark.pipeline.read.splits import RecordLocation
from honspark.warehouse import Staging, compute_cache_key

SCREENED_OUT = "screened_out"
REPLACED_BY_CRAWL = "replaced_by_crawl"


@dataclass(frozen=True)
class SelectedRecords:
    """The records of the selected sites in one split. Executors compute their locations; the driver never does."""

    staging: Staging
    scan: ScanResult
    sites_file: str  # from `write_site_hashes`

    @property
    def path(self) -> str:
        return self.scan.split.path

    @property
    def size(self) -> int:
        return self.scan.split.size

    @property
    def key(self) -> str:
        """Independent of the sites in other splits, so that a rerun reads only what has changed."""
        return compute_cache_key(self.scan.checkpoint.file, sha256(self.find_locations().tobytes()).hexdigest())

    def find_locations(self) -> Ints:
        """Return the offset and length of each selected record, with shape (record count, 2)."""
        selected, locations = _read_site_hashes(self.staging, self.sites_file), [np.empty((0, 2), np.int64)]
        for batch in read_batches(self.staging, self.scan.checkpoint.file):
            sites = batch["site"].to_numpy()
            mask = np.searchsorted(selected, sites, "right") > np.searchsorted(selected, sites, "left")
            locations.append(np.column_stack([batch["offset"].to_numpy(), batch["length"].to_numpy()])[mask])
        return np.concatenate(locations)


class SelectedRecordsReader(SplitStats):
    """A `PageReader` whose stats cover both passes, and count each record once."""

    def __init__(self, records: SelectedRecords, options: ReadOptions) -> None:
        checkpoint = records.scan.checkpoint
        errors = [ReadFailure(*error) for error in iter_errors(records.staging, [checkpoint])]
        super().__init__(records.size, Counter(checkpoint.counts), errors, checkpoint.interrupted)
        self._records, self._options = records, options

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self.counts[SCREENED_OUT] = self.counts.pop("page", 0)
        locations = tuple(map(RecordLocation._make, self._records.find_locations().tolist()))
        if not locations:
            return
        reader = SplitReader(Split(self._records.scan.split.source, 0, 0, locations), self._options)
        yield from reader
        counts = Counter({outcome: reader.counts[outcome] for outcome in ("page", "unreadable", "revisit_elsewhere")})
        counts["unreadable"] += max(0, len(locations) - reader.counts.total())  # not reached before an interruption
        self.counts.update(counts)
        self.counts[SCREENED_OUT] = max(0, self.counts[SCREENED_OUT] - counts.total())
        scan_errors = set(self.errors)
        self.errors += [error for error in reader.errors if error not in scan_errors]
        self.interrupted |= reader.interrupted


def open_reader(split: SelectedRecords | Split, options: ReadOptions) -> SelectedRecordsReader | SplitReader:
    """Return the reader for `split`. A plain `Split` is a crawl that confirms a candidate."""
    return SplitReader(split, options) if isinstance(split, Split) else SelectedRecordsReader(split, options)


def estimate_cost(split: SelectedRecords | Split) -> int:
    """Return the bytes to score, plus the bytes of scan rows to filter."""
    return split.size if isinstance(split, Split) else split.scan.health_bytes + split.scan.checkpoint.row_bytes


def write_site_hashes(staging: Staging, sorted_hashes: Ints) -> str:
    """Store the selected sites for the executors, and return the name of the file."""
    batch = pa.record_batch({"site": sorted_hashes})
    return write_batches(staging, batch.schema, [batch])[0]


@lru_cache(maxsize=1)
def _read_site_hashes(staging: Staging, file: str) -> Ints:
    (batch,) = read_batches(staging, file)
    return batch["site"].to_numpy()
