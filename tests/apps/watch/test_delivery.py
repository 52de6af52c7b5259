from datetime import UTC, datetime

import pytest
import trustme

from honspark.apps.watch import rounds
from tests.support.replay import create_tls_context
from tests.support.watching import DISCLAIMER, get_alert_names, load_example_pages, start_mail_server, start_webhook


@pytest.fixture
def site_with_pending_loss(site):
    """The next round confirms a loss."""
    site.edit_page("/", DISCLAIMER, "Tell &lt;!channel&gt; about our open day in the café.")
    assert site.run_round().alerts == []
    return site


def test_an_alert_reaches_the_webhook_and_each_mailbox_once(site_with_pending_loss):
    with start_webhook() as hook, start_mail_server() as mail:
        channels = {"webhook": f"{hook.url}/in", "email": "ana@hon.example; Ben <ben@hon.example>", **mail.settings}
        (alert,) = site_with_pending_loss.run_round(run_id="second", **channels).alerts
        site_with_pending_loss.run_round(run_id="second", **channels)
        site_with_pending_loss.run_round(**channels)

    (payload,) = hook.accepted
    assert [sent["alert_id"] for sent in payload["alerts"]] == [alert["alert_id"]]
    assert hook.requests[0].headers["Idempotency-Key"] == payload["id"]
    assert "&lt;!channel&gt;" in payload["text"]
    assert [message["To"] for message in mail.accepted] == ["ana@hon.example", "ben@hon.example"]
    assert mail.accepted[0]["Subject"] == "honspark: 1 alert (1 lost)"
    assert "open day in the café" in mail.accepted[0].get_content()
    assert mail.accepted[0].get_all("Message-ID") == [f"<{hook.accepted[0]['id']}@honspark.invalid>"]


def test_what_a_channel_refuses_is_sent_later_to_that_channel_alone(site_with_pending_loss):
    with start_webhook(500) as hook, start_mail_server() as mail:
        mail.full.append("ben@")
        address = f"http://ana:swordfish@{hook.site}/secret-token"
        channels = {"webhook": address, "email": "ana@hon.example, ben@hon.example", **mail.settings}
        outcome = site_with_pending_loss.run_round(**channels)
        assert (outcome.complete, len(outcome.undelivered)) == (False, 2)
        assert not any(secret in " ".join(outcome.undelivered) for secret in ("swordfish", "secret-token"))
        assert "mailbox full" in outcome.undelivered[1]

        mail.full.clear()
        assert site_with_pending_loss.run_round(everything=False, **channels).complete  # though no site is due

    assert [get_alert_names(payload["alerts"]) for payload in hook.accepted] == [["lost complementarity"]]
    assert len({request.headers["Idempotency-Key"] for request in hook.requests}) == 1
    assert hook.requests[0].headers["Authorization"].startswith("Basic ")
    assert [message["To"] for message in mail.accepted] == ["ana@hon.example", "ben@hon.example"]


def test_mail_to_another_machine_needs_tls_unless_that_is_waived(site_with_pending_loss):
    with start_mail_server("127.0.0.2") as mail:
        (failure,) = site_with_pending_loss.run_round(email="ana@hon.example", **mail.settings).undelivered
        assert ("STARTTLS" in failure, mail.accepted) == (True, [])
        assert site_with_pending_loss.run_round(
            everything=False, email="ana@hon.example", smtp_tls=False, **mail.settings
        ).complete

    assert len(mail.accepted) == 1


@pytest.mark.parametrize("address", ["127.0.0.2", "127.0.0.1"], ids=["another machine", "this machine"])
def test_mail_and_password_go_through_starttls_to_a_trusted_server(site_with_pending_loss, tmp_path, address):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with start_mail_server(address, create_tls_context(authority, address)) as mail:
        channel = {"email": "ana@hon.example", "smtp_user": "honspark", "smtp_password": "swordfish", **mail.settings}
        (failure,) = site_with_pending_loss.run_round(**channel).undelivered
        assert ("certificate" in failure, mail.logins) == (True, [])
        assert site_with_pending_loss.run_round(everything=False, ca_file=str(tmp_path / "ca.pem"), **channel).complete

        url = f"mailtos://honspark:swordfish@{address}:{mail.settings['smtp_port']}?from=ben@hon.example"
        assert site_with_pending_loss.run_round(everything=False, ca_file=str(tmp_path / "ca.pem"), notify=url).complete

    assert mail.logins == [["honspark", "swordfish"]] * 2
    assert [message["Subject"] for message in mail.accepted] == ["honspark: 1 alert (1 lost)"] * 2


def test_a_round_that_is_killed_after_its_commit_loses_no_alert(site_with_pending_loss, monkeypatch):
    with start_webhook() as hook:
        with monkeypatch.context() as patched, pytest.raises(TypeError):
            patched.setattr(rounds, "deliver_alerts", None)
            site_with_pending_loss.run_round(run_id="second", webhook=hook.url)
        site_with_pending_loss.restore_pages()
        site_with_pending_loss.run_round(webhook=hook.url)

    assert [get_alert_names(payload["alerts"]) for payload in hook.accepted] == [
        ["lost complementarity"],
        ["regained complementarity"],
    ]
    assert "1 lost" in (site_with_pending_loss.warehouse.get_directory("reports") / "watch/second.txt").read_text(
        encoding="utf-8"
    )


@pytest.mark.slow
def test_a_changed_webhook_url_gets_the_open_alerts_once_and_is_not_stored(site_with_pending_loss):
    with start_webhook() as hook:
        for credentials, path in [("old", "token-a"), ("rotated", "token-a"), *[("rotated", "token-b")] * 2]:
            site_with_pending_loss.run_round(everything=False, webhook=f"http://ana:{credentials}@{hook.site}/{path}")

    assert hook.paths == ["/token-a", "/token-b"]
    assert [get_alert_names(payload["alerts"]) for payload in hook.accepted] == [["lost complementarity"]] * 2
    stored_text = str(site_with_pending_loss.warehouse.rows("FROM deliveries"))
    assert not any(secret in stored_text for secret in ("token", "rotated", hook.site))


def test_version_1_deliveries_belong_to_the_first_webhook_url(site_with_pending_loss):
    def append_v1_delivery(alert_id):
        row = {"alert_id": alert_id, "channel": "webhook", "delivered_at": datetime.now(UTC)}
        site_with_pending_loss.warehouse.append_rows("deliveries", [row])

    append_v1_delivery(None)
    append_v1_delivery(site_with_pending_loss.run_round().alerts[0]["alert_id"])
    site_with_pending_loss.pages["/privacy.html"] = None
    assert site_with_pending_loss.run_rounds(2) == ["lost privacy"]
    site_with_pending_loss.pages["/privacy.html"] = load_example_pages()["/privacy.html"]
    assert site_with_pending_loss.run_rounds(1) == ["regained privacy"]
    with start_webhook() as hook:
        for path in ("unchanged", "unchanged", "changed", "unchanged"):
            site_with_pending_loss.run_round(everything=False, webhook=f"{hook.url}/{path}")

    assert list(zip(hook.paths, (get_alert_names(payload["alerts"]) for payload in hook.accepted), strict=True)) == [
        ("/unchanged", ["lost privacy"]),
        ("/unchanged", ["regained privacy"]),
        ("/changed", ["lost complementarity"]),
    ]


def test_a_new_channel_gets_the_open_alerts_and_not_the_history(site_with_pending_loss):
    site_with_pending_loss.run_round()
    site_with_pending_loss.restore_pages()
    site_with_pending_loss.pages["/privacy.html"] = None
    assert site_with_pending_loss.run_rounds(2) == ["regained complementarity", "lost privacy"]
    with start_webhook() as hook:
        site_with_pending_loss.run_round(webhook=hook.url)

    assert [get_alert_names(payload["alerts"]) for payload in hook.accepted] == [["lost privacy"]]
