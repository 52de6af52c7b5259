from threading import Event

import pytest

import honspark
from tests.support.clusters import kill_process_group, start_process, start_standalone_cluster
from tests.support.documents import ROOT
from tests.support.file_servers import serve_files
from tests.support.scored import read_run_rows, write_scattered_sites

TIMEOUT_SECONDS = 600


@pytest.mark.spark
@pytest.mark.slow
def test_a_worker_killed_in_mid_job_changes_no_row(tmp_path):
    files = write_scattered_sites(tmp_path / "archives", 5, padding=1_500_000)  # enough for a task each
    warehouse = honspark.Warehouse(tmp_path / "warehouse")
    held, both_are_busy, resume_event = [], Event(), Event()

    def hold_the_later_files(path, byte_range):
        if path >= "/2" and byte_range != "bytes=0-0" and not resume_event.is_set():
            held.append(path)
            if len(set(held)) == 2:
                both_are_busy.set()
            resume_event.wait(TIMEOUT_SECONDS)

    with start_standalone_cluster(tmp_path) as cluster, serve_files(tmp_path / "archives") as server:
        addresses = [f"{server.url}/{file.name}" for file in files]
        honspark.score(addresses, engine="inline", run_id="inline", warehouse=warehouse.location)
        server.fault = hold_the_later_files
        submit = [
            "spark-submit",
            "--master",
            cluster.url,
            "--conf",
            "spark.ui.enabled=false",
            ROOT / "jobs" / "score.py",
        ]
        log = tmp_path / "job.log"
        with start_process([*submit, *addresses, "--warehouse", warehouse.location, "--run-id", "cluster"], log) as job:
            for _ in range(TIMEOUT_SECONDS):
                if both_are_busy.wait(1) or job.poll() is not None:
                    break
            assert both_are_busy.is_set(), log.read_text()
            kill_process_group(cluster.workers[0])
            resume_event.set()
            assert job.wait(TIMEOUT_SECONDS) == 0, log.read_text()

    assert "Lost executor" in log.read_text()
    rows = read_run_rows(warehouse, "cluster")
    assert rows == read_run_rows(warehouse, "inline")
    assert len(rows["site_scores"]) == 31 * 9
