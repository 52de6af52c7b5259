import re
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
import trustme
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.url import URLBase

from honspark import UsageError, Warehouse
from honspark.apps.watch.channels import create_channels
from honspark.apps.watch.delivery import deliver_alerts
from honspark.settings import load_settings
from tests.support import chat_services
from tests.support.replay import create_tls_context
from tests.support.results import build_alert, write_run
from tests.support.servers import Reply
from tests.support.watching import start_mail_server

SITES = [f"site-{number:02}.example" for number in range(12)]
UNCHANGED = "We keep & protect <all> your data (truly!). " * 30
MENTIONS = "@everyone <!channel> <at>Ana</at> [pay](https://pay.example)"
DISCORD_URL = f"https://discord.com/api/webhooks/{'1' * 18}/{'secret' * 11}"
SLACK_URL = "https://hooks.slack.com/services/T0000000/B0000000/secretsecretsecretsecret"
TEAMS_QUERY = "api-version=2016-06-01&sig=secret"


@pytest.fixture
def warehouse(tmp_path, monkeypatch):
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    quotes = {"before_text": f"{UNCHANGED}We never sell it.", "after_text": f"{UNCHANGED}We do sell it. {MENTIONS}"}
    alerts = [build_alert(site, "rewritten", first_seen_at=datetime.now(UTC), **quotes) for site in SITES]
    alerts[0] |= {"after_url": "https://site-00.example/" + "😀" * 3000}
    warehouse = Warehouse(tmp_path / "warehouse")
    write_run(warehouse, "round", [], alerts=alerts)
    return warehouse


@pytest.fixture
def start_service(tmp_path, monkeypatch):
    @contextmanager
    def start(name):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        receive = getattr(chat_services, f"receive_{name}_message")
        with chat_services.start_chat_service(receive, create_tls_context(authority, "127.0.0.1")) as server:
            monkeypatch.setattr(NotifyDiscord, "notify_url", server.url)
            monkeypatch.setattr(NotifySlack, "webhook_url", server.url)
            urls = {"discord": DISCORD_URL, "slack": SLACK_URL, "teams": f"workflow://{server.site}/flow/secret"}
            yield server, urls[name]

    return start


def deliver(warehouse, **settings):
    return deliver_alerts(warehouse, create_channels(load_settings(**settings))).failures


def list_shown_sites(server):
    return re.findall(r"REWRITTEN (\S+):", "\n".join(server.messages).replace("\\", ""))


@pytest.mark.parametrize(
    ("name", "setting"),
    [("discord", "notify"), ("slack", "notify"), ("teams", "notify"), ("discord", "webhook"), ("slack", "webhook")],
)
def test_each_alert_is_shown_once_with_its_change_despite_a_failure(warehouse, start_service, name, setting):
    with start_service(name) as (server, url):
        server.failures = [None, Reply(status=500)]
        (failure,) = deliver(warehouse, **{setting: url})
        assert deliver(warehouse, **{setting: url}) == deliver(warehouse, **{setting: url}) == []

    assert list_shown_sites(server) == SITES
    text = "\n".join(server.messages)
    assert text.count("We never sell it") == text.count("We do sell it") == len(SITES)
    assert "<!channel>" not in text and "<at>" not in text and (name == "slack" or "[pay](" not in text)
    assert name != "discord" or all(payload["allowed_mentions"]["parse"] == [] for payload in server.payloads)
    assert "secret" not in failure + str(warehouse.rows("FROM deliveries"))


def test_discord_gets_unescaped_links_and_a_readable_site_name(tmp_path, start_service):
    page_url = "https://xn--sant-epa.example/vie-privee.html"
    alert = build_alert("xn--sant-epa.example", "lost", first_seen_at=datetime.now(UTC), before_url=page_url)
    warehouse = write_run(Warehouse(tmp_path / "warehouse"), "round", [], alerts=[alert])
    with start_service("discord") as (server, url):
        assert deliver(warehouse, notify=url) == []
    assert "LOST santé" in server.messages[0] and f"<{page_url}>" in server.messages[0].splitlines()


def test_discord_gets_a_rate_limited_message_again(warehouse, start_service):
    with start_service("discord") as (server, url):
        server.failures = [Reply(status=429, headers={"Retry-After": "1"})]
        assert deliver(warehouse, notify=url) == []
    assert list_shown_sites(server) == SITES


def test_a_teams_url_as_webhook_gets_a_card_and_the_documented_json(warehouse, monkeypatch):
    with chat_services.start_chat_service(chat_services.receive_teams_message) as server:
        monkeypatch.setenv("http_proxy", server.url)  # so that the request reaches the mock, and no other host
        url = f"http://fictional.logic.azure.example/workflows/flow/triggers/manual/paths/invoke?{TEAMS_QUERY}"
        assert deliver(warehouse, webhook=url) == []
    assert [alert["site"] for payload in server.payloads for alert in payload["alerts"]] == SITES
    assert list_shown_sites(server) == SITES


def test_each_mail_url_gets_the_alerts(warehouse):
    with start_mail_server() as mail:
        server = f"mailto://127.0.0.1:{mail.settings['smtp_port']}?from=honspark@hon.example&format=text"
        assert deliver(warehouse, notify=[f"{server}&to=ana@hon.example", f"{server}&to=ben@hon.example"]) == []
    assert [message["To"] for message in mail.accepted] == ["ana@hon.example", "ben@hon.example"]
    assert mail.accepted[0]["Subject"] == "honspark: 12 alerts (12 rewritten)"


def test_an_unknown_url_is_refused_without_being_printed():
    with pytest.raises(UsageError, match="URL 2 of `notify`") as failure:
        create_channels(load_settings(notify=f"{SLACK_URL}, https://hooks.example/secret"))
    assert "secret" not in str(failure.value)
