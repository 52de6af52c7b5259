from pathlib import Path

import pytest

from honspark import Warehouse, write_run_report
from honspark.interfaces.report import files
from tests.support.commands import run_honspark
from tests.support.documents import extract_code_blocks, run_console
from tests.support.results import MARKUP, ParsedHtml, build_site_rows, create_sample_warehouse, write_run


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return create_sample_warehouse(tmp_path_factory.mktemp("warehouse"))


def test_a_runs_report_has_every_part(warehouse):
    page = ParsedHtml(write_run_report(warehouse).read_text())
    page.assert_inert()
    assert "6 sites" in page.text and "2 inputs could not be read" in page.text
    assert "Funding 60% 3210" in page.text  # met, not met, unknown, not applicable
    assert page.get_attribute_values("aria-label").count("Not met") == 10
    assert "We keep your data safe." in page.text
    assert "https://good.example/" in page.get_attribute_values("href") and "Not seen: date" in page.text
    assert "broken.warc.gzThe file ends early." in page.text
    assert "shut.exampleThe site does not admit the crawler." in page.text
    assert MARKUP in page.text and "is not a certificate" in page.text


def test_truncated_list_shows_its_total_and_compliance_counts_all_sites(warehouse, monkeypatch):
    monkeypatch.setattr(files, "MAX_REPORT_SITES", 2)
    text = ParsedHtml(write_run_report(warehouse).read_text()).text
    assert "The first 2 of 6." in text and "Funding 60% 3210" in text


def test_the_default_run_is_the_latest_that_saw_a_site(tmp_path):
    warehouse = write_run(Warehouse(tmp_path), "first", [build_site_rows("a.example")])
    write_run(warehouse, "idle", [], "watch")
    assert write_run_report(warehouse).name == "run_first.html"
    assert "This run judged no site." in write_run_report(warehouse, "idle").read_text()


def test_the_command_prints_the_path(warehouse):
    ended = run_honspark("report", "--warehouse", warehouse.location)
    assert (ended.status, Path(ended.out.strip()).name) == (0, "run_march.html")
    (row,) = run_honspark("report", "good.example", "--warehouse", warehouse.location, "--format", "json").json()
    assert Path(row["report"]).is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.example"], "holds no site at absent.example"),
        (["--run-id", "../april"], "holds no run ../april"),
        (["good.example", "--run-id", "april"], "did not see good.example"),
        (["javascript:alert(1)"], "is not a web address"),
    ],
)
def test_command_error_names_the_cause(warehouse, arguments, message):
    ended = run_honspark("report", *arguments, "--warehouse", warehouse.location)
    assert ended.status == 2 and message in ended.err


def test_a_damaged_file_is_named(tmp_path):
    create_sample_warehouse(tmp_path)
    for file in tmp_path.glob("site_scores/*/*.parquet"):
        file.write_bytes(b"damaged")
    ended = run_honspark("report", "good.example", "--warehouse", tmp_path)
    assert ended.status == 1 and "site_scores" in ended.err


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    write_run(Warehouse(tmp_path / "warehouse"), "march", [build_site_rows("clinic.example")])
    (block,) = extract_code_blocks("reports.md", "console")
    paths = run_console(block, tmp_path).split()
    assert len(paths) == 3 and all(Path(path).is_file() for path in paths)
    monkeypatch.chdir(tmp_path)
    (script,) = extract_code_blocks("reports.md", "python")
    exec(script, {})
    assert (tmp_path / "outbox" / "clinic.example.html").is_file()
