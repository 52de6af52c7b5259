import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from honspark.apps.wiki import evaluation, fitting
from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.apps.wiki.evaluation import compute_information_gain
from honspark.apps.wiki.fitting import balance_classes
from honspark.apps.wiki.forest import Forest
from honspark.apps.wiki.labelled import LabelledArticles
from honspark.apps.wiki.model_file import DEFAULT_GRADER_PATH, load_grader
from honspark.errors import HonsparkError
from tests.support.commands import run_honspark
from tests.support.wikis import build_labelled_articles, write_lines


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(fitting, "_PAPER_TREES", 10)


@pytest.mark.parametrize("feature_set", ["baseline", "default"])
def test_a_trained_model_grades_new_articles(labelled_file, tmp_path, feature_set):
    models = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for model in models:
        assert run_honspark("wiki", "train", labelled_file, "--features", feature_set, "--out", model).status == 0
    assert models[0].read_bytes() == models[1].read_bytes()
    new = build_labelled_articles(14)[13::14]
    result = run_honspark(
        "wiki", "score", write_lines(tmp_path / "new.jsonl", new), "--model", models[0], "--format", "json"
    )
    assert [row["quality"] for row in result.json()] == list(QUALITY_CLASSES)


def test_a_domain_model_requires_its_vocabulary(labelled_file, tmp_path):
    (terms := tmp_path / "terms.obo").write_text("[Term]\nid: DOID:1\nname: keeper\n")
    model = tmp_path / "full.npz"
    run_honspark("wiki", "train", labelled_file, "--features", "full", "--vocabulary", terms, "--out", model)
    assert run_honspark("wiki", "score", labelled_file, "--model", model, "--vocabulary", terms).status == 0
    assert "another vocabulary" in run_honspark("wiki", "score", labelled_file, "--model", model).err


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (build_labelled_articles(3)[:-1], "Add some of FA"),
        ([{"title": "A", "wikitext": "Text", "label": "Great"}], "the label 'Great'"),
        ([{"title": "A", "wikitext": "Text"}], "has no label"),
    ],
)
def test_unusable_labels_are_named(tmp_path, records, cause):
    result = run_honspark("wiki", "train", write_lines(tmp_path / "a.jsonl", records), "--out", tmp_path / "m.npz")
    assert (result.status, cause in result.err) == (2, True)


def test_training_does_not_overwrite_other_files(labelled_file):
    assert "left alone" in run_honspark("wiki", "train", labelled_file, "--out", labelled_file).err


@pytest.mark.parametrize(
    "change",
    [
        {"forest.roots": np.array([10**9])},
        {"advisor.typical": np.array([print], object)},
        {"advisor.weights": np.full((5, 11), np.nan)},
        {"description": np.frombuffer(b'{"format": 99}', np.uint8)},
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change):
    with np.load(DEFAULT_GRADER_PATH, allow_pickle=False) as arrays:
        np.savez(tmp_path / "m.npz", **dict(arrays) | change)
    with pytest.raises(HonsparkError, match="is not a Wikipedia model"):
        load_grader(tmp_path / "m.npz")


def test_the_forest_matches_scikit_learn():
    rng = np.random.default_rng(0)
    values, labels = rng.random((300, 5), np.float32), rng.integers(6, size=200)
    fitted = RandomForestClassifier(10, min_samples_leaf=3, random_state=0).fit(values[:200], labels)
    assert Forest.from_estimator(fitted).predict_probabilities(values) == pytest.approx(
        fitted.predict_proba(values), abs=0.005
    )


def test_balancing_undersamples_large_classes_and_interpolates_small_ones():
    labels = np.repeat(range(6), [90, 70, 30, 20, 5, 4])
    values = np.column_stack([1000 * labels + np.arange(len(labels)), np.arange(len(labels)) % 3]).astype(np.float32)
    balanced, new_labels = balance_classes(values, labels, np.array([False, True]), np.random.default_rng(0))
    assert np.bincount(new_labels).tolist() == [20] * 6
    real, filled = values[labels == 5, 0], balanced[new_labels == 5, 0]
    assert (filled.min(), filled.max()) == (real.min(), real.max())
    assert len(set(filled)) > len(real)
    assert set(balanced[:, 1]) == {0, 1, 2}


def test_information_gain():
    labels = np.repeat(range(4), 50)
    assert compute_information_gain(np.arange(200), labels) == pytest.approx(2)
    assert compute_information_gain(labels % 2, labels, is_nominal=True) == pytest.approx(1)
    assert compute_information_gain(np.random.default_rng(0).random(200), labels) == pytest.approx(0)


def test_roc_areas_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.random(90) < 0.3, rng.integers(9, size=90), rng.integers(3, size=(4, 90))
    expected = [roc_auc_score(truth, scores, sample_weight=row) for row in weights]
    assert evaluation.compute_roc_areas(truth, scores, weights) == pytest.approx(expected)


def test_no_title_is_fitted_on_and_tested_in_one_fold(rated, monkeypatch):
    """Each article is there twice under a random label, so a leak would be right nearly every time."""
    labels = np.random.default_rng(0).permutation(rated.labels)
    twice = LabelledArticles(rated.titles, labels, np.ones(len(rated), bool), rated.features).select_rows(
        np.tile(range(len(rated)), 2)
    )
    metrics = evaluation.cross_validate(twice, ["baseline"], 4)
    assert next(metric.value for metric in metrics if metric.measure == "accuracy") < 0.35


def test_evaluate_gives_both_tables_for_all_and_for_medical_articles(labelled_file):
    result = run_honspark(
        "wiki", "evaluate", labelled_file, "--folds", 3, "--features", "baseline,full", "--format", "json"
    )
    metrics = {(row["scope"], row["measure"], row["feature_set"], row["name"]): row for row in result.json()}
    for scope, articles in (("all", 72), ("medical", 36)):
        assert metrics[scope, "information_gain", None, "article_length"]["value"] > 2
        assert metrics[scope, "roc_area", "full", "FA"]["value"] > 0.95
        assert metrics[scope, "f_measure", "baseline", "Stub"]["articles"] == articles
    assert "Medical: The paper's gain of `full` over `baseline` is not shown" in result.err


def test_a_real_gain_is_detected(rated, capsys):
    from honspark.interfaces.cli.wiki_tables import print_figures

    domain_only_signal = [
        rated.features[0]._replace(values=rated.features[0].values | {"domain_informativeness": label})
        for label in rated.labels
    ]
    articles = LabelledArticles(rated.titles, rated.labels, np.ones(len(rated), bool), domain_only_signal)
    print_figures(evaluation.cross_validate(articles, ["baseline", "domain"], 2), "table")
    assert "gain of `domain` over `baseline` holds" in capsys.readouterr().out
