from base64 import b64encode

import pytest

from tests.support.browser import PHONE, launch_chromium, open_tab
from tests.support.results import MARKUP

ACTIONS_PATH = "/api/alerts/fair.example-lost/actions"
REGISTRY = "url;status;owner;expiry;Region\nfair.example;certified;Zoë;soon;North\nhostile.example;applicant;;;"


def test_an_accented_site_is_imported_found_shown_and_downloaded(own_desk):
    content = "url,status,Region\nsante\u0301.example,certified,North\nother.example,revoked,"
    own_desk.post("/api/registry/import", json={"content": b64encode(content.encode()).decode()}).raise_for_status()
    assert all(">santé.example</a>" in own_desk.get(f"/registry?q={text}").text for text in ("Santé", "sante", "nté.e"))
    header, row = own_desk.get("/api/registry.csv?q=santé").text.splitlines()
    assert (header.endswith(",Region"), row) == (True, "xn--sant-epa.example,certified,,,,,North")


def test_the_api_imports_changes_and_removes_entries(own_desk):
    upload = {"file_name": "sites.csv", "content": b64encode(REGISTRY.encode()).decode()}
    result = own_desk.post("/api/registry/import", json=upload).json()
    assert result["added"] == ["fair.example", "hostile.example"]
    assert result["warnings"][0].startswith("sites.csv: 'soon' is not a date")
    (row,) = own_desk.get("/api/registry?q=zoe").json()["rows"]
    assert (row["site"], row["open_alerts"], row["other_columns"]["Region"]) == ("fair.example", 1, "North")

    entry = own_desk.post("/api/registry", json={"site": "fair.example", "expires_on": "31.1.2001"}).json()
    assert entry["history"][-1]["changes"] == {"expires_on": [None, "2001-01-31"]}
    assert own_desk.get("/api/registry?expires_within=0").json()["total"] == 1
    assert own_desk.post("/api/registry/remove", json={"site": "fair.example"}).json()["status"] == "removed"
    assert [row["site"] for row in own_desk.get("/api/alerts").json()["rows"]] == ["hostile.example"]

    response = own_desk.post("/api/registry/import", json=upload | {"content": b64encode(b"no sites").decode()})
    assert (response.status_code, response.json()["error"].startswith("sites.csv lists no sites")) == (400, True)
    assert own_desk.get("/api/registry/unknown.example").status_code == 404


def test_the_api_refuses_to_resolve_an_alert_twice(own_desk):
    assert own_desk.post(ACTIONS_PATH, json={"action": "resolve"}).status_code == 400
    alert = own_desk.post(ACTIONS_PATH, json={"action": "resolve", "text": "Restored"}).json()
    assert (alert["state"], alert["resolved_by"], alert["resolution"]) == ("resolved", "Ada", "Restored")
    response = own_desk.post(ACTIONS_PATH, json={"action": "resolve", "text": "False alarm"})
    assert (response.status_code, "resolved by Ada" in response.json()["error"]) == (409, True)
    assert own_desk.post("/api/alerts/unknown/actions", json={"action": "acknowledge"}).status_code == 404


def click_and_wait(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.browser
@pytest.mark.slow
def test_two_users_handle_an_alert_and_the_registry_in_a_browser(own_desk):
    with launch_chromium() as browser, open_tab(browser) as ada, open_tab(browser, PHONE) as ben:
        ben.context.add_cookies([{"name": "honspark_reviewer", "value": "Ben", "url": own_desk.url}])
        ada.goto(f"{own_desk.url}/registry")
        ada.set_input_files("[type=file]", {"name": "sites.csv", "mimeType": "text/csv", "buffer": REGISTRY.encode()})
        click_and_wait(ada, "Import")
        assert "Imported: 2 added" in ada.get_by_role("status").inner_text()

        ada.goto(f"{own_desk.url}/alerts/fair.example-lost")
        click_and_wait(ada, "Acknowledge")
        ada.get_by_label("Assignee").fill("Ben")
        click_and_wait(ada, "Assign")
        ada.get_by_label("Deadline").fill("2001-03-01")
        click_and_wait(ada, "Set deadline")
        ben.goto(f"{own_desk.url}/alerts?assignee=ben&state=overdue")
        ben.get_by_text("Assign, comment or resolve").click()
        ben.locator("textarea").fill(MARKUP)
        assert ben.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        click_and_wait(ben, "Resolve")
        ada.locator("textarea").fill("Too late")
        ada.get_by_role("button", name="Resolve").click()
        assert "was resolved by Ben" in ada.get_by_role("alert").inner_text()
        ada.reload()
        assert f"Ben resolved it: {MARKUP}" in ada.locator(".alert.resolved .timeline").inner_text()

        for page in (ada, ben):
            page.goto(f"{own_desk.url}/registry/hostile.example")
        ada.get_by_label("Status").select_option("revoked")
        click_and_wait(ada, "Save")
        ben.get_by_label("Owner").fill(MARKUP)
        click_and_wait(ben, "Save")
        assert ben.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not ada.dialogs + ben.dialogs

    entry = own_desk.get("/api/registry/hostile.example").json()
    assert (entry["status"], entry["owner"], entry["changed_by"]) == ("revoked", MARKUP, "Ben")
    assert own_desk.get("/api/alerts").json()["total"] == 0
