import csv
import json

import pytest

from honspark.ml.baselines.experiment import build_method_grid
from honspark.ml.baselines.results import HYPOTHESES
from honspark.pipeline.score.baselines.method import ClassicMethod
from tests.support.commands import run_honspark
from tests.support.labelled import write_labelled_sites

SMALL = "--only=nb,words,tfc,df,100%,sentence"


@pytest.fixture
def sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_labelled_sites(tmp_path / "sites")


def test_the_grid_holds_both_sides_of_every_question():
    methods = set(build_method_grid())
    assert len(methods) == 648
    for question in HYPOTHESES:
        assert {ClassicMethod().apply_choices(question.given).apply_choices(side) for side in question[:2]} <= methods


def test_tables_findings_and_plot(sites, tmp_path):
    result = run_honspark("experiment", sites, "--only=nb,words,tfc,df,30%,100%", "--folds=2")
    assert (result.status, 'Always "met" has a site F1 of 0.800' in result.out) == (0, True)
    with (tmp_path / "experiment/methods.csv").open() as file:
        f1 = {row["method"]: float(row["site_f1"]) for row in csv.DictReader(file)}
    assert len(f1) == 6
    assert (f1["nb,words,tfc,df,100%,sentence"], f1["nb,words,tfc,df,100%,page"]) == (1, 0)
    with (tmp_path / "experiment/findings.csv").open() as file:
        better = {(row["first"], row["measure"], row["among"]): row["better"] for row in csv.DictReader(file)}
    assert better["sentence", "recall", ""] == "sentence"
    assert (tmp_path / "experiment/methods.png").read_bytes().startswith(b"\x89PNG")


def test_a_site_is_never_tested_on_its_own_extracts(sites):
    extracts = [json.loads(line) for line in (sites / "extracts.jsonl").read_text().splitlines()]
    kept = [extract for extract in extracts if extract["criterion"] != "date" or extract["site"] == "site0.example"]
    (sites / "extracts.jsonl").write_text("\n".join(map(json.dumps, kept)))
    (sites / "verdicts.csv").write_text(
        "site,date,funding\nsite0.example,met,met\n" + "\n".join(f"site{n}.example,,met" for n in (1, 3, 4, 6, 99))
    )
    result = run_honspark("experiment", sites, SMALL, "--format=json")
    (row,) = result.json()
    assert (row["site_f1_date"], row["site_f1_funding"]) == (0, 1)
    assert "found nothing: date." in result.err
    assert (result.status, "(1): site99.example" in result.err) == (3, True)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--only=forest", "'forest' is not part of a method"),
        ("--folds=13", "too few for 13"),
        ("--labels=x", "Cannot read x"),
    ],
)
def test_invalid_usage(sites, option, cause):
    status, _, err = run_honspark("experiment", sites, option)
    assert (status, cause in err) == (2, True)
