"""The speed and memory of `honspark audit`, and the accuracy of its JAMA verdicts.

python -m benchmarks.audit DATA study           # 100 addresses on 60 hosts, at the default delay
python -m benchmarks.audit DATA scale [OPTION]  # 1,000 and 10,000 rows, ten on each host, with no delay
python -m benchmarks.audit DATA archive [OPTION]  # the same rows from a WARC file, without policy pages
python -m benchmarks.audit DATA jama [OPTION]   # against the labels of the held-out quarter of DATA/pages

study and scale crawl DATA/sites through a replay proxy on loopback that has no dead links. OPTIONs go to the command.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.crawl_speed import MEASURE, build_catch_all_handler
from honspark.checklists import BUILT_IN_CHECKLISTS
from honspark.core.resources import get_resource_path
from honspark.ml.datasets.folds import is_held_out
from honspark.ml.datasets.training_dataset import load_training_dataset
from honspark.ml.evaluation import metrics
from honspark.ml.training.fitting import fit_model
from honspark.pipeline.score.lexicon import load_lexicon
from honspark.pipeline.score.model import save_model
from tests.support.replay import load_pages, start_replay_proxy
from tests.support.warcs import write_warc

COMMAND = [sys.executable, "-m", "honspark", "audit"]


def measure_audit(urls, proxy, options):
    proxy.requests.clear()
    with tempfile.TemporaryDirectory() as directory:
        sheet, workbook = Path(directory, "sheet.csv"), Path(directory, "out.xlsx")
        sheet.write_text("rank,group,url\n" + "".join(f'{n},{"abc"[n % 3]},"{url}"\n' for n, url in enumerate(urls, 1)))
        command = [*COMMAND, sheet, "--checklist=honcode,jama", "--by=group", "--format=csv", f"--out={workbook}"]
        command += [f"--warehouse={directory}/warehouse", f"--proxy={proxy.url}", "--engine=inline", *options]
        environment = os.environ | {"HONSPARK_CA_FILE": proxy.ca_file, "HONSPARK_RENDER": "false"}
        started = time.monotonic()
        run = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, env=environment)
        status, cpu_seconds, megabytes = run.stdout.split()
        if status not in ("0", "3"):
            sys.exit(run.stderr)
    print(
        f"{len(urls):,} rows: {len(proxy.requests):,} requests, {time.monotonic() - started:.0f} s, "
        f"{float(cpu_seconds):.0f} CPU-s, {float(megabytes):.0f} MB",
        flush=True,
    )


def measure_speed(data, mode, options):
    pages = load_pages(sorted(data.glob("sites/**/*.warc.gz")))
    paths_by_host = defaultdict(list)
    for url in pages:
        _, _, host, path = url.split("/", 3)
        paths_by_host[host.removeprefix("www.")].append(path)
    generator, hosts = random.Random(0), [host for host, paths in paths_by_host.items() if len(paths) >= 10]
    with start_replay_proxy(pages) as proxy:
        proxy.intercept = build_catch_all_handler(proxy)
        if mode == "study":
            chosen = generator.sample(sorted(paths_by_host), 60)
            chosen += generator.choices(chosen[:10], k=40)  # search results repeat a few large sites
            measure_audit(
                [f"https://{host}/{generator.choice(paths_by_host[host])}" for host in chosen], proxy, options
            )
            return
        for host_count in (100, 1000):
            copies = [(f"n{number}", hosts[number % len(hosts)]) for number in range(host_count)]
            urls = [f"http://{name}.{host}/{path}" for name, host in copies for path in paths_by_host[host][-10:]]
            if mode == "scale":
                measure_audit(urls, proxy, ["--delay=0", *options])
                continue
            with tempfile.TemporaryDirectory() as directory:
                copied = {url: proxy.pages[url.partition(".")[2]] for url in urls}
                measure_audit(urls, proxy, [f"--archive={write_warc(Path(directory, 'a.warc'), copied)}", *options])


def measure_jama(data, options):
    with (data / "pages/verdicts.csv").open() as file:
        met = {(row["site"], row["criterion"]) for row in csv.DictReader(file) if row["verdict"] == "met"}
    # The shipped verifier never saw the held-out pages, so only the first stage has to be fitted again without them.
    dataset = load_training_dataset(data, get_resource_path("corpus"), with_held_out=False)
    pages = load_pages([data / "pages/pages.warc.gz"])
    with tempfile.TemporaryDirectory() as warehouse:
        save_model(fit_model(dataset, load_lexicon()).model, f"{warehouse}/model.npz")
        command = [*COMMAND, data / "pages/pages.warc.gz", "--checklist=jama", "--coverage=complete", "--format=json"]
        command += ["--no-report", f"--warehouse={warehouse}", f"--model={warehouse}/model.npz", *options]
        command += [url for url in pages if is_held_out(url.split("/")[2])]
        rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    for item in BUILT_IN_CHECKLISTS["jama"].items:
        actual = [any((row["url"].split("/")[2], name) in met for name in item.detectors) for row in rows]
        counts = metrics.compute_confusion_counts(actual, [row[item.name] == "met" for row in rows])
        figures = (
            f"{name} {metrics.compute_metric(name, counts):.2f}" for name in ("precision", "recall", "f1", "kappa")
        )
        unknown_count = sum(row[item.name] == "unknown" for row in rows)
        print(f"{item.name}: {sum(actual)} of {len(rows)} met, {unknown_count} unknown,", ", ".join(figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("mode", choices=["study", "scale", "archive", "jama"])
    arguments, options = parser.parse_known_args()
    if arguments.mode == "jama":
        measure_jama(arguments.data, options)
    else:
        measure_speed(arguments.data, arguments.mode, options)


if __name__ == "__main__":
    main()
