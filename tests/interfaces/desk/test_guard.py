import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from honspark.interfaces.desk.access_control import RequestGuard
from honspark.settings import load_settings
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.results import create_sample_warehouse

PASSWORD = "correct horse battery"
DECISION = {"site": "good.example", "criterion": "date", "verdict": "not_met"}


@pytest.mark.parametrize(
    "options", [["--host", "0.0.0.0"], ["--host", "::"], ["--host", "desk.example"], ["--name", "desk.example"]]
)
def test_beyond_loopback_it_needs_a_password(options, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    ended = run_honspark("serve", *options, "--warehouse", tmp_path)
    assert ended.status == 2 and "HONSPARK_DESK_PASSWORD" in ended.err
    monkeypatch.setenv("HONSPARK_DESK_PASSWORD", "short")
    assert "too short" in run_honspark("serve", *options, "--warehouse", tmp_path).err


def test_with_a_password_it_may_listen_elsewhere():
    assert RequestGuard.from_settings(load_settings(desk_host="0.0.0.0", desk_password=PASSWORD)).is_public


def test_the_command_listens_on_loopback_until_interrupted(tmp_path):
    command = [
        sys.executable,
        "-m",
        "honspark",
        "serve",
        "--port",
        "0",
        "--warehouse",
        create_sample_warehouse(tmp_path).location,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(actual for line in server.stderr if (actual := re.search(r"http://(.*):(\d+)/", line)))
            assert address[1] == "127.0.0.1"
            assert "good.example" in httpx.get(address[0], follow_redirects=True, trust_env=False, timeout=120).text
            taken = run_honspark("serve", "--port", address[2], "--warehouse", tmp_path)
            assert taken.status == 1 and "Give another --port" in taken.err
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8800", 200),
        ("[::1]:8800", 200),
        ("other.example", 400),
        ("127.0.0.1.other.example", 400),
        ("localhost@other.example", 400),
        ("192.0.2.1", 400),
    ],
)
def test_only_its_own_host_names_are_answered(desk, host, status):
    assert desk.get("/api/sites", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(("path", "body"), [("/api/reviews", DECISION), ("/api/checks", {"url": "not an address"})])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "chrome-extension://abc"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_another_site_cannot_write(desk, path, body, headers, status):
    assert desk.post(path, json=body, headers=headers).status_code == status
    assert desk.get("/api/reviews").json()["total"] == 0


def test_browser_extension_may_call_lookup(desk):
    headers = {"Origin": "moz-extension://abc", "Sec-Fetch-Site": "cross-site"}
    assert desk.post("/api/lookup", json={"urls": ["good.example"]}, headers=headers).status_code == 200


def test_responses_forbid_foreign_assets_and_framing(desk):
    for address in ("/sites", "/api/sites", "/nothing"):
        headers = desk.get(address).headers
        assert re.match("default-src 'none'.*frame-ancestors 'none'", headers["Content-Security-Policy"])
        assert headers["X-Content-Type-Options"] == "nosniff" and "Access-Control-Allow-Origin" not in headers


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        ('{"urls": [' + '"a.example",' * 1000 + '"a.example"]}', 400, "1000"),
        ('{"urls": ["' + "a" * (3 << 20) + '"]}', 413, "2 MB"),
        ("[" * 100_000, 400, "body"),
        ("{", 400, "body"),
    ],
    ids=["many", "large", "deep", "broken"],
)
def test_oversized_request_is_rejected(desk, content, status, message):
    payload = desk.post("/api/lookup", content=content, headers={"Content-Type": "application/json"})
    assert payload.status_code == status and message in payload.json()["error"]


def test_password_protects_every_route_and_the_login_names_the_reviewer(tmp_path):
    with start_desk(
        warehouse=create_sample_warehouse(tmp_path).location, desk_password=PASSWORD, desk_names="desk.example"
    ) as desk:
        for address in ("/sites", "/api/sites", "/assets/report/style.css", "/api/openapi.json"):
            assert desk.get(address).status_code == desk.get(address, auth=("Bo", "wrong")).status_code == 401
        assert desk.get("/sites", headers={"Authorization": "Basic \xe9!".encode("latin-1")}).status_code == 401
        headers = {"Authorization": f"Bearer {PASSWORD}", "Host": "desk.example"}
        assert desk.get("/api/sites", headers=headers).status_code == 200
        stored = desk.post("/api/reviews", json=DECISION | {"reviewer": "Cy"}, auth=("Zoë", PASSWORD))
        assert stored.json()["reviewer"] == "Zoë"
