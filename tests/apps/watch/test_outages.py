import socket

import pytest

from honspark.crawl import read_crawl_result
from honspark.crawl.pages import PageFetcher
from honspark.errors import HonsparkError
from tests.support.crawls import build_page
from tests.support.replay import start_replay_proxy
from tests.support.servers import Reply
from tests.support.watching import get_alert_names, start_watched_site

HOSTS = ["a.example", "b.example", "c.example"]


@pytest.fixture
def proxied_site(tmp_path):
    with (
        start_watched_site(tmp_path) as site,
        start_replay_proxy({f"http://{host}/": build_page() for host in HOSTS}) as proxy,
    ):
        site.proxy = proxy
        site.settings |= {"proxy": proxy.url, "ca_file": proxy.ca_file}
        write_registry(site, HOSTS)
        yield site


def write_registry(site, hosts, scheme="http"):
    site.registry.write_text("\n".join(f"{scheme}://{host}/" for host in hosts))


def assert_rounds_do_not_count(site, **settings):
    run_count = len(site.warehouse.list_runs())
    for _ in range(3):
        with pytest.raises(HonsparkError, match="the round does not count"):
            site.run_round(**settings)
    assert len(site.warehouse.list_runs()) == run_count


@pytest.mark.parametrize(
    ("status", "scheme", "host_count"),
    [(502, "http", 3), (502, "https", 1), (503, "http", 1), (403, "http", 2), (407, "http", 2), (None, "http", 2)],
)
def test_a_proxy_that_fails_for_every_site_counts_no_round(proxied_site, status, scheme, host_count):
    write_registry(proxied_site, HOSTS[:host_count], scheme)
    proxied_site.run_round()
    proxied_site.proxy.intercept = lambda request: Reply(status=status)
    assert_rounds_do_not_count(proxied_site)

    proxied_site.proxy.intercept = lambda request: None
    outcome = proxied_site.run_round()
    assert (outcome.checked, outcome.errors, outcome.alerts) == (host_count, 0, [])


def test_a_proxy_that_rejects_connect_counts_no_round(proxied_site):
    write_registry(proxied_site, HOSTS[:2], "https")
    proxied_site.run_round()
    proxied_site.proxy.https = False

    assert_rounds_do_not_count(proxied_site)


def test_a_proxy_that_is_down_counts_no_round(proxied_site):
    proxied_site.run_round()
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        assert_rounds_do_not_count(proxied_site, proxy=f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}")


def test_a_dns_outage_without_a_proxy_counts_no_round(tmp_path, monkeypatch):
    def fail_lookup(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    with start_watched_site(tmp_path) as site:
        write_registry(site, HOSTS)
        monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
        with pytest.raises(HonsparkError, match="None of 3 sites answered"):
            site.run_round()


def test_probes_distinguish_a_dead_site_from_a_proxy_outage_when_only_that_site_is_due(proxied_site):
    def fail_one_host(request):
        return Reply(status=502) if request.host == HOSTS[0] else None

    proxied_site.run_round()
    proxied_site.proxy.intercept = fail_one_host
    assert proxied_site.run_rounds(1) == []
    proxied_site.proxy.intercept = lambda request: Reply(status=502)
    assert_rounds_do_not_count(proxied_site, everything=False, recheck_hours=0)

    proxied_site.proxy.intercept = fail_one_host
    assert proxied_site.run_rounds(1, everything=False, recheck_hours=0) == []
    outcome = proxied_site.run_round(everything=False, recheck_hours=0)
    assert (outcome.checked, get_alert_names(outcome.alerts)) == (1, ["unreachable"])


def test_a_site_for_which_the_proxy_rejects_the_credentials_stays_due(proxied_site):
    proxied_site.proxy.intercept = lambda request: Reply(status=407) if request.host == HOSTS[0] else None
    for _ in range(3):
        outcome = proxied_site.run_round()
        assert (outcome.checked, outcome.errors, outcome.alerts) == (2, 1, [])

    proxied_site.proxy.intercept = lambda request: None
    assert proxied_site.run_round(everything=False).checked == 1


@pytest.mark.parametrize("failing_path", ["/", "/privacy.html"])
def test_an_exception_in_a_crawl_is_logged_and_reported_and_raises_no_alert(site, monkeypatch, caplog, failing_path):
    fetch_page = PageFetcher.fetch_page

    async def fetch_or_raise(self, url, *arguments, **options):
        if url == site.server.url + failing_path:
            raise ZeroDivisionError("injected")
        return await fetch_page(self, url, *arguments, **options)

    monkeypatch.setattr(PageFetcher, "fetch_page", fetch_or_raise)
    for index in range(3):
        outcome = site.run_round(run_id=f"round-{index}")
        assert (outcome.checked, outcome.errors, outcome.alerts) == (0, 1, [])

    assert [(record.name, record.exc_info[0]) for record in caplog.records] == [
        ("honspark.crawl.runner", ZeroDivisionError)
    ] * 3
    assert all("ZeroDivisionError" in row["reason"] for row in site.warehouse.rows("FROM errors"))
    assert site.get_watch_row()["condition"] == "ok"
    (archive,) = site.warehouse.get_directory("crawls").glob("round-0/*.warc.gz")
    result = read_crawl_result(archive)
    assert (result.coverage, result.failed, len(result.errors)) == ("partial", True, 1)
