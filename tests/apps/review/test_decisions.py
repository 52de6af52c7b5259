import pytest

from honspark import UsageError, Warehouse
from honspark.apps.review import (
    Decision,
    convert_to_extracts,
    convert_to_verdicts,
    create_decision,
    read_decisions,
    read_review_ratings,
    store_decision,
)
from tests.support.results import build_site_rows

_, ROWS = build_site_rows("a.example", ["funding"])
SCORED = {row["criterion"]: {"evidence_url": None, "evidence_text": None, "run_id": "r"} | row for row in ROWS}


@pytest.mark.parametrize(
    ("criterion", "verdict", "passage", "learned"),
    [
        ("privacy", "met", None, [("The proof of privacy.", True)]),
        ("privacy", "not_met", None, [("The proof of privacy.", False)]),
        ("privacy", "met", ("https://a.example/", "Better."), [("Better.", True)]),
        ("funding", "not_met", None, [("Nearly funding.", False)]),
        ("funding", "met", ("https://a.example/", "We pay."), [("We pay.", True)]),
        ("funding", "met", None, []),
        ("contact", "met", ("https://a.example/", "[link] mailto:a@a.example"), []),
    ],
)
def test_decision_converts_to_extracts(criterion, verdict, passage, learned):
    extracts = convert_to_extracts([create_decision(SCORED[criterion], verdict, "Ada", passage=passage)])
    assert [(extract.text, extract.evidence) for extract in extracts] == learned


def test_latest_decision_of_each_reviewer_counts_and_all_are_stored(tmp_path):
    warehouse = Warehouse(tmp_path)
    for reviewer, verdict in [("Ada", "not_met"), ("Ada", "met"), ("Bo", "not_met"), ("Cy", "met"), ("Cy", None)]:
        store_decision(warehouse, create_decision(SCORED["privacy"], verdict, reviewer))
    decisions = read_decisions(warehouse)
    ratings = [(rating.rater, rating.verdict) for rating in read_review_ratings(warehouse, "model")]
    assert ratings == [("Ada", "met"), ("Bo", "not_met"), ("model", "met")]
    assert convert_to_verdicts(decisions) == {("a.example", "privacy"): "not_met"}
    assert len(warehouse.rows("FROM reviews")) == 5


@pytest.mark.parametrize(
    "wrong",
    [
        {"criterion": "honesty"},
        {"verdict": "unknown"},
        {"verdict": "not_applicable"},
        {"reviewer": " "},
        {"verdict": "not_met", "evidence_text": "Words."},
        {"note": "x" * 5001},
    ],
)
def test_invalid_decision_is_rejected(wrong):
    with pytest.raises(UsageError):
        Decision(**{"site": "a.example", "criterion": "privacy", "verdict": "met", "reviewer": "Ada"} | wrong)
