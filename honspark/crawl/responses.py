"""One HTTP exchange, as it was received and as it is stored."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from honspark.pipeline.extract.decoding import normalize_encoding

Truncation = Literal["length", "time", "disconnect", "unspecified"]
_REDIRECTS = (301, 302, 303, 307, 308)
_START_OF_HTML = re.compile(rb"<(?:!doctype html|html|head|body|title)\b", re.IGNORECASE)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class OriginalRecord:
    """The record of an earlier crawl that holds a body."""

    url: str
    date: str
    digest: str
    path: Path
    offset: int
    length: int
    style_rules: str | None = None


@dataclass
class Response:
    url: str
    started_at: datetime
    request_headers: list[tuple[str, str]]
    status: int
    status_line: str
    headers: Mapping[str, str]  # case-insensitive
    content_type: str
    body: bytes  # decoded; after a 304, the original's
    truncated: Truncation | None
    transferred_bytes: int
    original: OriginalRecord | None = None  # set if the body is the same as in an earlier crawl

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300 or self.original is not None

    @property
    def location(self) -> str | None:
        return self.headers.get("Location") if self.status in _REDIRECTS else None

    @property
    def charset(self) -> str | None:
        match = _CHARSET.search(self.content_type)
        return match and match[1]

    @property
    def is_pdf(self) -> bool:
        return self.body[:64].lstrip().startswith(b"%PDF-")

    @property
    def is_html(self) -> bool:
        """Whether the body is HTML. It is sniffed if the Content-Type is missing or generic."""
        media_type = _parse_media_type(self.content_type)
        if "html" in media_type:
            return not (self.is_pdf or self.body.startswith(b"\x1f\x8b"))
        return may_be_page(media_type) and bool(_START_OF_HTML.search(normalize_encoding(self.body[:1024])[0]))

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.body)


def compute_digest(body: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest()).decode()


def may_be_page(content_type: str) -> bool:
    media_type = _parse_media_type(content_type)
    return media_type in ("", "text/plain") or any(word in media_type for word in ("html", "pdf", "octet", "download"))


def _parse_media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
