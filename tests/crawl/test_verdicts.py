"""What the crawler stores, as scoring then reads it."""

import json

import pytest

from examples.serve import SITES
from honspark.pipeline.extract import read_passages
from honspark.pipeline.job import score_in_memory
from honspark.pipeline.score.model import load_model
from tests.crawl.test_rendering import SHELL, build_script, needs_chromium
from tests.support.crawls import build_page, crawl_site
from tests.support.servers import Reply, serve_routes
from tests.support.warcs import build_pdf

WELCOME = "Welcome to our fictional clinic. We treat back pain on every day of the week."
POLICY = (SITES / "conformant/privacy.html").read_text(encoding="utf-8")


def compute_verdicts(result):
    rows = score_in_memory([str(result.path)], load_model())["site_scores"].to_pylist()
    return {row["criterion"]: row for row in rows}


def test_a_pdf_policy_counts_also_when_a_later_crawl_only_revisits_it(tmp_path):
    paragraphs = read_passages(POLICY[POLICY.index("<main>") : POLICY.index("</main>")].encode())
    policy = Reply(build_pdf(*paragraphs), content_type="application/pdf")
    with serve_routes(
        {"/": build_page(("/privacy.pdf", "Privacy policy"), text=WELCOME), "/privacy.pdf": policy}
    ) as server:
        first = crawl_site(server.url, tmp_path / "crawls/1")
        second = crawl_site(server.url, tmp_path / "crawls/2", previous=first.path)
    assert second.unchanged == 2
    for result in (first, second):
        privacy = compute_verdicts(result)["privacy"]
        assert (privacy["verdict"], privacy["evidence_url"]) == ("met", f"{server.url}/privacy.pdf")


@pytest.mark.parametrize(
    ("home", "reason"),
    [(SHELL, "JavaScript shell"), (Reply("<title>Just a moment...</title><script></script>", 503), "bot challenge")],
)
def test_what_was_not_seen_is_unknown(tmp_path, home, reason):
    with serve_routes({"/": home}) as server:
        result = crawl_site(server.url, tmp_path)
    assert {(row["verdict"], reason in row["reason"]) for row in compute_verdicts(result).values()} == {
        ("unknown", True)
    }


@pytest.mark.browser
@needs_chromium
def test_a_rendered_policy_counts(tmp_path):
    pytest.importorskip("playwright")
    with serve_routes({"/": SHELL, "/app.js": build_script(f"app.innerHTML = {json.dumps(POLICY)}")}) as server:
        result = crawl_site(server.url, tmp_path, render=True)
    assert compute_verdicts(result)["privacy"]["verdict"] == "met"
