"""Time `screen` from archive to committed Parquet, beside the floor for any tool that parses every page.

    python -m benchmarks.screening DATA

The crawl is DATA/web repeated under other host names, and --health-share of it comes from DATA/sites in the same way.
As in scoring.py, each figure comes from a pinned process of its own, and start-up is reported apart. Linux only.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.processes import get_peak_megabytes
from benchmarks.scoring import CLOCKS, BenchmarkTarget, measure_target


def screen_sample(_: None, archive: str) -> None:
    from honspark.apps.screen import screen_archives
    from honspark.settings import load_settings

    with TemporaryDirectory() as warehouse:
        screen_archives([archive], load_settings(engine="inline", warehouse=warehouse))


def time_screen(cores: int, sample_path: str, files: list[str], clock: Callable[[], float]) -> dict[str, Any]:
    started = clock()
    from honspark.apps.screen import screen_archives
    from honspark.executors import open_engine
    from honspark.settings import load_settings

    with TemporaryDirectory() as warehouse:
        spark = {"engine": "spark", "master": f"local[{cores}]"}
        settings = load_settings(warehouse=warehouse, **(spark if cores > 1 else {"engine": "inline"}))
        with open_engine(settings, None) as engine:
            engine.map(screen_sample, [sample_path] * cores, None, "Starting")
            screen_archives([sample_path], settings)
            ready = clock()
            counts = screen_archives(files, settings).scoring.counts
            seconds = clock() - ready
            pages, memory = counts["page"] + counts["screened_out"], get_peak_megabytes()
            return {
                "pages_per_s": pages / seconds,
                "parsed_percent": 100 * counts["page"] / pages,
                "start_up_s": ready - started,
                "driver_mb": memory["driver_mb"],
                "worker_mb": memory["worker_mb"],
            }


def compare_with_floor(options: argparse.Namespace, cores: int, sample_path: str, files: list[str]) -> dict[str, float]:
    clock = ["--clock", options.clock]
    targets = [
        BenchmarkTarget(
            "screen",
            cores,
            [sys.executable, "-m", "benchmarks.screening", *clock, "--time", str(cores), sample_path, *files],
        )
    ]
    if options.peers:
        peer = ["--peers", options.peers, "--time", "floor", "--cores", str(cores), "--", *files]
        targets.append(BenchmarkTarget("floor", cores, [sys.executable, "-m", "benchmarks.scoring", *clock, *peer]))
    rounds = [[measure_target(target) or sys.exit(1) for target in targets] for _ in range(options.rounds)]
    row = {"cores": cores} | {name: round(median(ours[name] for ours, *_ in rounds), 1) for name in rounds[0][0]}
    if options.peers:
        row["floor_pages_per_s"] = median(floor["pages_per_s"] for _, floor in rounds)
        row["times_floor"] = round(row["pages_per_s"] / row["floor_pages_per_s"], 2)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("files", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--peers", default=str(Path(__file__).with_name("peers.py")), help="the peers' script, or ''")
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--health-share", type=float, default=0.05)
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2], help="one runs inline, more on Spark")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    parser.add_argument("--time", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        print(json.dumps(time_screen(options.time, options.data, options.files, CLOCKS[options.clock])))
        return

    from benchmarks.repeated import write_repeated
    from honspark.interfaces.cli.output import print_rows

    health_pages = round(options.pages * options.health_share)
    with TemporaryDirectory(prefix="honspark-bench-") as scratch:
        files = write_repeated([f"{options.data}/web"], Path(scratch, "web"), options.pages - health_pages)
        files += write_repeated([f"{options.data}/sites"], Path(scratch, "health"), health_pages)
        (sample_path,) = write_repeated([f"{options.data}/sites"], Path(scratch, "warm-up"), 10)
        screen_sample(None, sample_path)  # only the first run after installing compiles
        rows = [compare_with_floor(options, cores, sample_path, files) for cores in options.cores]
    print_rows(rows, list(rows[0]), "csv")


if __name__ == "__main__":
    main()
