import pytest

import honspark
from honspark import Warehouse
from honspark.apps.review import create_decision, store_decision
from tests.support.desks import start_desk
from tests.support.servers import Reply, serve_routes
from tests.support.watching import load_example_pages

PASSAGE = "Our kettle was a present from the choir next door."
LINK = '<a href="/kettle.html">Kettle</a>'


class ReviewedSite:
    def __init__(self, server, directory):
        self.url, self.pages, self.warehouse = server.url, server.routes, Warehouse(directory)

    def check(self, **options):
        settings = {"delay": 0, "retries": 0, "max_wait": 0, "render": False, "engine": "inline", "report": False}
        (result,) = honspark.check(self.url, warehouse=self.warehouse.location, **settings | options).sites
        return result

    def mark_met(self, criterion, passage=None):
        statement = "FROM site_scores SEMI JOIN current_observations USING (site, run_id) WHERE criterion = ?"
        (scored,) = self.warehouse.rows(statement, [criterion])
        decision = create_decision(scored, "met", "Ada", passage=passage)
        store_decision(self.warehouse, decision)
        return decision

    def get_verdict(self, criterion="funding"):
        (row,) = self.warehouse.rows("FROM current_verdicts WHERE criterion = ?", [criterion])
        return row


@pytest.fixture
def site(tmp_path):
    """A site that misses `funding`, on which a reviewer has marked PASSAGE as its proof."""
    with serve_routes(load_example_pages("poor")) as server:
        site = ReviewedSite(server, tmp_path)
        site.pages["/"] += LINK
        site.pages["/kettle.html"] = f"<title>Kettle</title><p>Tea is at four. {PASSAGE}<p>Bring a cup."
        assert site.check().findings["funding"].verdict == "not_met"
        site.mark_met("funding", (f"{site.url}/kettle.html", PASSAGE))
        yield site


def test_a_deleted_passage_lapses_in_every_view(site):
    with start_desk(warehouse=site.warehouse.location) as desk:
        assert desk.get("/api/queue?criterion=funding").json()["total"] == 0
        site.pages["/kettle.html"] = site.pages["/kettle.html"].replace(PASSAGE, "")
        result = site.check(report=True)
        desk.desk.cache.refresh()
        assert desk.get("/api/queue?criterion=funding").json()["total"] == 1
        assert PASSAGE not in desk.get(f"/api/sites/{result.site}").text
    assert (result.findings["funding"].verdict, result.findings["funding"].reviewer) == ("not_met", None)
    assert "kettle was" not in result.report.read_text()
    assert (site.get_verdict()["verdict"], site.get_verdict()["evidence_text"]) == ("not_met", None)
    assert "funding" in site.warehouse.rows("FROM current_sites")[0]["missing"]


def test_a_lapse_survives_a_fetch_error_and_ends_when_the_passage_returns(site):
    page = site.pages.pop("/kettle.html")
    for response, expected in [(Reply(status=404), False), (Reply(status=500), False), (page, True)]:
        site.pages["/kettle.html"] = response
        site.check()
        assert site.get_verdict()["reviewed"] is expected


def test_a_decision_stands_while_the_passage_is_there(site):
    site.pages["/kettle.html"] = site.pages["/kettle.html"].replace("four", "five").replace("kettle", "\n<b>Kettle</b>")
    assert site.check().findings["funding"].reviewer == "Ada"
    assert site.check(max_pages=1).findings["funding"].reviewer == "Ada"
    page, site.pages["/kettle.html"] = site.pages["/kettle.html"], Reply(status=500)
    assert site.check().findings["funding"].reviewer == "Ada"
    del site.pages["/kettle.html"]
    site.pages["/"], site.pages["/moved.html"] = site.pages["/"].replace("/kettle.html", "/moved.html"), page
    assert site.check().findings["funding"].evidence_url == f"{site.url}/moved.html"


def test_a_confirmed_quote_lapses_even_if_the_model_finds_another(tmp_path):
    with serve_routes(load_example_pages()) as server:
        site = ReviewedSite(server, tmp_path)
        criteria = [name for name, finding in site.check().findings.items() if finding.evidence_text]
        decisions = {criterion: site.mark_met(criterion) for criterion in criteria}
        site.check()
        assert site.warehouse.rows("SELECT reviewed FROM current_sites") == [{"reviewed": len(criteria)}]
        quote = decisions["privacy"].evidence_text
        first_words = " ".join(quote.split()[:3])
        site.pages["/privacy.html"] = site.pages["/privacy.html"].replace(
            first_words, " indeed ".join(first_words.split(" ", 1))
        )
        finding = site.check().findings["privacy"]
    assert (finding.verdict, finding.reviewer) == ("met", None)
    assert finding.evidence_text != quote


def test_a_quoted_link_is_found_in_the_markup(site):
    site.pages["/kettle.html"] += '<a href="mailto:tea@kettle.example?subject=Hi">Write</a>'
    site.mark_met("contact", (f"{site.url}/kettle.html", "[link] mailto:tea@kettle.example"))
    assert site.check().findings["contact"].reviewer == "Ada"
    site.pages["/kettle.html"] = site.pages["/kettle.html"].replace("tea@", "coffee@")
    assert site.check().findings["contact"].reviewer is None
