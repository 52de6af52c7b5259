import shutil
import signal
import subprocess
import sys

import pytest

import honspark
from honspark import HonsparkError
from honspark.apps.search import building, layout, writing
from honspark.storage.locks import try_lock
from tests.support.commands import run_honspark as command
from tests.support.searching import (
    DISCLOSURES,
    FILLER,
    GOUT,
    PAGES,
    build_page,
    build_test_index,
    get_hit_names,
    score_pages,
)
from tests.support.warcs import write_warc

LATER = "2026-02-01T00:00:00Z"
OLD = {
    "https://a.example/old": build_page("Gout", GOUT),
    "https://b.example/stays": build_page("Shop", f"Wombat. {FILLER}"),
}
NEW = {"https://a.example/new": build_page("Gout", f"Quokka. {GOUT}")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    score_pages(warehouse := tmp_path_factory.mktemp("original"), OLD)
    honspark.build_index(warehouse)
    return warehouse


@pytest.fixture
def built(original, tmp_path):
    return shutil.copytree(original, tmp_path / "warehouse")


def search_hit_names(warehouse, query):
    return get_hit_names(honspark.open_index(warehouse).search(query))


def test_an_update_reads_only_what_changed_and_keeps_open_readers_working(tmp_path):
    warehouse = tmp_path / "warehouse"
    first = score_pages(warehouse, OLD | PAGES)
    honspark.build_index(warehouse)
    reader = honspark.open_index(warehouse)
    first.unlink()
    score_pages(warehouse, NEW, LATER)
    summary = honspark.build_index(warehouse)
    assert (summary.pages, summary.added, summary.removed, summary.errors) == (len(PAGES) + 2, 1, 1, [])
    assert set(search_hit_names(warehouse, "gout")) == {"new", "gout", "gout-copy"}
    assert search_hit_names(warehouse, "wombat") == ["stays"]
    assert get_hit_names(honspark.open_index(warehouse).similar("https://a.example/new"))[0] == "gout"
    assert set(get_hit_names(reader.search("gout"))) == {"gout", "gout-copy"}
    assert reader.count_unindexed_pages() == 1
    assert not reader.is_current()
    assert honspark.build_index(warehouse).added == 0
    assert len(list(summary.directory.glob("generation-*"))) == 1


def test_an_update_propagates_a_sites_new_trust_to_its_unchanged_pages(built):
    before = honspark.open_index(built).search("wombat")[0]
    score_pages(built, OLD | {"https://b.example/about": build_page("About us", FILLER, DISCLOSURES)}, LATER)
    honspark.build_index(built)
    assert honspark.open_index(built).search("wombat", meets="contact")[0].trust > before.trust


def test_a_killed_build_leaves_the_old_index_working(built):
    score_pages(built, NEW, LATER)
    script = (
        "import os, sys, honspark, honspark.apps.search.layout as layout\n"
        "layout.publish_generation = lambda *_: os.kill(os.getpid(), 9)\n"
        "honspark.build_index(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, built]).returncode == -signal.SIGKILL
    assert search_hit_names(built, "wombat") == ["stays"]
    honspark.build_index(built)
    assert search_hit_names(built, "gout") == ["new"]
    assert len(list((built / "index").glob("generation-*"))) == 1


def test_an_interrupted_rebuild_leaves_no_files(built, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = sorted((built / "index").iterdir())
    monkeypatch.setattr(writing, "write_vectors", interrupt)
    with pytest.raises(KeyboardInterrupt):
        honspark.build_index(built, rebuild=True)
    assert sorted((built / "index").iterdir()) == before
    assert search_hit_names(built, "gout") == ["old"]


def test_only_one_build_runs_at_a_time(built):
    with try_lock(built / "index" / ".lock"), pytest.raises(HonsparkError, match="Another"):
        honspark.build_index(built)


def test_pages_of_a_lost_or_changed_archive_are_reported_and_retried(built):
    archive = score_pages(built, {"https://c.example/late": build_page("Late", f"Numbat. {FILLER}")})
    content = archive.read_bytes()
    for corrupt in (
        archive.unlink,
        lambda: write_warc(archive, {"https://c.example/late": build_page("Lazy", FILLER)}),
    ):
        corrupt()
        result = command("index", "--warehouse", built, "--format", "json")
        assert (result.status, result.json()[0]["pages"]) == (3, 2)
        assert "https://c.example/late" in result.err
    archive.write_bytes(content)
    assert honspark.build_index(built).added == 1
    assert search_hit_names(built, "numbat") == ["late"]


def test_a_rebuild_without_any_archive_keeps_the_old_index(built):
    next(built.glob("crawls/*.warc.gz")).unlink()
    with pytest.raises(HonsparkError, match="Put the archives back"):
        honspark.build_index(built, rebuild=True)
    assert search_hit_names(built, "gout") == ["old"]


def test_error_pages_are_counted_and_an_empty_index_can_be_searched(tmp_path):
    score_pages(tmp_path / "w", {"https://a.example/": build_page("404 Not Found", "The page was not found.")})
    summary = honspark.build_index(tmp_path / "w")
    assert (summary.pages, summary.left_out) == (0, {"error_page": 1})
    assert search_hit_names(tmp_path / "w", "page") == search_hit_names(tmp_path / "w", '"not found" OR x*') == []
    score_pages(tmp_path / "w", NEW, LATER)
    assert honspark.build_index(tmp_path / "w").pages == 1


@pytest.mark.parametrize("file", ["current.json", "*/vectors.npy", "*/tantivy/meta.json", "*/vocabulary.json"])
def test_a_damaged_index_error_suggests_a_rebuild(built, file):
    next((built / "index").glob(file)).write_text("{")
    with pytest.raises(HonsparkError, match="--rebuild"):
        honspark.open_index(built)
    with pytest.raises(HonsparkError, match="--rebuild"):
        honspark.build_index(built)
    honspark.build_index(built, rebuild=True)
    assert search_hit_names(built, "gout") == ["old"]


def test_an_index_of_another_format_is_refused(built, monkeypatch):
    monkeypatch.setattr(layout, "FORMAT_VERSION", 2)
    with pytest.raises(HonsparkError, match="Another version"):
        honspark.open_index(built)


def test_the_index_keeps_its_vocabulary_until_it_is_rebuilt(built, tmp_path):
    (own := tmp_path / "own.tsv").write_text("id\tterm\nW1\twombat\nW1\tburrower\n")
    assert honspark.build_index(built, vocabulary=own).added == 2
    own.unlink()
    score_pages(built, NEW, LATER)
    honspark.build_index(built)
    assert search_hit_names(built, "burrower") == ["stays"]
    assert search_hit_names(built, "Gicht") == ["new"]
    honspark.build_index(built, rebuild=True)
    assert search_hit_names(built, "burrower") == []


@pytest.mark.spark
def test_spark_builds_the_same_index(spark, warehouse, index, tmp_path):
    earlier_job_ids = set(spark.statusTracker().getJobIdsForGroup())
    summary = honspark.build_index(warehouse, index=tmp_path, engine="spark")
    hits = honspark.open_index(index=tmp_path).search("gout OR aspirin")
    assert hits == index.search("gout OR aspirin")
    assert summary.links == 1
    assert any(hit.pagerank for hit in hits)
    job_ids = set(spark.statusTracker().getJobIdsForGroup()) - earlier_job_ids
    assert len(job_ids) > 3  # reading, following links, and rounds of PageRank


def test_an_index_that_cannot_be_written_is_searched_without_writing_to_it(tmp_path, monkeypatch):
    built = build_test_index(tmp_path, {"https://a.example/a": build_page("Gout", GOUT)})
    # A copy, since the reader of `built` writes its lock file from a background thread.
    directory = shutil.copytree(built.directory, tmp_path / "copy", ignore=shutil.ignore_patterns(".*.lock"))
    monkeypatch.setattr("os.access", lambda path, mode: False)  # permissions would not stop root
    assert get_hit_names(honspark.open_index(index=directory).search("gout")) == ["a"]
    assert not list(directory.glob("*/tantivy/.*.lock"))


def test_pages_of_a_newly_supported_language_are_analysed_again(built, monkeypatch):
    assert honspark.build_index(built).added == 0
    monkeypatch.setattr(building, "get_stemming_language", lambda language: "xx")
    summary = honspark.build_index(built)
    assert summary.added == summary.removed == summary.pages > 0
