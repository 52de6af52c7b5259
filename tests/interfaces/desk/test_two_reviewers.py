"""The review flows in Chromium, with several people signed in."""

from contextlib import contextmanager

import pypdfium2
import pytest

import honspark
from honspark.apps.review import read_decisions
from honspark.apps.review.accounts import AccountRole, add_account
from tests.support.browser import DESKTOP, PHONE, launch_chromium, open_tab
from tests.support.crawls import generate_prose
from tests.support.desks import start_desk
from tests.support.results import build_site_rows, create_sample_warehouse, write_run
from tests.support.servers import serve_routes

pytestmark = pytest.mark.browser
PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@contextmanager
def sign_in(browser, url, name, viewport=DESKTOP):
    with open_tab(browser, viewport) as page:
        page.goto(url)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(url)
        yield page


def click_button(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


@pytest.mark.slow
def test_two_reviewers_disagree_and_one_adjudicates(browser, tmp_path):
    warehouse = create_sample_warehouse(tmp_path)
    add_account(warehouse.store, "Ada", PASSWORD, AccountRole.ADJUDICATOR)
    add_account(warehouse.store, "Bo", PASSWORD)
    with (
        start_desk(warehouse=warehouse.location) as desk,
        sign_in(browser, f"{desk.url}/review", "ADA") as ada,
        sign_in(browser, f"{desk.url}/review", "bo", PHONE) as bo,
    ):
        assert [page.get_attribute("#item", "data-site") for page in (ada, bo)] == ["fair.example", "good.example"]
        ada.goto(f"{desk.url}/review/date/good.example")
        assert "Bo has this verdict open" in ada.inner_text("#work")
        ada.get_by_label("Note", exact=True).fill("INTERNAL: looks fine")
        click_button(ada, "Accept and store “met”")
        assert "INTERNAL" in ada.inner_text("#date")
        assert not any(
            "INTERNAL" in sheet.get_textpage().get_text_range() for sheet in pypdfium2.PdfDocument(ada.pdf())
        )

        bo.locator("#mark").scroll_into_view_if_needed()
        click_button(bo, "Reject and store “not met”")
        assert "Ada had already decided “met”" in bo.inner_text("#last")
        question = bo.locator(".question h2").bounding_box()
        assert 0 <= question["y"] < PHONE["height"] / 2
        bo.goto(f"{desk.url}/review?disputed=true")
        assert "Only an adjudicator" in bo.inner_text("#work")

        ada.goto(f"{desk.url}/review/date/good.example")
        assert ada.input_value("#note") == "INTERNAL: looks fine" and "The proof of date." in ada.inner_text(
            ".in-force"
        )
        ada.goto(f"{desk.url}/review?disputed=true")
        assert ada.locator(".opinion").count() == 2
        click_button(ada, "Reject and store “not met”")
        assert "Nothing is waiting" in ada.inner_text("#work")
        assert desk.get("/api/sites/good.example", auth=("bo", PASSWORD)).json()["missing"] == ["date"]
        click_button(ada, "Undo")
        assert ada.locator(".opinion").count() == 2 and "Undone" in ada.inner_text("#undone")

        bo.goto(f"{desk.url}/account")
        bo.get_by_role("button", name="Sign out").click()
        bo.wait_for_url("**/sign-in?next=*")


@pytest.mark.slow
def test_typing_selecting_and_finding_in_the_reader(browser, tmp_path):
    routes = {
        "/": f"<p>{generate_prose('/')}</p><a href=/about>About</a> <a href=/care>Care</a>",
        "/about": "<title>About</title><p>Welcome to our clinic.</p><p>L’équipe médicale paie ce site elle-même.</p>",
        "/care": "<p>Inhalers relieve asthma.</p>",
    }
    with serve_routes(routes) as site:
        honspark.check(site.url, warehouse=tmp_path, delay=0, report=False)
    with start_desk(warehouse=tmp_path) as desk, open_tab(browser) as page:
        address = f"{desk.url}/review/privacy/{site.site}"
        page.goto(address)
        page.locator("#passages li").first.wait_for()
        page.focus("#page")
        page.keyboard.type(f"{site.site}/care a r")
        page.get_by_text("Inhalers relieve").wait_for()
        page.keyboard.press("Escape")
        page.keyboard.type("/l'EQUIPE medicale\n")
        page.locator("[aria-selected]", has_text="L’équipe").wait_for()
        assert read_decisions(desk.desk.cache.warehouse) == []

        # The drag starts inside one passage and ends outside the list. The note then takes the focus.
        first, footer = (
            page.locator("#passages li", has_text="Welcome").bounding_box(),
            page.locator("#mark").bounding_box(),
        )
        page.mouse.move(first["x"] + 90, first["y"] + first["height"] / 2)
        page.mouse.down()
        page.mouse.move(footer["x"] - 20, footer["y"] + 10, steps=5)
        page.mouse.up()
        page.fill("#note", "Seen")
        get_highlight = "[...CSS.highlights.get('proof')].join()"
        highlighted = page.evaluate(get_highlight)
        assert page.locator("[aria-selected]").count() == 0 and "Welcome" not in highlighted
        click_button(page, "Reject and store “met”")
        (decision,) = read_decisions(desk.desk.cache.warehouse)
        assert decision.evidence_text == highlighted.replace("clinic.", "clinic. ").strip() and "paie" in highlighted

        page.goto(address)
        page.locator(".quoted").first.wait_for()
        assert page.evaluate(get_highlight) == highlighted.strip()
        page.check("#share-note")
        click_button(page, "Save the note")
    (changed,) = read_decisions(desk.desk.cache.warehouse)
    assert (changed.evidence_text, changed.note, changed.share_note) == (decision.evidence_text, "Seen", True)


@pytest.mark.slow
def test_back_restores_the_filters_and_headings_stay_in_view(browser, tmp_path):
    sites = [build_site_rows(f"site-{number}.example") for number in range(90)]
    warehouse = write_run(honspark.Warehouse(tmp_path), "march", sites)
    with start_desk(warehouse=warehouse.location) as desk, open_tab(browser, PHONE) as page:
        page.goto(f"{desk.url}/sites")
        page.get_by_label("Site", exact=True).fill("site-7")
        page.get_by_label("Language").select_option("en")
        click_button(page, "Filter")
        page.go_back()
        assert (page.input_value("[name=q]"), page.input_value("[name=language]")) == ("", "")

        page.locator(".grid tbody tr").last.scroll_into_view_if_needed()
        assert page.locator(".grid thead").bounding_box()["y"] == 0
        page.goto(honspark.write_run_report(warehouse).as_uri())
        sheets = [sheet.get_textpage().get_text_range() for sheet in pypdfium2.PdfDocument(page.pdf(format="A4"))]
    grid_sheets = ["".join(sheet.split()) for sheet in sheets if ".example" in sheet]
    assert len(grid_sheets) > 1 and all("AuthorityComplementarityPrivacy" in sheet for sheet in grid_sheets)


@pytest.mark.slow
def test_a_failed_check_offers_the_address_to_correct(browser, tmp_path):
    with (
        serve_routes({"/robots.txt": "User-agent: *\nDisallow: /"}) as closed,
        serve_routes({"/": "<p>Asthma is a disease of the airways."}) as site,
        start_desk(warehouse=tmp_path, allow_private=True) as desk,
        open_tab(browser) as page,
    ):
        page.goto(f"{desk.url}/checks/{desk.post('/api/checks', json={'url': closed.url}).json()['id']}")
        page.get_by_role("heading", name=f"The check of {closed.site} failed").wait_for()
        assert "robots.txt" in page.inner_text("#failure") and closed.site in page.input_value("[name=url]")
        page.fill("[name=url]", site.url)
        page.get_by_role("button", name="Try again").click()
        page.wait_for_url(f"**/sites/{site.site}")
