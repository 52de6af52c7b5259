import threading

import pypdfium2
import pytest

from honspark import write_run_report, write_site_report
from honspark.apps.review import read_decisions
from tests.support.browser import PHONE, launch_chromium, open_tab
from tests.support.desks import start_desk
from tests.support.results import MARKUP, copy_checked_examples
from tests.support.servers import serve_routes

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


def press_key(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def test_every_page_fits_a_phone_runs_no_crawled_script_and_loads_nothing_foreign(browser, desk):
    warehouse = desk.desk.cache.warehouse
    files = [write_site_report(warehouse, "hostile.example").as_uri(), write_run_report(warehouse).as_uri()]
    paths = ["/sites", "/sites/hostile.example", "/alerts", "/candidates", "/runs", "/api", "/review?q=hostile"]
    with open_tab(browser, PHONE) as page:
        for address in [*files, *(desk.url + path for path in paths)]:
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
        page.locator("#passages li", has_text=MARKUP).wait_for()
        assert not page.dialogs and page.get_attribute("#live-page", "href") == "#"
        assert [url for url in page.requested if not url.startswith((desk.url, "data:"))] == files


def test_a_runs_grid_sorts_and_verdicts_differ_without_colour(browser, desk):
    with open_tab(browser) as page:
        page.goto(write_run_report(desk.desk.cache.warehouse).as_uri())
        first = page.locator(".grid tbody th").first
        for column, site in [("Site", "fair"), ("Site", "shut"), ("Trust", "shut"), ("Trust", "good")]:
            page.get_by_role("button", name=column).click()
            assert first.inner_text().startswith(site)
        page.get_by_role("button", name="Advertising").dblclick()
        assert first.inner_text() == "fair.example"
        signs = [set(page.locator(f".mark.{name}").all_inner_texts()) for name in ("met", "not_met", "unknown")]
        assert signs == [{"✓"}, {"✕"}, {"?"}]


def test_print_layout_expands_details_and_repeats_the_disclaimer(browser, desk):
    with open_tab(browser) as page:
        page.goto(write_site_report(desk.desk.cache.warehouse, "fair.example", language="en").as_uri())
        sheets = [sheet.get_textpage().get_text_bounded() for sheet in pypdfium2.PdfDocument(page.pdf(format="A4"))]
    assert 2 <= len(sheets) <= 4 and all("is not a certificate" in sheet for sheet in sheets)
    assert "Nearly privacy." in "".join(sheets)


def test_review_queue_has_keyboard_shortcuts(browser, own_desk):
    with open_tab(browser) as page:
        page.goto(f"{own_desk.url}/review")
        press_key(page, "a")
        press_key(page, "r")
        assert "date is not met on good.example" in page.inner_text("#last")
        press_key(page, "u")
        assert page.get_attribute("#item", "data-site") == "good.example"
        press_key(page, "s")
        page.locator("[aria-selected]").wait_for()
        page.keyboard.type("csee a page")  # these letters are keys too, but not in the note
        page.keyboard.press("Escape")
        press_key(page, "r")
    decisions = read_decisions(own_desk.desk.cache.warehouse)
    assert [(one.site, one.criterion, one.verdict, one.note) for one in decisions] == [
        ("fair.example", "funding", "not_met", None),
        ("hospital.example/heart", "references", "met", "see a page"),
    ]


@pytest.mark.slow
def test_a_passage_is_found_on_another_page_and_marked(browser, tmp_path):
    warehouse, sites = copy_checked_examples(tmp_path)
    with start_desk(warehouse=warehouse.location) as desk, open_tab(browser) as page:
        page.goto(f"{desk.url}/review/privacy/{sites['poor']}")
        page.locator("#passages li").first.wait_for()
        page.keyboard.type("/@VITAMAX\n")
        page.locator("[aria-selected]", has_text="@vitamax.example").wait_for()
        page.keyboard.press("Escape")
        page.keyboard.press("Shift+K")
        marked = " ".join(page.locator("[aria-selected]").all_inner_texts())
        assert page.locator("[aria-selected]").count() == 2
        press_key(page, "m")
        assert page.inner_text("#privacy .passage") == marked
        assert "Decided by Ada" in page.inner_text("#privacy")

        page.goto(f"{desk.url}/review/contact/{sites['poor']}")
        page.locator("#passages li", has_text="One bottle costs").dblclick(position={"x": 25, "y": 12})
        press_key(page, "m")
    by_keys, by_mouse = read_decisions(warehouse)
    assert by_keys.evidence_url.endswith("/order.html") and by_mouse.evidence_text == "One"


@pytest.mark.slow
def test_check_page_polls_and_redirects_to_the_report(browser, tmp_path):
    release_event = threading.Event()
    routes = {
        "/": "<p>Asthma is a disease of the airways. <a href=/contact>Contact</a>",
        "/contact": lambda _: release_event.wait() and "<p>Write to us at help@clinic.example with your questions.",
    }
    with (
        serve_routes(routes) as site,
        start_desk(warehouse=tmp_path, allow_private=True) as desk,
        open_tab(browser) as page,
    ):
        page.goto(desk.url)
        page.get_by_label("Check a site").fill("ftp://clinic.example")
        page.keyboard.press("Enter")
        page.get_by_text("is not a web address").wait_for()
        page.get_by_label("Check a site").fill(site.url)
        page.keyboard.press("Enter")
        page.get_by_text("1 page fetched.").wait_for()
        release_event.set()
        page.wait_for_url(f"**/sites/{site.site}")
        assert "help@clinic.example" in page.inner_text("#contact")
