import honspark
from tests.support.commands import run_honspark
from tests.support.servers import Reply
from tests.support.watching import get_alert_names, start_webhook


def test_a_check_closes_the_alerts_whose_evidence_is_back_and_a_second_removal_is_caught(site):
    site.pages["/privacy.html"] = None
    assert site.run_rounds(2) == ["lost privacy"]
    honspark.check(site.server.url, report=False, **site.settings)
    assert site.list_open_alerts() == ["lost privacy"]

    with start_webhook() as hook:
        site.run_round(everything=False, webhook=hook.url)
        site.restore_pages()
        honspark.check(site.server.url, report=False, **site.settings)
        assert site.list_open_alerts() == []
        site.pages["/privacy.html"] = None
        assert site.run_rounds(2, webhook=hook.url) == ["lost privacy"]
    sent = [name for payload in hook.accepted for name in get_alert_names(payload["alerts"])]
    assert sent == ["lost privacy", "regained privacy", "lost privacy"]


def test_a_resolved_alert_is_raised_again_only_after_a_recovery(site):
    site.replace_all(Reply(status=503))
    assert site.run_rounds(3) == ["unreachable"]
    (alert,) = site.warehouse.rows("FROM open_alerts")
    options = ["--reason", "Known outage", "--warehouse", site.warehouse.location]
    assert run_honspark("alerts", "resolve", alert["alert_id"], *options).status == 0
    assert site.run_rounds(3) == []

    site.restore_pages()
    assert site.run_rounds(1) == ["recovered"]
    assert [row["resolution"] for row in site.warehouse.rows("FROM alert_states")] == ["Known outage"]
