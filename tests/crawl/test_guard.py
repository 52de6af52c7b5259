"""Requests here go only to the test's own servers. Other addresses are put to the guard as text."""

import pytest
from ada_url import URL

from honspark.crawl import CrawlTask, crawl_sites
from honspark.crawl.address_guard import AddressGuard
from honspark.crawl.failures import FetchFailure
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.support.crawls import build_page, crawl_site
from tests.support.servers import build_redirect, serve_routes


@pytest.fixture
def private_server():
    with serve_routes({"*": build_page()}, address="127.0.0.2") as server:
        yield server


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "0x7f.1", "2130706433", "0177.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.1.1", "100.64.0.1", "224.0.0.1", "[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[fec0::1]"),
        *("[::ffff:10.0.0.1]", "[::10.0.0.1]", "[64:ff9b::10.0.0.1]", "[2002:a00:1::]"),
        *("localhost", "LOCALHOST.", "a.localhost", "intranet", "db.internal"),
    ],
)
def test_private_in_any_spelling(host):
    with pytest.raises(FetchFailure, match="--allow-private"):
        AddressGuard(allow_private=False).check_host(URL(f"http://{host}/").hostname)


@pytest.mark.parametrize("host", ["clinic.example", "93.184.216.34", "[2606:2800::1]", "[64:ff9b::5db8:d822]"])
def test_public(host):
    assert AddressGuard(allow_private=False).check_host(host) is None


@pytest.mark.parametrize("allow_private", [False, True])
@pytest.mark.parametrize("way", ["link", "redirect", "home", "refresh", "robots", "sitemap", "dns", "first"])
def test_nothing_leads_from_the_seed_to_another_private_address(tmp_path, private_server, dns, way, allow_private):
    dns["policies.example"] = "127.0.0.2"
    target = f"{private_server.url}/privacy"
    routes = {
        "link": {"/": build_page((target, "Privacy"))},
        "redirect": {"/": build_page("/privacy"), "/privacy": build_redirect(target)},
        "home": {"/": build_redirect(target)},
        "refresh": {"/": build_page(head=f'<meta http-equiv="refresh" content="0;{target}">')},
        "robots": {"/robots.txt": build_redirect(target)},
        "sitemap": {"/robots.txt": f"Sitemap: {target}"},
        "dns": {"/": build_page((f"http://policies.example:{private_server.port}/p", "Privacy"))},
        "first": {},
    }[way]
    with serve_routes({"/": build_page()} | routes) as server:
        crawl_site(server.url, tmp_path, allow_private=allow_private, first=[target] if way == "first" else [])
    assert bool(private_server.requests) == allow_private


def test_a_typed_name_is_not_exempt_but_localhost_is(tmp_path, dns):
    dns["clinic.example"] = "127.0.0.1"
    with serve_routes({"/": build_page()}) as server:
        result = crawl_site(f"clinic.example:{server.port}", tmp_path)
        assert "clinic.example resolves to a private address" in result.reason
        assert not server.requests
        assert crawl_site(f"localhost:{server.port}", tmp_path).pages == 1


def test_a_seed_is_not_exempt_unless_trusted(tmp_path, private_server):
    [result] = crawl_sites([CrawlTask(parse_seed(private_server.url))], tmp_path, Settings(delay=0))
    assert (result.coverage, private_server.requests) == ("blocked", [])


def test_one_seeds_exemption_does_not_extend_to_another(tmp_path, private_server):
    with serve_routes({"/": build_page((f"{private_server.url}/secret", "Privacy"))}) as server:
        tasks = [CrawlTask(parse_seed(url), trusted=True) for url in (private_server.url, server.url)]
        crawl_sites(tasks, tmp_path, Settings(delay=0))
    assert "/" in private_server.paths and "/secret" not in private_server.paths


def test_behind_a_proxy_names_are_not_resolved_and_literals_stay_guarded(web, private_server):
    web.pages["clinic.example/"] = build_page(
        (f"{private_server.url}/p", "Privacy"), (f"http://localhost:{private_server.port}/t", "Terms")
    )
    result = web.crawl("clinic.example")
    assert (result.pages, result.skipped) == (1, {"at a private address": 2})
    assert {request.host for request in web.requests} == {"clinic.example"}
