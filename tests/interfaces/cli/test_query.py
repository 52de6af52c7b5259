import csv
import io

import pytest

from honspark import Warehouse
from tests.support.commands import run_honspark
from tests.support.runs import write_observation


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_observation(Warehouse("warehouse"), "r", 0, {"a.example": ["privacy", "date"]})


def test_the_three_formats():
    statement = "SELECT site, missing, fetched_at, host FROM current_sites"
    assert run_honspark("query", statement, "--format", "JSON").json() == [
        {"site": "a.example", "missing": ["privacy", "date"], "fetched_at": "2026-01-01T00:00:00+00:00", "host": None}
    ]
    assert run_honspark("query", statement, "--format", "csv").out.splitlines() == [
        "site,missing,fetched_at,host",
        'a.example,"privacy, date",2026-01-01T00:00:00+00:00,',
    ]
    assert "a.example   privacy, date" in run_honspark("query", statement).out


def test_csv_holds_no_formula():
    cells = ["=1+1", "+1", "-1+A1", "@SUM(A1)", " \t=1", "-1", "a,=1", "é"]
    result = run_honspark("query", f"""SELECT unnest(['{"', '".join(cells)}']) AS "=x", -1.5 AS n""", "--format", "csv")
    header, *rows = csv.reader(io.StringIO(result.out))
    assert header == ["'=x", "n"]
    assert rows == [[f"'{cell}", "-1.5"] for cell in cells[:5]] + [[cell, "-1.5"] for cell in cells[5:]]


def test_json_stays_valid_whatever_the_types():
    statement = (
        "SELECT 'nan'::double AS a, 1 AS a, sum(-2) AS b, 1.50 AS c, {k: [DATE '2026-01-02']} AS d, INTERVAL 1 DAY AS e"
    )
    (row,) = run_honspark("query", statement, "--format", "json").json()
    assert row == {"a": None, "a_2": 1, "b": -2, "c": 1.5, "d": {"k": ["2026-01-02"]}, "e": row["e"]}
    assert isinstance(row["b"], int)
    assert row["e"] == "1 day, 0:00:00"
    assert run_honspark("query", "FROM errors", "--format", "json").json() == []


def test_a_table_says_when_it_stops_and_csv_does_not_stop(monkeypatch):
    monkeypatch.setattr("honspark.interfaces.cli.commands.query._MAX_TABLE_ROWS", 10)
    assert "first 10 rows" in run_honspark("query", "FROM range(11)").err
    assert run_honspark("query", "FROM range(10)").err == ""
    assert run_honspark("query", "FROM range(25000)", "--format", "csv").out.count("\n") == 25_001


def test_without_sql_it_lists_what_there_is():
    assert {"current_sites", "history", "compliance", "runs"} <= set(run_honspark("query").out.split())


def test_sql_from_a_file_saved_on_windows(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\ufeff-- Sites\r\nSELECT count(*) AS n FROM Sites;\r\n"))
    assert run_honspark("query", "-", "--format", "json").json() == [{"n": 1}]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["SELEC 1"], 2, "syntax error"),
        (["FROM site"], 2, "lists the tables"),
        (["SELECT trusts FROM sites"], 2, "DESCRIBE"),
        ([""], 2, "Give one SELECT"),
        (["FROM sites", "--warehouse", "mistyped"], 1, "no results in"),
    ],
)
def test_a_usage_error_gets_one_line(arguments, status, message):
    result = run_honspark("query", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert message in result.err


def test_a_query_in_a_file_as_notepad_saves_it(tmp_path):
    (tmp_path / "my query.SQL").write_bytes("\ufeff-- é\r\nSELECT site FROM sites;\r\n".encode())
    assert run_honspark("query", "my query.SQL", "--format", "json").json() == [{"site": "a.example"}]
    assert "absent.sql: No such file" in run_honspark("query", "absent.sql").err


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("SELECT references FROM page_scores", 'double quotes: "references"'),
        ('FROM sites WHERE site = "a.example"', "single quotes"),
        ("FROM '/my/labels.csv'", "file of your own"),
    ],
)
def test_common_errors_are_explained(statement, advice):
    result = run_honspark("query", statement)
    assert (result.status, advice in result.err) == (2, True)
