import pytest

from honspark import UsageError
from honspark.apps.registry.files import read_registry_file
from tests.support.workbooks import build_workbook


def read_values(tmp_path, content):
    path = tmp_path / "registry"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return {row.seed.site: row.values for row in read_registry_file(path)}


@pytest.mark.parametrize(
    "content",
    [
        "url,status\na.example,certified\nb.example,revoked",
        "Our sites\n\nSite web;Statut\nhttps://www.a.example/;Certifié\n\nb.example;RÉVOQUÉ",
        "a.example\tActive\nb.example\tWithdrawn 2026-05-01",
        "Website,State,Outcome\na.example,Ohio,valid\nb.example,Utah,expired",
        "url,Revoked\na.example,no\nb.example,x",
        "a.example\n\nRevoked sites:\nb.example",
        build_workbook([["a.example"]], [["b.example"]], sheet_names=["Registry", "Revoked 2026"]),
        build_workbook([["url"], ["a.example"]], [["url"], ["b.example"]], sheet_names=["Zertifiziert", "Widerrufen"]),
    ],
    ids=range(8),
)
def test_a_revoked_site_is_recognized_in_each_layout(tmp_path, content):
    statuses = {site: values.get("status", "certified") for site, values in read_values(tmp_path, content).items()}
    assert statuses == {"a.example": "certified", "b.example": "revoked"}


def test_known_columns_are_renamed_and_the_others_are_kept(tmp_path, caplog):
    content = (
        "Cert No.;Website;Organisation;E-Mail;Valid until;Region;note\n"
        "007;a.example;Clinic;ana@a.example;03/04/2027;North;x\n8;b.example;;;31/12/2027;;\n9;c.example;;;never;;"
    )
    values = read_values(tmp_path, content)
    assert {name: value for name, value in values["a.example"].items() if value} == {
        "url": "a.example",
        "certificate": "007",
        "owner": "Clinic",
        "contact": "ana@a.example",
        "expires_on": "2027-04-03",
        "Region": "North",
        "note 7": "x",
    }
    assert (values["c.example"]["expires_on"], values["c.example"]["expiry as typed"]) == ("", "never")
    assert "'never' is not a date" in caplog.text


def test_http_statuses_exclude_no_site(tmp_path, caplog):
    assert read_values(tmp_path, "url,status\na.example,200") == {"a.example": {"url": "a.example", "status 2": "200"}}
    assert "holds no known status" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("url,status\na.example,certified\nb.example,revokd", "line 3: 'revokd' is not a status"),
        ("url,status\na.example,certified\nwww.a.example,revoked", "certified on line 2 and revoked on line 3"),
        ("url,Active\na.example,yes\nb.example,no", "line 3: the site is not certified"),
        (build_workbook([["a.example"]], [["b.example"]], sheet_names=["Sites", "Old"]), "'Sites', 'Old'"),
    ],
    ids=range(4),
)
def test_an_ambiguous_status_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_values(tmp_path, content)
