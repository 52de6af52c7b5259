import pickle
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from honspark.core.schemas import PAGE_SCHEMA
from honspark.pipeline import score_cache
from honspark.pipeline.score.model import load_model
from honspark.pipeline.score.pages import score_pages
from honspark.pipeline.score_cache import CachingVerifier, PageRowCache
from honspark.pipeline.verify.verifier import ExitRule
from honspark.storage.store import Store
from tests.support.watching import load_example_pages, start_watched_site

FIRST_DAY = datetime(2027, 3, 1, tzinfo=UTC)
RULE = ExitRule(0, 3, 5)


class CountingVerifier:
    def __init__(self):
        self.statements = []

    def compute_logits(self, _criterion, statement, context, _rule):
        self.statements.append(statement)
        return np.array([len(statement), len(context)], np.float32)


@pytest.fixture
def scored_urls(monkeypatch):
    urls = []

    def record_urls(model, pages):
        urls.extend(pages["url"].to_pylist())
        return score_pages(model, pages)

    monkeypatch.setattr(score_cache, "score_pages", record_urls)
    return urls


def assert_same_rows_as_uncached(directory, pages, day_count=0):
    capture = {"site": "a.example", "fetched_at": FIRST_DAY + timedelta(day_count), "truncated": False}
    rows = [
        capture | {"url": f"https://a.example{path}", "body": html.encode(), "payload_digest": str(hash(html))}
        for path, html in pages.items()
    ]
    batch = pa.RecordBatch.from_pylist([*rows, capture | {"coverage": "complete"}], PAGE_SCHEMA)
    cache = PageRowCache(Store.from_location(directory), load_model(), f"crawls/{day_count}/a.example.warc.gz")
    assert cache.score_pages(batch).to_pylist() == score_pages(load_model(), batch).to_pylist()
    cache.save()


def test_only_changed_pages_are_scored_again(tmp_path, scored_urls):
    pages = load_example_pages()
    assert_same_rows_as_uncached(tmp_path, pages)
    scored_urls.clear()
    assert_same_rows_as_uncached(tmp_path, {"/new": "<p>Call us on 020 7946 0000.</p>", **pages, "/": "<p>Closed.</p>"})
    assert scored_urls == ["https://a.example/new", "https://a.example/"]


def test_a_page_is_scored_once_more_after_the_day_of_its_date(tmp_path, scored_urls):
    pages = {"/": "<h1>Asthma</h1><p>1 March 2027</p><p>An inhaler opens the airways.</p>"}
    for day_count in (0, 0, 7, 14):
        assert_same_rows_as_uncached(tmp_path, pages, day_count)
    assert scored_urls.count("https://a.example/") == 2


def test_a_corrupt_cache_file_is_ignored(tmp_path):
    assert_same_rows_as_uncached(tmp_path, load_example_pages())
    (path,) = (tmp_path / "_cache/pages").iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    assert_same_rows_as_uncached(tmp_path, load_example_pages())


def test_logits_are_kept_until_they_have_been_unused_for_long(tmp_path):
    store, inner = Store.from_location(tmp_path), CountingVerifier()
    for month, statements in ((1, ["a", "bb"]), (2, ["bb", "ccc"]), (3, ["a"]), (6, ["a"]), (7, ["a", "bb"])):
        verifier = CachingVerifier.load(store, inner)
        assert [verifier.compute_logits("date", text, ["x"], RULE).tolist() for text in statements] == [
            [len(text), 1] for text in statements
        ]
        verifier.save(store, date(2027, month, 1))
    assert inner.statements == ["a", "bb", "ccc", "bb"]
    copy = pickle.loads(pickle.dumps(CachingVerifier.load(store, inner)))
    assert copy.compute_logits("date", "bb", ["x"], RULE).tolist() == [2, 1]
    verifier.compute_logits("contact", "bb", ["x"], RULE)
    verifier.compute_logits("contact", "bb", ["x"], RULE._replace(margin=7))
    assert inner.statements[4:] == ["bb", "bb"]


def test_a_round_over_an_unchanged_site_runs_neither_stage(tmp_path, scored_urls, monkeypatch):
    query = "SELECT * EXCLUDE (run_id, fetched_at) FROM current_verdicts ORDER BY criterion"
    with start_watched_site(tmp_path) as site:
        site.run_round()
        expected = site.warehouse.rows(query)
        scored_urls.clear()
        monkeypatch.delattr("honspark.pipeline.verify.verifier.Verifier.compute_logits")
        site.run_round()
    assert (scored_urls, site.warehouse.rows(query)) == ([], expected)
