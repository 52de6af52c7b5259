"""Verification of passwords, with a sliding-window limit on wrong ones, and browser sessions."""

import hmac
import math
import secrets
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

from honspark.apps.review.accounts import (
    ACCOUNTS_FILE,
    Account,
    AccountRole,
    hash_password,
    read_accounts,
    verify_password,
)
from honspark.apps.review.decisions import get_name_key, normalize_name
from honspark.errors import HonsparkError
from honspark.storage.store import Store

SESSION_COOKIE = "honspark_session"
SESSION_SECONDS = 12 * 3600
_REMOTE_RELOAD_SECONDS = 5
WINDOW_SECONDS = 300
MAX_FAILURES = 5  # for one name from one address
MAX_SHARED_FAILURES = 30  # for one name from all addresses, and for all names from one address


class UnauthenticatedError(HonsparkError):
    """The request has no valid credentials."""


class ForbiddenError(HonsparkError):
    """The user's role does not permit the request."""


@dataclass(frozen=True)
class Login:
    """Who sent a request. Without an `account`, the `name` is not verified."""

    name: str | None = None
    account: Account | None = None


CURRENT_LOGIN: ContextVar[Login] = ContextVar("login")  # set for each request that passes the guard


@dataclass(frozen=True)
class _Session:
    login: Login
    expires_at: float


class Authenticator:
    def __init__(self, store: Store, shared_password: str | None) -> None:
        self.store, self.shared_password = store, shared_password
        self._accounts: dict[str, Account] = {}
        self._file_version: object = None
        self._next_reload = 0.0
        self._sessions: dict[str, _Session] = {}
        self._throttle = LoginThrottle()
        self._lock = threading.Lock()
        # By password hash, an HMAC of the password that matched it: Argon2 is too slow for every API request.
        self._verified: dict[str, bytes] = {}
        self._hmac_key = secrets.token_bytes(32)

    def get_accounts(self, *, reload: bool = False) -> dict[str, Account]:
        """Return the accounts by name key. Changes to the file apply without a restart."""
        if reload or self.store.is_local or time.monotonic() >= self._next_reload:
            info = self.store.get_file_info(ACCOUNTS_FILE)
            if reload or (info.mtime_ns, info.size) != self._file_version:
                self._accounts, self._file_version = read_accounts(self.store), (info.mtime_ns, info.size)
            self._next_reload = time.monotonic() + _REMOTE_RELOAD_SECONDS
        return self._accounts

    def verify_credentials(self, address: str, name: str | None, password: str) -> Login:
        """Return the login of `name`, or raise UnauthenticatedError or ThrottledError. `address` is the client's.

        The shared password is valid only for a name that has no account.
        """
        key = get_name_key(name or "")
        account = self.get_accounts().get(key)
        with self._lock:
            self._throttle.check_attempt(address, key)
            if self._is_valid(account, password):
                return Login(account.name if account else normalize_name(name or "") or None, account)
            self._throttle.record_failure(address, key)
        raise UnauthenticatedError("The name or the password is wrong.")

    def start_session(self, login: Login) -> str:
        """Return the token of a new session."""
        token, now = secrets.token_urlsafe(32), time.time()
        with self._lock:
            self._sessions = {key: session for key, session in self._sessions.items() if session.expires_at > now}
            self._sessions[token] = _Session(login, now + SESSION_SECONDS)
        return token

    def resume_session(self, token: str) -> Login | None:
        """Return the login of the session `token`, unless it has expired or its account's password has changed."""
        session = self._sessions.get(token)
        if session is None or session.expires_at <= time.time():
            return None
        account, original = self.get_accounts().get(get_name_key(session.login.name or "")), session.login.account
        is_current = (account and account.password_hash) == (original and original.password_hash)
        return Login(session.login.name, account) if is_current else None

    def end_session(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(token, None)

    def may_adjudicate(self, login: Login) -> bool:
        """Return whether `login` may settle disagreements. Anybody may while no account has a role for it."""
        if login.account and login.account.role != AccountRole.REVIEWER:
            return True
        return all(account.role == AccountRole.REVIEWER for account in self.get_accounts().values())

    def _is_valid(self, account: Account | None, password: str) -> bool:
        digest = self._compute_digest(password)
        if account is None:
            if self.shared_password and hmac.compare_digest(digest, self._compute_digest(self.shared_password)):
                return True
            if self._accounts:  # so that the response time does not reveal which names have accounts
                verify_password(_get_decoy_hash(), password)
            return False
        is_cached = hmac.compare_digest(digest, self._verified.get(account.password_hash, b""))
        if is_cached or verify_password(account.password_hash, password):
            self._verified[account.password_hash] = digest
            return True
        return False

    def _compute_digest(self, password: str) -> bytes:
        return hmac.digest(self._hmac_key, password.encode(errors="replace"), "sha256")


@cache
def _get_decoy_hash() -> str:
    return hash_password(secrets.token_hex(16))


class ThrottledError(HonsparkError):
    def __init__(self, retry_seconds: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {retry_seconds} seconds.")
        self.retry_seconds = retry_seconds


class LoginThrottle:
    """Not thread-safe: the caller serializes attempts, so that parallel ones cannot exceed a limit."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: list[tuple[float, str, str]] = []  # time, address and name, oldest first

    def check_attempt(self, address: str, name: str) -> None:
        """Raise ThrottledError if `address` or `name` has reached a limit."""
        now = self._clock()
        self._failures = [failure for failure in self._failures if failure[0] > now - WINDOW_SECONDS]
        for times, limit in (
            ([at for at, source, user in self._failures if (source, user) == (address, name)], MAX_FAILURES),
            ([at for at, source, _ in self._failures if source == address], MAX_SHARED_FAILURES),
            ([at for at, _, user in self._failures if user == name], MAX_SHARED_FAILURES),
        ):
            if len(times) >= limit:
                raise ThrottledError(math.ceil(times[-limit] + WINDOW_SECONDS - now))

    def record_failure(self, address: str, name: str) -> None:
        self._failures.append((self._clock(), address, name))
