import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

from honspark.pipeline.score.model import load_model, save_model
from tests.support.file_servers import serve_files
from tests.support.scored import load_example_pages, read_run_rows, write_example_crawls
from tests.support.warcs import write_warc


@pytest.fixture
def files(tmp_path):
    return write_example_crawls(tmp_path / "in")


@pytest.fixture
def server(files):
    with serve_files(files[0].parent) as server:
        server.addresses = [f"{server.url}/{file.name}" for file in files]
        yield server


def get_requested_paths(server):
    return {request.path for request in server.requests if request.range != "bytes=0-0"}


def test_the_same_command_resumes_after_kill_9(score, warehouse, server):
    at_last_file, is_killed = Event(), Event()

    def hold(path, byte_range):
        if "poor" in path and byte_range != "bytes=0-0":
            at_last_file.set()
            is_killed.wait()

    server.fault = hold
    command = [sys.executable, "-m", "honspark", "score", *server.addresses, "--warehouse", warehouse.location]
    with subprocess.Popen(command) as job:
        while not at_last_file.wait(0.1):
            assert job.poll() is None
        job.kill()
    is_killed.set()
    assert not warehouse.exists()

    server.requests.clear()
    resumed = score(server.addresses)
    assert (resumed.reused, get_requested_paths(server)) == (2, {"/poor.warc.gz"})
    assert not list(Path(warehouse.location, "_staging").iterdir())
    assert read_run_rows(warehouse, resumed.run_id) == read_run_rows(warehouse, score(server.addresses).run_id)


@pytest.mark.parametrize("run_id", [None, "named"])
def test_a_rerun_reads_only_what_failed(score, warehouse, server, run_id):
    server.fault = lambda path, byte_range: 503 if "french" in path and byte_range != "bytes=0-0" else None
    first = score(server.addresses, run_id=run_id, remote_retries=0)
    assert (first.complete, first.sites, warehouse.list_runs()[0]["status"]) == (False, 2, "incomplete")
    server.fail()
    server.requests.clear()
    second = score(server.addresses, run_id=run_id)
    assert (second.complete, second.sites, get_requested_paths(server)) == (True, 3, {"/french.warc.gz"})
    assert len(warehouse.list_runs()) == (1 if run_id else 2)


def test_another_file_model_or_coverage_is_scored_again(score, files, tmp_path):
    assert [score(files, run_id="r").reused for _ in range(2)] == [0, 3]
    write_warc(files[0], load_example_pages("poor", "other.example"))
    assert score(files, run_id="r").reused == 2
    assert score(files, run_id="r", coverage="sampled").reused == 0
    model = load_model()
    save_model(replace(model, cutoffs={**model.cutoffs, "date": 0.123}), tmp_path / "model.npz")
    assert score(files, run_id="r", model=tmp_path / "model.npz").reused == 0


def test_running_an_id_again_replaces_that_run_alone(score, warehouse, files):
    score(files, run_id="other")
    untouched = read_run_rows(warehouse, "other")
    score(files, run_id="r")
    score(files[0], run_id="r")
    assert [row["site"] for row in read_run_rows(warehouse, "r")["sites"]] == ["conformant.example"]
    assert read_run_rows(warehouse, "other") == untouched


def test_a_truncated_checkpoint_is_recomputed(score, warehouse, files):
    score(files, run_id="r")
    before = read_run_rows(warehouse, "r")
    step = next(Path(warehouse.location).glob("_staging/r/steps/*.arrows"))
    step.write_bytes(step.read_bytes()[:1000])
    assert score(files, run_id="r").reused == 2
    assert read_run_rows(warehouse, "r") == before
