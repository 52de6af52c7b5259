"""Time the alternatives to honspark on WARC files, and print one JSON line with `pages_per_s`.

    python -m benchmarks.peers {floor,conventional,datatrove} WARC... [--spark CORES]

`floor` only extracts text, with FastWARC and Resiliparse. `conventional` is the 2015 paper's design on usual libraries:
warcio, Resiliparse, tf-idf and nine naive Bayes models over pages and sentences. `datatrove` only extracts text, with
Trafilatura. Imports, fitting and the start of Spark are not timed.
"""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path

import fastwarc
import numpy as np
import warcio
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
from resiliparse.parse.html import HTMLTree

type PageCounter = Callable[[str], int]
split_sentences = re.compile(r"\n+|(?<=[.?!])\s+").split


def run_floor(path: str) -> int:
    with Path(path).open("rb") as file:
        bodies = (
            r.reader.read() for r in fastwarc.ArchiveIterator(file, record_types=fastwarc.WarcRecordType.response)
        )
        trees = (HTMLTree.parse_from_bytes(body, detect_encoding(body, from_html_meta=True)) for body in bodies)
        return sum(1 for _ in map(extract_plain_text, trees))


def iter_page_texts(path: str) -> Iterator[str]:
    with Path(path).open("rb") as file:
        bodies = (r.content_stream().read() for r in warcio.ArchiveIterator(file) if r.rec_type == "response")
        yield from (extract_plain_text(bytes_to_str(body, detect_encoding(body))) for body in bodies)


def fit_conventional(sample_path: str) -> PageCounter:
    """Fit on random labels, since only the time is measured."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB

    tfidf = TfidfVectorizer(max_features=30_000)
    features = tfidf.fit_transform(chain.from_iterable(map(split_sentences, islice(iter_page_texts(sample_path), 100))))
    labels = np.random.default_rng(0).random((9, features.shape[0])) < 0.1
    return partial(run_conventional, tfidf, [MultinomialNB().fit(features, column) for column in labels])


def run_conventional(tfidf, classifiers, path: str) -> int:
    page_count = 0
    for texts in batched(iter_page_texts(path), 256, strict=False):
        page_count += len(texts)
        for features in tfidf.transform(texts), tfidf.transform(chain.from_iterable(map(split_sentences, texts))):
            for classifier in classifiers:
                classifier.predict_proba(features)
    return page_count


def load_datatrove() -> PageCounter:
    from datatrove.pipeline.extractors import Trafilatura
    from datatrove.pipeline.readers import WarcReader

    def run_datatrove(path: str) -> int:
        extract, reader = Trafilatura().extract, WarcReader(str(Path(path).parent), glob_pattern=Path(path).name)
        return len([extract(document.text) for document in reader.run()])

    return run_datatrove


def start_spark(core_count: int, count_pages: PageCounter) -> Callable[[list[str]], int]:
    """Start the workers, and return a function that maps `count_pages` over paths."""
    from pyspark import SparkConf, SparkContext

    os.environ["PYSPARK_PYTHON"] = sys.executable
    options = [("spark.ui.enabled", "false"), ("spark.driver.host", "127.0.0.1")]
    context = SparkContext(f"local[{core_count}]", conf=SparkConf().setAll(options))
    context.parallelize([None] * core_count, core_count).foreach(lambda _: callable(count_pages))
    return lambda paths: context.parallelize(paths, len(paths)).map(count_pages).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=["floor", "conventional", "datatrove"])
    parser.add_argument("paths", nargs="+", type=os.path.abspath)
    parser.add_argument("--spark", type=int, metavar="CORES")
    options = parser.parse_args()
    match options.peer:
        case "conventional":
            count_pages = fit_conventional(options.paths[0])
        case "datatrove":
            count_pages = load_datatrove()
        case _:
            count_pages = run_floor
    run = start_spark(options.spark, count_pages) if options.spark else lambda paths: sum(map(count_pages, paths))
    start_time = time.perf_counter()
    page_count = run(options.paths)
    print(json.dumps({"pages": page_count, "pages_per_s": page_count / (time.perf_counter() - start_time)}))


if __name__ == "__main__":
    main()
