from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency
from sklearn.naive_bayes import MultinomialNB

from honspark.ml.baselines.experiment import build_method_grid
from honspark.ml.baselines.fitting import (
    TrainingCollection,
    compute_chi_square,
    compute_z_score,
    select_terms,
    weight_counts,
)
from honspark.ml.datasets.extracts import Extract, read_extracts
from honspark.pipeline.score.baselines.classifier import ClassicClassifier, compute_margins
from honspark.pipeline.score.baselines.method import ClassicMethod
from honspark.pipeline.score.baselines.pages import find_best_passages
from tests.support.labelled import FILLER, LABELS, PROOFS

# The first term is everywhere, the second marks the class, the third is noise, and the last never occurs.
COUNTS = csr_array(np.array([[1, 2, 1, 0], [1, 1, 0, 0], [1, 0, 1, 0], [2, 0, 1, 0], [1, 0, 0, 0]], float))
POSITIVE = np.array([True, True, False, False, False])


@pytest.fixture(scope="module")
def collection():
    proofs = [Extract(name, text, True, f"{site}") for site in range(6) for name, text in PROOFS.items()]
    return TrainingCollection(proofs + [Extract("privacy", FILLER, False, f"{site}") for site in range(6)])


def fit(collection, criterion, method):
    return collection.create_training_set(criterion, method.tokens).fit(method)


def test_tfx_is_count_times_idf_and_tfc_has_length_one():
    counts, idf = csr_array([[3.0, 2.0], [0.0, 0.0]]), np.array([1.0, 2.0])
    assert weight_counts(counts, idf, "tfx").toarray().tolist() == [[3, 4], [0, 0]]
    assert weight_counts(counts, idf, "tfc").toarray().tolist() == [[0.6, 0.8], [0, 0]]


def test_chi_square_is_that_of_the_contingency_table():
    expected = [chi2_contingency(table, correction=False).statistic for table in ([[2, 0], [0, 3]], [[1, 2], [1, 1]])]
    assert compute_chi_square(COUNTS, POSITIVE)[1:3] == pytest.approx(expected)


def test_z_score_is_the_binomial_one():
    share = 3 / 12  # of all occurrences, six of which are in the class
    assert compute_z_score(COUNTS, POSITIVE)[1] == pytest.approx((3 - 6 * share) / (6 * share * (1 - share)) ** 0.5)


@pytest.mark.parametrize(("selection", "best"), [("df", 0), ("chi2", 1), ("zscore", 1)])
def test_selection_keeps_a_share_of_the_terms_that_occur(selection, best):
    assert select_terms(COUNTS, POSITIVE, selection, 0.3).tolist() == [best]
    assert select_terms(COUNTS, POSITIVE, selection, 1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("weighting", ["tfc", "tfx"])
def test_stored_weights_give_the_log_odds_of_naive_bayes(weighting):
    collection = TrainingCollection(read_extracts(LABELS / "extracts.csv"))
    classifier = fit(collection, "funding", ClassicMethod(weighting=weighting, keep=1))
    vocabulary, counts = collection.count_terms("words")
    vectors = weight_counts(counts, np.log(len(collection) / (counts > 0).sum(axis=0)), weighting)
    bayes = MultinomialNB(alpha=vectors.data.mean()).fit(vectors, collection.positive["funding"])
    expected = np.diff(bayes.predict_log_proba(vectors))
    assert compute_margins([classifier], counts, vocabulary) == pytest.approx(expected, abs=1e-3)


def test_every_method_separates_evidence_from_other_text(collection):
    methods = build_method_grid("80%")
    assert len(methods) == 3 * 6 * 2 * 3 * 3
    classifiers = {}
    for method in build_method_grid("80%,page"):
        fitted = fit(collection, "funding", method)
        for unit in ("page", "sentence", "window"):
            classifiers[str(replace(method, unit=unit))] = replace(fitted, method=replace(method, unit=unit))
    actual = find_best_passages(classifiers, [[PROOFS["funding"]], [FILLER], []])
    assert actual.keys() == set(map(str, methods))
    for name, (scores, quotes) in actual.items():
        assert 1 >= scores[0] > 0.5 > scores[1] >= scores[2] == 0, name
        assert (quotes[0], quotes[2]) == (PROOFS["funding"], ""), name


def test_page_unit_lowers_the_score_of_a_sentence_but_still_quotes_it(collection):
    classifiers = {unit: fit(collection, "funding", ClassicMethod(keep=1, unit=unit)) for unit in ("page", "sentence")}
    actual = find_best_passages(classifiers, [[*[FILLER] * 20, f"Thank you. {PROOFS['funding']}"]])
    assert actual["page"][0][0] < 0.5 < actual["sentence"][0][0]
    assert actual["page"][1] == actual["sentence"][1] == [PROOFS["funding"]]


def test_terms_are_the_words_that_raised_the_score(collection):
    terms = fit(collection, "funding", ClassicMethod(tokens="c4", keep=1)).get_top_terms("Walking is funded by grants")
    assert {word for word, _ in terms} == {"funded", "grants"}


@pytest.mark.parametrize(
    ("description", "arrays", "cause"),
    [
        ({"format": 99}, {}, "format 99"),
        ({"method": {"tokens": "c9"}}, {}, "tokens cannot be 'c9'"),
        ({"method": {"colour": "red"}}, {}, "malformed"),
        ({"bias": float("nan")}, {}, "out of range"),
        ({"threshold": 0}, {}, "out of range"),
        ({}, {"idf": lambda idf: idf[1:]}, "wrong type or length"),
        ({}, {"keys": lambda keys: keys[::-1]}, "out of order"),
        ({}, {"weights": lambda weights: weights + np.float32("inf")}, "out of range"),
    ],
)
def test_a_malformed_classifier_is_refused_with_the_cause(collection, description, arrays, cause):
    valid, parts = fit(collection, "funding", ClassicMethod()).to_parts()
    with pytest.raises(ValueError, match=cause):
        ClassicClassifier.from_parts(valid | description, parts | {name: f(parts[name]) for name, f in arrays.items()})


def test_methods_are_read_as_they_are_written_and_as_the_papers_name_them():
    assert all(ClassicMethod().apply_choices(str(method)) == method for method in build_method_grid())
    assert ClassicMethod().apply_choices("Naive Bayes, W1p, Chi-square, 80, document") == ClassicMethod(
        "nb", "stems", "tfc", "chi2", 0.8
    )
    with pytest.raises(ValueError, match="chooses the tokens twice"):
        ClassicMethod().apply_choices("c3,c5")
