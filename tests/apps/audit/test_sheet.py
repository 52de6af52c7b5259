import csv

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from honspark.apps.audit.sheet import read_sheet
from honspark.errors import UsageError
from tests.support.workbooks import build_workbook

A, B = "https://a.example/one?x=1&y=2", "https://b.example/my file.pdf"


def read_content(tmp_path, content, **options):
    (tmp_path / "sheet").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sheet(tmp_path / "sheet", **options)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (f"{A}\n\n# a comment\n{B}\n{A}\n", ["url"]),
        (f"1\t{A}\n2\t{B}\n3\t{A}\n", ["column_1", "url"]),
        (
            f"Website;Result;note;note\na.example;{A};;x\nb.example;{B};;\na.example;{A};;\n",
            ["Website", "Result", "note", "note_2"],
        ),
        (f"Rang\tAdresse\r\n1\t{A}\r\n2\t{B}\r\n3\t{A}\r\n".encode("utf-16"), ["Rang", "Adresse"]),
        (build_workbook([["My search"], ["Rank", "URL"], [1, A], [2, B], [3, A]]), ["Rank", "URL"]),
        (build_workbook([["URL"], [A], [B]], [["URL"], [A]], sheet_names=["First", "Second"]), ["sheet", "URL"]),
    ],
    ids=["text", "no header", "site and page", "utf-16", "title", "two sheets"],
)
def test_sheets_are_read_in_each_layout(tmp_path, content, columns):
    sheet = read_content(tmp_path, content)
    assert (sheet.columns, [row.address for row in sheet.rows]) == (columns, [A, B, A])
    assert [row.page.site for row in sheet.rows] == ["a.example", "b.example", "a.example"]


def test_a_row_without_an_address_is_kept_even_if_it_is_the_first(tmp_path):
    sheet = read_content(tmp_path, "rank,result\n1,advertisement\n2,a.example/x\n3,\n4,b.example/y\n")
    assert [(row.cells["rank"], bool(row.page)) for row in sheet.rows] == [
        ("1", False),
        ("2", True),
        ("3", False),
        ("4", True),
    ]


def test_the_address_column_can_be_named(tmp_path):
    sheet = read_content(tmp_path, "url,Copy\na.example/x,b.example/y\n", address_column="copy")
    assert sheet.rows[0].address == "b.example/y"


def test_a_file_without_addresses_is_refused(tmp_path):
    with pytest.raises(UsageError, match="lists no sites"):
        read_content(tmp_path, "rank,title\n1,Asthma\n")


@settings(max_examples=40)
@example(notes=[";\n;="], separator=",")
@given(st.lists(st.text('ab ,;"é\n=', max_size=8).map(str.strip), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_cells_survive_any_separator(tmp_path_factory, notes, separator):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [["url", "note"], *(["https://a.example/x", note] for note in notes)]
        )
    assert [row.cells["note"] for row in read_sheet(path).rows] == notes
