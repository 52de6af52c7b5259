import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import honspark
from honspark.warehouse import Run
from tests.support.commands import run_honspark as run
from tests.support.crawls import generate_prose
from tests.support.servers import Reply
from tests.support.watching import DISCLAIMER, get_alert_names, start_watched_site


def run_watch_command(site, *arguments):
    return run("watch", site.registry, "--warehouse", site.warehouse.location, "--delay", 0, *arguments)


def test_only_the_sites_that_are_due_are_visited(site, tmp_path):
    ended = run_watch_command(site)
    assert (ended.status, ended.out, len(site.warehouse.list_runs())) == (0, "", 1)
    assert "No site is due" in ended.err
    assert run_watch_command(site, "--format", "json").json() == []

    (tmp_path / "other").mkdir()
    with start_watched_site(tmp_path / "other") as other:
        site.registry.write_text(f"{site.server.url}\n{other.server.url}")
        assert site.run_round(everything=False).checked == 1
        assert site.server.paths == []
        assert site.run_round(everything=False, interval_days=0).checked == 2


def test_an_unchanged_site_costs_a_fifth_of_its_bytes_at_most(tmp_path):
    with start_watched_site(tmp_path) as site:
        for path in site.pages:
            site.append_to_main(path, f"<p>{generate_prose(path, 500)}</p>")  # as large as a small real page
        site.run_round()
        first = site.get_watch_row()["bytes"]
        for _ in range(2):
            site.run_round()
            assert 0 < site.get_watch_row()["bytes"] <= first / 5


def test_the_command_prints_the_digest_or_rows_and_a_sites_text_stays_text(site):
    site.edit_page("/", DISCLAIMER, "=HYPERLINK(1) \x1b[2J is our new motto for everyone.")
    assert "lost complementarity" in run_watch_command(site, "--all").out.partition("SUSPECTED")[2]

    ended = run_watch_command(site, "--run-id", "second")
    assert ended.status == 0
    assert "1 site checked, 1 alert (1 lost)" in ended.out
    assert "Before: The information on this site" in ended.out
    assert "\x1b" not in ended.out
    assert ended.out == (site.warehouse.get_directory("reports") / "watch/second.txt").read_text(encoding="utf-8")
    (row,) = csv.DictReader(io.StringIO(run_watch_command(site, "--run-id", "second", "--format", "csv").out))
    assert row["after_text"].startswith("'=HYPERLINK")


def test_a_site_that_cannot_be_read_is_named_and_gives_status_3(site):
    site.replace_all(Reply(status=404))
    ended = run_watch_command(site, "--all")

    assert ended.status == 3
    assert f"Could not read {site.server.url}" in ended.err


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--webhook", "hooks"], "not a web address"), (["--email", "ana"], "not an e-mail")]
)
def test_a_wrong_channel_is_refused_before_the_crawl(tmp_path, arguments, message):
    with start_watched_site(tmp_path) as site:
        ended = run_watch_command(site, *arguments)

    assert (ended.status, site.server.paths) == (2, [])
    assert message in ended.err


def test_a_round_that_is_run_again_does_not_confirm_itself(site):
    site.pages["/privacy.html"] = None

    assert site.run_rounds(3, run_id="monday") == []
    assert site.server.paths == []


def test_a_round_that_is_killed_before_its_commit_resumes_and_counts_once(site, monkeypatch):
    site.pages["/privacy.html"] = None
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Run, "commit", lambda run: (_ for _ in ()).throw(KeyboardInterrupt))
        site.run_round()

    assert site.run_rounds(1) == []
    assert site.server.paths == []
    assert site.run_rounds(1) == ["lost privacy"]


def test_a_round_with_errors_leaves_no_plan_to_the_next(site, tmp_path):
    site.pages["/attacks.html"] = Reply(status=500)
    assert site.run_round(everything=False, interval_days=0).errors == 1

    assert site.run_round(everything=False).checked == 0


def test_a_round_cannot_replace_another_commands_run(site):
    honspark.score(site.warehouse.get_directory("crawls"), run_id="mine", warehouse=site.warehouse.location)

    assert run_watch_command(site, "--all", "--run-id", "mine").status == 2
    assert site.warehouse.list_runs()[-1]["command"] == "score"


def test_rounds_at_the_same_time_are_serialized_and_alert_once(site):
    site.pages["/privacy.html"] = None
    with ThreadPoolExecutor(3) as threads:
        outcomes = list(threads.map(lambda _: site.run_round(), range(3)))

    assert get_alert_names(alert for outcome in outcomes for alert in outcome.alerts) == ["lost privacy"]


def test_pruning_keeps_the_baselines_and_the_open_alerts(site):
    site.run_rounds(2)
    site.pages["/privacy.html"] = None
    assert site.run_rounds(1) == []
    assert honspark.prune(0, warehouse=site.warehouse.location)

    assert site.run_rounds(2) == ["lost privacy"]
    honspark.prune(0, warehouse=site.warehouse.location)
    assert site.run_rounds(1) == []
    assert site.list_open_alerts() == ["lost privacy"]


def test_a_warehouse_that_is_moved_keeps_its_baselines(site, tmp_path):
    site.run_rounds(1)
    site.settings["warehouse"] = shutil.move(site.warehouse.location, tmp_path / "moved")
    site.pages["/privacy.html"] = None

    assert site.run_rounds(2) == ["lost privacy"]


def test_a_baseline_that_somebody_deleted_is_reported(site):
    shutil.rmtree(site.warehouse.get_directory("crawls"))
    site.pages["/privacy.html"] = None

    assert site.run_round().errors == 1
    assert "new baseline" in site.warehouse.rows("FROM errors")[0]["reason"]
