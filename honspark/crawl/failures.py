"""Classifies failed requests by cause and source, with a reason that a site's owner can understand."""

import errno
import ssl
from enum import Enum, StrEnum, auto
from http import HTTPStatus

import aiohttp

from honspark.crawl.tls import UnknownIssuerError

_GATEWAY_ERRORS = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT, HTTPStatus.NETWORK_AUTHENTICATION_REQUIRED)
_PROXY_LOGIN_REASON = "the proxy answered 407 and wants a login; write --proxy like http://user:password@proxy.example"


class FailureCause(Enum):
    NO_SUCH_HOST = auto()
    NO_CONNECTION = auto()
    CERTIFICATE = auto()
    TRANSIENT = auto()  # a timeout, a dropped connection or a server error
    BODY_TIMEOUT = auto()  # the headers arrived, but no byte of the body
    REDIRECT_LOOP = auto()
    RATE_LIMIT = auto()
    CHALLENGE = auto()
    REFUSED = auto()
    ROBOTS = auto()
    PRIVATE = auto()
    NOT_FOUND = auto()
    NOT_A_PAGE = auto()
    OFF_SITE = auto()


class FailureSource(StrEnum):
    """The component that failed, where that is not certainly the site."""

    CRAWLER = "crawler"  # an unexpected exception
    PROXY = "proxy"  # the proxy is unreachable or rejects the credentials
    PROXY_OR_SITE = "proxy_or_site"  # a proxy reports its own failure and a dead site alike
    NETWORK_OR_SITE = "network_or_site"  # a direct request got no response, or a gateway's


class FetchFailure(Exception):
    def __init__(self, cause: FailureCause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason


class IncompleteChainFailure(FetchFailure):
    """A certificate's issuer is unknown. `chain` has the certificates that the server sent, in DER."""

    def __init__(self, reason: str, chain: list[bytes]) -> None:
        super().__init__(FailureCause.CERTIFICATE, reason)
        self.chain = chain


def get_error_source(error: Exception, is_proxied: bool) -> FailureSource:
    is_proxy_error = isinstance(error, aiohttp.ClientProxyConnectionError) or (
        isinstance(error, aiohttp.ClientHttpProxyError) and error.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED
    )
    if is_proxy_error:
        return FailureSource.PROXY
    return FailureSource.PROXY_OR_SITE if is_proxied else FailureSource.NETWORK_OR_SITE


def get_status_source(status: int, is_proxied: bool, is_end_to_end: bool) -> FailureSource | None:
    """Return None if the site sent `status`. `is_end_to_end` means that the proxy cannot have written the response."""
    is_gateway_error = status in _GATEWAY_ERRORS
    if not is_proxied:
        return FailureSource.NETWORK_OR_SITE if is_gateway_error else None
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED and not is_end_to_end:
        return FailureSource.PROXY
    if is_gateway_error or (not is_end_to_end and (status == HTTPStatus.FORBIDDEN or status >= 500)):
        return FailureSource.PROXY_OR_SITE
    return None


def classify_status(status: int, sender: str = "the server") -> FetchFailure:
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return FetchFailure(FailureCause.TRANSIENT, _PROXY_LOGIN_REASON)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        cause = FailureCause.RATE_LIMIT
    elif status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        cause = FailureCause.NOT_FOUND
    elif 400 <= status < 500 and status != HTTPStatus.REQUEST_TIMEOUT:
        cause = FailureCause.REFUSED
    else:
        cause = FailureCause.TRANSIENT
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    return FetchFailure(cause, f"{sender} answered {status}{phrase}")


def classify_error(error: Exception, timeout: float) -> FetchFailure:
    """Convert an aiohttp `error` without quoting its message, which can contain the proxy's password."""
    match error:
        case aiohttp.ClientProxyConnectionError():
            return FetchFailure(FailureCause.TRANSIENT, "the proxy cannot be reached; check --proxy")
        case aiohttp.ClientHttpProxyError(status=HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
            return FetchFailure(FailureCause.NO_CONNECTION, _PROXY_LOGIN_REASON)
        case aiohttp.ClientHttpProxyError():
            return FetchFailure(FailureCause.NO_CONNECTION, f"the proxy answered {error.status} when asked to connect")
        case aiohttp.ClientConnectorCertificateError():
            detail = getattr(error.certificate_error, "verify_message", "it cannot be verified")
            reason = f"the TLS certificate is not valid ({detail.rstrip('.')})"
            if isinstance(error.certificate_error, UnknownIssuerError):
                return IncompleteChainFailure(reason, error.certificate_error.chain)
            return FetchFailure(FailureCause.CERTIFICATE, reason)
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return FetchFailure(FailureCause.NO_CONNECTION, "the TLS handshake failed")
        case aiohttp.ClientConnectorDNSError():
            return FetchFailure(FailureCause.NO_SUCH_HOST, "the host name does not resolve")
        case aiohttp.ClientConnectorError():
            outcome = "was refused" if error.errno == errno.ECONNREFUSED else "could not be made"
            return FetchFailure(FailureCause.NO_CONNECTION, f"the connection {outcome}")
        case aiohttp.ConnectionTimeoutError():
            return FetchFailure(FailureCause.NO_CONNECTION, "the connection timed out")
        case TimeoutError():
            return FetchFailure(FailureCause.TRANSIENT, f"the server did not answer within {timeout:g} s")
        case aiohttp.ClientConnectionError() | OSError():
            return FetchFailure(FailureCause.TRANSIENT, "the server closed the connection without an answer")
        case ValueError():
            return FetchFailure(FailureCause.NO_SUCH_HOST, "the address is not valid")
    return FetchFailure(FailureCause.TRANSIENT, "the answer is not valid HTTP")
