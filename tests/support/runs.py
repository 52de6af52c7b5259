"""Made-up runs, and two ways to look at them: honspark's, and that of somebody who has only the Parquet."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from honspark.checklists import CRITERION_NAMES

TABLES = ("page_scores", "site_scores", "sites")


def get_test_date(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def write_marked(warehouse, run_id, mark):
    """Two files in each table, each with one row whose `site` is `mark`."""
    with warehouse.begin_run("score", run_id) as run:
        for table in TABLES * 2:
            run.write_rows(table, [{"site": mark}])
        run.commit()


def build_expected_rows(run_id, mark):
    return [(run_id, table, mark, 2) for table in TABLES]


def read_through_warehouse(warehouse):
    rows = " UNION ALL ".join(f"SELECT run_id, '{table}', site, count(*) FROM {table} GROUP BY ALL" for table in TABLES)
    return sorted(tuple(row.values()) for row in warehouse.rows(f"FROM ({rows}) AS seen(a, b, c, d)"))


def read_raw_parquet(warehouse):
    """Joins the directories on `runs`, as the manual says."""
    import pyarrow.parquet as pq

    root = Path(warehouse.location)
    return sorted(
        (run.name.removeprefix("run_id="), table, mark["values"], mark["counts"])
        for run in {marker.parent for marker in root.glob("runs/*/*.parquet")}
        for table in TABLES
        for mark in pq.read_table(root / table / run.name, columns=["site"])["site"].value_counts().to_pylist()
    )


def write_observation(warehouse, run_id, on_day, sites, *, coverage="complete", command="score", **tables):
    """`sites` maps a site to the criteria that it misses, or to None if nothing could be judged."""
    with warehouse.begin_run(command, run_id) as run:
        for site, missing in sites.items():
            trust = None if missing is None else round(100 - 100 * len(missing) / 9)
            summary = {"site": site, "trust": trust, "missing": missing or [], "unknown": [], "language": "en"}
            run.write_rows(
                "sites", [summary | {"health": 1.0, "coverage": coverage, "fetched_at": get_test_date(on_day)}]
            )
            run.write_rows("site_scores", [_build_score_row(site, name, missing) for name in CRITERION_NAMES])
        for table, rows in tables.items():
            run.write_rows(table, rows)
        run.commit()


def _build_score_row(site, criterion, missing):
    verdict = "unknown" if missing is None else "not_met" if criterion in missing else "met"
    return {
        "site": site,
        "criterion": criterion,
        "verdict": verdict,
        "evidence_text": "Proof" if verdict == "met" else None,
    }
