import gzip
import os
import pickle
import random
import ssl
import zipfile

import pytest
import trustme

from honspark.errors import HonsparkError, UsageError
from honspark.pipeline.read import Split, SplitReader, plan_splits, read_page
from honspark.pipeline.read.splits import RecordLocation
from honspark.settings import Settings
from honspark.storage import transports
from tests.support.file_servers import ConnectionDrop, serve_files, start_s3_server
from tests.support.reading import generate_incompressible_pages, read_archives
from tests.support.warcs import write_warc

PAGES = generate_incompressible_pages(40, size=9000)
CRAWL = "crawl-data/CC-MAIN-2026-04"
FIRST, SECOND = (f"{CRAWL}/segments/1/warc/CC-MAIN-2026-0000{number}.warc.gz" for number in range(2))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("commoncrawl")
    write_warc(directory / FIRST, PAGES)
    write_warc(directory / SECOND, {"https://second.example/": "<p>Second"})
    (directory / CRAWL / "warc.paths.gz").write_bytes(gzip.compress(f"{FIRST}\n{SECOND}\n".encode()))
    return directory


@pytest.fixture(scope="module", params=["http", "s3"])
def shared_server(request, directory):
    with (
        pytest.MonkeyPatch.context() as patch,
        serve_files(directory) if request.param == "http" else start_s3_server(patch) as server,
    ):
        server.base = server.url
        if request.param == "s3":
            server.upload(directory, "commoncrawl")
            server.base = "s3://commoncrawl"
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.fail()
    shared_server.retry_after = None
    shared_server.requests.clear()
    return shared_server


def test_a_path_list_finds_its_base(server, directory):
    reading = read_archives(f"{server.base}/{CRAWL}/warc.paths.gz", split_bytes=50_000)
    assert (reading.bodies, reading.errors) == (read_archives(directory).bodies, [])
    assert {row["coverage"] for row in reading.rows} == {"sampled"}
    assert (
        read_archives(directory / CRAWL / "warc.paths.gz", settings=Settings(base_url=server.base)).rows == reading.rows
    )
    row = reading.rows[7]
    assert read_page(row["warc_path"], row["warc_offset"], row["warc_length"]).body == row["body"]


def test_a_broken_transfer_resumes_at_the_byte(server, directory):
    (split,) = plan_splits([f"{server.base}/{FIRST}"], Settings(remote_retries=4, remote_backoff=0))
    server.fail(
        None, ConnectionDrop(50_001), 503, 403, ConnectionDrop(0), ConnectionDrop(7), 500, 429, ConnectionDrop(99_999)
    )
    reader = SplitReader(split)
    assert [body for batch in reader for body in batch["body"].to_pylist()] == list(PAGES.values())
    starts = [int(request.range[6:].partition("-")[0]) for request in server.requests[2:]]
    assert (starts, reader.errors) == ([0, *[50_001] * 4, *[50_008] * 3, 150_007], [])


def test_any_mix_of_transient_faults_loses_nothing(server):
    rng = random.Random(1)
    server.fault = lambda *_: rng.choice([None, None, 503, 403, ConnectionDrop(rng.randrange(30_000))])
    reading = read_archives(
        f"{server.base}/{FIRST}", split_bytes=80_000, settings=Settings(remote_retries=30, remote_backoff=0)
    )
    assert (reading.bodies, reading.errors, len(reading.rows)) == (PAGES, [], len(PAGES))


def test_retries_back_off_and_follow_retry_after(server, monkeypatch):
    delays = []
    monkeypatch.setattr(transports, "sleep", delays.append)
    server.fail(503, 503, 403)
    assert read_archives(f"{server.base}/{SECOND}", settings=Settings()).errors == []
    assert delays == pytest.approx([1, 2, 4], rel=0.26)
    for server.retry_after, expected in [("30", 30), ("99999999", 120), ("soon", 0)]:
        server.fail(503)
        read_archives(f"{server.base}/{SECOND}")
        assert delays[-1] == expected


@pytest.mark.parametrize("fault", [503, 403, 404, ConnectionDrop(0)])
def test_a_persistent_fault_is_reported_and_resumable(server, fault):
    server.fail(None, None, ConnectionDrop(100_000), *[fault] * 9)
    reading = read_archives(f"{server.base}/{FIRST}")
    assert reading.interrupted
    assert [error.source for error in reading.errors] == [f"{server.base}/{FIRST}"]


def test_a_missing_file_is_reported_without_retries(server):
    reading = read_archives(f"{server.base}/gone.warc.gz", f"{server.base}/{SECOND}")
    assert (len(reading.rows), reading.interrupted) == (1, True)
    assert "404" in reading.reasons
    assert sum("gone" in request.path for request in server.requests) == 1


def test_a_server_that_is_down_ends_a_long_list_early(server):
    server.fault = lambda *_: 503
    with pytest.raises(HonsparkError, match="in a row cannot be reached"):
        plan_splits([f"{server.base}/{number}.warc.gz" for number in range(5000)], Settings(remote_retries=0))
    assert len(server.requests) < 50


def test_a_long_list_is_planned_from_a_sample_and_sized_by_its_readers(tmp_path):
    for number in range(1000):
        write_warc(tmp_path / f"{number:03}.warc", {f"https://s{number}.example/": "<p>" + "x" * number})
    with serve_files(tmp_path) as server:
        splits = plan_splits([f"{server.url}/{number:03}.warc" for number in range(1000)], split_bytes=100)
        assert (len(splits), len(server.requests) < 70) == (1000, True)
        sent = pickle.dumps(splits[999])
        split, (probed,) = pickle.loads(sent), plan_splits([splits[999].path])
        assert (split.size < probed.size, split.key) == (True, probed.key)
        assert [len(body) for batch in SplitReader(split) for body in batch["body"].to_pylist()] == [1002]

        write_warc(tmp_path / "999.warc", {"https://s999.example/": "<p>Changed"})
        assert pickle.loads(sent).key != probed.key
        (tmp_path / "999.warc").unlink()
        reader = SplitReader(pickle.loads(sent))
        assert (list(reader), reader.interrupted, "404" in reader.errors[0].reason) == ([], True, True)


def test_adjacent_records_share_a_request(server, directory):
    rows = [row for number, row in enumerate(read_archives(directory / FIRST).rows) if number in (3, 4, 5, 20, 35, 36)]
    (split,) = plan_splits([f"{server.base}/{FIRST}"])
    locations = tuple(RecordLocation(row["warc_offset"], row["warc_length"]) for row in rows)
    server.requests.clear()
    (batch,) = SplitReader(Split(split.source, 0, 0, locations))
    assert batch["body"].to_pylist() == [row["body"] for row in rows]
    _head, *ranges = server.requests
    assert (len(ranges), sum(request.sent for request in ranges)) == (3, sum(location.length for location in locations))


def test_s3_prefixes_and_globs(directory, monkeypatch):
    with start_s3_server(monkeypatch) as s3:
        s3.upload(directory, "other")
        for suffix, count in [("", 2), ("/crawl-data/", 2), (f"/{CRAWL}/*/*1.warc.gz", 1)]:
            assert len(plan_splits([f"s3://other{suffix}"])) == count
        assert len(read_archives("s3://other").rows) == len(PAGES) + 1
        with pytest.raises(UsageError, match="holds no WARC"):
            plan_splits(["s3://other/crawl"])
        with pytest.raises(HonsparkError, match="NoSuchBucket"):
            plan_splits(["s3://absent/crawl"])


def test_a_file_that_changes_under_the_reader_is_not_mixed(tmp_path):
    write_warc(tmp_path / "a.warc.gz", PAGES)
    with serve_files(tmp_path) as server:
        reader = SplitReader(*plan_splits([f"{server.url}/a.warc.gz"]))
        write_warc(tmp_path / "a.warc.gz", PAGES, date="2027-01-01T00:00:00Z")
        assert (list(reader), reader.interrupted) == ([], True)
        assert "changed on the server" in reader.errors[0].reason


@pytest.mark.parametrize("ranges", [True, False])
def test_a_remote_wacz_also_from_a_server_without_ranges(tmp_path, directory, ranges):
    with zipfile.ZipFile(tmp_path / "a.wacz", "w") as package:
        package.write(directory / FIRST, "archive/data.warc.gz")
    with serve_files(tmp_path, ranges=ranges) as server:
        server.fail(None, None, ConnectionDrop(1000))
        reading = read_archives(f"{server.url}/a.wacz", split_bytes=90_000)
    assert (reading.bodies, reading.errors, len(reading.rows)) == (PAGES, [], len(PAGES))


def test_a_signature_is_sent_but_never_stored(tmp_path):
    write_warc(tmp_path / "a.warc.gz", PAGES)
    query = "?v=2&X-Amz-Credential=hush&X-Amz-Signature=hush&access_token=hush"
    with serve_files(tmp_path) as server:
        reading = read_archives(f"{server.url}/a.warc.gz{query}", f"{server.url}/gone.warc.gz{query}")
    assert all(request.path.endswith(query) for request in server.requests)
    assert {row["warc_path"] for row in reading.rows} == {f"{server.url}/a.warc.gz?v=2"}
    assert [error.source for error in reading.errors] == [f"{server.url}/gone.warc.gz?v=2"]


def test_a_closed_port_is_reported(tmp_path):
    with serve_files(tmp_path) as server:
        pass
    assert "accepts no connection (tried 4 times)" in read_archives(f"{server.url}/a.warc.gz").reasons


def test_an_untrusted_certificate_is_not_retried(tmp_path):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with serve_files(tmp_path) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        reasons = read_archives(f"{server.url.replace('http', 'https')}/a.warc.gz").reasons
    assert "certificate is not trusted" in reasons
    assert "tried" not in reasons


def test_s3_leaves_the_environment_unchanged(directory, monkeypatch):
    with start_s3_server(monkeypatch) as s3:
        s3.upload(directory, "environment")
        expected = dict(os.environ)
        assert plan_splits(["s3://environment"])
        assert dict(os.environ) == expected
