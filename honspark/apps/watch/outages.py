"""Distinguishes a failure of the local network or proxy from a failure of the sites."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from honspark.crawl import CrawlResult, CrawlTask, crawl_sites
from honspark.crawl.failures import FailureSource
from honspark.errors import HonsparkError
from honspark.settings import Settings
from honspark.sites import Seed
from honspark.warehouse import Staging

LOCAL_FAILURE_SOURCES = (FailureSource.CRAWLER, FailureSource.PROXY)
_PROBE_SEEDS_KEY = "watch-probe-seeds-1"
_PROBE_RESULTS_KEY = "watch-probe-results-1"
_MAX_PROBE_HOST_COUNT = 5
_MIN_OUTAGE_HOST_COUNT = 3  # without a proxy


def store_probe_seeds(staging: Staging, healthy_seeds: Iterable[Seed]) -> None:
    """Choose the connectivity probes of a round among `healthy_seeds`, one per host."""
    seeds_by_host = {_get_host(seed.site): seed for seed in healthy_seeds}
    probe_seeds = list(seeds_by_host.values())[:_MAX_PROBE_HOST_COUNT]
    staging.save_checkpoint(_PROBE_SEEDS_KEY, [asdict(seed) for seed in probe_seeds])


def probe_connectivity(staging: Staging, results: Sequence[CrawlResult], settings: Settings) -> None:
    """If no site in `results` responded, fetch the home pages of the probe seeds and store which of them respond.

    A round often consists only of sites that are already down, so `results` alone cannot show an outage.
    """
    if not _is_outage_possible(results):
        return
    tasks = [CrawlTask(Seed(**seed), trusted=True) for seed in staging.load_checkpoint(_PROBE_SEEDS_KEY) or ()]
    with TemporaryDirectory() as output_directory:
        probes = crawl_sites(tasks, Path(output_directory), replace(settings, max_pages=1, render=False))
    staging.save_checkpoint(_PROBE_RESULTS_KEY, {probe.site: probe.failure_source is None for probe in probes})


def raise_on_outage(staging: Staging, results: Collection[CrawlResult]) -> None:
    """Raise `HonsparkError` if neither a site in `results` nor a probe responded, so that nothing is committed."""
    responded_by_site = staging.load_checkpoint(_PROBE_RESULTS_KEY) or {}
    if not _is_outage_possible(results) or any(responded_by_site.values()):
        return
    failures = [result for result in results if result.failure_source not in (None, FailureSource.CRAWLER)]
    sites = {*responded_by_site, *(failure.site for failure in failures)}
    is_proxied = any(failure.failure_source is not FailureSource.NETWORK_OR_SITE for failure in failures)
    if is_proxied or len(set(map(_get_host, sites))) >= _MIN_OUTAGE_HOST_COUNT:
        subject = f"None of {len(sites):,} sites answered" if len(sites) > 1 else f"{failures[0].site} did not answer"
        raise HonsparkError(
            f"{subject} ({failures[0].reason}), so the fault is probably here, and the round does not count. "
            f"Check the {'proxy' if is_proxied else 'network'}, and run it again."
        )


def _is_outage_possible(results: Iterable[CrawlResult]) -> bool:
    # A crawl that sent no request, because the address guard rejected its seed, shows nothing about connectivity.
    sources = {result.failure_source for result in results if result.requests} - {FailureSource.CRAWLER}
    return bool(sources) and None not in sources


def _get_host(site: str) -> str:
    return site.partition("/")[0]
