"""Measure how often a page is given its site's language, on whole pages and on short pages cut from them.

python -m benchmarks.languages DATA
"""

import argparse
import csv
from collections import Counter, defaultdict
from html import escape
from pathlib import Path

import pyarrow as pa

from honspark.core.schemas import PAGE_SCHEMA
from honspark.languages import LANGUAGES
from honspark.pipeline.extract.passages import Passages, extract_page_text
from honspark.pipeline.read import read_pages
from honspark.pipeline.score.model import load_model
from honspark.pipeline.score.pages import score_pages

_SHORT_PAGE_LENGTH = 100  # characters


def build_short_page(page: dict, declared: str) -> dict:
    passages = Passages.from_texts([extract_page_text(page["body"], page["charset"], page["site"])])
    texts = [text for text in passages.get_visible_texts(0) if len(text) >= _SHORT_PAGE_LENGTH]
    text = texts[0][:_SHORT_PAGE_LENGTH] if texts else ""
    return page | {"charset": "utf-8", "body": text and f'<html lang="{declared}"><p>{escape(text)}'.encode()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for directory in (data / "sites", data / "more-sites"):
        with (directory / "sites.csv").open(encoding="utf-8") as file:
            expected = {row["site"]: row["language"] for row in csv.DictReader(file)}
        for batch in read_pages([str(directory)]):
            pages = [page for page in batch.to_pylist() if page["body"] and page["site"] in expected]
            for name, variants in {
                "whole pages": pages,
                "short, right lang": [build_short_page(page, expected[page["site"]]) for page in pages],
                "short, lang=en": [build_short_page(page, "en") for page in pages if expected[page["site"]] != "en"],
            }.items():
                rows = pa.RecordBatch.from_pylist([page for page in variants if page["body"]], PAGE_SCHEMA)
                for row in score_pages(load_model(), rows).select(["site", "language"]).to_pylist():
                    code = row["language"]
                    error = "none" if not code else "other supported" if code in LANGUAGES else "unsupported"
                    outcomes[name]["right" if code == expected[row["site"]] else error] += 1
    for name, counts in outcomes.items():
        shares = ", ".join(f"{outcome} {count / counts.total():.1%}" for outcome, count in counts.most_common())
        print(f"{name}: {counts.total()} pages, {shares}")


if __name__ == "__main__":
    main()
