import gzip
import tracemalloc
import zipfile

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from honspark.errors import HonsparkError
from honspark.pipeline.read import iter_records, read_last_record, read_page
from honspark.pipeline.read.framing import split_records, take_whole_record
from honspark.pipeline.read.gzip_members import GZIP_MAGIC, _find_magic_offsets
from honspark.pipeline.read.payload import MAX_HTML_BYTES
from tests.support.reading import generate_incompressible_pages, read_archives
from tests.support.warcs import build_record, build_response, build_warcinfo, write_warc

PAGES = generate_incompressible_pages(12, size=9000)
RECORDS = [build_warcinfo(), *(build_response(url, body) for url, body in PAGES.items())]
MEMBERS = [gzip.compress(part, mtime=0) for part in RECORDS]
PLAIN = b"".join(RECORDS)
property_settings = settings(
    max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def iter_arc_records():
    yield b"filedesc://a.arc 0.0.0.0 20080430204825 text/plain 4\n1 0\n\n"
    for url, body in PAGES.items():
        block = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + body
        yield b"%s 192.0.2.1 20080430204825 text/html %d\n%s\n" % (url.encode(), len(block), block)


def write_wacz(path, compression):
    with zipfile.ZipFile(path, "w", compression) as package:
        package.writestr("datapackage.json", "{}")
        package.writestr("archive/a.warc.gz", b"".join(MEMBERS[:6]))
        package.writestr("archive/b.warc", b"".join(RECORDS[6:]))


FORMATS = {
    "plain": lambda path: path.write_bytes(PLAIN),
    "version 0.17": lambda path: path.write_bytes(PLAIN.replace(b"WARC/1.1", b"WARC/0.17")),
    "member per record": lambda path: path.write_bytes(b"".join(MEMBERS)),
    "one member": lambda path: path.write_bytes(gzip.compress(PLAIN)),
    "members of any size": lambda path: path.write_bytes(
        b"".join(gzip.compress(PLAIN[offset : offset + 997]) for offset in range(0, len(PLAIN), 997))
    ),
    "arc": lambda path: path.write_bytes(b"".join(iter_arc_records())),
    "arc.gz": lambda path: path.write_bytes(b"".join(map(gzip.compress, iter_arc_records()))),
    "wacz": lambda path: write_wacz(path, zipfile.ZIP_STORED),
    "deflated wacz": lambda path: write_wacz(path, zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("split_bytes", [None, 30_000, 4001, 333])
def test_every_form_gives_each_page_once_however_it_is_split(tmp_path, form, split_bytes):
    FORMATS[form](tmp_path / "archive")
    result = read_archives(tmp_path / "archive", split_bytes=split_bytes)
    assert (result.bodies, result.errors) == (PAGES, [])
    assert result.counts == {"page": len(PAGES), "other_record": 1}


@pytest.mark.parametrize("form", FORMATS)
def test_read_page_returns_the_page_at_its_location(tmp_path, form):
    FORMATS[form](tmp_path / "archive")
    for row in read_archives(tmp_path / "archive", split_bytes=20_000).rows:
        page = read_page(row["warc_path"], row["warc_offset"], row["warc_length"])
        assert (page.url, page.body) == (row["url"], PAGES[row["url"]])


def test_a_location_spans_exactly_one_gzip_member(tmp_path):
    data = write_warc(tmp_path / "a.warc.gz", RECORDS).read_bytes()
    rows = read_archives(tmp_path).rows
    assert [gzip.decompress(data[row["warc_offset"] :][: row["warc_length"]]) for row in rows] == RECORDS[1:]


def test_a_member_of_junk_is_named_and_leaves_the_record_before_it_intact(tmp_path):
    (tmp_path / "a.warc.gz").write_bytes(b"".join([*MEMBERS[:3], gzip.compress(b"junk"), *MEMBERS[3:]]))
    result = read_archives(tmp_path)
    assert (result.bodies, len(result.errors)) == (PAGES, 1)


def test_gzip_magic_inside_a_member_does_not_end_it(tmp_path):
    pages = {f"https://a.example/{number}": b"<p>" + gzip.compress(b"inner") * number for number in range(3)}
    members = [gzip.compress(build_response(url, body), compresslevel=0) for url, body in pages.items()]
    (tmp_path / "a.warc.gz").write_bytes(b"".join(members))
    result = read_archives(tmp_path)
    assert (result.bodies, result.errors) == (pages, [])


@property_settings
@given(st.lists(st.sampled_from([GZIP_MAGIC, GZIP_MAGIC[:2], b"\x1f", b"\x08", b"a"]), max_size=9).map(b"".join))
def test_gzip_magic_is_found_at_every_offset(data):
    expected = [offset for offset in range(len(data)) if data.startswith(GZIP_MAGIC, offset)]
    assert _find_magic_offsets(memoryview(data)) == expected


@property_settings
@given(st.integers(0, 400), st.integers(0, 3), st.sampled_from([b"", b"\r\n", b"9", b"x", RECORDS[0]]))
def test_a_member_that_is_taken_whole_gives_the_same_record_as_a_stream(index, size, replacement):
    data = build_response("https://a.example/", "<p>Asthma")
    data = data[:index] + replacement + data[index + size :]
    buffer = bytearray(data)
    if record := take_whole_record(buffer, 0, len(data)):
        assert [record] == list(split_records(iter([data])))
    else:
        assert buffer == data


def test_a_page_that_is_gone_is_a_clear_error(tmp_path):
    path = write_warc(tmp_path / "a.warc.gz", RECORDS)
    with pytest.raises(HonsparkError, match="holds no page at byte 7"):
        read_page(str(path), 7, 500)
    with pytest.raises(HonsparkError, match="No such file"):
        read_page(str(tmp_path / "gone.warc.gz"), 0, 500)


@property_settings
@given(st.sampled_from([RECORDS, MEMBERS]), st.integers(1, 12), st.floats(0.01, 0.98), st.sampled_from([None, 5000]))
def test_a_clipped_file_is_named_and_gives_what_came_before(tmp_path, parts, whole, share, split_bytes):
    (tmp_path / "a.warc").write_bytes(b"".join(parts[:whole]) + parts[whole][: int(len(parts[whole]) * share)])
    result = read_archives(tmp_path, split_bytes=split_bytes)
    assert len(result.errors) == 1
    assert not result.interrupted
    assert [row["url"] for row in result.rows if not row["truncated"]] == list(PAGES)[: whole - 1]
    assert all(PAGES[url].startswith(body) for url, body in result.bodies.items())


@property_settings
@given(st.integers(0, 12), st.floats(0, 0.999), st.sampled_from([None, 5000, 700]))
@example(12, 0.999, None)  # the end-of-block code of the last member
@example(9, 0.999, None)
def test_a_corrupt_member_loses_only_its_own_record(tmp_path, number, share, split_bytes):
    broken = bytearray(MEMBERS[number])
    offset = int(len(broken) * share)
    broken[offset if offset > 9 else offset % 3] ^= 0x55  # bytes 4 to 9 of a member are not checked
    (tmp_path / "a.warc.gz").write_bytes(b"".join([*MEMBERS[:number], broken, *MEMBERS[number + 1 :]]))
    result = read_archives(tmp_path, split_bytes=split_bytes)
    assert result.errors
    assert result.bodies == {url: body for index, (url, body) in enumerate(PAGES.items(), 1) if index != number}


@property_settings
@given(st.sampled_from(list(FORMATS)), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=9)), max_size=6))
def test_corrupt_bytes_never_raise(tmp_path, form, edits):
    path = tmp_path / "a.warc"
    FORMATS[form](path)
    data = bytearray(path.read_bytes())
    for share, replacement in edits:
        data[int(len(data) * share) : int(len(data) * share) + 4] = replacement
    path.write_bytes(data)
    result = read_archives(path, split_bytes=25_000)
    assert result.errors or sum(result.counts.values()) >= len(RECORDS)


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
@pytest.mark.parametrize("error", [-200, 200, 10**12])
def test_a_wrong_length_is_named_and_loses_no_page(tmp_path, name, error):
    length = int(RECORDS[3].partition(b"Content-Length: ")[2].split()[0])
    lying = RECORDS[3].replace(b"Length: %d" % length, b"Length: %d" % (length + error))
    result = read_archives(write_warc(tmp_path / name, [*RECORDS[:3], lying, *RECORDS[4:]]))
    assert result.bodies == PAGES
    assert len(result.errors) == 1


def test_a_warc_inside_a_record_is_not_parsed_as_records(tmp_path):
    download = build_response("https://a.example/x.warc", PLAIN, content_type="application/warc")
    result = read_archives(write_warc(tmp_path / "a.warc", [download, build_response("https://a.example/", "<p>Home")]))
    assert (result.counts, result.errors) == ({"not_html": 1, "page": 1}, [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"crawl/a.warc.gz\n", "end its name in .paths"),
        (gzip.compress(b"<html>", mtime=0), "not a WARC"),
        (gzip.compress(b"", mtime=0), "no record"),
        (b"\x28\xb5\x2f\xfd....", "zstd -d"),
        (b"PK\x03\x04 and no more", "clipped, corrupt"),
        (build_record("warcinfo", b"", {"WARC-Filename": "x.warc.wet.gz"}), "Use the WARC file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_archive_gets_a_reason(tmp_path, content, reason):
    (tmp_path / "a.warc.gz").write_bytes(content)
    assert reason in read_archives(tmp_path).reasons


def test_a_huge_record_is_truncated_and_takes_bounded_memory(tmp_path):
    megabytes = 300
    header = build_record(
        "resource",
        b"",
        {"WARC-Target-URI": "https://a.example/", "Content-Length": megabytes << 20, "Content-Type": "text/html"},
    )
    huge = gzip.compress(header[:-4]) + gzip.compress(b"a" * (1 << 20)) * megabytes
    (tmp_path / "a.warc.gz").write_bytes(huge + MEMBERS[1])
    tracemalloc.start()
    result = read_archives(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(len(row["body"]) == MAX_HTML_BYTES, row["truncated"]) for row in result.rows] == [
        (True, True),
        (False, False),
    ]
    assert peak < 120 << 20


def test_the_errors_of_a_corrupt_file_are_bounded_and_counted(tmp_path):
    (tmp_path / "a.warc").write_bytes(b"WARC/1.1\r\nContent-Length: x\r\n\r\n" * 1500)
    result = read_archives(tmp_path)
    assert result.counts == {"unreadable": 1500}
    assert (len(result.errors), result.errors[-1].reason[:8]) == (1001, "500 more")


def test_records_with_oversized_lengths_terminate(tmp_path):
    (tmp_path / "a.warc").write_bytes(b"WARC/1.1\r\nContent-Length: 9999999\r\n\r\n" * 100_000)
    result = read_archives(tmp_path)
    assert result.errors
    assert result.counts.total() < 100


def test_local_records_are_read_from_an_offset_and_from_the_end(tmp_path):
    path = tmp_path / "a.warc.gz"
    path.write_bytes(b"".join(MEMBERS))
    records = list(iter_records(path))
    assert [record.length for record in records] == list(map(len, MEMBERS))
    assert list(iter_records(path, records[5].offset)) == records[5:]
    assert read_last_record(path) == records[-1]
    for content in (b"", b"".join(MEMBERS)[:-3], b"".join(MEMBERS) + b"trailing bytes"):
        path.write_bytes(content)
        assert read_last_record(path) is None
