"""The unit of reading: a byte range of one file, or selected records of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from honspark.storage.files import locate_source
from honspark.storage.sources import Source, strip_credentials

_MIN_SPLIT_BYTES = 32 << 20
_MAX_SPLIT_BYTES = 2 << 30
_TARGET_SPLIT_COUNT = 4096


class RecordLocation(NamedTuple):
    """The byte range of a record. A length of -n means the n-th record of the compressed block at `offset`."""

    offset: int
    length: int


@dataclass(frozen=True)
class Split:
    """The records of a file that start in [start, end), or else those at `locations`."""

    source: Source
    start: int
    end: int
    locations: tuple[RecordLocation, ...] | None = None

    @property
    def path(self) -> str:
        return strip_credentials(self.source.path)

    @property
    def size(self) -> int:
        if self.locations is None:
            return self.end - self.start
        return sum(max(location.length, 0) for location in self.locations)

    @property
    def key(self) -> str:
        return sha256(repr(self.resolved).encode()).hexdigest()[:32]

    @property
    def resolved(self) -> Split:
        """This split with its actual size. If the size was estimated, the first access sends a request."""
        return self._located if self.source.is_size_estimated else self

    @cached_property
    def _located(self) -> Split:
        source = locate_source(self.source.path, self.source.retry_policy)
        return Split(source, 0, source.size)


def split_sources(sources: Sequence[Source], split_bytes: int | None = None) -> list[Split]:
    """Divide each file into equal splits. `split_bytes` grows with the job by default, to bound their number."""
    if split_bytes is None:
        split_bytes, total = _MIN_SPLIT_BYTES, sum(source.size for source in sources)
        while total > split_bytes * _TARGET_SPLIT_COUNT and split_bytes < _MAX_SPLIT_BYTES:
            split_bytes *= 2
    splits = []
    for source in sources:
        part_count = max(1, -(-source.size // split_bytes)) if source.seekable and not source.is_size_estimated else 1
        splits += [
            Split(source, source.size * n // part_count, source.size * (n + 1) // part_count) for n in range(part_count)
        ]
    return splits
