"""The contents of a run report."""

from collections.abc import Mapping
from dataclasses import dataclass

from honspark.checklists import CRITERION_NAMES
from honspark.core.rows import QueryFunction, QueryParameters
from honspark.core.verdicts import Verdict
from honspark.interfaces.report.queries import NotFoundError, RowPage, query_row_page


@dataclass(frozen=True)
class RunReport:
    run: Mapping[str, object]  # its row of `runs`
    sites: RowPage
    compliance: Mapping[str, Mapping[str, int]]
    alerts: RowPage
    candidates: RowPage
    errors: RowPage
    unread: RowPage


def count_verdicts(query: QueryFunction, grid: str, parameters: QueryParameters) -> dict[str, dict[str, int]]:
    """Count the rows of the relation `grid` by criterion and verdict."""
    counts = ", ".join(
        f'''count_if("{name}" = '{verdict}')::BIGINT AS {name}_{verdict}'''
        for name in CRITERION_NAMES
        for verdict in Verdict
    )
    (row,) = query(f"SELECT {counts} FROM {grid}", parameters)
    return {name: {verdict.value: row[f"{name}_{verdict}"] or 0 for verdict in Verdict} for name in CRITERION_NAMES}


def build_run_report(query: QueryFunction, run_id: str, max_sites: int, max_rows: int) -> RunReport:
    """Query the report on `run_id`, with at most `max_sites` rows in its grid and `max_rows` in each other list."""
    parameters = {"run": run_id}
    runs = query("SELECT * FROM runs WHERE run_id = $run", parameters)
    if not runs:
        raise NotFoundError(f"The warehouse holds no run {run_id}. Its table `runs` lists them.")

    def query_table(table: str, order: str, condition: str = "true", limit: int = max_rows) -> RowPage:
        return query_row_page(query, f"{table} WHERE run_id = $run AND {condition}", parameters, order, limit)

    return RunReport(
        run=runs[0],
        sites=query_table("run_grid", "trust DESC NULLS LAST, site", limit=max_sites),
        compliance=count_verdicts(query, "run_grid WHERE run_id = $run", parameters),
        alerts=query_table("alerts", "site, criterion"),
        candidates=query_table("candidates", "rank"),
        errors=query_table("errors", "source"),
        unread=query_table("run_grid", "site", "trust IS NULL"),
    )
