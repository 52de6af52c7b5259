"""Test collections in BEIR's layout, as web pages, and nDCG@10 on them."""

import json
import math
from html import escape

from tests.support.warcs import write_warc


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def write_collection(directory, warc, *, own_sites=False):
    """Each document becomes a page whose URL ends in its id: all on one site, or each on its own."""
    pages = {}
    for number, document in enumerate(read_lines(directory / "corpus.jsonl")):
        title, text = escape(document["title"]), escape(document["text"])
        url = f"https://site{number if own_sites else ''}.example/{document['_id']}"
        pages[url] = f"<html><head><title>{title}</title></head><body><main><h1>{title}</h1><p>{text}</p></main></html>"
    return write_warc(warc, pages)


def read_judgements(path):
    judgements = {}
    for line in path.read_text().splitlines()[1:]:
        query_id, document_id, grade = line.split("\t")
        judgements.setdefault(query_id, {})[document_id] = int(grade)
    return judgements


def write_judged_queries(directory, judgements, path):
    queries = [query for query in read_lines(directory / "queries.jsonl") if query["_id"] in judgements]
    path.write_text("".join(json.dumps(query) + "\n" for query in queries))
    return path


def compute_ndcg(hits, judgements):
    """The mean over all judged queries, with linear gains as in trec_eval. `hits` are rows of `search --queries`."""
    gains = dict.fromkeys(judgements, 0.0)
    for hit in hits:
        grade = judgements[hit["query_id"]].get(hit["url"].rpartition("/")[2], 0)
        gains[hit["query_id"]] += grade / math.log2(hit["rank"] + 1) if hit["rank"] <= 10 else 0
    ideals = {
        query_id: sum(grade / math.log2(rank + 2) for rank, grade in enumerate(sorted(grades.values())[::-1][:10]))
        for query_id, grades in judgements.items()
    }
    return sum(gains[query_id] / ideals[query_id] for query_id in judgements) / len(judgements)
