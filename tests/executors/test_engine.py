import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from honspark.executors import open_engine, spark_session
from honspark.settings import Settings


@pytest.fixture
def select_engine(monkeypatch):
    monkeypatch.setattr(
        spark_session, "open_spark_context", lambda _: nullcontext(SimpleNamespace(defaultParallelism=2))
    )
    monkeypatch.setattr(spark_session, "has_external_spark", lambda: False)

    def select(megabytes, cores=4, java=True, **settings):
        monkeypatch.setattr(os, "process_cpu_count", lambda: cores)
        monkeypatch.setattr(spark_session, "has_java", lambda: java)
        with open_engine(Settings(**settings), megabytes << 20) as engine:
            return engine.name

    return select


def test_auto_starts_spark_only_for_large_inputs(select_engine):
    assert [select_engine(50), select_engine(5000), select_engine(5000, cores=1)] == ["inline", "spark", "inline"]


def test_explicit_settings_override_auto(select_engine):
    assert select_engine(5000, engine="inline") == "inline"
    assert select_engine(1, engine="spark") == select_engine(1, master="spark://127.0.0.1:7077") == "spark"


def test_auto_runs_inline_without_java_and_warns(select_engine, caplog):
    assert select_engine(5000, java=False) == "inline"
    assert "Install Java 17" in caplog.text
