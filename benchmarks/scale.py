"""Show how the time and memory of `score` grow with the input.

    python -m benchmarks.scale DATA/web --pages 20000 200000
    python -m benchmarks.scale DATA/web --pages 100000 1000000 --one-site

Each size gets a process and a Spark of its own, and start-up is left out. --one-site scores a sample once and repeats
its rows under one host, so it measures the steps that grow with a site: the shuffle, the sort, judging and writing.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import honspark
from benchmarks.processes import get_cpu_seconds, get_peak_megabytes
from benchmarks.repeated import write_repeated
from honspark.executors import Engine, open_engine, shuffle_by_key
from honspark.settings import load_settings

ROWS_PER_SOURCE = 20_000


def judge_one_site(engine: Engine, archives: list[str], pages: int, warehouse: str) -> int:
    import pyarrow as pa

    from honspark.pipeline.page_stage import ScoringJob
    from honspark.pipeline.read import SplitReader, read_pages
    from honspark.pipeline.score.model import load_model
    from honspark.pipeline.score.pages import score_pages
    from honspark.pipeline.site_stage import SITE_SORT_COLUMNS, judge_partition

    sample = pa.concat_batches([score_pages(load_model(), batch) for batch in islice(read_pages(archives), 4)])
    sample = sample.filter(sample["url"].is_valid())

    def generate_rows(_: ScoringJob, numbers: range) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(numbers), len(sample)):
            urls = [f"https://huge.example/{hash((number, 0)):x}" for number in numbers[start : start + len(sample)]]
            columns = dict(zip(sample.schema.names, sample[: len(urls)].columns, strict=True))
            yield pa.record_batch(columns | {"site": ["huge.example"] * len(urls), "url": urls}, schema=sample.schema)

    with honspark.Warehouse(warehouse).begin_run("score") as run:
        for judged in shuffle_by_key(
            engine,
            [range(start, min(start + ROWS_PER_SOURCE, pages)) for start in range(0, pages, ROWS_PER_SOURCE)],
            ScoringJob(run.staging, load_model(), SplitReader, ""),
            size_of=lambda numbers: len(numbers) * sample.nbytes // len(sample),
            read=generate_rows,
            key="site",
            then_by=SITE_SORT_COLUMNS,
            consume=judge_partition,
            label="Judging",
        ):
            run.add_parts(judged.parts)
        return run.commit()["pages"]


def measure_scoring(options: argparse.Namespace) -> dict[str, float]:
    from benchmarks.scoring import warm_up

    (pages,) = options.pages
    with TemporaryDirectory() as warehouse, open_engine(load_settings(engine=options.engine), None) as engine:
        warm_up(engine, options.measure, warehouse)
        start, cpu = time.perf_counter(), get_cpu_seconds()
        if options.one_site:
            written = judge_one_site(engine, options.archives, pages, warehouse)
        else:
            written = honspark.score(options.archives, engine=options.engine, warehouse=warehouse).pages
        seconds, cpu = time.perf_counter() - start, get_cpu_seconds() - cpu
        return {
            "pages": written,
            "seconds": seconds,
            "cpu_seconds": cpu,
            "cpu_ms_per_page": 1000 * cpu / written,
            **get_peak_megabytes(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archives", nargs="+")
    parser.add_argument("--pages", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--engine", choices=["inline", "spark"], default="spark")
    parser.add_argument("--one-site", action="store_true")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure_scoring(options)))
        return

    from honspark.interfaces.cli.output import print_rows

    rows = []
    for pages in options.pages:
        with TemporaryDirectory(prefix="honspark-bench-") as scratch:
            (sample_path,) = write_repeated(options.archives, Path(scratch, "warm-up"), 10)
            if options.one_site:
                arguments = [*options.archives, "--one-site"]
            else:
                arguments = write_repeated(options.archives, Path(scratch, "input"), pages)
            command = [
                sys.executable,
                "-m",
                "benchmarks.scale",
                *arguments,
                "--pages",
                str(pages),
                "--engine",
                options.engine,
                "--measure",
                sample_path,
            ]
            rows.append(json.loads(subprocess.check_output(command)))
    print_rows(rows, list(rows[0]), "table")


if __name__ == "__main__":
    main()
