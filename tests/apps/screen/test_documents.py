import pytest

from honspark.warehouse import Warehouse
from tests.support.documents import ROOT, extract_code_blocks, run_console
from tests.support.file_servers import serve_files


@pytest.mark.parametrize("page", ["archives.md", "screening.md"])
@pytest.mark.slow
def test_the_examples_run(page, crawl, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with serve_files(crawl.root) as server:
        for block in extract_code_blocks(page, "console"):
            local = block.replace("https://data.commoncrawl.org", server.url)
            assert "commoncrawl" not in local
            assert ("diabete.example.ch" if server.url in local else "127.0.0.1") in run_console(local, tmp_path)
    for block in extract_code_blocks(page, "sql"):
        assert bool(Warehouse("warehouse").rows(block)) == ("candidates" in block)
    for block in extract_code_blocks(page, "python"):
        exec(block, {})
        assert capsys.readouterr().out
