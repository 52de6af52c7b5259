import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.errors import UsageError
from honspark.ml.datasets.extracts import MAX_EXTRACT_LENGTH, Extract, drop_contradictions, read_extracts
from tests.support.workbooks import build_workbook

TEXT = "Financé par des dons, sans publicité."
LINE = json.dumps({"criterion": "funding", "text": TEXT, "evidence": True, "site": "a.example"}, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", f"{LINE}\n".encode()),
        ("a.JSONL", f"\r\n{LINE}\r\n\r\n".encode("utf-8-sig")),
        ("a.json", json.dumps([json.loads(LINE)], indent=2).encode()),
        ("a.ndjson", LINE.encode("utf-16")),
        ("a.csv", f'criterion,text,evidence,site\nfunding,"{TEXT}",true,a.example\n'.encode()),
        ("a.csv", f"Mine\n;;\nWebsite;Principle;Label;Quote\nwww.A.example;Funding;VRAI;{TEXT}\n".encode()),
        (
            "a.xlsx",
            build_workbook([["criterion", "text", "evidence", "site"], ["Financial disclosure", TEXT, 1, "a.example"]]),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_extracts_are_read_in_each_file_format(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_extracts(tmp_path / name) == [Extract("funding", TEXT, True, "a.example")]


def test_the_site_follows_from_the_url(tmp_path):
    (tmp_path / "a.csv").write_text("criterion,text,evidence,url,lang\ndate,Today,no,https://www.a.example/b/c/,fr-CH")
    (extract,) = read_extracts(tmp_path / "a.csv")
    assert (extract.site, extract.language, extract.evidence) == ("a.example", "fr", False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-5], "it is not JSON"),
        ('{"a":' * 100_000, "it is not JSON"),
        ('["funding", "We pay", true]', "it is not a JSON object"),
        (LINE.replace('"evidence"', '"proof"'), "it has no 'evidence'"),
        (LINE.replace("funding", "fundng"), "'fundng' is not a criterion"),
        (LINE.replace("true", '"perhaps"'), "evidence is 'perhaps'"),
        (LINE.replace("true", "null"), "evidence is an empty value"),
        (LINE.replace('"funding"', '["funding", "advertising"]'), "criterion holds several values"),
        (LINE.replace(TEXT, " "), "the text is missing"),
        (LINE.replace(TEXT, "x" * (MAX_EXTRACT_LENGTH + 1)), "the text has over 100,000 characters"),
    ],
    ids=range(10),
)
def test_a_malformed_line_is_rejected_with_its_number(tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_text(f"{LINE}\n\n{line}\n", encoding="utf-8")
    with pytest.raises(UsageError, match=f"a.jsonl, line 3: {cause}"):
        read_extracts(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b"", "holds no extracts"),
        ("a.jsonl", LINE.encode("latin-1"), "line 1: it is not UTF-8"),
        ("a.jsonl", None, "Cannot read"),
        ("a.csv", b"criterion,text\ndate,Today", "no column 'evidence'"),
        ("a.csv", b"criterion,evidence,text\ndate,true,March 4, 2025", "line 2: it has 4 cells"),
    ],
)
def test_a_malformed_file_is_rejected_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_extracts(tmp_path / name)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=st.text('aé,;|"\t\n\\\u2028 ', max_size=30).map("x{}x".format), evidence=st.booleans())
def test_csv_and_json_lines_give_the_same_extract(tmp_path_factory, text, evidence):
    directory, row = tmp_path_factory.mktemp("extracts"), {"criterion": "date", "text": text, "evidence": evidence}
    (directory / "a.jsonl").write_text(json.dumps(row, ensure_ascii=False), encoding="utf-8")
    with (directory / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([row, row.values()])
    expected = [Extract("date", " ".join(text.split()), evidence)]
    assert read_extracts(directory / "a.csv") == read_extracts(directory / "a.jsonl") == expected


def test_the_last_label_of_a_text_takes_precedence():
    yes, other, no = Extract("date", "a", True), Extract("contact", "a", True), Extract("date", "a", False)
    assert drop_contradictions([yes, other, no]) == [other, no]
