"""The driver of screening: scans every page, selects sites, scores their pages, ranks, and optionally confirms."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from honspark.apps.screen.candidates import (
    crawl_candidates,
    hash_earlier_candidates,
    write_candidates,
    write_exclusions,
)
from honspark.apps.screen.filter.model import compute_filter_version
from honspark.apps.screen.index import find_indexes, look_up_records
from honspark.apps.screen.index_query import IndexQuery
from honspark.apps.screen.record_selection import (
    REPLACED_BY_CRAWL,
    SCREENED_OUT,
    SelectedRecords,
    estimate_cost,
    open_reader,
    write_site_hashes,
)
from honspark.apps.screen.scan import ScanJob, ScanResult, hash_site, scan_split
from honspark.apps.screen.site_selection import select_health_sites
from honspark.core.verdicts import Coverage
from honspark.errors import UsageError
from honspark.executors import Engine, open_engine
from honspark.executors.checkpoint import MAX_LISTED_ERRORS, map_splits
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.job import Summary, score_splits
from honspark.pipeline.read import ReadFailure, ReadOptions, Split, plan_splits
from honspark.pipeline.score.model import DetectorModel, load_scoring_model
from honspark.pipeline.site_checklists import add_site_checklists
from honspark.pipeline.superseded import drop_superseded_splits
from honspark.settings import Settings
from honspark.warehouse import Run, Warehouse, compute_cache_key
from honspark.warehouse.crawl_mirror import get_stored_location

if TYPE_CHECKING:
    from honspark.crawl import CrawlResult

logger = logging.getLogger(__name__)

_SPEED_OVER_SCORING = 2  # for choosing the engine


@dataclass(frozen=True)
class ScreeningSummary:
    scoring: Summary  # of the second pass, with the counts and errors of both
    sites_seen: int  # outside the registry
    candidates: int
    confirmed: int


def screen_archives(
    inputs: Sequence[str],
    settings: Settings,
    *,
    registry: Iterable[str] = (),
    index: IndexQuery | None = None,
    confirm: int = 0,
    coverage: Coverage | None = None,
    run_id: str | None = None,
) -> ScreeningSummary:
    """Write the `candidates` table for the sites outside `registry`, and crawl the top `confirm` of them."""
    if not inputs and not index:
        raise UsageError("There is nothing to screen. Name archives, or a columnar index with --index.")
    warehouse, model = Warehouse(settings.warehouse), load_scoring_model(settings)
    model = add_site_checklists(model, warehouse, settings)
    if not confirm:  # the verifier would take more time than all the rest
        model = replace(model, verification={})
    splits = drop_superseded_splits(plan_splits(inputs, settings), warehouse)
    indexes = find_indexes(index, settings) if index else []
    # A query takes some of a site's pages at most.
    coverage = coverage or (Coverage.SAMPLED if index else None)
    options = ReadOptions(coverage, tuple(sorted(set(registry))), has_missing_pages=True)
    size = sum(split.size for split in splits) // _SPEED_OVER_SCORING + sum(source.size for source in indexes)

    with (
        warehouse.begin_run("screen", run_id, resume_key=compute_cache_key("screen", index, *inputs)) as run,
        open_engine(settings, size) as engine,
    ):
        scan_job = ScanJob(run.staging, options, compute_cache_key(options, compute_filter_version()))
        scan_inputs = [*splits, *(look_up_records(engine, run.staging, index, indexes, settings) if index else ())]
        scans = map_splits(engine, scan_split, scan_inputs, scan_job, "Scanning pages")
        selected, site_count = select_health_sites(engine, scan_job, [scan.checkpoint for scan in scans])
        logger.debug("Selected %d of %d sites in %d splits", len(selected), site_count, len(scans))
        if warehouse.exists():
            # This sample may hold only a candidate's policy pages, which the health filter alone would drop.
            selected = np.union1d(selected, hash_earlier_candidates(run))
            write_exclusions(run, options.sites)
        job = _SecondPass(run, engine, model, scan_job, scans)
        summary, confirmed = job.score_sites(selected), 0
        if confirm and run.count_rows("candidates"):
            summary, confirmed = _confirm_candidates(job, selected, confirm, settings)
        screening = ScreeningSummary(summary, site_count, run.count_rows("candidates"), confirmed)
        run.commit()
    return screening


@dataclass(frozen=True)
class _SecondPass:
    run: Run
    engine: Engine
    model: DetectorModel
    scan_job: ScanJob
    scans: list[ScanResult]

    def score_sites(self, site_hashes: Ints, crawls: Sequence[CrawlResult] = ()) -> Summary:
        """Score and rank the sites and `crawls`. A second call replaces the result, and reads only what differs."""
        sites_file = write_site_hashes(self.run.staging, site_hashes)
        splits: list[SelectedRecords | Split] = [
            SelectedRecords(self.run.staging, scan, sites_file) for scan in self.scans
        ]
        splits += plan_splits([get_stored_location(self.run.staging.store, crawl.path) for crawl in crawls])
        read, version = partial(open_reader, options=self.scan_job.options), self.scan_job.version
        summary = score_splits(
            self.run,
            self.engine,
            self.model,
            splits,
            read,
            options=version,
            estimate_cost=estimate_cost,
            sample_coverages=(Coverage.SAMPLED, Coverage.PARTIAL),
        )
        write_candidates(self.run, [crawl.site for crawl in crawls])
        return summary


def _confirm_candidates(job: _SecondPass, selected: Ints, count: int, settings: Settings) -> tuple[Summary, int]:
    """Rescore the top `count` sites. A full crawl replaces the sample, and a partial one adds to it."""
    results = crawl_candidates(job.run, count, settings)
    crawled = [result for result in results if not result.failed]
    confirmed = [hash_site(result.site) for result in crawled if result.coverage is not Coverage.PARTIAL]
    screened_out = job.run.counts[SCREENED_OUT]
    summary = job.score_sites(np.setdiff1d(selected, np.array(confirmed, np.int64)), crawled)
    if replaced := job.run.counts[SCREENED_OUT] - screened_out:
        job.run.replace_stage("confirmation", [], Counter({SCREENED_OUT: -replaced, REPLACED_BY_CRAWL: replaced}))
    failures = [ReadFailure(result.seed, f"not confirmed: {result.reason}") for result in results if result.failed]
    job.run.write_rows("errors", [failure._asdict() for failure in failures])
    first_errors = [*summary.first_errors, *failures][:MAX_LISTED_ERRORS]
    errors, counts = summary.errors + len(failures), dict(+job.run.counts)
    return replace(summary, errors=errors, first_errors=first_errors, counts=counts), len(confirmed)
