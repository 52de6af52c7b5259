"""The bodies of the Python tasks. Their imports are slow, so a DAG file imports this module inside each task."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from math import ceil
from typing import TYPE_CHECKING

from honspark.apps.known_sites import read_start_addresses
from honspark.apps.watch.channels import create_channels
from honspark.apps.watch.delivery import deliver_alerts, subscribe_channels
from honspark.apps.watch.planning import plan_round, read_plan, run_planned_crawls
from honspark.apps.watch.rounds import is_round_finished
from honspark.apps.watch.selection import select_watched_seeds
from honspark.crawl import CrawlTask, crawl_sites, get_warc_name
from honspark.errors import HonsparkError
from honspark.pipeline.score.model import load_model
from honspark.sites import Seed
from honspark.storage.site_lists import read_sites
from honspark.warehouse.crawl_mirror import download_crawl, get_mirror_path, upload_crawls

if TYPE_CHECKING:
    from honspark.interfaces.airflow.run_context import DagRunContext

MAX_BATCH_COUNT = 1024  # Airflow's default `max_map_length`
_PLAN_KEY = "assess-plan-1"


def plan_assessment(run: DagRunContext) -> list[list[str]]:
    """Checkpoint the seeds that the param `sites` lists, and return their site names in batches."""
    seeds = read_sites(run.params["sites"])
    load_model(run.settings.model)  # validate the path before the crawl
    get_mirror_path(run.warehouse.store, run.crawl_directory).mkdir(parents=True, exist_ok=True)
    run.staging.save_checkpoint(_PLAN_KEY, {seed.site: asdict(seed) for seed in seeds})
    return batch_sites((seed.site for seed in seeds), run.params["batch_size"])


def crawl_assessment_batch(run: DagRunContext, sites: list[str]) -> dict[str, str]:
    """Crawl `sites`, and return the failure reason of each one that could not be read."""
    plan = run.staging.load_checkpoint(_PLAN_KEY)
    seeds = [Seed(**plan[site]) for site in sites]
    addresses = read_start_addresses(run.warehouse, seeds)
    tasks = [CrawlTask(seed, trusted=True, stored_address=addresses.get(seed.site)) for seed in seeds]
    store = run.warehouse.store
    for site in sites:  # so that a retry keeps the finished crawls
        download_crawl(store, f"{run.crawl_directory}/{get_warc_name(site)}")
    results = crawl_sites(tasks, get_mirror_path(store, run.crawl_directory), run.settings)
    upload_crawls(store, [result.path for result in results if not result.kept])
    return {result.site: result.reason for result in results if result.failed}


def plan_watch_round(run: DagRunContext) -> list[list[str]]:
    """Return the sites that are due, in batches. Return no batch if the round is already committed."""
    settings = run.settings
    seeds = select_watched_seeds(run.warehouse, settings.registry)
    load_model(settings.model)  # validate the path before the crawl
    subscribe_channels(run.warehouse, create_channels(settings))
    if is_round_finished(run.warehouse, run.run_id):
        return []
    visits = plan_round(run.staging, seeds, settings, run.params["all"])
    return batch_sites((visit.seed.site for visit in visits), run.params["batch_size"])


def crawl_watch_batch(run: DagRunContext, sites: list[str]) -> None:
    """Run the planned crawls of `sites`, unless the round is already committed."""
    if not is_round_finished(run.warehouse, run.run_id):  # committed rows hold offsets into the archives
        batch = set(sites)
        visits = [visit for visit in read_plan(run.staging) if visit.seed.site in batch]
        run_planned_crawls(run.warehouse, run.run_id, visits, run.settings)


def send_alerts(run: DagRunContext) -> int:
    """Deliver the pending alerts of this round and earlier ones, and return the message count."""
    if not run.warehouse.exists():
        return 0
    delivery = deliver_alerts(run.warehouse, create_channels(run.settings))
    if delivery.failures:
        raise HonsparkError(" ".join(delivery.failures))
    return delivery.messages


def batch_sites(sites: Iterable[str], batch_size: int) -> list[list[str]]:
    """Split `sites` into batches. One host's sites share a batch, because throttling is per task."""
    sites_by_host = defaultdict(list)
    for site in sites:
        sites_by_host[site.partition("/")[0]].append(site)
    batch_size = max(batch_size, ceil(sum(map(len, sites_by_host.values())) / MAX_BATCH_COUNT))
    batches: list[list[str]] = []
    for group in sites_by_host.values():
        if not batches or len(batches[-1]) >= batch_size:
            batches.append([])
        batches[-1] += group
    return batches
