"""The site stage: drop duplicate pages, verify and judge the sites of one partition, and write its three tables."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from honspark.executors import Engine, shuffle_by_key
from honspark.executors.checkpoint import Checkpoint, read_batches
from honspark.pipeline.failed_requests import find_page_rows
from honspark.pipeline.judge.verdicts import judge_sites
from honspark.pipeline.page_stage import ScoringJob
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score_cache import CachingVerifier, Logits
from honspark.pipeline.verify.sites import verify_sites
from honspark.warehouse import StagedPart, Staging

# Coverage records have no URL, and so come first. The columns after `fetched_at` only break ties.
SITE_SORT_COLUMNS = ("url", "fetched_at", "warc_path", "warc_offset", "warc_length", "coverage", "coverage_reason")
_VERIFIER_COST_FACTOR = 64  # the rows of a few health sites take longer than a further worker takes to load it


class JudgedPartition(NamedTuple):
    parts: list[StagedPart]
    duplicate_count: int
    used_logits: Logits  # of a `CachingVerifier`


class StagedJob(Protocol):
    @property
    def staging(self) -> Staging: ...
    @property
    def model(self) -> DetectorModel: ...


def shuffle_by_site[Job: StagedJob, Result](
    engine: Engine,
    checkpoints: Sequence[Checkpoint],
    job: Job,
    consume: Callable[[Job, Iterator[pa.RecordBatch]], Result],
    label: str,
) -> list[Result]:
    """Call `consume` on each partition of the rows of `checkpoints`, sorted by site and `SITE_SORT_COLUMNS`."""
    return shuffle_by_key(
        engine,
        [checkpoint for checkpoint in checkpoints if checkpoint.row_bytes],
        job,
        size_of=attrgetter("row_bytes"),
        read=lambda job, checkpoint: read_batches(job.staging, checkpoint.file),
        key="site",
        then_by=SITE_SORT_COLUMNS,
        consume=consume,
        label=label,
        cost_factor=_VERIFIER_COST_FACTOR if job.model.verified_criteria else 1,
    )


def judge_partition(job: ScoringJob, rows: Iterator[pa.RecordBatch]) -> JudgedPartition:
    """Judge the sites in `rows`, which are sorted by site and `SITE_SORT_COLUMNS`."""
    duplicate_counts: list[int] = []
    with (
        job.staging.open_writer("page_scores") as page_scores,
        job.staging.open_writer("site_scores") as site_scores,
        job.staging.open_writer("sites") as sites,
    ):

        def iter_verified_rows() -> Iterator[pa.RecordBatch]:
            for latest in verify_sites(job.model, drop_superseded_captures(rows, duplicate_counts.append)):
                page_scores.write(latest.filter(find_page_rows(latest)))
                yield latest

        for verdicts, judged_sites in judge_sites(job.model, iter_verified_rows()):
            site_scores.write(verdicts)
            sites.write(judged_sites)
    verifier = job.model.verifier
    used_logits = verifier.pop_used_logits() if isinstance(verifier, CachingVerifier) else {}
    return JudgedPartition([*page_scores.parts, *site_scores.parts, *sites.parts], sum(duplicate_counts), used_logits)


def drop_superseded_captures(
    rows: Iterator[pa.RecordBatch], on_dropped: Callable[[int], None] = lambda count: None
) -> Iterator[pa.RecordBatch]:
    """Yield `rows` with only the latest capture of each URL, and call `on_dropped` with the counts of the others."""
    batch: pa.RecordBatch
    for batch, next_batch in pairwise(chain(rows, [None])):
        latest = batch.filter(pc.invert(_is_superseded(batch, next_batch)))
        on_dropped(find_page_rows(batch).true_count - find_page_rows(latest).true_count)
        if len(latest):
            yield latest


def _is_superseded(batch: pa.RecordBatch, next_batch: pa.RecordBatch | None) -> pa.BooleanArray:
    """Return a mask of the rows that have the site and URL of the next row. A coverage record never does."""

    def equals_next_row(name: str) -> pa.BooleanArray:
        last = pa.nulls(1, pa.string()) if next_batch is None else next_batch[name][:1]
        return pc.equal(batch[name], pa.concat_arrays([batch[name][1:], last]))

    return pc.and_(equals_next_row("site"), equals_next_row("url")).fill_null(False)
