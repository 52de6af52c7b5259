"""Per-host rate limiting: one request at a time, with Crawl-delay, Retry-After and exponential backoff."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from honspark.crawl.failures import FailureCause, FetchFailure

_MIN_BACKOFF_SECONDS = 0.1
_MAX_DOUBLINGS = 5


class HostThrottle:
    """Shared by all the sites on a host."""

    def __init__(self, delay: float, max_wait: float) -> None:
        self._delay = delay
        self._max_wait = max_wait
        self._lock = asyncio.Lock()
        self._crawl_delay = 0.0
        self._doublings = 0
        self._last_response_at = float("-inf")
        self._not_before = float("-inf")

    @asynccontextmanager
    async def acquire_slot(self, crawl_delay: float = 0) -> AsyncIterator[None]:
        async with self._lock:
            # Remembered, so that it also covers the robots.txt request of the next site on this host.
            crawl_delay = self._crawl_delay = max(self._crawl_delay, crawl_delay)
            if crawl_delay > max(self._max_wait, self._delay):
                raise self._create_delay_failure("robots.txt asks for a Crawl-delay of", crawl_delay)
            if (retry_after := self._not_before - time.monotonic()) > self._max_wait:
                raise self._create_delay_failure("the server asks, with Retry-After, for a pause of", retry_after)
            backoff = max(self._delay, _MIN_BACKOFF_SECONDS) * 2**self._doublings if self._doublings else 0
            delay = max(self._delay, crawl_delay, min(backoff, self._max_wait))
            if (wait := max(self._last_response_at + delay, self._not_before) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            try:
                yield
            finally:
                self._last_response_at = time.monotonic()

    def increase_delay(self, retry_after: str | None = None) -> None:
        self._doublings = min(self._doublings + 1, _MAX_DOUBLINGS)
        self._not_before = time.monotonic() + parse_retry_after(retry_after or "")

    def decrease_delay(self) -> None:
        self._doublings //= 2

    def _create_delay_failure(self, subject: str, seconds: float) -> FetchFailure:
        reason = f"{subject} {seconds:,.0f} s, and max_wait is {self._max_wait:g} s"
        return FetchFailure(FailureCause.RATE_LIMIT, reason)


def parse_retry_after(retry_after: str) -> float:
    """Return the seconds that a Retry-After header specifies as a number or a date, or 0 if it is invalid."""
    text = retry_after.strip()
    if text.isascii() and text.replace(".", "", 1).isdigit():
        return min(float(text), 1e10)
    try:
        retry_at = parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return 0
    return max(0, (retry_at.replace(tzinfo=retry_at.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
