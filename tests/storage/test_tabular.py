import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.errors import UsageError
from honspark.storage.tabular import InputColumn, read_sheets, read_table
from tests.support.workbooks import build_workbook

COLUMNS = [InputColumn("site", ("web site",)), InputColumn("critere"), InputColumn("note", required=False)]


@pytest.fixture
def write_file(tmp_path):
    def write(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        "site,critere\na.example,données\n",
        "\ufeffSite;Critère\r\na.example;données\r\n;\r\n",
        "WEB_SITE\tcritere\ra.example\tdonnées".encode("utf-16"),
        'Our list, 2024\n\nsep=;\nx;critere ; site\n1,5; "données";a.example \n'.encode("cp1252"),
        "site|critere\nsite|critere\na.example|données",
        build_workbook([["Read me"]], [[], ["Our list"], ["", "site", "critere"], ["", "a.example", "données"]]),
    ],
    ids=["plain", "semicolons", "utf-16", "title", "joined", "xlsx"],
)
def test_every_file_format_gives_the_same_table(write_file, content):
    [row] = read_table(write_file(content), COLUMNS)
    assert (row["site"], row["critere"], row["note"]) == ("a.example", "données", "")


def test_rows_have_their_line_number_and_keep_other_columns(write_file):
    table = read_table(write_file('Title\n\nSite,critere,Rater 1\na,"two\nlines",x\n\nb,c\n'), COLUMNS)
    assert table.header == ["site", "critere", "Rater 1"]
    assert [(row.line, row["Rater 1"]) for row in table] == [(4, "x"), (7, "")]
    assert str(table.rows[1].create_error("no.")).endswith("table, line 7: no.")


def test_numbers_in_a_workbook_read_as_typed(write_file):
    assert read_sheets(write_file(build_workbook([[], [1, 0.5]])))[0].rows == [(2, ["1", "0.5"])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("site,verdict\na,b", "no column 'critere', only: site, verdict"),
        ("site,critere,Site\na,b,c", "two columns named 'site'"),
        ("site,critere\na,b\nc,d,e\nf,g", "line 3: it has 3 cells"),
        ('site,critere\na,"b\nc,d\n', "line 2: a cell never ends"),
        (b"PK\x03\x04 not a workbook", "not a readable spreadsheet"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x00", "not a table"),
    ],
)
def test_errors_name_the_cause(write_file, content, message):
    with pytest.raises(UsageError, match=message):
        read_table(write_file(content), COLUMNS)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('ab,;|"\n\t ').map(lambda text: f"x{text}x")] * 2), max_size=6),
    st.sampled_from(",;\t|"),
)
def test_reads_back_whatever_was_written(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("site", "critere"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert [(row["site"], row["critere"]) for row in read_table(path, COLUMNS)] == rows
