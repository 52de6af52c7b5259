import subprocess
import sys

import pytest
import typer

from honspark import __version__
from honspark.interfaces.cli.main import SECTIONS, build_app
from tests.support.commands import run_honspark

COMMANDS = list(typer.main.get_command(build_app()).commands)


def test_help_lists_every_command_once_and_starts_with_check():
    listed = [
        line.split()[0]
        for line in run_honspark("--help").out.partition("Check a site:")[2].splitlines()
        if line[2:3].islower() and line.startswith("  ")
    ]
    assert listed[0] == "check"
    assert sorted(name for name in listed if name in COMMANDS) == sorted(COMMANDS)
    assert {name for names in SECTIONS.values() for name in names} <= set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command):
    result = run_honspark(command, "--help")
    assert (result.status, result.out.split()[:3]) == (0, ["Usage:", "honspark", command])


def test_version():
    assert run_honspark("--version") == (0, f"honspark {__version__}\n", "")


def test_a_mistyped_command_gets_a_suggestion():
    result = run_honspark("chek")
    assert (result.status, "'check'" in result.err) == (2, True)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "honspark", "--help"]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "duckdb", "pyspark", "aiohttp", "fastapi", "rich.console"}
    assert "publicsuffixlist" not in imported
