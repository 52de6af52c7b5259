"""A real Airflow on SQLite, in a process of its own, because importing it takes over logging and the environment."""

import gc
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from honspark.core.resources import get_resource_path

ASSETS = ("honspark_crawl", "honspark_verdicts", "honspark_candidates", "honspark_model")


@dataclass
class DagRun:
    state: str
    tasks: dict[str, list[str]]  # the states of each task's instances
    tries: dict[str, int]
    events: dict[str, dict]  # the extra of each asset that the run updated
    log: str


class Airflow:
    def __init__(self, process, home):
        self._process, self.home = process, home

    def call(self, function, *arguments):
        return self._process.submit(function, *arguments).result()

    def run(self, dag_id, variables=None, at=None, **conf):
        """`variables` are added to the environment. Runs with the same `at` have the same id, as after a clear."""
        return self.call(
            _run_dag, dag_id, {name: _convert_to_json_value(value) for name, value in conf.items()}, variables or {}, at
        )


@contextmanager
def start_local_airflow(home):
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=_initialize_airflow, initargs=(Path(home),)) as process:
        yield Airflow(process, Path(home))


def load_dags():
    from airflow.dag_processing.dagbag import DagBag

    for name in [name for name in sys.modules if name.startswith("honspark.interfaces.airflow")]:
        del sys.modules[name]  # a real parse starts afresh, and reads the settings again
    bag = DagBag(get_resource_path("dags"))
    assert not bag.import_errors, bag.import_errors
    return bag.dags


def describe_dags():
    return {
        dag_id: {
            "triggers": sorted(name for name in ASSETS if name in repr(getattr(dag.timetable, "asset_condition", ""))),
            "outlets": sorted(asset.name for task in dag.tasks for asset in task.outlets),
            "pools": {task.pool for task in dag.tasks},
            "retries": {task.retries for task in dag.tasks},
        }
        for dag_id, dag in load_dags().items()
    }


def replace_kubernetes_client():
    """The hook refuses a k8s:// master without the Kubernetes provider, which it needs only to kill or poll a pod."""
    from airflow.providers.apache.spark.hooks import spark_submit

    spark_submit.kube_client = getattr(spark_submit, "kube_client", None) or object()


def _convert_to_json_value(value):
    return os.fspath(value) if isinstance(value, Path) else value


def _initialize_airflow(home):
    gc.set_threshold(50_000)  # importing Airflow would trigger hundreds of collections
    os.chdir(home)
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "HONSPARK_", "PYSPARK_"))]:
        del os.environ[name]
    os.environ.update(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__DAGS_FOLDER=str(get_resource_path("dags")),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        HONSPARK_DELAY="0",
        HONSPARK_RETRIES="0",
        HONSPARK_TASK_RETRIES="1",
        HONSPARK_TASK_RETRY_SECONDS="0",
        SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    )
    log = os.open(home / "output.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)

    from airflow.utils.db import initdb

    initdb()


def _run_dag(dag_id, conf, variables, at):
    from airflow.models.asset import AssetEvent
    from airflow.utils.session import create_session
    from sqlalchemy import select

    log, environment, started = Path("output.log"), dict(os.environ), datetime.now(UTC)
    logged = log.stat().st_size
    os.environ.update({name: str(value) for name, value in variables.items()})
    try:
        run = load_dags()[dag_id].test(run_after=at or started, logical_date=at or started, run_conf=conf)
    finally:
        os.environ.clear()
        os.environ.update(environment)
    tasks, tries = {}, {}
    for instance in run.get_task_instances():
        tasks.setdefault(instance.task_id, []).append(str(instance.state))
        tries[instance.task_id] = instance.try_number
    with create_session() as session:
        events = session.scalars(select(AssetEvent).where(AssetEvent.timestamp >= started))
        extras = {event.asset.name: event.extra for event in events}
    return DagRun(str(run.state), tasks, tries, extras, log.read_bytes()[logged:].decode(errors="replace"))
