"""Reads sitemaps: indexes, gzip, text lists, and malformed XML."""

import re
import zlib
from collections.abc import AsyncIterator

from honspark.core.urls import resolve_url, unescape_url
from honspark.crawl.client import PoliteClient
from honspark.crawl.failures import FetchFailure
from honspark.crawl.patterns import CRAWL_PATTERNS
from honspark.crawl.transport import MAX_BODY_BYTES
from honspark.pipeline.extract.decoding import normalize_encoding

MAX_SITEMAPS = 5
MAX_SITEMAP_URLS = 50_000
_TEXT_URL = re.compile(r"^https?://\S+", re.MULTILINE)
_LOCATION = re.compile(r"<(?:(?!image:|video:)\w{1,20}:)?loc\s*+>\s*+(?:<!\[CDATA\[)?\s*+([^<\]]++)", re.IGNORECASE)
_INDEX = re.compile(r"<(?:\w{1,20}:)?sitemap(?:index)?[\s>]", re.IGNORECASE)
_STATIC_SITEMAP = re.compile(CRAWL_PATTERNS["static_sitemaps"], re.IGNORECASE)
_LISTING_SITEMAP = re.compile(r"tag|categor|taxonom|image|video|attachment|product", re.IGNORECASE)


def parse_sitemap(body: bytes) -> tuple[list[str], bool]:
    """Return the unresolved URLs in `body`, and whether it is a sitemap index."""
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_BODY_BYTES)
        except zlib.error:
            return [], False
    text = normalize_encoding(body)[0].decode(errors="replace")
    # On malformed XML, lxml either loses URLs or takes quadratic time.
    urls = (_LOCATION if "<" in text else _TEXT_URL).findall(text)[:MAX_SITEMAP_URLS]
    return [unescape_url(url.strip()) for url in urls], bool(_INDEX.search(text))


async def iter_sitemap_urls(client: PoliteClient, sitemaps: list[str]) -> AsyncIterator[list[str]]:
    """Yield the page URLs of each of `sitemaps`, those of static pages first, since they include the policies."""
    pending, visited = list(sitemaps), set[str]()
    while pending and len(visited) < MAX_SITEMAPS:
        url = min(pending, key=_rank_sitemap)
        visited.add(url)
        try:
            response = await client.download(url)
        except FetchFailure:
            response = None
        if response and response.ok:
            references, is_index = parse_sitemap(response.body)
            urls = [resolved for reference in references if (resolved := resolve_url(response.url, reference))]
            if is_index:
                pending += urls
            else:
                yield urls
        pending = [sitemap for sitemap in pending if sitemap not in visited]


def _rank_sitemap(url: str) -> int:
    name = url.split("/", 3)[3]
    return bool(_LISTING_SITEMAP.search(name)) - bool(_STATIC_SITEMAP.search(name))
