from honspark.sites import parse_seed
from tests.support.documents import DOCS, ROOT, extract_code_blocks, run_console

MANUAL = (DOCS / "crawling.md").read_text(encoding="utf-8")


def test_the_commands_run(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    [block] = extract_code_blocks("crawling.md", "console")
    assert run_console(block, tmp_path).count("complete") == 3


def test_the_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [block] = extract_code_blocks("crawling.md", "python")
    exec(block, {})
    assert len(list(tmp_path.glob("crawls/*/*.warc.gz"))) == 2


def test_the_punycode_example_is_correct():
    assert f"`{parse_seed('praxis-müller.example').site}`" in MANUAL
