import pytest

from honspark.ml.evaluation.agreement import interpret_kappa
from tests.support.commands import run_honspark

# The worked example of Wikipedia's article on Fleiss' kappa: 14 raters put 10 subjects in 5 categories.
# Its observed agreement is 0.378 and its kappa 0.210.
WORKED_EXAMPLE = [
    [0, 0, 0, 0, 14],
    [0, 2, 6, 4, 2],
    [0, 0, 3, 5, 6],
    [0, 3, 9, 2, 0],
    [2, 2, 8, 1, 1],
    [7, 7, 0, 0, 0],
    [3, 2, 6, 3, 0],
    [2, 5, 3, 2, 2],
    [6, 5, 2, 1, 0],
    [0, 2, 2, 3, 7],
]
BY_RATER = [[kind for kind, raters in enumerate(row, 1) for _ in range(raters)] for row in WORKED_EXAMPLE]


def format_csv(header, rows):
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


COUNTED = format_csv(["subject", 1, 2, 3, 4, 5], [[item, *row] for item, row in enumerate(WORKED_EXAMPLE)])
WIDE = format_csv(["item", *(f"r{rater}" for rater in range(14))], [[item, *row] for item, row in enumerate(BY_RATER)])
LONG = format_csv(
    ["item", "rater", "score"], [[i, *rated] for i, row in enumerate(BY_RATER) for rated in enumerate(row)]
)


@pytest.fixture
def run_agreement(tmp_path):
    def run(content, *options):
        (tmp_path / "ratings.csv").write_text(content)
        return run_honspark("agreement", tmp_path / "ratings.csv", "--format=json", *options)

    return run


@pytest.mark.parametrize("arguments", [(COUNTED, "--counts"), (WIDE,), (LONG,)], ids=["counts", "wide", "long"])
def test_the_published_worked_example(run_agreement, arguments):
    (row,) = run_agreement(*arguments).json()
    assert (row["items"], row["ratings"], row["interpretation"]) == (10, 140, "fair")
    assert (round(row["percent_agreement"], 1), round(row["kappa"], 3)) == (37.8, 0.210)
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"]


def test_complementarity_in_table_5_of_the_2015_paper(run_agreement):
    """Three raters on 36 sites agree 79.63% with a kappa of -0.113 if one of them dissents on eleven."""
    rows = [[site, "met", "met", "met" if site >= 11 else "not_met"] for site in range(36)]
    (row,) = run_agreement(format_csv(["site", "a", "b", "c"], rows)).json()
    assert (row["percent_agreement"], round(row["kappa"], 3), row["interpretation"]) == (79.63, -0.113, "poor")


@pytest.mark.parametrize(
    ("kappa", "word"), [(0, "slight"), (0.463, "moderate"), (0.614, "substantial"), (0.9, "almost perfect")]
)
def test_the_labels_of_landis_and_koch(kappa, word):
    assert interpret_kappa(kappa) == word


@pytest.mark.parametrize(
    "content",
    [
        "site,criterion,rater,verdict\na.org,date,A,met\nwww.a.org,Date,B,Yes\nb.org,date,A,no\nb.org,date,b,met",
        "site,reviewer,date\na.org,A,met\na.org,B,met\nb.org,A,not_met\nb.org,B,met",
        "Round 1\n\nSite;Criterion;Ann;Bo;Notes\na.org;date;1;TRUE;easy\n;;;;\nb.org;date;0;1.0;hard",
        "site,criterion,rater,rating\na,date,Zoé,sûr\na,date,Bo,SU\u0302R\nb,date,Zoe\u0301,no\nb,date,Bo,sûr",
        "site,criterion,expert,model\na.org,date,met,met\nb.org,date,not_met,met",
    ],
)
def test_layouts_and_spellings_give_one_result(run_agreement, content):
    (row,) = run_agreement(content).json()
    assert (row["criterion"], row["percent_agreement"], row["kappa"]) == ("date", 50, -0.3333)


def test_gaps_are_allowed_and_a_single_rating_is_named(run_agreement):
    result = run_agreement(
        "site,criterion,a,b,c\nx,date,met,met,\ny,date,no,no,no\nz,date,met,,\nx,privacy,met,met,met"
    )
    assert [(row["criterion"], row["items"], row["kappa"]) for row in result.json()] == [
        ("privacy", 1, None),
        ("date", 2, 1),
        ("all", 3, 1),
    ]
    assert "fewer than two ratings (1): z date" in result.err


def test_chosen_raters_alone(run_agreement):
    content = "site,title,a,b,c\nx,Heart,met,met,no\ny,Skin,no,no,met"
    assert run_agreement(content, "--rater=a", "--rater=B").json()[0]["kappa"] == 1
    assert "No ratings are by 'd'" in run_agreement(content, "--rater=a", "--rater=d").err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (COUNTED, "add --counts"),
        ("site,title,a,b\nx,Heart,met,met\ny,Skin,no,met", "Column 'title'"),
        ("site,criterion,verdict\nx,date,met", "names no raters"),
        ("site,rater,verdict\nx,A,met\nx,A,no", "line 3: A rated x otherwise on line 2"),
        ("site,a,b\nx,met,met\ny,not met,not mett", "line 3: 'not mett' looks like a typo for not_met"),
        ("site,rater,verdict\nx,,met", "line 2: the rater is missing"),
        ("site,rater,verdict\nx,A,met\ny,B,met", "Nothing has two ratings"),
    ],
    ids=range(7),
)
def test_what_could_be_misread_is_rejected(run_agreement, content, cause):
    status, out, err = run_agreement(content)
    assert (status, out) == (2, "")
    assert cause in err
