import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from honspark import Warehouse, check, query
from honspark.checklists import CRITERION_NAMES
from honspark.core.verdicts import DISCLAIMER
from honspark.interfaces.cli.verdicts import print_verdicts
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.documents import ROOT
from tests.support.examples import example_sites
from tests.support.replay import start_replay_proxy
from tests.support.servers import serve_routes


@pytest.fixture(scope="module")
def sites():
    with example_sites() as addresses:
        yield addresses


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"DELAY": "0", "RETRIES": "0", "RENDER": "false"}.items():
        monkeypatch.setenv(f"HONSPARK_{name}", value)


def test_the_table_shows_proof_and_what_to_fix(sites):
    status, out, err = run_honspark("check", sites["poor"], sites["conformant"])
    poor, conformant, _ = out.split("Report: ")
    assert (status, err) == (0, "")
    assert "✗ not met  privacy          To meet it, state how personal data" in poor
    assert "✓ met      privacy          “" in conformant
    assert f"{sites['conformant']}privacy.html" in conformant
    assert Path(conformant.splitlines()[0]).is_file()
    assert out.endswith(f"{DISCLAIMER}\n")


def test_json_has_nine_rows_a_site_and_the_warehouse_has_the_same(sites):
    Path("sites.txt").write_text("\n".join(sites.values()))
    rows = run_honspark("check", "sites.txt", "--format", "json", "--no-report", "--run-id", "r").json()
    assert [row["criterion"] for row in rows] == [*CRITERION_NAMES] * 3
    assert [row["language"] for row in rows[::9]] == ["en", "en", "fr"]
    stored = run_honspark("query", "SELECT site, criterion, verdict FROM current_verdicts", "--format", "json").json()
    assert sorted(tuple(row.values()) for row in stored) == sorted(tuple(row.values())[:3] for row in rows)
    assert not Path("warehouse/reports").exists()


def test_an_unreachable_site_gets_one_line_and_does_not_stop_the_others(sites):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}/"
        status, out, err = run_honspark("check", address, sites["french"])
    assert status == 3
    assert err.count("\n") == 1
    assert err.startswith(f"Could not read {address}: the connection was refused. Once that is fixed")
    assert "unknown on all nine criteria" in out
    assert "language fr" in out


def test_a_site_cannot_control_the_terminal():
    with serve_routes(
        {"/": "<p>Write to us at \x1b[2J\u202e [bold] editor@clinic.example or phone 020 7946 0123."}
    ) as server:
        out = run_honspark("check", server.url).out
    assert "[bold] editor@clinic.example" in out
    assert not {"\x1b", "\u202e"} & set(out)


def test_a_wrong_model_is_rejected_before_anything_is_fetched():
    with serve_routes() as server:
        status, _, err = run_honspark("check", server.url, "--model", "absent.npz")
    assert (status, server.requests, err.count("\n")) == (1, [], 1)


@pytest.mark.spark
@pytest.mark.slow
def test_the_demo_prints_verdicts_and_no_spark_logs():
    (recipe,) = (line for line in (ROOT / "Makefile").read_text().splitlines() if "examples/serve.py" in line)
    arguments = recipe.partition("serve.py honspark")[2].split()
    command = [sys.executable, ROOT / "examples" / "serve.py", sys.executable, "-m", "honspark", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("criteria met"), "spark" in arguments) == (0, 3, True), done.stderr
    progress = ("Serving the", "Pages fetched", "Scoring pages", "Judging sites")
    assert [line for line in done.stderr.splitlines() if not line.startswith(progress)] == []


def test_several_sites_end_with_an_overview(sites):
    overview = run_honspark("check", sites["poor"], sites["conformant"]).out.split("\n\n")[-2].splitlines()
    assert overview[0].split() == ["site", "trust", "not", "met"]
    assert ["privacy" in line for line in overview[2:]] == [True, False]


def test_output_fits_a_narrow_terminal(sites, monkeypatch, capsys):
    results = check([sites["poor"], sites["conformant"]], report=False).sites
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_verdicts(results)
    assert 50 < max(map(len, capsys.readouterr().out.splitlines())) <= 60


def test_a_locale_that_lacks_the_characters(sites):
    command = [sys.executable, "-m", "honspark", "check", *sites.values(), "--no-report"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.count(b"criteria met")) == (0, 3), done.stderr
    assert b'  met        privacy          "' in done.stdout


def test_a_standing_decision_counts_as_it_does_in_the_report(sites):
    (before,) = check(sites["conformant"], report=False).sites
    with start_desk(warehouse="warehouse") as desk:
        decision = {"site": before.site, "criterion": "funding", "verdict": "not_met", "reviewer": "Ada"}
        desk.post("/api/reviews", json=decision).raise_for_status()
    (after,) = check(sites["conformant"]).sites
    assert (after.findings["funding"].verdict, after.findings["funding"].reviewer) == ("not_met", "Ada")
    assert [{"trust": after.trust, "missing": after.missing}] == Warehouse("warehouse").rows(
        "SELECT trust, missing FROM current_sites"
    )
    assert after.trust < before.trust
    assert "Decided by Ada" in run_honspark("check", sites["conformant"]).out


def test_rescoring_the_crawls_does_not_restore_a_removed_page():
    directory = ROOT / "examples/sites/conformant"
    pages = {f"https://clinic.example/{path.name}": path.read_bytes() for path in directory.glob("*.html")}
    with start_replay_proxy(pages) as proxy:
        assert "privacy" not in check("clinic.example", proxy=proxy.url, ca_file=proxy.ca_file).sites[0].missing
        proxy.pages.update({url: page.replace(b"privacy.html", b"index.html") for url, page in pages.items()})
        check("clinic.example", proxy=proxy.url, ca_file=proxy.ca_file)
    for _ in range(2):
        result = run_honspark("score", "warehouse/crawls", "--format", "json")
        assert (result.json()[0]["inputs"], "Crawls left out" in result.err) == (1, True)
        assert "privacy" in query("FROM current_sites")["missing"][0].as_py()
    assert run_honspark("score", min(Path("warehouse/crawls").iterdir()), "--format", "json").json()[0]["inputs"] == 1
