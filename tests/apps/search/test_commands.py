import pytest

from tests.support.commands import run_honspark
from tests.support.documents import extract_code_blocks, run_console
from tests.support.searching import PAGES
from tests.support.warcs import write_warc

QUERIES = '{"_id": "q1", "text": "heart attack"}\n\n{"_id": 2, "text": "gout AND", "metadata": {}}\n'


def test_the_table_shows_snippet_trust_and_what_is_lacking(warehouse):
    out = run_honspark("search", "ambulance", "chest", "--warehouse", warehouse).out
    for part in (
        "Warning signs",
        "https://shut.example/attack",
        "pressure in the chest",
        "Trust ",
        "%",
        "Lacks: ",
        "funding",
    ):
        assert part in out


def test_crawled_text_cannot_inject_terminal_escapes(warehouse):
    out = run_honspark("search", "quokka", "--warehouse", warehouse).out
    assert "[bold]text[/bold]" in out
    assert "\x1b" not in out


def test_json_filters_likes_and_suggestions(warehouse):
    def run_search(*arguments):
        return run_honspark("search", *arguments, "--warehouse", warehouse, "--format", "json").json()

    (hit,) = run_search(
        "heart attack", "--criterion", "contact", "--since", "2024", "--language", "en", "--min-trust", "1"
    )
    assert (hit["rank"], hit["site"], hit["date"]) == (1, "open.example", "2024-03-05")
    assert run_search("--like", "https://open.example/gout")[0]["url"] == "https://shut.example/gout-copy"
    assert run_search("--suggest", "myocardial i")[0]["text"] == "myocardial infarction"
    assert run_search("wombat") == []


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_of_queries(warehouse, tmp_path, encoding, newline):
    (file := tmp_path / "queries.jsonl").write_text(QUERIES, encoding=encoding, newline=newline)
    result = run_honspark("search", "--queries", file, "--limit", 2, "--format", "json", "--warehouse", warehouse)
    assert result.status == 0
    assert [(row["query_id"], row["rank"]) for row in result.json()] == [("q1", 1), ("q1", 2), ("2", 1), ("2", 2)]
    assert list(result.json()[0]) == ["query_id", "rank", "url", "score"]
    assert "Query 2" in result.err


def test_one_refused_query_does_not_stop_the_others(warehouse, tmp_path):
    (file := tmp_path / "queries.jsonl").write_text('{"_id": "0", "text": ""}\n' + QUERIES)
    result = run_honspark("search", "--queries", file, "--format", "json", "--warehouse", warehouse)
    assert (result.status, {row["query_id"] for row in result.json()}) == (3, {"q1", "2"})
    assert "Query 0: The query is empty" in result.err


@pytest.mark.parametrize(
    ("content", "advice"),
    [("", "no query"), ("gout", "line 1"), ('{"_id": "1"}', "line 1"), (QUERIES + '{"_id": "2", "text": ""}', "taken")],
)
def test_an_invalid_file_of_queries_is_explained(warehouse, tmp_path, content, advice):
    (file := tmp_path / "queries.jsonl").write_text(content)
    result = run_honspark("search", "--queries", file, "--warehouse", warehouse)
    assert result.status == 2
    assert advice in result.err


def test_missing_steps_are_named_and_create_nothing(tmp_path):
    assert "honspark index" in run_honspark("search", "gout", "--warehouse", tmp_path / "none").err
    assert "honspark score" in run_honspark("index", "--warehouse", tmp_path / "none").err
    assert not (tmp_path / "none").exists()


@pytest.mark.slow
def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_honspark("score", write_warc(tmp_path / "pages.warc.gz", PAGES))
    for page in ("search.md", "vocabulary.md"):
        for block in extract_code_blocks(page, "console"):
            assert run_console(block, tmp_path)
        for block in extract_code_blocks(page, "python"):
            exec(block, {})
            assert capsys.readouterr().out
