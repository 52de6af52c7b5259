"""Time `score` from archive to committed Parquet, beside its peers on the same pages, and plots the result.

    python -m benchmarks.scoring DATA/web --out build/bench

Each figure comes from a process of its own, pinned to its cores, and is the median of --rounds interleaved rounds.
The peers script is called as `peers.py {floor,conventional,datatrove} WARC... [--spark CORES]` and prints one JSON
line with `pages_per_s`. Its start-up is outside its figure, and so is ours, which is reported apart. Linux only.
With --clock cpu, seconds are the CPU time of all the processes involved, which a busy machine distorts less.
The pages repeat, but each copy is a new input for the verifier. HONSPARK_VERIFY=false times `score --no-verify`.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.processes import get_cpu_seconds, get_peak_megabytes

CLOCKS = {"wall": time.perf_counter, "cpu": get_cpu_seconds}


class BenchmarkTarget(NamedTuple):
    name: str
    cores: int
    command: list[str]


def time_honspark(
    engine_name: str, cores: int, sample_path: str, files: list[str], clock: Callable[[], float]
) -> dict[str, Any]:
    """Start-up is the imports, the model, Spark and its workers: everything that a run on a few pages pays."""
    started = clock()
    import honspark
    from honspark.executors import open_engine
    from honspark.settings import load_settings

    settings = load_settings(engine=engine_name, master=f"local[{cores}]" if engine_name == "spark" else None)
    with TemporaryDirectory() as warehouse, open_engine(settings, None) as engine:
        warm_up(engine, sample_path, warehouse)
        ready = clock()
        summary = honspark.score(files, engine=engine_name, warehouse=warehouse)
        seconds = clock() - ready
        return {"pages_per_s": summary.pages / seconds, "start_up_s": ready - started, **get_peak_megabytes()}


def time_peer(script: str, arguments: list[str], clock: Callable[[], float]) -> None:
    time.perf_counter, sys.argv = clock, [script, *arguments]
    runpy.run_path(script, run_name="__main__")


def warm_up(engine: Any, sample_path: str, warehouse: str) -> None:
    """Leave out the verifier, which each run broadcasts and loads again, so that its cost is timed once."""
    import honspark

    def score_sample(_: None, archive: str) -> None:
        from honspark.pipeline.job import score_in_memory
        from honspark.pipeline.score.model import load_scoring_model
        from honspark.settings import load_settings

        score_in_memory([archive], load_scoring_model(load_settings(verify=False)))

    engine.map(score_sample, [sample_path] * engine.cores, None, "Starting")
    honspark.score(sample_path, engine=engine.name, warehouse=warehouse, verify=False)


def list_targets(options: argparse.Namespace, sample_path: str, files: list[str]) -> list[BenchmarkTarget]:
    this = [sys.executable, "-m", "benchmarks.scoring", "--clock", options.clock]

    def build_own_target(engine: str, cores: int) -> BenchmarkTarget:
        return BenchmarkTarget(
            f"honspark {engine}", cores, [*this, "--time", engine, "--cores", str(cores), "--", sample_path, *files]
        )

    def build_peer_target(
        name: str, cores: int, python: str = sys.executable, count: int = options.peer_files
    ) -> BenchmarkTarget:
        arguments = ["--peers", options.peers, "--time", name, "--cores", str(cores), "--", *files[: count * cores]]
        return BenchmarkTarget(name, cores, [python, *this[1:], *arguments])

    targets = [build_own_target("inline" if cores == 1 else "spark", cores) for cores in options.cores]
    if options.peers:
        targets += [build_peer_target(name, cores) for cores in options.cores for name in ("conventional", "floor")]
    if options.peers and options.datatrove_python:
        targets.append(build_peer_target("datatrove", 1, options.datatrove_python, count=1))
    return targets


def measure_target(target: BenchmarkTarget) -> dict[str, float] | None:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-target.cores :]))
    done = subprocess.run(["taskset", "-c", cores, *target.command], capture_output=True, text=True)
    if done.returncode:
        print(f"{target.name} failed: {done.stderr.strip().splitlines()[-1]}", file=sys.stderr)
        return None
    figures = json.loads(done.stdout.splitlines()[-1])
    print(f"{target.name}, {target.cores} core(s): {figures['pages_per_s']:,.0f} pages/s", file=sys.stderr)
    return figures


def summarize_results(
    entries: list[BenchmarkTarget], rounds: list[list[dict[str, float] | None]]
) -> list[dict[str, Any]]:
    rows = []
    for target, results in zip(entries, zip(*rounds, strict=True), strict=True):
        if measured := [result for result in results if result]:
            row: dict[str, Any] = {"name": target.name, "cores": target.cores}
            for figure in ("pages_per_s", "start_up_s", "worker_mb"):
                row[figure] = round(median(m[figure] for m in measured), 1) if figure in measured[0] else None
            rows.append(row)
    speeds = {(row["name"], row["cores"]): row["pages_per_s"] for row in rows}
    for row in rows:
        for peer_name in ("conventional", "datatrove"):
            speed = speeds.get((peer_name, row["cores"]))
            row[f"times_{peer_name}"] = speed and round(row["pages_per_s"] / speed, 2)
    return sorted(rows, key=lambda row: (row["cores"], -row["pages_per_s"]))


def plot_results(rows: list[dict[str, Any]], clock: str, path: Path) -> None:
    from matplotlib.figure import Figure

    groups = {cores: [row for row in rows if row["cores"] == cores] for cores in sorted({r["cores"] for r in rows})}
    figure = Figure(figsize=(8, 1.4 + 0.4 * len(rows)), layout="constrained")
    heights = [len(group) for group in groups.values()]
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (cores, group) in zip(panels, groups.items(), strict=True):
        names = [row["name"] + " (text only)" * (row["name"] in ("floor", "datatrove")) for row in group]
        colours = ["#0b6e83" if name.startswith("honspark") else "#b5bcc2" for name in names]
        bars = panel.barh(names, [row["pages_per_s"] for row in group], color=colours)
        panel.bar_label(bars, fmt="{:,.0f}", padding=4)
        panel.set_title("One core" if cores == 1 else f"Spark, {cores} cores", loc="left")
        panel.invert_yaxis()
        panel.margins(x=0.1)
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("Pages a second" if clock == "wall" else "Pages a CPU-second")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archives", nargs="+")
    parser.add_argument("--peers", default=str(Path(__file__).with_name("peers.py")), help="the peers' script, or ''")
    parser.add_argument("--datatrove-python", help="a Python that has datatrove and psutil")
    parser.add_argument("--peer-files", type=int, default=4, help="files of 500 pages that a peer gets for each core")
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2], help="one runs inline, more on Spark")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    parser.add_argument("--time", help=argparse.SUPPRESS)
    options = parser.parse_args()
    clock, cores = CLOCKS[options.clock], options.cores[0]
    if options.time in ("conventional", "floor", "datatrove"):
        spark = ["--spark", str(cores)] if cores > 1 else []
        time_peer(options.peers, [options.time, *options.archives, *spark], clock)
        return
    if options.time:
        print(json.dumps(time_honspark(options.time, cores, options.archives[0], options.archives[1:], clock)))
        return

    from benchmarks.repeated import write_repeated
    from honspark.executors import InlineEngine
    from honspark.interfaces.cli.output import print_rows

    with TemporaryDirectory(prefix="honspark-bench-") as scratch:
        files = write_repeated(options.archives, Path(scratch, "input"), options.pages)
        (sample_path,) = write_repeated(options.archives, Path(scratch, "warm-up"), 10)
        warm_up(InlineEngine(), sample_path, f"{scratch}/warehouse")  # only the first run after installing compiles
        entries = list_targets(options, sample_path, files)
        rows = summarize_results(entries, [[measure_target(entry) for entry in entries] for _ in range(options.rounds)])
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "scoring.json").write_text(json.dumps(rows, indent=1))
    plot_results(rows, options.clock, options.out / "scoring.png")
    print_rows(rows, list(rows[0]), "table")
    if len(rows) < len(entries):
        sys.exit("Not every contender ran: see above.")


if __name__ == "__main__":
    main()
