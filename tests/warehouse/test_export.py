"""Reading the results without honspark: from an export, and from the warehouse's own files."""

from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import honspark
from honspark.core.schemas import load_views, sort_views
from honspark.storage.store import Store
from honspark.warehouse import export
from tests.support.commands import run_honspark
from tests.support.documents import extract_code_blocks
from tests.support.file_servers import start_s3_server
from tests.support.runs import write_observation
from tests.support.sparks import create_sql_session


@pytest.fixture(autouse=True)
def write_first_run(warehouse):
    candidate = {"site": "a", "rank": 1, "evidence": [{"criterion": "date", "url": "u", "text": "t"}]}
    write_observation(warehouse, "2026", 1, {"a": ["privacy"]}, command="screen", candidates=[candidate])


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_every_view_is_exported_with_its_schema(warehouse, tmp_path):
    result = run_honspark("export", tmp_path / "out", "--warehouse", warehouse.location, "--format", "json")
    assert [row["view"] for row in result.json()] == list(load_views())
    with warehouse.connect() as connection:
        for view in load_views():
            expected, exported = connection.sql(f"FROM {view}").to_arrow_table(), pq.read_table(tmp_path / "out" / view)
            assert exported.schema.names == expected.schema.names
            assert sorted(map(str, exported.to_pylist())) == sorted(map(str, expected.to_pylist()))
    trino = (tmp_path / "out/trino.sql").read_text()
    assert '"evidence" ARRAY(ROW("criterion" VARCHAR, "url" VARCHAR, "text" VARCHAR))' in trino
    assert trino.count("CREATE TABLE") == len(load_views())


def test_a_failed_export_leaves_the_previous_one(warehouse, tmp_path, monkeypatch):
    honspark.export(tmp_path / "out", warehouse=warehouse.location)
    expected = read_files(tmp_path / "out")
    write_observation(warehouse, "later", 2, {"b": []})
    write_batches = export._write_batches

    def fail_at_history(target, name, batches):
        if name.endswith("/history/data.parquet"):
            raise OSError("No space left on device")
        return write_batches(target, name, batches)

    monkeypatch.setattr(export, "_write_batches", fail_at_history)
    assert run_honspark("export", tmp_path / "out", "--warehouse", warehouse.location).status == 1
    assert read_files(tmp_path / "out") == expected


def test_export_to_s3(warehouse, tmp_path, monkeypatch):
    with start_s3_server(monkeypatch) as server:
        server.upload(tmp_path / "nothing", "exports")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        honspark.export("s3://exports/out", warehouse=warehouse.location)
        store = Store.from_location("s3://exports")
        snapshot = store.read("out/_LATEST").decode()
        assert len(store.list_files(f"out/{snapshot}")) == len(load_views()) + 3
        assert pq.read_table(store.open("out/current_sites/data.parquet"))["site"].to_pylist() == ["a"]
        assert b"LOCATION 's3a://exports/out/history'" in store.read("out/spark.sql")


@pytest.mark.spark
@pytest.mark.slow
def test_spark_runs_the_statements(warehouse, tmp_path, spark):
    honspark.export(tmp_path / "it's out", warehouse=warehouse.location)
    session = create_sql_session(spark)
    session.sql(f"CREATE DATABASE exported LOCATION '{tmp_path}/database'")
    session.sql("USE exported")
    try:
        for statement in (tmp_path / "it's out/spark.sql").read_text().split(";\n")[:-1]:
            session.sql(statement)
        for view in ("current_candidates", "current_sites", "open_alerts"):
            assert session.table(f"exported.{view}").toArrow().to_pylist() == warehouse.rows(f"FROM {view}")
    finally:
        session.sql("USE default")
        session.sql("DROP DATABASE exported CASCADE")


def test_the_documented_recipe_creates_every_view_from_raw_files(warehouse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("warehouse").symlink_to(warehouse.location)
    connection = duckdb.connect()
    monkeypatch.setattr(duckdb, "sql", connection.sql)
    exec(extract_code_blocks("warehouse.md", "python")[0], {})
    for view in sort_views(load_views()):
        connection.sql(f"CREATE VIEW {view.name} AS {view.select}")
    assert connection.sql("SELECT site, trust, run_id FROM current_sites").fetchall() == [("a", 89, "2026")]


def test_pandas_reads_a_run_id_of_digits_as_text(warehouse):
    write_observation(warehouse, "without-candidates", 2, {"b": []})
    runs, candidates = (pd.read_parquet(Path(warehouse.location, name)) for name in ("runs", "candidates"))
    assert list(candidates[candidates.run_id.isin(runs.run_id)].run_id) == ["2026"]
