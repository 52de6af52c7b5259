"""A user's checklist, through `train`, `check`, `score`, reviews, reports and SQL."""

import shutil
from types import SimpleNamespace

import pytest

import honspark
from tests.support.auditing import EXAMPLE_CHECKLIST, EXAMPLE_EXTRACTS, STATEMENT
from tests.support.browser import launch_chromium, open_tab
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.servers import serve_routes
from tests.support.warcs import write_crawl
from tests.support.watching import load_example_pages

SITE = "declared.example"


def build_pages():
    pages = load_example_pages()
    return pages | {"/about.html": pages["/about.html"].replace("</main>", f"<p>{STATEMENT}</p></main>")}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("own")
    options = ["--checklist", EXAMPLE_CHECKLIST, "--model", directory / "model.npz"]
    training = run_honspark("train", EXAMPLE_EXTRACTS, *options[:2], "--out", options[3], "--format", "json")
    for site, pages in ((SITE, build_pages()), ("silent.example", load_example_pages())):
        write_crawl(
            directory / "in" / f"{site}.warc.gz", site, {f"https://{site}{path}": page for path, page in pages.items()}
        )
    assert run_honspark("score", directory / "in", *options, "--warehouse", directory / "w").status == 0
    return SimpleNamespace(training=training.json(), options=options, warehouse=directory / "w")


@pytest.fixture
def desk(scored, tmp_path):
    with start_desk(warehouse=shutil.copytree(scored.warehouse, tmp_path / "w")) as client:
        yield client


def test_a_trained_item_finds_a_wording_that_it_has_not_seen(scored):
    assert [(row["criterion"], row["evidence"]) for row in scored.training] == [("conflict_of_interest", 20)]
    rows = honspark.query(
        "SELECT verdict, evidence_text, checklist, checklist_version FROM current_verdicts "
        "WHERE criterion = 'conflict_of_interest' ORDER BY site",
        warehouse=scored.warehouse,
    )
    assert [tuple(row.values()) for row in rows.to_pylist()] == [
        ("met", STATEMENT, "editorial", "1"),
        ("not_met", None, "editorial", "1"),
    ]


def test_a_later_training_adapts_the_classifier(scored, tmp_path):
    (tmp_path / "more.csv").write_text(f"criterion,text,evidence\nConflict of interest,{STATEMENT},no\n")
    options = [*scored.options[:2], "--base", scored.options[3], "--out", tmp_path / "m.npz"]
    assert "adapted" in run_honspark("train", tmp_path / "more.csv", *options).out
    archives = scored.warehouse.parent / "in"
    honspark.score(
        archives, checklist=EXAMPLE_CHECKLIST, model=tmp_path / "m.npz", verify=False, warehouse=tmp_path / "w"
    )
    assert not len(
        honspark.query(
            "FROM site_scores WHERE criterion = 'conflict_of_interest' AND verdict = 'met'", warehouse=tmp_path / "w"
        )
    )


def test_an_untrained_item_is_refused_before_the_crawl(tmp_path):
    with serve_routes() as server:
        result = run_honspark("check", server.url, "--checklist", EXAMPLE_CHECKLIST, "--warehouse", tmp_path)
    assert (result.status, server.requests) == (2, []) and "honspark train" in result.err


def test_check_prints_and_reports_the_items_beside_the_honcode(scored, tmp_path):
    with serve_routes(build_pages()) as server:
        result = run_honspark(
            "check", server.url, *scored.options, "--checklist", "jama", "--delay=0", "--warehouse", tmp_path
        )
    for text in (
        "9 of 9 criteria met, trust 100/100",
        "Editorial standards, version 1: 2 of 4 criteria met, 2 unknown",
        "JAMA",
    ):
        assert text in result.out
    report = next((tmp_path / "reports").glob("*.html")).read_text()
    assert "Editorial standards" in report and 'id="conflict_of_interest"' in report


def test_reviews_decide_items_and_answer_questions_without_changing_trust(desk):
    def post_review(criterion, **fields):
        return desk.post("/api/reviews", json={"site": SITE, "criterion": criterion, **fields})

    assert post_review("conflict_of_interest", verdict="not_met").json()["checklist"] == "editorial"
    assert post_review("gives_harms", verdict="met").is_success
    assert post_review("clarity", rating=4).json()["verdict"] == "met"
    for criterion, fields in (
        ("clarity", {"rating": 6}),
        ("clarity", {"verdict": "met"}),
        ("privacy", {"rating": 1}),
        ("moon", {"verdict": "met"}),
    ):
        assert post_review(criterion, **fields).status_code == 400
    site = desk.get(f"/api/sites/{SITE}").json()
    assert (site["trust"], site["missing"], site["verdicts"][-1]["rating"]) == (100, [], 4)
    warehouse = desk.desk.cache.warehouse
    totals = warehouse.rows(
        "SELECT met, applicable, rating_total FROM checklist_totals WHERE site = ? AND checklist = 'editorial'", [SITE]
    )
    assert totals == [{"met": 3, "applicable": 4, "rating_total": 4}]
    assert post_review("clarity", rating=5, reviewer="Ben").is_success
    assert len(warehouse.rows("FROM disputed_reviews")) == 1
    assert desk.post("/api/reviews/undo", json={"reviewer": "Ben"}).is_success


@pytest.mark.browser
@pytest.mark.slow
def test_a_question_is_answered_from_the_queue(desk):
    with launch_chromium() as browser, open_tab(browser) as tab:
        tab.goto(f"{desk.url}/review?criterion=clarity")
        tab.get_by_text("How easily could a patient act").wait_for()
        tab.keyboard.press("2")
        tab.get_by_text("You stored: clarity is 2").wait_for()
        tab.goto(f"{desk.url}/sites/{SITE}")
        assert "2 / 5" in tab.locator("#clarity").inner_text()


def test_a_check_without_a_checklist_keeps_those_of_the_latest_run(tmp_path):
    with serve_routes({"/": load_example_pages()["/about.html"]}) as server:
        results = [
            honspark.check(server.url, warehouse=tmp_path, delay=0, verify=False, report=False, **options)
            for options in ({"checklist": "jama"}, {}, {"checklist": "honcode"})
        ]
    assert ["currency" in result.sites[0].findings for result in results] == [True, True, False]


def test_a_later_score_keeps_each_sites_checklists_and_applies_them_to_no_other(scored, tmp_path):
    warehouse = shutil.copytree(scored.warehouse, tmp_path / "w")
    for site in (SITE, "new.example"):
        write_crawl(tmp_path / "in" / f"{site}.warc.gz", site, {f"https://{site}/": build_pages()["/about.html"]})

    def score_again(**options):
        honspark.score(tmp_path / "in", warehouse=warehouse, verify=False, **options)
        rows = honspark.Warehouse(warehouse).rows(
            "SELECT site, list(checklist) AS names FROM checklist_totals GROUP BY 1"
        )
        return [sorted(row["names"]) for site in (SITE, "new.example") for row in rows if row["site"] == site]

    assert score_again() == [["editorial", "honcode"], ["honcode"]]
    with start_desk(warehouse=warehouse) as desk:
        verdicts = {row["criterion"]: row for row in desk.get(f"/api/sites/{SITE}").json()["verdicts"]}
        assert verdicts["conflict_of_interest"]["reason_code"] == "untrained"  # the run had no --model
        assert len(desk.get("/api/sites/new.example").json()["verdicts"]) == 9
        assert "Editorial standards" in desk.get(f"/sites/{SITE}").raise_for_status().text
        assert "Editorial standards" not in desk.get("/sites/new.example").raise_for_status().text
        assert desk.get("/review?criterion=conflict_of_interest").is_success
        review = {"site": "new.example", "criterion": "gives_harms", "verdict": "met"}
        assert desk.post("/api/reviews", json=review).status_code == 400
    assert score_again(checklist="jama") == [["editorial", "honcode", "jama"], ["honcode", "jama"]]
    assert score_again(checklist="honcode,jama") == [["honcode", "jama"], ["honcode", "jama"]]


def test_a_check_of_several_sites_prints_each_sites_own_checklists(tmp_path):
    routes = {"/": load_example_pages()["/about.html"]}
    options = ["--warehouse", tmp_path, "--delay=0", "--no-verify"]
    with serve_routes(routes) as first, serve_routes(routes) as second:
        run_honspark("check", first.url, "--checklist", "jama", *options)
        assert run_honspark("check", first.url, second.url, *options).out.count("JAMA") == 1
