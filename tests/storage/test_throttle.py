"""Request rates, blocks, proxies and connection limits, against servers on loopback."""

from base64 import b64encode
from itertools import pairwise

import pytest

import honspark
from honspark.executors.spark import SparkEngine
from honspark.pipeline.read import plan_splits
from honspark.storage import throttle, transports
from honspark.storage.files import locate_source
from honspark.storage.sources import RetryPolicy, get_max_connections
from tests.support.file_servers import serve_answers, serve_files
from tests.support.warcs import write_warc

FILE_COUNT = 20


@pytest.fixture
def server(tmp_path):
    for number in range(FILE_COUNT):
        write_warc(tmp_path / f"files/{number:02}.warc", {f"https://s{number}.example/": "<p>Asthma"})
    with serve_files(tmp_path / "files") as server:
        server.urls = [f"{server.url}/{number:02}.warc" for number in range(FILE_COUNT)]
        yield server


@pytest.mark.parametrize("task_count", [1, 4])
def test_each_concurrent_task_gets_a_share_of_the_default_rate(server, monkeypatch, task_count):
    delays = []
    monkeypatch.setattr(throttle, "monotonic", lambda: 0)
    monkeypatch.setattr(throttle, "sleep", delays.append)
    monkeypatch.setattr(throttle, "_next_request_times", throttle.defaultdict(float))
    with throttle.throttle_task(task_count):
        plan_splits(server.urls)
    assert len(delays) == len(server.requests) == FILE_COUNT
    assert [b - a for a, b in pairwise(sorted(delays))] == pytest.approx([task_count / 10] * (FILE_COUNT - 1))


def test_a_block_stops_the_job_and_the_same_command_resumes(server, tmp_path, monkeypatch):
    delays = []
    monkeypatch.setattr(transports, "sleep", delays.append)
    answers = iter([None] * (FILE_COUNT + 2 * 4))  # planning, then two requests for each of four files
    server.fault = lambda *_: next(answers, 403)
    with pytest.raises(honspark.HonsparkError, match="the job has stopped: the server answers 403"):
        honspark.score(server.urls, warehouse=tmp_path / "w", engine="inline")
    assert len(delays) == 7 + 2 * (throttle.MAX_FAILED_FILE_COUNT - 1)
    server.fail()
    summary = honspark.score(server.urls, warehouse=tmp_path / "w", engine="inline")
    assert (summary.complete, summary.sites, summary.reused) == (True, FILE_COUNT, 4)


@pytest.mark.spark
def test_spark_shares_the_rate_limits_its_tasks_and_reports_a_block(spark):
    def get_task_count(_, __):
        return throttle._task.concurrent_task_count

    def locate_files(_, url):
        retry_policy = RetryPolicy(retries=0, job_id=url)
        return [locate_source(f"{url}/{number}", retry_policy) for number in range(FILE_COUNT)]

    assert SparkEngine(spark).map(get_task_count, range(3), None, "Counting") == [2] * 3
    assert SparkEngine(spark, max_concurrent_tasks=1).map(get_task_count, range(3), None, "Counting") == [1] * 3
    with serve_answers(lambda *_: (403, {}, b"")) as server, pytest.raises(throttle.HostBlockedError):
        SparkEngine(spark).map(locate_files, [server.url], None, "Locating")
    assert len(server.requests) == throttle.MAX_FAILED_FILE_COUNT


def test_scattered_failures_do_not_stop_the_job(server):
    server.fault = lambda path, _: 403 if int(path[1:3]) % 2 else None
    retry_policy = RetryPolicy(retries=0, job_id=server.url)
    sources = [locate_source(url, retry_policy) for url in server.urls]
    assert [bool(source.error) for source in sources] == [False, True] * (FILE_COUNT // 2)


def test_a_proxy_gets_its_login_and_wikimedia_no_idle_connection(monkeypatch):
    received = []

    def answer(path, headers):
        received.append((path, headers["Proxy-Authorization"], headers["Connection"]))
        return 206, {"Content-Range": "bytes 0-0/1"}, b"x"

    monkeypatch.setattr(transports, "get_max_connections", lambda url: 3)
    with serve_answers(answer) as proxy:
        monkeypatch.setattr(transports, "getproxies", lambda: {"http": proxy.url.replace("//", "//me:p%40ss@")})
        monkeypatch.setattr(transports, "proxy_bypass", lambda host: False)
        plan_splits([url := f"{proxy.url}/a.warc"])
    assert received == [(url, f"Basic {b64encode(b'me:p@ss').decode()}", "close")]
    assert get_max_connections("https://dumps.wikimedia.org/enwiki/latest/a.xml.bz2") == 3
    assert get_max_connections("https://data.commoncrawl.org/a.warc.gz") is None
