from urllib.parse import parse_qs, urlsplit

import pytest

import honspark
from tests.support.browser import PHONE, launch_chromium, open_tab
from tests.support.desks import start_desk
from tests.support.searching import FILLER, build_page, score_pages


@pytest.fixture(scope="module")
def client(warehouse):
    with start_desk(warehouse=warehouse) as client:
        yield client


def test_the_api_gives_hits_and_suggestions(client):
    answer = client.get("/api/search", params={"q": "heart attack", "language": "de", "min_trust": ""}).json()
    assert [hit["url"] for hit in answer["hits"]] == ["https://herz.example/herzinfarkt"]
    assert {"snippet", "trust", "missing"} <= answer["hits"][0].keys()
    assert client.get("/api/search/suggest?q=heart+a").json()[0]["text"] == "heart attack"
    refused = client.get("/api/search?q=gout&since=never")
    assert (refused.status_code, "not a date" in refused.json()["error"]) == (400, True)


def test_the_total_and_the_corrections_are_given(client):
    answer = client.get("/api/search?q=asprin&limit=1").json()
    assert (answer["total"], answer["more"], answer["corrections"]) == (2, True, {"asprin": "aspirin"})
    text = client.get("/search?q=asprin&limit=1&offset=1").text
    assert "“aspirin” instead of “asprin”" in text
    assert "2 to 2 of 2" in text


def test_the_empty_form_shows_examples_and_no_filter(client):
    response = client.get("/search?q=&min_trust=&language=")
    assert (response.status_code, "<details>" in response.text, "examples" in response.text) == (200, True, True)


def test_an_invalid_query_is_explained_beside_the_form(client):
    assert "plain words" in client.get("/search", params={"q": '"gout'}).text
    text = client.get("/search?q=gout&concept=quokka").text
    assert "not in the vocabulary" in text
    assert 'value="gout"' in text


def test_the_page_asks_for_an_index_and_then_follows_its_updates(tmp_path):
    warehouse = tmp_path / "warehouse"
    with start_desk(warehouse=warehouse) as client:
        assert "honspark index" in client.get("/search?q=shop").text
        assert client.get("/api/search?q=shop").status_code == 404
        for name in ("first", "second"):
            score_pages(warehouse, {f"https://{name}.example/": build_page("Shop", FILLER)})
            honspark.build_index(warehouse)
            assert f"{name}.example" in client.get("/search?q=shop").text


@pytest.mark.browser
@pytest.mark.slow
def test_typing_choosing_and_narrowing_in_a_browser(client):
    with launch_chromium() as browser, open_tab(browser, PHONE) as window:
        window.goto(f"{client.url}/search")
        window.fill("#q", "heart a")
        window.wait_for_selector("#suggestions li")
        window.keyboard.press("ArrowDown")
        with window.expect_navigation():
            window.keyboard.press("Enter")
        assert window.input_value("#q") == "heart attack"
        assert window.locator(".hits > li").count() == 5
        assert window.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with window.expect_navigation():
            window.click(".tag:text('aspirin')")
        assert "myocardial infarction" in window.locator(".hits mark").all_inner_texts()
        assert "Lacks" in window.inner_text(".hits aside")
        with window.expect_navigation():
            window.click("text=More like this")
        assert "Blood pressure" in window.inner_text(".hits")
        window.check("[name=language][value=en]")
        with window.expect_navigation():
            window.click("button:text('Filter')")
        assert "like" in window.inner_text(".reading")
        assert "Blood pressure" in window.inner_text(".hits")

        filters = "min_trust=2.5&meets=Contact,funding&lacks=privacy&language=French,en,sv&since=2015&until=2024-06"
        window.goto(f"{client.url}/search?q=aspirine&{filters}&site=open.example&concept=heart+attack&limit=3")
        window.fill("#q", "aspirin")
        with window.expect_navigation():
            window.keyboard.press("Enter")
        assert parse_qs(urlsplit(window.url).query) == parse_qs(
            "q=aspirin&limit=3&min_trust=2.5&since=2015&until=2024-06&site=open.example&concept=heart+attack"
            "&meets=contact&meets=funding&lacks=privacy&language=en&language=fr&language=sv"
        )
        assert window.evaluate("document.documentElement.scrollWidth <= innerWidth")

        window.goto(f"{client.url}/search?q=quokka+%22%3E%3Cimg+src%3Dx+onerror%3Dalert(3)%3E")
        assert "<img src=x onerror=alert(2)>" in window.inner_text(".snippet")
        assert not window.dialogs
        assert not window.locator("main img, main script").count()
