"""The Scrapy crawl that crawl_speed.py compares with. Runs under a Python that has scrapy, warcio and isal.

It gets the crawler's own fast gzip, so that the comparison is not one of compression levels.
"""

import os
import sys
from collections import Counter
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from isal import igzip
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter


def get_site(url):
    return urlsplit(url).netloc.removeprefix("www.")


def list_headers(headers):
    return [(name.decode(), value.decode("latin-1")) for name, values in headers.items() for value in values]


class SiteSpider(scrapy.Spider):
    name = "sites"

    def __init__(self, seeds, file, max_pages):
        super().__init__()
        self.start_urls = seeds
        self.file = file
        self.max_pages = max_pages
        self.extractors = {get_site(url): LinkExtractor(allow_domains=get_site(url)) for url in seeds}
        self.seen = set(seeds)
        self.scheduled = Counter(map(get_site, seeds))

    def parse(self, response):
        self.write_record(response)
        site = get_site(response.url)
        if response.status == 200 and isinstance(response, HtmlResponse) and site in self.extractors:
            for link in self.extractors[site].extract_links(response):
                url = link.url.partition("#")[0]
                if url not in self.seen and self.scheduled[site] < self.max_pages:
                    self.seen.add(url)
                    self.scheduled[site] += 1
                    yield scrapy.Request(url)

    def write_record(self, response):
        request = f"GET {urlsplit(response.url).path} HTTP/1.1"
        for kind, head, body in (
            (
                "response",
                StatusAndHeaders(f"{response.status} -", list_headers(response.headers), "HTTP/1.1"),
                response.body,
            ),
            ("request", StatusAndHeaders(request, list_headers(response.request.headers), is_http_request=True), b""),
        ):
            buffer = BytesIO()
            writer = WARCWriter(buffer, gzip=False, warc_version="1.1")
            writer.write_record(
                writer.create_warc_record(response.url, kind, BytesIO(body), len(body), http_headers=head)
            )
            self.file.write(igzip.compress(buffer.getvalue(), compresslevel=2))


if __name__ == "__main__":
    sites, out, proxy, max_pages = sys.argv[1:]
    os.environ.update(http_proxy=proxy, https_proxy=proxy, no_proxy="")
    settings = {
        "ROBOTSTXT_OBEY": True,
        "HTTPERROR_ALLOWED_CODES": [404],
        "CONCURRENT_REQUESTS": 50,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }
    with (Path(out) / "scrapy.warc.gz").open("wb") as file:
        process = CrawlerProcess(settings)
        process.crawl(SiteSpider, Path(sites).read_text().split(), file, int(max_pages))
        process.start()
