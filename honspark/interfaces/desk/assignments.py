"""Leases on verdicts, so that two reviewers are not assigned the same one."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from honspark.apps.review.decisions import get_name_key

LEASE_SECONDS = 15 * 60
type VerdictKey = tuple[str, str]  # site and criterion


@dataclass(frozen=True)
class _Lease:
    reviewer: str
    key: VerdictKey
    expires_at: float


class Assignments:
    """Each reviewer holds at most one lease. It ends with a decision, the next lease, or after LEASE_SECONDS."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._leases: dict[str, _Lease] = {}
        self.lock = threading.RLock()  # held from the query of the queue until its first row is leased

    def get_holders(self, reviewer: str) -> dict[VerdictKey, str]:
        """Return the verdicts that reviewers other than `reviewer` hold, each with the holder's name."""
        with self.lock:
            self._leases = {name: lease for name, lease in self._leases.items() if lease.expires_at > self._clock()}
            return {lease.key: lease.reviewer for name, lease in self._leases.items() if name != get_name_key(reviewer)}

    def lease_first(self, reviewer: str, keys: Iterable[VerdictKey]) -> int | None:
        """Lease to `reviewer` the first of `keys` that nobody else holds, and return its index."""
        with self.lock:
            self.release(reviewer)
            holders = self.get_holders(reviewer)
            for index, key in enumerate(keys):
                if key not in holders:
                    self._leases[get_name_key(reviewer)] = _Lease(reviewer, key, self._clock() + LEASE_SECONDS)
                    return index
            return None

    def release(self, reviewer: str) -> None:
        with self.lock:
            self._leases.pop(get_name_key(reviewer), None)
