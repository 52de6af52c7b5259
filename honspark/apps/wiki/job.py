"""Grades whole files, in this process or on Spark, as a stream of grades or as a run in the warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import batched, chain
from typing import NamedTuple

import pyarrow as pa

from honspark import __version__
from honspark.apps.wiki.articles import ArticleReadStats, read_articles
from honspark.apps.wiki.grading import Grade, GradingJob, hash_vocabulary
from honspark.apps.wiki.inputs import ArticleSplit
from honspark.apps.wiki.model_file import compute_grader_version
from honspark.core.schemas import get_table_definition
from honspark.executors import Engine, group_by_size, open_engine
from honspark.executors.checkpoint import (
    MAX_LISTED_ERRORS,
    TASKS_PER_CORE,
    Checkpoint,
    JobSummary,
    build_input_rows,
    iter_errors,
    load_or_compute,
    map_splits,
    read_batches,
)
from honspark.settings import Settings
from honspark.storage.sources import get_max_connections
from honspark.warehouse import StagedPart, Staging, Warehouse, compute_cache_key

_COMMAND, _TABLE = "wiki score", "wiki_scores"
_LABEL = "Grading articles"
_COMPRESSED_COST_FACTOR = 5  # the cost of a compressed byte, in plain bytes
_MAX_TASK_BYTES = 128 << 20
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class GradingSummary(JobSummary):
    """The result of `store_grades`."""

    articles: int


class _WriteJob(NamedTuple):
    grading: GradingJob
    staging: Staging
    options_key: str


def stream_grades(
    splits: Sequence[ArticleSplit], job: GradingJob, settings: Settings, stats: ArticleReadStats
) -> Iterator[Grade]:
    """Yield the grades in input order, and accumulate counts and errors in `stats`."""
    with _open_engine(splits, settings) as engine:
        if engine.name == "inline" or not all(map(_fits_in_driver_memory, splits)):
            yield from job.grade_articles(read_articles(splits, stats), stats.counts)
            return
        # The grades pass through the driver, so the tasks are small and only a few run in each stage.
        task_bytes = _compute_task_size(sum(map(_estimate_cost, splits)), engine) / 4
        tasks = group_by_size(splits, _estimate_cost, task_bytes)
        for task_batch in batched(tasks, engine.cores * TASKS_PER_CORE // 2, strict=False):
            for grades, task_stats in engine.map(_grade_task, task_batch, job, _LABEL):
                stats.merge_stats(task_stats)
                yield from grades


def write_grades(
    splits: Sequence[ArticleSplit], job: GradingJob, settings: Settings, run_id: str | None
) -> GradingSummary:
    """Write the grades to the warehouse as one run, reusing the checkpoints of earlier attempts."""
    version = compute_grader_version(job.grader)
    options_key = compute_cache_key(version, hash_vocabulary(job.vocabulary), job.medical_only, __version__)
    sources = [split.byte_range.path for split in splits]
    resume_key = compute_cache_key(_COMMAND, options_key, *sorted(set(sources)))
    with Warehouse(settings.warehouse).begin_run(_COMMAND, run_id, resume_key=resume_key) as run:
        with _open_engine(splits, settings) as engine:
            write_job = _WriteJob(job, run.staging, options_key)
            checkpoints = map_splits(engine, _grade_split, splits, write_job, _LABEL, estimate_cost=_estimate_cost)
            task_bytes = _compute_task_size(sum(checkpoint.row_bytes for checkpoint in checkpoints), engine)
            tasks = group_by_size(checkpoints, lambda checkpoint: checkpoint.row_bytes, task_bytes)
            run.add_parts(chain.from_iterable(engine.map(_write_table_parts, tasks, run.staging, "Writing grades")))
        errors_by_source: dict[str, dict[tuple[str, str], None]] = {source: {} for source in sources}
        for source, checkpoint in zip(sources, checkpoints, strict=True):
            run.counts.update(checkpoint.counts)
            # Two adjacent splits can report the same corruption.
            errors_by_source[source] |= dict.fromkeys(iter_errors(run.staging, [checkpoint]))
        errors = list(chain.from_iterable(errors_by_source.values()))
        inputs = build_input_rows(sources, checkpoints, "article")
        run.write_rows("inputs", ({**row, "errors": len(errors_by_source[row["source"]])} for row in inputs))
        run.write_rows("errors", ({"source": source, "reason": reason} for source, reason in errors))
        run.model_version = version
        run.commit()
    return GradingSummary(
        run_id=run.id,
        engine=engine.name,
        inputs=len(inputs),
        reused=sum(row["reused"] for row in inputs),
        articles=run.count_rows(_TABLE),
        errors=len(errors),
        counts=dict(run.counts),
        first_errors=errors[:MAX_LISTED_ERRORS],
    )


def _estimate_cost(split: ArticleSplit) -> int:
    return split.byte_range.size * (_COMPRESSED_COST_FACTOR if split.compression else 1)


def _fits_in_driver_memory(split: ArticleSplit) -> bool:
    """An unsplittable file can have more grades than the driver should hold."""
    return _estimate_cost(split) <= 2 * _MAX_TASK_BYTES


def _open_engine(splits: Sequence[ArticleSplit], settings: Settings) -> AbstractContextManager[Engine]:
    """Discount the largest split from the cost, since one core reads it on either engine."""
    costs = list(map(_estimate_cost, splits))
    max_connections = min(filter(None, (get_max_connections(split.byte_range.path) for split in splits)), default=None)
    return open_engine(settings, min(sum(costs), 2 * (sum(costs) - max(costs))), max_connections)


def _compute_task_size(total_bytes: int, engine: Engine) -> float:
    return min(total_bytes / (engine.cores * TASKS_PER_CORE), _MAX_TASK_BYTES)


def _grade_task(job: GradingJob, splits: Sequence[ArticleSplit]) -> tuple[list[Grade], ArticleReadStats]:
    stats = ArticleReadStats()
    return list(job.grade_articles(read_articles(splits, stats), stats.counts)), stats


def _grade_split(job: _WriteJob, split: ArticleSplit) -> Checkpoint:
    schema = get_table_definition(_TABLE).arrow_schema
    stats = ArticleReadStats(input_bytes=split.byte_range.size)
    rows = map(Grade.to_row, job.grading.grade_articles(read_articles([split], stats), stats.counts))
    batches = (pa.RecordBatch.from_pylist(list(batch), schema) for batch in batched(rows, _BATCH_ROWS, strict=False))
    return load_or_compute(job.staging, (split.byte_range.key, job.options_key), schema, lambda: (batches, stats))


def _write_table_parts(staging: Staging, checkpoints: Sequence[Checkpoint]) -> list[StagedPart]:
    with staging.open_writer(_TABLE) as writer:
        for checkpoint in checkpoints:
            writer.write(read_batches(staging, checkpoint.file))
    return writer.parts
