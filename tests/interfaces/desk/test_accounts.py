import io
from pathlib import Path

import pytest

from honspark.apps.review.accounts import ACCOUNTS_FILE, AccountRole, add_account, remove_account
from honspark.interfaces.desk.authentication import (
    MAX_FAILURES,
    MAX_SHARED_FAILURES,
    WINDOW_SECONDS,
    LoginThrottle,
    ThrottledError,
)
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.results import create_sample_warehouse

SHARED, ZOE, BO = "the shared password", ("Zoë", "Zoë's own password"), ("Bo", "Bo's own password")
DECISION = {"site": "good.example", "criterion": "date", "verdict": "not_met"}


@pytest.fixture(scope="module")
def secured_desk(tmp_path_factory):
    warehouse = create_sample_warehouse(tmp_path_factory.mktemp("warehouse"))
    add_account(warehouse.store, *ZOE, AccountRole.ADMIN)
    add_account(warehouse.store, *BO)
    with start_desk(warehouse=warehouse.location, desk_password=SHARED) as desk:
        yield desk


def test_command_stores_only_a_hash_and_names_ignore_case(tmp_path, monkeypatch):
    def run_accounts(*arguments, password=ZOE[1]):
        monkeypatch.setattr("sys.stdin", io.StringIO(password + "\n"))
        return run_honspark("accounts", *arguments, "--warehouse", tmp_path)

    assert "12 to" in run_accounts("add", "Zoë", password="short").err
    assert run_accounts("add", "Zoë").status == 0
    assert "already has an account" in run_accounts("add", "ZOE\u0308").err
    stored = Path(tmp_path, ACCOUNTS_FILE)
    assert "$argon2id$" in stored.read_text() and "own password" not in stored.read_text()
    assert stored.parent.stat().st_mode & 0o007 == 0
    assert run_accounts("role", "zoë", "adjudicator").status == 0
    assert run_accounts("list", "--format", "json").json() == [{"name": "Zoë", "role": "adjudicator"}]
    assert run_accounts("remove", "ZOË").status == 0 and "no account" in run_accounts("remove", "Zoë").err


def test_an_account_names_the_reviewer_and_the_shared_password_cannot(secured_desk):
    desk, bearer = secured_desk, {"Authorization": f"Bearer {SHARED}"}
    assert desk.post("/api/reviews", json=DECISION, auth=("ZOË", ZOE[1])).json()["reviewer"] == "Zoë"
    assert desk.post("/api/reviews", json=DECISION, auth=("Cy", SHARED)).json()["reviewer"] == "Cy"
    assert desk.post("/api/reviews", json=DECISION, auth=("zoë", SHARED)).status_code == 401
    assert desk.post("/api/reviews", json=DECISION | {"reviewer": "zoë"}, headers=bearer).status_code == 403
    stored = desk.post("/api/reviews", json=DECISION, headers=bearer | {"Cookie": "honspark_reviewer=bo"})
    assert stored.json()["reviewer"] == "bo (unverified)"
    assert desk.post("/api/reviews", json=DECISION | {"adjudicate": True}, auth=BO).status_code == 403
    assert desk.post("/api/reviews", json=DECISION | {"adjudicate": True}, auth=ZOE).status_code == 201


def test_only_an_admin_manages_accounts_and_a_new_password_ends_sessions(secured_desk):
    desk, credentials = secured_desk, {"name": "Di", "password": "Di's first password"}
    assert desk.post("/api/accounts", json=credentials, auth=BO).status_code == 403
    assert desk.post("/api/accounts", json=credentials, auth=ZOE).json() == {"name": "Di", "role": "reviewer"}
    assert "argon2" not in desk.get("/api/accounts", auth=BO).text + desk.get("/account", auth=ZOE).text
    cookie = desk.post("/api/session", json=credentials).headers["set-cookie"]
    desk.cookies.clear()
    session = {"Cookie": cookie.partition(";")[0]}
    assert "HttpOnly" in cookie and desk.get("/api/sites", headers=session).status_code == 200
    desk.post("/api/accounts/di", json={"password": "Di's second password"}, auth=ZOE).raise_for_status()
    assert desk.get("/api/sites", headers=session).status_code == 401
    assert desk.delete("/api/accounts/zoë", auth=ZOE).status_code == 400
    assert desk.delete("/api/accounts/di", auth=ZOE).status_code == 204


def test_wrong_passwords_are_throttled_even_before_the_right_one(secured_desk):
    statuses = [secured_desk.get("/api/sites", auth=("Eve", "wrong")).status_code for _ in range(MAX_FAILURES)]
    refused = secured_desk.get("/api/sites", auth=("EVE", SHARED))
    assert statuses == [401] * MAX_FAILURES and refused.status_code == 429 and int(refused.headers["Retry-After"]) > 0
    assert secured_desk.post("/api/session", json={"name": "eve", "password": SHARED}).status_code == 429
    assert secured_desk.get("/api/sites", auth=BO).status_code == 200


@pytest.mark.parametrize(("address", "name"), [("192.0.2.1", "user {}"), ("192.0.2.{}", "user")])
def test_throttle_covers_rotating_names_and_addresses_and_expires(address, name):
    now = 0
    throttle = LoginThrottle(lambda: now)
    for number in range(MAX_SHARED_FAILURES):
        throttle.check_attempt(address.format(number), name.format(number))
        throttle.record_failure(address.format(number), name.format(number))
    with pytest.raises(ThrottledError):
        throttle.check_attempt(address.format(99), name.format(99))
    now = WINDOW_SECONDS
    throttle.check_attempt(address.format(99), name.format(99))


def test_removing_the_last_account_does_not_open_a_running_desk(tmp_path):
    warehouse = create_sample_warehouse(tmp_path)
    add_account(warehouse.store, *BO)
    with start_desk(warehouse=warehouse.location) as desk:
        assert desk.get("/sites?q=a", headers={"Accept": "text/html"}).headers["location"].startswith("/sign-in?next=")
        remove_account(warehouse.store, "bo")
        assert desk.get("/api/sites").status_code == desk.get("/api/sites", auth=BO).status_code == 401
