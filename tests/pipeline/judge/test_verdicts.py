import pyarrow as pa
import pytest

from honspark.checklists import CRITERION_NAMES
from honspark.pipeline.judge.verdicts import judge_sites
from honspark.pipeline.score.model import load_model
from tests.support.detecting import ARTICLE, build_page_row, judge_page_rows, score_page_rows

DATED = ARTICLE["en"] + "<p>Last updated: 3 March 2025</p>"
SWEDISH = (
    "<p>Hösnuva är en allergi mot pollen som ger nysningar, nästäppa och kliande ögon. Hos patienter med astma kan "
    "den också ge hosta som varar hela säsongen.</p>"
    "<p><a href='mailto:info@clinic.example'>info@clinic.example</a></p>"
)


@pytest.mark.parametrize("coverage", ["partial", "sampled", "blocked"])
def test_incomplete_coverage_gives_unknown_and_keeps_met(coverage):
    site = judge_page_rows(build_page_row(DATED, coverage=coverage))
    assert site["date"]["verdict"] == "met"
    assert site["site"]["missing"] == []
    assert site["privacy"]["verdict"] == "unknown"
    assert site["privacy"]["reason"] and site["privacy"]["reason_code"] == coverage
    assert site["date"]["reason"] is site["date"]["reason_code"] is None


def test_without_stated_coverage_a_linked_policy_that_is_absent_is_unknown():
    linking = ARTICLE["en"] + "<footer><a href=/privacy>Privacy policy</a></footer>"
    assert judge_page_rows(build_page_row(linking, coverage=None))["privacy"]["verdict"] == "unknown"
    assert judge_page_rows(build_page_row(ARTICLE["en"], coverage=None))["privacy"]["verdict"] == "not_met"


def test_another_language_is_unknown_except_for_what_needs_none():
    site = judge_page_rows(build_page_row(SWEDISH))
    assert (site["site"]["language"], site["site"]["trust"]) == ("sv", None)
    assert site["contact"]["verdict"] == "met"
    assert "language" in site["funding"]["reason"] and site["funding"]["reason_code"] == "language"


@pytest.mark.parametrize(
    ("markup", "reason", "code"),
    [
        ("<div id=root></div><script src=/app.js></script>", "JavaScript", "javascript_shell"),
        ("<h1>Checking your browser before accessing the site</h1>", "challenge", "challenge"),
        ("<h1>This domain is for sale</h1>", "parked", "parked"),
    ],
)
def test_an_interstitial_is_the_unknown_reason(markup, reason, code):
    site = judge_page_rows(build_page_row(markup))
    assert site["site"]["unknown"] == list(CRITERION_NAMES)
    assert reason in site["privacy"]["reason"] and site["privacy"]["reason_code"] == code
    assert judge_page_rows(build_page_row(markup, coverage="unreachable"))["privacy"]["reason_code"] == code


def test_trust_and_shares():
    site = judge_page_rows(build_page_row(DATED), build_page_row(ARTICLE["en"], "/other"))["site"]
    assert site["trust"] == 13  # one of the eight criteria that apply
    assert (site["dated_share"], site["referenced_share"]) == (0.5, 0)
    assert site["health"] > 0.5


def test_a_site_on_another_subject_has_a_low_health_score():
    cycling = "<p>The bicycle has a steel frame and eight gears, and it folds small enough to go on any train.</p>"
    assert judge_page_rows(build_page_row(cycling))["site"]["health"] < 0.2


def test_results_do_not_depend_on_how_pages_are_batched():
    pages = [
        build_page_row(
            ARTICLE[language] + f"<p>Published {day} March 2025</p>" * (day % 3), f"/{day}", f"{language}.example"
        )
        for language in sorted(ARTICLE)
        for day in range(10, 20)
    ]

    def build_tables(size):
        rows = [score_page_rows(*pages[start : start + size]) for start in range(0, len(pages), size)]
        parts = rows, *zip(*judge_sites(load_model(), rows), strict=True)
        return [pa.Table.from_batches(batches).to_pylist() for batches in parts]

    assert build_tables(1) == build_tables(7) == build_tables(100)


def test_empty_pages_and_batches():
    assert len(score_page_rows()) == 0
    assert judge_page_rows(build_page_row("", body=b""))["site"]["trust"] in (0, None)
