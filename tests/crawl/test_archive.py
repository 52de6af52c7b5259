import asyncio
import gzip
import json
import subprocess
import sys

import pytest

from honspark.crawl import CrawlTask, crawl_sites, get_warc_name, read_crawl_result
from honspark.crawl.warc_writer import SiteWarcWriter
from honspark.errors import HonsparkError
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.support.crawls import (
    build_page,
    crawl_site,
    generate_prose,
    read_page_paths,
    read_page_records,
    read_records,
)
from tests.support.servers import Reply, build_redirect, serve_routes


@pytest.fixture
def server():
    routes = {
        "/": build_page("/privacy", "/a", "/old", "/dead", text=generate_prose(0, 900)),
        "/old": build_redirect("/a"),
    }
    with serve_routes(
        routes | {path: build_page(text=generate_prose(path, 900)) for path in ("/privacy", "/a")}
    ) as server:
        yield server


def read_original_record(revisit, result):
    path, offset, length = revisit.fields["Honspark-Refers-To"].rsplit(" ", 2)
    stored = (result.path.parent / path).read_bytes()[int(offset) :][: int(length)]
    return gzip.decompress(stored)


def test_the_warc_is_valid_and_closes_with_the_result(tmp_path, server):
    first = crawl_site(server.url, tmp_path / "1")
    second = crawl_site(server.url, tmp_path / "2", previous=first.path)
    check = subprocess.run([sys.executable, "-m", "warcio.cli", "check", first.path, second.path], capture_output=True)
    assert (check.returncode, check.stdout) == (0, b"")

    info, *exchanges, closing = read_records(first)
    assert info.kind == "warcinfo" and b"software: honspark/" in info.body
    assert [record.kind for record in exchanges] == ["response", "request"] * len(server.paths[: first.requests])
    for response, request in zip(exchanges[::2], exchanges[1::2], strict=True):
        assert request.fields["WARC-Concurrent-To"] == response.fields["WARC-Record-ID"]
        assert response.fields.protocol == "WARC/1.1" and "WARC-Block-Digest" in response.fields
        assert request.http["Host"] == server.site
    assert json.loads(closing.body)["reason"] == first.reason
    assert read_crawl_result(first.path) == first


def test_headers_match_the_stored_bytes(tmp_path):
    compressed = gzip.compress(build_page(text="word " * 5000).encode())
    chunks = [b"%x\r\n%b\r\n0\r\n\r\n" % (len(compressed), compressed)]
    with serve_routes(
        {"/": Reply(chunks, headers={"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"})}
    ) as server:
        result = crawl_site(server.url, tmp_path)
    [stored] = read_page_records(result)
    assert stored.body == gzip.decompress(compressed)
    assert stored.http["Content-Length"] == str(len(stored.body))
    assert "Content-Encoding" not in stored.http and "Transfer-Encoding" not in stored.http
    assert len(compressed) < result.bytes < 2000


def test_the_proxys_password_is_not_stored(web):
    web.pages["clinic.example/"] = build_page()
    result = web.crawl("http://clinic.example", proxy=f"http://me:secret@{web.site}")
    assert web.requests[0].headers["Proxy-Authorization"]
    assert b"Authorization" not in gzip.decompress(result.path.read_bytes())


def test_recrawls_are_conditional_and_point_at_the_original(tmp_path, server):
    first = crawl_site(server.url, tmp_path / "week 1")
    second = crawl_site(server.url, tmp_path / "week 2", previous=first.path)
    assert (second.pages, second.unchanged) == (3, 3)
    assert second.bytes < first.bytes / 5

    server.routes["/a"] = build_page(text="Rewritten")
    third = crawl_site(server.url, tmp_path / "week 3", previous=second.path)
    home, privacy, changed = read_page_records(third)
    assert (home.kind, privacy.kind, changed.kind) == ("revisit", "revisit", "response")
    assert privacy.fields["WARC-Profile"].endswith("server-not-modified")
    assert privacy.fields["WARC-Refers-To-Date"] == read_page_records(first)[1].fields["WARC-Date"]
    assert server.routes["/privacy"].encode() in read_original_record(privacy, third)


def test_last_modified_and_servers_without_validators(tmp_path):
    last_modified = "Mon, 01 Jan 2024 00:00:00 GMT"

    def respond_conditionally(request):
        is_unchanged = request.headers["If-Modified-Since"] == last_modified
        return (
            Reply(status=304) if is_unchanged else Reply(build_page("/plain"), headers={"Last-Modified": last_modified})
        )

    with serve_routes({"/": respond_conditionally, "/plain": Reply(build_page())}) as server:
        result = None
        for week in "123":
            result = crawl_site(server.url, tmp_path / week, previous=result and result.path)
    profiles = [record.fields["WARC-Profile"].rpartition("/")[2] for record in read_page_records(result)]
    assert profiles == ["server-not-modified", "identical-payload-digest"]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x" * 99_999)])
def test_a_lost_original_is_downloaded_again(tmp_path, server, damage):
    first = crawl_site(server.url, tmp_path / "1")
    second = crawl_site(server.url, tmp_path / "2", previous=first.path)
    damage(first.path)
    for previous in (first, second):
        again = crawl_site(server.url, tmp_path / f"after {previous.path.parent.name}", previous=previous.path)
        assert [record.kind for record in read_page_records(again)] == ["response"] * 3


def test_the_same_directory_keeps_finished_sites_and_retries_the_rest(tmp_path, server):
    good = server.routes["/privacy"]
    server.routes["/privacy"] = Reply(status=500)
    assert crawl_site(server.url, tmp_path).coverage == "partial"

    server.routes["/robots.txt"] = Reply(status=503)
    worse = crawl_site(server.url, tmp_path)
    assert worse.kept and read_page_paths(worse) == ["/", "/a"]

    server.routes |= {"/privacy": good, "/robots.txt": None}
    assert crawl_site(server.url, tmp_path).coverage == "complete"
    server.requests.clear()
    assert crawl_site(server.url, tmp_path).kept and not server.requests
    assert [path.name for path in tmp_path.iterdir()] == [get_warc_name(server.site)]


def test_a_retry_that_fails_does_not_replace_more_pages(tmp_path, server):
    server.routes["/privacy"] = Reply(status=500)
    crawl_site(server.url, tmp_path)
    server.routes["/a"] = Reply(status=500)
    worse = crawl_site(server.url, tmp_path)
    assert worse.kept and read_page_paths(worse) == ["/", "/a"]


def test_a_larger_budget_or_a_truncated_file_is_crawled_again(tmp_path, server):
    assert crawl_site(server.url, tmp_path, max_pages=2).pages == 2
    assert crawl_site(server.url, tmp_path, max_pages=2).kept
    result = crawl_site(server.url, tmp_path)
    assert result.pages == 3
    result.path.write_bytes(result.path.read_bytes()[:-5])
    assert read_crawl_result(result.path) is None
    assert not crawl_site(server.url, tmp_path).kept


def test_two_crawls_never_write_one_file(tmp_path, server):
    other = SiteWarcWriter(tmp_path / get_warc_name(server.site), server.site, "other")
    with pytest.raises(HonsparkError, match="Another crawl"):
        crawl_site(server.url, tmp_path)
    other.close()


def test_names_are_safe_and_distinct():
    sites = ["a.example", "a.example/b", "a.example/B", "a.example_b", "a.example:80", "a.example/" + "x" * 999, "../a"]
    names = [get_warc_name(site) for site in sites]
    assert names[0] == "a.example.warc.gz"
    assert len({name.lower() for name in names}) == len(sites)
    assert all("/" not in name and len(name) < 200 and name[0] != "." for name in names)


def test_reports_progress_and_works_under_an_event_loop(tmp_path, server):
    pages, sites = [], []

    async def crawl_in_event_loop():
        tasks = [CrawlTask(parse_seed(server.url), trusted=True)] * 2
        return crawl_sites(
            tasks, tmp_path, Settings(delay=0), on_page=lambda *page: pages.append(page), on_site=sites.append
        )

    assert asyncio.run(crawl_in_event_loop()) == sites
    assert pages == [(server.site, server.url + path) for path in ("/", "/privacy", "/a")]
