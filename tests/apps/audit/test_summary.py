import pytest

from honspark.apps.audit.summary import compare_distributions, compare_shares, compute_wilson_interval


@pytest.mark.parametrize(
    ("count", "total", "expected"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_intervals_of_newcombe_1998(count, total, expected):
    assert compute_wilson_interval(count, total) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("counts", "test", "p_value"),
    [
        ([(3, 1), (1, 3)], "Fisher exact", 0.4857),  # Fisher's tea tasting
        ([(30, 20), (20, 30), (0, 0)], "chi-squared", 0.0455),
        ([(2, 0), (0, 2), (1, 1)], "Fisher-Freeman-Halton", 0.6),  # 12 of the 20 assignments are as extreme
    ],
)
def test_the_test_of_shares_depends_on_the_expected_counts(counts, test, p_value):
    result = compare_shares(counts)
    assert (result["test"], result["p_value"]) == (test, pytest.approx(p_value, rel=0.01))


def test_rank_tests():
    assert compare_distributions([[1, 2, 3], [4, 5, 6]]) == {"test": "Mann-Whitney U", "statistic": 0, "p_value": 0.1}
    assert compare_distributions([[1, 2, 3], [4, 5, 6], [7, 8, 9]])["statistic"] == 7.2


def test_nothing_is_tested_without_variation_or_a_second_group():
    assert compare_shares([(3, 0), (4, 0)]) == compare_shares([(3, 1)]) == compare_distributions([[1], [1], []]) == {}
