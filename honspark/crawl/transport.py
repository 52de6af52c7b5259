"""Sends one request and reads its response, within the limits on time and size."""

import logging
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import unquote_to_bytes

import aiohttp
import yarl
from aiohttp.http import HttpProcessingError

from honspark.crawl.address_guard import AddressGuard, GuardedResolver
from honspark.crawl.failures import FailureSource, classify_error, get_error_source, get_status_source
from honspark.crawl.header_repair import HeaderRepairConnector
from honspark.crawl.responses import Response, Truncation
from honspark.crawl.tls import create_tls_context
from honspark.errors import UsageError
from honspark.settings import Settings

SOFTWARE = f"honspark/{version('honspark')}"
MAX_BODY_BYTES = 10 * 2**20  # after decompression
_MAX_ERROR_BODY_BYTES = 128 * 1024
_MAX_HEADER_BYTES = 64 * 1024
_MAX_HEADERS = 1000
_CONNECT_TIMEOUT_SECONDS = 10
_NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)

logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # or it prints each malformed cookie that it is sent

type BodyLimit = Callable[[str], int]  # maps a Content-Type to the maximum number of bytes to read


class NetworkConfig:
    """The validated network settings that all sites of a crawl share."""

    def __init__(self, settings: Settings) -> None:
        self.timeout = settings.timeout
        self.proxy: yarl.URL | None
        self.proxy, self.proxy_headers = _parse_proxy(settings.proxy) if settings.proxy else (None, {})
        self.ca_file = settings.ca_file
        self.tls = create_tls_context(settings.ca_file)
        self.user_agent = settings.user_agent or f"{SOFTWARE} (checks what health sites disclose; obeys robots.txt)"
        if not (self.user_agent.isascii() and self.user_agent.isprintable()):
            raise UsageError("user_agent must be one line of ASCII, like 'honspark (mailto:you@example.org)'.")


class Transport:
    """The connections and cookies of one site's crawl."""

    def __init__(self, network: NetworkConfig, guard: AddressGuard) -> None:
        self.last_failure_source: FailureSource | None = None  # of the latest request
        self._network = network
        self._tls = network.tls
        self._intermediates: set[bytes] = set()
        # Behind a proxy, the only name resolved here is the proxy's own.
        resolver = aiohttp.ThreadedResolver() if network.proxy else GuardedResolver(guard)
        self._session = aiohttp.ClientSession(
            connector=HeaderRepairConnector(resolver=resolver, ssl=network.tls, ttl_dns_cache=300),
            timeout=aiohttp.ClientTimeout(
                network.timeout, sock_connect=min(_CONNECT_TIMEOUT_SECONDS, network.timeout / 2)
            ),
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            headers={
                "User-Agent": network.user_agent,
                "Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8",
                "Accept-Encoding": "gzip, deflate, br",
            },
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
        )

    async def close(self) -> None:
        await self._session.close()

    def add_intermediates(self, certificates: list[bytes]) -> None:
        """Let `certificates`, in DER, complete the chains of this site's later connections."""
        self._intermediates.update(certificates)
        self._tls = create_tls_context(self._network.ca_file, self._intermediates)

    async def get(self, url: str, headers: Mapping[str, str], limit: BodyLimit) -> Response:
        started_at, is_proxied = datetime.now(UTC), self._network.proxy is not None
        try:
            async with self._session.get(
                yarl.URL(url, encoded=True),
                # The login goes into the CONNECT request of a tunnel, and never through the tunnel to the site.
                headers=headers if url.startswith("https:") else {**headers, **self._network.proxy_headers},
                allow_redirects=False,
                proxy=self._network.proxy,
                proxy_headers=self._network.proxy_headers if url.startswith("https:") else None,
                ssl=self._tls,
            ) as response:
                content_type = response.headers.get("Content-Type", "")
                is_success = response.status < 300
                body, truncated = await _read_body(
                    response, limit(content_type) if is_success else _MAX_ERROR_BODY_BYTES
                )
        except _NETWORK_ERRORS as error:
            self.last_failure_source = get_error_source(error, is_proxied)
            raise classify_error(error, self._network.timeout) from None  # `error` may contain the proxy's password
        # With `ca_file`, the proxy may terminate TLS itself.
        is_end_to_end = url.startswith("https:") and not self._network.ca_file
        self.last_failure_source = get_status_source(response.status, is_proxied, is_end_to_end)
        if truncated == "disconnect" and "Content-Encoding" in response.headers:  # its compression may be at fault
            self._session.headers["Accept-Encoding"] = "identity"
        major, minor = response.version or (1, 1)
        status_line = f"HTTP/{major}.{minor} {response.status} {response.reason or ''}"
        head_bytes = len(status_line) + 4 + sum(len(name) + len(value) + 4 for name, value in response.raw_headers)
        return Response(
            url=url,
            started_at=started_at,
            request_headers=[
                pair for pair in response.request_info.headers.items() if pair[0] != "Proxy-Authorization"
            ],
            status=response.status,
            status_line=status_line,
            headers=response.headers,
            content_type=content_type,
            body=body,
            truncated=truncated,
            transferred_bytes=head_bytes + (response.content.total_raw_bytes if body else 0),
        )


async def _read_body(response: aiohttp.ClientResponse, limit: int) -> tuple[bytes, Truncation | None]:
    """Read at most `limit` bytes. aiohttp decompresses lazily, so `limit` also bounds a compression bomb."""
    if not limit:
        return b"", "unspecified"
    chunks: list[bytes] = []
    size = 0
    try:
        while chunk := await response.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > limit:
                return b"".join(chunks)[:limit], "length"
    except TimeoutError:
        return b"".join(chunks), "time"
    except _NETWORK_ERRORS:
        return b"".join(chunks), "disconnect"
    return b"".join(chunks), None


def _parse_proxy(text: str) -> tuple[yarl.URL, dict[str, str]]:
    """Return the proxy's URL without the login, and the header for the login, in which any character may be raw."""
    scheme, separator, rest = text.partition("://")
    scheme, rest = (scheme, rest) if separator and scheme.isalnum() else ("http", text)
    login, _, host = rest.rpartition("@")
    user, _, password = login.partition(":")
    token = b64encode(unquote_to_bytes(user) + b":" + unquote_to_bytes(password)).decode()
    with suppress(ValueError):
        proxy = yarl.URL(f"{scheme}://{host}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy, {"Proxy-Authorization": f"Basic {token}"} if login else {}
    raise UsageError("--proxy must be an HTTP proxy. Write it like http://proxy.example:3128.")
