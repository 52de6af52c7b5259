import bz2
import gzip
import json
import lzma
import tracemalloc

import pytest

from honspark.apps.wiki.articles import MAX_ARTICLE_BYTES, ArticleReadStats, read_articles
from honspark.apps.wiki.inputs import plan_article_splits
from honspark.settings import Settings
from tests.support.wikis import build_dump, build_multistream_dump, build_page

TEXTS = {f"Tïtle <{n}>": f"Text {n} & <page> " * (n + 1) for n in range(12)}
PAGES = [build_page(title, text) for title, text in TEXTS.items()]
LINES = "".join(json.dumps({"title": title, "wikitext": text}) + "\n" for title, text in TEXTS.items()).encode()
FILES = {
    "a.xml": build_dump(PAGES),
    "a.xml.bz2": bz2.compress(build_dump(PAGES)),
    "multistream.xml.bz2": build_multistream_dump(PAGES),
    "a.xml.gz": gzip.compress(build_dump(PAGES)),
    "a.jsonl": LINES,
    "a.jsonl.xz": lzma.compress(LINES),
    "no-ending": bz2.compress(build_dump(PAGES)),
    "windows.jsonl": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n").replace(b'"title"', b'"Title"'),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, split_bytes=None):
        (tmp_path / name).write_bytes(content)
        stats = ArticleReadStats()
        articles = read_articles(plan_article_splits([str(tmp_path / name)], Settings(), split_bytes), stats)
        return [(article.title, article.wikitext) for article in articles], stats

    return read


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("split_bytes", [None, 7, 64, 333])
def test_every_format_gives_each_article_once_however_it_is_split(read, name, split_bytes):
    articles, stats = read(name, FILES[name], split_bytes)
    assert (articles, stats.errors) == (list(TEXTS.items()), [])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("split_bytes", [None, 100])
def test_a_truncated_file_is_reported(read, name, split_bytes):
    articles, stats = read(name, FILES[name][:-40], split_bytes)
    assert articles == list(TEXTS.items())[: len(articles)]
    assert any("cut off" in reason for _, reason in stats.errors)


def test_a_dump_that_is_cut_between_pages_is_reported(read):
    articles, stats = read("a.xml", build_dump(PAGES).removesuffix(b"</mediawiki>\n"))
    assert len(articles) == len(PAGES)
    assert [reason for _, reason in stats.errors] == ["the file is cut off. Download it again"]


def test_what_is_not_an_article_is_counted(read):
    pages = [
        build_page("A", "#redirect [[B]]"),
        build_page("Talk:A", "Hello", 1),
        build_page("C", " "),
        build_page("Help: a film", "A film."),
    ]
    articles, stats = read("a.xml", build_dump(pages))
    assert articles == [("Help: a film", "A film.")]
    assert stats.counts == {"redirect": 1, "other_namespace": 1, "empty": 1}


def test_corruption_affects_one_page(read):
    pages = [
        PAGES[0],
        "<page><title>Bad</title><text>&x;</page>",
        build_page("Huge", "a" * (2 * MAX_ARTICLE_BYTES)),
        PAGES[1],
    ]
    articles, stats = read("a.xml", build_dump(pages))
    assert len(articles) == stats.counts["unreadable"] == 2
    assert [source.partition(", ")[2] for source, _ in stats.errors] == ["page 2 (Bad)", "page 3 (Huge)"]


def test_bad_lines_are_named(read):
    articles, stats = read("a.jsonl", b'{"title": "A"}\n[1\n\xff\n' + LINES)
    assert len(articles) == len(TEXTS)
    assert [source.partition(", ")[2] for source, _ in stats.errors] == ["line 1", "line 2", "line 3"]


def test_the_newest_revision_is_read(read):
    revisions = "".join(
        f"<revision><timestamp>{y}</timestamp><text>Of {y}</text></revision>" for y in (2010, 2020, 2015)
    )
    assert read("a.xml", build_dump([f"<page><title>A</title><ns>0</ns>{revisions}</page>"]))[0] == [("A", "Of 2020")]


def test_a_wikitext_file_is_titled_by_its_name(read):
    assert read("Lamp_fever.wiki", b"{{a}} Text")[0] == [("Lamp fever", "{{a}} Text")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", b"", "empty"),
        ("a.html", b"<!DOCTYPE html><p>Saved page", "does not open with <mediawiki>"),
        ("a.xml", build_dump([]).replace(b'"en"', b'"de"'), "only English"),
        ("a.json", b'[{"title": "A"}]', "not JSON Lines"),
        ("a.txt", "Text".encode("utf-16"), "UTF-8"),
        ("a.7z", b"7z\xbc\xaf..", "Unpack it"),
    ],
)
def test_other_files_are_refused_with_the_cause(read, name, content, cause):
    articles, stats = read(name, content)
    assert not articles
    assert cause in stats.errors[0][1]


def test_memory_does_not_grow_with_the_dump(tmp_path):
    (file := tmp_path / "a.xml").write_bytes(build_dump([build_page("A", "word " * 4000)] * 1000))
    tracemalloc.start()
    count = sum(1 for _ in read_articles(plan_article_splits([str(file)], Settings()), ArticleReadStats()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < file.stat().st_size / 8
