from pathlib import Path

import pyarrow.parquet as pq
import pytest

from honspark import UsageError
from honspark.core.schemas import list_table_names, load_views
from tests.support.runs import get_test_date, write_observation


def query_tuples(warehouse, statement):
    return [tuple(row.values()) for row in warehouse.rows(statement)]


def add_review(warehouse, on_day, criterion, verdict, model_verdict):
    decision = {"site": "a", "criterion": criterion, "verdict": verdict, "model_verdict": model_verdict}
    warehouse.append_rows(
        "reviews", [decision | {"reviewer": "r", "reviewed_at": get_test_date(on_day), "model_text": "Proof"}]
    )


def test_every_table_and_view_answers_before_it_has_rows(warehouse):
    with warehouse.connect() as connection:
        assert [
            name for name in [*list_table_names(), *load_views()] if connection.sql(f"FROM {name}").fetchall()
        ] == []


def test_the_current_state_is_the_latest_capture_and_not_the_latest_run(warehouse):
    write_observation(warehouse, "recent", 5, {"a": ["funding"]})
    write_observation(warehouse, "backfill", 1, {"a": ["privacy"], "b": []})
    assert query_tuples(warehouse, "SELECT site, missing, run_id FROM current_sites ORDER BY site") == [
        ("a", ["funding"], "recent"),
        ("b", [], "backfill"),
    ]


def test_neither_a_sample_nor_a_failure_displaces_a_crawl(warehouse):
    write_observation(warehouse, "crawl", 1, {"a": ["funding"]})
    write_observation(warehouse, "sample", 2, {"a": []}, coverage="sampled")
    write_observation(warehouse, "down", 3, {"a": None}, coverage="unreachable")
    assert query_tuples(warehouse, "SELECT run_id, trust, last_coverage FROM current_sites") == [
        ("crawl", 89, "unreachable")
    ]


def test_history_skips_unknown_verdicts(warehouse, any_file_size):
    for number, missing in enumerate([[], None, ["privacy"], ["privacy"]]):
        write_observation(warehouse, f"r{number}", number, {"a": missing})
    statement = "SELECT verdict, previous_verdict, changed FROM history WHERE criterion = 'privacy' ORDER BY fetched_at"
    assert query_tuples(warehouse, statement) == [
        ("met", None, False),
        ("unknown", None, False),
        ("not_met", "met", True),
        ("not_met", "not_met", False),
    ]


def test_compliance_leaves_unknown_out_of_the_share(warehouse):
    write_observation(warehouse, "r", 1, {"a": [], "b": ["date"], "c": ["date"], "d": ["date"], "e": None})
    statement = "SELECT sites, met, not_met, unknown, met_share FROM compliance WHERE criterion = 'date'"
    assert query_tuples(warehouse, statement) == [(5, 1, 3, 1, 0.25)]


def test_samples_give_compliance_a_lower_bound_and_no_share(warehouse):
    write_observation(warehouse, "r", 1, {"a": [], "b": None}, coverage="sampled")
    statement = "SELECT met_share, min_met_share, max_met_share FROM compliance WHERE criterion = 'date'"
    assert query_tuples(warehouse, statement) == [(None, 0.5, 1)]
    write_observation(warehouse, "crawl", 1, {"c": [], "d": ["date"]})
    assert query_tuples(warehouse, statement) == [(0.5, 0.5, 0.75)]


def test_a_review_takes_precedence_until_it_is_withdrawn(warehouse):
    write_observation(warehouse, "r", 1, {"a": ["funding", "privacy"]})
    add_review(warehouse, 2, "funding", "met", "not_met")
    assert query_tuples(warehouse, "SELECT trust, missing, unknown, reviewed FROM current_sites") == [
        (89, ["privacy"], [], 1)
    ]
    add_review(warehouse, 3, "funding", None, "not_met")
    assert query_tuples(warehouse, "SELECT trust, reviewed FROM current_sites") == [(78, 0)]


def test_an_old_review_cannot_hide_a_loss(warehouse):
    write_observation(warehouse, "before", 1, {"a": []})
    add_review(warehouse, 2, "privacy", "met", "met")
    write_observation(warehouse, "after", 3, {"a": ["privacy"]})
    statement = "SELECT verdict, reviewed FROM current_verdicts WHERE criterion = 'privacy'"
    assert query_tuples(warehouse, statement) == [("not_met", False)]


def test_a_column_that_older_files_lack_is_null(warehouse, any_file_size):
    write_observation(warehouse, "r", 1, {"a": []})
    (file,) = Path(warehouse.location).glob("sites/run_id=r/*")
    pq.write_table(pq.ParquetFile(file).read().drop_columns("language"), file)
    write_observation(warehouse, "newer", 2, {"b": []})
    assert query_tuples(warehouse, "SELECT site, language FROM sites ORDER BY site") == [("a", None), ("b", "en")]


@pytest.mark.parametrize(
    "statement",
    [
        "DROP VIEW sites",
        "SELECT 1; SELECT 2",
        "COPY (SELECT 1) TO '{directory}/out.csv'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{directory}/out.csv'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'warehouse://out.csv'",
        "FROM read_text('{directory}/private.txt')",
        "SET enable_external_access = true",
    ],
)
def test_a_query_neither_writes_nor_reads_elsewhere(warehouse, tmp_path, statement):
    write_observation(warehouse, "r", 1, {"a": []})
    (tmp_path / "private.txt").write_text("private")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UsageError, match="only reads"):
        warehouse.query(statement.format(directory=tmp_path))
    assert set(tmp_path.rglob("*")) == before
