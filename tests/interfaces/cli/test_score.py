import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.commands import run_honspark
from tests.support.scored import write_example_crawls


@pytest.fixture(autouse=True)
def archives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_example_crawls(Path("in"))


def test_the_summary_goes_to_standard_output():
    result = run_honspark("score", "in/*.warc.gz", "--run-id", "r", "--format", "csv")
    assert result.status == 0
    assert result.out.splitlines()[1].startswith("r,complete,inline,3,18,3,0,")
    assert result.err.startswith("Records by outcome: ")


def test_a_damaged_archive_is_named_and_the_rest_is_scored(archives):
    archives[0].write_bytes(archives[0].read_bytes()[:3000])
    result = run_honspark("score", "in", "--format", "json")
    assert (result.status, result.json()[0]["status"], result.json()[0]["sites"]) == (3, "incomplete", 3)
    assert "conformant.warc.gz" in result.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.warc"], 2, "absent.warc does not exist"),
        (["in", "--registry", "absent.csv"], 2, "absent.csv"),
        (["in", "--model", "in/poor.warc.gz"], 1, "is not a honspark model"),
        (["in", "--warehouse", "in/poor.warc.gz"], 2, "is a file"),
        (["in", "--warehouse", "in/poor.warc.gz/below"], 1, "Not a directory"),
        (["in", "--warehouse", "hdfs://results"], 2, "cannot be the warehouse"),
        (["in", "--master", "four"], 2, "is not a Spark master"),
    ],
)
def test_a_usage_error_gets_one_line(arguments, status, message):
    result = run_honspark("score", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert message in result.err
    assert not Path("warehouse/runs").exists()


def test_without_java_one_line_says_how_to_get_it():
    command = [sys.executable, "-m", "honspark", "score", "in", "--engine", "spark"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"JAVA_HOME": "absent"})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "apt install" in done.stderr


def test_a_terminal_shows_progress():
    screen, terminal = pty.openpty()
    command, shown = [sys.executable, "-m", "honspark", "score", "in"], b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert b"Scoring pages" in shown
    assert b"1/1" in shown
