"""CPU time and peak memory of an inline screen, at the two extremes of a crawl's shape.

    python -m benchmarks.screening_memory sites 100000   one tiny page on each of so many health sites
    python -m benchmarks.screening_memory host 1000000   so many pages on one host

`host` scores one page and repeats its row under other addresses, to measure the shuffle, judging and ranking.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from honspark.apps.screen import screen_archives
from honspark.pipeline.score.pages import score_pages
from honspark.settings import Settings
from honspark.warehouse import Warehouse
from tests.support.warcs import build_response, write_warc

PAGE = (
    "<title>Asthma</title><p>Asthma is a chronic disease of the lungs, number {0}. This site does not replace the"
    " advice of your doctor.<p>Write to info@a{0}.example<p>Last updated 3 March 2024<p>We accept no advertising."
)
BATCH_ROW_COUNT = 250


def score_and_repeat():
    """In place of `score_pages`: each batch stands for ROWS_AT_ONCE pages."""
    scored, dice = [], np.random.default_rng(0)

    def score_repeatedly(model, batch):
        scored[:] = scored or [score_pages(model, batch).take([0] * BATCH_ROW_COUNT)]
        urls = pa.array([f"https://big.example/{number}" for number in dice.integers(2**62, size=BATCH_ROW_COUNT)])
        return scored[0].set_column(scored[0].schema.get_field_index("url"), "url", urls)

    return score_repeatedly


def screen_urls(urls, directory):
    archive = write_warc(
        directory / "a.warc", (build_response(url, PAGE.format(number)) for number, url in enumerate(urls))
    )
    started, settings = time.process_time(), Settings(engine="inline", warehouse=str(directory / "warehouse"))
    screen_archives([str(archive)], settings)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    (matches,) = Warehouse(settings.warehouse).rows("SELECT count(*) AS sites, sum(pages) AS pages FROM candidates")
    print(
        f"{matches['sites']:,} candidates, {matches['pages']:,} pages: {seconds:.0f} CPU-seconds, {peak} MB at the peak"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=["sites", "host"])
    parser.add_argument("pages", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.shape == "sites":
            screen_urls((f"https://s{number}.example/" for number in range(arguments.pages)), Path(directory))
            return
        with (
            patch("honspark.pipeline.page_stage.score_pages", score_and_repeat()),
            patch("honspark.pipeline.read.batches._BATCH_ROWS", 1),
        ):
            screen_urls(
                (f"https://big.example/{n}" for n in range(arguments.pages // BATCH_ROW_COUNT)), Path(directory)
            )


if __name__ == "__main__":
    main()
