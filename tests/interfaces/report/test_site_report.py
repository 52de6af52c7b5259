import shutil
from pathlib import Path

import pytest

from honspark import HonsparkError, UsageError, Warehouse, write_site_report
from honspark.apps.review import Decision, store_decision
from honspark.checklists import CRITERION_NAMES
from honspark.interfaces.report import write_site_reports
from honspark.interfaces.report.messages import get_recommendation
from honspark.languages import LANGUAGES
from tests.support.results import (
    MARKUP,
    ParsedHtml,
    build_site_rows,
    copy_checked_examples,
    create_sample_warehouse,
    write_run,
)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return create_sample_warehouse(tmp_path_factory.mktemp("warehouse"))


def report(warehouse, site, **options):
    return ParsedHtml(write_site_report(warehouse, site, **options).read_text(encoding="utf-8"))


def test_each_proof_has_its_context_link_date_and_highlights(tmp_path):
    warehouse, sites = copy_checked_examples(tmp_path)
    page = report(warehouse, sites["conformant"])
    proofs = warehouse.rows("FROM current_verdicts WHERE site = ? AND verdict = 'met'", [sites["conformant"]])
    assert len(proofs) >= 8
    for proof in proofs:
        assert proof["evidence_text"] in page.text
        assert proof["evidence_url"] in page.get_attribute_values("href")
        assert all(other["url"] in page.get_attribute_values("href") for other in proof["runners_up"])
    captured = proofs[0]["fetched_at"]
    assert f"Captured on {captured.day} {captured:%b %Y}" in page.text
    assert page.get_attribute_values("class").count("context") >= len(proofs)
    assert page.get_attribute_values("class").count("shade-3") >= len(proofs)
    assert "This measures disclosure, not medical accuracy, and is not a certificate." in page.text


def test_report_is_written_without_its_archive(tmp_path):
    warehouse, sites = copy_checked_examples(tmp_path)
    shutil.rmtree(tmp_path / "crawls")
    page = report(warehouse, sites["conformant"])
    assert "the archive cannot be read" in page.text
    assert "passage" in page.get_attribute_values("class") and "context" not in page.get_attribute_values("class")


def test_what_is_missing_gets_advice_in_the_sites_language(warehouse):
    page = report(warehouse, "fair.example", language="en")
    assert "7 of the 9" in page.text and "78 / 100" in page.text
    for name in ("funding", "advertising"):
        advice = get_recommendation(name, "de")
        assert all(text in page.text for text in (advice.action, *advice.examples))
    assert get_recommendation("privacy", "de").action not in page.text
    assert ("var", {}) in page.tags


@pytest.mark.parametrize("name", CRITERION_NAMES)
def test_every_language_has_its_own_advice(name):
    advice = [get_recommendation(name, language) for language in LANGUAGES]
    assert [one.language for one in advice] == list(LANGUAGES)
    assert len({one.action for one in advice}) == len({one.examples for one in advice}) == len(LANGUAGES)
    assert get_recommendation(name, "ja") == get_recommendation(name, None) == get_recommendation(name, "en")


def test_a_close_score_is_not_rounded_to_the_threshold(tmp_path):
    warehouse = write_run(Warehouse(tmp_path), "a", [build_site_rows("a.example", scores={"date": 0.5004})])
    assert "Score 0.5004; met from 0.5000" in report(warehouse, "a.example").text


def test_unknown_verdict_has_a_reason_and_no_advice(warehouse):
    page = report(warehouse, "shut.example")
    assert "Nothing could be judged. The site does not admit the crawler." in page.text
    assert "No score" in page.text
    assert "Not met" not in page.text and "Recommendation" not in page.text


@pytest.mark.parametrize(
    ("verdict", "code", "coverage", "expected"),
    [
        ("unknown", "parked", "unreachable", "Le domaine est parqué"),
        ("unknown", "login_wall", "blocked", "Le site refuse le robot"),
        ("unknown", "unread_pages", "partial", "Les pages qui pourraient contenir"),
        ("unknown", None, "moved", "Le site a déménagé"),  # as release 0.1.0 stored it
        ("not_applicable", None, "complete", "Le site n’annonce aucun bénéfice"),
        ("not_applicable", "no_advertising", "complete", "A sample of any language"),
    ],
)
def test_a_reason_is_translated_by_its_code(tmp_path, verdict, code, coverage, expected):
    summary, verdicts = build_site_rows("a.example", unknown=["privacy"], language="fr", coverage=coverage)
    verdicts[2] |= {"verdict": verdict, "reason": "a sample of any language", "reason_code": code}
    assert expected in report(write_run(Warehouse(tmp_path), "a", [(summary, verdicts)]), "a.example").text


def test_crawled_text_stays_text(warehouse):
    page = report(warehouse, "hostile.example")
    page.assert_inert()
    assert MARKUP in page.text
    assert not [tag for tag, _ in page.tags if tag == "script"]


def test_any_address_on_a_site_finds_it(warehouse):
    addresses = ["HTTP://www.Hospital.example/heart/valves.html?a=1", "hospital.example/heartburn"]
    heart, whole = (ParsedHtml(path.read_text()).text for path in write_site_reports(warehouse, addresses))
    assert heart.startswith("hospital.example/heart · ") and whole.startswith("hospital.example · ")


def test_history_shows_each_check_and_only_real_changes(tmp_path):
    warehouse = Warehouse(tmp_path)
    states = [
        {},
        {"missing": ["privacy"]},
        {"unknown": ["privacy"]},
        {},
        {"unknown": CRITERION_NAMES, "coverage": "blocked"},
    ]
    for on, state in enumerate(states, start=1):
        write_run(warehouse, f"day-{on}", [build_site_rows("a.example", on=on, **state)])
    page = report(warehouse, "a.example")
    chart = (
        "Trust score: 100 on 1 Mar 2026; 89 on 2 Mar 2026; 89 on 3 Mar 2026; 100 on 4 Mar 2026; no score on 5 Mar 2026."
    )
    assert chart in page.get_attribute_values("aria-label")
    assert "4 Mar 2026 No longer missing: privacy. 2 Mar 2026 Now missing: privacy. How to read" in page.text
    assert "The latest attempt, on 5 Mar 2026, 09:00 UTC, could not be judged." in page.text
    assert "89 / 100" in report(warehouse, "a.example", run_id="day-2").text


def test_a_review_is_shown_with_who_and_when(tmp_path):
    warehouse = create_sample_warehouse(tmp_path)
    store_decision(warehouse, Decision("good.example", "date", "not_met", "Ada", note=MARKUP, model_verdict="met"))
    page = report(warehouse, "good.example")
    page.assert_inert()
    assert "89 / 100" in page.text and "Decided by Ada on" in page.text and "The model said “met”." in page.text


def test_report_output_path(warehouse, tmp_path):
    assert write_site_report(warehouse, "good.example") == Path(warehouse.location, "reports", "good.example.html")
    assert write_site_report(warehouse, "good.example", out=tmp_path / "a/b.html") == tmp_path / "a/b.html"
    assert write_site_report(warehouse, "good.example", out=tmp_path / "c") == tmp_path / "c/good.example.html"
    with pytest.raises(UsageError, match="A report is HTML"):
        write_site_report(warehouse, "good.example", out=tmp_path / "report.pdf")
    with pytest.raises(HonsparkError, match="Cannot write"):
        write_site_report(warehouse, "good.example", out=tmp_path / "a/b.html/c.html")
    with pytest.raises(UsageError, match="Give a directory"):
        write_site_reports(warehouse, ["good.example", "fair.example"], out=tmp_path / "both.html")
