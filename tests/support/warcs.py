"""Writes small WARC files, byte for byte as a test wants them."""

import gzip
import json
import uuid
from base64 import b32encode
from collections.abc import Mapping
from hashlib import sha1
from pathlib import Path

DATE = "2026-01-01T00:00:00Z"


def build_record(kind, block=b"", headers=None):
    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<urn:uuid:{uuid.UUID(bytes=sha1(block + repr(headers).encode()).digest()[:16])}>",
        "WARC-Date": DATE,
        "Content-Length": len(block),
    } | (headers or {})
    return b"WARC/1.1\r\n" + _format_header_lines(fields) + b"\r\n" + block + b"\r\n\r\n"


def build_warcinfo(software="test", **fields):
    return build_record(
        "warcinfo", _format_header_lines({"software": software} | fields), {"Content-Type": "application/warc-fields"}
    )


def build_response(url, body, *, status=200, content_type="text/html; charset=utf-8", date=DATE, http=None, warc=None):
    body = body.encode() if isinstance(body, str) else body
    fields = ({"Content-Type": content_type} if content_type else {}) | (http or {})
    headers = {
        "WARC-Target-URI": url,
        "WARC-Date": date,
        "WARC-Payload-Digest": compute_digest(body),
        "Content-Type": "application/http; msgtype=response",
    }
    return build_record(
        "response",
        b"HTTP/1.1 %d Status\r\n%s\r\n%s" % (status, _format_header_lines(fields), body),
        headers | (warc or {}),
    )


def compute_digest(body):
    return "sha1:" + b32encode(sha1(body).digest()).decode()


def write_warc(path, pages, *, date=DATE):
    """`pages` is {url: html} or a list of records. A name that ends in .gz gets a gzip member per record."""
    path = Path(path)
    if isinstance(pages, Mapping):
        pages = [build_warcinfo(), *(build_response(url, body, date=date) for url, body in pages.items())]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(gzip.compress(part, 6, mtime=0) if path.suffix == ".gz" else part for part in pages)
    return path


def write_crawl(path, site, pages, *, coverage="complete", reason="", errors=(), date=DATE):
    """As our crawler writes it. `errors` holds {"url": ..., "reason": ...}."""
    closing = {
        "honspark_crawl": 1,
        "site": site,
        "seed": f"https://{site}/",
        "coverage": coverage,
        "reason": reason,
        "errors": list(errors),
    }
    headers = {"WARC-Target-URI": closing["seed"], "WARC-Date": date, "Content-Type": "application/json"}
    return write_warc(
        path,
        [
            build_warcinfo("honspark/0.1.0"),
            *(build_response(url, body, date=date, warc={"Honspark-Site": site}) for url, body in pages.items()),
            build_record("metadata", json.dumps(closing).encode(), headers),
        ],
    )


def _format_header_lines(fields):
    return "".join(f"{name}: {value}\r\n" for name, value in fields.items()).encode()


def build_pdf(*pages):
    """A PDF with one page for each text."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for text in pages:
        drawing = "BT /F 9 Tf 12 TL 40 760 Td " + " ".join(f"({line}) Tj T*" for line in text.splitlines()) + " ET"
        page = "/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >>"
        objects += [
            f"<< {page} /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()
