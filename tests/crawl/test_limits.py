"""Servers that misbehave."""

import gzip
import itertools
import re
import time
import uuid
from datetime import date, timedelta

import brotli
import pytest

from honspark.crawl.transport import MAX_BODY_BYTES
from tests.support.crawls import (
    build_page,
    crawl_site,
    generate_prose,
    read_page_paths,
    read_page_records,
    read_records,
)
from tests.support.servers import Reply, build_redirect, serve_routes

REAL = ["/privacy", "/contact", "/services", "/blog/zinc", "/blog/iron"]


def serve_calendar(request):
    day = date.fromisoformat(request.path[-10:]) if request.path[-1].isdigit() else date(2024, 1, 1)
    steps = [day + timedelta(days) for days in (-365, -31, -1, 1, 31, 365)]
    return build_page(
        *(f"/trap?view={view}&on={step}" for view in "dm" for step in steps), text=f"{day:%A %d %B %Y} No events"
    )


def serve_calendar_with_events(request):
    month = int(request.path.rpartition("=")[2]) if "=" in request.path else 0
    return build_page(f"/trap?month={month + 1}", text=generate_prose(month))


def serve_repeating_paths(request):
    return build_page("a/", "b/", "c/d/", text=f"You are at {request.path}")


def serve_numbered_pages(request):
    number = int("0" + re.sub(r"\D", "", request.path))
    return build_page(f"/trap/{number + 1}", text=f"Page {number}")


def serve_facets(request):
    path = request.path if "?" in request.path else "/trap?q=1"
    return build_page(*(f"{path}&{name}=1" for name in ("size", "colour", "sort", "brand", "age", "form", "price")))


@pytest.mark.parametrize(
    "trap", [serve_calendar, serve_calendar_with_events, serve_repeating_paths, serve_numbered_pages, serve_facets]
)
def test_a_trap_ends_within_a_few_dozen_requests(tmp_path, trap):
    routes = {"/": build_page("/trap/", *REAL), "*": trap, "/sitemap.xml": None} | {
        path: build_page(text=generate_prose(path, words=80)) for path in REAL
    }
    with serve_routes(routes) as server:
        result = crawl_site(server.url, tmp_path, max_pages=300)
    assert set(REAL) < set(read_page_paths(result))
    assert len(server.requests) <= 44
    assert result.coverage == "complete"
    assert "in a trap" in result.reason


@pytest.mark.parametrize(
    ("form", "most"), [("{}?PHPSESSID={}", 8), ("{};jsessionid={}", 8), ("{}?visitor={}", 36), ("/s/{1}{0}", 36)]
)
def test_session_ids_do_not_make_new_pages(tmp_path, form, most):
    def serve_with_new_session(request):
        own = next((path for path in REAL if path in request.path), "/")
        return build_page(*(form.format(path, uuid.uuid4().hex) for path in REAL), text=generate_prose(own))

    with serve_routes({"*": serve_with_new_session}) as server:
        result = crawl_site(server.url, tmp_path, max_pages=300)
    assert all(any(path in fetched for fetched in read_page_paths(result)) for path in REAL)
    assert len(server.requests) <= most


def test_numbered_pages_with_new_words_are_no_trap(tmp_path):
    chain = {f"/?id={n}": build_page(f"/?id={n + 1}", text=generate_prose(n)) for n in range(60)}
    with serve_routes({"/": build_page("/?id=0"), **chain, "/?id=60": build_page()}) as server:
        assert crawl_site(server.url, tmp_path, max_pages=100).pages == 62


def stream_slowly(start):
    yield start
    for _ in range(100):
        time.sleep(0.1)
        yield b"x"


def test_a_slow_body_ends_at_the_timeout(tmp_path):
    with serve_routes({"/": build_page("/privacy"), "/privacy": Reply(stream_slowly(b"<p>Our policy"))}) as server:
        result = crawl_site(server.url, tmp_path, timeout=3)
    stored = read_page_records(result)[1]
    assert stored.fields["WARC-Truncated"] == "time"
    assert stored.body.startswith(b"<p>Our policy") and len(stored.body) < 100
    assert (result.coverage, len(result.errors)) == ("partial", 1)


def test_slow_headers_end_at_the_timeout(tmp_path):
    with serve_routes({"/": Reply(stream_slowly(b"HTTP/1.1 200 OK\r\nX: "), status=None)}) as server:
        assert crawl_site(server.url, tmp_path, timeout=1).reason == "the server did not answer within 1 s"


@pytest.mark.parametrize("encoding", [None, "gzip", "br"])
def test_huge_bodies_and_bombs_end_at_the_limit(tmp_path, encoding):
    if encoding:
        spaces = b" " * 5 * MAX_BODY_BYTES
        body = gzip.compress(spaces, 1) if encoding == "gzip" else brotli.compress(spaces, quality=1)
    else:
        body = itertools.repeat(b" " * 2**16)
    with serve_routes({"/": build_page("/big"), "/big": Reply(body, headers={"Content-Encoding": encoding})}) as server:
        result = crawl_site(server.url, tmp_path)
    stored = read_page_records(result)[1]
    assert (len(stored.body), stored.fields["WARC-Truncated"]) == (MAX_BODY_BYTES, "length")
    assert result.errors[0].reason == "it was cut at the limit of 10 MB"


def test_a_video_is_not_downloaded(tmp_path):
    with serve_routes(
        {"/": build_page("/film"), "/film": Reply(itertools.repeat(b"x" * 2**16), content_type="video/mp4")}
    ) as server:
        result = crawl_site(server.url, tmp_path)
    assert (result.pages, result.errors, result.skipped) == (1, (), {"neither HTML nor PDF": 1})
    assert all(len(record.body) < 2000 for record in read_records(result))


@pytest.mark.parametrize(
    ("home", "coverage", "reason"),
    [
        (build_redirect("/"), "unreachable", "redirects without end"),
        (build_redirect("javascript:alert(1)"), "unreachable", "not a web address"),
        (Reply(b"SSH-2.0\r\n\r\n", status=None), "unreachable", "not valid HTTP"),
        (Reply(status=None), "unreachable", "closed the connection"),
        (Reply("not gzip", headers={"Content-Encoding": "gzip"}), "unreachable", ""),
        (Reply(""), "unreachable", "empty"),
        (None, "unreachable", "404 Not Found"),
        (Reply("<p>You don't have permission to access this resource.", status=403), "blocked", "403 Forbidden"),
        (Reply("<title>Just a moment...</title>", status=503), "blocked", "bot challenge"),
        (Reply("<p>Verify you are human</p>"), "blocked", "bot challenge"),
        ('<div id="app"></div><script src="/app.js"></script>', "blocked", "JavaScript shell"),
    ],
)
def test_reports_why_a_site_is_unavailable(tmp_path, home, coverage, reason):
    with serve_routes({"/": home}) as server:
        result = crawl_site(server.url, tmp_path)
    assert result.coverage == coverage
    assert reason in result.reason
    assert [error.reason for error in result.errors] == [result.reason]


def test_no_server_and_no_such_name(tmp_path):
    with serve_routes() as server:
        pass
    assert crawl_site(server.url, tmp_path).reason == "the connection was refused"
    assert crawl_site("gone.example", tmp_path).reason == "the host name does not resolve"
    assert "--proxy" in crawl_site("a.example", tmp_path, proxy=f"http://me:secret@{server.site}").reason


def test_malformed_headers_and_charsets_are_tolerated(tmp_path):
    odd = {"X-Long": "a" * 20_000, "X-Name": "Müller; a=é", "Set-Cookie": "a b=ü; Expires=never"}
    routes = {
        "/": Reply(
            build_page("/a", "/b", "http://[bad", "mailto:x@y.example"),
            headers=odd,
            content_type="text/html; charset=x",
        ),
        "/a": build_redirect("/café"),
        "/caf%E9": Reply(build_page(), content_type=None),
        "/b": Reply(build_page(text="<div>" * 200_000)),
    }
    with serve_routes(routes) as server:
        assert sorted(read_page_paths(crawl_site(server.url, tmp_path))) == ["/", "/b", "/caf%E9"]
