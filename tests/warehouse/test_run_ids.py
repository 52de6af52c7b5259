from itertools import permutations
from pathlib import Path

import pytest

from honspark import UsageError
from tests.support.commands import run_honspark
from tests.support.runs import write_observation
from tests.support.servers import serve_routes
from tests.support.warcs import write_crawl

COMMANDS = ("check", "score", "screen", "watch", "wiki score")
WIKI_DUMP = Path(__file__).parents[2] / "examples/wikipedia/dump.xml"


def read_files(warehouse):
    paths = Path(warehouse.location).rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize(("owner", "command"), list(permutations(COMMANDS, 2)))
def test_a_command_refuses_the_run_id_of_another(warehouse, tmp_path, owner, command):
    write_observation(
        warehouse, "march", 1, {"a": []}, command=owner, alerts=[{"alert_id": "1", "site": "a", "kind": "lost"}]
    )
    archive = write_crawl(warehouse.get_directory("crawls") / "march/a.warc.gz", "a", {"https://a/": "<p>Asthma"})
    expected_files = read_files(warehouse)
    with serve_routes({"/": "<p>Asthma"}) as server:
        (registry := tmp_path / "sites.txt").write_text(server.url)
        source = {"check": registry, "watch": registry, "wiki score": WIKI_DUMP}.get(command, archive)
        result = run_honspark(*command.split(), source, "--warehouse", warehouse.location, "--run-id", "march")
        assert not server.requests
    assert result.status == 2
    assert f"`honspark {owner}`" in result.err
    assert read_files(warehouse) == expected_files
    assert warehouse.store.list_directories("_staging") == []


def test_an_unfinished_run_keeps_its_id_and_checkpoints(warehouse):
    with warehouse.begin_run("watch", "march") as run:
        run.staging.save_checkpoint("plan", 1)
    with pytest.raises(UsageError, match="unfinished run of `honspark watch`"), warehouse.begin_run("score", "march"):
        pass
    with warehouse.begin_run("watch", "march") as run:
        assert run.staging.load_checkpoint("plan") == 1


@pytest.mark.parametrize("command", ["watch", "screen"])
def test_the_archives_of_a_pruned_run_are_not_resumed(warehouse, command):
    write_crawl(warehouse.get_directory("crawls") / "march/a.warc.gz", "a", {"https://a/": "<p>Asthma"})
    with pytest.raises(UsageError, match="crawls/march"), warehouse.begin_run(command, "march"):
        pass
