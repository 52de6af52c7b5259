import pytest

from tests.support.commands import run_honspark
from tests.support.results import create_sample_warehouse

REGISTRY = """\
Website,Status,Certificate,Contact,Expiry,Region
good.example,certified,C-1,+41 22 000 00 00,2001-01-31,North
fair.example,certified,C-2,,2099-01-31,South
hostile.example,applicant,,,,
"""


@pytest.fixture
def warehouse(tmp_path, monkeypatch):
    warehouse = create_sample_warehouse(tmp_path / "warehouse")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONSPARK_REVIEWER", "Ada")
    (tmp_path / "registry.csv").write_text(REGISTRY)
    assert run_registry("import", "registry.csv", "--format", "json").json()[0]["added"] == 3
    return warehouse


def run_registry(*arguments):
    result = run_honspark("registry", *arguments)
    assert result.status == 0, result.err
    return result


def list_statuses(*arguments):
    return {row["site"]: row["status"] for row in run_registry("list", *arguments, "--format", "json").json()}


def count_compliance_sites(warehouse):
    return warehouse.rows("SELECT sum(sites) AS total FROM compliance WHERE criterion = 'date'")[0]["total"]


def test_a_revocation_has_a_history_leaves_compliance_and_resolves_alerts_for_good(warehouse):
    assert count_compliance_sites(warehouse) == 2
    run_registry("set", "https://www.fair.example/", "--status", "Revoked", "--note", "No reply", "--reviewer", "Ben")
    assert count_compliance_sites(warehouse) == 1
    run_registry("set", "fair.example", "--status", "certified")

    (alert,) = warehouse.rows("FROM alert_states WHERE site = 'fair.example'")
    assert (alert["state"], alert["resolved_through"], alert["resolved_by"]) == ("resolved", "registry", "Ben")
    history = run_registry("history", "fair.example", "--format", "json").json()
    assert [(row["changed_by"], row["changes"]["status"][1], row["note"]) for row in history] == [
        ("Ada", "certified", "Imported from registry.csv"),
        ("Ben", "revoked", "No reply"),
        ("Ada", "certified", None),
    ]


def test_a_stale_file_undoes_no_change_unless_it_replaces_the_registry(warehouse, tmp_path):
    run_registry("set", "fair.example", "new.example", "--status", "suspended")
    run_registry("remove", "hostile.example")
    (tmp_path / "registry.csv").write_text(REGISTRY.replace("South", "West"))

    assert (
        "Kept a later change that differs from the file: fair.example, hostile.example"
        in run_registry("import", "registry.csv").err
    )
    (row,) = run_registry("list", "c-2", "--format", "json").json()
    assert (row["status"], row["Region"]) == ("suspended", "West")
    assert "hostile.example" not in list_statuses()

    assert "Removed: new.example" in run_registry("import", "registry.csv", "--replace").err
    assert list_statuses() == {"fair.example": "certified", "good.example": "certified", "hostile.example": "applicant"}


def test_the_exported_csv_imports_without_a_change(warehouse, tmp_path):
    (tmp_path / "export.csv").write_text(run_registry("list", "--format", "csv").out)
    assert run_registry("import", "export.csv", "--format", "json").json()[0]["unchanged"] == 3
    assert list_statuses("--expires-within", "30") == {"good.example": "certified"}
    assert list_statuses("--status", "Applicant") == {"hostile.example": "applicant"}


def test_an_invalid_change_stores_nothing(warehouse):
    for arguments, message in [
        (["set", "good.example", "typo.example", "--owner", "Ana"], "typo.example is not in the registry"),
        (["set", "good.example", "--status", "gone"], "is not a status"),
        (["set", "good.example", "--expires", "03/04/2027"], "day or the month first"),
        (["set", "good.example", "--column", "site=x"], "cannot be named"),
        (["remove", "good.example", "typo.example"], "typo.example is not in the registry"),
    ]:
        result = run_honspark("registry", *arguments)
        assert (result.status, message in result.err) == (2, True), result.err
    assert len(warehouse.rows("FROM registry_log")) == 3
