"""Fetches a site's home page from its seed, or raises the reason why the site is unavailable."""

from ada_url import URL

from honspark.core.urls import get_origin
from honspark.core.verdicts import Coverage
from honspark.crawl.client import PoliteClient
from honspark.crawl.failures import FailureCause, FetchFailure
from honspark.crawl.pages import FetchedPage, PageFetcher
from honspark.crawl.scope import CrawlScope
from honspark.pipeline.extract.availability import Availability
from honspark.sites import Seed

_BLOCKING_CAUSES = (
    FailureCause.ROBOTS,
    FailureCause.REFUSED,
    FailureCause.CHALLENGE,
    FailureCause.RATE_LIMIT,
    FailureCause.PRIVATE,
)
_PAGE_CAUSES = (FailureCause.NOT_FOUND, FailureCause.NOT_A_PAGE, FailureCause.REDIRECT_LOOP, FailureCause.BODY_TIMEOUT)


class SiteUnavailableError(Exception):
    def __init__(self, coverage: Coverage, reason: str, moved_to: str | None = None) -> None:
        super().__init__(reason)
        self.coverage = coverage
        self.reason = reason
        self.moved_to = moved_to


async def fetch_home_page(seed: Seed, scope: CrawlScope, client: PoliteClient, fetcher: PageFetcher) -> FetchedPage:
    """Fetch the home page and add its location to `scope`. Off-site redirects are followed, as they may lead back."""
    url = await resolve_seed_url(seed, client)
    try:
        page = await fetcher.fetch_page(url, may_follow=lambda _: True)
    except FetchFailure as failure:
        is_obstructed = failure.cause in (FailureCause.PRIVATE, FailureCause.CHALLENGE)
        if not is_obstructed and not CrawlScope(seed.site).add_home_url(fetcher.last_url):
            raise _create_moved_error(fetcher.last_url) from failure
        reason = _format_reason(failure, fetcher.last_url if get_origin(fetcher.last_url) != get_origin(url) else None)
        if failure.cause is FailureCause.CERTIFICATE and seed.scheme_assumed:
            reason += "; if the site has no https, give its address with http://"
        coverage = Coverage.BLOCKED if failure.cause in _BLOCKING_CAUSES else Coverage.UNREACHABLE
        raise SiteUnavailableError(coverage, reason) from failure
    assert page is not None  # nothing is stored yet

    frames = page.document.frames if page.document else []
    if not scope.add_home_url(page.response.url):
        destination = page.response.url
    elif frames and not any(map(scope.add_home_url, frames)):  # frame-based domain forwarding
        destination = frames[0]
    else:
        return page
    client.archive.write_response(page.response)
    if page.availability in (Availability.CONSENT_WALL, Availability.LOGIN_WALL, Availability.MAINTENANCE):
        reason = f"the home page redirects to {get_origin(destination)}, where {page.availability.reason}"
        raise SiteUnavailableError(Coverage.BLOCKED, reason)
    raise _create_moved_error(destination)


async def resolve_seed_url(seed: Seed, client: PoliteClient) -> str:
    """Return the spelling of the URL of `seed` that accepts connections."""
    url = await _complete_seed_url(seed, client) if seed.scheme_assumed else await _upgrade_to_https(seed.url, client)
    return await client.resolve_certified_url(url)


async def _upgrade_to_https(url: str, client: PoliteClient) -> str:
    """Return the https form of `url` if only that accepts connections, and otherwise `url`."""
    https_url = url.replace("http://", "https://", 1)
    if url == https_url or URL(url).port or await client.probe_failure_cause(url) is not FailureCause.NO_CONNECTION:
        return url
    return url if await client.probe_failure_cause(https_url) else https_url


async def _complete_seed_url(seed: Seed, client: PoliteClient) -> str:
    """Return the URL of `seed`, with `www.` if the bare name does not resolve, and with http if https fails."""
    url = seed.url
    cause = await client.probe_failure_cause(url)
    if cause is FailureCause.NO_SUCH_HOST and not URL(url).hostname.startswith("www."):
        with_www = url.replace("://", "://www.", 1)
        if (cause := await client.probe_failure_cause(with_www)) is not FailureCause.NO_SUCH_HOST:
            url = with_www
    # An invalid certificate never causes a downgrade, since it may indicate interception.
    return url.replace("https://", "http://", 1) if cause is FailureCause.NO_CONNECTION else url


def _format_reason(failure: FetchFailure, redirected_to: str | None) -> str:
    if failure.cause is FailureCause.ROBOTS:
        return "robots.txt forbids crawling the home page"
    if failure.cause in _PAGE_CAUSES:
        return f"the home page cannot be read: {failure.reason}"
    if redirected_to:
        return f"the home page redirects to {get_origin(redirected_to)}, but {failure.reason}"
    return failure.reason


def _create_moved_error(url: str) -> SiteUnavailableError:
    return SiteUnavailableError(Coverage.MOVED, f"the site has moved to {url}; check that address instead", url)
