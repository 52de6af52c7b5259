"""The driver of scoring: plans the splits, runs both stages, and sums their counts."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from tempfile import TemporaryDirectory

import pyarrow as pa

from honspark.checklists.records import build_item_rows
from honspark.core.verdicts import Coverage
from honspark.executors import Engine, group_by_size, open_engine
from honspark.executors.checkpoint import JobSummary, build_input_rows, list_first_errors, map_splits, write_errors
from honspark.pipeline.page_stage import PageReader, ScoringInput, ScoringJob, get_stored_path, score_split_group
from honspark.pipeline.read import ReadOptions, Split, SplitReader, plan_splits
from honspark.pipeline.samples import merge_earlier_samples
from honspark.pipeline.score.model import DetectorModel, load_scoring_model
from honspark.pipeline.score_cache import CachingVerifier
from honspark.pipeline.site_checklists import add_site_checklists
from honspark.pipeline.site_stage import judge_partition, shuffle_by_site
from honspark.pipeline.superseded import drop_superseded_splits
from honspark.pipeline.verify.verifier import attach_verifier
from honspark.settings import Settings
from honspark.storage.sources import is_remote
from honspark.warehouse import Run, Warehouse, compute_cache_key

logger = logging.getLogger(__name__)

_MIN_TASK_BYTES = 4 << 20


@dataclass(frozen=True)
class Summary(JobSummary):
    """The result of `score`."""

    pages: int
    sites: int


def score_archives(
    inputs: Sequence[str],
    settings: Settings,
    *,
    run_id: str | None = None,
    coverage: Coverage | None = None,
    sites: Iterable[str] = (),
) -> Summary:
    """Score the archives in `inputs` and commit the run. `sites` lists the registry, for its path prefixes."""
    warehouse = Warehouse(settings.warehouse)
    splits, model = plan_splits(inputs, settings), load_scoring_model(settings)  # validated before the run begins
    model = add_site_checklists(model, warehouse, settings)
    with warehouse.begin_run("score", run_id, resume_key=compute_cache_key("score", *inputs)) as run:
        summary = _score_planned(run, splits, model, settings, coverage, sites)
        run.commit()
    return summary


def score_in_memory(
    inputs: Sequence[str], model: DetectorModel, *, coverage: Coverage | None = None, sites: Iterable[str] = ()
) -> dict[str, pa.Table]:
    """Return the result tables by name, for inputs that need neither Spark nor a warehouse."""
    with TemporaryDirectory(prefix="honspark-") as directory, Warehouse(directory).begin_run("score") as run:
        score_into_run(run, inputs, Settings(engine="inline"), coverage=coverage, sites=sites, model=model)
        return {name: run.read_table(name) for name in ("page_scores", "site_scores", "sites", "errors")}


def score_into_run(
    run: Run,
    inputs: Sequence[str],
    settings: Settings,
    *,
    coverage: Coverage | None = None,
    sites: Iterable[str] = (),
    model: DetectorModel | None = None,
    cache_rows: bool = False,
) -> Summary:
    """Stage the tables in `run` without committing it. A second call replaces the result of the first.

    With `cache_rows`, each input must be one crawl of one site, and its unchanged pages are not scored again.
    """
    splits = plan_splits(inputs, settings)
    return _score_planned(run, splits, model or load_scoring_model(settings), settings, coverage, sites, cache_rows)


def _score_planned(
    run: Run,
    splits: Sequence[Split],
    model: DetectorModel,
    settings: Settings,
    coverage: Coverage | None,
    sites: Iterable[str],
    cache_rows: bool = False,
) -> Summary:
    splits = drop_superseded_splits(splits, run.warehouse)
    options = ReadOptions(coverage, tuple(sorted(set(sites))))
    with open_engine(settings, sum(split.size for split in splits)) as engine:
        read = partial(SplitReader, options=options)
        return score_splits(run, engine, model, splits, read, options=compute_cache_key(options), cache_rows=cache_rows)


def score_splits[Input: ScoringInput](
    run: Run,
    engine: Engine,
    model: DetectorModel,
    splits: Sequence[Input],
    read: Callable[[Input], PageReader],
    *,
    options: str = "",
    estimate_cost: Callable[[Input], int] = attrgetter("size"),
    sample_coverages: Sequence[Coverage] = (Coverage.SAMPLED,),
    cache_rows: bool = False,
) -> Summary:
    """Score the pages that `read` yields for each split, judge their sites, and stage the tables in `run`.

    `options` is part of the checkpoint key, so it must change whenever `read` would yield other pages. A site with
    one of `sample_coverages` also gets the evidence of its earlier samples.
    """
    job = ScoringJob(run.staging, attach_verifier(model), read, compute_cache_key(options), cache_rows)
    logger.debug("Scoring %d splits on the %s engine with %d cores", len(splits), engine.name, engine.cores)
    # A remote split is scored alone, so that a stalled request delays no other split's checkpoint.
    groups = group_by_size(
        splits, lambda split: _MIN_TASK_BYTES + 1 if is_remote(split.path) else estimate_cost(split), _MIN_TASK_BYTES
    )
    grouped_checkpoints = map_splits(
        engine,
        score_split_group,
        groups,
        job,
        "Scoring pages",
        estimate_cost=lambda group: sum(map(estimate_cost, group)),
        min_task_bytes=_MIN_TASK_BYTES,
    )
    checkpoints = [checkpoint for group in grouped_checkpoints for checkpoint in group]
    logger.debug("Reused the checkpoints of %d splits", sum(checkpoint.reused for checkpoint in checkpoints))
    partitions = shuffle_by_site(engine, checkpoints, job, judge_partition, "Judging sites")
    if isinstance(model.verifier, CachingVerifier):
        for partition in partitions:
            model.verifier.used_logits |= partition.used_logits
    inputs = build_input_rows(
        (get_stored_path(split.path, run.warehouse.location) for split in splits), checkpoints, "page"
    )
    parts = [part for partition in partitions for part in partition.parts]
    parts += write_errors(engine, run.staging, checkpoints) + run.staging.write_rows("inputs", inputs)
    if len(model.checklists) > 1:
        parts += run.staging.write_rows("checklist_items", build_item_rows(model.checklists))
    duplicate_count = sum(partition.duplicate_count for partition in partitions)
    counts = Counter(page=-duplicate_count, duplicate=duplicate_count)
    for checkpoint in checkpoints:
        counts.update(checkpoint.counts)
    run.replace_stage("scoring", parts, +counts)
    page_count = sum(part.rows for part in parts if part.table == "page_scores")
    merge_earlier_samples(run, sample_coverages)
    run.model_version = model.version
    if run.warehouse.has_reviews():
        from honspark.pipeline.passage_checks import check_reviewed_passages  # loads DuckDB and the crawler

        parts = run.staging.write_rows("passage_checks", check_reviewed_passages(run))
        run.replace_stage("passage_checks", parts, Counter())
    return Summary(
        run_id=run.id,
        engine=engine.name,
        inputs=len(inputs),
        reused=sum(row["reused"] for row in inputs),
        pages=page_count,
        sites=run.count_rows("sites"),
        errors=sum(row["errors"] for row in inputs),
        counts=dict(+counts),
        first_errors=list_first_errors(run.staging, checkpoints),
    )
