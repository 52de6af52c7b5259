"""Time `query` and `check` on a warehouse of one run, and on one of many, in CPU time.

Each is timed as a command, and as a function after its imports. Each `check` adds a run to its warehouse.

python -m benchmarks.many_runs --runs 1000
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow as pa

import honspark
from benchmarks.processes import get_cpu_seconds
from honspark.interfaces.cli.output import print_rows
from tests.support.servers import serve_routes
from tests.support.watching import load_example_pages

QUERY = "FROM current_sites LIMIT 10"
TABLES = ("page_scores", "site_scores", "sites", "inputs")


def measure_cpu_seconds(command: Callable[[Path], object], locations: list[Path], rounds: int) -> list[float]:
    """Return the median time of `command` on each of `locations`, which take turns so that they share any load."""

    def run_once(location: Path) -> float:
        start = get_cpu_seconds()
        command(location)
        return get_cpu_seconds() - start

    samples = [list(map(run_once, locations)) for _ in range(rounds)]
    return list(map(median, zip(*samples, strict=True)))


def run_command(arguments: list[str], location: Path) -> None:
    command = [sys.executable, "-m", "honspark", *arguments, "--warehouse", str(location)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"HONSPARK_RENDER": "false"})


def copy_run(warehouse: honspark.Warehouse, run_id: str, count: int) -> None:
    """Commit `count` copies of a run, each for another site."""
    tables = {name: warehouse.query(f"FROM {name} WHERE run_id = ?", [run_id]) for name in TABLES}
    for number in range(count):
        with warehouse.begin_run("check") as run:
            for name, rows in tables.items():
                if (index := rows.schema.get_field_index("site")) >= 0:
                    rows = rows.set_column(index, "site", pa.repeat(f"site{number}.example", len(rows)))
                run.write_rows(name, rows)
            run.commit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--directory", type=Path, help="keep both warehouses here, and reuse them")
    options = parser.parse_args()
    with serve_routes(load_example_pages()) as server, TemporaryDirectory() as scratch:

        def run_query(location: Path) -> object:
            return honspark.query(QUERY, warehouse=location)

        def run_check(location: Path) -> honspark.Assessment:
            return honspark.check(server.url, delay=0, render=False, verify=False, warehouse=location)

        run_counts = [1, options.runs]
        locations = [Path(options.directory or scratch, str(count)) for count in run_counts]
        for location, count in zip(locations, run_counts, strict=True):
            if not location.exists():
                copy_run(honspark.Warehouse(location), run_check(location).run_id, count - 1)
        commands: dict[str, Callable[[Path], object]] = {
            "query": partial(run_command, ["query", QUERY]),
            "check": partial(run_command, ["check", server.url, "--delay", "0", "--no-verify"]),
            "query_function": run_query,
            "check_function": run_check,
        }
        seconds = {name: measure_cpu_seconds(command, locations, options.rounds) for name, command in commands.items()}
    rows = [
        {"runs": count} | {name: seconds[name][index] for name in seconds} for index, count in enumerate(run_counts)
    ]
    print_rows(rows, list(rows[0]), "table")


if __name__ == "__main__":
    main()
