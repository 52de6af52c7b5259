import json

import numpy as np
import pytest

from honspark.checklists import CRITERION_NAMES
from honspark.pipeline.score.model import load_model
from honspark.warehouse import Warehouse
from tests.support.commands import run_honspark
from tests.support.labelled import FILLER, LABELS, PROOFS, build_html, write_labelled_sites
from tests.support.warcs import write_crawl

# Between them, every choice of every kind.
MIXED = {
    "authority": "nb,words,tfc,df,80%,sentence",
    "complementarity": "svm,stems,tfx,chi2,80%,sentence",
    "privacy": "logistic,c3,tfc,zscore,80%,sentence",
    "references": "nb,c4,tfx,chi2,80%,sentence",
    "date": "svm,c5,tfc,zscore,80%,sentence",
    "justifiability": "logistic,cooccurrence,tfx,df,100%,sentence",
    "funding": "nb,c5,tfc,df,100%,window",
    "advertising": "svm,words,tfx,df,100%,page",
    "contact": "default",
}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return write_labelled_sites(tmp_path_factory.mktemp("sites"))


@pytest.fixture(scope="module")
def mixed_model(sites, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "mixed.npz"
    choices = [f"--for={name}={method}" for name, method in MIXED.items()]
    rows = run_honspark("train", sites / "extracts.jsonl", "--out", model, "--format=json", *choices).json()
    assert {row["criterion"]: row["method"] for row in rows} == MIXED
    return model


def score_archives(archives, warehouse, *options):
    result = run_honspark("score", archives, "--warehouse", warehouse, *options)
    assert result.status == 0, result.err
    return Warehouse(warehouse).rows("SELECT * EXCLUDE (run_id) FROM site_scores ORDER BY site, criterion")


def test_a_model_with_a_method_for_each_criterion_scores(sites, mixed_model, tmp_path):
    rows = score_archives(sites, tmp_path, "--model", mixed_model, "--engine=inline")
    said = {f"{row['site']},{row['criterion']},{row['verdict']}": row for row in rows}
    by_sentence = [name for name, method in MIXED.items() if method.endswith("sentence")]
    for line in (sites / "verdicts.csv").read_text().splitlines():
        _, criterion, verdict = line.split(",")
        if criterion in by_sentence and verdict == "met":
            assert said[line]["evidence_text"] == PROOFS[criterion]
            assert said[line]["terms"]
    assert sum(row["verdict"] == "met" for row in rows if row["criterion"] in by_sentence) == 8 * len(by_sentence)


@pytest.mark.spark
@pytest.mark.slow
def test_spark_gives_the_same_rows(sites, mixed_model, tmp_path, spark):
    inline = score_archives(sites, tmp_path / "inline", "--model", mixed_model, "--engine=inline")
    assert score_archives(sites, tmp_path / "spark", "--model", mixed_model, "--engine=spark") == inline


def test_an_extract_corrects_the_default_model(tmp_path):
    text = "The lights here stay on because the Harbour Rowing Club picks up our bill."
    archive = write_crawl(tmp_path / "a.warc", "a.example", {"https://a.example/about": build_html(FILLER, text)})
    for evidence, verdict in ((True, "met"), (False, "not_met")):
        (tmp_path / "a.csv").write_text(
            f"criterion,evidence,text\nfunding,{not evidence},{text}\nfunding,{evidence},{text}"
        )
        result = run_honspark("train", tmp_path / "a.csv", "--out", tmp_path / "model.npz")
        assert "says the opposite of the same text: 1." in result.err
        rows = score_archives(archive, tmp_path / verdict, "--model", tmp_path / "model.npz")
        assert [row["verdict"] for row in rows if row["criterion"] == "funding"] == [verdict]


def test_training_is_reproducible_and_cross_validated(sites, tmp_path):
    options = ["--classifier=SVM", "--tokens=5-grams", "--keep=1,0", "--format=json"]
    rows = [run_honspark("train", sites / "extracts.jsonl", "--out", tmp_path / n, *options).json() for n in "ab"]
    assert load_model(tmp_path / "a").version == load_model(tmp_path / "b").version
    assert {(row["method"], row["f1"]) for row in rows[0]} == {("svm,c5,tfc,df,100%,page", 1)}


def test_criteria_without_extracts_stay_as_in_the_base(mixed_model, tmp_path):
    (tmp_path / "a.csv").write_text("criterion,evidence,text\nfunding,yes,Paid by us\nfunding,no,Donate now")
    rows = run_honspark(
        "train", tmp_path / "a.csv", "--base", mixed_model, "--out", tmp_path / "m", "--format=json"
    ).json()
    assert [row["method"] for row in rows] == [
        "default" if name == "funding" else "unchanged" for name in CRITERION_NAMES
    ]
    assert load_model(tmp_path / "m").classic.keys() == load_model(mixed_model).classic.keys() - {"funding"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to learn from"),
        (["all.csv", "--tokens=svm"], "--tokens cannot be 'svm'. Choose from: words"),
        (["all.csv", "--keep=0"], "cannot be 0%"),
        (["all.csv", "--for=sentence"], "names no criterion"),
        (["all.csv", "--for=dates=c5"], "'dates' is not a criterion"),
        (["all.csv", "--out=yes.csv"], "is not a model, so it is left alone"),
        (["all.csv", "--out=."], "is a directory"),
        (["yes.csv", "--classifier=nb"], "Every extract is evidence of date"),
        (["yes.csv", "--for=funding=nb"], "No extract with words in it is evidence of funding"),
        (["bad.csv"], "bad.csv, line 2: evidence is 'maybe'"),
    ],
)
def test_invalid_usage_is_one_line_and_writes_nothing(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.csv").write_bytes((LABELS / "extracts.csv").read_bytes())
    (tmp_path / "yes.csv").write_text("criterion,evidence,text\ndate,true,Last updated")
    (tmp_path / "bad.csv").write_text("criterion,evidence,text\ndate,maybe,Last updated")
    status, out, err = run_honspark("train", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert len(list(tmp_path.iterdir())) == 3


def edit_description(change):
    def corrupt_arrays(arrays):
        description = json.loads(arrays["description"].tobytes())
        change(description)
        arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)

    return corrupt_arrays


@pytest.mark.parametrize(
    ("corrupt_arrays", "cause"),
    [
        (edit_description(lambda model: model.update(format=99)), "format 99"),
        (edit_description(lambda model: model["classic"].update(colour={})), "'colour' is not a criterion"),
        (
            edit_description(lambda model: model["classic"]["date"]["method"].update(unit="line")),
            "unit cannot be 'line'",
        ),
        (lambda arrays: arrays.pop("classic.date.idf"), "lacks 'idf'"),
        (lambda arrays: arrays.update({"classic.date.keys": np.array([print], object)}), "allow_pickle"),
    ],
)
def test_a_malformed_model_is_rejected_with_the_cause(sites, mixed_model, tmp_path, corrupt_arrays, cause):
    arrays = dict(np.load(mixed_model))
    corrupt_arrays(arrays)
    np.savez(tmp_path / "bad.npz", **arrays)
    status, _, err = run_honspark("score", sites, "--model", tmp_path / "bad.npz", "--warehouse", tmp_path / "w")
    assert (status, err.count("\n")) == (1, 1)
    assert "bad.npz is not a honspark model" in err
    assert cause in err


@pytest.mark.parametrize("length", [0, 100, -100])
def test_a_truncated_model_is_rejected(mixed_model, tmp_path, length):
    (tmp_path / "bad.npz").write_bytes(mixed_model.read_bytes()[:length])
    status, _, err = run_honspark(
        "train", LABELS / "extracts.csv", "--base", tmp_path / "bad.npz", "--out", tmp_path / "m"
    )
    assert (status, "is not a honspark model" in err) == (1, True)
