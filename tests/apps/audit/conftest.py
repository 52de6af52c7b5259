from types import SimpleNamespace

import pytest

import honspark
from tests.support.auditing import LEAFLET, PLAIN_PAGE, build_site_pages
from tests.support.replay import start_replay_proxy
from tests.support.servers import Reply, build_redirect

SHEET = """\
Search of 8 January;;;
Rank;Category;Link;date
1;Charity;https://guide.example/inhalers.html;first
2;charity ;guide.example/colds.html;=1+1
;;;
3;Shop;https://www.guide.example/inhalers.html?utm_source=search#top;
4;Shop;https://guide.example/missing.html;
5;Shop;https://guide.example/members/notes.html;
6;Charity;https://guide.example/leaflet.pdf;
7;Shop;https://short.example/a1;
8;Shop;see above;
9;Shop;https://guide.example/retired.html;
10;Charity;https://guide.example/inhalers.html;
"""
REPLIES = {
    "guide.example/robots.txt": Reply("User-agent: *\nDisallow: /members/", content_type="text/plain"),
    "guide.example/leaflet.pdf": Reply(LEAFLET, content_type="application/pdf"),
    "guide.example/retired.html": build_redirect("/"),
    "short.example/a1": build_redirect("https://bare.example/colds.html"),
}


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    """One live audit. The proxy is stopped afterwards, so the tests can use only what was stored."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "search.csv").write_text(SHEET)
    with start_replay_proxy(build_site_pages() | {"https://bare.example/colds.html": PLAIN_PAGE}) as proxy:
        proxy.intercept = lambda request: REPLIES.get(request.host + request.path)
        audit = honspark.audit(
            directory / "search.csv",
            checklist=["honcode", "jama"],
            by="category",
            warehouse=directory / "warehouse",
            proxy=proxy.url,
            ca_file=proxy.ca_file,
            delay=0,
            engine="inline",
        )
    return SimpleNamespace(
        audit=audit,
        rows=audit.table.to_pylist(),
        sheet=directory / "search.csv",
        warehouse=directory / "warehouse",
        requests=[request.host + request.path for request in proxy.requests],
    )
