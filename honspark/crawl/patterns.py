"""Regular expressions that combine the word lists of all languages."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypedDict

from honspark.languages import LANGUAGES_BY_CODE


class _CrawlWords(TypedDict, total=False):
    """The keys of `crawl.toml`, which languages/en/crawl.toml documents."""

    people: list[str]
    articles: list[str]
    listings: list[str]
    site_map: list[str]
    actions: list[str]
    walls: list[str]
    static_sitemaps: list[str]
    calendars: list[str]
    month_prefixes: list[str]


def load_patterns(topic: str, record_type: type[Mapping[str, Any]]) -> dict[str, str]:
    """Return, for each key of the files `topic`.toml, a non-capturing group that matches any language's entry."""
    entries: defaultdict[str, list[str]] = defaultdict(list)
    for language in LANGUAGES_BY_CODE.values():
        for key, patterns in language.load_data(topic, record_type).items():
            entries[key] += patterns
    return {key: f"(?:{'|'.join(dict.fromkeys(patterns))})" for key, patterns in entries.items()}


CRAWL_PATTERNS = load_patterns("crawl", _CrawlWords)
