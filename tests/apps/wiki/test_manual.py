"""The examples in docs/wikipedia.md, and real dumps."""

import shlex
import shutil

import pytest

from honspark.apps.wiki import fitting
from tests.support.commands import run_honspark
from tests.support.documents import ROOT, extract_code_blocks
from tests.support.wikis import build_labelled_articles, write_lines

DATA = ROOT.parent / "shared/data/wikipedia"


@pytest.fixture(autouse=True)
def examples_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/wikipedia", tmp_path / "examples/wikipedia")
    monkeypatch.chdir(tmp_path)


def test_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_PAPER_TREES", 5)
    write_lines(tmp_path / "labelled.jsonl", build_labelled_articles(6))
    lines = [line for block in extract_code_blocks("wikipedia.md", "console") for line in block.splitlines()]
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("$ honspark ")]
    assert len(commands) >= 6
    for command in commands:
        result = run_honspark(*command)
        assert (result.status, bool(result.out)) == (0, True), result.err


def test_the_python_runs(capsys):
    for block in extract_code_blocks("wikipedia.md", "python"):
        exec(block, {})
    assert "Keeper's wrist Stub" in capsys.readouterr().out


@pytest.mark.data
@pytest.mark.skipif(not DATA.is_dir(), reason="needs the data directory")
def test_real_dumps():
    result = run_honspark("wiki", "score", DATA / "dumps", "--format", "json")
    grades = {row["title"]: row for row in result.json()}
    assert (result.status, result.err) == (0, "Pages by outcome: article 108, other_namespace 2, redirect 99.\n")
    assert (grades["Abraham Lincoln"]["quality"], grades["Abraham Lincoln"]["medical"]) in [
        ("GA", False),
        ("FA", False),
    ]
    assert grades["Actrius"]["quality"] in ("Stub", "Start", "C")
    assert grades["Autism"]["medical"]
