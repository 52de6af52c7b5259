"""Write a warehouse of the fictional example sites with a released honspark, and archive it with the expected values.

    python -m tests.compatibility.generate_fixture RELEASED_HONSPARK_COMMAND OUTPUT.tar.xz

format-version-1.tar.xz was written by release 0.1.0 (commit ac17137). Never regenerate it with a later release.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from tests.compatibility.site_proxy import serve_sites

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTS = {"conformant": "asthma.example", "french": "diabete.example", "poor": "vitamax.example"}
SETTINGS = """delay = 0
retries = 0
render = false
engine = 'inline'
stale_days = 30000
webhook = 'http://hooks.example/alerts'
"""
REVIEWS = [
    {"site": "asthma.example", "criterion": "contact", "verdict": "met"},
    {"site": "vitamax.example", "criterion": "contact", "verdict": "not_met", "note": "Only a sales address."},
    {
        "site": "vitamax.example",
        "criterion": "funding",
        "verdict": "met",
        "evidence_url": "http://vitamax.example/order.html",
        "evidence_text": "One bottle costs $59, and three cost only $129.",
    },
]
SEARCH_QUERIES = ["inhaler", '"arthritis pain"', "hypoglycémie"]


def run_command(command, *arguments, expected_status=0):
    result = subprocess.run([command, *arguments], stdout=subprocess.PIPE, text=True)
    if result.returncode != expected_status:
        sys.exit(f"{arguments} exited with status {result.returncode}, expected {expected_status}.")
    return result.stdout


def write_inputs():
    for name, host in HOSTS.items():
        shutil.copytree(EXAMPLES / "sites" / name, f"sites/{host}", ignore=shutil.ignore_patterns("*.css"))
    shutil.copy(EXAMPLES / "labels/extracts.csv", ".")
    shutil.copy(EXAMPLES / "wikipedia/dump.xml", ".")
    Path("honspark.toml").write_text(SETTINGS)
    Path("registry.txt").write_text("http://asthma.example/\nhttp://diabete.example/\n")
    Path("damaged.warc").write_text("WARC/1.1\r\nWARC-Type: response\r\nContent-Length: 999\r\n\r\ntruncated")


def write_runs(command):
    """Check one site and watch two for four rounds, the last of which raises `lost` for complementarity."""
    run_command(command, "check", "http://vitamax.example/", "--run-id", "check")
    run_command(command, "screen", "warehouse/crawls", "--registry", "registry.txt", "--run-id", "screen")
    for round_number in range(1, 5):
        if round_number == 3:
            home_page = Path("sites/asthma.example/index.html")
            home_page.write_text(re.sub("The information on this site is meant[^<]*", "", home_page.read_text()))
        run_command(command, "watch", "registry.txt", "--all", "--run-id", f"round-{round_number}")
    run_command(command, "wiki", "score", "dump.xml", "--store", "--run-id", "wiki")


def write_reviews(command):
    arguments = [command, "serve", "--port", "0", "--reviewer", "fictional-reviewer"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as desk:
        try:
            url = next(match[0] for line in desk.stdout if (match := re.search(r"http://127\.0\.0\.1:\d+", line)))
            for review in REVIEWS:
                request = Request(
                    f"{url}/api/reviews", json.dumps(review).encode(), {"Content-Type": "application/json"}
                )
                build_opener(ProxyHandler({})).open(request).close()
        finally:
            desk.terminate()


def collect_expected_values(command):
    def run_query(sql):
        return json.loads(run_command(command, "query", sql, "--format", "json"))

    names = [row["table_name"] for row in run_query("SELECT table_name FROM information_schema.tables ORDER BY 1")]
    return {
        "relations": {name: run_query(f"FROM {name}") for name in names},
        "searches": {
            text: json.loads(run_command(command, "search", text, "--format", "json")) for text in SEARCH_QUERIES
        },
    }


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def generate_fixture(command, output_path):
    with tempfile.TemporaryDirectory(prefix="honspark-") as directory:
        os.chdir(directory)
        write_inputs()
        with serve_sites(Path("sites").resolve()) as proxy:
            os.environ.update(proxy.environment)
            write_runs(command)
        run_command(command, "train", "extracts.csv", "--out", "model.npz")
        rescoring = ["score", "warehouse/crawls", "damaged.warc", "--model", "model.npz", "--run-id", "trained"]
        run_command(command, *rescoring, expected_status=3)
        write_reviews(command)
        run_command(command, "index")
        Path("expected.json").write_text(json.dumps(collect_expected_values(command), indent=1))
        with tarfile.open(output_path, "w:xz") as archive:
            for name in ("warehouse", "sites", "model.npz", "honspark.toml", "registry.txt", "expected.json"):
                archive.add(name, filter=remove_owner)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not (command_path := shutil.which(sys.argv[1])):
        sys.exit(__doc__)
    generate_fixture(str(Path(command_path).absolute()), Path(sys.argv[2]).resolve())
