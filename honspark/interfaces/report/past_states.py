"""The warehouse's current views as they were on an earlier day, for the sites of a registry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

import pyarrow as pa
from duckdb import DuckDBPyConnection

from honspark.apps.registry.files import RegistryRow
from honspark.core.schemas import sort_views
from honspark.interfaces.report.periods import get_day_end
from honspark.interfaces.report.queries import create_query_function, translate_read_errors
from honspark.warehouse import Warehouse

_IN_SCOPE = "site IN (SELECT site FROM stored_registry_log)"
_STORED_TABLES = {
    "runs": "FROM memory.main.runs",
    "sites": f"""
        SELECT s.*, coalesce(fetched_at, finished_at) AS seen_at
        FROM memory.main.sites s JOIN stored_runs USING (run_id) WHERE {_IN_SCOPE}""",
    "reviews": f"""
        SELECT r.*, least(reviewed_at, seen_at) AS seen_at
        FROM memory.main.reviews r LEFT JOIN stored_sites s ON s.site = r.site AND s.run_id = r.model_run_id
        WHERE r.{_IN_SCOPE}""",
    # The passages would take most of the memory. The views need a quote only to tell whether a review has lapsed.
    "site_scores": f"""
        SELECT * REPLACE (
            CASE WHEN false THEN terms END AS terms,
            CASE WHEN false THEN runners_up END AS runners_up,
            CASE WHEN false THEN evidence_url END AS evidence_url,
            CASE WHEN site IN (SELECT site FROM stored_reviews) THEN evidence_text END AS evidence_text
        ) FROM memory.main.site_scores WHERE {_IN_SCOPE}""",
    "passage_checks": f"FROM memory.main.passage_checks WHERE {_IN_SCOPE}",
    "alert_states": f"FROM memory.main.alert_states WHERE {_IN_SCOPE}",
}
# A decision counts from the capture that it was made on, and the registry's first import stands for all earlier days.
_CONDITIONS = {
    "sites": "seen_at < $cutoff",
    "reviews": "seen_at < $cutoff OR undoes IS NOT NULL",
    "registry_log": "changed_at < $cutoff OR changed_at = (SELECT min(changed_at) FROM stored_registry_log)",
}
_MATERIALIZED_VIEWS = ("current_observations", "current_reviews", "registry")


class PastStates:
    """After `move_to`, `query` reads `current_sites`, `current_verdicts` and `registry` as of that day."""

    def __init__(self, connection: DuckDBPyConnection, has_registry: bool) -> None:
        self._connection = connection
        self.query = create_query_function(connection)
        self.has_registry = has_registry

    def move_to(self, day: date) -> None:
        for name, condition in _CONDITIONS.items():
            statement = f"CREATE OR REPLACE TEMP TABLE {name} AS FROM stored_{name} WHERE {condition}"
            self._connection.execute(statement, {"cutoff": get_day_end(day)})
        for view in sort_views(["current_sites", "current_verdicts", "registry"]):
            kind = "TABLE" if view.name in _MATERIALIZED_VIEWS else "VIEW"
            self._connection.execute(f"CREATE OR REPLACE TEMP {kind} {view.name} AS {view.select}")


@contextmanager
def open_past_states(warehouse: Warehouse, registry: Sequence[RegistryRow] | None) -> Iterator[PastStates]:
    """Yield the states of the sites in `registry`; or else of those in the stored registry; or else of all sites."""
    with translate_read_errors(warehouse), warehouse.connect(names=[*_STORED_TABLES, "registry_log"]) as connection:
        connection.execute("CREATE TEMP TABLE stored_registry_log AS FROM memory.main.registry_log")
        has_registry = registry is not None or bool(connection.sql("FROM stored_registry_log LIMIT 1").fetchall())
        if registry is not None:
            connection.register("listed", _convert_registry_rows(registry))
            connection.execute("DELETE FROM stored_registry_log; INSERT INTO stored_registry_log BY NAME FROM listed")
        elif not has_registry:
            connection.execute("""
                INSERT INTO stored_registry_log BY NAME
                SELECT DISTINCT site, 'certified' AS status FROM memory.main.sites
            """)
        connection.execute("UPDATE stored_registry_log SET changed_at = to_timestamp(0) WHERE changed_at IS NULL")
        for name, select in _STORED_TABLES.items():
            connection.execute(f"CREATE TEMP TABLE stored_{name} AS {select}")
        for name in _STORED_TABLES.keys() - _CONDITIONS.keys():
            connection.execute(f"CREATE TEMP VIEW {name} AS FROM stored_{name}")
        yield PastStates(connection, has_registry)


def _convert_registry_rows(registry: Sequence[RegistryRow]) -> pa.Table:
    """Return `registry` with columns of text, which the INSERT converts."""
    schema = pa.schema(dict.fromkeys(("site", "status", "certificate", "owner", "contact", "expires_on"), pa.string()))
    rows = [
        {"status": "certified"} | {name: value for name, value in row.values.items() if value} | {"site": row.seed.site}
        for row in registry
    ]
    return pa.Table.from_pylist(rows, schema)
