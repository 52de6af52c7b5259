"""Parses a stored HTTP response, and decodes its transfer and content encodings."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass, field
from functools import lru_cache

import brotli
import pyarrow as pa
from isal import isal_zlib

from honspark.pipeline.extract.decoding import get_marked_encoding, normalize_encoding
from honspark.pipeline.read.framing import Chunk
from honspark.pipeline.read.gzip_members import GZIP_MAGIC, InflateError

MAX_HTML_BYTES = 8 << 20

_STATUS = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})", re.IGNORECASE)
_HEAD_END = re.compile(rb"\n\r*\n")
_FIELDS = re.compile(r"\n(content-(?:type|encoding|length|range)|transfer-encoding) *:([^\r\n]*)")
_CHARSET = re.compile(r"charset *= *[\"']?([\w.:-]{1,40})")
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\n]{0,200})?\r?\n")
_TEXT = re.compile(rb"%PDF|[^\x00-\x08\x0e-\x1f]{0,200}\Z|[^\x00-\x08\x0e-\x1f]{200}")


class UnreadablePageError(Exception):
    """A page cannot be decoded. The message is the reason."""


@dataclass(slots=True)
class HttpPayload:
    status: int
    content_type: str
    block: Chunk
    start: int = 0
    encodings: str = ""  # in the order in which they were applied
    is_truncated: bool = False  # the headers declare more bytes than are stored
    media_type: str = field(init=False)

    def __post_init__(self) -> None:
        self.media_type = self.content_type.partition(";")[0].partition(",")[0].strip()

    @property
    def charset(self) -> str | None:
        match = _CHARSET.search(self.content_type)
        return match[1] if match else None

    @property
    def raw_body(self) -> bytes:
        """The body as stored, with its transfer and content encodings."""
        return bytes(memoryview(self.block)[self.start :])

    @property
    def is_chunked(self) -> bool:
        return "chunked" in self.encodings

    def decode_transfer_encoding(self) -> bytes:
        """Return the body without chunk framing, but still with its content encoding: the payload, in WARC's terms."""
        return _join_chunks(self.raw_body)[0] if self.is_chunked else self.raw_body

    def get_header(self, name: str) -> str | None:
        """Return the value of the first HTTP header called `name`, in its original case."""
        match = re.search(rf"\n{re.escape(name)} *:([^\r\n]*)".encode(), self.block[: self.start], re.IGNORECASE)
        return match[1].strip().decode("latin-1") if match else None

    def decode_ascii_compatible(self, limit: int) -> bytes | memoryview:
        """Return the body as `decode` does but never in UTF-16, and without a copy if it is stored that way."""
        prefix = bytes(self.block[self.start : self.start + 4])
        if self.encodings.strip() or "utf-16" in self.content_type or _is_encoded_prefix(prefix):
            return normalize_encoding(self.decode(limit)[0])[0]
        return memoryview(self.block)[self.start : self.start + limit]

    def decode(self, limit: int) -> tuple[bytes, bool]:
        """Return at most `limit` bytes of the decoded body, and whether the body is complete."""
        body, is_complete = self.raw_body, not self.is_truncated
        for encoding in reversed(self.encodings.replace(",", " ").split()[-4:]):
            if encoding == "chunked":
                body, is_layer_complete = _join_chunks(body)
            elif encoding in _DECODERS:
                body, is_layer_complete = _decompress(body, encoding, limit)
            else:
                continue
            is_complete &= is_layer_complete
        if body.startswith(GZIP_MAGIC):  # compressed once more than the headers say
            body, is_layer_complete = _decompress(body, "gzip", limit)
            is_complete &= is_layer_complete
        if "utf-16" in self.content_type and not get_marked_encoding(body):
            # Later stages detect UTF-16 by its byte order mark.
            body = (BOM_UTF16_BE if self.charset == "utf-16be" else BOM_UTF16_LE) + body
        return body[:limit], is_complete and len(body) <= limit


def parse_response(block: Chunk, stored_type: str) -> HttpPayload:
    """Parse `block`. Without a status line it is a body of type `stored_type`, as in `resource` records."""
    start = 0
    while status := _STATUS.match(block, start):
        end = _HEAD_END.search(block, status.end())
        head_end, start = end.span() if end else (len(block), len(block))
        if not status[1].startswith(b"1"):
            fields = dict(_FIELDS.findall(block[status.end() : head_end].decode("latin-1").lower()))
            encodings = f"{fields.get('content-encoding', '')} {fields.get('transfer-encoding', '')}"
            is_truncated = len(block) - start < _get_content_length(fields)
            return HttpPayload(int(status[1]), fields.get("content-type", ""), block, start, encodings, is_truncated)
    return HttpPayload(200, "" if stored_type.startswith("application/http") else stored_type.lower(), block, start)


@lru_cache(maxsize=256)
def _is_encoded_prefix(prefix: bytes) -> bool:
    return prefix.startswith(GZIP_MAGIC) or get_marked_encoding(prefix) is not None


def _get_content_length(fields: dict[str, str]) -> int:
    size = (fields.get("content-range", "").partition("/")[2] or fields.get("content-length", "")).strip()
    return int(size) if size.isdecimal() and len(size) < 19 else 0


def _join_chunks(body: bytes) -> tuple[bytes, bool]:
    """Decode chunked `body`. Return it unchanged if the crawler decoded it and kept the header."""
    joined, position = bytearray(), 0
    while chunk := _CHUNK_SIZE.match(body, position):
        if not (size := int(chunk[1], 16)):
            return bytes(joined), True
        position = chunk.end() + size
        joined += body[chunk.end() : position]
    return (bytes(joined) + body[position:], False) if position else (body, True)


def _decompress(body: bytes, encoding: str, limit: int) -> tuple[bytes, bool]:
    if _TEXT.match(body):  # stored decoded, under the original header
        return body, True
    try:
        return _DECODERS[encoding](body, limit + 1)
    except (InflateError, brotli.error, OSError) as error:
        raise UnreadablePageError(f"its body is not the {encoding} that its header states") from error


def _decompress_deflate(body: bytes, limit: int) -> tuple[bytes, bool]:
    """Servers say `deflate` both with and without zlib's header, and confuse it with gzip."""
    window_bits = 31 if body.startswith(GZIP_MAGIC) else 15 if body[0] & 0x0F == 8 else -15
    inflater = isal_zlib.decompressobj(wbits=window_bits)
    return inflater.decompress(body, limit), inflater.eof


def _decompress_brotli(body: bytes, limit: int) -> tuple[bytes, bool]:
    decoder = brotli.Decompressor()
    return decoder.process(body, output_buffer_limit=limit), decoder.is_finished()


def _decompress_zstd(body: bytes, limit: int) -> tuple[bytes, bool]:
    return pa.CompressedInputStream(pa.BufferReader(body), "zstd").read(limit), True


_DECODERS = {
    "gzip": _decompress_deflate,
    "x-gzip": _decompress_deflate,
    "deflate": _decompress_deflate,
    "br": _decompress_brotli,
    "zstd": _decompress_zstd,
}
