"""Samples of one site add up across runs."""

from datetime import timedelta
from itertools import count

import pytest

import honspark
from honspark.pipeline.samples import EVIDENCE_DAYS
from tests.support.runs import get_test_date
from tests.support.warcs import build_response, build_warcinfo, write_crawl, write_warc
from tests.support.watching import load_example_pages

PAGES = load_example_pages()
PRIVACY_PAGE = {"/privacy.html": PAGES["/privacy.html"]}
OTHER_PAGES = {path: body for path, body in PAGES.items() if path not in PRIVACY_PAGE}
WITHOUT_POLICY = {"/privacy.html": PAGES["/"]}
CANDIDATES = "FROM current_candidates ORDER BY rank"


@pytest.fixture
def screen_sample(screen, tmp_path):
    """Screen `pages` as a new run, and delete the archive, so that no later run can read it."""
    numbers = count(1)

    def run(pages, day, *arguments, hosts=("a.example",)):
        date = f"{get_test_date(day):%Y-%m-%dT%H:%M:%SZ}"
        records = [
            build_response(f"https://{host}{path}", body, date=date) for host in hosts for path, body in pages.items()
        ]
        archive = write_warc(tmp_path / "sample.warc.gz", [build_warcinfo(isPartOf="CC-MAIN-2026"), *records])
        result = screen(archive, "--run-id", f"month-{next(numbers)}", *arguments)
        archive.unlink()
        assert result.status == 0, result.notes
        return result

    return run


def get_privacy_evidence(result):
    return result.rows("FROM current_evidence WHERE criterion = 'privacy'")


def test_two_samples_give_the_verdicts_of_their_union(screen_sample):
    screen_sample(PAGES, 0, hosts=["whole.example"])
    screen_sample(OTHER_PAGES, 0)
    result = screen_sample(PRIVACY_PAGE, 30)

    whole, merged = result.candidates["whole.example"], result.candidates["a.example"]
    columns = ("trust", "met", "unseen", "pages", "language")
    assert [merged[name] for name in columns] == [whole[name] for name in columns]
    assert (merged["is_new"], merged["first_run_id"], "privacy" in merged["newly_met"]) == (False, "month-2", True)
    evidence = result.rows("FROM current_evidence WHERE site = 'a.example'")
    for proof in evidence:
        assert proof["captured_at"] == get_test_date(30 if proof["url"].endswith("/privacy.html") else 0)
        assert proof["expires_at"] == proof["captured_at"] + timedelta(days=EVIDENCE_DAYS)
    assert sorted(proof["criterion"] for proof in evidence) == sorted(merged["met"])
    assert result.rows("SELECT trust FROM current_sites WHERE site = 'a.example'") == [{"trust": merged["trust"]}]


@pytest.mark.parametrize("order", [1, -1], ids=["chronological", "backfill"])
def test_a_newer_capture_of_the_page_supersedes_its_proof(screen_sample, order):
    for pages, day in [(PAGES, 0), (WITHOUT_POLICY, 30)][::order]:
        result = screen_sample(pages, day)
    assert get_privacy_evidence(result) == []
    assert {"privacy"} <= set(result.candidates["a.example"]["unseen"]) and result.candidates["a.example"]["met"]


@pytest.mark.parametrize(("status", "is_kept"), [(404, False), (410, False), (503, True)])
def test_a_removed_page_loses_its_proof(screen_sample, screen, status, is_kept):
    screen_sample(PAGES, 0)
    date = f"{get_test_date(30):%Y-%m-%dT%H:%M:%SZ}"
    records = [
        build_response(f"https://{host}/privacy.html", PAGES["/privacy.html"], status=status, date=date)
        for host in ("a.example", "b.example")
    ]
    result = screen(write_warc("errors.warc.gz", [build_warcinfo(isPartOf="CC-MAIN-2026"), *records]))
    assert bool(get_privacy_evidence(result)) == is_kept
    (candidate,) = result.rows(CANDIDATES)
    assert (candidate["site"], "contact" in candidate["met"]) == ("a.example", True)


def test_the_proof_of_another_sample_replaces_a_superseded_one(screen_sample):
    copy = {"/legal/privacy.html": PAGES["/privacy.html"]}
    screen_sample(PAGES, 0)
    (first,) = get_privacy_evidence(screen_sample(copy, 30))
    (second,) = get_privacy_evidence(screen_sample({first["url"].removeprefix("https://a.example"): PAGES["/"]}, 60))
    assert {first["captured_at"], second["captured_at"]} == {get_test_date(0), get_test_date(30)}


def test_a_proof_survives_pruning_and_then_expires(screen_sample):
    screen_sample(PAGES, 0)
    screen_sample(OTHER_PAGES, 30)
    assert "month-1" in [item.name for item in honspark.prune(0)]
    assert get_privacy_evidence(screen_sample(OTHER_PAGES, EVIDENCE_DAYS))
    assert not get_privacy_evidence(screen_sample(OTHER_PAGES, EVIDENCE_DAYS + 1))


def test_a_complete_crawl_supersedes_the_samples(screen_sample):
    screen_sample(PAGES, 0)
    write_crawl("crawl.warc.gz", "a.example", {"https://a.example/": PAGES["/"]})
    honspark.score("crawl.warc.gz")
    (candidate,) = screen_sample(OTHER_PAGES, 30).candidates.values()
    assert (candidate["confirmed"], "privacy" in candidate["missing"]) == (True, True)


def test_the_list_covers_all_runs_and_applies_reviews_and_the_registry(screen_sample, tmp_path):
    before = screen_sample(PAGES, 0, hosts=["a.example", "b.example", "joined.example"]).candidates["a.example"]
    review = {"site": "a.example", "criterion": "privacy", "verdict": "not_met", "reviewed_at": get_test_date(1)}
    honspark.Warehouse("warehouse").append_rows("reviews", [review | {"reviewer": "r"}])
    (tmp_path / "registry.txt").write_text("joined.example\nb.example/blog\n")
    screen_sample(PAGES, 30, "--registry", "registry.txt", hosts=["c.example"])
    result = screen_sample(PAGES, 60, hosts=["d.example"])
    honspark.prune(0)

    rows = result.rows(CANDIDATES)
    assert {row["site"][0]: row["is_new"] for row in rows} == {"a": False, "b": False, "c": False, "d": True}
    reviewed = rows[-1]
    assert (reviewed["site"], reviewed["rank"], reviewed["missing"]) == ("a.example", 4, ["privacy"])
    assert reviewed["trust"] < before["trust"]
    assert [proof["criterion"] for proof in reviewed["evidence"]] == reviewed["met"]
    assert set(reviewed["met"]) == set(before["met"]) - {"privacy"}
