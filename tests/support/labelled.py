"""Small labelled collections: the example sites as archives, and made-up sites whose truth is known."""

import json
from pathlib import Path

from examples.serve import PORTS, SITES
from honspark.checklists import CRITERION_NAMES
from tests.support.warcs import write_crawl

LABELS = Path(SITES).parent / "labels"
FILLER = "Walking every day keeps the heart and the legs strong, and most people find that they also sleep better."
PROOFS = {
    "authority": "Written by Doctor Reyes, consultant cardiologist, diploma holder.",
    "complementarity": "Information cannot replace professional advice.",
    "privacy": "Personal data collected stays confidential.",
    "references": "Source: Lund, Example Journal, volume nine.",
    "date": "Last updated March.",
    "justifiability": "Randomised trial showed reduced strokes.",
    "contact": "Telephone reception, e-mail editors.",
    "funding": "Funded through foundation grants.",
    "advertising": "No advertising, sponsorship, affiliate links.",
}


def build_html(*paragraphs):
    return "<html lang=en><title>Healthy walking</title><main>" + "".join(f"<p>{text}</p>" for text in paragraphs)


def archive_example_sites(directory):
    """As a crawl of `examples/serve.py` stores them."""
    for name, port in PORTS.items():
        pages = {f"http://127.0.0.1:{port}/{page.name}": page.read_bytes() for page in (SITES / name).glob("*.html")}
        write_crawl(directory / f"{name}.warc.gz", f"127.0.0.1:{port}", pages)
    return directory


def write_labelled_sites(directory, count=12):
    """Each site buries the proofs of six criteria in a long page, and lacks the other three."""
    verdicts, extracts = ["site,criterion,verdict"], []
    for number in range(count):
        site = f"site{number}.example"
        met = [name for index, name in enumerate(CRITERION_NAMES) if (index + number) % 3]
        write_crawl(
            directory / f"{site}.warc", site, {f"https://{site}/": build_html(*[FILLER] * 30, *map(PROOFS.get, met))}
        )
        verdicts += [f"{site},{name},{'met' if name in met else 'not_met'}" for name in CRITERION_NAMES]
        extracts += [{"site": site, "criterion": name, "evidence": True, "text": PROOFS[name]} for name in met]
        extracts.append({"site": site, "criterion": "privacy", "evidence": False, "text": FILLER})
    (directory / "verdicts.csv").write_text("\n".join(verdicts))
    (directory / "extracts.jsonl").write_text("\n".join(map(json.dumps, extracts)))
    return directory
