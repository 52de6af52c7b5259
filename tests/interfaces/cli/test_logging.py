import json
import subprocess
import sys

import pytest
import typer

from honspark.interfaces.cli.main import build_app
from tests.support.commands import run_honspark


def list_commands(group):
    if not hasattr(group, "commands"):
        return [group]
    return [command for child in group.commands.values() for command in list_commands(child)]


def test_every_command_has_the_verbose_option():
    commands = list_commands(typer.main.get_command(build_app()))
    assert [command.name for command in commands if "verbose" not in {param.name for param in command.params}] == []


def test_verbose_adds_debug_messages_to_standard_error_only():
    quiet, verbose = run_honspark("query"), run_honspark("query", "--verbose")
    assert (quiet.out, quiet.err) == (verbose.out, "")
    assert "command query" in verbose.err


def test_json_logs_have_one_object_per_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HONSPARK_LOG_FORMAT", "json")
    monkeypatch.setenv("HONSPARK_VERBOSE", "1")
    result = run_honspark("agreement", tmp_path / "absent\x1b.csv")
    records = [json.loads(line) for line in result.err.splitlines()][-3:]
    assert (result.status, [record["level"] for record in records]) == (2, ["DEBUG", "ERROR", "DEBUG"])
    assert list(records[1]) == ["time", "level", "logger", "message"]
    assert "absent" in records[1]["message"]
    assert "Traceback" in records[2]["message"]


@pytest.mark.parametrize(
    ("setup", "expected"), [("pass", "a?\n"), ("logging.basicConfig(format='%(levelname)s')", "INFO\n")]
)
def test_the_api_logs_to_standard_error_until_the_program_installs_a_handler(setup, expected):
    code = f"import logging, honspark; honspark.Verdict; {setup}; logging.getLogger('honspark.x').info('a\\x1b')"
    stderr = subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True, encoding="utf-8").stderr
    assert stderr.replace("\ufffd", "?") == expected
