import json

import pytest

from honspark.checklists import CRITERION_NAMES
from tests.support.desks import start_desk
from tests.support.documents import DOCS, extract_code_blocks, run_console
from tests.support.results import MARKUP, ParsedHtml, build_site_rows, write_run


def list_site_names(desk, address):
    return [row["site"].replace(".example", "") for row in desk.get(address).raise_for_status().json()["rows"]]


@pytest.mark.parametrize(
    ("address", "sites"),
    [
        ("sites", ["good", "hospital/heart", "fair", "hospital", "hostile", "shut"]),
        ("sites?sort=trust&order=ascending&limit=2", ["hostile", "hospital"]),
        ("sites?sort=site&offset=4", ["hostile", "shut"]),
        ("sites?sort=references&limit=3", ["fair", "good", "shut"]),
        ("sites?missing=references&min_trust=60", ["hospital/heart", "hospital"]),
        ("sites?q=HTTPS://www.Good.example/", ["good"]),
        ("sites?q=&missing=&min_trust=&language=DE", ["fair"]),
        ("sites?q=' OR 1=1 --", []),
        ("sites?run=march&missing=advertising", ["fair"]),
        ("alerts", ["fair", "hostile"]),
        ("alerts?state=all&criterion=date", ["good", "good"]),
        ("alerts?kind=moved", ["hostile"]),
        ("candidates", ["good", "hostile"]),
        ("candidates?min_trust=50", ["good"]),
    ],
)
def test_filters_and_orders(desk, address, sites):
    assert list_site_names(desk, f"/api/{address}") == sites
    assert desk.get(f"/{address}").status_code == 200


def test_the_total_counts_all_pages(desk):
    assert [desk.get(f"/api/sites?limit=4&offset={offset}").json()["total"] for offset in (0, 4, 99)] == [6, 6, 6]
    assert "/sites?limit=2&offset=4&sort=site" in ParsedHtml(
        desk.get("/sites?sort=site&limit=2&offset=2").text
    ).get_attribute_values("href")


def test_a_batch_of_urls_is_answered_in_order(desk):
    urls = [
        "https://www.FAIR.example/a/b?c#d",
        "http://hospital.example/heart/valves",
        "hospital.example/heartburn",
        "https://shut.example/",
        "https://absent.example/",
        "javascript:alert(1)",
        "https://www.FAIR.example/a/b?c#d",
    ]
    payload = desk.post("/api/lookup", json={"urls": urls}).json()
    assert [result["url"] for result in payload["results"]] == urls
    assert [(result["site"], result["trust"], result["missing"]) for result in payload["results"][:5]] == [
        ("fair.example", 78, ["funding", "advertising"]),
        ("hospital.example/heart", 89, ["references"]),
        ("hospital.example", 67, ["references", "date", "funding"]),
        ("shut.example", None, []),
        (None, None, None),
    ]
    assert "not a web address" in payload["results"][5]["error"]
    assert "not a certificate" in payload["disclaimer"]


@pytest.mark.parametrize("urls", [[], [""], ["https://a.example/\ud800"], ["\x00", "a\nb", "https://" + "a" * 20_000]])
def test_invalid_url_does_not_fail_the_batch(desk, urls):
    body = json.dumps({"urls": [*urls, "good.example"]})
    payload = desk.post("/api/lookup", content=body, headers={"Content-Type": "application/json"})
    assert payload.raise_for_status().json()["results"][-1]["trust"] == 100


def test_a_site_comes_with_its_verdicts(desk):
    site = desk.get("/api/sites/hospital.example/heart").json()
    assert tuple(verdict["criterion"] for verdict in site["verdicts"]) == CRITERION_NAMES
    assert site["verdicts"][0]["evidence_text"] == "The proof of authority."


@pytest.mark.parametrize(
    ("typed", "site"),
    [("www.Good.example", "good.example"), ("hospital.example/heart/valves.html", "hospital.example/heart")],
)
def test_a_site_is_found_under_any_of_its_addresses(desk, typed, site):
    assert desk.get(f"/api/sites/{typed}").json()["site"] == site
    assert ParsedHtml(desk.get(f"/sites/{typed}").text).text.startswith(f"{site} · ")


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("sites/absent.example", 404, "holds no site absent.example"),
        ("sites?min_trust=high", 400, "min_trust"),
        ("sites?sort=1;DROP", 400, "sort"),
        ("sites?limit=1001", 400, "limit"),
        ("checks/1", 404, "does not remember"),
        ("nothing", 404, "nothing at this address"),
    ],
)
def test_error_response_names_the_cause(desk, address, status, message):
    page, payload = desk.get(f"/{address}"), desk.get(f"/api/{address}")
    assert page.status_code == payload.status_code == status
    assert message in ParsedHtml(page.text).text and message in payload.json()["error"]
    assert ("<h1>Not found</h1>" in page.text) == (status == 404)


@pytest.mark.parametrize(
    "address",
    [
        "/sites/hostile.example",
        "/sites/hostile.example?download=true",
        f"/sites/{MARKUP}",
        f"/sites?run={MARKUP}&q={MARKUP}",
        "/alerts",
        "/runs/march",
        "/review?q=hostile",
        "/review/contact/hostile.example",
    ],
)
def test_crawled_and_typed_text_stays_text(desk, address):
    page = ParsedHtml(desk.get(address).text)
    page.assert_inert()
    assert MARKUP in page.text


def test_empty_warehouse_shows_instructions_and_refreshes(tmp_path):
    with start_desk(warehouse=tmp_path / "new") as desk:
        for address in ("/sites", "/review", "/alerts", "/candidates", "/runs"):
            assert "empty" in ParsedHtml(desk.get(address).text).get_attribute_values("class")
        assert not (tmp_path / "new").exists()
        write_run(desk.desk.cache.warehouse, "first", [build_site_rows("a.example")])
        desk.wait_for("/api/sites", lambda payload: payload["total"] == 1)


def test_the_manual_names_every_endpoint_and_its_example_runs(own_desk, tmp_path):
    manuals = "".join(page.read_text() for page in DOCS.glob("*.md"))
    reference = ParsedHtml(own_desk.get("/api").text).text
    for path, operations in own_desk.get("/api/openapi.json").json()["paths"].items():
        assert path in manuals
        assert all(f"{method.upper()} {path}" in reference for method in operations)

    write_run(own_desk.desk.cache.warehouse, "april", [build_site_rows("clinic.example", ["funding"], pages=12)])
    own_desk.desk.cache.refresh()
    (block,) = extract_code_blocks("review-desk.md", "console")
    printed = run_console(block.replace("http://127.0.0.1:8800", own_desk.url), tmp_path, no_proxy="*")
    assert json.loads(printed) == json.loads(block[block.index("\n{") :])
