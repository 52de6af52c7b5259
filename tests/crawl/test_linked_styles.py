"""Text that a linked style sheet hides is not extracted from the stored page."""

import random

import pytest

from honspark.crawl.linked_styles import MAX_SHEET_COUNT
from honspark.pipeline.extract import read_passages
from honspark.pipeline.read import read_pages
from tests.support.crawls import build_page, crawl_site
from tests.support.servers import Reply, serve_routes

LINK = "<link rel=stylesheet href=/site.css>"
MARKUP = '</p><div id=box><p class="a b">Marker'


def build_sheet(css):
    return Reply(css, content_type="text/css")


def read_stored_rows(result):
    return [row for batch in read_pages([str(result.path)]) for row in batch.to_pylist() if row["url"]]


def is_marker_visible(result):
    (row,) = read_stored_rows(result)
    return "Marker" in read_passages(row["body"], row["charset"])


@pytest.mark.parametrize(
    ("head", "css", "expected"),
    [
        (LINK, ".a{display:none}", False),
        (LINK, "/* x */ h1, #box > p.b { margin: 0; visibility: hidden }", False),
        (LINK, '@import "more.css";', False),
        (LINK, "@media screen { .a { position: absolute; left: -9999px } }", False),
        (LINK, ".a{color:#fff}", False),
        (LINK, ":root{--b:#FFF;--a:var(--b)}.other{--a:red}.a{color:var(--a)}", False),
        (f"{LINK}<style>.a{{color:var(--a)}}</style>", ":root{--a:#fff}", False),
        (f"{LINK}<style>:root{{--a:#fff}}</style>", "#box{--a:red}.a{color:var(--a)}", True),
        (f"{LINK}<link rel=stylesheet href=/missing.css>", ".a{display:none}", False),
        (LINK, "#box{background:url(data:image/png;base64,AA)}.a{color:#fff}", True),
        (f"{LINK}<link rel=stylesheet href=/missing.css>", ".a{color:#fff}", True),
        (LINK, "@media print{.a{display:none}}", True),
        (LINK, ".a{display:none}.a.open{display:block}", True),
        (LINK, ".other{.a{display:none}}", True),
        (f"{LINK}<style>.a{{display:block}}</style>", ".a{display:none}", True),
        ("<link rel=stylesheet media=print href=/site.css>", ".a{display:none}", True),
        (f"<!--[if IE]>{LINK}<![endif]-->", ".a{display:none}", True),
    ],
)
def test_linked_rules_decide_what_is_visible(tmp_path, head, css, expected):
    routes = {"/": build_page(head=head).replace("</body>", MARKUP), "/site.css": build_sheet(css)}
    with serve_routes(routes | {"/more.css": build_sheet(".b{display:none}")}) as server:
        assert is_marker_visible(crawl_site(server.url, tmp_path)) == expected


def test_sheets_are_fetched_once_and_under_robots_txt_and_the_address_guard(tmp_path):
    with serve_routes() as server:
        urls = ["/forbidden.css", f"http://localhost:{server.port}/private.css", *(f"/{n}.css" for n in range(9))]
        page = build_page("/next", head="".join(f"<link rel=stylesheet href={url}>" for url in urls))
        robots = Reply("User-agent: *\nDisallow: /forbidden", content_type="text/plain")
        server.routes |= {"/": page, "/next": page, "/robots.txt": robots}
        assert crawl_site(server.url, tmp_path).coverage == "complete"
    assert [path for path in server.paths if ".css" in path] == [f"/{n}.css" for n in range(MAX_SHEET_COUNT - 1)]


def test_a_changed_sheet_changes_an_unchanged_page(tmp_path):
    results = []
    with serve_routes({"/": build_page(head=LINK).replace("</body>", MARKUP)}) as server:
        for index, css in enumerate(["", ".a{display:none}", ".a{display:none}", ""]):
            server.routes["/site.css"] = build_sheet(css)
            results.append(crawl_site(server.url, tmp_path / str(index), previous=results[-1].path if index else None))
    assert list(map(is_marker_visible, results)) == [True, False, False, True]
    assert [result.unchanged for result in results] == [0, 0, 1, 0]
    digests = [read_stored_rows(result)[0]["payload_digest"] for result in results]
    assert digests[0] == digests[3] != digests[1] == digests[2]


def test_any_sheet_leaves_the_page_readable(tmp_path):
    generator = random.Random(0)
    pieces = [*"{}();:,\"'\\\n\r\0é", "/*", "*/", "@media", "@import ", "url(", ".a", "color:red", "</style>Injected"]
    with serve_routes({"/": build_page(head=LINK).replace("</body>", MARKUP)}) as server:
        for index in range(15):
            server.routes["/site.css"] = build_sheet(".a{color:red}" + "".join(generator.choices(pieces, k=300)))
            (row,) = read_stored_rows(crawl_site(server.url, tmp_path / str(index)))
            assert read_passages(row["body"], row["charset"])[-1] == "Marker"
