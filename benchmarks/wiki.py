"""Time `wiki score` through each interface, beside mwparserfromhell merely parsing the same articles.

    python -m benchmarks.wiki ARTICLES.jsonl.xz --peer PYTHON

PYTHON is an interpreter that has mwparserfromhell. Each figure is the CPU time of a process of its own, less that of
the same command on one article, which is reported as start-up. Linux only.
"""

import argparse
import bz2
import json
import lzma
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

EACH = "import json, sys, {0}\nfor line in open(sys.argv[1]): {0}.{1}(json.loads(line)['wikitext'])"
PARSE = EACH.format("mwparserfromhell", "parse")
ONE_BY_ONE = EACH.format("honspark", "grade_article")
SCORE = [sys.executable, "-m", "honspark", "wiki", "score", "--engine", "inline"]


def write_articles(articles: Iterable[dict[str, str]], path: Path) -> Path:
    is_dump = ".xml" in path.suffixes
    with (bz2.open if path.suffix == ".bz2" else open)(path, "wt", encoding="utf-8") as file:
        file.write("<mediawiki>\n" * is_dump)
        for article in articles:
            title, text = escape(article["title"]), escape(article["wikitext"])
            page = f"<page><title>{title}</title><ns>0</ns><revision><text>{text}</text></revision></page>"
            print(page if is_dump else json.dumps(article), file=file)
        file.write("</mediawiki>\n" * is_dump)
    return path


def measure_command(command: list[str], file: Path) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    with subprocess.Popen([*command, file], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} {file} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("articles")
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--every", type=int, default=1, help="take every n-th article")
    parser.add_argument("--copies", type=int, default=0, help="also time a dump with this many copies of each")
    options = parser.parse_args()

    def iter_articles(copies: int = 1) -> Iterator[dict[str, str]]:
        """Never held in memory: a child's peak starts from this process's."""
        for _ in range(copies):
            with lzma.open(options.articles) as lines:
                yield from map(json.loads, islice(lines, 0, None, options.every))

    count, first = sum(1 for _ in iter_articles()), [next(iter_articles())]
    with TemporaryDirectory(prefix="honspark-bench-") as scratch:
        stored = [*SCORE, "--warehouse", f"{scratch}/warehouse"]
        commands = [
            ("mwparserfromhell.parse", [options.peer, "-c", PARSE], "jsonl", 1),
            ("JSON Lines to JSON", [*SCORE, "--format", "json"], "jsonl", 1),
            ("XML to a table", SCORE, "xml", 1),
            ("XML to the warehouse", stored, "xml", 1),
            ("bzip2 XML to the warehouse", stored, "xml.bz2", 1),
            ("grade_article, one by one", [sys.executable, "-c", ONE_BY_ONE], "jsonl", 1),
            (f"XML to the warehouse, {options.copies} copies", stored, "xml", options.copies),
        ]
        measure_command(
            SCORE, write_articles(first, Path(scratch, "warm-up.xml"))
        )  # only the first run after installing compiles
        print(f"{count:,} articles\n{'':36}articles/s  start-up s  peak MB")
        for name, command, ending, copies in commands:
            if command[0] and copies:
                start_up, _ = measure_command(command, write_articles(first, Path(scratch, f"one.{ending}")))
                if not (file := Path(scratch, f"{copies}.{ending}")).exists():
                    write_articles(iter_articles(copies), file)
                seconds, megabytes = measure_command(command, file)
                rate = (count * copies - 1) / (seconds - start_up)
                print(f"{name:36}{rate:10.0f}{start_up:12.2f}{megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
