import os
from pathlib import Path

import pytest

import honspark
from honspark.crawl import CrawlTask, crawl_sites
from honspark.pipeline.read import read_page
from honspark.settings import Settings
from honspark.storage.site_lists import collect_seeds
from honspark.warehouse import Warehouse
from tests.support.commands import run_honspark
from tests.support.file_servers import start_s3_server
from tests.support.runs import get_test_date, write_observation
from tests.support.servers import serve_routes
from tests.support.warcs import write_crawl

PAGE = "<title>Asthma</title><p>Asthma is a disease of the airways, and inhalers relieve its symptoms. {}"


def prune(warehouse, days=0, **options):
    return [(item.kind, item.name) for item in honspark.prune(days, warehouse=warehouse.location, **options)]


def list_run_ids(warehouse):
    return [run["run_id"] for run in warehouse.list_runs()]


def test_old_runs_are_deleted_and_current_verdicts_kept(warehouse):
    write_observation(warehouse, "only-look-at-b", 0, {"b": []})
    for number in (1, 2, 3):
        write_observation(warehouse, f"a{number}", number, {"a": ["date"][: number % 2]})
    write_observation(warehouse, "a-is-down", 4, {"a": None}, coverage="unreachable")
    before = warehouse.rows("FROM current_sites ORDER BY site")
    assert prune(warehouse, days=1) == []
    assert prune(warehouse, keep=4) == []
    assert prune(warehouse, keep=3, dry_run=True) == [("run", "a1")]
    assert prune(warehouse, keep=0) == [("run", "a1"), ("run", "a2")]
    assert warehouse.rows("FROM current_sites ORDER BY site") == before
    assert not list(Path(warehouse.location).glob("*/run_id=a[12]"))


def test_baselines_and_alerts_stay(warehouse):
    alert = {"alert_id": "1", "site": "a", "kind": "lost"}
    for number in range(4):
        log = [{"site": "a", "checked_at": get_test_date(number), "baselines": ["w0"]}]
        write_observation(
            warehouse, f"w{number}", number, {"a": []}, command="watch", watch_log=log, alerts=[alert] * (number == 1)
        )
    assert prune(warehouse) == [("run", "w1"), ("run", "w2")]
    assert {run["run_id"]: run["status"] for run in warehouse.list_runs()} == {
        "w0": "complete",
        "w1": "pruned",
        "w3": "complete",
    }
    assert warehouse.rows("SELECT alert_id FROM open_alerts") == [{"alert_id": "1"}]
    assert prune(warehouse) == []


def score_revisiting_crawls(warehouse):
    """Score four crawls, of which the last two revisit the second, and return the path of the last."""
    with serve_routes({"/": PAGE.format("First")}) as server:
        (seed,), previous = collect_seeds([server.url]), None
        for name, text in {"replaced": "First", "original": "Second", "same": "Second", "latest": "Second"}.items():
            server.routes["/"] = PAGE.format(text)
            task = CrawlTask(seed, trusted=True, previous=previous)
            (crawl,) = crawl_sites([task], warehouse.get_directory("crawls") / name, Settings(delay=0, render=False))
            honspark.score(crawl.path, run_id=name, warehouse=warehouse.location, engine="inline", verify=False)
            previous = crawl.path
    return previous


def test_a_crawl_stays_while_a_revisit_points_into_it(warehouse):
    previous = score_revisiting_crawls(warehouse)
    pruned = prune(warehouse)
    assert [name.split("/")[1] for kind, name in pruned if kind == "crawl"] == ["replaced", "same"]
    assert list_run_ids(warehouse) == ["latest"]
    (page,) = warehouse.rows("FROM current_pages")
    assert b"Second" in read_page(warehouse.resolve(page["warc_path"]), page["warc_offset"], page["warc_length"]).body
    assert honspark.score(previous, warehouse=warehouse.location, engine="inline").pages == 1


@pytest.mark.slow
def test_on_s3_a_crawl_stays_while_a_run_or_a_revisit_needs_it(warehouse, monkeypatch):
    score_revisiting_crawls(warehouse)
    write_crawl(warehouse.get_directory("crawls") / "unscored/a.warc.gz", "a", {"https://a/": PAGE})
    warehouse.store.delete_directory("_staging")  # a copy of its locks would look like fresh leases
    with start_s3_server(monkeypatch) as server:
        server.upload(Path(warehouse.location), "pruned")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        remote = Warehouse("s3://pruned")
        assert [name.split("/")[1] for kind, name in prune(remote) if kind == "crawl"] == ["replaced", "same"]
        assert remote.store.list_directories("crawls") == ["crawls/latest", "crawls/original", "crawls/unscored"]


def test_an_unscored_crawl_is_kept_for_a_week(warehouse):
    write_observation(warehouse, "r", 0, {"a": []})
    fresh, forgotten = (
        write_crawl(warehouse.get_directory("crawls") / name / "a.warc.gz", "a", {"https://a/": PAGE})
        for name in ("fresh", "forgotten")
    )
    fresh.write_bytes(fresh.read_bytes()[:-200] + b"still being written")
    os.utime(forgotten, (0, 0))
    assert prune(warehouse) == [("crawl", "crawls/forgotten/a.warc.gz")]
    assert fresh.exists()


def test_orphan_files_are_deleted_unless_their_run_is_alive(warehouse):
    write_observation(warehouse, "r", 0, {"a": []})
    with warehouse.begin_run("score", "stopped") as stopped:
        stopped.staging.save_checkpoint("step", 1)
    with warehouse.begin_run("score", "alive") as alive:
        alive.write_rows("sites", [{"site": "b"}])
        assert prune(warehouse) == [("leftovers", "stopped")]
        alive.commit()
    assert list_run_ids(warehouse) == ["r", "alive"]


def test_the_command_says_what_it_frees(warehouse):
    for number in range(2):
        write_observation(warehouse, f"r{number}", number, {"a": []})
    arguments = "prune", "--warehouse", warehouse.location, "--older-than"
    assert run_honspark(*arguments, -1).status == 2
    assert run_honspark(*arguments, 0, "--dry-run").err.startswith("Would free")
    assert [row["name"] for row in run_honspark(*arguments, 0, "--format", "json").json()] == ["r0"]
    assert run_honspark(*arguments, 0).err == "Nothing to prune.\n"
