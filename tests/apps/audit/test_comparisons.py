import pytest

from tests.support.commands import run_honspark

RATINGS = """\
url,authorship,currency
http://www.guide.example/inhalers.html,yes,yes
guide.example/colds.html,no,yes
https://short.example/a1,no,no
"""


@pytest.mark.parametrize("source", ["audit", "archive"])
def test_evaluate_takes_two_pages_of_one_directory(study, tmp_path, source):
    (tmp_path / "labels.csv").write_text(RATINGS)
    options = (
        ["--warehouse", study.warehouse] if source == "audit" else ["--archive", study.audit.report.parent / "captures"]
    )
    authorship, currency, _ = run_honspark("evaluate", tmp_path / "labels.csv", *options, "--format", "json").json()
    assert (authorship["criterion"], authorship["sites"], authorship["kappa"]) == ("authorship", 3, 1)
    assert (currency["false_neg"], currency["kappa"]) == (1, 0.4)


def test_agreement_compares_one_rater_with_the_model(study, tmp_path):
    lines = zip(RATINGS.splitlines(), ["JAMA total", 4, 2, 0], strict=True)
    (tmp_path / "ratings.csv").write_text("\n".join(f"{line},{total}" for line, total in lines))
    result = run_honspark(
        "agreement", tmp_path / "ratings.csv", "--with-model", "--warehouse", study.warehouse, "--format", "json"
    )
    rows = {row["criterion"]: row for row in result.json()}
    assert (rows["authorship"]["cohen_kappa"], rows["currency"]["cohen_kappa"]) == (1, 0.4)
    assert rows["jama_total"]["icc"] == 0.96  # 4, 2, 0 against 4, 1, 0


def test_evaluate_sends_scales_to_agreement(study, tmp_path):
    (tmp_path / "labels.csv").write_text("url,currency\nguide.example/colds.html,4\n")
    result = run_honspark("evaluate", tmp_path / "labels.csv", "--warehouse", study.warehouse)
    assert result.status == 2 and "line 2" in result.err and "honspark agreement" in result.err
