"""The examples of docs/training.md and docs/papers.md, in the order in which a reader meets them."""

import shlex

import pytest

from honspark.ml.datasets.extracts import read_extracts
from tests.support.commands import run_honspark
from tests.support.documents import ROOT, extract_code_blocks
from tests.support.labelled import archive_example_sites, write_labelled_sites


@pytest.mark.parametrize("page", ["training.md", "papers.md"])
def test_commands_succeed_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write_labelled_sites(tmp_path / "labelled-sites")
    run_honspark("score", archive_example_sites(tmp_path / "crawl"))
    blocks = extract_code_blocks(page, "console")
    assert blocks
    for line in "".join(blocks).splitlines():
        if line.startswith("$ honspark "):
            ended = run_honspark(*shlex.split(line)[2:])
            assert ended.status == 0, ended.err
        else:
            assert line in ended.out


def test_the_extracts_shown_can_be_read(tmp_path):
    (tmp_path / "a.jsonl").write_text(extract_code_blocks("training.md", "json")[0])
    assert [extract.evidence for extract in read_extracts(tmp_path / "a.jsonl")] == [True, False]
