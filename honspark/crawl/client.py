"""The HTTP client of one site's crawl: address guard, robots.txt, throttling, conditional requests and retries."""

import time
from collections.abc import Mapping
from contextlib import suppress

from ada_url import URL

from honspark.core.urls import get_origin, resolve_url
from honspark.crawl.address_guard import AddressGuard
from honspark.crawl.failures import FailureCause, FailureSource, FetchFailure, IncompleteChainFailure, classify_status
from honspark.crawl.history import PreviousCrawl
from honspark.crawl.responses import Response
from honspark.crawl.robotstxt import MAX_ROBOTS_BYTES, RobotRules
from honspark.crawl.throttle import HostThrottle
from honspark.crawl.transport import MAX_BODY_BYTES, BodyLimit, NetworkConfig, Transport
from honspark.crawl.warc_writer import SiteWarcWriter
from honspark.sites import get_host, toggle_www

MAX_REDIRECTS = 10
_MAX_COMPLETED_CHAINS = 8
_ROBOTS_TTL_SECONDS = 24 * 3600


class PoliteClient:
    def __init__(
        self,
        network: NetworkConfig,
        guard: AddressGuard,
        throttles: Mapping[str, HostThrottle],
        history: PreviousCrawl,
        archive: SiteWarcWriter,
        retries: int,
    ) -> None:
        self.request_count = 0
        self.transferred_bytes = 0
        self.history = history
        self.archive = archive
        self._user_agent = network.user_agent
        self._transport = Transport(network, guard)
        self._guard = guard
        self._throttles = throttles
        self._retries = retries
        self._robots: dict[str, RobotRules | FetchFailure] = {}
        self._robots_cached_at = time.monotonic()
        self._hosts: dict[str, str] = {}
        self._completed_origins: set[str] = set()  # whose certificate chains were looked up

    @property
    def last_failure_source(self) -> FailureSource | None:
        return self._transport.last_failure_source

    async def aclose(self) -> None:
        await self._transport.close()

    async def get(self, url: str, limit: BodyLimit, *, retry: bool = True) -> Response:
        """Request `url` without following redirects. The caller archives the response."""
        rules = await self.fetch_robot_rules(url)
        if not rules.can_fetch(url):
            raise FetchFailure(FailureCause.ROBOTS, "robots.txt forbids it")
        return await self._request_with_retries(url, limit, rules.crawl_delay, self._retries if retry else 0)

    async def download(self, url: str) -> Response:
        """Fetch and archive a resource that is not a page, such as a sitemap or a script, following redirects."""
        for _ in range(MAX_REDIRECTS + 1):
            response = await self.get(url, lambda _: MAX_BODY_BYTES, retry=False)
            self.archive.write_response(response)
            if not (target := response.location and resolve_url(url, response.location)):
                return response
            url = target
        raise FetchFailure(FailureCause.REDIRECT_LOOP, "it redirects without end")

    async def fetch_robot_rules(self, url: str) -> RobotRules:
        """Return the cached rules for the origin of `url`. Raise `FetchFailure` if robots.txt is unavailable."""
        if time.monotonic() - self._robots_cached_at > _ROBOTS_TTL_SECONDS:
            self._robots, self._robots_cached_at = {}, time.monotonic()
        origin = get_origin(url)
        if origin not in self._robots:
            try:
                self._robots[origin] = await self._fetch_robots(origin)
            except FetchFailure as failure:
                self._robots[origin] = failure
        rules = self._robots[origin]
        if isinstance(rules, FetchFailure):
            raise FetchFailure(rules.cause, rules.reason)
        return rules

    async def resolve_certified_url(self, url: str) -> str:
        """Return `url` with `www.` added or removed if only that host has a valid certificate, and otherwise `url`."""
        if url.startswith("https:") and await self.probe_failure_cause(url) is FailureCause.CERTIFICATE:
            other_url = toggle_www(url)
            if other_url != url and not await self.probe_failure_cause(other_url):
                return other_url
        return url

    async def probe_failure_cause(self, url: str) -> FailureCause | None:
        """Return why robots.txt at the origin of `url` is unavailable, or None."""
        try:
            await self.fetch_robot_rules(url)
        except FetchFailure as failure:
            return failure.cause
        return None

    async def _fetch_robots(self, origin: str) -> RobotRules:
        url = f"{origin}/robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._request_with_retries(url, lambda _: MAX_ROBOTS_BYTES, 0, self._retries)
            self.archive.write_response(response)
            if not (target := response.location and resolve_url(url, response.location)):
                break
            url = target
        if _is_temporary(response) or (response.ok and response.truncated == "time"):
            failure = classify_status(response.status, "robots.txt")
            reason = "robots.txt broke off" if response.ok else failure.reason
            raise FetchFailure(failure.cause, f"{reason}, which forbids crawling for now")
        complete_lines = response.body.rpartition(b"\n")[0] if response.truncated else response.body
        rules = RobotRules(complete_lines if response.ok else b"", self._user_agent)
        if url == f"{get_origin(url)}/robots.txt" and not response.location:
            self._robots[get_origin(url)] = rules
        return rules

    async def _request_with_retries(self, url: str, limit: BodyLimit, crawl_delay: float, retries: int) -> Response:
        for _ in range(retries):
            try:
                response = await self._send_request(url, limit, crawl_delay)
            except FetchFailure as failure:
                if not self._is_retryable(failure, url):
                    raise
            else:
                if not _is_temporary(response):
                    return response
                self.archive.write_response(response)
        return await self._send_request(url, limit, crawl_delay)

    async def _send_request(self, url: str, limit: BodyLimit, crawl_delay: float) -> Response:
        try:
            return await self._send_throttled_request(url, limit, crawl_delay)
        except IncompleteChainFailure as failure:
            if not await self._complete_chain(get_origin(url), failure.chain):
                raise
        return await self._send_throttled_request(url, limit, crawl_delay)

    async def _complete_chain(self, origin: str, chain: list[bytes]) -> bool:
        """Download the intermediates that `chain` lacks, once per `origin`. Return whether there are any."""
        from honspark.crawl.intermediates import download_intermediates  # `cryptography` is slow to import

        async def download_body(url: str) -> bytes:
            with suppress(FetchFailure):
                return (await self.download(url)).body
            return b""

        if origin in self._completed_origins or len(self._completed_origins) >= _MAX_COMPLETED_CHAINS:
            return False
        self._completed_origins.add(origin)
        if certificates := await download_intermediates(chain, download_body):
            self._transport.add_intermediates(certificates)
        return bool(certificates)

    async def _send_throttled_request(self, url: str, limit: BodyLimit, crawl_delay: float) -> Response:
        throttle = self._throttles[self._resolve_checked_host(get_origin(url))]
        previous = self.history.load_body(url)
        async with throttle.acquire_slot(crawl_delay):
            self.request_count += 1
            try:
                response = await self._transport.get(url, previous.conditional_headers if previous else {}, limit)
            except FetchFailure as failure:
                if self._is_retryable(failure, url):
                    throttle.increase_delay()
                raise
            if _is_temporary(response):
                throttle.increase_delay(response.headers.get("Retry-After"))
            else:
                throttle.decrease_delay()
        self.transferred_bytes += response.transferred_bytes
        if previous and response.status == 304:
            response.body, response.content_type, response.original = (
                previous.body,
                previous.content_type,
                previous.original,
            )
        elif previous and response.status == 200 and response.digest == previous.original.digest:
            response.original = previous.original
        return response

    def _is_retryable(self, failure: FetchFailure, url: str) -> bool:
        """Return whether to retry `url`. A connection failure is retried only if the origin has responded before."""
        has_responded = isinstance(self._robots.get(get_origin(url)), RobotRules)
        return failure.cause is FailureCause.TRANSIENT or (
            failure.cause is FailureCause.NO_CONNECTION and has_responded
        )

    def _resolve_checked_host(self, origin: str) -> str:
        if origin not in self._hosts:
            parsed = URL(origin)
            self._guard.check_host(parsed.hostname)
            self._hosts[origin] = get_host(parsed)
        return self._hosts[origin]


def _is_temporary(response: Response) -> bool:
    if response.ok:
        return response.truncated == "disconnect"
    return response.status in (408, 429) or response.status >= 500
