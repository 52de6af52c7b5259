import pytest

from honspark import Warehouse
from honspark.pipeline.score.model import load_model, save_model
from honspark.warehouse.crawl_mirror import delete_mirrors
from tests.support.file_servers import start_s3_server
from tests.support.watching import get_alert_names, start_watched_site


@pytest.mark.slow
def test_rounds_on_s3_confirm_a_loss_with_a_model_from_s3(tmp_path, monkeypatch):
    with start_s3_server(monkeypatch) as server, start_watched_site(tmp_path) as site:
        server.upload(tmp_path / "nothing", "watched")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        warehouse, alerts = Warehouse("s3://watched/w"), []
        save_model(load_model(), model := warehouse.resolve("models/promoted.npz"))
        for _ in range(3):
            result = site.run_round(warehouse=warehouse.location, model=model, verify=False)
            assert (result.errors, result.digest.read_text().startswith("Round")) == (0, True)
            alerts += get_alert_names(result.alerts)
            site.pages.pop("/privacy.html", None)
            delete_mirrors()  # as if each round ran on another machine
        assert "lost privacy" in alerts
        paths = {row["warc_path"] for row in warehouse.rows("FROM current_pages")}
        assert paths and paths <= set(warehouse.store.list_files("crawls"))
