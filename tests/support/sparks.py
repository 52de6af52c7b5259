"""One Spark for all the tests of a process. honspark joins it instead of starting its own."""

import pytest

# The tables have a few rows, so optimizing and compiling a query would take far longer than running it.
_SMALL_QUERY_SETTINGS = {
    "shuffle.partitions": 1,
    "adaptive.enabled": False,
    "codegen.wholeStage": False,
    "codegen.factoryMode": "NO_CODEGEN",
    "constraintPropagation.enabled": False,
    "ui.explainMode": "simple",
}


@pytest.fixture(scope="session")
def shared_spark_context():
    """A SparkContext that tries each task twice. It is not active, so that the engine `auto` stays inline."""
    from pyspark import SparkContext

    from honspark.executors.spark_session import open_spark_context

    with open_spark_context("local[2,2]") as context:
        SparkContext._active_spark_context = None
        yield context


@pytest.fixture
def spark(shared_spark_context, monkeypatch):
    """The shared SparkContext, active during one test."""
    monkeypatch.setattr("pyspark.SparkContext._active_spark_context", shared_spark_context)
    return shared_spark_context


def create_sql_session(context):
    """Return a SparkSession that has none of the temporary views of other tests."""
    from pyspark.sql import SparkSession

    session = SparkSession(context).newSession()
    for name, value in _SMALL_QUERY_SETTINGS.items():
        session.conf.set(f"spark.sql.{name}", value)
    return session
