import secrets
import time
from dataclasses import replace

import pytest

from honspark.apps.review import Decision, store_decision
from honspark.pipeline.score.model import load_model, save_model
from tests.support.crawls import build_page, generate_prose
from tests.support.servers import Reply, build_redirect
from tests.support.watching import ADVERTISING, DISCLAIMER, fix_scores, get_alert_names

POLICY = "/editorial-policy.html"
VAGUE = "This is general information, and your doctor knows your case best."
CHALLENGE = "<title>Just a moment...</title><p>Checking your browser before accessing the site.</p>"


def save_model_with_threshold(criterion, threshold, directory):
    model = load_model()
    save_model(replace(model, cutoffs={**model.cutoffs, criterion: threshold}), directory / "model.npz")
    return directory / "model.npz"


def save_model_rejecting(criterion, directory):
    return save_model_with_threshold(criterion, 1.01, directory)


def test_a_loss_is_confirmed_then_alerts_once_and_regained_closes_it(site):
    site.edit_page("/", DISCLAIMER, "Come to our open day in the town hall.")

    assert site.run_round().alerts == []
    assert site.get_watch_row()["suspected"] == ["lost complementarity"]
    (lost,) = site.run_round(everything=False).alerts  # due at once, though the week is not over
    assert get_alert_names([lost]) == site.list_open_alerts() == ["lost complementarity"]
    assert "not medical advice" in lost["before_text"]
    assert lost["after_text"] == "Come to our open day in the town hall."
    assert lost["first_seen_at"] < lost["raised_at"]
    assert site.run_round(everything=False).checked == 0
    assert site.run_rounds(1) == []

    site.restore_pages()
    (regained,) = site.run_round().alerts
    assert (regained["kind"], regained["closes"]) == ("regained", lost["alert_id"])
    assert site.list_open_alerts() == []


@pytest.mark.parametrize(
    "answer",
    [None, build_redirect("/"), "<title>Page not found</title><h1>Page not found</h1>"],
    ids=["404", "redirect home", "soft 404"],
)
def test_a_deleted_page_is_a_loss(site, answer):
    site.pages["/privacy.html"] = answer

    assert site.run_rounds(2) == ["lost privacy"]


@pytest.mark.parametrize("is_repaired", [False, True], ids=["always broken", "broken in the baseline"])
@pytest.mark.parametrize(
    ("path", "response"),
    [
        ("/news.html", Reply(status=500)),
        ("/news.html", Reply(status=None)),
        ("/terms.html", Reply(status=403)),
        ("/terms.pdf", Reply(b"%PDF-1.4 corrupt", content_type="application/pdf")),
    ],
    ids=["server error", "disconnect", "forbidden policy page", "corrupt PDF"],
)
@pytest.mark.slow
def test_an_unrelated_error_does_not_invalidate_the_baseline(site, path, response, is_repaired):
    site.append_to_main("/", f'<a href="{path}">{path[1:].partition(".")[0]}</a>')
    site.pages[path] = response
    assert site.run_round().errors == 1
    site.pages["/privacy.html"] = None
    if is_repaired:
        site.pages[path] = None

    assert site.run_rounds(2) == ["lost privacy"]


def test_a_baseline_with_one_unreadable_page_names_it_and_keeps_the_others(site):
    (first_archive,) = site.warehouse.get_directory("crawls").glob("*/*.warc.gz")
    site.append_to_main("/", "<p>Open day on Sunday.</p>")
    site.run_round()
    first_archive.unlink()  # every page except the home page is a revisit record that points into it
    site.edit_page("/", DISCLAIMER)
    site.pages["/privacy.html"] = None

    assert site.run_rounds(2) == ["lost complementarity"]
    assert f"{site.server.url}/privacy.html" in [row["source"] for row in site.warehouse.rows("FROM errors")]


def test_the_old_evidence_page_is_fetched_first_even_if_nothing_links_to_it(site):
    for path in site.pages:
        site.edit_page(path, '<a href="privacy.html">Privacy</a>')

    assert site.run_rounds(2, max_pages=1) == []
    assert "/privacy.html" in site.server.paths
    assert site.get_watch_row()["suspected"] == []


def test_a_loss_is_caught_on_a_site_larger_than_the_budget(site):
    site.pages["*"] = lambda request: build_page(*(f"/{word}" for word in generate_prose(request.path, 3).split()))
    site.append_to_main("/", '<a href="/library">Library</a>')
    site.edit_page(POLICY, ADVERTISING)

    assert "lost advertising" in site.run_rounds(3, max_pages=10, confirm_pages=60)


def test_a_loss_is_caught_though_another_policy_page_fails_permanently(site):
    site.pages["/contact.html"] = Reply(status=403)
    site.pages["/privacy.html"] = None

    assert site.run_rounds(3, everything=False, interval_days=0) == ["lost privacy", "unverifiable contact"]
    assert site.get_watch_row()["unverified"][0].startswith("contact: ")


def test_a_page_that_always_mentioned_an_error_is_not_classified_as_a_notice(site):
    site.append_to_main("/editorial-policy.html", "<p>If this page does not load, try again later.</p>")
    site.run_rounds(1)
    site.edit_page(POLICY, ADVERTISING)

    assert "lost advertising" in site.run_rounds(2)


def respond_slowly(request):
    time.sleep(1.5)
    return Reply(status=None)


@pytest.mark.parametrize(
    "answer",
    [Reply(status=429), Reply(status=503), Reply(status=None), CHALLENGE, "<h1>Down for maintenance</h1>"],
    ids=["rate limit", "server error", "hang-up", "challenge", "maintenance"],
)
def test_an_evidence_page_that_cannot_be_read_is_named_and_is_no_loss(site, answer):
    site.pages["/privacy.html"] = answer

    assert site.run_rounds(2) == []
    assert site.get_watch_row()["unverified"] == [f"privacy: {site.server.url}/privacy.html could not be read"]
    assert site.run_rounds(1) == ["unverifiable privacy"]


@pytest.mark.parametrize(
    "change",
    [{"/privacy.html": Reply(status=503)}, {"/robots.txt": "User-agent: *\nDisallow: /privacy.html"}],
    ids=["server error", "robots.txt"],
)
@pytest.mark.slow
def test_an_evidence_page_that_stays_unreachable_alerts_once_until_it_is_read(site, change):
    site.pages.update(change)

    assert site.run_rounds(4) == site.list_open_alerts() == ["unverifiable privacy"]
    site.restore_pages()
    site.pages["/privacy.html"] = None
    assert sorted(site.run_rounds(2)) == ["lost privacy", "recovered privacy"]
    assert site.list_open_alerts() == ["lost privacy"]


def test_a_timeout_is_no_loss(site):
    site.pages["/privacy.html"] = respond_slowly

    assert site.run_rounds(2, timeout=1) == []
    assert set(site.get_watch_row()["suspected"]) <= {
        "unverifiable privacy",
        "unreachable",
    }  # the home page may be late too


def test_a_page_that_is_gone_for_one_round_is_no_loss(site):
    site.pages["/privacy.html"] = None
    assert site.run_rounds(1) == []
    site.restore_pages()
    assert site.run_rounds(1) == []
    site.pages["/privacy.html"] = None
    assert site.run_rounds(1) == []


def test_evidence_that_moves_is_no_loss_even_in_a_smaller_crawl(site):
    site.edit_page(POLICY, ADVERTISING)
    site.append_to_main("/attacks.html", '<a href="/more.html">More</a>')
    site.pages["/more.html"] = build_page("/", text=ADVERTISING)

    assert site.run_rounds(3, max_pages=2) == []
    assert site.get_watch_row()["suspected"] == []


def test_rotating_tokens_raise_nothing(site):
    for path, html in site.pages.items():
        site.pages[path] = lambda request, html=html: html.replace("</p>", f" {secrets.token_hex(12)}0a</p>")

    assert site.run_rounds(3) == []


def test_a_score_that_falls_below_its_threshold_is_no_loss_while_the_text_is_unchanged(site):
    # Text in a cookie banner scores nothing, and a visitor reads it all the same.
    site.edit_page("/", f"<p>{DISCLAIMER}</p>", f'<div id="cookie-banner"><p>{DISCLAIMER}</p></div>')

    assert site.run_rounds(3) == []


@pytest.fixture
def weaken_site(site, monkeypatch):
    """Deletes the disclaimer, and leaves a vague passage that scores `share` of the threshold, with `proof_logit`."""

    def weaken(share, proof_logit=0):
        monkeypatch.setattr("honspark.apps.watch.proofs.iter_rated_quotes", lambda *_: iter([(proof_logit, VAGUE)]))
        threshold = load_model().thresholds["complementarity"]
        fix_scores(monkeypatch, "complementarity", {"not medical advice": 0.999, VAGUE: share * threshold})
        site.append_to_main("/attacks.html", f"<p>{VAGUE}</p>")
        site.run_rounds(1)
        site.edit_page("/", DISCLAIMER)

    return weaken


@pytest.mark.parametrize(
    ("share", "kind"), [(1.1, "weakened"), (0.8, "weakened"), (0.6, "lost")], ids=["just met", "near miss", "rejected"]
)
def test_a_weak_passage_does_not_mask_the_removal_of_the_proof(site, weaken_site, share, kind):
    weaken_site(share)
    assert site.run_rounds(3) == [f"{kind} complementarity"]
    (alert,) = site.warehouse.rows("FROM open_alerts")
    assert ("not medical advice" in alert["before_text"], VAGUE in alert["after_text"]) == (True, kind == "weakened")

    site.append_to_main("/", f"<p>{DISCLAIMER}</p>")
    assert site.run_rounds(1) == ["regained complementarity"]


def test_a_passing_passage_that_proves_nothing_by_itself_does_not_prevent_lost(site, weaken_site):
    weaken_site(1.1, proof_logit=-4)
    assert site.run_rounds(3) == site.list_open_alerts() == ["lost complementarity"]
    assert site.warehouse.rows("FROM current_verdicts WHERE criterion = 'complementarity'")[0]["verdict"] == "met"


def test_the_removal_of_a_low_confidence_proof_asks_for_a_review(site, monkeypatch):
    fix_scores(
        monkeypatch, "complementarity", {"not medical advice": load_model().thresholds["complementarity"] + 0.01}
    )
    site.edit_page("/", DISCLAIMER)

    assert site.run_rounds(3) == site.list_open_alerts() == ["weakened complementarity"]


def test_contact_is_not_lost_while_its_telephone_number_is_on_another_page(site, monkeypatch):
    fix_scores(monkeypatch, "contact", {"weekday mornings": 0.999})
    site.pages["/contact.html"] = None
    site.append_to_main("/about.html", "<p>020 7946 0123</p>")
    assert site.run_rounds(1) == site.get_watch_row()["suspected"] == []

    site.edit_page("/about.html", "020 7946 0123")
    assert site.run_rounds(2) == ["lost contact"]


def test_weakened_becomes_lost_when_the_weak_passage_is_removed_too(site, weaken_site):
    weaken_site(1.1)
    assert site.run_rounds(2) == ["weakened complementarity"]
    site.edit_page("/attacks.html", VAGUE)

    assert site.run_rounds(2) == site.list_open_alerts() == ["lost complementarity"]


@pytest.mark.parametrize("verdict", ["met", "not_met"])
def test_a_review_closes_weakened_permanently(site, weaken_site, verdict):
    weaken_site(1.1)
    assert site.run_rounds(2) == ["weakened complementarity"]
    quote = {"evidence_url": f"{site.server.url}/attacks.html", "evidence_text": VAGUE} if verdict == "met" else {}
    store_decision(site.warehouse, Decision(site.server.site, "complementarity", verdict, "Ana", **quote))

    assert site.run_rounds(3) == site.list_open_alerts() == []


def test_a_new_model_is_no_change_in_the_site(site, tmp_path):
    assert site.run_rounds(3, model=save_model_rejecting("privacy", tmp_path)) == []
    assert site.warehouse.rows("FROM current_verdicts WHERE criterion = 'privacy'")[0]["verdict"] == "not_met"
    assert site.run_rounds(1) == []


def test_a_new_model_judges_the_old_crawl_too_so_a_loss_at_the_same_time_is_caught(site, tmp_path):
    assert site.run_rounds(1, model=save_model_rejecting("privacy", tmp_path)) == []
    site.pages["/privacy.html"] = None

    assert site.run_rounds(2) == ["lost privacy"]


def test_a_passage_that_a_reviewer_marked_is_watched_though_the_model_misses_it(site, tmp_path):
    blind, url = save_model_rejecting("complementarity", tmp_path), f"{site.server.url}/"
    marked = Decision(site.server.site, "complementarity", "met", "Ana", evidence_url=url, evidence_text=DISCLAIMER)
    store_decision(site.warehouse, marked)
    assert site.run_rounds(1, model=blind) == []
    site.edit_page("/", DISCLAIMER)

    assert site.run_rounds(2, model=blind) == ["lost complementarity"]
