import csv
import gzip
import io
import lzma
import random
import runpy
import sys

import pytest

import honspark as library
from honspark.apps.wiki import inputs
from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.apps.wiki.model_file import DEFAULT_GRADER_PATH
from honspark.core.schemas import get_table_definition
from tests.support.commands import run_honspark
from tests.support.documents import ROOT
from tests.support.file_servers import ConnectionDrop, serve_files, start_s3_server
from tests.support.wikis import (
    build_article,
    build_dump,
    build_labelled_articles,
    build_multistream_dump,
    build_page,
    write_lines,
)

PAGES = [build_page(record["title"], record["wikitext"]) for record in build_labelled_articles(2)] + [
    build_page("Old", "#REDIRECT [[New]]")
]


@pytest.fixture
def dump_file(tmp_path):
    (tmp_path / "dump.xml").write_bytes(build_dump(PAGES))
    return tmp_path / "dump.xml"


def read_stored_grades(warehouse, run_id):
    sql = "SELECT * EXCLUDE run_id FROM wiki_scores WHERE run_id = ? ORDER BY title"
    return library.query(sql, [run_id], warehouse=warehouse).to_pylist()


def test_the_default_model_classifies_clear_cases():
    assert library.grade_article("'''Gull Rock''' is a [[rock]] in the sea.").quality == "Stub"
    assert library.grade_article(build_article("FA")).quality in ("B", "GA", "FA")
    assert DEFAULT_GRADER_PATH.stat().st_size < 2_000_000


def test_advice_names_what_is_missing():
    text = build_article("B")
    uncited = library.grade_article(text.replace("<ref>", "<!--").replace("</ref>", "-->")).advice
    assert any(advice.startswith("Cite more sources: 0 references") for advice in uncited)
    assert not any(advice.startswith("Cite more") for advice in library.grade_article(build_article("FA")).advice)


@pytest.mark.parametrize("text", ["", "#REDIRECT [[A]]", b"bytes", "a" * (9 << 20)], ids=lambda text: repr(text[:9]))
def test_text_that_is_not_an_article_is_refused(text):
    with pytest.raises(library.UsageError):
        library.grade_article(text)


def test_a_grade_does_not_depend_on_its_neighbours(dump_file):
    grades = library.grade_articles(dump_file)
    alone = [library.grade_article(record["wikitext"]).probabilities for record in build_labelled_articles(2)]
    assert [grade.probabilities for grade in grades] == alone
    assert (grades.complete, grades.counts) == (True, {"article": 12, "redirect": 1})


def test_json_csv_table_and_warehouse_agree(dump_file, tmp_path):
    listed = run_honspark("wiki", "score", dump_file, "--format", "json")
    assert (listed.status, listed.err) == (0, "Pages by outcome: article 12, redirect 1.\n")
    assert tuple(listed.json()[0]["probabilities"]) == QUALITY_CLASSES
    expected = [(row["title"], row["quality"], row["probabilities"]["FA"]) for row in listed.json()]

    rows = list(csv.DictReader(io.StringIO(run_honspark("wiki", "score", dump_file, "--format", "csv").out)))
    assert [(row["title"], row["quality"], float(row["p_fa"])) for row in rows] == expected
    lines = run_honspark("wiki", "score", dump_file).out.splitlines()[1:]
    assert [line.split()[:3] for line in lines] == [[*title.split(), quality] for title, quality, _ in expected]

    assert run_honspark("wiki", "score", dump_file, "--warehouse", tmp_path / "w", "--run-id", "a").status == 0
    rows = read_stored_grades(tmp_path / "w", "a")
    assert [(row["title"], row["quality"], row["p_fa"]) for row in rows] == sorted(expected)
    assert list(rows[0]) == get_table_definition("wiki_scores").arrow_schema.names
    assert None not in rows[0].values()


def test_filters_medical_articles(dump_file):
    result = run_honspark("wiki", "score", dump_file, "--medical", "--format", "json")
    assert [row["title"] for row in result.json()] == [f"{name} 0" for name in QUALITY_CLASSES]
    assert "not_medical 6" in result.err


def test_titles_stay_text(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [{"title": "=1+1\x1b[2J\nx", "wikitext": "Some text."}] * 2)
    assert run_honspark("wiki", "score", file, "--format", "csv").out.splitlines()[1].lstrip('"').startswith("'=1+1")
    printed = run_honspark("wiki", "score", file).out
    assert "\x1b" not in printed
    assert len(printed.splitlines()) == 3


def test_a_truncated_dump_gives_what_it_holds_and_status_3(dump_file):
    dump_file.write_bytes(build_dump(PAGES)[:-500])
    result = run_honspark("wiki", "score", dump_file, "--format", "json")
    assert (result.status, len(result.json())) == (3, 11)
    assert "the file is cut off" in result.err


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_faulty_server_gives_the_same_grades(dump_file, tmp_path, monkeypatch, scheme):
    def run_grading(*names):
        result = run_honspark("wiki", "score", *names, "--format", "json")
        return result.status, [(row["title"], row["quality"]) for row in result.json()]

    (tmp_path / "dump.xml.bz2").write_bytes(build_multistream_dump(PAGES))
    (tmp_path / "dump.xml.gz").write_bytes(gzip.compress(build_dump(PAGES)))
    (tmp_path / "dump.xml.xz").write_bytes(lzma.compress(build_dump(PAGES)))
    expected, rng = run_grading(dump_file), random.Random(0)
    assert (expected[0], len(expected[1])) == (0, 12)
    monkeypatch.setattr(inputs, "MIN_SPLIT_BYTES", (tmp_path / "dump.xml.bz2").stat().st_size // 2)
    monkeypatch.setenv("HONSPARK_REMOTE_BACKOFF", "0")
    monkeypatch.setenv("HONSPARK_REMOTE_RETRIES", "40")
    with serve_files(tmp_path) if scheme == "http" else start_s3_server(monkeypatch) as server:
        base = server.url
        if scheme == "s3":
            server.upload(tmp_path, "dumps")
            base = "s3://dumps"
        server.fault = lambda *_: rng.choice([None, None, None, 503, ConnectionDrop(rng.randrange(9000))])
        for ending in ("", ".bz2", ".gz", ".xz"):
            assert run_grading(f"{base}/dump.xml{ending}") == expected
        assert run_grading(f"{base}/dump.xml.gz", f"{base}/gone.xml") == (3, expected[1])


def test_wrong_inputs(tmp_path):
    (tmp_path / "a.xml").write_text("<html>")
    assert run_honspark("wiki", "score", tmp_path / "absent.xml").status == 2
    assert run_honspark("wiki", "score", tmp_path / "a.xml").status == 1


def test_a_run_id_redoes_only_what_failed_or_changed(dump_file, tmp_path):
    (second := tmp_path / "second.xml").write_bytes(build_dump(PAGES)[:-500])

    def run(**options):
        return library.store_grades([dump_file, second], run_id="a", warehouse=tmp_path / "w", **options)

    first = run()
    assert (first.complete, first.articles) == (False, 23)
    assert library.query("FROM errors", warehouse=tmp_path / "w").num_rows == first.errors
    second.write_bytes(build_dump(PAGES))
    again = run()
    assert (again.complete, again.reused, again.counts) == (True, 1, {"article": 24, "redirect": 2})
    assert len(read_stored_grades(tmp_path / "w", "a")) == 24
    assert (run(medical=True).reused, len(read_stored_grades(tmp_path / "w", "a"))) == (0, 12)


@pytest.mark.spark
def test_spark_gives_the_same_rows(spark, tmp_path, monkeypatch):
    (file := tmp_path / "dump.xml.bz2").write_bytes(build_multistream_dump(PAGES))
    inline = list(library.grade_articles(file, engine="inline"))
    library.store_grades(file, run_id="inline", engine="inline", warehouse=tmp_path / "w")
    monkeypatch.setattr(inputs, "MIN_SPLIT_BYTES", file.stat().st_size // 3)
    assert list(library.grade_articles(file, engine="spark")) == inline

    monkeypatch.setenv("HONSPARK_WAREHOUSE", str(tmp_path / "w"))
    monkeypatch.setattr(sys, "argv", ["wiki.py", str(file), "--run-id", "job"])
    with pytest.raises(SystemExit) as ending:
        runpy.run_path(str(ROOT / "jobs/wiki.py"), run_name="__main__")
    assert not ending.value.code
    assert read_stored_grades(tmp_path / "w", "job") == read_stored_grades(tmp_path / "w", "inline")
    assert len(list((tmp_path / "w/wiki_scores/run_id=job").iterdir())) > 1
