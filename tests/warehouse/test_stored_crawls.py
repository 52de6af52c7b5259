"""Pruning and rescoring of real crawls whose revisit records point into older archives."""

import os
import shutil
from pathlib import Path

import pytest

import honspark
from honspark import Warehouse
from honspark.crawl import CrawlTask, crawl_sites
from honspark.pipeline.read import read_page
from honspark.settings import Settings
from honspark.storage.site_lists import collect_seeds
from tests.support.file_servers import serve_files
from tests.support.servers import Reply, serve_routes
from tests.support.watching import load_example_pages, start_watched_site


@pytest.fixture
def server():
    with serve_routes(load_example_pages()) as server:
        yield server


def crawl_site(server, output_directory, previous=None):
    (seed,) = collect_seeds([server.url])
    settings = Settings(delay=0, render=False, retries=0, max_wait=0)
    (crawl,) = crawl_sites([CrawlTask(seed, trusted=True, previous=previous)], output_directory, settings)
    return crawl.path


def score(warehouse, path):
    return honspark.score(path, warehouse=warehouse.location, engine="inline").run_id


def get_privacy_verdict(warehouse, run_id):
    statement = "SELECT verdict FROM site_scores WHERE criterion = 'privacy' AND run_id = ?"
    (row,) = warehouse.rows(statement, [run_id])
    return row["verdict"]


def delete_privacy_page(pages):
    del pages["/privacy.html"]


@pytest.mark.parametrize("has_absolute_paths", [False, True], ids=["relative paths", "paths of 0.1.0"])
@pytest.mark.parametrize("alias", ["linked crawls", "linked warehouse", "relative path", "moved", "linked run"])
def test_prune_keeps_revisit_targets_under_any_alias(server, tmp_path, monkeypatch, alias, has_absolute_paths):
    root, disk = tmp_path / "warehouse", tmp_path / "disk"
    disk.mkdir()
    (root / "crawls").mkdir(parents=True)
    if alias in ("linked crawls", "moved"):
        (root / "crawls").rmdir()
        (root / "crawls").symlink_to(disk)
    elif alias == "linked run":
        (root / "crawls/latest").symlink_to(disk)
    elif alias == "linked warehouse":
        (tmp_path / "link").symlink_to(root)
        root = tmp_path / "link"
    else:
        monkeypatch.chdir(tmp_path)
        root = Path("disk/../warehouse")
    if has_absolute_paths:
        for module in ("page_stage", "job"):
            monkeypatch.setattr(f"honspark.pipeline.{module}.get_stored_path", lambda path, _: os.path.realpath(path))
    warehouse, previous = Warehouse(root), None
    for name in ("original", "unchanged", "latest"):
        previous = crawl_site(server, root / "crawls" / name, previous)
        score(warehouse, previous)
        os.utime(previous, (0, 0))
    if alias == "moved":
        shutil.move(root, root := tmp_path / "moved")
        (root / "crawls").unlink()
        shutil.move(disk, root / "crawls")
        warehouse = Warehouse(root)

    pruned = honspark.prune(0, warehouse=root)
    assert [item.name.split("/")[1] for item in pruned if item.kind == "crawl"] == ["unchanged"]
    if not has_absolute_paths:
        for page in warehouse.rows("FROM current_pages"):
            assert read_page(warehouse.resolve(page["warc_path"]), page["warc_offset"], page["warc_length"]).body
    assert get_privacy_verdict(warehouse, score(warehouse, root / "crawls/latest")) == "met"


@pytest.mark.parametrize("is_linked", [False, True], ids=["directory", "symbolic link"])
def test_a_deleted_page_stays_deleted_after_prune(tmp_path, is_linked):
    with start_watched_site(tmp_path) as site:
        crawls = Path(site.warehouse.location, "crawls")
        if is_linked:
            crawls.parent.mkdir()
            (tmp_path / "disk").mkdir()
            crawls.symlink_to(tmp_path / "disk")
        first_run_id = site.run_round().run_id
        delete_privacy_page(site.pages)
        site.run_rounds(2)
    assert first_run_id in [item.name for item in honspark.prune(0, warehouse=site.warehouse.location)]
    assert get_privacy_verdict(site.warehouse, score(site.warehouse, crawls)) == "not_met"


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_the_latest_usable_crawl_is_scored_in_any_directory(server, warehouse, tmp_path, is_remote):
    crawl_site(server, tmp_path / "archives/z-old")
    truncated = crawl_site(server, tmp_path / "archives/truncated")
    truncated.write_bytes(truncated.read_bytes()[:-20])
    delete_privacy_page(server.routes)
    crawl_site(server, tmp_path / "archives/new")
    server.routes["/"] = Reply(status=500)
    crawl_site(server, tmp_path / "archives/failed")
    with serve_files(tmp_path) as files:
        urls = [f"{files.url}/{path.relative_to(tmp_path)}" for path in tmp_path.glob("archives/*/*.warc.gz")]
        run_id = score(warehouse, urls if is_remote else tmp_path / "archives")
    assert get_privacy_verdict(warehouse, run_id) == "not_met"


@pytest.mark.parametrize("pruned_name", ["owner", "linked"])
def test_prune_keeps_the_archives_of_another_warehouse_with_the_same_crawls(server, tmp_path, pruned_name):
    owner, linked = Warehouse(tmp_path / "owner"), Warehouse(tmp_path / "linked")
    crawls = owner.get_directory("crawls")
    Path(linked.location).mkdir()
    Path(linked.location, "crawls").symlink_to(crawls)
    pruned, other = (owner, linked) if pruned_name == "owner" else (linked, owner)
    paths = {name: crawl_site(server, crawls / name) for name in ("shared", "other", "expired", "current")}
    for name in ("shared", "expired", "current"):
        score(pruned, paths[name])
    for name in ("shared", "other"):
        score(other, paths[name])
    for path in paths.values():
        os.utime(path, (0, 0))
    honspark.prune(0, warehouse=pruned.location)
    assert [name for name, path in paths.items() if not path.exists()] == ["expired"]


def test_a_later_crawl_without_a_usable_page_does_not_replace_the_current_one(server, warehouse):
    crawls = warehouse.get_directory("crawls")
    score(warehouse, crawl_site(server, crawls / "current"))
    server.routes["/"] = "<title>404 Not Found</title><h1>Page not found</h1>"
    score(warehouse, crawl_site(server, crawls / "error-page"))
    assert get_privacy_verdict(warehouse, score(warehouse, crawls)) == "met"
