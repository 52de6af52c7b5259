"""Pages per CPU-second of `honspark crawl` and of Scrapy, and the crawler's memory at 100 and 1,000 sites.

    python -m benchmarks.crawl_speed DATA --scrapy PYTHON     # a Python with scrapy, warcio and isal
    python -m benchmarks.crawl_speed DATA --memory

Both crawl DATA/sites through a replay proxy on loopback. The time is the whole process's, start-up included.
"""

import argparse
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from tests.support.replay import load_pages, start_replay_proxy

# A child's peak memory includes that of the process that forked it, so a small one stands in between.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def measure_crawl(crawler, seeds, proxy, max_pages):
    """Pages stored, requests made, CPU-seconds and peak MB."""
    proxy.requests.clear()
    with tempfile.TemporaryDirectory() as out:
        sites = Path(out) / "sites.txt"
        sites.write_text("\n".join(seeds))
        if crawler == "honspark":
            command = ["env", f"HONSPARK_CA_FILE={proxy.ca_file}", "HONSPARK_RENDER=false", sys.executable, "-m"]
            command += ["honspark", "crawl", sites, "--out", out, "--delay=0", f"--proxy={proxy.url}"]
            command += [f"--max-pages={max_pages}"]
        else:
            command = [crawler, Path(__file__).with_name("crawl_scrapy.py"), sites, out, proxy.url, str(max_pages)]
        run = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=True)
        status, seconds, megabytes = run.stdout.split()
        if status not in ("0", "3"):
            sys.exit(run.stderr)
        return sum(map(count_pages, Path(out).glob("*.warc.gz"))), len(proxy.requests), float(seconds), float(megabytes)


def count_pages(path):
    with path.open("rb") as file:
        responses = (record for record in ArchiveIterator(file) if record.rec_type == "response")
        return sum(record.http_headers.get_statuscode() == "200" for record in responses)


def build_catch_all_handler(proxy):
    """The stored sites are partial copies. This answers every address, also of `n7.SITE`, with one of their pages."""
    bodies = defaultdict(list)
    for url, body in proxy.pages.items():
        bodies[url.split("/")[2]].append(body)

    def handle_request(request):
        site = request.host if request.host in bodies else request.host.partition(".")[2]
        if site not in bodies or request.path in ("/robots.txt", "/sitemap.xml"):
            return None
        substitute = bodies[site][zlib.crc32(request.path.encode()) % len(bodies[site])]
        body = proxy.pages.get(site + request.path, substitute)
        if site != request.host:
            body = body.replace(f"www.{site}".encode(), site.encode()).replace(site.encode(), request.host.encode())
        return body + f"<!-- {request.path} -->".encode()

    return handle_request


def compare_crawlers(proxy, home_urls, scrapy):
    for workload, intercept, max_pages in (
        ("as stored, to the last link", lambda request: None, 10_000),
        ("no dead links, 50 pages a site", build_catch_all_handler(proxy), 50),
    ):
        proxy.intercept = intercept
        rates = []
        for name, crawler in (("honspark", "honspark"), ("Scrapy", scrapy)):
            pages, requests, seconds, megabytes = measure_crawl(crawler, home_urls, proxy, max_pages)
            rates.append(pages / seconds)
            work = f"{pages:7,} pages{requests:7,} requests"
            print(f"{name:9}{work}{seconds:6.1f} s{rates[-1]:6.0f} pages/s{megabytes:5.0f} MB")
        print(f"{workload}: {rates[0] / rates[1]:.1f}× Scrapy\n")


def measure_memory(proxy, home_urls):
    proxy.intercept = build_catch_all_handler(proxy)
    hosts = [home.split("/")[2].removeprefix("www.") for home in home_urls][:100]
    for count in (100, 1000):
        seeds = [f"https://n{number}.{hosts[number % len(hosts)]}/" for number in range(count)]
        pages, _, seconds, megabytes = measure_crawl("honspark", seeds, proxy, 15)
        print(f"{count:6,} sites{pages:8,} pages{seconds:6.1f} s{megabytes:5.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scrapy", metavar="PYTHON")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--sites", type=int, help="use only so many")
    arguments = parser.parse_args()
    if not (arguments.scrapy or arguments.memory):
        parser.error("give --scrapy or --memory")
    sites = [load_pages([path]) for path in sorted(arguments.data.glob("sites/*.warc.gz"))[: arguments.sites]]
    home_urls = [next(iter(pages)) for pages in sites]
    with start_replay_proxy({url: body for pages in sites for url, body in pages.items()}) as proxy:
        if arguments.scrapy:
            compare_crawlers(proxy, home_urls, arguments.scrapy)
        if arguments.memory:
            measure_memory(proxy, home_urls)


if __name__ == "__main__":
    main()
