import gzip
import zlib
from datetime import UTC, datetime

import brotli
import pyarrow as pa
import pytest

from honspark.core.verdicts import Coverage
from honspark.pipeline.read import pages as page_decoding
from honspark.pipeline.read import read_page
from honspark.pipeline.read.payload import MAX_HTML_BYTES
from tests.support.reading import read_archives
from tests.support.warcs import (
    build_pdf,
    build_record,
    build_response,
    build_warcinfo,
    compute_digest,
    write_crawl,
    write_warc,
)

URL = "https://www.clinic.example/"
HTML = "<html><p>Santé".encode() + b" and more" * 50


def encode_chunked(body):
    return (
        b"".join(b"%x;x=y\r\n%s\r\n" % (len(body[at : at + 40]), body[at : at + 40]) for at in range(0, len(body), 40))
        + b"0\r\n\r\n"
    )


@pytest.fixture
def read_records(tmp_path):
    return lambda *records, **options: read_archives(write_warc(tmp_path / "a.warc.gz", records), **options)


def test_a_page_carries_its_capture(read_records):
    (row,) = read_records(build_response(URL, HTML, content_type='Text/HTML; Charset="Shift_JIS"')).rows
    assert (row["site"], row["url"], row["body"], row["charset"]) == ("clinic.example", URL, HTML, "shift_jis")
    assert (row["fetched_at"], row["payload_digest"]) == (datetime(2026, 1, 1, tzinfo=UTC), compute_digest(HTML))
    assert (row["coverage"], row["truncated"]) == ("unstated", False)


@pytest.mark.parametrize(
    ("stored", "http"),
    [
        (encode_chunked(HTML), {"Transfer-Encoding": "chunked"}),
        (HTML, {"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}),
        (HTML, {"Content-Encoding": "br"}),
        (HTML, {"X-Crawler-Content-Encoding": "gzip", "Content-Encoding": "UTF-8"}),
        (b"Warning: x" + HTML, {"Content-Encoding": "gzip"}),
        (gzip.compress(HTML), {"content-encoding": "GZIP"}),
        (gzip.compress(HTML), {}),
        (encode_chunked(gzip.compress(HTML)), {"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}),
        (brotli.compress(HTML), {"Content-Encoding": "br"}),
        (zlib.compress(HTML), {"Content-Encoding": "deflate"}),
        (zlib.compress(HTML, wbits=-15), {"Content-Encoding": "deflate"}),
        (pa.compress(HTML, "zstd", asbytes=True), {"Content-Encoding": "zstd"}),
    ],
    ids=lambda value: " ".join(value.values()) if isinstance(value, dict) else "",
)
def test_encodings_are_undone_and_false_headers_ignored(read_records, stored, http):
    (row,) = read_records(build_response(URL, stored, http=http)).rows
    assert (row["body"].removeprefix(b"Warning: x"), row["truncated"]) == (HTML, False)


@pytest.mark.parametrize(
    ("compress", "encoding"), [(gzip.compress, "gzip"), (lambda b: brotli.compress(b, quality=1), "br")]
)
def test_a_compression_bomb_ends_at_the_limit(read_records, compress, encoding):
    (row,) = read_records(build_response(URL, compress(b" " * (40 << 20)), http={"Content-Encoding": encoding})).rows
    assert (len(row["body"]), row["truncated"]) == (MAX_HTML_BYTES, True)


@pytest.mark.parametrize("charset", ["utf-16", "utf-16le", "utf-16be"])
def test_utf_16_always_starts_with_its_mark(read_records, charset):
    (row,) = read_records(
        build_response(URL, "<p>Santé".encode(charset), content_type=f"text/html; charset={charset}")
    ).rows
    assert row["body"].decode("utf-16") == "<p>Santé"


def test_a_truncated_body_is_marked(read_records):
    rows = read_records(
        build_response(URL, HTML, warc={"WARC-Truncated": "length"}),
        build_response(URL, encode_chunked(HTML)[:99], http={"Transfer-Encoding": "chunked"}),
        build_response(URL, gzip.compress(HTML)[:-12], http={"Content-Encoding": "gzip"}),
        build_response(URL, HTML, http={"Content-Length": len(HTML) + 1}),
        build_response(URL, HTML, status=206, http={"Content-Range": f"bytes 0-{len(HTML) - 1}/9999"}),
        build_response(URL, HTML, warc={"WARC-Segment-Number": 1}),
        build_response(URL, HTML, http={"Content-Length": 99, "Content-Encoding": "gzip"}),  # stored decoded, and whole
    ).rows
    assert [row["truncated"] for row in rows] == [True] * 6 + [False]


def test_every_record_is_counted_by_outcome(read_records):
    reading = read_records(
        build_warcinfo(),
        build_record("request", b"GET / HTTP/1.1\r\n\r\n", {"WARC-Target-URI": URL}),
        build_record("response", b"192.0.2.1", {"WARC-Target-URI": "dns:clinic.example"}),
        build_record("resource", HTML, {"WARC-Target-URI": f"<{URL}saved page>", "Content-Type": "text/html"}),
        build_response(f"{URL}untyped", HTML, content_type=None),
        build_response(f"{URL}gone", HTML, status=404),
        build_response(f"{URL}old", HTML, status=301),
        build_response(f"{URL}a.png", b"PNG", content_type="image/png"),
        build_response(f"{URL}bad", b"\x1f\x8b\x08 not gzip at all" * 9, http={"Content-Encoding": "gzip"}),
        build_response("https://no host/", HTML),
    )
    assert list(reading.bodies) == [f"{URL}saved%20page", f"{URL}untyped"]
    expected = {"page": 2, "other_record": 3, "error_status": 1, "redirect": 1, "not_html": 1, "unreadable": 2}
    assert reading.counts == expected
    assert [error.source for error in reading.errors] == [f"{URL}bad", "https://no%20host/"]


def test_coverage_follows_from_the_archive(tmp_path):
    pages = [build_response(f"{URL}{number}", HTML) for number in range(9)]
    named = write_warc(tmp_path / "CC-MAIN-20260101-00000.warc.gz", pages)
    stated = write_warc(tmp_path / "b.warc.gz", [build_warcinfo(isPartOf="CC-MAIN-2026-04"), *pages])
    other = write_warc(tmp_path / "c.warc.gz", [build_warcinfo(), *pages])
    for path, expected in [(named, "sampled"), (stated, "sampled"), (other, "complete")]:
        assert {row["coverage"] for row in read_archives(path, split_bytes=600, coverage=Coverage.COMPLETE).rows} == {
            expected
        }


def test_a_known_path_prefix_is_a_site(read_records):
    rows = read_records(
        build_response(f"{URL}eyes/a", HTML), build_response(URL, HTML), sites=("clinic.example/eyes",)
    ).rows
    assert [row["site"] for row in rows] == ["clinic.example/eyes", "clinic.example"]


def test_our_crawl_gives_its_site_its_coverage_record_and_its_errors(tmp_path):
    errors = [{"url": f"{URL}legal", "reason": "timed out"}]
    pages = {"https://owner.example/privacy": HTML}
    write_crawl(tmp_path / "a.warc.gz", "clinic.example", pages, coverage="partial", reason="why", errors=errors)
    reading = read_archives(tmp_path)
    page, note = reading.rows
    assert page["site"] == note["site"] == "clinic.example"
    assert (note["url"], note["body"], note["coverage"], note["coverage_reason"]) == (None, None, "partial", "why")
    assert reading.errors == [(f"{URL}legal", "timed out")]


def test_a_rendering_stands_for_its_shell(read_records):
    headers = {"WARC-Target-URI": URL, "Content-Type": "text/html; charset=utf-8", "Honspark-Site": "clinic.example"}
    reading = read_records(
        build_warcinfo("honspark/0.1"), build_response(URL, "<div id=app>"), build_record("conversion", HTML, headers)
    )
    assert [row["body"] for row in reading.rows] == [HTML]


@pytest.mark.parametrize(
    "closing", [b'{"honspark_crawl": 2}', b'{"honspark_crawl": 1, "site": "a"}', b'["honspark_crawl"']
)
def test_a_closing_record_that_cannot_be_understood_is_an_error(read_records, closing):
    reading = read_records(build_record("metadata", closing))
    assert (reading.rows, reading.counts, len(reading.errors)) == ([], {"unreadable": 1}, 1)


def test_our_revisit_is_resolved_in_the_earlier_crawl(tmp_path):
    earlier = write_crawl(tmp_path / "week 1" / "a.warc.gz", "clinic.example", {URL: HTML})
    original = read_archives(earlier).rows[0]
    headers = {
        "WARC-Target-URI": URL,
        "WARC-Date": "2026-02-01T00:00:00Z",
        "Honspark-Site": "clinic.example",
        "WARC-Payload-Digest": compute_digest(HTML),
        "Honspark-Refers-To": f"../week 1/a.warc.gz {original['warc_offset']} {original['warc_length']}",
    }
    later = write_warc(
        tmp_path / "week 2" / "a.warc.gz", [build_record("revisit", b"HTTP/1.1 304 Same\r\n\r\n", headers)]
    )
    assert read_archives(later).rows == [original | {"fetched_at": datetime(2026, 2, 1, tzinfo=UTC)}]
    write_crawl(earlier, "clinic.example", {URL: HTML.replace(b"<p>", b"<P>")})
    crawled_again = read_archives(later)
    assert (crawled_again.rows, "a crawl that is gone" in crawled_again.reasons) == ([], True)
    earlier.unlink()
    assert "a crawl that is gone" in read_archives(later).reasons


def test_another_crawlers_revisit_is_resolved_by_digest(read_records):
    def revisit(url, body):
        return build_record("revisit", b"", {"WARC-Target-URI": url, "WARC-Payload-Digest": compute_digest(body)})

    reading = read_records(
        build_response(URL, HTML), revisit("https://twin.example/", HTML), revisit(f"{URL}x", b"other")
    )
    assert reading.bodies == {URL: HTML, "https://twin.example/": HTML}
    assert reading.counts == {"page": 2, "revisit_elsewhere": 1}


def test_a_policy_pdf_becomes_paragraphs_and_other_pdfs_are_left(read_records):
    line = "We collect your name and your address only in order to answer the questions that you send"
    policy = build_pdf(f"Privacy policy\n{line}\nto us <b>here</b>.")
    reading = read_records(
        *(build_response(URL + name, policy, content_type="application/pdf") for name in ("privacy.pdf", "menu.pdf"))
    )
    (row,) = reading.rows
    assert f"<p>Privacy policy</p>\n<p>{line} to us &lt;b&gt;here&lt;/b&gt;.</p>".encode() in row["body"]
    assert reading.counts == {"page": 1, "not_html": 1}
    assert read_page(row["warc_path"], row["warc_offset"], row["warc_length"]).body == row["body"]


def test_pdfs_end_at_their_limits(read_records, monkeypatch):
    def read_pdf(content):
        return read_records(build_response(f"{URL}privacy.pdf", content, content_type="application/pdf"))

    assert "damaged" in read_pdf(b"%PDF-1.4 and no more").reasons
    assert "no text" in read_pdf(build_pdf("")).reasons
    monkeypatch.setattr(page_decoding, "MAX_PDF_PAGES", 1)
    (row,) = read_pdf(build_pdf("First", "Second")).rows
    assert row["truncated"] and b"First" in row["body"] and b"Second" not in row["body"]
    monkeypatch.setattr(page_decoding, "MAX_PDF_SECONDS", 0.001)
    assert read_pdf(build_pdf("Slow")).counts == {"unreadable": 1}


def test_the_payload_digest_is_independent_of_chunking(read_records):
    bodies = [encode_chunked(HTML), b"%x\r\n%s\r\n0\r\n\r\n" % (len(HTML), HTML)]
    records = [build_response(URL, body, http={"Transfer-Encoding": "chunked"}) for body in bodies]
    rows = read_records(*records, build_response(URL, HTML)).rows
    assert [row["payload_digest"] for row in rows] == [compute_digest(HTML)] * 3
