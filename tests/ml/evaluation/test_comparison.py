import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from honspark.errors import UsageError
from honspark.ml.datasets.folds import assign_folds
from honspark.ml.datasets.labels import SiteLabel, read_labels
from honspark.ml.evaluation import metrics
from honspark.ml.evaluation.comparison import compare_with_labels

COUNTS = ("true_neg", "true_pos", "false_neg", "false_pos", "other_page")


def build_rows(**criteria):
    """Each criterion has its `COUNTS` of sites."""
    kinds = [("not_met", "not_met", ""), ("met", "met", "a"), ("met", "not_met", ""), ("not_met", "met", "a")]
    labels, verdicts = [], []
    for criterion, counts in criteria.items():
        cells = [kind for kind, count in zip([*kinds, ("met", "met", "b")], counts, strict=True) for _ in range(count)]
        for site, (actual, said, url) in enumerate(cells):
            labels.append(SiteLabel(str(site), criterion, actual, "a"))
            verdicts.append({"site": str(site), "criterion": criterion, "verdict": said, "evidence_url": url})
    return {row["criterion"]: row for row in compare_with_labels(labels, verdicts).build_rows()}


@pytest.mark.parametrize(
    ("counts", "met", "precision", "recall"),
    [
        ((4, 1, 10, 2, 10), 21, 0.85, 0.52),  # authority, tfc
        ((3, 14, 10, 0, 0), 24, 1.00, 0.58),  # privacy, tfx
        ((8, 3, 3, 13, 0), 6, 0.19, 0.50),  # justifiability, tfx
        ((6, 0, 21, 0, 0), 21, 0.00, 0.00),  # date, tfx
    ],
)
def test_table_1_of_the_2015_paper_gives_its_table_2(counts, met, precision, recall):
    row = build_rows(date=counts)["date"]
    assert tuple(row[name] for name in COUNTS) == counts
    assert (row["sites"], row["met"]) == (27, met)
    assert (row["precision"], row["recall"]) == pytest.approx((precision, recall), abs=0.005)


def test_macro_is_the_mean_of_the_criteria_beside_the_always_met_baseline():
    rows = build_rows(privacy=(3, 4, 2, 1, 0), date=(5, 5, 0, 0, 0))
    assert rows["privacy"]["specificity"] == 0.75
    assert rows["macro"]["f1"] == pytest.approx((8 / 11 + 1) / 2, abs=1e-4)
    assert rows["macro"]["always_met_f1"] == pytest.approx((12 / 16 + 10 / 15) / 2, abs=1e-4)


def test_a_criterion_that_is_never_met_nor_found_stays_out_of_the_mean():
    rows = build_rows(privacy=(4, 0, 0, 0, 0), date=(2, 1, 1, 0, 0))
    assert (rows["privacy"]["f1"], rows["macro"]["f1"]) == (None, rows["date"]["f1"])


def test_the_interval_is_near_the_binomial_one_and_always_the_same():
    row = build_rows(date=(0, 320, 80, 0, 0))["date"]
    assert (row["recall_low"], row["recall_high"]) == pytest.approx((0.8 - 0.039, 0.8 + 0.039), abs=0.008)
    assert row == build_rows(date=(0, 320, 80, 0, 0))["date"]


def test_measures_agree_with_scikit_learn():
    actual, predicted = np.random.default_rng(0).random((2, 200)) < 0.4
    ours = [
        metrics.compute_metric(name, metrics.compute_confusion_counts(actual, predicted))
        for name in ("precision", "recall", "f1")
    ]
    assert ours == pytest.approx(precision_recall_fscore_support(actual, predicted, average="binary")[:3])


@pytest.mark.parametrize(
    ("url", "is_other"),
    [("http://www.a.example/santé/#top", False), ("https://a.example/sant%C3%A9", False), ("https://a.example/", True)],
)
def test_another_spelling_of_the_address_is_not_another_page(url, is_other):
    said = {"site": "a", "criterion": "date", "verdict": "met", "evidence_url": url}
    (cell,) = compare_with_labels([SiteLabel("a", "date", "met", "https://a.example/santé")], [said]).cells
    assert cell.is_on_other_page == is_other


def test_folds_are_even_and_ignore_the_order():
    sites = [f"{number}.example" for number in range(20)]
    assert assign_folds(sites) == assign_folds(sites[::-1] + sites)
    assert np.bincount(list(assign_folds(sites).values())).tolist() == [4] * 5


@pytest.mark.parametrize(
    "content",
    [
        "site,criterion,verdict\na.example,privacy,met\na.example,date,not_met\n",
        "Mine\n\nHost;Principle;Decision\nhttps://www.A.example/;Privacy policy;Yes\n;;\na.example;Date;Not met\n",
        "site,notes,Privacy,Date,Funding\na.example,looked twice,yes,no,\n",
    ],
)
def test_labels_in_either_layout(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    assert read_labels(tmp_path / "a.csv") == [
        SiteLabel("a.example", "privacy", "met"),
        SiteLabel("a.example", "date", "not_met"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("site,criterion,verdict\n", "has no verdicts"),
        ("site,criterion\na.example,date", "no column 'verdict'"),
        ("site,colour\na.example,red", "no column 'criterion'"),
        ("site,date,Date (attribution)\na.example,met,met", "two columns for date"),
        ("site,date\na.example,2025-01-01", "line 2: '2025-01-01' is not a verdict"),
        ("site,criterion,verdict\na.example,date,met\nwww.a.example,date,no", "line 3: .* met on line 2"),
    ],
)
def test_malformed_labels_are_rejected(tmp_path, content, cause):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UsageError, match=cause):
        read_labels(tmp_path / "a.csv")
