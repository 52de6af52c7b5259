import tomllib

from honspark.apps.watch import AlertKind
from honspark.settings import load_settings
from tests.support.documents import DOCS, extract_code_blocks, run_console

PAGE = "surveillance.md"


def test_the_examples_run(site, tmp_path, monkeypatch, capsys):
    site.pages["/privacy.html"] = None
    (command,) = extract_code_blocks(PAGE, "console")
    assert "1 site checked, no alerts" in run_console(command, tmp_path, HONSPARK_DELAY="0", HONSPARK_INTERVAL_DAYS="0")
    alerts, pending = extract_code_blocks(PAGE, "sql")
    assert site.warehouse.rows(pending)[0]["suspected"] == ["lost privacy"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONSPARK_DELAY", "0")
    exec(*extract_code_blocks(PAGE, "python"), {})
    assert f"{site.server.site} lost privacy" in capsys.readouterr().out
    assert site.warehouse.rows(alerts)[0]["after_text"] == "[the page is gone]"


def test_the_settings_are_real_and_every_kind_is_explained():
    for block in extract_code_blocks(PAGE, "toml") + extract_code_blocks("airflow.md", "toml"):
        assert load_settings(**tomllib.loads(block)) != load_settings()
    assert all(f"`{kind}`" in (DOCS / PAGE).read_text(encoding="utf-8") for kind in AlertKind)
