"""No view ever shows part of a run."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from honspark import HonsparkError, UsageError, Warehouse
from honspark.warehouse.parquet import serialize_parquet
from tests.support.documents import ROOT
from tests.support.file_servers import start_s3_server
from tests.support.runs import build_expected_rows, read_raw_parquet, read_through_warehouse, write_marked

OTHER = build_expected_rows("other", "other")
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def inject_faults(kind, warehouse, tmp_path, prefix=()):
    output_directory = tmp_path / "copies"
    output_directory.mkdir()
    command = [*prefix, sys.executable, "-m", "tests.support.write_faults", kind, warehouse.location, output_directory]
    subprocess.run(command, cwd=ROOT, check=True)
    return [Warehouse(copy) for copy in sorted(output_directory.iterdir())]


def assert_old_then_new(copies, old):
    observed = [read_through_warehouse(copy) for copy in copies]
    before, after = OTHER + old, OTHER + build_expected_rows("r", "new")
    assert observed == [before] * observed.count(before) + [after] * observed.count(after)
    assert (observed[0], observed[-1]) == (before, after)
    for copy, rows in zip(copies, observed, strict=True):
        assert read_raw_parquet(copy) in (rows, OTHER)
        write_marked(copy, "r", "again")
        assert read_raw_parquet(copy) == OTHER + build_expected_rows("r", "again")
        assert not list(Path(copy.location, "_staging").iterdir())


@pytest.mark.parametrize("old", [[], build_expected_rows("r", "old")], ids=["new run", "replaced run"])
@pytest.mark.slow
def test_kill_9_at_any_point(warehouse, tmp_path, old):
    write_marked(warehouse, "other", "other")
    if old:
        write_marked(warehouse, "r", "old")
    copies = inject_faults("kill", warehouse, tmp_path)
    assert len(copies) > 20
    assert_old_then_new(copies, old)


def test_a_disk_that_fills_up_at_any_point(warehouse, tmp_path):
    probe = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a user namespace, in which to mount a small file system")
    write_marked(warehouse, "other", "other")
    write_marked(warehouse, "r", "old")
    copies = inject_faults("fill", warehouse, tmp_path, OWN_MOUNTS)
    assert len(copies) > 6
    assert all(read_raw_parquet(copy) == OTHER + build_expected_rows("r", "old") for copy in copies[:-1])
    assert_old_then_new(copies, build_expected_rows("r", "old"))


@pytest.mark.slow
def test_a_reader_sees_whole_runs_while_two_processes_replace_theirs(warehouse):
    script = """if True:
        import sys
        from honspark import Warehouse
        from tests.support.runs import write_marked
        for number in range(25):
            write_marked(Warehouse(sys.argv[1]), sys.argv[2], str(number))
            print(flush=True)
            sys.stdin.readline()
    """
    command = [sys.executable, "-c", script, warehouse.location]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": ROOT}
    with subprocess.Popen([*command, "a"], **pipes) as a, subprocess.Popen([*command, "b"], **pipes) as b:
        for _ in range(25):
            for writer in (a, b):
                writer.stdout.readline()
            for writer in (a, b):
                writer.stdin.write(b"\n")
            for _ in range(2):
                observed = read_through_warehouse(warehouse)
                assert observed == build_expected_rows("a", observed[0][2]) + build_expected_rows("b", observed[-1][2])
    assert (a.returncode, b.returncode) == (0, 0)
    assert read_raw_parquet(warehouse) == build_expected_rows("a", "24") + build_expected_rows("b", "24")


def test_runs_without_ids_never_collide(warehouse):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda mark: write_marked(warehouse, None, mark), "abcd"))
    assert sorted(mark for _, table, mark, _ in read_through_warehouse(warehouse) if table == "sites") == list("abcd")


def test_one_run_id_has_one_writer(warehouse):
    with warehouse.begin_run("score", "r") as run:
        run.write_rows("sites", [{"site": "first"}])
        with pytest.raises(HonsparkError, match="being written by another process"):
            write_marked(warehouse, "r", "second")
        assert read_through_warehouse(warehouse) == []
        assert run.query("SELECT site FROM staged_sites").to_pylist() == [{"site": "first"}]
        run.commit()
    assert read_through_warehouse(warehouse) == [("r", "sites", "first", 1)]


def test_the_checkpoints_of_a_live_run_are_not_taken_over(warehouse):
    with warehouse.begin_run("score", resume_key="abcdef0123") as first:
        first.staging.save_checkpoint("step", 1)
        with warehouse.begin_run("score", resume_key="abcdef0123") as second:
            assert (first.staging.load_checkpoint("step"), second.staging.load_checkpoint("step")) == (1, None)
    with warehouse.begin_run("score", resume_key="0123abcdef") as other_work:
        assert other_work.staging.load_checkpoint("step") is None
    with warehouse.begin_run("score", resume_key="abcdef0123") as third:
        assert third.staging.load_checkpoint("step") == 1


@pytest.mark.parametrize("run_id", ["", "../up", "a/b", "a b", ".hidden", "NULL", "x" * 129, "é"])
def test_ids_that_cannot_name_a_directory_are_refused(warehouse, run_id):
    with pytest.raises(UsageError, match="cannot be a run id"):
        write_marked(warehouse, run_id, "site")


def test_an_id_that_looks_like_a_number_stays_text(warehouse, any_file_size):
    write_marked(warehouse, "007", "site")
    assert read_through_warehouse(warehouse) == build_expected_rows("007", "site")


def test_a_damaged_or_newer_marker_is_named(warehouse):
    write_marked(warehouse, "r", "site")
    (marker,) = Path(warehouse.location).glob("runs/*/run.parquet")
    marker.write_bytes(b"PAR1")
    with pytest.raises(HonsparkError, match=r"run\.parquet is damaged"):
        warehouse.list_runs()
    marker.write_bytes(serialize_parquet("runs", [{}], {"honspark": json.dumps({"version": 99})}))
    with pytest.raises(HonsparkError, match="Upgrade honspark"):
        warehouse.list_runs()


def test_a_missing_file_is_an_error_and_not_a_partial_result(warehouse, any_file_size):
    write_marked(warehouse, "r", "site")
    next(Path(warehouse.location).glob("sites/run_id=r/*")).unlink()
    with pytest.raises(HonsparkError, match="cannot be read"):
        warehouse.query("FROM sites")


def test_large_tables_are_split_into_files_and_row_groups(warehouse, monkeypatch):
    monkeypatch.setattr("honspark.warehouse.staging._ROW_GROUP_BYTES", 20_000)
    monkeypatch.setattr("honspark.warehouse.staging._FILE_BYTES", 10_000)
    with warehouse.begin_run("score", "r") as run:
        with run.staging.open_writer("errors") as writer:
            for start in range(0, 20_000, 100):
                writer.write({"source": f"{hash((number, 0))}"} for number in range(start, start + 100))
        run.add_parts(writer.parts)
        assert run.commit()["errors"] == 20_000
    files = [pq.read_metadata(file) for file in Path(warehouse.location).glob("errors/run_id=r/*")]
    assert 1 < len(files) < 50
    assert sum(file.num_rows for file in files) == 20_000


def test_a_warehouse_on_s3(monkeypatch, tmp_path):
    with start_s3_server(monkeypatch) as server:
        server.upload(tmp_path, "results")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        warehouse = Warehouse("s3://results/honspark/")
        write_marked(warehouse, "r", "old")
        write_marked(warehouse, "r", "new")
        with warehouse.begin_run("score", resume_key="abcdef0123") as unfinished:
            unfinished.write_rows("sites", [{"site": "unfinished"}])
            assert read_through_warehouse(warehouse) == build_expected_rows("r", "new")
        assert len(warehouse.store.list_files("sites/run_id=r")) == 2
