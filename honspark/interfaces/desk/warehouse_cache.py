"""An in-memory cache of the warehouse tables that the desk reads, refreshed incrementally.

The warehouse's views scan every Parquet file at each query, which takes seconds on 100,000 sites. Here the same views
run on DuckDB tables, and those that lists need are materialized.
"""

import logging
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from honspark.checklists import CRITERION_NAMES
from honspark.core.rows import QueryParameters
from honspark.core.schemas import extract_identifiers, get_table_definition, list_table_names, load_views, sort_views
from honspark.errors import HonsparkError
from honspark.interfaces.report.queries import (
    PAGE_COLUMNS,
    build_grid_select,
    create_query_function,
    translate_read_errors,
)
from honspark.sites import fold_site
from honspark.warehouse import Warehouse, journal
from honspark.warehouse.commits import Commit, get_file_table, read_commits
from honspark.warehouse.parquet import conform_rows

logger = logging.getLogger(__name__)

_VIEWS = ("current_sites", "current_verdicts", "open_alerts", "current_candidates", "disputed_reviews", "registry")
_REVIEW_VIEWS = ("latest_reviews", "current_reviews", "current_sites", "disputed_reviews", "alert_states")
_MATERIALIZED_VIEWS = ("current_observations", "registry", *_REVIEW_VIEWS)  # in the order of their dependencies
# Decisions do not wait for these two. They are updated when the ranks are next read, or at the next poll.
_UNRANKED_VIEW, _RANKED_VIEW = "unranked_candidates", "current_candidates"
# A table has rows only for the sites in this relation, which takes far less time to search than its view.
_SOURCE_RELATIONS = {
    "alert_states": "alerts",
    "disputed_reviews": "(FROM latest_reviews WHERE role = 'second_opinion')",
}
# DuckDB does not push a filter on the site down to these inputs of a view.
_UNFILTERED_INPUTS = {_UNRANKED_VIEW: ("candidates", "current_verdicts")}
# The tables that belong to no run, each with the materialized views that depend on it.
_JOURNALS = {
    "reviews": (*_REVIEW_VIEWS, "queue", "grid"),
    "registry_log": ("registry", "alert_states"),
    "alert_actions": ("alert_states",),
}
_DESK_TABLES = {
    "queue": """
        SELECT site, criterion, run_id, verdict, model_verdict, reason, reason_code, reviewed, language, score,
            threshold, checklist <> 'honcode' AND score IS NULL AND language IS NOT NULL AS is_question,
            abs(score - threshold) / greatest(if(score >= threshold, 1 - threshold, threshold), 1e-9) AS certainty
        FROM current_verdicts
    """,
    "grid": build_grid_select("current_sites", "queue", "last_failed"),
}
_CURRENT_ONLY_TABLES = ("site_scores", "page_scores")  # too large to cache for every run
_SITE_TABLES = ("sites", "alerts", "candidates", "candidate_exclusions")  # together they name every site of a run
_RECORD_STALE_CANDIDATES = f"""
    INSERT INTO stale_candidates SELECT DISTINCT site FROM changed_sites
    WHERE site IN (SELECT site FROM candidates) OR site IN (SELECT site FROM {_UNRANKED_VIEW}) RETURNING 1
"""
_MAX_INCREMENTAL_SITES = 4  # with more sites, rebuilding a table is faster than updating it by site
_RUN_ID = pa.field("run_id", pa.string())
_BATCH_ROWS = 16_384
_MEMORY_LIMIT = "2GB"  # the rest spills to disk


class WarehouseCache:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.refresh_error: str | None = None  # why the cache is stale
        self._commits: dict[str, Commit] = {}
        self._journal_files: dict[str, set[str]] = {name: set() for name in _JOURNALS}
        self._is_ranking_stale = False
        self._write_lock = threading.Lock()
        self._stop_event = threading.Event()
        self._poll_thread = threading.Thread(target=self._poll_warehouse, name="warehouse-cache", daemon=True)
        self._database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": _MEMORY_LIMIT,
                "temp_directory": tempfile.mktemp(prefix="honspark-"),
            }
        )
        self._database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")
        self._database.create_function("fold_site", lambda site: fold_site(site), ["VARCHAR"], "VARCHAR")
        self._create_tables()
        self.refresh()
        self._refresh_ranking()
        self._poll_thread.start()

    def get_commit(self, run_id: str) -> Commit | None:
        return self._commits.get(run_id)

    def query_rows(self, statement: str, parameters: QueryParameters, **tables: pa.Table) -> list[Any]:
        """Run `statement`. Each of `tables` hides the cached table of its name."""
        if _RANKED_VIEW in statement:
            self._refresh_ranking()
        with self._database.cursor() as cursor:
            for name, rows in tables.items():
                cursor.register(name, rows)
            return create_query_function(cursor)(statement, parameters)

    def list_item_names(self) -> list[str]:
        """Return the HONcode's criteria, and then the items of the other checklists that sites were judged on."""
        statement = "SELECT DISTINCT criterion FROM checklist_items SEMI JOIN sites USING (run_id) ORDER BY 1"
        return list(dict.fromkeys([*CRITERION_NAMES, *(row["criterion"] for row in self.query_rows(statement, {}))]))

    def refresh(self, *, runs: bool = True) -> None:
        """Load new journal rows and, if `runs`, changed runs. Readers see the old state until the commit."""
        with self._write_lock, translate_read_errors(self.warehouse):
            store = self.warehouse.store
            commits = {commit.run_id: commit for commit in read_commits(store)} if runs else self._commits
            files = {name: set(journal.list_current_files(store, name)) for name in _JOURNALS}
            journals = [name for name in _JOURNALS if files[name] != self._journal_files[name]]
            changed = [run for run in {*commits, *self._commits} if commits.get(run) != self._commits.get(run)]
            if not changed and not journals:
                return
            stale_tables = [
                name
                for name in self._table_selects
                if name not in ("current_observations", _UNRANKED_VIEW)
                and (changed or any(name in _JOURNALS[table] for table in journals))
            ]
            with self._database.cursor() as cursor:
                cursor.begin()
                cursor.execute("CREATE TEMP TABLE changed_sites (site VARCHAR)")
                for name in journals:
                    self._load_journal(cursor, name, files[name] - self._journal_files[name])
                if changed:
                    self._load_runs(cursor, changed, commits)
                self._refresh_tables(cursor, stale_tables)
                stale_candidates = cursor.execute(_RECORD_STALE_CANDIDATES).fetchall()
                self._is_ranking_stale |= bool(changed or stale_candidates)
                cursor.commit()
            self._commits, self._journal_files = commits, files
            logger.debug("Refreshed the cache with %d changed runs and the journals %s", len(changed), journals)

    def close(self) -> None:
        self._stop_event.set()
        self._poll_thread.join()
        self._database.close()

    def _refresh_ranking(self) -> None:
        if not self._is_ranking_stale:
            return
        with self._write_lock, translate_read_errors(self.warehouse), self._database.cursor() as cursor:
            if self._is_ranking_stale:  # unless another thread has just rebuilt it
                cursor.begin()
                cursor.execute("CREATE TEMP TABLE changed_sites AS FROM stale_candidates; DELETE FROM stale_candidates")
                self._refresh_tables(cursor, [_UNRANKED_VIEW])
                cursor.execute(f"CREATE OR REPLACE TABLE {_RANKED_VIEW} AS {load_views()[_RANKED_VIEW].select}")
                cursor.commit()
                self._is_ranking_stale = False

    def _poll_warehouse(self) -> None:
        interval = 0.5
        while not self._stop_event.wait(interval):
            started = time.monotonic()
            try:
                self.refresh()
                self._refresh_ranking()
                self.refresh_error = None
            except HonsparkError as error:
                if self.refresh_error != str(error):
                    logger.warning("honspark: %s", error)
                self.refresh_error = str(error)
            except Exception as error:
                message = f"Reading the warehouse failed with {type(error).__name__}. The desk's log has the cause."
                if self.refresh_error != message:
                    logger.exception("Refreshing the desk failed")
                self.refresh_error = message
            interval = min(max(0.5, 30 * (time.monotonic() - started)), 5)  # many runs take long to list

    def _create_tables(self) -> None:
        views = sort_views(_VIEWS)
        table_names = extract_identifiers(" ".join(view.select for view in views)) | {
            "checklist_items",
            "errors",
            *_CURRENT_ONLY_TABLES,
        }
        schemas = {name: get_table_definition(name).arrow_schema for name in list_table_names() if name in table_names}
        self._columns = {name: schema.names for name, schema in schemas.items()}
        self._columns["page_scores"] = PAGE_COLUMNS
        self._table_selects = {
            name: load_views()[name].select for name in (*_MATERIALIZED_VIEWS, _UNRANKED_VIEW)
        } | _DESK_TABLES
        for name, columns in self._columns.items():
            self._database.register("incoming", pa.Table.from_batches([], schemas[name]).select(columns))
            self._database.execute(f"CREATE TABLE {name} AS SELECT *, NULL::VARCHAR AS run_id FROM incoming")
        self._database.execute("CREATE TABLE stale_candidates (site VARCHAR)")
        for view in views:
            kind = "TABLE" if view.name in (*self._table_selects, _RANKED_VIEW) else "VIEW"
            self._database.execute(f"CREATE {kind} {view.name} AS {view.select}")
        for name, select in (_DESK_TABLES | {"run_grid": build_grid_select("sites", "site_scores")}).items():
            self._database.execute(f"CREATE TABLE {name} AS {select}")

    def _load_journal(self, cursor: DuckDBPyConnection, name: str, new_files: set[str]) -> None:
        # After compaction, a new file may contain rows that are already cached.
        self._register_files(cursor, name, dict.fromkeys(sorted(new_files)), self._columns[name])
        cursor.execute(f"""
            CREATE OR REPLACE TEMP TABLE loaded AS FROM incoming;
            CREATE OR REPLACE TEMP TABLE added AS FROM loaded EXCEPT FROM {name} SEMI JOIN loaded USING (site)
        """)
        cursor.execute(f"INSERT INTO {name} FROM added; INSERT INTO changed_sites SELECT site FROM added")

    def _load_runs(self, cursor: DuckDBPyConnection, changed: Sequence[str], commits: Mapping[str, Commit]) -> None:
        cursor.execute(
            "CREATE TEMP TABLE changed AS SELECT unnest(string_split(?, ' ')) AS run_id", [" ".join(changed)]
        )
        self._replace_runs(cursor, [commits[run_id] for run_id in changed if run_id in commits])
        self._refresh_tables(cursor, ["current_observations"])
        cursor.execute("""
            CREATE TEMP TABLE required_runs AS
                SELECT site, run_id FROM current_observations SEMI JOIN changed_sites USING (site);
            CREATE TEMP TABLE missing_runs AS FROM required_runs ANTI JOIN site_scores USING (site, run_id)
        """)
        sources = [
            commits[run_id] for (run_id,) in cursor.execute("SELECT DISTINCT run_id FROM missing_runs").fetchall()
        ]
        for name in _CURRENT_ONLY_TABLES:
            cursor.execute(f"""
                DELETE FROM {name} USING required_runs r WHERE {name}.site = r.site AND {name}.run_id <> r.run_id
            """)
            self._register_files(cursor, name, _map_files_to_runs(sources, name), self._columns[name])
            cursor.execute(f"INSERT INTO {name} FROM incoming WHERE (site, run_id) IN (FROM missing_runs)")

    def _replace_runs(self, cursor: DuckDBPyConnection, commits: Sequence[Commit]) -> None:
        """Delete the rows of the runs in the table `changed`, and insert those of `commits`."""
        is_changed = "run_id IN (FROM changed)"
        selects = (f"SELECT site FROM {name} WHERE {is_changed}" for name in _SITE_TABLES)
        record_sites = f"INSERT INTO changed_sites {' UNION ALL '.join(selects)}"
        cursor.execute(record_sites)
        for name in [*self._columns, "run_grid"]:
            cursor.execute(f"DELETE FROM {name} WHERE {is_changed}")
        runs_schema = get_table_definition("runs").arrow_schema.append(_RUN_ID)
        cursor.register("incoming", pa.Table.from_pylist([commit.to_row() for commit in commits], runs_schema))
        cursor.execute("INSERT INTO runs FROM incoming")
        for name, columns in self._columns.items():
            if name not in _CURRENT_ONLY_TABLES and (files := _map_files_to_runs(commits, name)):
                self._register_files(cursor, name, files, columns)
                cursor.execute(f"INSERT INTO {name} FROM incoming")
        cursor.execute(record_sites)
        for group in _group_commits(commits):
            files = _map_files_to_runs(group, "site_scores")
            self._register_files(
                cursor, "site_scores", files, ["site", "criterion", "verdict", "reason", "reason_code"]
            )
            cursor.execute(f"INSERT INTO run_grid {build_grid_select('sites', 'incoming')}")

    def _refresh_tables(self, cursor: DuckDBPyConnection, names: Sequence[str]) -> None:
        """Update the materialized tables `names` for the sites in `changed_sites`."""
        sites = cursor.execute(f"SELECT DISTINCT site FROM changed_sites LIMIT {_MAX_INCREMENTAL_SITES + 1}").fetchall()
        for name in names:
            if len(sites) > _MAX_INCREMENTAL_SITES:
                cursor.execute(f"CREATE OR REPLACE TABLE {name} AS {self._table_selects[name]}")
                continue
            for (site,) in sites:
                self._refresh_site(cursor, name, site)

    def _refresh_site(self, cursor: DuckDBPyConnection, name: str, site: str) -> None:
        cursor.execute(f"DELETE FROM {name} WHERE site = $1", [site])
        source = _SOURCE_RELATIONS.get(name)
        if source and not cursor.execute(f"SELECT 1 FROM {source} WHERE site = $1 LIMIT 1", [site]).fetchall():
            return
        inputs = [f"{each} AS (FROM memory.main.{each} WHERE site = $1)" for each in _UNFILTERED_INPUTS.get(name, ())]
        with_clause = f"WITH {', '.join(inputs)}" if inputs else ""
        cursor.execute(f"INSERT INTO {name} {with_clause} FROM ({self._table_selects[name]}) WHERE site = $1", [site])

    def _register_files(
        self, cursor: DuckDBPyConnection, name: str, files: Mapping[str, str | None], columns: Sequence[str]
    ) -> None:
        """Register the rows of `files` (path to run id) as the relation `incoming`, which can be scanned once."""

        def iter_batches() -> Iterator[pa.RecordBatch]:
            for file, run_id in files.items():
                with self.warehouse.store.open(file) as stream:
                    for batch in pq.ParquetFile(stream).iter_batches(_BATCH_ROWS, columns=list(columns)):
                        run_ids = pa.repeat(pa.scalar(run_id, _RUN_ID.type), len(batch))
                        rows = next(conform_rows(name, batch)).select(columns)
                        yield from rows.append_column(_RUN_ID, run_ids).to_batches()

        schema = pa.schema([*map(get_table_definition(name).arrow_schema.field, columns), _RUN_ID])
        cursor.register("incoming", pa.RecordBatchReader.from_batches(schema, iter_batches()))


def _map_files_to_runs(commits: Sequence[Commit], name: str) -> dict[str, str]:
    """Return the run id of each non-empty file of the table `name`."""
    entries = ((file, rows, commit.run_id) for commit in commits for file, rows in commit.files.items())
    return {file: run_id for file, rows, run_id in entries if rows and get_file_table(file) == name}


def _group_commits(commits: Sequence[Commit]) -> list[list[Commit]]:
    """Group small runs for speed, and keep each large one separate to bound memory."""
    small = [commit for commit in commits if sum(commit.files.values()) < _BATCH_ROWS]
    return [small, *([commit] for commit in commits if sum(commit.files.values()) >= _BATCH_ROWS)]
