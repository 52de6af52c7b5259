"""Whatever happens to the warehouse, the cache must say what the warehouse's own views say."""

from contextlib import closing

from honspark import Warehouse
from honspark.apps.review import Decision, store_decision
from honspark.checklists import CRITERION_NAMES
from honspark.interfaces.desk.warehouse_cache import WarehouseCache
from honspark.warehouse import commits, journal
from tests.support.results import build_site_rows, write_run

VERDICTS = "SELECT site, criterion, verdict, run_id FROM {} ORDER BY ALL"
SITES = "SELECT site, trust, missing, run_id FROM {} ORDER BY ALL"


def assert_cache_matches_warehouse(cache):
    cache.refresh()
    for statement, view, own in [(VERDICTS, "current_verdicts", "queue"), (SITES, "current_sites", "grid")]:
        expected = cache.warehouse.rows(statement.format(view))
        assert cache.query_rows(statement.format(view), {}) == cache.query_rows(statement.format(own), {}) == expected
    assert cache.query_rows(SITES.format("run_grid"), {}) == cache.warehouse.rows(SITES.format("sites"))


def test_cache_tracks_new_replaced_and_deleted_runs_and_compacted_reviews(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "COMPACTION_FILE_COUNT", 2)
    warehouse = write_run(Warehouse(tmp_path), "1", [build_site_rows(f"{name}.example") for name in "abcdef"])
    with closing(WarehouseCache(warehouse)) as cache:
        write_run(
            warehouse,
            "2",
            [build_site_rows("a.example", ["date"], on=2), build_site_rows("b.example", (), CRITERION_NAMES, on=2)],
        )
        assert_cache_matches_warehouse(cache)
        for name in CRITERION_NAMES[:3]:
            store_decision(warehouse, Decision("c.example", name, "not_met", "Ada", model_verdict="met"))
            cache.refresh()
        assert len(cache.query_rows("FROM reviews", {})) == 3
        write_run(warehouse, "2", [build_site_rows(f"{name}.example", ["funding"], on=3) for name in "bcdefg"])
        assert_cache_matches_warehouse(cache)
        commits.withdraw_run(warehouse.store, "2")
        assert_cache_matches_warehouse(cache)


def test_candidates_are_updated_by_site_as_the_view_would_be(own_desk):
    cache, statement = own_desk.desk.cache, "SELECT * FROM current_candidates ORDER BY rank"
    for criterion in CRITERION_NAMES[:2]:
        store_decision(cache.warehouse, Decision("good.example", criterion, "not_met", "Ada", model_verdict="met"))
        cache.refresh()
        assert cache.query_rows(statement, {}) == cache.warehouse.rows(statement) != []
    commits.withdraw_run(cache.warehouse.store, cache.query_rows(statement, {})[0]["run_id"])
    cache.refresh()
    assert cache.query_rows(statement, {}) == cache.warehouse.rows(statement) == []


def test_damaged_run_shows_a_warning_and_keeps_the_cache(own_desk):
    cache = own_desk.desk.cache
    marker = "runs/run_id=damaged/run.parquet"
    cache.warehouse.store.write(marker, b"damaged")
    own_desk.wait_for("/api/sites", lambda payload: cache.refresh_error and payload["total"] == 6)
    assert "may be out of date" in own_desk.get("/sites").text
    cache.warehouse.store.delete(marker)
    own_desk.wait_for("/api/sites", lambda _: cache.refresh_error is None)


def test_an_unexpected_exception_is_logged_and_shown_and_polling_continues(own_desk, monkeypatch, caplog):
    cache = own_desk.desk.cache
    with monkeypatch.context() as patch:
        patch.setattr(cache, "refresh", lambda: 1 / 0)
        own_desk.wait_for("/api/sites", lambda _: cache.refresh_error)
        assert "ZeroDivisionError" in own_desk.get("/sites").text
    assert "division by zero" in caplog.text
    own_desk.wait_for("/api/sites", lambda _: cache.refresh_error is None)
