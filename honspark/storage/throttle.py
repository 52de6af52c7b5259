"""Limit a job's request rate to a host, and stop its requests once that host has blocked it.

Tasks share no state, so each process takes an equal share of the rate, and detects a block by itself.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic, sleep

from honspark.errors import HonsparkError
from honspark.storage.sources import RetryPolicy

MAX_FAILED_FILE_COUNT = 5
_MAX_RETRIES_AFTER_FAILURE = 2


class HostBlockedError(HonsparkError):
    """`MAX_FAILED_FILE_COUNT` consecutive files of one host have failed, so the job sends it no more requests."""


@dataclass
class _TaskState:
    concurrent_task_count: int = 1
    block_message: str | None = None


@dataclass
class CircuitBreaker:
    """The failures of one job on one host since its last successful request."""

    host: str
    failed_paths: set[str] = field(default_factory=set)
    advice: str = ""

    def limit_retries(self, retries: int) -> int:
        """Return fewer than `retries` if another file has just used up all of its own."""
        return min(retries, _MAX_RETRIES_AFTER_FAILURE) if self.failed_paths else retries

    def record_failure(self, path: str, advice: str) -> None:
        self.failed_paths.add(path)
        self.advice = advice

    def raise_if_open(self) -> None:
        if len(self.failed_paths) >= MAX_FAILED_FILE_COUNT:
            _task.block_message = (
                f"{len(self.failed_paths)} files in a row cannot be reached on {self.host}, so the job has stopped: "
                f"{self.advice}. The same command then resumes it."
            )
            raise HostBlockedError(_task.block_message)


_lock = Lock()
_task = _TaskState()
_next_request_times: defaultdict[str, float] = defaultdict(float)
_circuit_breakers: dict[tuple[str, str], CircuitBreaker] = {}


def get_circuit_breaker(path: str, retry_policy: RetryPolicy) -> CircuitBreaker:
    """Return the breaker for the host of `path`. Without a `job_id`, each call gets a new one, which never opens."""
    breaker = CircuitBreaker(_get_host(path))
    return (
        _circuit_breakers.setdefault((retry_policy.job_id, breaker.host), breaker) if retry_policy.job_id else breaker
    )


def wait_for_request_slot(path: str, retry_policy: RetryPolicy) -> None:
    """Block until this process may send a request for `path`, or raise HostBlockedError."""
    get_circuit_breaker(path, retry_policy).raise_if_open()
    if rate := retry_policy.s3_rate if path[0] in "sS" else retry_policy.http_rate:
        with _lock:
            host, now = _get_host(path), monotonic()
            request_time = max(now, _next_request_times[host])
            _next_request_times[host] = request_time + _task.concurrent_task_count / rate
        sleep(request_time - now)


@contextmanager
def throttle_task(concurrent_task_count: int = 1) -> Iterator[None]:
    """Divide the request rate by `concurrent_task_count` in the block, and raise HostBlockedError after it if due.

    Readers report a failure as an error of one file and continue, so the exception is raised again here.
    """
    _task.concurrent_task_count, _task.block_message = concurrent_task_count, None
    try:
        yield
    finally:
        _task.concurrent_task_count = 1
    if _task.block_message:
        raise HostBlockedError(_task.block_message)


def _get_host(path: str) -> str:
    return "/".join(path.split("/", 3)[:3]).lower()
