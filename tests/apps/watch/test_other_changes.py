import socket

import pytest

from honspark.errors import HonsparkError
from tests.support.crawls import build_page
from tests.support.replay import start_replay_proxy
from tests.support.servers import Reply, build_redirect
from tests.support.watching import get_alert_names, load_example_pages, start_watched_site

PARKED = "<title>For sale</title><h1>This domain is for sale</h1><p>Buy this domain today.</p>"
CASINO = build_page(
    text="Play the best online slots, roulette and blackjack, and claim your welcome bonus today. Our casino pays out "
    "fast, takes all major cards and has new jackpot games every week. Bet on football and horse racing live."
)


@pytest.mark.parametrize(
    "answer",
    [Reply(status=503), Reply(status=429), "<title>Just a moment...</title>", "<h1>Down for maintenance</h1>"],
    ids=["server error", "rate limit", "challenge", "maintenance"],
)
def test_a_site_that_stays_down_raises_one_unreachable_and_no_loss(site, answer):
    site.replace_all(answer)
    assert site.run_rounds(2) == []
    assert site.run_rounds(2) == ["unreachable"]

    site.restore_pages()
    assert site.run_rounds(1) == ["recovered"]
    assert site.list_open_alerts() == []


def test_a_name_that_no_longer_resolves_raises_one_unreachable(tmp_path, monkeypatch):
    real = socket.getaddrinfo

    def fail_to_resolve(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    with start_watched_site(tmp_path) as site:
        site.registry.write_text(f"http://clinic.test:{site.server.port}/")
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: real("127.0.0.1", *rest, **named))
        assert site.run_round(allow_private=True).errors == 0
        monkeypatch.setattr(socket, "getaddrinfo", fail_to_resolve)
        assert site.run_rounds(4, allow_private=True) == ["unreachable"]


def test_a_removal_during_an_outage_is_a_loss_after_recovery(site):
    site.replace_all(Reply(status=503))
    assert site.run_rounds(1) == []
    site.restore_pages()
    site.pages["/privacy.html"] = None

    assert site.run_rounds(2) == ["lost privacy"]


@pytest.mark.parametrize(("answer", "kind", "words"), [(PARKED, "parked", "for sale"), (CASINO, "off_topic", "slots")])
def test_a_domain_with_a_new_owner_raises_its_own_kind(site, answer, kind, words):
    site.replace_all(answer)
    assert site.run_rounds(1) == []

    (alert,) = site.run_round().alerts
    assert alert["kind"] == kind
    assert "asthma" in alert["before_text"]
    assert words in alert["after_text"]
    assert site.run_rounds(1) == []


def test_a_domain_that_leads_to_another_has_moved(tmp_path):
    pages = {f"https://clinic.example{path}": html for path, html in load_example_pages().items()}
    with start_watched_site(tmp_path) as site, start_replay_proxy(pages | {"https://buyer.example/": CASINO}) as proxy:
        site.registry.write_text("clinic.example")
        site.settings |= {"proxy": proxy.url, "ca_file": proxy.ca_file}
        site.run_round()
        proxy.pages["https://clinic.example/"] = build_redirect("https://buyer.example/")

        assert site.run_rounds(3) == ["moved"]


def test_a_round_in_which_no_site_answers_does_not_count(tmp_path):
    hosts = [f"clinic{number}.example" for number in range(20)]
    with (
        start_watched_site(tmp_path) as site,
        start_replay_proxy({f"http://{host}/": build_page() for host in hosts}) as proxy,
    ):
        site.registry.write_text("\n".join(f"http://{host}/" for host in hosts))
        site.run_round(proxy=proxy.url)
        proxy.intercept = lambda request: Reply(status=None)
        with pytest.raises(HonsparkError, match="None of 20 sites answered"):
            site.run_round(proxy=proxy.url)

        assert len(site.warehouse.list_runs()) == 1


def test_a_policy_that_says_something_else_is_rewritten(site):
    site.replace_main(
        "/privacy.html",
        "<h1>Privacy policy</h1><p>We collect your personal data, including your name, location and browsing history, "
        "and disclose it to our marketing partners, who may process it for their own purposes in any country.</p>"
        "<p>By using this site you consent to our use of cookies and to the storage of your personal information.</p>",
    )
    assert site.run_rounds(1) == []

    (alert,) = site.run_round().alerts
    assert get_alert_names([alert]) == ["rewritten privacy"]
    assert "We never sell" in alert["before_text"]
    assert "marketing partners" in alert["after_text"]
    assert site.run_rounds(1) == []


def test_a_removed_negation_is_rewritten_and_a_corrected_word_is_not(site):
    site.edit_page("/privacy.html", "after 30 days", "after thirty days")
    assert site.run_rounds(2) == []
    site.edit_page("/privacy.html", "We never sell", "We may sell")

    assert site.run_rounds(2) == ["rewritten privacy"]


def test_dates_go_stale_once_and_a_new_date_closes_that(site):
    site.edit_page("/inhalers.html", "2026", "2016")
    site.edit_page("/attacks.html", "2026", "2016")
    assert site.run_rounds(1) == []

    assert site.run_rounds(3, stale_days=3650) == ["stale date"]
    site.restore_pages()
    assert site.run_rounds(1, stale_days=30_000) == ["refreshed date"]
