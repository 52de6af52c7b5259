from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import honspark
from honspark.apps.review import read_decisions
from honspark.checklists import CRITERION_NAMES
from tests.support import commands
from tests.support.desks import start_desk
from tests.support.results import build_site_rows, copy_checked_examples, write_run


def post_decision(desk, site, criterion, verdict, **more):
    return desk.post("/api/reviews", json={"site": site, "criterion": criterion, "verdict": verdict, **more})


def get_queue(desk, query="limit=3"):
    return [(row["site"], row["criterion"]) for row in desk.get(f"/api/queue?{query}").json()["rows"]]


def test_queue_is_sorted_by_certainty_and_excludes_unknown_verdicts(desk):
    assert get_queue(desk) == [
        ("fair.example", "funding"),
        ("good.example", "date"),
        ("hospital.example/heart", "references"),
    ]
    assert get_queue(desk, "q=shut") == []


def test_decision_takes_precedence_persists_and_keeps_the_model_output(own_desk):
    warehouse, before = own_desk.desk.cache.warehouse, datetime.now(UTC)
    scores = "FROM site_scores JOIN sites USING (site, run_id) ORDER BY site, criterion"
    scored = warehouse.query(scores)
    assert post_decision(own_desk, "good.example", "date", "not_met", note="A comment's date").status_code == 201

    (decision,) = read_decisions(warehouse)
    assert decision.reviewer == "Ada" and before <= decision.reviewed_at <= datetime.now(UTC)
    assert warehouse.query(scores) == scored
    with start_desk(warehouse=warehouse.location) as restarted:
        for desk in (own_desk, restarted):
            (actual,) = desk.post("/api/lookup", json={"urls": ["good.example/a"]}).json()["results"]
            assert (actual["trust"], actual["missing"]) == (89, ["date"])
            date = desk.get("/api/sites/good.example").json()["verdicts"][CRITERION_NAMES.index("date")]
            assert (date["verdict"], date["model_verdict"], date["note"]) == ("not_met", "met", "A comment's date")
            assert "good.example" in desk.get("/sites?missing=date").text
            assert ("good.example", "date") not in get_queue(desk)

    post_decision(own_desk, "good.example", "date", None)
    assert own_desk.get("/api/sites/good.example").json()["trust"] == 100
    assert ("good.example", "date") in get_queue(own_desk)
    assert own_desk.get("/api/reviews").json()["total"] == 2


def test_second_opinion_hides_earlier_decisions_and_counts_in_agreement(own_desk):
    post_decision(own_desk, "good.example", "date", "not_met", reviewer="Bo", note="My reasons")
    post_decision(own_desk, "fair.example", "date", "met")
    assert get_queue(own_desk, "second_opinion=true") == [("good.example", "date")]
    assert "My reasons" not in own_desk.get("/review?second_opinion=true").text
    post_decision(own_desk, "good.example", "date", "not_met")
    assert get_queue(own_desk, "second_opinion=true") == []
    ended = commands.run_honspark("agreement", "--reviews", "--warehouse", own_desk.desk.settings.warehouse)
    assert ended.status == 0 and "date" in ended.out and "Ada, Bo" in ended.err


def test_met_is_rejected_unless_the_reviewer_or_the_model_has_a_passage(own_desk):
    verdicts = own_desk.get("/api/sites/fair.example").json()["verdicts"]
    criterion = next(row["criterion"] for row in verdicts if row["verdict"] == "not_met")
    response = post_decision(own_desk, "fair.example", criterion, "met")
    assert response.status_code == 400 and "evidence_text" in response.json()["error"]
    assert own_desk.get("/api/reviews").json()["total"] == 0


def test_a_decision_accepts_any_url_of_the_site(own_desk):
    response = post_decision(own_desk, "https://WWW.good.example/about", "date", "not_met")
    assert (response.status_code, response.json()["site"]) == (201, "good.example")


def test_concurrent_decisions_are_all_stored(own_desk):
    expected = [(site, name) for site in ("good.example", "fair.example") for name in CRITERION_NAMES[:5]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda item: post_decision(own_desk, *item, "not_met").raise_for_status(), expected))
    assert len(read_decisions(own_desk.desk.cache.warehouse)) == own_desk.get("/api/reviews").json()["total"] == 10
    assert own_desk.get("/api/sites/good.example").json()["trust"] == 44


def test_a_decision_on_an_outdated_verdict_is_refused(own_desk):
    write_run(own_desk.desk.cache.warehouse, "april", [build_site_rows("good.example", on=9)])
    own_desk.desk.cache.refresh()
    assert post_decision(own_desk, "good.example", "date", "met", run_id="march").status_code == 409


@pytest.mark.parametrize(
    ("wrong", "status"),
    [
        ({"site": "absent.example"}, 404),
        ({"verdict": "not_applicable"}, 400),
        ({"evidence_text": "No address."}, 400),
        ({"evidence_url": "file:///notes.txt", "evidence_text": "Not its page."}, 404),
        ({"verdikt": "met"}, 400),
    ],
)
def test_invalid_decision_is_not_stored(desk, wrong, status):
    payload = post_decision(desk, **{"site": "good.example", "criterion": "date", "verdict": "met"} | wrong)
    assert payload.status_code == status and desk.get("/api/reviews").json()["total"] == 0


def test_corrections_change_the_retrained_model(tmp_path):
    """Both go against the truth, so that no default model can have been right beforehand."""
    warehouse, sites = copy_checked_examples(tmp_path / "warehouse")
    poor, french = sites["poor"], sites["french"]
    home, marked = (
        f"http://{poor}/",
        "Our team of top experts has unlocked the healing secret of nine rare mountain herbs.",
    )
    with start_desk(warehouse=warehouse.location) as desk:
        assert (
            post_decision(desk, poor, "funding", "met", evidence_url=home, evidence_text="Invented.").status_code == 400
        )
        passages = desk.get("/api/text", params={"site": poor, "url": home}).json()["passages"]
        (passage,) = (text for text in passages if marked in text)
        post_decision(desk, poor, "funding", "met", evidence_url=home, evidence_text=passage).raise_for_status()
        post_decision(desk, french, "funding", "not_met").raise_for_status()

    model, options = tmp_path / "model.npz", ["--reviews", "--warehouse", warehouse.location]
    evaluated = commands.run_honspark("evaluate", *options, "--format", "json")
    funding = next(row for row in evaluated.json() if row["criterion"] == "funding")
    assert (funding["false_pos"], funding["false_neg"]) == (1, 1)
    assert commands.run_honspark("train", *options, "--out", model).status == 0

    honspark.score(tmp_path / "warehouse/crawls", warehouse=tmp_path / "again", model=model, engine="inline")
    before, after = (
        {(row["site"], row["criterion"]): row for row in source.rows("FROM site_scores")}
        for source in (warehouse, honspark.Warehouse(tmp_path / "again"))
    )
    changed = {key: row["verdict"] for key, row in after.items() if row["verdict"] != before[key]["verdict"]}
    assert changed == {(poor, "funding"): "met", (french, "funding"): "not_met"}
    assert after[poor, "funding"]["evidence_text"] == passage
