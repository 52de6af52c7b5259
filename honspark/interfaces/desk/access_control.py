"""Middleware that checks the host, origin, credentials, content type and size of every request."""

import ipaddress
import re
import socket
from base64 import b64decode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse

from honspark.apps.review.accounts import MIN_PASSWORD_LENGTH
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.desk.authentication import (
    CURRENT_LOGIN,
    SESSION_COOKIE,
    Authenticator,
    Login,
    ThrottledError,
    UnauthenticatedError,
)
from honspark.settings import Settings
from honspark.storage.store import Store

MAX_REQUEST_BYTES = 2 << 20
REQUEST_TOO_LARGE_MESSAGE = f"Send at most {MAX_REQUEST_BYTES >> 20} MB at a time."
_HOST_PATTERN = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)]|(?P<name>[a-z0-9._-]+?)\.?)(?::\d{1,5})?")
_EXTENSION_ORIGINS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")
_SIGN_IN_PATHS = (
    "/sign-in",
    "/api/session",
    "/assets/report/style.css",
    "/assets/desk/forms.css",
    "/assets/desk/accounts.js",
    "/assets/desk/requests.js",
)
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class RequestGuard:
    authenticator: Authenticator
    has_credentials: bool  # at the start, so that removing the last account does not open the desk
    host_names: frozenset[str]
    is_public: bool

    @classmethod
    def from_settings(cls, settings: Settings) -> RequestGuard:
        """Create the guard. Raise UsageError if `settings` expose the desk without an adequate password."""
        host, password = settings.desk_host.strip("[]").lower(), settings.desk_password
        names = {_parse_host_name(name) for name in settings.desk_names.replace(",", " ").split()}
        if None in names:
            raise UsageError(f"{settings.desk_names!r} is not a host name. Write it like desk.clinic.example.")
        is_public = not _is_loopback(host)
        authenticator = Authenticator(Store.from_location(settings.warehouse), password)
        has_credentials = bool(authenticator.get_accounts() or password)
        if not has_credentials and (is_public or not all(_is_loopback(str(name)) for name in names)):
            raise UsageError(
                "Beyond loopback the desk needs passwords. Run `honspark accounts add NAME` or set "
                "HONSPARK_DESK_PASSWORD, or leave out --host and --name."
            )
        if password and len(password) < MIN_PASSWORD_LENGTH:
            raise UsageError(f"The desk's password is too short. Give it at least {MIN_PASSWORD_LENGTH} characters.")
        own_names = {host, socket.gethostname().lower()} if is_public else set()
        return cls(authenticator, has_credentials, frozenset(map(str, names | own_names)), is_public)

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        rejection = self._check_request(request)
        outcome: Login | Response = rejection if rejection else await run_in_threadpool(self._authenticate, request)
        if isinstance(outcome, Login):
            with CURRENT_LOGIN.set(outcome):
                response = await call_next(request)
        else:
            response = outcome
        response.headers.update(SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache" if "etag" in response.headers else "no-store")
        return response

    def _check_request(self, request: Request) -> Response | None:
        if not self._is_allowed_host(request.headers.getlist("host")):
            return _create_error_response(
                400, "The desk does not answer under this host name. Start it with --name HOST to allow it."
            )
        if request.method not in ("GET", "HEAD") and not _is_same_origin(request):
            return _create_error_response(
                403, "Another site may not send this to the desk. Send it from the desk's own pages."
            )
        # A cross-site form can send any body, but not with this content type.
        content_type = request.headers.get("content-type", "").lower()
        if request.method == "POST" and not content_type.startswith("application/json"):
            return _create_error_response(415, "Send JSON, with the header Content-Type: application/json.")
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return _create_error_response(413, REQUEST_TOO_LARGE_MESSAGE)
        return None

    def _authenticate(self, request: Request) -> Login | Response:
        """Return who sent `request`, or the response that refuses it."""
        try:
            has_accounts = bool(self.authenticator.get_accounts())
            if not (self.has_credentials or has_accounts):
                return Login()
            if login := self.authenticator.resume_session(request.cookies.get(SESSION_COOKIE, "")):
                return login
            if has_accounts and request.scope["path"] in _SIGN_IN_PATHS:
                return Login()
            name, password = _parse_credentials(request.headers.get("authorization", ""))
            if password:
                return self.authenticator.verify_credentials(get_client_address(request), name, password)
            message = "Sign in, or give your name and password by Basic authentication."
        except UnauthenticatedError as error:
            message = str(error)
        except ThrottledError as error:
            return _create_error_response(429, str(error), {"Retry-After": str(error.retry_seconds)})
        except (HonsparkError, OSError) as error:
            return _create_error_response(500, f"The accounts cannot be read: {error}")
        if has_accounts and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            target = b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))
            return RedirectResponse(f"/sign-in?{urlencode({'next': target})}", 303)
        if has_accounts and "x-requested-with" in request.headers:  # a challenge would open the browser's own dialog
            return _create_error_response(401, "Your session has ended. Sign in again in another tab, and retry.")
        return _create_error_response(401, message, {"WWW-Authenticate": 'Basic realm="honspark", charset="UTF-8"'})

    def _is_allowed_host(self, headers: list[str]) -> bool:
        """Reject unknown names in the Host `headers`, against DNS rebinding. An IP literal cannot be rebound."""
        name = _parse_host_name(headers[0]) if len(headers) == 1 else None
        if name is None:
            return False
        return _is_loopback(name) or name in self.host_names or (self.is_public and _parse_ip_address(name) is not None)


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def _is_same_origin(request: Request) -> bool:
    origin = request.headers.get("origin")
    if origin and origin.startswith(_EXTENSION_ORIGINS) and request.url.path == "/api/lookup":  # read-only
        return True
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        return False
    return origin is None or origin.partition("://")[2].lower() == request.headers["host"].lower()


def _parse_credentials(header: str) -> tuple[str | None, str]:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "bearer":
        return None, value.strip().encode("latin-1").decode(errors="replace")
    try:
        user, _, password = b64decode(value if scheme.lower() == "basic" else "").partition(b":")
    except ValueError:
        return None, ""
    return user.decode(errors="replace").strip() or None, password.decode(errors="replace")


def _parse_host_name(host: str) -> str | None:
    match = _HOST_PATTERN.fullmatch(host.lower())
    return (match["ipv6"] or match["name"]) if match else None


def _parse_ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _parse_ip_address(name)
    return address.is_loopback if address else name == "localhost"


def _create_error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
