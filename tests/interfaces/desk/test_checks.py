import threading

import pytest
from aiohttp import ThreadedResolver

from honspark.interfaces.desk import checks
from tests.support.desks import start_desk
from tests.support.results import ParsedHtml
from tests.support.servers import serve_routes

PAGE = "<h1>Asthma</h1><p>An inhaler opens the airways. Write to us at help@clinic.example with your questions.</p>"


def wait_for_check(desk, url):
    check = desk.post("/api/checks", json={"url": url}).raise_for_status().json()
    return desk.wait_for(f"/api/checks/{check['id']}", lambda payload: payload["state"] in ("done", "failed"))


def test_finished_check_leads_to_the_site_report(tmp_path):
    with serve_routes({"/": PAGE}) as site, start_desk(warehouse=tmp_path, allow_private=True) as desk:
        check = wait_for_check(desk, site.url)
        assert (check["state"], check["pages"]) == ("done", [f"{site.url}/"])
        assert "help@clinic.example" in ParsedHtml(desk.get(f"/sites/{site.site}").text).text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.1", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_at_once(desk, host):
    with serve_routes({"/": PAGE}) as site:
        payload = desk.post("/api/checks", json={"url": f"http://{host}:{site.port}/"})
    assert payload.status_code == 400 and "--allow-private" in payload.json()["error"]
    assert not site.requests


def test_a_name_that_resolves_to_a_private_address_is_not_reached(tmp_path, monkeypatch):
    resolve = ThreadedResolver.resolve
    monkeypatch.setattr(ThreadedResolver, "resolve", lambda self, _, *rest: resolve(self, "127.0.0.1", *rest))
    with serve_routes({"/": PAGE}) as site, start_desk(warehouse=tmp_path) as desk:
        check = wait_for_check(desk, f"http://clinic.example:{site.port}/")
    assert check["state"] == "failed" and "private address" in check["error"]
    assert not site.requests


def test_checks_are_deduplicated_and_the_queue_is_bounded(tmp_path, monkeypatch):
    release_event = threading.Event()
    monkeypatch.setattr(checks.CheckQueue, "_run_check", lambda *_: release_event.wait())
    with start_desk(warehouse=tmp_path) as desk:
        names = [0, *range(checks.MAX_PENDING_CHECKS + 1)]
        first, again, *others, last = (desk.post("/api/checks", json={"url": f"a{name}.example"}) for name in names)
        release_event.set()
        assert first.json()["id"] == again.json()["id"]
        assert {other.status_code for other in others} == {202} and last.status_code == 429
        desk.wait_for(f"/api/checks/{others[-1].json()['id']}", lambda payload: payload["state"] == "done")
