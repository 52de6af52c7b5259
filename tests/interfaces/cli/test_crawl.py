import json
import subprocess
import sys
import threading

import pytest

from honspark.interfaces.cli.main import main
from tests.support.crawls import build_page
from tests.support.servers import Reply, serve_routes


def run_crawl(capsys, *arguments):
    with pytest.raises(SystemExit) as exit:
        main(["crawl", "--delay=0", *map(str, arguments)])
    return exit.value.code, *capsys.readouterr()


def test_crawls_a_list_and_says_what_failed(tmp_path, capsys):
    with (
        serve_routes({"/": build_page("/a"), "/a": build_page()}) as good,
        serve_routes({"/": Reply(status=403)}) as bad,
    ):
        (tmp_path / "sites.csv").write_text(f"name;url\nGood;{good.site}\nBad;{bad.url}\n")
        status, out, err = run_crawl(capsys, tmp_path / "sites.csv", "--out", tmp_path / "1", "--format=json")
        assert status == 3
        assert [(row["pages"], row["coverage"]) for row in json.loads(out)] == [(2, "complete"), (0, "blocked")]
        assert f"Could not read {bad.url}/: the server answered 403 Forbidden." in err

        status, _, err = run_crawl(capsys, good.url, "--out", tmp_path / "2", "--previous", tmp_path / "1")
        assert status == 0
        assert "2 pages (2 unchanged) of 1 site" in err


def test_resumes_after_kill_9(tmp_path, capsys):
    killed = threading.Event()
    with (
        serve_routes({"/": build_page()}) as quick,
        serve_routes({"/": build_page("/a"), "/a": lambda _: killed.wait(30) and build_page()}) as slow,
    ):
        arguments = [quick.url, slow.url, "--out", tmp_path]
        with subprocess.Popen([sys.executable, "-m", "honspark", "crawl", "--delay=0", *arguments]) as first:
            while first.poll() is None and not ("/a" in slow.paths and list(tmp_path.glob("*.warc.gz"))):
                killed.wait(0.02)
            first.kill()
        killed.set()
        assert sorted(path.suffix for path in tmp_path.iterdir()) == [".gz", ".part"]

        quick.requests.clear()
        status, out, err = run_crawl(capsys, *arguments, "--format=json")
    assert (status, quick.requests) == (0, [])
    assert [(row["pages"], row["kept"]) for row in json.loads(out)] == [(1, True), (2, False)]
    assert "Kept 1 site finished earlier" in err
    assert [path.suffix for path in tmp_path.iterdir()] == [".gz", ".gz"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "Cannot read missing.csv"),
        (["ftp://localhost"], "not a web address"),
        (["localhost", "--proxy=socks5://localhost"], "must be an HTTP proxy"),
        (["localhost", "--user-agent=a\nb"], "one line of ASCII"),
        (["localhost", "--previous=."], "not the same as --out"),
    ],
)
def test_invalid_usage_is_one_line(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = run_crawl(capsys, *arguments, "--out=.")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
