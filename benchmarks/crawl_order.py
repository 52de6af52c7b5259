"""How many of a site's `met` verdicts its first 15 pages give, evidence first and breadth first.

    python -m benchmarks.crawl_order DATA

Replays those of DATA/sites that have more than 15 reachable pages. The order was tuned without the held-out quarter.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from honspark.crawl import CrawlTask, crawl_sites
from honspark.crawl.frontier import Frontier
from honspark.ml.datasets.folds import is_held_out
from honspark.pipeline.job import score_in_memory
from honspark.pipeline.score.model import load_model
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.support.replay import load_pages, start_replay_proxy

MAX_PAGES = 15


class BreadthFirst(Frontier):
    """Takes links in the order in which they were first seen."""

    def _push(self, link, cost):
        if link.key not in self._tiers:
            self._tiers[link.key] = link.tier
            self._heap.append(link)

    def pop(self):
        return self._heap.pop(0) if self._heap else None

    has_queued_policy = False


def crawl_and_score(seeds, proxy, max_pages):
    """Each site's number of pages, and the (site, criterion) pairs that are met."""
    settings = Settings(delay=0, max_pages=max_pages, proxy=proxy.url, ca_file=proxy.ca_file, render=False)
    with tempfile.TemporaryDirectory() as out:
        results = crawl_sites(map(CrawlTask, seeds), Path(out), settings)
        verdicts = score_in_memory([out], load_model())["site_scores"].to_pylist()
    met = {(row["site"], row["criterion"]) for row in verdicts if row["verdict"] == "met"}
    return {result.site: result.pages for result in results}, met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out sites, and list the misses")
    arguments = parser.parse_args()
    sites = [load_pages([path]) for path in sorted(arguments.data.glob("sites/*.warc.gz"))]
    seeds = [parse_seed(next(iter(pages))) for pages in sites if len(pages) > MAX_PAGES]
    seeds = [seed for seed in seeds if not (arguments.tuning and is_held_out(seed.site))]

    with start_replay_proxy({url: body for pages in sites for url, body in pages.items()}) as proxy:
        reachable, met_in_all = crawl_and_score(seeds, proxy, 10_000)
        seeds = [seed for seed in seeds if reachable[seed.site] > MAX_PAGES]
        evidence_first = crawl_and_score(seeds, proxy, MAX_PAGES)[1]
        # Dead links are many in these partial copies, and must not end the baseline early.
        with patch.multiple("honspark.crawl.site_crawl", Frontier=BreadthFirst, _SPARE_ATTEMPTS=10_000):
            breadth_first = crawl_and_score(seeds, proxy, MAX_PAGES)[1]

    large = {seed.site for seed in seeds}
    print(f"{'':10}{'sites':>6}{'met':>6}{'evidence first':>16}{'breadth first':>16}")
    for name, group in (("all", large), ("held out", set(filter(is_held_out, large)))):
        if expected := {pair for pair in met_in_all if pair[0] in group}:
            shares = "".join(
                f"{len(actual & expected) / len(expected):16.1%}" for actual in (evidence_first, breadth_first)
            )
            print(f"{name:10}{len(group):6}{len(expected):6}{shares}")
    missed = sorted(pair for pair in met_in_all - evidence_first if pair[0] in large)
    print("missed:", missed if arguments.tuning else dict(Counter(criterion for _, criterion in missed)))


if __name__ == "__main__":
    main()
