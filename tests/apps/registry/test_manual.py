import shlex

from honspark import query
from tests.support.commands import run_honspark
from tests.support.documents import extract_code_blocks
from tests.support.results import create_sample_warehouse


def test_the_examples_of_the_registry_and_of_alerts_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites.csv").write_text(*extract_code_blocks("registry.md", "text"))

    def run_commands(page):
        for line in "".join(extract_code_blocks(page, "console")).replace("3f2a1c9b", "fair").splitlines():
            result = run_honspark(*shlex.split(line)[2:])
            assert result.status == 0, result.err

    run_commands("registry.md")
    assert query(*extract_code_blocks("registry.md", "sql"))["region"].to_pylist() == ["North"]
    create_sample_warehouse(tmp_path / "warehouse")
    run_commands("alerts.md")
    assert query("FROM alert_states WHERE resolved_through = 'person'")["assignee"].to_pylist() == ["Ben"]
