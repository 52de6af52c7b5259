"""Runs the examples on checking, scoring, the warehouse, queries and the API."""

import asyncio
import re

import pytest

import honspark
from examples.serve import PORTS
from honspark import settings as settings_reference
from honspark.warehouse import reference as warehouse_reference
from tests.support.documents import DOCS, extract_code_blocks, run_console
from tests.support.examples import example_sites
from tests.support.scored import write_example_crawls


@pytest.fixture
def get_examples(tmp_path, monkeypatch):
    """Gives a page's examples with the ports that the sites really have."""
    monkeypatch.chdir(tmp_path)
    with example_sites() as addresses:
        (tmp_path / "examples").mkdir()
        (tmp_path / "examples" / "sites.txt").write_text("\n".join(addresses.values()))

        def extract_examples(page, language):
            text = "\n".join(extract_code_blocks(page, language))
            for name, port in PORTS.items():
                text = text.replace(f"http://127.0.0.1:{port}/", addresses[name])
            return text

        yield extract_examples


@pytest.mark.parametrize(("page", "code"), [("columns.md", warehouse_reference), ("settings.md", settings_reference)])
def test_the_reference_is_current(page, code):
    assert (DOCS / page).read_text(encoding="utf-8") == code.render_markdown() + "\n", "run `make docs`"


def test_checking(get_examples, tmp_path):
    assert "language fr" in run_console(get_examples("checking.md", "console"), tmp_path)
    assert len((tmp_path / "verdicts.csv").read_text().splitlines()) == 1 + 27


def test_scoring_then_querying_and_pruning(get_examples, tmp_path):
    commands = "\n".join(get_examples(page, "console") for page in ("scoring.md", "queries.md", "warehouse.md"))
    assert " january   complete   inline        3      18       3        0" in run_console(commands, tmp_path)
    assert (tmp_path / "compliance.csv").read_text().startswith("criterion,language,")


@pytest.mark.parametrize("example", extract_code_blocks("warehouse.md", "python"), ids=["DuckDB", "pandas"])
def test_reading_without_honspark_leaves_out_uncommitted_files(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run_id in ("kept", "uncommitted"):
        honspark.score(write_example_crawls(tmp_path / "in"), engine="inline", run_id=run_id)
    (tmp_path / "warehouse/runs/run_id=uncommitted/run.parquet").unlink()
    exec(example, names := {})
    assert list(names["verdicts"].run_id) == ["kept"] * 27


def test_python(get_examples, capsys):
    exec(get_examples("python.md", "python"), names := {})
    assert (names["summary"].pages, names["pages"], names["table"]["verdict"].to_pylist()) == (7, 14, ["met"])
    assert "absent.warc.gz does not exist" in capsys.readouterr().out


def test_check_works_in_a_notebook_whose_event_loop_is_running(get_examples):
    async def run_cell():
        return honspark.check("examples/sites.txt", delay=0, report=False)

    assert [site.pages for site in asyncio.run(run_cell()).sites] == [7, 5, 6]


def test_every_public_name_exists_and_is_described():
    page = (DOCS / "python.md").read_text(encoding="utf-8")
    assert [name for name in honspark.__all__ if not re.search(rf"`{name}[`(]", page)] == []
    assert [name for name in honspark.__all__ if getattr(honspark, name) is None] == []
