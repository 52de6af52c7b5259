"""How many stored pages need a browser, and what rendering one costs.

    python -m benchmarks.rendering DATA

The cost is that of crawling a few such pages through a replay proxy, with and without Chromium. Their scripts are not
stored, so most pages stay as they are, and the crawler waits for the whole of its idle timeout.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.processes import get_cpu_seconds
from honspark.crawl import CrawlTask, crawl_sites
from honspark.pipeline.extract.availability import classify_availability
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.extract.policy_links import classify_policy_link
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.support.replay import load_pages, start_replay_proxy


def count_availabilities(directory):
    """Print the counts for the archives in `directory`, and return one page of each host that needs a browser."""
    counts, browser_page_count, samples = Counter(), 0, {}
    for path in sorted(directory.glob("*.warc.gz")):
        for url, body in load_pages([path]).items():
            availability = classify_availability(PageOutline(body, None), classify_policy_link(url))
            counts[availability.name.lower()] += 1
            if availability.needs_browser:
                browser_page_count += 1
                samples.setdefault(url.split("/")[2], body)
    print(f"{directory.name}: {browser_page_count} of {counts.total():,} pages on {len(samples)} hosts; {dict(counts)}")
    return list(samples.values())


def measure_crawl(bodies, render):
    """Return the CPU-seconds and the wall-clock seconds for each of `bodies`, with a share of the launch."""
    pages = {f"https://site{index}.example/": body for index, body in enumerate(bodies)}
    cpu_samples = []
    with start_replay_proxy(pages) as proxy, tempfile.TemporaryDirectory() as output_directory:
        settings = Settings(
            delay=0, max_pages=1, parallel_sites=1, render=render, proxy=proxy.url, ca_file=proxy.ca_file
        )
        started_at, cpu_start = time.monotonic(), get_cpu_seconds()
        tasks = [CrawlTask(parse_seed(url)) for url in pages]
        crawl_sites(tasks, Path(output_directory), settings, on_site=lambda _: cpu_samples.append(get_cpu_seconds()))
        seconds = time.monotonic() - started_at
    return (cpu_samples[-1] - cpu_start) / len(bodies), seconds / len(bodies)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pages", type=int, default=8, help="how many pages to render")
    arguments = parser.parse_args()
    names = ("sites", "more-sites", "pages", "web")
    bodies = [body for name in names for body in count_availabilities(arguments.data / name)][: arguments.pages]
    for render in (False, True):
        cpu_seconds, seconds = measure_crawl(bodies, render)
        print(f"render={render}: {cpu_seconds:.2f} CPU-seconds and {seconds:.1f} s a page")


if __name__ == "__main__":
    main()
