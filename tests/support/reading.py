"""Reads archives to plain rows, for tests of the reader."""

import random
from collections import Counter
from dataclasses import dataclass, field

from honspark.pipeline.read import ReadOptions, SplitReader, plan_splits
from honspark.settings import Settings

FAST_RETRY_SETTINGS = Settings(remote_retries=3, remote_backoff=0)


@dataclass
class ReadResult:
    rows: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    errors: list = field(default_factory=list)
    interrupted: bool = False

    @property
    def bodies(self):
        return {row["url"]: row["body"] for row in self.rows if row["url"]}

    @property
    def reasons(self):
        return " | ".join(error.reason for error in self.errors)


def read_archives(*inputs, split_bytes=None, settings=FAST_RETRY_SETTINGS, **options):
    reading = ReadResult()
    for split in plan_splits(inputs, settings, split_bytes=split_bytes):
        reader = SplitReader(split, ReadOptions(**options))
        reading.rows += [row for batch in reader for row in batch.to_pylist()]
        reading.counts += reader.counts
        reading.errors += reader.errors
        reading.interrupted |= reader.interrupted
    return reading


def generate_incompressible_pages(count, size=3000):
    """Pages that compress badly, so that their records have a known size."""
    noise = random.Random(count)
    return {
        f"https://site{number}.example/": f"<p>{noise.randbytes(noise.randint(size // 2, size)).hex()}".encode()
        for number in range(count)
    }
