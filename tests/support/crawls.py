"""Small pages to serve, and short ways to crawl them and to look into the result."""

import random
from dataclasses import dataclass
from urllib.parse import urlsplit

from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders

from honspark.crawl import CrawlTask, crawl_sites
from honspark.settings import Settings
from honspark.sites import parse_seed


def build_page(*links, text="Welcome to a fictional clinic that exists only in this test, with no data.", head=""):
    """A link is an address, or an address and its text."""
    pairs = [(link, "more") if isinstance(link, str) else link for link in links]
    anchors = " ".join(f'<a href="{href}">{label}</a>' for href, label in pairs)
    return f"<!doctype html><html><head><title>Clinic</title>{head}</head><body><p>{text}</p> {anchors}</body></html>"


def generate_prose(seed, words=40):
    """Words that no other seed gives."""
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(words))


def crawl_site(address, out, *, trusted=True, previous=None, first=(), **settings):
    task = CrawlTask(parse_seed(address), trusted, previous, tuple(first))
    return crawl_sites([task], out, Settings(**{"delay": 0, "render": False, "retries": 0} | settings))[0]


@dataclass
class ArchivedRecord:
    kind: str
    url: str
    fields: StatusAndHeaders
    http: StatusAndHeaders
    body: bytes


def read_records(result):
    """Raises if a digest does not match."""
    with result.path.open("rb") as file:
        return [
            ArchivedRecord(
                r.rec_type, r.rec_headers["WARC-Target-URI"], r.rec_headers, r.http_headers, r.raw_stream.read()
            )
            for r in ArchiveIterator(file, check_digests="raise")
        ]


def read_page_records(result):
    return [record for record in read_records(result) if "Honspark-Site" in record.fields]


def read_page_urls(result):
    return [record.url for record in read_page_records(result)]


def read_page_paths(result):
    return [urlsplit(url)._replace(scheme="", netloc="").geturl() for url in read_page_urls(result)]
