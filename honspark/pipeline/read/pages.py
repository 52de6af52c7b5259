"""Classifies records, and decodes those that are pages."""

import re
import subprocess
import sys
from base64 import b32encode
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from hashlib import sha1
from pathlib import Path

from honspark.core.verdicts import Coverage
from honspark.pipeline.extract.decoding import normalize_encoding
from honspark.pipeline.read.framing import WarcRecord
from honspark.pipeline.read.payload import MAX_HTML_BYTES, HttpPayload, UnreadablePageError, parse_response

_STYLE_RULES_HEADER = "honspark-style-rules"  # the rules of a page's linked style sheets
_LINKED_RULES_TYPE = b"text/x-linked-css"  # as `extract.visibility` expects; importing that would load Numba
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_GENERIC_MEDIA_TYPES = ("", "no-type", "unk", "application/octet-stream")
_HTML_START = re.compile(rb"<!doctype html|<html|<head|<body|<title", re.IGNORECASE)
MAX_PDF_BYTES = 20 << 20
MAX_PDF_PAGES = 100
MAX_PDF_SECONDS = 20
_PDF_WORKER = Path(__file__).with_name("pdf_worker.py")


class RecordOutcome(StrEnum):
    """The category under which a record is counted."""

    PAGE = "page"
    NOT_HTML = "not_html"
    ERROR_STATUS = "error_status"
    REDIRECT = "redirect"
    REVISIT_ELSEWHERE = "revisit_elsewhere"  # says only that a page in another file has not changed
    OTHER_RECORD = "other_record"  # requests, metadata, DNS look-ups, robots.txt
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class StoredPage:
    url: str
    body: bytes
    charset: str | None
    truncated: bool


@dataclass(slots=True)
class Capture:
    """A page that is not decoded yet. For a revisit, `path`, `record` and `payload` are the original's."""

    site: str
    url: str
    fetched_at: datetime | None
    coverage: Coverage
    path: str
    record: WarcRecord
    payload: HttpPayload

    @property
    def digest(self) -> str:
        return compute_payload_digest(self.record, self.payload)


def compute_payload_digest(record: WarcRecord, payload: HttpPayload) -> str:
    """Return a digest of the page in `record` that is independent of its chunking, and covers its linked styles.

    Some crawlers include the chunk sizes in `WARC-Payload-Digest`, so it is used only for a body without them.
    """
    style_rules = record.headers.get(_STYLE_RULES_HEADER, "")
    if (digest := record.headers.get("warc-payload-digest")) and not (style_rules or payload.is_chunked):
        return digest
    content = payload.decode_transfer_encoding() + style_rules.encode()
    return "sha1:" + b32encode(sha1(content, usedforsecurity=False).digest()).decode()


def get_record_url(record: WarcRecord) -> str:
    return record.headers.get("warc-target-uri", "").strip("<>").replace(" ", "%20")


def get_record_date(record: WarcRecord) -> datetime | None:
    try:
        date = datetime.fromisoformat(record.headers.get("warc-date", ""))
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def parse_payload(record: WarcRecord) -> HttpPayload:
    return parse_response(record.block, record.headers.get("content-type", ""))


def is_html(payload: HttpPayload) -> bool:
    if payload.media_type in _GENERIC_MEDIA_TYPES:
        prefix, _ = normalize_encoding(bytes(payload.block[payload.start : payload.start + 1024]))
        return _HTML_START.search(prefix) is not None
    return payload.media_type in _HTML_TYPES


def is_pdf(payload: HttpPayload) -> bool:
    return payload.media_type.endswith("pdf") or payload.block.startswith(b"%PDF-", payload.start)


def decode_page(url: str, record: WarcRecord, payload: HttpPayload) -> StoredPage:
    """Return the HTML of `payload`, converting a PDF. Raise UnreadablePageError if it cannot be decoded."""
    is_truncated = record.is_truncated or "warc-truncated" in record.headers or "warc-segment-number" in record.headers
    if not is_pdf(payload):
        body, is_complete = payload.decode(MAX_HTML_BYTES)
        charset = payload.charset
        if style_rules := record.headers.get(_STYLE_RULES_HEADER):
            body, charset = normalize_encoding(body, charset)
            body += b'<style type="%s">%s</style>' % (_LINKED_RULES_TYPE, style_rules.encode())
        return StoredPage(url, body, charset, is_truncated or not is_complete)
    pdf, is_complete = payload.decode(MAX_PDF_BYTES)
    if is_truncated or not is_complete:
        raise UnreadablePageError(f"the PDF is cut short, or larger than {MAX_PDF_BYTES >> 20} MB")
    body, is_complete = convert_pdf_to_html(pdf)
    return StoredPage(url, body[:MAX_HTML_BYTES], "utf-8", not is_complete or len(body) > MAX_HTML_BYTES)


def convert_pdf_to_html(pdf: bytes) -> tuple[bytes, bool]:
    """Return the HTML, and whether it includes every page of `pdf`. A subprocess converts it and may crash."""
    command = [sys.executable, "-P", str(_PDF_WORKER), str(MAX_PDF_PAGES)]
    try:
        process = subprocess.run(command, input=pdf, capture_output=True, timeout=MAX_PDF_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise UnreadablePageError(f"the PDF takes more than {MAX_PDF_SECONDS} seconds to read") from error
    if process.returncode:
        raise UnreadablePageError("the PDF is damaged, needs a password or takes too much memory")
    page_count, _, html = process.stdout.partition(b"\n")
    if b"<p>" not in html:
        raise UnreadablePageError("the PDF holds no text, only images")
    return html, int(page_count) <= MAX_PDF_PAGES
