import random
import shutil

import numpy as np
import pyarrow as pa
import pytest

from honspark.apps.screen import candidates, site_selection
from honspark.pipeline.read import inputs, read_page
from honspark.warehouse import Warehouse
from honspark.warehouse.crawl_mirror import delete_mirrors
from tests.support.file_servers import ConnectionDrop, serve_files, start_s3_server
from tests.support.replay import start_replay_proxy
from tests.support.servers import Reply, serve_routes
from tests.support.warcs import build_response, write_crawl, write_warc

HEALTH_SITES = ["asthma.example", "diabete.example.ch", "remedies.example"]
ARTICLE = (
    "<title>Asthma</title><p>Asthma is a chronic disease of the lungs. A doctor treats its symptoms with inhalers."
)


def test_health_sites_are_ranked_with_all_their_pages_and_their_evidence(screen, crawl):
    result = screen(crawl.root)
    assert result.status == 0
    assert [(row["rank"], site) for site, row in result.candidates.items()] == list(enumerate(HEALTH_SITES, 1))
    assert {row["url"] for row in result.rows("FROM page_scores")} == set(crawl.health)
    assert result.counts == {"page": len(crawl.health), "screened_out": 60, "other_record": 3}
    best = result.candidates["asthma.example"]
    assert [proof["criterion"] for proof in best["evidence"]] == best["met"]
    assert "privacy" in best["met"] and all(
        proof["text"] and proof["url"] in crawl.health for proof in best["evidence"]
    )


def test_the_verifier_is_not_loaded_without_confirm(screen, crawl, monkeypatch):
    monkeypatch.setattr("honspark.pipeline.verify.verifier.load_verifier", pytest.fail)
    assert list(screen(crawl.root).candidates) == HEALTH_SITES


def test_candidates_are_the_same_when_described_in_slices(screen, crawl, monkeypatch):
    expected = screen(crawl.root).candidates
    monkeypatch.setattr(candidates, "_SITE_BATCH_SIZE", 2)
    assert screen(crawl.root).candidates == expected


def test_a_sampled_site_has_no_missing_criteria(screen, crawl):
    poor = screen(crawl.root).candidates["remedies.example"]
    assert (poor["coverage"], poor["missing"], poor["confirmed"]) == ("sampled", [], False)
    assert "privacy" in poor["unseen"]


def test_registered_sites_are_excluded_and_top_limits_only_the_output(screen, crawl, tmp_path):
    (tmp_path / "registry.csv").write_text("Name;URL\nAsthma;HTTP://www.Asthma.example/index.html\n")
    result = screen(crawl.root, "--registry", "registry.csv", "--top", 1)
    assert list(result.candidates) == ["diabete.example.ch"]
    assert [row["site"] for row in result.rows("FROM current_candidates ORDER BY rank")] == HEALTH_SITES[1:]
    assert result.counts["in_registry"] == sum("asthma" in url for url in crawl.health)
    assert "remedies.example" not in screen(crawl.root, "--min-trust", 50).candidates


def test_a_registered_path_prefix_excludes_only_its_own_pages(screen, tmp_path):
    write_warc("a.warc", dict.fromkeys(["https://chu.example/lungs/a", "https://chu.example/b"], ARTICLE))
    (tmp_path / "registry.txt").write_text("chu.example/lungs\n")
    result = screen("a.warc", "--registry", "registry.txt")
    assert [(site, row["pages"]) for site, row in result.candidates.items()] == [("chu.example", 1)]


def test_the_url_of_a_candidate_is_on_its_own_host(screen):
    """A crawl can count another host's page for the site, and that host's name may end in the site's."""
    urls = ["https://mylung.example/", "https://www.lung.example/articles/asthma"]
    write_warc("a.warc", [build_response(url, ARTICLE, warc={"Honspark-Site": "lung.example"}) for url in urls])
    candidate = screen("a.warc").candidates["lung.example"]
    assert (candidate["pages"], candidate["url"]) == (2, urls[1])


def test_a_site_is_decided_as_a_whole(screen):
    policies = {f"https://a.example/{name}": "<p>Write to us." for name in ("privacy", "contact", "about", "terms")}
    news = {f"https://b.example/{number}": "<p>The council met on Monday." for number in range(5)}
    write_warc("1.warc", policies | news)
    write_warc("2.warc", dict.fromkeys(["https://a.example/x", "https://b.example/x"], ARTICLE))
    assert [(site, row["pages"]) for site, row in screen(".").candidates.items()] == [("a.example", 5)]


def test_a_site_that_spans_batches_is_summed_once():
    sites = np.repeat([1, 2, 3], [1, 9, 2])
    rows = pa.record_batch({"site": sites, "health": np.ones(12), "weight": np.ones(12)})
    totals = pa.Table.from_batches(site_selection._iter_complete_sites(rows[at : at + 3] for at in range(0, 12, 3)))
    assert (totals["site"].to_pylist(), totals["weight"].to_pylist()) == ([1, 2, 3], [1, 9, 2])


def test_our_own_crawl_keeps_its_coverage(screen):
    write_crawl("a.warc.gz", "a.example", {"https://a.example/": ARTICLE})
    (candidate,) = screen("a.warc.gz").candidates.values()
    assert candidate["coverage"] == "complete"
    assert "privacy" in candidate["missing"]


def test_no_health_site_is_an_empty_result(screen):
    write_warc("a.warc", {"https://a.example/": "<p>Bricks"})
    result = screen("a.warc", "--confirm", 3)
    assert (result.status, result.candidates, result.rows("FROM candidates")) == (0, {}, [])


def test_corruption_is_reported_once_across_both_passes(screen):
    path = write_warc("a.warc", [build_response("https://a.example/", ARTICLE * 9)])
    path.write_bytes(path.read_bytes()[:-99])
    result = screen(path)
    assert (result.status, list(result.candidates), len(result.rows("FROM errors"))) == (3, ["a.example"], 1)


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_faulty_server_gives_the_same_candidates(screen, crawl, monkeypatch, scheme):
    expected, dice = screen(crawl.root).candidates, random.Random(0)
    monkeypatch.setenv("HONSPARK_REMOTE_RETRIES", "40")
    with serve_files(crawl.root) if scheme == "http" else start_s3_server(monkeypatch) as server:
        base = server.url
        if scheme == "s3":
            server.upload(crawl.root, "commoncrawl")
            base = "s3://commoncrawl"
        server.fault = lambda *_: dice.choice([None, None, 503, 403, ConnectionDrop(dice.randrange(9000))])
        from_list = screen(f"{base}/{crawl.paths}")
        from_index = screen("--index", f"{base}/{crawl.paths.replace('warc', 'cc-index-table')}")
    assert {503, 403} < {request.status for request in server.requests}
    assert (from_list.status, from_list.candidates) == (from_index.status, from_index.candidates) == (0, expected)


def test_a_long_list_gives_the_same_rows_with_true_sizes(screen, crawl, monkeypatch):
    expected = screen(crawl.root).candidates
    monkeypatch.setattr(inputs, "_MIN_SAMPLED_LIST_LENGTH", 2)
    monkeypatch.setattr(inputs, "_PROBE_SAMPLE_SIZE", 1)
    with serve_files(crawl.root) as server:
        result = screen(f"{server.url}/{crawl.paths}")
    assert (result.status, result.candidates) == (0, expected)
    sizes = [row["bytes"] for row in result.rows("FROM inputs ORDER BY source")]
    assert sizes == [(crawl.root / name).stat().st_size for name in crawl.names]


@pytest.mark.parametrize("good_requests", [0, 3], ids=["first pass", "second pass"])
def test_missing_data_makes_the_run_incomplete_and_a_rerun_fetches_only_that(screen, crawl, good_requests):
    with serve_files(crawl.root) as server:
        answers = iter([None] * good_requests)
        server.fault = lambda path, _: next(answers, 503) if path.endswith(crawl.names[1]) else None
        broken = screen(f"{server.url}/{crawl.paths}")
        assert (broken.status, broken.rows("SELECT status FROM runs")) == (3, [{"status": "incomplete"}])
        assert f"{server.url}/{crawl.names[1]}: the server answers 503" in broken.notes
        assert broken.counts["screened_out"] <= 60
        server.fail()
        server.requests.clear()
        retried = screen(f"{server.url}/{crawl.paths}")
    assert {request.path[1:] for request in server.requests if request.sent > 1} == {crawl.paths, crawl.names[1]}
    assert (retried.status, retried.counts) == (0, {"page": len(crawl.health), "screened_out": 60, "other_record": 3})


@pytest.mark.parametrize(
    ("query", "sites"),
    [
        (["--language", "FR"], ["diabete.example.ch"]),
        (["--suffix", ".ch", "--host", "https://asthma.example/, shop1.example"], HEALTH_SITES[:2]),
        (["--suffix", "example", "--language", "fra"], []),
    ],
)
def test_an_index_query_fetches_only_its_records(screen, crawl, query, sites):
    with serve_files(crawl.root) as server:
        result = screen("--index", crawl.root / crawl.index, "--base-url", server.url, *query)
    assert (result.status, list(result.candidates)) == (0, sites)
    assert result.counts.get("page", 0) == sum(site in url for url in crawl.health for site in sites)
    whole = sum((crawl.root / name).stat().st_size for name in crawl.names)
    assert sum(request.sent for request in server.requests) < whole / 3


def test_an_unreadable_index_file_makes_the_run_incomplete(screen, crawl, tmp_path):
    shutil.copytree(crawl.root / crawl.index, tmp_path / "index")
    (tmp_path / "index" / "subset=warc" / "part-1.parquet").write_bytes(b"PAR1 clipped")
    result = screen("--index", "index", "--base-url", crawl.root)
    assert (result.status, "asthma.example" in result.candidates) == (3, True)
    assert "part-1.parquet: this index file cannot be read" in result.notes


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "nothing to screen"),
        (["a.warc", "--host", "x"], "--index"),
        (["--index", ".", "--language", "french"], "639"),
        (["--index", ".", "--host", ""], "whole crawl"),
    ],
)
def test_wrong_usage(screen, arguments, advice):
    result = screen(*arguments)
    assert result.status == 2
    assert advice in result.notes


def test_confirming_replaces_the_sample_with_a_crawl(screen, crawl, monkeypatch):
    live = {url: body for url, body in crawl.health.items() if "diabete" not in url and "stories" not in url}
    with start_replay_proxy(live) as proxy:
        monkeypatch.setenv("HONSPARK_CA_FILE", str(proxy.ca_file))
        first = screen(crawl.root, "--confirm", 3, "--proxy", proxy.url, "--delay", 0)
        proxy.requests.clear()
        result = screen(crawl.root, "--confirm", 3, "--proxy", proxy.url, "--delay", 0)
    assert result.candidates == first.candidates
    assert {request.host for request in proxy.requests} == {"diabete.example.ch"}
    poor, gone = result.candidates["remedies.example"], result.candidates["diabete.example.ch"]
    assert (poor["confirmed"], poor["coverage"], "privacy" in poor["missing"]) == (True, "complete", True)
    pages = result.rows("FROM page_scores WHERE site = 'remedies.example'")
    assert pages and all(page["warc_path"].startswith("crawls/run/") for page in pages)
    assert (gone["confirmed"], gone["coverage"], result.status) == (False, "sampled", 3)
    assert "not confirmed" in result.notes
    replaced = sum("diabete" not in url for url in crawl.health)
    assert (result.counts["screened_out"], result.counts["replaced_by_crawl"]) == (60, replaced)


@pytest.mark.slow
def test_confirming_stores_its_crawls_in_an_s3_warehouse(screen, crawl, monkeypatch, tmp_path):
    location = "s3://results/warehouse"
    with start_s3_server(monkeypatch) as server, start_replay_proxy(crawl.health) as proxy:
        server.upload(tmp_path, "results")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        monkeypatch.setenv("HONSPARK_CA_FILE", str(proxy.ca_file))
        monkeypatch.setenv("HONSPARK_VERIFY", "false")
        arguments = crawl.root, "--confirm", 1, "--proxy", proxy.url, "--delay", 0, "--warehouse", location
        screen(*arguments)
        delete_mirrors()  # as if the retry ran on another machine
        proxy.requests.clear()
        result = screen(*arguments)
        warehouse = Warehouse(location)
        page = warehouse.rows("FROM page_scores WHERE site = 'asthma.example'")[0]
        stored = read_page(warehouse.resolve(page["warc_path"]), page["warc_offset"], page["warc_length"])
    assert (result.status, result.candidates["asthma.example"]["confirmed"], proxy.requests) == (0, True, [])
    assert (page["warc_path"].rpartition("/")[0], stored.url) == ("crawls/run", page["url"])


def test_a_partial_crawl_adds_to_the_sample_and_confirms_nothing(screen, crawl, monkeypatch):
    sampled = screen(crawl.root).candidates["asthma.example"]
    with start_replay_proxy(crawl.health) as proxy:
        monkeypatch.setenv("HONSPARK_CA_FILE", str(proxy.ca_file))
        proxy.intercept = lambda request: None if request.path in ("/", "/robots.txt") else Reply(status=403)
        result = screen(crawl.root, "--confirm", 1, "--proxy", proxy.url, "--delay", 0)
    best = result.candidates["asthma.example"]
    assert (result.status, best["coverage"], best["confirmed"]) == (3, "partial", False)
    assert (best["pages"], best["met"]) == (sampled["pages"], sampled["met"])


def test_a_crawl_that_shows_another_subject_removes_the_candidate(screen):
    write_warc("a.warc", {"http://tiles.example/news": ARTICLE})
    shop = "<title>Bricks and tiles</title><p>" + "We deliver bricks, tiles and sand to the builders of the town. " * 9
    with start_replay_proxy({"http://tiles.example/": shop}) as proxy:
        result = screen("a.warc", "--confirm", 1, "--proxy", proxy.url, "--delay", 0)
    assert (result.status, result.candidates, result.rows("SELECT pages FROM sites")) == (0, {}, [{"pages": 1}])


def test_an_archive_cannot_send_the_crawler_to_a_private_address(screen):
    with serve_routes({"/": ARTICLE}) as server:
        write_warc("a.warc", {f"{server.url}/": ARTICLE})
        result = screen("a.warc", "--confirm", 1, "--delay", 0)
    assert (result.status, server.requests) == (3, [])


@pytest.mark.spark
def test_spark_gives_the_same_rows(screen, crawl, spark):
    arguments = crawl.root / crawl.names[0], "--index", crawl.root / crawl.index, "--suffix", "ch"
    inline = screen(*arguments, "--engine", "inline")
    shutil.rmtree("warehouse")
    result = screen(*arguments, "--engine", "spark")
    assert (result.status, result.candidates, result.counts) == (0, inline.candidates, inline.counts)
    assert len(result.candidates) > 1
