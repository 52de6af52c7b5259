import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.crawl import CrawlTask, crawl_sites
from honspark.crawl.throttle import parse_retry_after
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.support.crawls import build_page, crawl_site, read_page_paths
from tests.support.servers import Reply, serve_routes


def compute_intervals(requests):
    return [later.at - earlier.at for earlier, later in pairwise(requests)]


def respond_in_sequence(*responses):
    waiting = list(responses)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def test_sends_its_user_agent(tmp_path):
    with serve_routes({"/": build_page()}) as server:
        crawl_site(server.url, tmp_path / "a")
        crawl_site(server.url, tmp_path / "b", user_agent="registry-bot (mailto:web@registry.example)")
    assert server.requests[0].headers["User-Agent"].startswith("honspark/")
    assert server.requests[-1].headers["User-Agent"] == "registry-bot (mailto:web@registry.example)"


def test_default_delay_is_a_second():
    assert Settings().delay >= 1


def test_sites_on_one_host_share_its_delay(tmp_path):
    with serve_routes({"/a/": build_page(), "/b/": build_page()}) as server:
        tasks = [CrawlTask(parse_seed(f"{server.url}/{directory}/"), trusted=True) for directory in "ab"]
        crawl_sites(tasks, tmp_path, Settings(delay=0.05))
    assert len(server.requests) >= 6
    assert min(compute_intervals(server.requests)) >= 0.05


def test_a_slow_host_does_not_block_another(tmp_path):
    routes = {"/": build_page("/a"), "/a": build_page(), "/robots.txt": "User-agent: *\nCrawl-delay: 0.3"}
    with serve_routes(routes) as slow, serve_routes({"/": build_page()}) as quick:
        tasks = [CrawlTask(parse_seed(server.url), trusted=True) for server in (slow, quick)]
        crawl_sites(tasks, tmp_path, Settings(delay=0))
    assert quick.requests[0].at < slow.requests[-1].at
    assert min(compute_intervals(slow.requests)) >= 0.3


def test_an_excessive_crawl_delay_closes_the_site(tmp_path):
    with serve_routes({"/": build_page(), "/robots.txt": "User-agent: *\nCrawl-delay: 86400"}) as server:
        result = crawl_site(server.url, tmp_path)
    assert (result.coverage, server.paths) == ("blocked", ["/robots.txt"])
    assert "Crawl-delay of 86,400 s" in result.reason


@pytest.mark.parametrize("retry_after", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_waits_as_long_as_retry_after_says(tmp_path, retry_after):
    responses = respond_in_sequence(lambda: Reply(status=429, headers={"Retry-After": retry_after()}), build_page)
    with serve_routes({"/": lambda request: responses(request)()}) as server:
        result = crawl_site(server.url, tmp_path, retries=1)
    assert result.coverage == "complete"
    assert compute_intervals([request for request in server.requests if request.path == "/"])[0] >= 0.9


@pytest.mark.parametrize("retry_after", ["99999999999999999999", "Fri, 31 Dec 2999 23:59:59 GMT"])
def test_an_excessive_retry_after_ends_all_requests(tmp_path, retry_after):
    busy = Reply(status=503, headers={"Retry-After": retry_after})
    with serve_routes({"/": build_page("/privacy", "/a", "/b"), "/privacy": busy}) as server:
        result = crawl_site(server.url, tmp_path, retries=2)
    assert server.paths == ["/robots.txt", "/", "/privacy"]
    assert result.coverage == "partial"
    assert "Retry-After" in result.reason


@pytest.mark.parametrize("status", [429, 500, 503])
def test_backs_off_further_each_time(tmp_path, status):
    with serve_routes({"/": respond_in_sequence(Reply(status=status), Reply(status=status), build_page())}) as server:
        result = crawl_site(server.url, tmp_path, retries=2)
    first, second = compute_intervals([request for request in server.requests if request.path == "/"])
    assert first >= 0.2 and second >= 0.4
    assert (result.coverage, result.errors) == ("complete", ())


def test_aborts_after_consecutive_failures(tmp_path):
    routes = {
        "/": build_page(*(f"/{n}" for n in range(40))),
        "/robots.txt": "",
        "/sitemap.xml": "",
        "*": Reply(status=500),
    }
    with serve_routes(routes) as server:
        result = crawl_site(server.url, tmp_path, max_wait=0.01)
    assert len(server.requests) == 3 + 5
    assert result.coverage == "partial"
    assert "gave up" in result.reason


@pytest.mark.parametrize(("links", "coverage"), [(1, "complete"), (100, "partial")])
def test_a_members_page_is_skipped_and_a_ban_is_respected(tmp_path, links, coverage):
    with serve_routes({"/": build_page(*(f"/members/{n}" for n in range(links))), "*": Reply(status=403)}) as server:
        result = crawl_site(server.url, tmp_path)
    assert (result.coverage, bool(result.errors)) == (coverage, coverage == "partial")
    assert len(server.requests) <= 3 + 20


def test_does_not_follow_links_with_side_effects(tmp_path):
    with serve_routes(
        {"*": build_page("/logout", "/shop?add-to-cart=3", "/wp-admin/", "/photo.JPG", "/deleterious-effects")}
    ) as server:
        result = crawl_site(server.url, tmp_path)
    assert read_page_paths(result) == ["/", "/deleterious-effects"]


@settings(derandomize=True, deadline=None)
@given(st.text() | st.from_regex(r"Mon, \d\d Jan \d{1,12} \d\d:\d\d:\d\d [+-]\d{4,12}", fullmatch=True))
def test_any_retry_after_is_a_number(text):
    assert 0 <= parse_retry_after(text) < float("inf")
