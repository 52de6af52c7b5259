"""Measure nDCG@10 through `score`, `index` and `search --queries`, beside plain BM25.

    python -m benchmarks.search_quality DATA/search [--tuning] [--embedder MODEL] [--vocabulary PATH]

Each document is a page on a site of its own, so differences in trust disturb the ranking as they would on the web.
Plain BM25 is Tantivy's, over title and text, with English stemming and stop words. Tune with --tuning only.
"""

import argparse
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import tantivy

from honspark.interfaces.cli.output import print_rows
from tests.support import beir
from tests.support.commands import run_honspark


def search_plain_bm25(directory: Path, queries: Path) -> list[dict]:
    schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="plain").add_bytes_field("id", stored=True)
    index = tantivy.Index(schema.build())
    steps = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
    steps = steps.filter(tantivy.Filter.stopword("english")).filter(tantivy.Filter.stemmer("english"))
    index.register_tokenizer("plain", steps.build())
    with index.writer(num_threads=1) as writer:
        for document in beir.read_lines(directory / "corpus.jsonl"):
            text = f"{document['title']} {document['text']}"
            writer.add_document(tantivy.Document(text=text, id=document["_id"].encode()))
    index.reload()
    searcher, hits = index.searcher(), []
    for query in beir.read_lines(queries):
        parsed = index.parse_query_lenient(" ".join(re.findall(r"[^\W_]+", query["text"].lower())), ["text"])[0]
        for rank, (_, address) in enumerate(searcher.search(parsed, 10).hits, start=1):
            hits.append({"query_id": query["_id"], "rank": rank, "url": searcher.doc(address)["id"][0].decode()})
    return hits


def measure_collection(directory: Path, judged: str, index_options: list[str]) -> dict:
    judgements = beir.read_judgements(directory / judged)
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        queries = beir.write_judged_queries(directory, judgements, work / "queries.jsonl")
        archive = beir.write_collection(directory, work / "pages.warc.gz", own_sites=True)
        for command in (("score", archive), ("index", *index_options), ("search", "--queries", queries)):
            ended = run_honspark(*command, "--warehouse", work / "warehouse", "--format", "json")
            if ended.status:
                raise SystemExit(ended.err)
        ours, plain = (
            beir.compute_ndcg(ended.json(), judgements),
            beir.compute_ndcg(search_plain_bm25(directory, queries), judgements),
        )
    gain = f"{ours / plain - 1:+.1%}"
    return {"collection": directory.name, "queries": len(judgements), "bm25": plain, "honspark": ours, "gain": gain}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", type=Path)
    parser.add_argument("--tuning", action="store_true", help="judge by qrels-dev.tsv")
    arguments, index_options = parser.parse_known_args()
    judged = "qrels-dev.tsv" if arguments.tuning else "qrels.tsv"
    rows = [
        measure_collection(path.parent, judged, index_options)
        for path in sorted(arguments.collections.glob(f"*/{judged}"))
    ]
    print_rows(rows, list(rows[0]), "table")


if __name__ == "__main__":
    main()
