"""An address names a page of a site. Each one given is read or reported, and the one that worked is used again."""

import pytest

import honspark
from honspark.apps.registry.changes import import_rows
from honspark.apps.registry.files import read_registry_file
from honspark.crawl import read_crawl_result
from honspark.sites import assign_sites, parse_seed
from honspark.warehouse import Warehouse
from tests.support.crawls import build_page, crawl_site, generate_prose, read_page_paths
from tests.support.desks import start_desk
from tests.support.servers import Reply, serve_routes


def build_routes(*paths):
    return {path: build_page(text=generate_prose(path)) for path in paths}


def check_addresses(tmp_path, *addresses, **settings):
    """Return the paths read by site, and the assessment."""
    options = {"warehouse": tmp_path / "warehouse", "delay": 0, "engine": "inline", "verify": False, "render": False}
    assessment = honspark.check(list(addresses), report=False, **options | settings)
    results = map(read_crawl_result, (tmp_path / "warehouse/crawls" / assessment.run_id).glob("*.warc.gz"))
    return {result.site: read_page_paths(result) for result in results}, assessment


@pytest.mark.parametrize(
    ("addresses", "known_sites", "expected"),
    [
        (["clinic.example/2024/asthma/", "www.clinic.example/b.html"], [], ["clinic.example"]),
        (["clinic.example/heart/*", "clinic.example/heart/valves"], [], ["clinic.example/heart"]),
        (
            ["clinic.example/heart/a", "clinic.example/hearts"],
            ["clinic.example/heart"],
            ["clinic.example/heart", "clinic.example"],
        ),
        (["sites.google.com/view/clinic/asthma"], [], ["sites.google.com/view/clinic"]),
        (["university.example/~lee/asthma.html"], [], ["university.example/~lee"]),
    ],
)
def test_addresses_are_assigned_to_sites(addresses, known_sites, expected):
    seeds = assign_sites(list(map(parse_seed, addresses)), known_sites)
    assert [seed.site for seed in seeds] == expected
    assert sum(1 + len(seed.pages) for seed in seeds) == len(addresses)


def test_articles_are_read_with_their_site_and_a_missing_one_is_reported(tmp_path):
    with serve_routes(build_routes("/", "/asthma/", "/blog/cough.html")) as server:
        urls = [server.url + path for path in ("/asthma/", "/gone/", "/blog/cough.html")]
        paths, assessment = check_addresses(tmp_path, *urls, max_pages=1)
    assert paths == {server.site: ["/", "/asthma/", "/blog/cough.html"]}
    assert [tuple(error) for error in assessment.summary.first_errors] == [
        (urls[1], "the server answered 404 Not Found")
    ]


@pytest.mark.parametrize(
    "root", [Reply(status=404), Reply(status=403), "<title>Welcome to nginx!</title><h1>Welcome to nginx!</h1>"]
)
def test_the_start_file_that_worked_is_used_again(tmp_path, root):
    with serve_routes(build_routes("/start.php") | {"/": root}) as server:
        for address in (f"{server.url}/start.php", server.site):
            paths, assessment = check_addresses(tmp_path, address)
            assert (paths, assessment.summary.errors) == ({server.site: ["/start.php"]}, 0)


def test_the_first_round_starts_at_the_address_that_worked_in_a_check(tmp_path):
    with serve_routes(build_routes("/start.php")) as server:
        check_addresses(tmp_path, f"{server.url}/start.php")
        (registry := tmp_path / "registry.txt").write_text(server.site)
        options = {"warehouse": tmp_path / "warehouse", "delay": 0, "engine": "inline", "verify": False}
        assert not honspark.watch_registry(registry, **options).errors


def test_a_later_check_of_a_root_url_runs_no_query(tmp_path, monkeypatch):
    with serve_routes(build_routes("/")) as server:
        check_addresses(tmp_path, f"{server.url}/")
        monkeypatch.setattr(Warehouse, "query", lambda *_, **__: pytest.fail("queried the warehouse"))
        assert check_addresses(tmp_path, f"{server.url}/")[0] == {server.site: ["/"]}


def test_a_path_is_a_site_on_request_and_stays_one(tmp_path):
    with serve_routes(build_routes("/", "/heart/", "/heart/valves")) as server:
        site = f"{server.site}/heart"
        assert check_addresses(tmp_path, f"{server.url}/heart/", path_sites=True)[0] == {site: ["/heart/"]}
        server.requests.clear()
        assert check_addresses(tmp_path, site)[0] == {site: ["/heart/"]}
        assert "/heart" not in server.paths
        assert check_addresses(tmp_path, f"{server.url}/heart/valves")[0] == {site: ["/heart/", "/heart/valves"]}


def test_a_registry_makes_a_path_a_site_and_its_repeated_rows_are_read(tmp_path):
    with serve_routes(build_routes("/", "/heart/", "/heart/a.html", "/heart/b.html")) as server:
        (tmp_path / "registry.txt").write_text(f"{server.url}/heart/a.html\n{server.url}/heart/b.html\n")
        (row,) = read_registry_file(tmp_path / "registry.txt")
        assert row.seed.pages == (f"{server.url}/heart/b.html",)
        import_rows(Warehouse(str(tmp_path / "warehouse")), [row], "tester", "registry.txt")
        paths, _ = check_addresses(tmp_path, f"{server.url}/heart/b.html")
    assert paths == {f"{server.site}/heart": ["/heart/", "/heart/b.html"]}


def test_a_recrawl_starts_at_the_address_of_the_previous_one(tmp_path):
    with serve_routes(build_routes("/start.php")) as server:
        first = crawl_site(f"{server.url}/start.php", tmp_path / "first")
        second = crawl_site(server.site, tmp_path / "second", previous=first.path)
    assert (first.address, second.address, second.unchanged) == (f"{server.url}/start.php", first.address, 1)


def test_the_desk_checks_an_article_as_its_site_and_checks_it_again(tmp_path):
    with (
        serve_routes(build_routes("/", "/asthma/")) as server,
        start_desk(warehouse=tmp_path, allow_private=True) as desk,
    ):
        for address in (f"{server.url}/asthma/", server.site):
            started = desk.post("/api/checks", json={"url": address}).json()
            check = desk.wait_for(f"/api/checks/{started['id']}", lambda check: check["state"] in ("done", "failed"))
            assert (check["site"], check["pages"]) == (server.site, [f"{server.url}/", f"{server.url}/asthma/"])
        (result,) = desk.post("/api/lookup", json={"urls": [f"{server.url}/asthma/"]}).json()["results"]
    assert result["site"] == server.site


def test_a_failing_home_page_is_a_gap_though_the_given_page_is_read(tmp_path):
    with serve_routes(build_routes("/asthma.html") | {"/": Reply(status=503)}) as server:
        result = crawl_site(f"{server.url}/asthma.html", tmp_path)
    assert (result.coverage, read_page_paths(result)) == ("partial", ["/asthma.html"])
    assert [error.url for error in result.errors] == [f"{server.url}/"]
