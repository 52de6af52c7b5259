"""Compare the CPU time that honspark, FastWARC and warcio take to get at each page's bytes.

python -m benchmarks.reading DATA/web
"""

import argparse
import time
from pathlib import Path

import fastwarc
import warcio

from honspark.interfaces.cli.output import print_rows
from honspark.pipeline.read import SplitReader, plan_splits


def read_with_honspark(paths: list[str]) -> int:
    return sum(len(batch) for split in plan_splits(paths) for batch in SplitReader(split))


def read_with_fastwarc(paths: list[str]) -> int:
    pages = 0
    for path in paths:
        with Path(path).open("rb") as file:
            for record in fastwarc.ArchiveIterator(file, fastwarc.WarcRecordType.response):
                record.reader.read()
                pages += 1
    return pages


def read_with_warcio(paths: list[str]) -> int:
    pages = 0
    for path in paths:
        with Path(path).open("rb") as file:
            for record in warcio.ArchiveIterator(file):
                record.content_stream().read()
                pages += record.rec_type == "response"
    return pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archives", nargs="+")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    paths = sorted({split.path for split in plan_splits(options.archives)})
    readers = {"honspark": read_with_honspark, "FastWARC": read_with_fastwarc, "warcio": read_with_warcio}
    best = dict.fromkeys(readers, float("inf"))
    for _ in range(options.rounds):
        for name, read in readers.items():
            start = time.process_time()
            pages = read(paths)
            best[name] = min(best[name], 1000 * (time.process_time() - start) / pages)
    print_rows([{"reader": name, "ms_a_page": cost} for name, cost in best.items()], ["reader", "ms_a_page"], "table")


if __name__ == "__main__":
    main()
