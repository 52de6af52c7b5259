import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from honspark.ml.evaluation.reliability import compute_cohen_kappa
from tests.support.commands import run_honspark

SHROUT_AND_FLEISS_1979 = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
# Two radiologists on 85 xeromammograms: Boyd et al. 1982, as analysed in Altman 1991, section 14.3.
XEROMAMMOGRAMS = [[21, 12, 0, 0], [4, 17, 1, 0], [3, 9, 15, 2], [0, 0, 0, 1]]


def compute_agreement(tmp_path, ratings, *options):
    """Run the command on a table with a row for each page and a column for each rater."""
    header = ["url", *(f"rater {number}" for number in range(len(ratings[0])))]
    rows = [header, *([f"https://a.example/guide/{index}.html", *row] for index, row in enumerate(ratings))]
    (tmp_path / "ratings.csv").write_text("\n".join(";".join(map(str, row)) for row in rows))
    return run_honspark("agreement", tmp_path / "ratings.csv", "--format", "json", *options).json()


def test_the_intraclass_correlation_of_shrout_and_fleiss(tmp_path):
    (row,) = compute_agreement(tmp_path, SHROUT_AND_FLEISS_1979)
    assert [round(row[name], 2) for name in ("icc", "icc_low", "icc_high", "icc_average")] == [0.29, 0.02, 0.76, 0.62]


def test_the_kappas_of_altman(tmp_path):
    ratings = [[a + 1, b + 1] for (a, b), count in np.ndenumerate(XEROMAMMOGRAMS) for _ in range(count)]
    (row,) = compute_agreement(tmp_path, ratings)
    assert [round(row[name], 2) for name in ("cohen_kappa", "kappa_linear", "kappa_quadratic")] == [0.47, 0.57, 0.67]


def test_verdicts_have_cohens_kappa_but_no_scale_statistics(tmp_path):
    (row,) = compute_agreement(
        tmp_path, [["yes", "1"]] * 20 + [["yes", "no"]] * 5 + [["0", "met"]] * 10 + [["no", "no"]] * 15
    )
    assert (row["cohen_kappa"], row["kappa_linear"], row["icc"]) == (0.4, None, None)


def test_decimal_ratings_that_never_match_are_a_scale(tmp_path):
    (row,) = compute_agreement(tmp_path, [[f"{index},25", f"{index},5"] for index in range(120)])
    assert row["kappa"] is None and row["icc"] > 0.99


def test_each_pair_of_raters_gets_a_row(tmp_path):
    rows = compute_agreement(tmp_path, [[1, 1, 2], [2, 2, 1], [3, 3, ""]], "--pairs")
    assert [(row["other_rater"], row["items"], row["kappa_linear"]) for row in rows] == [
        ("rater 1", 3, 1),
        ("rater 2", 2, -1),
        ("rater 2", 2, -1),
    ]


@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1),
    st.sampled_from([None, "linear", "quadratic"]),
)
def test_kappa_equals_that_of_scikit_learn_on_the_whole_scale(pairs, weights):
    first, second = np.array([*pairs, (1, 5)]).T
    expected = cohen_kappa_score(first, second, labels=range(1, 6), weights=weights)
    assert compute_cohen_kappa(first, second, weights) == pytest.approx(expected, abs=1e-9)
