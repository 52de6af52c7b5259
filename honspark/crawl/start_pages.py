"""Orders the addresses at which a crawl may start, and lists the pages that it must include."""

import re
from dataclasses import dataclass, replace

from honspark.core.urls import compute_page_key, get_origin, split_host
from honspark.sites import Seed

_INDEX_FILE = re.compile(r"(?:index|default)\.\w+", re.IGNORECASE)


@dataclass(frozen=True)
class StartPlan:
    home_candidates: list[Seed]  # tried in order until one gives a page
    given_urls: list[str]  # the user's addresses other than the site's root: each is fetched or reported
    stored_url: str | None  # the start page of an earlier crawl, if it is not the root: fetched, but not reported


def plan_start(seed: Seed, stored_address: str | None) -> StartPlan:
    """Plan the start of `seed`. The address that worked before completes a site's bare name, but overrides no URL."""
    is_bare_name = seed.scheme_assumed and _is_root(seed.url, seed.site)
    if stored_address and not (is_bare_name or get_origin(stored_address) == get_origin(seed.url)):
        stored_address = None
    stored = [Seed(seed.site, stored_address)] if stored_address else []
    given = [replace(seed, url=url, pages=()) for url in (seed.url, *seed.pages)]
    starts = [*stored, *given] if is_bare_name else [*given, *stored]
    candidates = []
    for start in starts:
        root = replace(start, url=_build_root_url(start.url, seed.site))
        candidates += [start, root] if _is_home_page(start.url, seed.site) else [root, start]
    return StartPlan(
        list({(candidate.url, candidate.scheme_assumed): candidate for candidate in candidates}.values()),
        [start.url for start in given if not _is_root(start.url, seed.site)],
        stored_address if stored_address and not _is_root(stored_address, seed.site) else None,
    )


def _build_root_url(url: str, site: str) -> str:
    directory = site.partition("/")[2]
    return f"{get_origin(url)}/{directory}/" if directory else f"{get_origin(url)}/"


def _is_root(url: str, site: str) -> bool:
    root_key = compute_page_key(_build_root_url(url, site))
    return compute_page_key(url).rstrip("/") == root_key.rstrip("/")


def _is_home_page(url: str, site: str) -> bool:
    """Test whether `url` is the root of `site` or the root's index file."""
    directory, _, name = split_host(url)[1].rpartition("/")
    return _is_root(url, site) or (
        bool(_INDEX_FILE.fullmatch(name)) and _is_root(f"{get_origin(url)}{directory}/", site)
    )
