import pytest

from honspark.pipeline.score.model import DEFAULT_MODEL_PATH
from tests.support.commands import run_honspark
from tests.support.labelled import FILLER, build_html
from tests.support.warcs import write_crawl

ADDRESS = "Contact us by e-mail at editors@a.example, or telephone +44 20 7946 0123."
LABELS = """site,criterion,verdict,url,unsure
same.example,contact,met,https://same.example/contact,
other.example,contact,met,https://other.example/about,
wrong.example,contact,not_met,,true
missed.example,contact,met,,
none.example,contact,not_met,,
blocked.example,contact,met,,
"""
COUNTS = {"true_neg": 1, "true_pos": 1, "false_neg": 2, "false_pos": 1, "other_page": 1, "unknown": 1}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluate")
    for name in ("same", "other", "wrong", "missed", "none"):
        page = build_html(FILLER) if name in ("missed", "none") else build_html(FILLER, ADDRESS)
        write_crawl(directory / f"first/{name}.warc", f"{name}.example", {f"https://{name}.example/contact": page})
    write_crawl(directory / "first/blocked.warc", "blocked.example", {}, coverage="blocked")
    later = {"https://missed.example/contact": build_html(FILLER, ADDRESS)}
    write_crawl(directory / "second/missed.warc", "missed.example", later, date="2026-02-01T00:00:00Z")
    for run in ("first", "second"):
        run_honspark(
            "score", directory / run, "--warehouse", directory / "warehouse", "--run-id", run, "--engine=inline"
        )
    return directory


@pytest.fixture
def run_evaluate(directory, tmp_path, monkeypatch):
    monkeypatch.chdir(directory)

    def run(*options, labels=LABELS):
        (tmp_path / "labels.csv").write_text(labels)
        return run_honspark("evaluate", tmp_path / "labels.csv", *options)

    return run


@pytest.mark.parametrize(
    "source", [["--run-id=first"], ["--archive=first"], ["--run-id=first", "--model", DEFAULT_MODEL_PATH]], ids=range(3)
)
def test_a_run_its_archives_and_its_stored_pages_give_the_same_tables(run_evaluate, source):
    result = run_evaluate(*source, "--format=json")
    everything, _, sure, _ = result.json()
    assert result.status == 0
    assert {name: everything[name] for name in COUNTS} == COUNTS
    assert [everything[name] for name in ("precision", "recall", "specificity", "always_met_f1")] == [
        0.6667,
        0.5,
        0.5,
        0.8,
    ]
    assert (sure["labels"], sure["sites"], sure["precision"]) == ("sure", 5, 1)


def test_without_a_run_it_is_each_sites_latest_verdict(run_evaluate):
    assert run_evaluate("--format=json").json()[0]["recall"] == 0.75


def test_the_tables_fit_a_terminal(run_evaluate):
    out = run_evaluate().out
    assert "All labels: 6 sites" in out
    assert "Without the unsure labels: 5 sites" in out
    assert max(len(line.rstrip()) for line in out.splitlines()) <= 80


def test_groups(run_evaluate, tmp_path):
    (tmp_path / "sites.csv").write_text("site,Kind\nsame.example,Clinic\nwrong.example,clinic\nnone.example,blog")
    rows = run_evaluate("--by=kind", "--sites", tmp_path / "sites.csv", "--format=json").json()
    sizes = {row["group"]: row["sites"] for row in rows if row["labels"] == "all"}
    assert sizes == {None: 6, "(none)": 3, "blog": 1, "clinic": 2}
    assert {row["group"] for row in run_evaluate("--by=language", "--format=json").json()} == {None, "(none)", "en"}


def test_labels_that_are_excluded_are_named(run_evaluate):
    status, _, err = run_evaluate(labels=f"{LABELS}new.example,date,met\nsame.example,date,unknown")
    assert status == 3
    assert "never scored (1 labels): new.example" in err
    assert "`unknown` (1 labels): same.example" in err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--run-id=third"], "has no run 'third'. Its latest are: first, second"),
        (["--reviews"], "either a file of labels or --reviews"),
        (["--by=kind"], "give both --by COLUMN and --sites"),
        (["--archive=first", "--run-id=first"], "Leave out one"),
    ],
)
def test_invalid_usage(run_evaluate, options, cause):
    status, out, err = run_evaluate(*options)
    assert (status, out) == (2, "")
    assert cause in err
