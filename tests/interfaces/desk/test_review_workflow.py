from concurrent.futures import ThreadPoolExecutor

from honspark import write_site_report
from honspark.apps.review import convert_to_verdicts, read_decisions, read_review_ratings
from honspark.checklists import CRITERION_NAMES
from honspark.interfaces.desk.assignments import LEASE_SECONDS, Assignments
from tests.support.commands import run_honspark
from tests.support.results import build_site_rows, write_run

ITEM = {"site": "good.example", "criterion": "date"}
PROOF = {"evidence_url": "https://good.example/date", "evidence_text": "Nearly date."}


def post_decision(desk, reviewer, **fields):
    return desk.post("/api/reviews", json=ITEM | {"reviewer": reviewer} | fields).raise_for_status().json()


def get_state(desk):
    row = desk.get("/api/sites/good.example").json()["verdicts"][CRITERION_NAMES.index("date")]
    return row["verdict"], row["reviewer"], row["evidence_text"], row["note"]


def count_disputes(desk):
    return desk.get("/api/queue?disputed=true").json()["total"]


def test_a_note_reaches_the_owner_only_if_it_is_shared(own_desk):
    def read_owner_documents():
        report = write_site_report(own_desk.desk.cache.warehouse, "good.example").read_text()
        return [report, own_desk.get("/sites/good.example?download=true").text]

    post_decision(own_desk, "Ada", verdict="not_met", note="INTERNAL: consider revoking")
    assert not any("INTERNAL" in text for text in read_owner_documents())
    post_decision(own_desk, "Ada", note="Please date it", share_note=True)
    assert all("Please date it" in text for text in read_owner_documents())
    assert post_decision(own_desk, "Ada", verdict="met")["share_note"]
    assert not post_decision(own_desk, "Ada", note="INTERNAL again")["share_note"]


def test_second_opinions_never_overwrite_and_a_disagreement_is_adjudicated(own_desk):
    first = ("met", "Ada", "Nearly date.", "Ada's note")
    post_decision(own_desk, "Ada", verdict="met", note="Ada's note", **PROOF)
    assert post_decision(own_desk, "Bo", verdict="met")["in_force"]["reviewer"] == "Ada"
    assert (get_state(own_desk), count_disputes(own_desk)) == (first, 0)
    post_decision(own_desk, "BO", verdict="not_met")
    assert (get_state(own_desk), count_disputes(own_desk)) == (first, 1)
    warehouse = own_desk.desk.cache.warehouse
    assert convert_to_verdicts(read_decisions(warehouse)) == {("good.example", "date"): "met"}

    post_decision(own_desk, "Bo", verdict="met", adjudicate=True)
    assert (get_state(own_desk), count_disputes(own_desk)) == (("met", "Bo", "Nearly date.", None), 0)
    assert [(one.rater, one.verdict) for one in read_review_ratings(warehouse)] == [("Ada", "met"), ("BO", "not_met")]
    post_decision(own_desk, "Ada", verdict="not_met")
    assert (get_state(own_desk)[:2], count_disputes(own_desk)) == (("met", "Bo"), 1)


def test_of_simultaneous_decisions_one_is_the_first(own_desk):
    with ThreadPoolExecutor(3) as pool:
        stored = list(pool.map(lambda name: post_decision(own_desk, name, verdict="met"), ["Ada", "Bo", "Cy"]))
    assert sorted(decision["role"] for decision in stored) == ["first", "second_opinion", "second_opinion"]


def test_a_change_keeps_the_other_fields_and_undo_reverts_it(own_desk):
    states = [get_state(own_desk)]
    for change in [{"verdict": "met", **PROOF}, {"note": "Seen"}, {"verdict": "not_met"}, {"verdict": "met"}]:
        post_decision(own_desk, "Ada", **change)
        states.append(get_state(own_desk))
    assert states[2] == states[4] == ("met", "Ada", "Nearly date.", "Seen")
    assert states[3] == ("not_met", "Ada", None, "Seen")
    assert own_desk.post("/api/reviews/undo", json={"reviewed_at": "2026-01-01T00:00:00Z"}).status_code == 409
    for expected in reversed(states[:-1]):
        own_desk.post("/api/reviews/undo", json={"reviewer": "ada"}).raise_for_status()
        assert get_state(own_desk) == expected
    assert own_desk.post("/api/reviews/undo", json={}).status_code == 404


def test_two_reviewers_are_assigned_different_verdicts(own_desk):
    def take_next(name):
        rows = own_desk.post("/api/queue/next", json={}, headers={"Cookie": f"honspark_reviewer={name}"}).json()["rows"]
        return rows[0]["site"]

    assert [take_next(name) for name in ("Bo", "Cy", "bo")] == ["fair.example", "good.example", "fair.example"]
    assert [row["assigned_to"] for row in own_desk.get("/api/queue?limit=3").json()["rows"]] == ["bo", "Cy", None]


def test_a_reviewer_who_views_a_dispute_does_not_block_its_adjudication(own_desk):
    post_decision(own_desk, "Ada", verdict="met")
    post_decision(own_desk, "Bo", verdict="not_met")
    own_desk.get("/review/date/good.example", headers={"Cookie": "honspark_reviewer=Bo"}).raise_for_status()
    assert len(own_desk.post("/api/queue/next", json={"disputed": True}).json()["rows"]) == 1


def test_a_lease_expires():
    now, keys = 0, [("a.example", "date")]
    assignments = Assignments(lambda: now)
    assert (assignments.lease_first("Ada", keys), assignments.lease_first("Bo", keys)) == (0, None)
    now = LEASE_SECONDS
    assert assignments.lease_first("Bo", keys) == 0


def test_agreement_pairs_only_ratings_of_one_capture(own_desk):
    warehouse = own_desk.desk.cache.warehouse
    for reviewer, run_id, day in [("Ada", "april", 9), ("Bo", "rescored", 9), ("Cy", None, None)]:
        post_decision(own_desk, reviewer, verdict="met")
        if run_id:
            write_run(warehouse, run_id, [build_site_rows("good.example", on=day)])
            own_desk.desk.cache.refresh()
    result = run_honspark("agreement", "--reviews", "--warehouse", warehouse.location, "--format", "json")
    assert [(row["items"], row["ratings"]) for row in result.json()] == [(1, 2)]
    assert "fewer than two ratings (1): good.example (2026-03-01" in result.err


def test_the_command_decides_adjudicates_and_undoes(own_desk):
    def run_reviews(*arguments):
        return run_honspark("reviews", *arguments, "--warehouse", own_desk.desk.settings.warehouse)

    post_decision(own_desk, "Ada", verdict="met")
    decide = ("decide", "https://www.good.example/page", "date", "not_met", "--reviewer")
    assert "Ada decided met, which stays in force" in run_reviews(*decide, "Bo").err
    assert [row["other_reviewer"] for row in run_reviews("list", "--disputed", "--format", "json").json()] == ["Bo"]
    assert run_reviews(*decide, "Cy", "--adjudicate").status == 0
    assert run_reviews("list", "--disputed", "--format", "json").json() == []
    assert "Undone: not_met for date" in run_reviews("undo", "--reviewer", "cy").err
    assert "Cy" not in run_reviews("list").out
    assert run_reviews("decide", "good.example", "honesty", "met").status == 2
    assert "--quote" in run_reviews("decide", "fair.example", "funding", "met").err


def test_a_decision_reaches_the_list_of_candidates_at_once(own_desk):
    post_decision(own_desk, "Ada", verdict="not_met")
    assert [row["trust"] for row in own_desk.get("/api/candidates?q=good").json()["rows"]] == [89]
