"""Site names: the lower-case host without `www.`, then a non-default port and a directory, if any."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ada_url import URL, idna

from honspark.core.text import strip_accents
from honspark.errors import UsageError

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_DELIMITER_PAIRS = ("<>", '""', "“”", "«»", "()")  # around an address that is pasted from a message
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
# A host that needs no normalization. Most are, and matching one takes a tenth of the time of parsing the URL.
_PLAIN_ORIGIN = re.compile(r"https?://((?:(?!xn--)[a-z0-9-]{1,63}+\.)++[a-z]{2,63}+)/")
_PORT = re.compile(r":\d+$")
_IP_ADDRESS = re.compile(r"[\d.]+|\[.*\]")
_FILE_NAME = re.compile(
    r"\.(?:[psx]?html?|php\d?|aspx?|jspx?|cfml?|cgi|pl|do|action|pdf|xml|txt|ns[fp])$", re.IGNORECASE
)
# On these hosts, the root belongs to the platform and each path to another publisher.
_SHARED_HOST_ACCOUNT = re.compile(
    r"(?:sites\.google\.com/(?:a/)?[^/]+|[^/]+\.wixsite\.com|medium\.com|facebook\.com|instagram\.com)/[^/]+|[^/]+/~[^/]+"
)


@dataclass(frozen=True)
class Seed:
    """A site, and the address at which a crawl of it starts."""

    site: str
    url: str
    scheme_assumed: bool = field(default=False, compare=False)
    is_prefix: bool = field(default=False, compare=False)  # the user ended the address with `/*`
    pages: Sequence[str] = field(default=(), compare=False)  # further addresses that were given for the site


def get_host(url: URL) -> str:
    host = url.hostname.rstrip(".").removeprefix("www.")
    return f"{host}:{url.port}" if url.port else host


def get_hostname(site: str) -> str:
    """Return `site`, or a host from `get_host`, without its port and path."""
    return _PORT.sub("", site.partition("/")[0])


@lru_cache(maxsize=4096)
def get_registrable_domain(site: str) -> str:
    """The public suffix of the hostname of `site` and one more label: `clinic.co.uk`, `clinic.github.io`.

    An IP address, and a hostname that is itself a public suffix, is returned unchanged.
    """
    hostname = get_hostname(site)
    if _IP_ADDRESS.fullmatch(hostname):
        return hostname
    return _load_suffix_list("xn--" in hostname.lower()).privatesuffix(hostname) or hostname


def is_within_domain(host: str, parent_host: str) -> bool:
    """Whether `host` is `parent_host` or a subdomain of it with the same registrable domain. Ports are ignored."""
    is_subdomain = f".{get_hostname(host)}".endswith(f".{get_hostname(parent_host)}")
    return is_subdomain and get_registrable_domain(host) == get_registrable_domain(parent_host)


@cache
def _load_suffix_list(with_punycode: bool) -> PublicSuffixList:
    from publicsuffixlist import PublicSuffixList  # imported lazily to keep the start of the CLI fast

    return PublicSuffixList(accept_encoded_idn=with_punycode)  # encoding the rules takes most of the time


def parse_seed(text: str) -> Seed:
    """Parse an address as a user types it. The default scheme is https. Raise `UsageError` if it is invalid."""
    address = text.strip()
    if address[:1] + address[-1:] in _DELIMITER_PAIRS:
        address = address[1:-1].strip()
    scheme_assumed = not _HAS_SCHEME.match(address)
    try:
        url = URL(f"https://{address.removeprefix('//')}" if scheme_assumed else address)
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        raise UsageError(
            f"{address!r} is not a web address. Write it like https://clinic.example or clinic.example/blog."
        )
    url.hash = url.username = url.password = ""
    if is_prefix := url.pathname.endswith("/*"):
        url.pathname = url.pathname.removesuffix("*")
    segments = [part for part in url.pathname.split("/") if part]
    file_index = next((index for index, part in enumerate(segments) if _FILE_NAME.search(part)), len(segments))
    return Seed("/".join([get_host(url), *segments[:file_index]]), url.href, scheme_assumed, is_prefix)


def assign_sites(seeds: Sequence[Seed], known_sites: Iterable[str] = (), path_sites: bool = False) -> list[Seed]:
    """Assign each of `seeds`, which may be the address of any page, to its site, and merge those of one site.

    That is the host, unless the address lies under one of `known_sites`, under a prefix that ends in `/*`, or in an
    account on a shared host. With `path_sites`, each address's own directory is its site, as in a registry.
    """
    prefixes = [seed.site for seed in seeds if seed.is_prefix]
    prefixes += [account[0] for seed in seeds if (account := _SHARED_HOST_ACCOUNT.match(seed.site))]
    resolver = SiteResolver([*known_sites, *prefixes])
    return merge_seeds(seed if path_sites else replace(seed, site=resolver.resolve_site(seed.url)) for seed in seeds)


def merge_seeds(seeds: Iterable[Seed]) -> list[Seed]:
    """Return the first of `seeds` for each site, with the addresses of the others as its `pages`."""
    seeds_by_site: dict[str, list[Seed]] = {}
    for seed in seeds:
        seeds_by_site.setdefault(seed.site, []).append(seed)
    merged = []
    for first, *others in seeds_by_site.values():
        urls = dict.fromkeys(url for seed in (first, *others) for url in (seed.url, *seed.pages))
        is_prefix = any(seed.is_prefix for seed in (first, *others))
        merged.append(replace(first, is_prefix=is_prefix, pages=tuple(urls)[1:]))
    return merged


def toggle_www(url: str) -> str:
    """Return `url` with `www.` added to its host or removed from it. An IP address is unchanged."""
    if _IP_ADDRESS.fullmatch(hostname := URL(url).hostname):
        return url
    return url.replace("://www.", "://", 1) if hostname.startswith("www.") else url.replace("://", "://www.", 1)


class SiteResolver:
    """Maps a URL to the longest of `sites` that contains it, or else to its host."""

    def __init__(self, sites: Iterable[str] = ()) -> None:
        self._directories: dict[str, list[str]] = {}
        for site in sorted(set(sites), key=len, reverse=True):
            host, _, directory = site.partition("/")
            if directory:
                self._directories.setdefault(host, []).append(f"/{directory}")

    def resolve_site(self, address: str) -> str:
        """Return the site of `address`. Raise ValueError if it is not a URL."""
        plain = _PLAIN_ORIGIN.match(address)
        if plain and (host := plain[1].removeprefix("www.")) not in self._directories:
            return host
        url = URL(address)
        host = get_host(url)
        for directory in self._directories.get(host, ()):
            if f"{url.pathname}/".startswith(f"{directory}/"):
                return host + directory
        return host


def format_site(site: str) -> str:
    """Return `site` as people write it, with accents instead of percent escapes and Punycode."""
    host, slash, path = site.partition("/")
    if "xn--" in host:
        host = idna.decode(host)
    with suppress(UnicodeDecodeError):
        path = unquote(path, errors="strict")
    return host + slash + path


@lru_cache(maxsize=65_536)
def fold_site(site: str) -> str:
    """Return the readable form of `site` without letter case and accents, for matching."""
    return strip_accents(format_site(site).lower())
