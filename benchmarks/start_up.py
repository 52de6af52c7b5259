"""Time `honspark --help`, `check` on a local site of 30 real pages with no delay, and `score` on one page.

python -m benchmarks.start_up DATA
"""

import argparse
import re
import resource
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from honspark.interfaces.cli.output import print_rows
from honspark.pipeline.read import read_pages
from tests.support.replay import start_replay_proxy
from tests.support.warcs import write_warc

PAGES = 30
ORIGIN = "http://clinic.example"


def build_site(data: Path) -> dict[str, bytes]:
    bodies = (body for batch in read_pages([str(data / "web")]) for body in batch["body"].to_pylist())
    paths = ["/", *(f"/article-{chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(1, PAGES))]
    menu = "".join(f'<a href="{path}">Article</a>' for path in paths).encode()
    # The pages' own links are made to stay on the page, and a base element would send the menu elsewhere.
    unlinked = (re.sub(rb"""(?i)href=["']?""", rb"\g<0>#", body) for body in bodies)
    return {ORIGIN + path: menu + body for path, body in zip(paths, islice(unlinked, PAGES), strict=True)}


def time_command(arguments: list[str], rounds: int) -> dict[str, object]:
    def run_once() -> tuple[float, float]:
        start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run([sys.executable, "-m", "honspark", *arguments], check=True, capture_output=True).stdout
        assert arguments[0] != "check" or f"{PAGES} pages".encode() in output, output
        return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu

    run_once()  # only the first run after installing compiles
    seconds, cpu_seconds = zip(*(run_once() for _ in range(rounds)), strict=True)
    return {"command": arguments[0], "seconds": median(seconds), "cpu_seconds": median(cpu_seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    pages = build_site(options.data)
    # Through the proxy, the frames and scripts that the real pages name are requested from loopback too.
    with start_replay_proxy(pages, https=False) as proxy, TemporaryDirectory() as warehouse:
        archive = write_warc(Path(warehouse, "page.warc.gz"), {"https://a.example/": pages[f"{ORIGIN}/"]})
        commands = [
            ["--help"],
            ["check", ORIGIN, "--delay=0", f"--max-pages={PAGES}", f"--proxy={proxy.url}", "--warehouse", warehouse],
            ["score", str(archive), "--no-verify", "--warehouse", warehouse],
            ["query", "FROM current_verdicts", "--warehouse", warehouse],
        ]
        rows = [time_command(command, options.rounds) for command in commands]
    print_rows(rows, list(rows[0]), "table")


if __name__ == "__main__":
    main()
