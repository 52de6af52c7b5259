"""Selects the sites of a round, and crawls them, all at once or in batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from honspark.apps.known_sites import read_start_addresses
from honspark.apps.watch.alerts import LOSS_KINDS
from honspark.apps.watch.outages import probe_connectivity, store_probe_seeds
from honspark.apps.watch.state import SiteWatchState
from honspark.core.rows import Row
from honspark.core.terminal import show_progress
from honspark.crawl import CrawlTask, crawl_sites, get_warc_name
from honspark.errors import UsageError
from honspark.settings import Settings
from honspark.sites import Seed
from honspark.warehouse import Staging, Warehouse
from honspark.warehouse.crawl_mirror import download_crawl, get_mirror_path, upload_crawls

_PLAN_KEY = "watch-plan-1"
# A site that was crawled ten minutes into last Monday's round is due at the start of this Monday's.
_INTERVAL_TOLERANCE = 0.05


@dataclass(frozen=True)
class PlannedCrawl:
    seed: Seed
    max_pages: int
    previous_run: str | None
    first: list[str]


def get_crawl_path(warehouse: Warehouse, run_id: str, site: str) -> Path:
    """Return the local path of the crawl, which is downloaded first if the warehouse is on S3."""
    return download_crawl(warehouse.store, f"crawls/{run_id}/{get_warc_name(site)}")


def plan_round(staging: Staging, seeds: Sequence[Seed], settings: Settings, everything: bool) -> list[PlannedCrawl]:
    """Return the crawls of the `seeds` that are due. The plan is checkpointed, so a retry uses the same sites."""
    if staging.load_checkpoint(_PLAN_KEY) is None:
        query = "SELECT site, checked_at, condition, recheck, memory FROM watched_sites"
        rows = Warehouse(staging.store.location).rows(query)
        site_rows, now = {row["site"]: row for row in rows}, datetime.now(UTC)
        crawls = [
            _plan_crawl(seed, SiteWatchState.from_json(site_rows.get(seed.site, {}).get("memory")), settings)
            for seed in seeds
            if everything or seed.site not in site_rows or _compute_due_time(site_rows[seed.site], settings) <= now
        ]
        if not crawls:
            return []
        probe_sites = {row["site"] for row in rows if row["condition"] == "ok"} - {crawl.seed.site for crawl in crawls}
        store_probe_seeds(staging, (seed for seed in seeds if seed.site in probe_sites))
        staging.save_checkpoint(_PLAN_KEY, [asdict(crawl) for crawl in crawls])
    return read_plan(staging)


def read_plan(staging: Staging) -> list[PlannedCrawl]:
    plan = staging.load_checkpoint(_PLAN_KEY)
    if plan is None:
        raise UsageError(f"No round called {staging.run_id} has been planned in {staging.store.location}. Check both.")
    return [PlannedCrawl(**crawl | {"seed": Seed(**crawl["seed"])}) for crawl in plan]


def _compute_due_time(site_row: Row, settings: Settings) -> datetime:
    interval = timedelta(days=min(settings.interval_days, 36_500) * (1 - _INTERVAL_TOLERANCE))
    delays = {"now": timedelta(), "soon": timedelta(hours=min(settings.recheck_hours, 24 * settings.interval_days))}
    return site_row["checked_at"] + delays.get(site_row["recheck"], interval)


def run_planned_crawls(warehouse: Warehouse, run_id: str, crawls: Sequence[PlannedCrawl], settings: Settings) -> None:
    by_budget = defaultdict(list)
    # Later rounds start where their previous crawl did.
    addresses = read_start_addresses(warehouse, [crawl.seed for crawl in crawls if not crawl.previous_run])
    for crawl in crawls:
        previous = get_crawl_path(warehouse, crawl.previous_run, crawl.seed.site) if crawl.previous_run else None
        get_crawl_path(warehouse, run_id, crawl.seed.site)  # so that a retry keeps a finished crawl
        task = CrawlTask(crawl.seed, True, previous, tuple(crawl.first), stored_address=addresses.get(crawl.seed.site))
        by_budget[crawl.max_pages].append(task)
    results = []
    with show_progress("Sites crawled", len(crawls)) as advance:
        for budget, tasks in by_budget.items():
            directory = get_mirror_path(warehouse.store, f"crawls/{run_id}")
            results += crawl_sites(tasks, directory, replace(settings, max_pages=budget), on_site=lambda _: advance(1))
    upload_crawls(warehouse.store, [result.path for result in results if not result.kept])
    probe_connectivity(Staging(warehouse.store, run_id), results, settings)


def _plan_crawl(seed: Seed, state: SiteWatchState, settings: Settings) -> PlannedCrawl:
    budget = settings.max_pages
    if any(name.startswith(LOSS_KINDS) for name in state.suspicions):
        budget = max(budget, settings.confirm_pages, state.largest_budget)
    return PlannedCrawl(seed, budget, state.last_good, state.list_priority_urls())
