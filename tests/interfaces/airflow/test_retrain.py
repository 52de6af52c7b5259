import pytest

from honspark.apps.review import create_decision, store_decision
from honspark.ml.datasets.folds import is_held_out
from honspark.pipeline.score.model import load_model
from honspark.warehouse import Warehouse
from tests.support.commands import run_honspark
from tests.support.servers import serve_routes
from tests.support.warcs import write_crawl
from tests.support.watching import load_example_pages

pytestmark = pytest.mark.airflow

NAMES = [f"clinic{number}.example" for number in range(100)]
SITES = [next(name for name in NAMES if not is_held_out(name)), *list(filter(is_held_out, NAMES))[:20]]


def test_it_promotes_once_and_only_after_a_fair_test(airflow, tmp_path):
    for site in SITES:
        write_crawl(
            tmp_path / f"crawl/{site}.warc", site, {f"https://{site}/privacy": load_example_pages()["/privacy.html"]}
        )
    run_honspark("score", tmp_path / "crawl", "--warehouse", tmp_path / "w", "--engine", "inline")
    warehouse, promoted = Warehouse(tmp_path / "w"), tmp_path / "w/models/promoted.npz"

    def retrain():
        run = airflow.run("honspark_retrain", warehouse=warehouse.location)
        assert run.state == "success", run.log
        return run

    assert (retrain().tasks, promoted.exists()) == ({"retrain": ["skipped"]}, False)
    for row in warehouse.rows("FROM site_scores WHERE criterion = 'privacy'"):
        store_decision(warehouse, create_decision(row, "met", "Ana"))
    assert retrain().events["honspark_model"]["version"] == load_model(promoted).version
    assert retrain().events == {}

    # The other DAGs take the promoted model, as is seen when it is damaged.
    promoted.write_text("damaged")
    with serve_routes() as server:
        (tmp_path / "sites.txt").write_text(server.url)
        run = airflow.run("honspark_assess", sites=tmp_path / "sites.txt", warehouse=warehouse.location)
    assert (run.tasks["plan"], str(promoted) in run.log) == (["failed"], True)
