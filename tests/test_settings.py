import pickle
from dataclasses import fields, replace
from pathlib import Path

import pytest

from honspark import UsageError
from honspark.settings import SettingOverrides, Settings, load_settings
from tests.support.documents import extract_code_blocks


@pytest.fixture(autouse=True)
def config_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("honspark.toml")


def test_options_override_variables_which_override_the_file(config_file, monkeypatch):
    assert load_settings() == Settings()
    config_file.write_text("delay = 2\nmax_pages = 2\nretries = 5")
    monkeypatch.setenv("HONSPARK_DELAY", "3")
    monkeypatch.setenv("HONSPARK_MAX_PAGES", "3")
    assert load_settings(delay=0, max_pages=None) == Settings(delay=0, max_pages=3, retries=5)


def test_the_example_in_the_manual(config_file):
    config_file.write_text(extract_code_blocks("settings.md", "toml")[0])
    assert load_settings().max_pages == 80


def test_a_file_as_typed_in_notepad(config_file):
    config_file.write_bytes(b"\xef\xbb\xbfMax-Pages = '7'\r\n\r\nengine = 'Spark'\r\nrender = 'No'\r\n")
    assert load_settings() == Settings(max_pages=7, engine="spark", render=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"max_page = 1", "Did you mean max_pages"),
        (b"[section]\ndelay = 1", r"no \[section\]"),
        (b"delay = -1", "0 or more"),
        (b"delay = nan", "0 or more"),
        (b"delay = '0,5'", "decimal point"),
        (b"max_pages = 1.5", "whole number"),
        (b"engine = 'fast'", "auto, inline, spark"),
        (b"warehouse = ['a']", "must be text"),
        (b'warehouse = "C:\\Users\\me"', "single quotes"),
        (rb'warehouse = "C:\temp\new"', "single quotes"),
        (b"warehouse = ''", "must be text"),
        (b"proxy = false", "must be text"),
        (b"max_pages = 1\nMax-Pages = 2", "both max_pages and Max-Pages"),
        (b"delay = 0,5", "numbers like 0.5"),
        ("delay = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_invalid_file_is_rejected_with_the_cause(config_file, content, message):
    config_file.write_bytes(content)
    with pytest.raises(UsageError, match=message) as raised:
        load_settings()
    assert "honspark.toml" in str(raised.value)


def test_a_named_file_must_exist(monkeypatch):
    monkeypatch.setenv("HONSPARK_CONFIG", "absent.toml")
    with pytest.raises(UsageError, match=r"absent\.toml"):
        load_settings()


def test_secrets_stay_out_of_logs():
    assert "swordfish" not in repr(load_settings(proxy="http://me:swordfish@127.0.0.1:1", smtp_password="swordfish"))


def test_a_rejected_secret_is_not_repeated(config_file):
    config_file.write_text("smtp_password = ['swordfish']")
    with pytest.raises(UsageError) as raised:
        load_settings()
    assert "swordfish" not in str(raised.value)


def test_home_lists_and_empty_values(config_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    config_file.write_text("model = '~/m.npz'\nemail = ['a@x.example', 'b@x.example']\nca_file = ''")
    assert load_settings() == Settings(model=f"{tmp_path}/m.npz", email="a@x.example,b@x.example")
    assert load_settings(model="").model is None


def test_variables_as_windows_and_env_files_keep_them(monkeypatch):
    Path("my settings.toml").write_text("retries = 4")
    variables = {"CONFIG": '"my settings.toml"', "WAREHOUSE": '"my results" ', "DELAY": "'2'\r", "MODEL": " "}
    for name, value in (variables | {"SMTP_PASSWORD": "'a'", "max_pages": "7"}).items():
        monkeypatch.setenv(f"HONSPARK_{name}", value)
    assert load_settings() == Settings(retries=4, warehouse="my results", delay=2, max_pages=7, smtp_password="'a'")


def test_a_misspelt_variable_is_rejected_and_a_foreign_one_is_not(monkeypatch):
    for name in ("PORT", "SERVICE_HOST", "SERVICE_PORT", "HOME", "VERSION", "DESK_SERVICE_HOST"):
        monkeypatch.setenv(f"HONSPARK_{name}", "tcp://127.0.0.1:1")
    assert load_settings() == Settings()
    monkeypatch.setenv("HONSPARK_WAREHOSE", "elsewhere")
    with pytest.raises(UsageError, match="Did you mean HONSPARK_WAREHOUSE"):
        load_settings()


def test_a_misspelt_keyword_is_named_as_one():
    with pytest.raises(UsageError, match=r"^max_page= is not a setting. Did you mean max_pages"):
        load_settings(max_page=1)


def test_the_extension_that_notepad_adds_is_noticed():
    Path("honspark.toml.txt").write_text("delay = 5")
    with pytest.raises(UsageError, match="Rename it"):
        load_settings()


def test_keyword_types_list_every_setting():
    assert {*SettingOverrides.__annotations__, "registry"} == {setting.name for setting in fields(Settings)}


def test_settings_can_be_pickled_and_replaced():
    assert pickle.loads(pickle.dumps(replace(load_settings(delay=2), retries=0))) == Settings(delay=2, retries=0)
