"""The crawl of one site, from its home page to its result."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from honspark.core.urls import compute_page_key, get_origin, resolve_url, split_host
from honspark.core.verdicts import Coverage
from honspark.crawl.client import PoliteClient
from honspark.crawl.failures import FailureCause, FailureSource, FetchFailure
from honspark.crawl.frontier import Frontier
from honspark.crawl.home_page import SiteUnavailableError, fetch_home_page, resolve_seed_url
from honspark.crawl.links import Link, LinkTier
from honspark.crawl.pages import FetchedPage, PageFetcher
from honspark.crawl.rendering import Renderer
from honspark.crawl.results import CrawlResult, CrawlTask, FetchError, FetchOutcome
from honspark.crawl.scope import CrawlScope
from honspark.crawl.sitemaps import iter_sitemap_urls
from honspark.crawl.start_pages import plan_start
from honspark.crawl.stats import TRAP_SKIP_REASON, CrawlStats
from honspark.crawl.traps import TrapDetector
from honspark.pipeline.extract.availability import Availability
from honspark.pipeline.extract.policy_links import classify_policy_link

_SPARE_ATTEMPTS = 200  # for links that yield no page, in addition to twice `max_pages`
_URLS_PER_YIELD = 500
# A home page that fails like this exists, and so is a gap in the coverage even if the crawl starts elsewhere.
_WITHHOLDING_CAUSES = (
    FailureCause.TRANSIENT,
    FailureCause.BODY_TIMEOUT,
    FailureCause.RATE_LIMIT,
    FailureCause.CHALLENGE,
    FailureCause.ROBOTS,
)


class SiteCrawler:
    def __init__(
        self, task: CrawlTask, client: PoliteClient, renderer: Renderer, max_pages: int, on_page: Callable[[str], None]
    ) -> None:
        self._task = task
        self._client = client
        self._max_pages = max_pages
        self._on_page = on_page
        self._scope = CrawlScope(task.seed.site)
        self._fetcher = PageFetcher(client, renderer)
        self._frontier = Frontier(self._scope, client.history, max_queued_links=2 * max_pages)
        self._traps = TrapDetector()
        self._stats = CrawlStats()
        self._home = task.seed.url
        self._start = plan_start(task.seed, task.stored_address)
        self._address: str | None = None
        self._missed_homes: list[Link] = []
        self._given_errors: list[FetchError] = []
        self._remaining_attempts = 2 * max_pages + _SPARE_ATTEMPTS
        self._digests: set[str] = set()
        self._fetched_kinds = 0
        self._priority_links = {url: self._build_priority_link(url) for url in task.first}

    async def run(self) -> CrawlResult:
        try:
            page = await self._fetch_first_home_page()
        except SiteUnavailableError as error:
            return self.build_result(error.coverage, error.reason, error.moved_to)
        self._home = page.response.url
        home = Link(self._home, compute_page_key(self._home), tier=LinkTier.FRAME)
        self._store_page(home, page)
        await self._fetch_given_pages()
        for link in self._priority_links.values():
            if link and link.key not in self._stats.outcomes and not self._stats.should_abort:
                await self._fetch_link(self._frontier.find_essential_link(link.key) or link)
        limit = await self._follow_links()
        essential = [link for link in self._frontier.essential_links if not self._is_redundant(link)]
        return self.build_result(*self._stats.determine_coverage([home, *self._missed_homes, *essential], limit))

    def build_result(self, coverage: Coverage, reason: str, moved_to: str | None = None) -> CrawlResult:
        stats, seed = self._stats, self._task.seed
        is_unavailable = coverage.is_unavailable
        source = self._client.last_failure_source
        # After the home page has been read, an ambiguous failure is attributed to the site.
        is_source_relevant = source is FailureSource.PROXY or (is_unavailable and coverage is not Coverage.MOVED)
        errors = [*self._given_errors, *stats.errors]
        if is_unavailable:
            errors = [FetchError(url, reason) for url in (seed.url, *seed.pages)]
        return CrawlResult(
            site=seed.site,
            seed=seed.url,
            path=self._client.archive.path,
            coverage=coverage,
            reason=reason,
            finished_at=datetime.now(UTC),
            pages=stats.pages,
            unchanged=stats.unchanged,
            max_pages=self._max_pages,
            requests=self._client.request_count,
            bytes=self._client.transferred_bytes,
            errors=tuple(errors),
            skipped=dict(stats.skipped),
            first={
                url: stats.outcomes.get(link.key if link else "", FetchOutcome.FAILED)
                for url, link in self._priority_links.items()
            },
            gaps=stats.gaps,
            address=self._address,
            given_urls=tuple(self._start.given_urls),
            moved_to=moved_to,
            failure_source=source if is_source_relevant else None,
        )

    async def _fetch_first_home_page(self) -> FetchedPage:
        """Return the first home candidate with content, or else the first with a page, or raise the first's error."""
        errors: dict[str, SiteUnavailableError] = {}
        pages: dict[str, FetchedPage] = {}
        for candidate in self._start.home_candidates:
            url = await resolve_seed_url(candidate, self._client)
            if url in errors or url in pages:
                continue
            try:
                pages[url] = await fetch_home_page(candidate, self._scope, self._client, self._fetcher)
            except SiteUnavailableError as error:
                errors[url] = error
            else:
                if not pages[url].availability.problem:
                    pages = {url: pages[url]}
                    break
        if not pages:
            raise next(iter(errors.values()))
        self._address = next(iter(pages))
        failures = {url: error.__cause__ for url, error in errors.items() if isinstance(error.__cause__, FetchFailure)}
        for url, failure in failures.items():
            if failure.cause in _WITHHOLDING_CAUSES and get_origin(url) == get_origin(self._address):
                self._missed_homes.append(Link(url, compute_page_key(url), tier=LinkTier.FRAME))
                self._stats.record_failure(self._missed_homes[-1], failure, is_inside=True)
        return pages[self._address]

    async def _fetch_given_pages(self) -> None:
        """Fetch the user's addresses and the last start page, regardless of `max_pages`. Report each of the former."""
        assert self._address
        start_url, read_urls = self._address, []
        for given_url in filter(None, [*self._start.given_urls, self._start.stored_url]):
            url = get_origin(start_url) + split_host(given_url)[1]
            link = Link(url, compute_page_key(url), depth=1, kinds=classify_policy_link(split_host(url)[1]))
            link = self._frontier.find_essential_link(link.key) or replace(link, is_article=not link.kinds)
            if url != start_url and link.key not in self._stats.outcomes and not self._fetcher.has_stored(link.key):
                error_count = len(self._stats.errors)
                if failure := await self._fetch_link(link):
                    if given_url in self._start.given_urls and len(self._stats.errors) == error_count:
                        self._given_errors.append(FetchError(url, failure.reason))
                    continue
            read_urls.append(url)
        # The next crawl then includes this page too, and finds the root from it.
        self._address = next(iter(read_urls), start_url)

    async def _follow_links(self) -> str | None:
        """Fetch links from the frontier, and return the limit that ended the crawl, or None."""
        has_read_sitemaps = False
        while not self._stats.should_abort:
            has_budget = self._stats.pages < self._max_pages
            if has_budget and not has_read_sitemaps and not self._frontier.has_queued_policy:
                has_read_sitemaps = True
                await self._read_sitemaps()
            link = self._pop_next_link()
            if not has_budget and (link or not has_read_sitemaps):
                return f"the budget of {self._max_pages} page{'s' * (self._max_pages != 1)}"
            if link is None:
                return "the limit on waiting links" if self._frontier.has_overflowed else None
            if not self._remaining_attempts:
                return "the limit on links that lead to no page"
            requests = self._client.request_count
            await self._fetch_link(link)
            if self._client.request_count > requests:
                self._remaining_attempts -= 1
            else:  # no request was sent, so yield to the event loop explicitly
                await asyncio.sleep(0)
        return None

    def _pop_next_link(self) -> Link | None:
        while link := self._frontier.pop():
            if link.key in self._stats.outcomes:
                if self._stats.outcomes[link.key] is FetchOutcome.FETCHED:
                    self._record_kinds(link)
            elif reason := self._fetcher.get_incomplete_reason(link.key):
                self._stats.record_missed_link(link, reason)
            elif self._fetcher.has_stored(link.key):
                self._store_page(link, None)
            elif link.tier is LinkTier.OTHER and self._traps.is_trap(link):
                self._stats.skipped[TRAP_SKIP_REASON] += 1
            elif not self._is_redundant(link):
                return link
        return None

    def _is_redundant(self, link: Link) -> bool:
        """Return whether `link` is an external policy of kinds that the site itself has already provided."""
        return link.tier is LinkTier.EXTERNAL_POLICY and not link.kinds & ~self._fetched_kinds

    def _record_kinds(self, link: Link) -> None:
        if link.tier is not LinkTier.EXTERNAL_POLICY:
            self._fetched_kinds |= link.kinds

    async def _fetch_link(self, link: Link) -> FetchFailure | None:
        def may_follow(url: str) -> bool:
            return self._scope.contains(url) or (link.tier is not LinkTier.OTHER and self._is_external_policy(url))

        try:
            page = await self._fetcher.fetch_page(await self._resolve_reachable_url(link.url), may_follow, link)
        except FetchFailure as failure:
            self._stats.record_failure(link, failure, self._scope.contains(self._fetcher.last_url))
            return failure
        self._store_page(link, page)
        return None

    def _is_external_policy(self, url: str) -> bool:
        return split_host(url)[1] != "/" and self._scope.may_host_policy(url)

    async def _resolve_reachable_url(self, url: str) -> str:
        """Return `url` at the home page's origin if its own `www.` or scheme variant of the host fails."""
        if get_origin(url) != get_origin(self._home) and split_host(url)[0] == split_host(self._home)[0]:
            try:
                await self._client.fetch_robot_rules(url)
            except FetchFailure as failure:
                is_unreachable = failure.cause in (FailureCause.NO_SUCH_HOST, FailureCause.NO_CONNECTION)
                if is_unreachable or self._home.startswith("https:"):
                    return get_origin(self._home) + split_host(url)[1]
        return url

    def _store_page(self, link: Link, page: FetchedPage | None) -> None:
        self._stats.record_fetch(link, page)
        self._record_kinds(link)
        if page is None:
            return
        url = page.response.url
        self._fetcher.store_page(page)
        self._stats.outcomes.setdefault(compute_page_key(url), self._stats.outcomes[link.key])
        if page.document and page.availability is Availability.FRAMED:
            self._frontier.add_content_frames(page.document, replace(link, kinds=link.kinds or page.title_kinds))
        if page.document and (self._scope.contains(url) or (link.tier is LinkTier.FRAME and not link.depth)):
            self._traps.observe_page(link, page.document)
            if page.digest not in self._digests:  # the relative links of a copy lead to more copies
                self._digests.add(page.digest)
                self._frontier.add_document(page.document, link)
        self._on_page(url)

    async def _read_sitemaps(self) -> None:
        declared: list[str] = []
        with suppress(FetchFailure):
            declared = (await self._client.fetch_robot_rules(self._home)).sitemaps
        directory = self._task.seed.site.partition("/")[2]
        references = [*([f"/{directory}/sitemap.xml"] if directory else []), *(declared or ["/sitemap.xml"])]
        sitemaps = [url for reference in references if (url := resolve_url(self._home, reference))]
        home = Link(self._home, compute_page_key(self._home))
        async for urls in iter_sitemap_urls(self._client, sitemaps):
            for index, url in enumerate(urls):
                self._frontier.add(url, "", home)
                if index % _URLS_PER_YIELD == 0:
                    await asyncio.sleep(0)  # yield to the event loop, since other sites' timeouts are running

    def _build_priority_link(self, reference: str) -> Link | None:
        url = resolve_url(self._task.seed.url, reference)
        return Link(url, compute_page_key(url), depth=1, tier=LinkTier.POLICY) if url else None
