"""Crawls many sites concurrently, and resumes an earlier run into the same directory."""

import asyncio
import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path

from ada_url import URL

from honspark.core.verdicts import Coverage
from honspark.crawl.address_guard import AddressGuard
from honspark.crawl.client import PoliteClient
from honspark.crawl.failures import FailureSource
from honspark.crawl.history import PreviousCrawl
from honspark.crawl.listed_pages import ListedPageCrawler
from honspark.crawl.rendering import Renderer
from honspark.crawl.results import CrawlResult, CrawlTask, FetchError, get_warc_name, read_crawl_result
from honspark.crawl.site_crawl import SiteCrawler
from honspark.crawl.start_pages import plan_start
from honspark.crawl.throttle import HostThrottle
from honspark.crawl.transport import NetworkConfig
from honspark.crawl.warc_writer import SiteWarcWriter
from honspark.errors import HonsparkError
from honspark.settings import Settings
from honspark.sites import merge_seeds

logger = logging.getLogger(__name__)

type PageCallback = Callable[[str, str], None]
type SiteCallback = Callable[[CrawlResult], None]


def crawl_sites(
    tasks: Iterable[CrawlTask],
    out: Path,
    settings: Settings,
    *,
    on_page: PageCallback | None = None,
    on_site: SiteCallback | None = None,
) -> list[CrawlResult]:
    """Write one WARC per distinct site of `tasks` to the directory `out`, keeping the finished ones in it.

    `on_page(site, url)` is called for each stored page, and `on_site(result)` for each site, even one that fails.
    """
    tasks = list(tasks)
    first_tasks = {task.seed.site: task for task in reversed(tasks)}
    seeds = merge_seeds(task.seed for task in tasks)
    tasks_by_site = {seed.site: replace(first_tasks[seed.site], seed=seed) for seed in seeds}
    crawl = _CrawlRunner(Path(out), settings, on_page or (lambda site, url: None), on_site or (lambda result: None))
    coroutine = crawl.run(list(tasks_by_site.values()))
    if _is_in_event_loop():  # a notebook's, or a web server's
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, coroutine).result()
    else:
        asyncio.run(coroutine)
    return [crawl.results[site] for site in tasks_by_site]


class _CrawlRunner:
    def __init__(self, out: Path, settings: Settings, on_page: PageCallback, on_site: SiteCallback) -> None:
        self.results: dict[str, CrawlResult] = {}
        self._directory = out
        self._settings = settings
        self._on_page = on_page
        self._on_site = on_site
        self._network = NetworkConfig(settings)
        self._renderer = Renderer(settings, self._network.user_agent)
        self._throttles: dict[str, HostThrottle] = defaultdict(lambda: HostThrottle(settings.delay, settings.max_wait))

    async def run(self, tasks: list[CrawlTask]) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        # DNS runs in these threads, and a slow lookup must not block other sites.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(self._settings.parallel_sites))
        # Shuffle deterministically, since a sorted list would send all workers to the same host or platform at once.
        pending = iter(sorted(tasks, key=lambda task: zlib.crc32(task.seed.site.encode())))
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self._settings.parallel_sites, len(tasks))):
                    workers.create_task(self._run_worker(pending))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
        finally:
            await self._renderer.close()

    async def _run_worker(self, pending: Iterator[CrawlTask]) -> None:
        for task in pending:
            path = self._directory / get_warc_name(task.seed.site)
            stored = read_crawl_result(path)
            if stored and self._is_finished(stored, task):
                result = replace(stored, kept=True)
            else:
                result = await self._crawl_site(task, path, stored)
            logger.debug("%s: %s, %d pages, %d requests", result.site, result.coverage, result.pages, result.requests)
            self.results[task.seed.site] = result
            self._on_site(result)

    def _is_finished(self, stored: CrawlResult, task: CrawlTask) -> bool:
        if task.listed:
            found_urls = {url for url, outcome in stored.listed.items() if outcome.final_url}
            return not _needs_retry(stored) and found_urls == {seed.url for seed in task.listed}
        is_capped = stored.coverage is not Coverage.COMPLETE and stored.max_pages <= stored.pages
        has_larger_budget = is_capped and self._settings.max_pages > stored.pages
        has_given_urls = {stored.seed, *stored.given_urls} >= set(plan_start(task.seed, None).given_urls)
        has_all_urls = has_given_urls and stored.first.keys() >= set(task.first)
        return not _needs_retry(stored) and not has_larger_budget and has_all_urls

    async def _crawl_site(self, task: CrawlTask, path: Path, stored: CrawlResult | None) -> CrawlResult:
        settings, site = self._settings, task.seed.site
        guard = AddressGuard(settings.allow_private, URL(task.seed.url).hostname if task.trusted else None)
        if task.previous and not task.stored_address and (previous := read_crawl_result(task.previous)):
            task = replace(task, stored_address=previous.address)
        # A revisit cannot point into the file that it replaces.
        history = PreviousCrawl(task.previous if task.previous and task.previous.resolve() != path.resolve() else None)
        with closing(SiteWarcWriter(path, site, self._network.user_agent)) as archive:
            client = PoliteClient(self._network, guard, self._throttles, history, archive, settings.retries)
            crawler_type = ListedPageCrawler if task.listed else SiteCrawler
            crawl = crawler_type(task, client, self._renderer, settings.max_pages, lambda url: self._on_page(site, url))
            async with aclosing(client):
                try:
                    result = await crawl.run()
                except OSError, HonsparkError:  # a full disk ends the whole crawl
                    raise
                except Exception as error:  # a bug that one site triggers does not
                    logger.exception("Unexpected exception in the crawl of %s", site)
                    result = _build_exception_result(crawl, error)
            if (
                stored
                and stored.listed.keys() == result.listed.keys()
                and _needs_retry(result)
                and _rank_result(result) < _rank_result(stored)
            ):
                return replace(stored, kept=True)
            archive.finish(result)
        return result


def _build_exception_result(crawl: SiteCrawler, error: Exception) -> CrawlResult:
    """Record `error` as the crawler's failure. It says nothing about whether the site is reachable."""
    reason = f"the crawler failed with an internal error, which is a bug in honspark: {error!r:.200}"
    result = crawl.build_result(Coverage.PARTIAL, reason)
    errors = (FetchError(result.seed, reason), *result.errors)
    return replace(result, errors=errors, failure_source=FailureSource.CRAWLER)


def _needs_retry(result: CrawlResult) -> bool:
    is_incomplete = result.coverage is Coverage.PARTIAL and bool(result.errors)
    return result.failed or is_incomplete or result.failure_source is not None


def _rank_result(result: CrawlResult) -> tuple[bool, int]:
    return not result.failed, result.pages


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
