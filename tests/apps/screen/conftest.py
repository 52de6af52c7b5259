import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from honspark.interfaces.cli.main import main
from honspark.pipeline.read import read_pages
from honspark.warehouse import Warehouse
from tests.support.warcs import build_response, build_warcinfo, write_warc

EXAMPLES = Path(__file__).parents[3] / "examples" / "sites"
HOSTS = {"conformant": "www.asthma.example", "poor": "remedies.example", "french": "diabete.example.ch"}
CRAWL = "crawl-data/CC-MAIN-2026-04"
INDEX = "cc-index/table/cc-main/warc/crawl=CC-MAIN-2026-04"
SHOP = "<title>Bricks and tiles</title><a href=/>Home</a><p>We deliver bricks, tiles and sand to builders. {}"


@pytest.fixture(scope="session")
def crawl(tmp_path_factory):
    """Three health sites among sixty shops, spread over three files, laid out like Common Crawl with its index."""
    health = {
        f"https://{host}/{page.name.removesuffix('index.html')}": page.read_bytes()
        for directory, host in HOSTS.items()
        for page in sorted((EXAMPLES / directory).glob("*.html"))
    }
    pages = list(health.items())
    for number in range(60):
        padding = " ".join(str(hash((number, word))) for word in range(900))
        pages.insert(number * 7 % len(pages), (f"https://shop{number}.example/", SHOP.format(padding)))
    root = tmp_path_factory.mktemp("commoncrawl")
    names = [f"{CRAWL}/segments/1/warc/CC-MAIN-2026-0000{number}.warc.gz" for number in range(3)]
    for number, name in enumerate(names):
        write_warc(root / name, [build_warcinfo(), *(build_response(url, body) for url, body in pages[number::3])])
    (root / CRAWL / "warc.paths.gz").write_bytes(gzip.compress("\n".join(names).encode()))
    write_index(root)
    return SimpleNamespace(root=root, health=health, names=names, paths=f"{CRAWL}/warc.paths.gz", index=INDEX)


def write_index(root):
    rows = [
        {
            "url_host_name": (host := page["url"].split("/")[2]),
            "url_host_tld": host.rpartition(".")[2],
            "fetch_status": 200,
            "content_mime_detected": "text/html",
            "content_languages": "fra,eng" if host.endswith(".ch") else "eng",
            "warc_filename": page["warc_path"].removeprefix(f"{root}/"),
            "warc_record_offset": page["warc_offset"],
            "warc_record_length": page["warc_length"],
        }
        for batch in read_pages([root])
        for page in batch.to_pylist()
    ]
    rows.sort(key=lambda row: row["url_host_name"].split(".")[::-1])
    failed_fetch = rows[0] | {"fetch_status": 404, "warc_filename": "absent.warc.gz"}
    parts = {"warc/part-0": [*rows[:40], failed_fetch], "warc/part-1": rows[40:], "robotstxt/part-0": rows}
    for name, part in parts.items():
        path = root / INDEX / f"subset={name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(part), path, row_group_size=10)
    listed = "\n".join(f"{INDEX}/subset={name}.parquet" for name in parts)
    (root / CRAWL / "cc-index-table.paths.gz").write_bytes(gzip.compress(listed.encode()))


@pytest.fixture
def screen(tmp_path, monkeypatch, capsys):
    """Runs the command, and gives its exit status, the candidates by site, its notes and the run's other tables."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"REMOTE_BACKOFF": "0", "REMOTE_RETRIES": "3", "RETRIES": "0", "RENDER": "false"}.items():
        monkeypatch.setenv(f"HONSPARK_{name}", value)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["screen", "--format", "json", "--run-id", "run", *map(str, arguments)])
        out, notes = capsys.readouterr()
        warehouse = Warehouse("warehouse")
        counts = warehouse.list_runs()[-1]["counts"] if warehouse.exists() else []
        return SimpleNamespace(
            status=ending.value.code,
            candidates={row["site"]: row for row in json.loads(out or "[]")},
            notes=notes,
            rows=warehouse.rows,
            counts={count["outcome"]: count["count"] for count in counts},
        )

    return run
