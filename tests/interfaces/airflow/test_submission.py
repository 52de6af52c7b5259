"""The command that the installed provider builds for each master and deploy mode, given to a recording spark-submit."""

import json
import os
import sys

import pytest

from honspark import UsageError, Warehouse
from honspark.interfaces.airflow.submission import plan_submission
from honspark.settings import Settings
from tests.support.airflows import replace_kubernetes_client
from tests.support.documents import ROOT

RECORDER = f"""#!{sys.executable}
import json, os, pathlib, sys
arguments, scenario = sys.argv[1:], json.loads(os.environ["SCENARIO"])
properties = pathlib.Path(arguments[arguments.index("--properties-file") + 1]).read_text()
pathlib.Path(scenario["record"]).write_text(json.dumps([arguments, dict(os.environ), properties]))
if scenario["commits"]:
    from honspark import Warehouse
    with Warehouse(scenario["warehouse"]).begin_run("screen", arguments[arguments.index("--run-id") + 1]) as run:
        run.commit()
sys.exit(scenario["status"])
"""
AWS_CONNECTION = {"conn_type": "aws", "login": "KEYID", "password": "hush", "extra": {"region_name": "eu-west-3"}}
KUBERNETES = "k8s://https://127.0.0.1:1"


@pytest.fixture
def submit_job(airflow, tmp_path):
    (recorder := tmp_path / "spark-submit").write_text(RECORDER)
    recorder.chmod(0o755)
    airflow.call(replace_kubernetes_client)

    def run(master, deploy_mode, commits=True, status=1):
        scenario = {"record": str(tmp_path / "record"), "warehouse": str(tmp_path / "w")}
        connection = {"conn_type": "spark", "host": master, "extra": {"deploy-mode": deploy_mode}}
        variables = {
            "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
            "SCENARIO": json.dumps(scenario | {"commits": commits, "status": status}),
            "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps(connection),
            "AIRFLOW_CONN_ARCHIVES": json.dumps(AWS_CONNECTION),
            "HONSPARK_AWS_CONNECTION": "archives",
            "HONSPARK_TASK_RETRIES": 0,
        }
        params = {"archives": "a.warc", "warehouse": tmp_path / "w", "model": "/shared/m.npz", "max_pages": 7}
        dag_run = airflow.run("honspark_screen", variables, **params)
        assert (tmp_path / "record").exists(), dag_run.log
        return dag_run, *json.loads((tmp_path / "record").read_text())

    return run


@pytest.mark.airflow
@pytest.mark.parametrize(
    ("master", "deploy_mode", "driver_prefix"),
    [
        ("yarn", "client", None),
        ("yarn", "cluster", "spark.yarn.appMasterEnv."),
        (KUBERNETES, "client", None),
        (KUBERNETES, "cluster", "spark.kubernetes.driverEnv."),
    ],
)
def test_params_and_credentials_arrive_and_the_commit_decides(submit_job, tmp_path, master, deploy_mode, driver_prefix):
    dag_run, arguments, variables, properties = submit_job(master, deploy_mode)

    assert dag_run.state == "success", dag_run.log
    assert {master, deploy_mode, f"--warehouse={tmp_path}/w", "--model=/shared/m.npz"} <= set(arguments)
    assert f"{'local://' * (driver_prefix is not None and master == KUBERNETES)}{ROOT}/jobs/screen.py" in arguments
    assert "spark.executorEnv.AWS_SECRET_ACCESS_KEY=hush\n" in properties
    assert "hush" not in f"{arguments} {dag_run.log}"
    if driver_prefix:
        assert f"{driver_prefix}HONSPARK_MAX_PAGES=7" in arguments
        assert f"{driver_prefix}AWS_REGION=eu-west-3\n" in properties
    else:
        assert (variables["HONSPARK_MAX_PAGES"], variables["AWS_ACCESS_KEY_ID"]) == ("7", "KEYID")
    assert dag_run.events["honspark_candidates"]["export"] == f"{tmp_path}/w/export"
    assert (tmp_path / "w/export/current_candidates/data.parquet").exists()


@pytest.mark.airflow
def test_status_0_without_a_commit_is_a_failure(submit_job, tmp_path):
    dag_run, *_ = submit_job("yarn", "cluster", commits=False, status=0)
    assert (dag_run.state, Warehouse(tmp_path / "w").exists()) == ("failed", False)
    assert "without committing" in dag_run.log


@pytest.mark.parametrize(("master", "advice"), [("spark://host:7077", "client"), ("sc://host", "Spark Connect")])
def test_unsupported_modes_are_refused(master, advice):
    with pytest.raises(UsageError, match=advice):
        plan_submission(ROOT / "jobs/score.py", master, "cluster", Settings(), {})
