import json
import sys
from datetime import UTC, datetime

import pytest

from honspark.crawl import get_warc_name
from tests.support.servers import serve_routes
from tests.support.watching import get_alert_names, load_example_pages, start_watched_site, start_webhook

pytestmark = [pytest.mark.airflow, pytest.mark.spark]


@pytest.fixture
def site(tmp_path):
    with start_watched_site(tmp_path) as watched:
        watched.run_round()
        yield watched


def watch(airflow, site, variables=(), **conf):
    """As a scheduled run, which has only the settings to go by."""
    settings = {"HONSPARK_REGISTRY": site.registry, "HONSPARK_WAREHOUSE": site.warehouse.location}
    return airflow.run("honspark_watch", settings | {"HONSPARK_STALE_DAYS": 30_000} | dict(variables), **conf)


def test_an_alert_is_sent_once_through_a_retry_and_a_rerun(airflow, site):
    site.pages["/privacy.html"] = None
    site.run_round()
    at = datetime.now(UTC)
    with start_webhook(500) as hook:
        run = watch(airflow, site, {"HONSPARK_WEBHOOK": hook.url}, at=at)
        rerun = watch(airflow, site, {"HONSPARK_WEBHOOK": hook.url}, at=at, all=True)

    assert run.state == "success", run.log
    expected = {name: ["success"] for name in ("plan", "crawl", "compare", "notify", "publish")}
    assert run.tasks == expected | {"refresh": ["skipped"]}
    assert run.tries["notify"] == 2
    assert run.events["honspark_verdicts"]["sites"] == 1
    assert (rerun.state, rerun.tasks["plan"]) == ("success", ["skipped"])
    assert [get_alert_names(payload["alerts"]) for payload in hook.accepted] == [["lost privacy"]]
    assert get_alert_names(site.warehouse.rows("FROM alerts")) == ["lost privacy"]


@pytest.mark.slow
def test_only_the_export_is_refreshed_if_no_site_is_due(airflow, site):
    run = watch(airflow, site)

    assert run.state == "success", run.log
    assert {name for name, states in run.tasks.items() if set(states) != {"skipped"}} == {"refresh"}
    assert site.warehouse.store.read("export/_SUCCESS")
    assert (run.events, len(site.warehouse.list_runs())) == ({}, 1)


@pytest.mark.slow
def test_failed_batch_fails_the_dag_run_and_the_others_are_committed(airflow, site):
    with serve_routes(load_example_pages()) as other:

        def block_the_others_file(request):
            for directory in site.warehouse.get_directory("crawls").glob("watch-*"):
                (directory / get_warc_name(other.site)).mkdir(exist_ok=True)

        other.routes["/robots.txt"] = block_the_others_file
        site.registry.write_text(f"{other.url}\n{site.server.url}")
        connection = json.dumps({"conn_type": "spark", "host": "local[1]"})
        run = watch(airflow, site, {"AIRFLOW_CONN_SPARK_DEFAULT": connection}, all=True, batch_size=1)

    assert (run.state, sorted(run.tasks["crawl"])) == ("failed", ["failed", "success"]), run.log
    assert run.tasks["compare"] == ["success"]
    assert "--master local[1]" in run.log
    assert site.get_watch_row()["run_id"].startswith("watch-")
    assert site.warehouse.rows("SELECT source FROM errors") == [{"source": f"{other.url}/"}]


@pytest.mark.slow
def test_failed_spark_job_fails_the_dag_run(airflow, site):
    no_executors = {"PYSPARK_DRIVER_PYTHON": sys.executable, "PYSPARK_PYTHON": "no-such-python"}
    run = watch(airflow, site, no_executors | {"HONSPARK_TASK_RETRIES": 0}, all=True)

    assert (run.state, run.tasks["compare"], run.events) == ("failed", ["failed"], {}), run.log
    assert "The executors lack honspark" in run.log
    assert len(site.warehouse.list_runs()) == 1
