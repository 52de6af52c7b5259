import pytest

import honspark
from honspark.warehouse import Warehouse
from tests.support.examples import example_sites
from tests.support.searching import GOUT, build_page, build_test_index
from tests.support.servers import Reply, serve_routes

pytestmark = [pytest.mark.airflow, pytest.mark.spark]


def test_it_crawls_in_batches_and_scores_on_spark_though_one_site_fails(airflow, tmp_path):
    sites, warehouse = tmp_path / "my sites.txt", tmp_path / "ware house"
    build_test_index(tmp_path, {"https://a.example/gout": build_page("Gout", GOUT)})
    (tmp_path / "warehouse").rename(warehouse)
    with example_sites() as addresses, serve_routes({"*": Reply(status=500)}) as broken:
        sites.write_text("\n".join([*addresses.values(), broken.url]))
        run = airflow.run("honspark_assess", sites=sites, warehouse=warehouse, batch_size=2)

    assert run.state == "success", run.log
    assert run.tasks == {"plan": ["success"], "crawl": ["success"] * 2, "score": ["success"], "publish": ["success"]}
    assert "Spark-Submit cmd: spark-submit --master local" in run.log
    rows = Warehouse(warehouse).rows(
        "SELECT site, criterion, verdict, evidence_text FROM site_scores WHERE site <> 'a.example'"
    )
    assert len(rows) == 4 * 9
    privacy = {row["site"]: row for row in rows if row["criterion"] == "privacy"}
    good, poor = (addresses[name].split("/")[2] for name in ("conformant", "poor"))
    assert [privacy[site]["verdict"] for site in (good, poor, broken.site)] == ["met", "not_met", "unknown"]
    assert privacy[good]["evidence_text"]
    assert run.events["honspark_verdicts"].items() >= {"sites": 4, "errors": 1, "warehouse": str(warehouse)}.items()
    assert good in {hit.site for hit in honspark.open_index(warehouse).search("asthma")}
    assert "honspark_crawl" not in run.events  # screening these few sites would replace the current candidates


@pytest.mark.parametrize(
    ("conf", "message"), [({}, "absent.txt"), ({"allow_private": True}, "has no param 'allow_private'")]
)
def test_invalid_param_fails_without_retries(airflow, tmp_path, conf, message):
    run = airflow.run("honspark_assess", sites=tmp_path / "absent.txt", warehouse=tmp_path, **conf)

    assert (run.state, run.tasks["plan"], run.tries["plan"]) == ("failed", ["failed"], 1)
    assert run.tasks["score"] == ["upstream_failed"]
    assert message in run.log.partition("AirflowFailException")[2]
