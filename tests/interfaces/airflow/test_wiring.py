import pytest

from honspark.core.resources import get_resource_path
from tests.support.airflows import describe_dags
from tests.support.commands import run_honspark
from tests.support.documents import extract_code_blocks, run_console

pytestmark = pytest.mark.airflow


def test_assets_link_the_dags(airflow):
    dags = airflow.call(describe_dags)

    assert {name.removeprefix("honspark_"): (dag["triggers"], dag["outlets"]) for name, dag in dags.items()} == {
        "assess": ([], ["honspark_verdicts"]),
        "watch": ([], ["honspark_verdicts"]),
        "screen": (["honspark_crawl"], ["honspark_candidates"]),
        "retrain": (["honspark_candidates", "honspark_verdicts"], ["honspark_model"]),
    }
    assert all(dag["retries"] == {1} for dag in dags.values())


def test_the_command_adds_every_dag_and_pool_and_keeps_an_edited_file(airflow, tmp_path):
    (tmp_path / "honspark_watch.py").write_text("# mine")
    rows = airflow.call(run_honspark, "dags", tmp_path, "--format", "json").json()

    assert {path.name for path in tmp_path.glob("*.py")} == {
        path.name for path in get_resource_path("dags").glob("*.py")
    }
    assert (tmp_path / "honspark_watch.py.previous").read_text() == "# mine"
    used = {pool for dag in airflow.call(describe_dags).values() for pool in dag["pools"]}
    assert {row["name"] for row in rows if row["kind"] == "pool"} == used - {"default_pool"}
    again = airflow.call(run_honspark, "dags", tmp_path, "--format", "json").json()
    assert {row["action"] for row in again} == {"up to date", "kept"}


def test_the_manuals_commands_set_up_a_new_airflow(tmp_path):
    (commands,) = extract_code_blocks("airflow.md", "console")
    printed = run_console(commands, tmp_path, AIRFLOW_HOME=str(tmp_path))

    assert "honspark_spark" in printed
    assert len(list(tmp_path.glob("dags/honspark_*.py"))) == 4
