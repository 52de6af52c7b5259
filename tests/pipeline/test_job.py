import shutil
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq

from honspark import Warehouse
from honspark.core.schemas import get_table_definition
from honspark.executors import InlineEngine, external_sort
from honspark.pipeline.job import score_splits
from honspark.pipeline.read import SplitReader, plan_splits, read_page
from honspark.pipeline.score.model import load_model
from tests.support.scored import (
    RESULT_TABLES,
    load_example_pages,
    read_run_rows,
    write_example_crawls,
    write_scattered_sites,
)
from tests.support.warcs import build_response, build_warcinfo, write_crawl, write_warc


def read_verdicts(warehouse, site):
    return {row["criterion"]: row["verdict"] for row in warehouse.rows("FROM site_scores WHERE site = ?", [site])}


def test_every_met_has_a_quote_and_the_location_of_its_page(score, warehouse, tmp_path):
    write_example_crawls(tmp_path / "in")
    summary = score(tmp_path / "in")
    assert (summary.inputs, summary.pages, summary.sites, summary.complete) == (3, 18, 3, True)
    assert read_verdicts(warehouse, "conformant.example")["privacy"] == "met"
    assert read_verdicts(warehouse, "poor.example")["privacy"] == "not_met"
    stored = load_example_pages("conformant") | load_example_pages("french") | load_example_pages("poor")
    for row in warehouse.rows("FROM site_scores LEFT JOIN page_scores ON url = evidence_url WHERE verdict = 'met'"):
        assert row["evidence_text"]
        assert read_page(row["warc_path"], row["warc_offset"], row["warc_length"]).body == stored[row["evidence_url"]]


def test_duckdb_and_pandas_read_every_table_as_schemas_defines_it(score, warehouse, tmp_path):
    score(write_example_crawls(tmp_path / "in"), run_id="r")
    for name, rows in {"runs": 1, "inputs": 3, "page_scores": 18, "site_scores": 27, "sites": 3, "errors": 0}.items():
        directory = Path(warehouse.location, name)
        assert pq.read_schema(next(directory.glob("run_id=r/*"))).equals(get_table_definition(name).arrow_schema)
        for frame in (pd.read_parquet(directory), duckdb.sql(f"FROM '{directory}/*/*.parquet'").df()):
            assert (list(frame), len(frame)) == ([*get_table_definition(name).arrow_schema.names, "run_id"], rows)


def test_rows_do_not_depend_on_the_task_and_batch_sizes(score, warehouse, tmp_path, monkeypatch):
    files = [str(file) for file in write_scattered_sites(tmp_path / "in", 2)]
    score(files, run_id="whole")
    monkeypatch.setattr(external_sort, "RUN_BYTES", 20_000)
    monkeypatch.setattr(external_sort, "BLOCK_ROWS", 4)
    monkeypatch.setattr(external_sort, "BATCH_ROWS", 17)
    with warehouse.begin_run("score", "cut") as run:
        splits = plan_splits(files, split_bytes=20_000)
        score_splits(run, InlineEngine(), load_model(), splits, partial(SplitReader))
        run.commit()
    assert len(splits) > 6
    assert read_run_rows(warehouse, "cut") == read_run_rows(warehouse, "whole")


def test_small_files_give_the_same_rows_in_shared_batches_as_alone(score, warehouse, tmp_path, monkeypatch):
    files = write_example_crawls(tmp_path / "in")
    write_warc(tmp_path / "in" / "failed.warc", [build_response("https://a.example/", "", status=503)])
    files[0].write_bytes(files[0].read_bytes()[:-3000])
    monkeypatch.setattr("honspark.pipeline.page_stage._SHARED_BATCH_BYTES", 20_000)
    score(tmp_path / "in", run_id="shared", verify=False)
    monkeypatch.setattr("honspark.pipeline.job._MIN_TASK_BYTES", 1)
    score(tmp_path / "in", run_id="alone", verify=False)
    assert read_run_rows(warehouse, "shared") == read_run_rows(warehouse, "alone")
    statement = "SELECT source, pages, errors FROM inputs WHERE run_id = ? ORDER BY source"
    assert warehouse.rows(statement, ["shared"]) == warehouse.rows(statement, ["alone"])


def test_the_latest_capture_of_a_page_counts_and_every_record_is_counted(score, warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr(external_sort, "BATCH_ROWS", 1)
    url = "https://a.example/"
    write_warc(tmp_path / "in" / "1.warc", {url: "<title>New</title>"}, date="2026-02-01T00:00:00Z")
    others = [build_response(f"{url}x", "", status=404), build_response(f"{url}y", "", content_type="image/png")]
    write_warc(tmp_path / "in" / "2.warc", [build_warcinfo(), build_response(url, "<title>Old</title>"), *others])
    assert score(tmp_path / "in").counts == {
        "page": 1,
        "duplicate": 1,
        "error_status": 1,
        "not_html": 1,
        "other_record": 2,
    }
    assert warehouse.rows("SELECT title FROM page_scores") == [{"title": "New"}]


def test_what_was_not_seen_is_unknown(score, warehouse, tmp_path):
    write_crawl(
        tmp_path / "in" / "a.warc.gz", "blocked.example", {}, coverage="blocked", reason="robots.txt forbids it"
    )
    write_warc(tmp_path / "in" / "b.warc.gz", load_example_pages("poor"))
    score(tmp_path / "in", coverage="sampled")
    assert set(read_verdicts(warehouse, "blocked.example").values()) == {"unknown"}
    assert "not_met" not in read_verdicts(warehouse, "poor.example").values()


def test_a_registry_tells_which_sites_are_path_prefixes(score, warehouse, tmp_path):
    archive = write_warc(
        tmp_path / "a.warc", load_example_pages("poor", "h.example/a") | load_example_pages("french", "h.example")
    )
    (tmp_path / "registry.txt").write_text("https://www.h.example/a/\n")
    score(archive, registry=tmp_path / "registry.txt")
    assert warehouse.rows("SELECT site, host, pages FROM sites ORDER BY site") == [
        {"site": "h.example", "host": "h.example", "pages": 6},
        {"site": "h.example/a", "host": "h.example", "pages": 5},
    ]


def test_an_archive_without_pages_gives_empty_tables(score, warehouse, tmp_path):
    assert score(write_warc(tmp_path / "a.warc", {})).sites == 0
    assert [len(pd.read_parquet(Path(warehouse.location, name))) for name in RESULT_TABLES] == [0] * 4


def test_a_warehouse_can_be_moved_with_its_crawls(score, warehouse, tmp_path):
    score(write_example_crawls(warehouse.get_directory("crawls")))
    moved = Warehouse(shutil.move(warehouse.location, tmp_path / "moved"))
    (page,) = moved.rows("FROM page_scores WHERE url = 'https://poor.example/'")
    assert read_page(moved.resolve(page["warc_path"]), page["warc_offset"], page["warc_length"]).url == page["url"]
