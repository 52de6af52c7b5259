"""Prevents server-side request forgery: no link, redirect or DNS response may lead to a private address."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from aiohttp import ThreadedResolver
from aiohttp.abc import ResolveResult

from honspark.crawl.failures import FailureCause, FetchFailure

_NAT64 = IPv6Network("64:ff9b::/96")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")


def is_private_address(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        embedded = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if embedded is not None:
            return is_private_address(embedded)
        if address.is_site_local:
            return True
    return not address.is_global or address.is_multicast or address.is_reserved


class AddressGuard:
    """Rejects private hosts. It expects names from the WHATWG parser, which turns `0x7f.1` into `127.0.0.1`."""

    def __init__(self, allow_private: bool, trusted_host: str | None = None) -> None:
        self._allow_private = allow_private
        host = (trusted_host or "").rstrip(".")
        self._exempt = host if _parse_ip_literal(host) or f".{host}".endswith(".localhost") else None

    def is_trusted_host(self, host: str) -> bool:
        return self._allow_private or host.rstrip(".") == self._exempt

    def check_host(self, host: str) -> None:
        """Raise `FetchFailure` if `host` is private. No DNS lookup is made, so this also works behind a proxy."""
        if self.is_trusted_host(host):
            return
        name = host.rstrip(".")
        address = _parse_ip_literal(name)
        if is_private_address(address) if address else "." not in name or name.endswith(_LOCAL_SUFFIXES):
            raise _create_private_address_failure(f"{host} is a private address")


class GuardedResolver(ThreadedResolver):
    """Drops private addresses. The connector uses the rest without a second lookup, which prevents DNS rebinding."""

    def __init__(self, guard: AddressGuard) -> None:
        super().__init__()
        self._guard = guard

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        results = await super().resolve(host, port, family)
        if self._guard.is_trusted_host(host):
            return results
        public_results = [result for result in results if not is_private_address(ip_address(result["host"]))]
        if not public_results:
            raise _create_private_address_failure(f"{host} resolves to a private address")
        return public_results


def _parse_ip_literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None


def _create_private_address_failure(reason: str) -> FetchFailure:
    return FetchFailure(FailureCause.PRIVATE, f"{reason}, which is crawled only with --allow-private")
