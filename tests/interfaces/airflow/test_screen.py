import pytest

from honspark.warehouse import Warehouse
from tests.support.servers import Reply, serve_routes
from tests.support.warcs import write_warc
from tests.support.watching import load_example_pages

pytestmark = [pytest.mark.airflow, pytest.mark.spark]


@pytest.fixture
def archive(tmp_path):
    hosts = ("new.example", "known.example")
    pages = {f"https://{host}{path}": html for host in hosts for path, html in load_example_pages().items()}
    return write_warc(tmp_path / "crawl.warc.gz", pages)


def test_it_ranks_the_sites_outside_the_registry(airflow, archive, tmp_path):
    (tmp_path / "registry.txt").write_text("known.example")
    run = airflow.run(
        "honspark_screen", archives=[str(archive)], registry=tmp_path / "registry.txt", warehouse=tmp_path / "w"
    )

    assert run.state == "success", run.log
    assert Warehouse(tmp_path / "w").rows("SELECT site, rank FROM candidates") == [{"site": "new.example", "rank": 1}]
    assert run.events["honspark_candidates"]["status"] == "complete"


@pytest.mark.slow
def test_unreadable_archive_fails_the_dag_run(airflow, archive, tmp_path):
    with serve_routes({"*": Reply(status=404)}) as server:
        (tmp_path / "warc.paths").write_text(f"{archive}\n{server.url}/gone.warc.gz\n")
        run = airflow.run(
            "honspark_screen", {"HONSPARK_TASK_RETRIES": 0}, archives=tmp_path / "warc.paths", warehouse=tmp_path / "w"
        )

    assert (run.state, run.events) == ("failed", {}), run.log
    assert "1 of the archives could not be read" in run.log
    assert len(Warehouse(tmp_path / "w").rows("FROM candidates")) == 2
