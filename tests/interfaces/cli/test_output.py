import csv
import io
import json
import random
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from rich.cells import cell_len

from honspark.interfaces.cli.output import print_rows


@pytest.fixture
def capture_output(monkeypatch):
    """Prints to a pipe or, given `columns`, to a terminal of that width, and gives the bytes."""

    def run(rows, output="table", columns=None, encoding="utf-8", names=None):
        stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="")
        stream.isatty = lambda: columns is not None
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", str(columns))
            patch.setattr(sys, "stdout", stream)
            print_rows(iter(rows), names or list(rows[0]), output)
        return stream.detach().getvalue()

    return run


def test_a_table_aligns_numbers_right_and_has_no_trailing_blanks(capture_output):
    rows = [{"site": "日本.example", "n": 5, "missing": ["date", "funding"]}, {"site": "b", "n": 120, "missing": None}]
    assert capture_output(rows).decode().splitlines() == [
        " site             n   missing",
        "─" * 36,
        " 日本.example     5   date, funding",
        " b              120",
    ]


def test_a_table_shortens_numbers_and_times_without_making_them_zero(capture_output):
    row = {"a": 0.123456, "b": 0.00001234, "c": datetime(2026, 1, 2, 3, 4, 5, 678, UTC)}
    assert capture_output([row]).decode().split()[-3:] == ["0.123", "1.23e-05", "2026-01-02T03:04:05+00:00"]


def test_a_pipe_gets_each_row_on_one_line(capture_output):
    assert len(capture_output([{"text": "word " * 5000}]).splitlines()) == 3


def test_a_terminal_wraps_the_widest_column_only(capture_output):
    lines = capture_output([{"site": "clinic.example", "text": "word " * 16}], columns=60).decode().splitlines()
    assert lines[2:] == [" clinic.example   " + " ".join(["word"] * 8), " " * 18 + " ".join(["word"] * 8)]


def test_too_many_columns_become_a_list_for_each_row(capture_output):
    row = {f"column{number}": f"value{number}" for number in range(10)}
    lines = capture_output([row, row], columns=60).decode().splitlines()
    assert [line.split() for line in lines] == [["─" * 60], *map(list, row.items())] * 2


@pytest.mark.parametrize("seed", range(40))
def test_any_table_fits_the_terminal_and_loses_nothing(capture_output, seed):
    rng = random.Random(seed)
    names, width = [f"c{number}" for number in range(rng.randint(1, 9))], rng.randint(20, 120)
    rows = [{name: "".join(rng.choices("xxx語 \n", k=rng.choice((0, 3, 90)))) for name in names} for _ in range(3)]
    text, source_text = capture_output(rows, columns=width).decode(), json.dumps(rows, ensure_ascii=False)
    assert max(map(cell_len, text.splitlines())) <= width
    assert [text.count(character) for character in "x語"] == [source_text.count(character) for character in "x語"]


@pytest.mark.parametrize(("output", "expected"), [("table", " a\n───\n"), ("csv", "a\n"), ("json", "[\n]\n")])
def test_no_rows(capture_output, output, expected):
    assert capture_output([], output, columns=60, names=["a"]).decode() == expected


def test_json_is_strict_and_keeps_types(capture_output):
    row = {"nan": float("nan"), "whole": Decimal(3), "part": Decimal("0.5"), "day": date(2026, 1, 2), "list": [{1: 2}]}
    expected = {"nan": None, "whole": 3, "part": 0.5, "day": "2026-01-02", "list": [{"1": 2}]}
    assert json.loads(capture_output([row], "json")) == [expected]


def test_csv_holds_no_formula_and_is_utf8_in_any_locale(capture_output):
    row = {"=name": "=1+1", "spaced": " @x", "number": -1, "text": "“語”, b"}
    assert list(csv.reader(io.StringIO(capture_output([row], "csv", encoding="cp1252").decode()))) == [
        ["'=name", "spaced", "number", "text"],
        ["'=1+1", "' @x", "-1", "“語”, b"],
    ]


@pytest.mark.parametrize("output", ["table", "csv", "json"])
def test_text_cannot_control_the_terminal(capture_output, output):
    text = capture_output([{"a\x1b": "[bold]:smile:\x1b[2J\u202e"}], output).decode()
    assert "[bold]:smile:" in text
    assert not {"\x1b", "\u202e"} & set(text)
