import shlex

import pytest

from examples.serve import PORTS
from tests.support.commands import run_honspark
from tests.support.documents import ROOT, extract_code_blocks
from tests.support.examples import example_sites


@pytest.mark.parametrize("page", ["audit.md", "checklists.md"])
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONSPARK_DELAY", "0")
    with example_sites() as addresses:

        def replace_ports(text):
            for name, port in PORTS.items():
                text = text.replace(f"http://127.0.0.1:{port}/", addresses[name])
            return text

        (tmp_path / "examples").mkdir()
        (tmp_path / "examples/checklists").symlink_to(ROOT / "examples/checklists")
        (tmp_path / "examples/pages.csv").write_text(replace_ports((ROOT / "examples/pages.csv").read_text()))
        for line in replace_ports("".join(extract_code_blocks(page, "console"))).splitlines():
            result = run_honspark(*shlex.split(line)[2:])
            assert result.status == 0, result.err
        for block in extract_code_blocks(page, "python"):
            exec(block, {})
    assert "met" in result.out
