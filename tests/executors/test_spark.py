"""Everything that needs a Spark on this machine, so that one JVM serves it all."""

import os
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from py4j.protocol import get_return_value
from pyspark.errors.exceptions.captured import install_exception_handler

import honspark
from honspark.executors.spark import SparkEngine
from honspark.executors.spark_session import open_spark_context
from honspark.pipeline.job import score_splits
from honspark.pipeline.read import SplitReader, plan_splits
from honspark.pipeline.score.model import load_model
from tests.support.documents import ROOT, extract_code_blocks
from tests.support.runs import get_test_date, write_observation
from tests.support.scored import read_run_rows, write_scattered_sites
from tests.support.sparks import create_sql_session

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("spark")]
REAL_SITES = ROOT.parent / "shared" / "data" / "sites"


class FlakyEngine(SparkEngine):
    """Every task fails once, after it has done all its work and written its files."""

    def map(self, function, *arguments):
        return super().map(fail_once(function), *arguments)

    def shuffle(self, scatter, gather, tasks, *arguments):
        tasks = [*tasks, []]  # a single task would skip Spark's shuffle
        return super().shuffle(fail_once(lambda *given: list(scatter(*given))), fail_once(gather), tasks, *arguments)


def fail_once(function):
    def attempt(*arguments):
        from pyspark import TaskContext

        result = function(*arguments)
        if TaskContext.get().attemptNumber() == 0:
            raise RuntimeError("lost")
        return result

    return attempt


@pytest.fixture
def warehouse(tmp_path):
    return honspark.Warehouse(tmp_path / "ware house")


@pytest.fixture
def archives(tmp_path, monkeypatch):
    """Small, but cut into several tasks and partitions. One file is damaged."""
    monkeypatch.setattr("honspark.executors.spark._MIN_PARTITION_BYTES", 1)
    monkeypatch.setattr("honspark.pipeline.job._MIN_TASK_BYTES", 1)
    files = write_scattered_sites(tmp_path / "archives", 3)
    files[0].write_bytes(files[0].read_bytes()[:-3000])
    return [str(file) for file in files]


def score_on_both(archives, warehouse, **settings):
    for engine in ("inline", "spark"):
        summary = honspark.score(archives, engine=engine, run_id=engine, warehouse=warehouse.location, **settings)
        assert summary.engine == engine
    return read_run_rows(warehouse, "inline"), read_run_rows(warehouse, "spark")


def test_both_engines_give_the_same_rows(archives, warehouse):
    inline, on_spark = score_on_both(archives, warehouse)
    assert inline == on_spark
    assert (len(inline["sites"]), len(inline["errors"])) == (31, 1)
    assert len(warehouse.store.list_files("sites/run_id=spark")) == 2


@pytest.mark.data
@pytest.mark.skipif(not REAL_SITES.is_dir(), reason="needs the data directory beside the checkout")
@pytest.mark.slow
def test_the_real_sites_get_nine_verdicts_each_on_both_engines(warehouse):
    inline, on_spark = score_on_both(REAL_SITES, warehouse, verify=False)  # the test above verifies
    assert inline == on_spark
    verdicts = pd.read_parquet(Path(warehouse.location, "site_scores")).query("run_id == 'spark'")
    assert verdicts.groupby("site").criterion.nunique().tolist() == [9] * 111
    assert verdicts.query("verdict == 'met'")[["evidence_url", "evidence_text"]].notna().all(axis=None)
    assert duckdb.sql(f"SELECT count(*) FROM '{warehouse.location}/site_scores/*/*.parquet'").fetchall() == [(2 * 999,)]


def test_a_running_spark_is_joined_and_left_running(archives, warehouse, spark):
    assert honspark.score(archives[1], warehouse=warehouse.location).engine == "spark"
    assert spark.parallelize([1, 2], 1).sum() == 3


@pytest.mark.parametrize("has_session", [False, True])
def test_a_task_that_keeps_failing_ends_in_one_line(has_session, spark, monkeypatch):
    monkeypatch.setattr("py4j.java_gateway.get_return_value", get_return_value)
    if has_session:
        install_exception_handler()  # as a SparkSession does

    def write(_, __):
        raise OSError(28, os.strerror(28))

    with pytest.raises(honspark.HonsparkError) as raised, open_spark_context(None) as context:
        SparkEngine(context).map(write, [1], None, "Writing")
    assert "No space left on device" in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.slow
def test_retried_tasks_add_no_rows_and_no_counts(archives, warehouse, spark, monkeypatch):
    monkeypatch.setattr("honspark.executors.spark._MIN_PARTITION_BYTES", 1 << 30)  # each failure costs a new worker
    monkeypatch.setattr("honspark.pipeline.job._MIN_TASK_BYTES", 1 << 30)
    honspark.score(archives, engine="inline", run_id="inline", warehouse=warehouse.location)
    with warehouse.begin_run("score", "flaky") as run:
        score_splits(run, FlakyEngine(spark), load_model(), plan_splits(archives), partial(SplitReader))
        assert len(warehouse.store.list_files(run.staging.parts_directory)) > len(run.parts)
        run.commit()
    assert read_run_rows(warehouse, "flaky") == read_run_rows(warehouse, "inline")
    assert len(pd.read_parquet(Path(warehouse.location, "sites", "run_id=flaky"))) == 31


@pytest.mark.slow
def test_the_example_queries_give_the_same_rows_in_duckdb_and_spark_sql(warehouse, spark):
    site = "127.0.0.1:8801"
    page = {"site": site, "url": f"http://{site}/", "privacy": 0.9, "health": 0.9, "language": "en"}
    write_observation(
        warehouse, "first", 1, {site: [], "down.example": ["date"]}, errors=[{"source": "a", "reason": "b"}]
    )
    write_observation(
        warehouse,
        "down",
        2,
        {"down.example": None},
        coverage="blocked",
        command="screen",
        candidates=[{"site": "c", "rank": 1}],
    )
    alert = {"alert_id": "1", "site": site, "kind": "lost", "raised_at": get_test_date(3)}
    write_observation(warehouse, "latest", 3, {site: ["advertising", "funding"]}, page_scores=[page], alerts=[alert])
    decision = {
        "site": site,
        "criterion": "funding",
        "verdict": "met",
        "reviewer": "r",
        "reviewed_at": get_test_date(4),
    }
    warehouse.append_rows("reviews", [decision])

    session = create_sql_session(spark)
    (set_up,) = extract_code_blocks("queries.md", "python")
    exec(set_up.replace('"warehouse"', repr(warehouse.location)), {"spark": session})
    examples = extract_code_blocks("queries.md", "sql")
    assert len(examples) > 10
    for example in examples:
        in_duckdb = warehouse.rows(example)
        assert in_duckdb, example
        assert session.sql(example).toArrow().to_pylist() == in_duckdb, example
