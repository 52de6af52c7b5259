"""Labels, extracts and ratings that span several sheets or mark skipped values."""

import pytest

from honspark.errors import UsageError
from honspark.ml.datasets.extracts import read_extracts
from honspark.ml.datasets.labels import read_labels
from honspark.ml.datasets.ratings import read_ratings
from tests.support.workbooks import build_workbook

LABELS = [["site", "criterion", "verdict"], ["a.example", "privacy", "met"]]
EXTRACTS = [["criterion", "text", "evidence"], ["funding", "Readers pay.", "true"]]
RATINGS = [["site", "ana", "ben"], ["a.example", "met", "not_met"]]


@pytest.fixture
def write_file(tmp_path):
    def write_content(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


def test_labels_are_read_from_every_sheet_in_either_layout(write_file, caplog):
    reordered = [["Title"], ["Verdict", "Website", "Criterion"], ["no", "b.example", "date"]]
    wide = [["site", "funding"], ["c.example", "yes"]]
    languages = [["site", "language"], ["a.example", "en"]]
    labels = read_labels(write_file(build_workbook(LABELS, reordered, wide, languages, [["Read me"]])))
    assert [(label.site, label.criterion, label.verdict) for label in labels] == [
        ("a.example", "privacy", "met"),
        ("b.example", "date", "not_met"),
        ("c.example", "funding", "met"),
    ]
    stderr = caplog.text
    assert "sheet 'Sheet4': skipped" in stderr
    assert "sheet 'Sheet5': skipped" in stderr


def test_extracts_are_read_from_every_sheet(write_file):
    extracts = read_extracts(
        write_file(build_workbook(EXTRACTS, [["text", "label", "criterion"], ["Donate!", 0, "funding"]]))
    )
    assert [(extract.text, extract.evidence) for extract in extracts] == [("Readers pay.", True), ("Donate!", False)]


def test_ratings_are_read_from_every_sheet(write_file):
    second = [["site", "ben", "cy"], ["b.example", "met", "met"]]
    ratings = read_ratings(write_file(build_workbook(RATINGS, second, [["site", "title"], ["a.example", "A clinic"]])))
    assert ratings.raters == ["ana", "ben", "cy"]
    assert ratings.counts == {("a.example", ""): {"met": 1, "not_met": 1}, ("b.example", ""): {"met": 2}}


def test_a_repeated_header_may_reorder_the_columns(write_file):
    path = write_file("site,ana,ben\na.example,met,no\nSite,Ben,Ana\nb.example,met,no\n")
    assert read_ratings(path, ["ana"]).counts == {("a.example", ""): {"met": 1}, ("b.example", ""): {"not_met": 1}}


@pytest.mark.parametrize("marker", ["-", "–", "--", "?", "#N/A", "#NV", "#REF!", "NaN", "Skipped"])
@pytest.mark.parametrize(
    "template",
    [
        "site,ana,ben,cy\na.example,met,no,{0}\nb.example,{0},met,no",
        "site,expert,ben,cy\na.example,met,no,{0}\nb.example,{0},met,no",
        "site,rater,verdict\na.example,ana,met\na.example,ben,no\na.example,cy,{0}\n"
        "b.example,ana,{0}\nb.example,ben,no\nb.example,cy,met",
    ],
    ids=["wide", "column named expert", "long"],
)
def test_a_skipped_rating_is_not_a_category(write_file, caplog, template, marker):
    tallies = read_ratings(write_file(template.format(marker))).counts
    assert list(tallies.values()) == [{"met": 1, "not_met": 1}] * 2
    assert f"read as skipped ratings: {marker!r} (2)" in caplog.text


@pytest.mark.parametrize(
    ("content", "counts", "expected"),
    [
        ("item,ana,ben,cy\n1,+,-,+\n2,-,-,-", False, {"+": 2, "-": 1}),
        ("item,good,bad\n1,3,-", True, {"good": 3}),
        ("item,criterion,ana,ben\n1,justifiability,n/a,N/A", False, {"not_applicable": 2}),
    ],
)
def test_context_resolves_a_marker(write_file, content, counts, expected):
    assert next(iter(read_ratings(write_file(content), counts=counts).counts.values())) == expected


@pytest.mark.parametrize(
    ("read_file", "content", "message"),
    [
        (
            read_labels,
            build_workbook(LABELS, [["b.example", "privacy", "met"]]),
            "sheet 'Sheet2' has rows like .* header",
        ),
        (read_labels, build_workbook(LABELS, [LABELS[0], ["a.example", "privacy", "no"]]), "on sheet 'Sheet1', line 2"),
        (read_labels, "site,criterion,label,decision\na.example,date,met,no", "'label' and 'decision'"),
        (read_extracts, build_workbook(EXTRACTS, [["criterion", "text"], ["date", "2020"]]), "'Sheet2' has no column"),
        (read_ratings, build_workbook(*[[RATINGS[0], ["a", 1, 1]]] * 2), "sheet 'Sheet2', line 2: ana also rated"),
        (read_ratings, "item,ana,ben\n1,x,-\n2,x,x", "line 2: '-' under ben can mean skipped or the opposite"),
        (read_ratings, "item,ana,ben\n1,2,3\n2,NA,2", "line 3: 'NA' under ana can mean skipped or not applicable"),
        (read_ratings, "item,ana,ben\n#N/A,met,met", "line 2: the site or item is missing"),
    ],
    ids=["no header", "conflict", "two aliases", "missing column", "repeated item", "dash", "NA", "no item"],
)
def test_an_ambiguous_file_is_rejected_with_the_cause(write_file, read_file, content, message):
    with pytest.raises(UsageError, match=message):
        read_file(write_file(content))
