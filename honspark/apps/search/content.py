"""Extracts a page's visible main text and its outgoing links."""

import unicodedata
from functools import lru_cache

import numpy as np

from honspark.apps.search.analysis import hash_url
from honspark.core.urls import resolve_url
from honspark.crawl.documents import HtmlDocument
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.passages import Passages, extract_page_text
from honspark.pipeline.read import StoredPage

MAX_CONTENT_LENGTH = 200_000
_MAX_LINKS = 1000
_BOILERPLATE_ZONES = (m.NAV, m.FOOTER, m.ASIDE, m.COMMENTS, m.BANNER)
_LONG_TEXT = 1000  # bytes
_SHORT_TEXT = 300


def extract_main_text(page: StoredPage, host: str) -> str:
    """Return one passage per line, without menus, footers, sidebars, comments and banners."""
    passages = Passages.from_texts([extract_page_text(page.body, page.charset, host)])
    flags, sizes = passages.flags, passages.ends - passages.starts
    prose = passages.visible_mask & ((flags & m.ALL_LINK == 0) | (flags & m.HEADING > 0))
    excluded_zones = sum(_BOILERPLATE_ZONES)
    if sizes[prose & (flags & excluded_zones == 0)].sum() < _SHORT_TEXT:
        # A class such as `with-sidebar`, or an unclosed menu, can wrap the article itself.
        zone_sizes = {zone: sizes[prose & (flags & excluded_zones == zone)].sum() for zone in _BOILERPLATE_ZONES}
        wrapper = max(zone_sizes, key=zone_sizes.__getitem__)
        excluded_zones -= wrapper if zone_sizes[wrapper] > _LONG_TEXT else 0
    texts = map(passages.get_text, np.flatnonzero(prose & (flags & excluded_zones == 0)).tolist())
    return unicodedata.normalize("NFC", "\n".join(filter(None, texts))[:MAX_CONTENT_LENGTH])


def extract_link_hashes(page: StoredPage) -> list[int]:
    """Return `hash_url` of each distinct link target, except for links marked nofollow, sponsored or ugc."""
    document = HtmlDocument(page.url, page.body, page.charset)
    origin = "/".join(document.base.split("/")[:3])
    targets = filter(None, (reference.partition("#")[0] for reference in document.iter_endorsed_references()))
    # A rooted link is resolved against the origin alone, so that a site's pages share its cache entry.
    hashes = (
        _hash_link_target(origin if target.startswith(("/", "http:", "https:")) else document.base, target)
        for target in targets
    )
    return list(dict.fromkeys(filter(None, hashes)))[:_MAX_LINKS]


@lru_cache(maxsize=50_000)
def _hash_link_target(base: str, target: str) -> int | None:
    url = resolve_url(base, target)
    return hash_url(url) if url else None
