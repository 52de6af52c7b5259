"""Crawls sites into one WARC file each, with rate limits, robots.txt and policy pages first."""

from honspark.crawl.results import CrawlResult, CrawlTask, FetchError, FetchOutcome, get_warc_name, read_crawl_result
from honspark.crawl.runner import crawl_sites

__all__ = [
    "CrawlResult",
    "CrawlTask",
    "FetchError",
    "FetchOutcome",
    "crawl_sites",
    "get_warc_name",
    "read_crawl_result",
]
