"""A warehouse that release 0.1.0 wrote opens whole, and every command continues from it.

These tests use only the command line and the documented Python API. `generate_fixture.py` describes the contents.
"""

import io
import json
import os
import runpy
import sys
import tarfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

import honspark
from tests.compatibility.site_proxy import serve_sites

FIXTURE_PATH = Path(__file__).with_name("format-version-1.tar.xz")
with tarfile.open(FIXTURE_PATH) as fixture_archive:
    EXPECTED = json.load(fixture_archive.extractfile("expected.json"))


@pytest.fixture(autouse=True)
def unpack_fixture(tmp_path, monkeypatch):
    with tarfile.open(FIXTURE_PATH) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("HONSPARK_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    with serve_sites(tmp_path / "sites") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def run_command(*arguments):
    """Run `python -m honspark` in this process, assert that the exit status is 0, and return standard output."""
    with patch.object(sys, "argv", ["honspark", *arguments]), redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("honspark", run_name="__main__")
        except SystemExit as system_exit:
            assert not system_exit.code
    return output.getvalue()


def query_values(sql):
    return [tuple(row.values()) for row in honspark.query(sql).to_pylist()]


def sort_rows(rows):
    return sorted(rows, key=json.dumps)


def run_watch_round():
    """Check every watched site, and return the site, kind and criterion of each new alert."""
    result = honspark.watch_registry("registry.txt", everything=True)
    assert (result.checked, result.errors, result.undelivered) == (2, 0, [])
    return [(alert["site"], alert["kind"], alert["criterion"]) for alert in result.alerts]


def assert_reviews_apply():
    overrides = "SELECT criterion, verdict FROM current_verdicts WHERE site = 'vitamax.example'"
    assert {("contact", "not_met"), ("funding", "met")} <= set(query_values(overrides))


@pytest.mark.parametrize("name", sorted(EXPECTED["relations"].keys() - {"current_candidates"}))
def test_table_or_view_has_the_released_values(name):
    expected_rows = EXPECTED["relations"][name]
    columns = ", ".join(f'"{column}"' for column in expected_rows[0])  # a later release may add columns
    rows = json.loads(run_command("query", f"SELECT {columns} FROM {name}", "--format", "json"))
    assert sort_rows(rows) == sort_rows(expected_rows)


def test_current_candidates_keeps_the_released_sites_and_now_applies_reviews():
    (expected,) = EXPECTED["relations"]["current_candidates"]
    assert query_values("SELECT site, rank, url, met FROM current_candidates") == [
        (expected["site"], expected["rank"], expected["url"], ["funding"])
    ]


def test_reviews_override_the_model():
    assert_reviews_apply()
    model_verdicts = "SELECT criterion, verdict FROM site_scores WHERE run_id = 'check'"
    assert {("contact", "met"), ("funding", "not_met")} <= set(query_values(model_verdicts))


@pytest.mark.parametrize("update_index", [False, True])
def test_search_returns_the_released_hits(update_index):
    if update_index:
        run_command("index")
    index = honspark.open_index("warehouse")
    for text, expected_hits in EXPECTED["searches"].items():
        hits = [(hit.url, hit.trust) for hit in index.search(text)]
        assert hits[0] == (expected_hits[0]["url"], expected_hits[0]["trust"])
        assert set(hits) == {(hit["url"], hit["trust"]) for hit in expected_hits}


def test_the_trained_model_gives_the_released_verdicts():
    run_command("score", "warehouse/crawls", "--model", "model.npz", "--run-id", "new")
    sql = "SELECT site, criterion, verdict FROM site_scores WHERE run_id = '{}' ORDER BY ALL"
    assert len(query_values(sql.format("new"))) == 27
    assert query_values(sql.format("new")) == query_values(sql.format("trained"))
    model_versions = "SELECT DISTINCT model_version FROM runs WHERE run_id IN ('new', 'trained')"
    assert len(query_values(model_versions)) == 1


def test_old_crawls_rescore_with_their_revisits_resolved():
    summary = honspark.score("warehouse/crawls", run_id="new")
    assert summary.complete
    sql = "SELECT site, url FROM page_scores WHERE run_id = '{}' ORDER BY ALL"
    assert query_values(sql.format("new")) == query_values(sql.format("trained"))
    sql = "SELECT criterion FROM site_scores WHERE run_id = 'new' AND site = 'asthma.example' AND verdict = 'not_met'"
    assert query_values(sql) == [("complementarity",)]
    assert_reviews_apply()


def test_reports_are_written():
    run_command("report", "vitamax.example", "--out", "site.html")
    run_command("report", "--run-id", "round-4", "--out", "run.html")
    page = Path("site.html").read_text(encoding="utf-8")
    assert "fictional-reviewer" in page and "Only a sales address." not in page  # a stored note is private
    assert "Only a sales address." in honspark.query("SELECT note FROM current_verdicts")["note"].to_pylist()
    assert "asthma.example" in Path("run.html").read_text(encoding="utf-8")


def test_watch_continues_from_the_released_state(proxy):
    old_alert = ("asthma.example", "lost", "complementarity")
    new_alert = ("asthma.example", "lost", "privacy")
    open_alerts = "SELECT site, kind, criterion FROM open_alerts ORDER BY ALL"

    assert run_watch_round() + run_watch_round() == []
    assert set(proxy.statuses) == {304, 404}  # every page is a revisit; robots.txt and sitemaps do not exist
    assert query_values(open_alerts) == [old_alert]
    assert proxy.webhook_alerts == []

    honspark.prune(0)
    Path("sites/asthma.example/privacy.html").unlink()
    assert run_watch_round() == []
    assert run_watch_round() == [new_alert]
    assert query_values(open_alerts) == [old_alert, new_alert]
    assert [alert["criterion"] for alert in proxy.webhook_alerts] == ["privacy"]
