"""Time the pages of a real `honspark serve` on a large warehouse.

    python -m benchmarks.desk [--sites 100000] [--warehouse DIR]

The rows of the three example sites are repeated under other names, with random verdicts and scores, so that each site
has real quotes and stored pages. Two runs saw every site; there are also alerts, candidates, reviews and
registry entries, each on a tenth of the sites, and a tenth of the reviews are disputed.
Each request names another site or page of the list. CPU time is the server's, and needs Linux.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
import httpx

import honspark
from examples.serve import example_sites
from honspark.interfaces.cli.output import print_rows

REQUESTS = 20
TENTH = "WHERE n % 10 = 0"
COPIES = {
    "page_scores": """SELECT p.* REPLACE (name AS site) FROM names JOIN example_page_scores p USING (site)""",
    "site_scores": "FROM verdicts",
    "sites": """
        SELECT s.* REPLACE (name AS site, name AS host, v.trust AS trust, v.missing AS missing, now() AS fetched_at)
        FROM names JOIN example_sites s USING (site) JOIN (
            SELECT site AS name, round(100 * avg((verdict = 'met')::int)) AS trust,
                coalesce(list(criterion) FILTER (verdict = 'not_met'), []) AS missing
            FROM verdicts GROUP BY site
        ) v USING (name)""",
    "alerts": f"""
        SELECT uuid()::text AS alert_id, name AS site, 'privacy' AS criterion, 'lost' AS kind, 'It is gone.' AS detail,
            repeat('We keep your data. ', 9) AS before_text, '[404]' AS after_text, now() AS raised_at
        FROM names {TENTH}""",
    "candidates": f"""
        SELECT name AS site, n // 10 + 1 AS rank, 80 AS trust, ['funding'] AS unseen, 'en' AS language, 9 AS pages
        FROM names {TENTH}""",
}


def get_site_name(number: int) -> str:
    return f"clinic-{number}.example"


def fill_warehouse(warehouse: honspark.Warehouse, sites: int) -> None:
    with example_sites() as addresses:
        honspark.check(addresses.values(), warehouse=warehouse.location, delay=0, report=False)
    with duckdb.connect() as source:
        for table in ("sites", "site_scores", "page_scores"):
            source.register(f"example_{table}", warehouse.query(f"FROM {table}"))
        source.execute(f"""
            CREATE TABLE names AS
            SELECT n, 'clinic-' || n || '.example' AS name,
                (SELECT list(site ORDER BY trust) FROM example_sites)[n % 3 + 1] AS site
            FROM range({sites}) numbers(n)""")
        for command in ("score", "screen"):
            source.execute("""
                CREATE OR REPLACE TABLE verdicts AS
                SELECT v.* REPLACE (name AS site, random() AS score, if(random() < 0.3, 'not_met', verdict) AS verdict)
                FROM names JOIN example_site_scores v USING (site)""")
            # In the order that Spark leaves, which is the slower one to search.
            with warehouse.begin_run(command, command) as run:
                for table, select in COPIES.items():
                    run.write_rows(
                        table, source.sql(f"FROM ({select}) ORDER BY hash(site) % 32, site").to_arrow_reader(8192)
                    )
                run.commit()
        reviews = f"""
            SELECT name AS site, 'funding' AS criterion, 'met' AS verdict, 'Bo' AS reviewer, now() AS reviewed_at
            FROM names {TENTH}"""
        disputed_reviews = f"""
            SELECT * REPLACE ('not_met' AS verdict, 'Cy' AS reviewer), 'second_opinion' AS role,
                reviewed_at AS first_decided_at
            FROM ({reviews}) WHERE hash(site) % 10 = 0"""
        warehouse.append_rows("reviews", source.sql(f"{reviews} UNION ALL BY NAME {disputed_reviews}").to_arrow_table())
        entries = f"SELECT name AS site, 'certified' AS status, now() AS changed_at FROM names {TENTH}"
        warehouse.append_rows("registry_log", source.sql(entries).to_arrow_table())


@contextmanager
def start_desk(location: str) -> Iterator[tuple[httpx.Client, int]]:
    command = [sys.executable, "-m", "honspark", "serve", "--port", "0", "--warehouse", location]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(matches[0] for line in server.stderr if (matches := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client, server.pid
        finally:
            server.terminate()


def get_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def build_requests(client: httpx.Client, sites: int) -> dict[str, Callable[[], httpx.Response]]:
    def pick_site() -> str:
        return get_site_name(random.randrange(sites))

    def pick_candidate() -> str:
        return get_site_name(random.randrange(0, sites, 10))

    def get(address: str) -> Callable[[], httpx.Response]:
        return lambda: client.get(address.format(site=pick_site(), near=random.randrange(500), far=sites * 9 // 10))

    def post(address: str, body: Callable[[], object]) -> Callable[[], httpx.Response]:
        return lambda: client.post(address, json=body())

    verdicts = client.get(f"/api/sites/{get_site_name(1)}").json()["verdicts"]
    page = next(verdict["evidence_url"] for verdict in verdicts if verdict["evidence_url"])
    return {
        "list of sites": get("/sites?offset={near}"),
        "list, filtered and sorted": get("/sites?q=7&missing=funding&language=en&sort=privacy&offset={near}"),
        "list, a late page": get("/sites?offset={far}"),
        "site's report": get("/sites/{site}"),
        "site in an earlier run": get("/sites/{site}?run=score"),
        "runs": get("/runs"),
        "run's report": get("/runs/screen?order=ascending&offset={near}"),
        "registry": get("/registry?offset={near}"),
        "alerts": get("/alerts?offset={near}"),
        "candidates": get("/candidates?offset={near}"),
        "next in the queue": get("/review?offset={near}"),
        "second opinion": get("/review?second_opinion=true&offset={near}"),
        "adjudication": get("/review?disputed=true&offset={near}"),
        "reopen a decision": get(f"/review/funding/{get_site_name(0)}"),
        "decisions": get("/reviews?offset={near}"),
        "letter as PDF": get("/api/reports/letter?format=pdf&site={site}"),
        "page's text": get(f"/api/text?site={get_site_name(1)}&url={page}"),
        "store a decision": post(
            "/api/reviews", lambda: {"site": pick_site(), "criterion": "date", "verdict": "not_met"}
        ),
        "a decision on a candidate, and then the candidates": lambda: (
            client.post("/api/reviews", json={"site": pick_candidate(), "criterion": "date", "verdict": "not_met"})
            and client.get("/candidates")
        ),
        "look up 10 URLs": post("/api/lookup", lambda: {"urls": [f"https://{pick_site()}/a" for _ in range(10)]}),
        "look up 1,000 URLs": post("/api/lookup", lambda: {"urls": [f"https://{pick_site()}/a" for _ in range(1000)]}),
    }


def measure_request(name: str, send: Callable[[], httpx.Response], pid: int) -> dict[str, object]:
    before = get_cpu_seconds(pid)
    times = [1000 * send().raise_for_status().elapsed.total_seconds() for _ in range(REQUESTS)]
    cpu = 1000 * (get_cpu_seconds(pid) - before) / REQUESTS
    return {"request": name, "cpu_ms": round(cpu), "median_ms": round(median(times)), "slowest_ms": round(max(times))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=100_000)
    parser.add_argument("--warehouse", help="where to keep the made-up rows between runs of this script")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        warehouse = honspark.Warehouse(options.warehouse or scratch)
        if not warehouse.exists():
            fill_warehouse(warehouse, options.sites)
        started = time.perf_counter()
        with start_desk(warehouse.location) as (client, pid):
            print(f"Start: {time.perf_counter() - started:.1f} s, {get_cpu_seconds(pid):.1f} s of CPU")
            rows = [measure_request(name, send, pid) for name, send in build_requests(client, options.sites).items()]
            print(*re.findall(r"Vm(?:HWM|RSS).*", Path(f"/proc/{pid}/status").read_text()), sep="\n")
        print_rows(rows, list(rows[0]), "table")
        honspark.write_site_report(warehouse, get_site_name(2), out=scratch)  # so that imports are not timed
        for name, write in {
            "site": lambda: honspark.write_site_report(warehouse, get_site_name(1), out=scratch),
            "run": lambda: honspark.write_run_report(warehouse, "screen", out=scratch),
            "registry": lambda: honspark.write_compliance_report(warehouse, out=scratch)[1],  # in all three formats
        }.items():
            started, cpu = time.perf_counter(), time.process_time()
            size = write().stat().st_size
            seconds = f"{time.perf_counter() - started:.2f} s, {time.process_time() - cpu:.2f} s of CPU"
            print(f"A {name}'s report as a file: {seconds}, {size / 1000:,.0f} kB")


if __name__ == "__main__":
    main()
