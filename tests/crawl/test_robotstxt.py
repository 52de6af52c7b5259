import base64
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.crawl.robotstxt import RobotRules
from tests.support.crawls import build_page, crawl_site, read_page_paths
from tests.support.servers import Reply, build_redirect, serve_routes

CASES = Path(__file__).parents[3] / "shared/data/robots/cases.jsonl"
FORBID_ALL = "User-agent: *\nDisallow: /\n"


def test_obeys_the_group_that_names_it(tmp_path):
    robots = "User-agent: *\nDisallow: /\n\nUser-agent: HonSpark/2.0\nDisallow: /*.php$\nDisallow: /a\nAllow: /a/open"
    with serve_routes(
        {"/robots.txt": robots, "*": build_page("/a/shut", "/a/open", "/b.php", "/hop"), "/hop": build_redirect("/a/x")}
    ) as server:
        result = crawl_site(server.url, tmp_path)
    assert read_page_paths(result) == ["/", "/a/open"]
    assert not {"/a/shut", "/b.php", "/a/x"} & set(server.paths)
    assert (result.skipped, result.errors) == ({"forbidden by robots.txt": 3}, ())


def test_words_in_the_user_agents_comment_are_not_its_name():
    robots = b"User-agent: *\nDisallow: /\n\nUser-agent: health\nAllow: /"
    assert not RobotRules(robots, "honspark/1 (checks health sites)").can_fetch("https://a.example/")
    assert RobotRules(robots, "Mozilla/5.0 (compatible; Health/1.0)").can_fetch("https://a.example/")


@pytest.mark.parametrize(
    ("answer", "coverage"),
    [
        (FORBID_ALL, "blocked"),
        (Reply(FORBID_ALL, status=401), "complete"),
        (Reply(FORBID_ALL, status=403), "complete"),
        (Reply(FORBID_ALL, status=404), "complete"),
        (Reply(status=429), "blocked"),
        (Reply(status=500), "unreachable"),
        (Reply(status=503), "unreachable"),
        (Reply(status=None), "unreachable"),
        (Reply([b"User-agent: *\n"], headers={"Content-Length": "999"}), "unreachable"),
        (build_redirect("/robots.txt"), "complete"),
        pytest.param("#" * 490 * 1024 + "\n" + FORBID_ALL + "#" * 2**20, "blocked", id="long"),
    ],
)
def test_status_rules(tmp_path, answer, coverage):
    with serve_routes({"/robots.txt": answer, "/": build_page()}) as server:
        result = crawl_site(server.url, tmp_path)
    assert result.coverage == coverage
    assert ("/" in server.paths) == (coverage == "complete")


def test_follows_five_redirects_to_the_rules(tmp_path):
    hops = {f"/{n}": build_redirect(f"/{n + 1}") for n in range(1, 5)}
    with serve_routes({"/robots.txt": build_redirect("/1"), **hops, "/5": FORBID_ALL, "/": build_page()}) as server:
        assert crawl_site(server.url, tmp_path).reason == "robots.txt forbids crawling the home page"


def test_old_rules_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("honspark.crawl.client._ROBOTS_TTL_SECONDS", 0)
    with serve_routes({"/": build_page("/a"), "/a": build_page()}) as server:
        server.routes["/robots.txt"] = lambda _: FORBID_ALL if "/" in server.paths else ""
        assert crawl_site(server.url, tmp_path).skipped == {"forbidden by robots.txt": 1}


def test_a_forbidden_policy_page_is_not_classified_as_missing(tmp_path):
    with serve_routes({"/robots.txt": "User-agent: *\nDisallow: /impressum", "*": build_page("/impressum")}) as server:
        result = crawl_site(server.url, tmp_path)
    assert (result.coverage, result.errors) == ("partial", ())
    assert result.reason == f"{server.url}/impressum could not be read: robots.txt forbids it"


@pytest.mark.data
@pytest.mark.skipif(not CASES.exists(), reason="needs the data directory")
def test_googles_cases_pass_but_for_those_in_the_docs():
    standard = [case for line in CASES.read_bytes().splitlines() if (case := json.loads(line))["kind"] == "standard"]
    failed = []
    for case in standard:
        content = base64.b64decode(case["robotstxt_b64"]) if "robotstxt_b64" in case else case["robotstxt"].encode()
        if RobotRules(content, case["useragent"]).can_fetch(case["url"]) != case["allowed"]:
            failed.append((Path(case["source"]).stem, case["url"].rpartition("/")[2]))
    assert len(standard) == 378
    assert failed == [
        *[("non-ascii-paths", "ツ")] * 2,
        ("non-ascii-paths", "baz"),
        *[(source, "robots.txt") for source in ("327748", "369883", "369883", "860237")],
    ]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([b"User-agent:", b"Disallow:", b"Crawl-delay:", b"*", b"\n", b"/", b"$"])
        | st.binary(max_size=4)
    )
)
def test_any_bytes_are_rules(pieces):
    rules = RobotRules(b"".join(pieces), "honspark")
    assert rules.can_fetch("https://a.example/a?b") in (True, False)
    assert rules.crawl_delay >= 0
