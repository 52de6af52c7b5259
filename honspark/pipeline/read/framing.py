"""Splits a stream of uncompressed bytes into WARC and ARC records, and resynchronizes after corrupt bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_BLOCK_BYTES = 24 << 20
_MAX_HEADER_BYTES = 64 << 10
_LOOKAHEAD = 4096
_NOT_AN_ARCHIVE_HINT = "If this is a list of archives, end its name in .paths; a list of sites is for `honspark crawl`"

_WARC_START = rb"WARC/[01]\.\d\d?\r{0,2}\n(?=[A-Za-z-]+:)"
_ARC_START = rb"(?<![^\n])([a-z]{2,10}:[^\n]{1,4000}?) [\w.:-]{1,45} (\d{12,18}|null) ([^\n]{0,200}?) (\d{1,15})\r?\n"
_START = re.compile(_WARC_START + b"|" + _ARC_START)
_START_AFTER_BLANKS = re.compile(rb"[\r\n]*(?:" + _START.pattern + b")")
_BLANKS = re.compile(rb"[\r\n]*")
_RECORD_END = b"\r\n\r\n"
_HEADER_END = re.compile(rb"\n\r{0,2}\n")

type Chunk = bytes | bytearray


@dataclass(slots=True)
class WarcRecord:
    """`headers` has lower-case names. A record without headers stands for bytes that could not be read."""

    headers: dict[str, str]
    block: Chunk
    offset: int
    length: int = 0
    is_truncated: bool = False  # `block` is only the start of what was captured
    corruption: str | None = None
    is_last: bool = False


def is_record_start(data: Chunk) -> bool:
    return _START_AFTER_BLANKS.match(data) is not None


def split_records(chunks: Iterator[Chunk], offset: int = 0) -> Iterator[WarcRecord]:
    """Yield the records in `chunks`. `offset` is the file position of the first chunk."""
    stream = _BufferedStream(chunks, offset)
    has_more = stream.skip_blanks()
    while has_more:
        record = _read_record(stream)
        has_more = stream.skip_blanks()
        record.length, record.is_last = stream.position - record.offset, not has_more
        yield record


def take_whole_record(data: bytearray, offset: int, length: int) -> WarcRecord | None:
    """Return the record if `data` is exactly one intact WARC record. `data` then becomes its block, without a copy."""
    start, end = _START.match(data), _HEADER_END.search(data, 0, _MAX_HEADER_BYTES)
    if not start or start[1] or not end:  # the group matches in an ARC record
        return None
    block_start, headers = end.end(), _parse_headers(data[: end.start()])
    size = _parse_content_length(headers)
    if size is None or data[block_start + size :] != _RECORD_END:
        return None
    del data[block_start + size :], data[:block_start]
    return WarcRecord(headers, data, offset, length, is_last=True)


class _BufferedStream:
    def __init__(self, chunks: Iterator[Chunk], offset: int) -> None:
        self._chunks = chunks
        self._buffer_end = offset
        self._unread_bytes = 0
        self.buffer: Chunk = b""
        self.index = 0

    @property
    def position(self) -> int:
        return self._buffer_end - len(self.buffer) + self.index

    def look_ahead(self, size: int = _LOOKAHEAD) -> int:
        """Buffer at least `size` bytes if the stream has them, and return the number of buffered bytes."""
        while len(self.buffer) - self.index < size and (chunk := next(self._chunks, None)) is not None:
            self.buffer, self.index = self.buffer[self.index :] + chunk if self.buffer else chunk, 0
            self._buffer_end += len(chunk)
        return len(self.buffer) - self.index

    def skip_blanks(self) -> bool:
        """Skip line breaks, and return whether any byte follows them."""
        while (buffered := self.look_ahead()) and self.buffer[self.index] in b"\r\n":
            self.index = _BLANKS.match(self.buffer, self.index).end()  # type: ignore[union-attr]
        return buffered > 0

    def read(self, size: int) -> bytes:
        parts = []
        while size and self.look_ahead(1):
            parts.append(memoryview(self.buffer)[self.index : self.index + size])
            self.index += len(parts[-1])
            size -= len(parts[-1])
        return b"".join(parts)

    def skip(self, size: int) -> None:
        while size and (buffered := self.look_ahead(1)):
            self.index += min(size, buffered)
            size -= min(size, buffered)

    @property
    def can_unread(self) -> bool:
        """A file in which every record claims all the rest would otherwise take quadratic time."""
        return self._unread_bytes <= 4 * MAX_BLOCK_BYTES + self.position

    def unread(self, data: Chunk) -> None:
        self._unread_bytes += len(data)
        self.buffer, self.index = data + self.buffer[self.index :], 0

    def is_at_record_boundary(self) -> bool:
        self.look_ahead()
        return bool(_BLANKS.fullmatch(self.buffer, self.index) or _START_AFTER_BLANKS.match(self.buffer, self.index))

    def read_to_record(self, max_bytes: int) -> bytes:
        """Advance to the next record, and return at most `max_bytes` of the skipped bytes."""
        skipped = bytearray()
        while buffered := self.look_ahead(2 * _LOOKAHEAD):
            match = _START.search(self.buffer, self.index)
            # A record's first line may straddle the end of the buffer.
            overlap = _LOOKAHEAD if buffered >= 2 * _LOOKAHEAD else 0
            data = self.read(match.start() - self.index if match else buffered - overlap)
            skipped += data[: max_bytes - len(skipped)]
            if match:
                break
        return bytes(skipped)


def _read_record(stream: _BufferedStream) -> WarcRecord:
    offset = stream.position
    headers = _read_headers(stream)
    if (size := _parse_content_length(headers)) is None:
        stream.read_to_record(max_bytes=0)
        reason = f"{stream.position - offset:,} bytes are not a WARC or ARC record"
        is_whole_file = not offset and not stream.look_ahead()
        return WarcRecord({}, b"", offset, corruption=f"{reason}. {_NOT_AN_ARCHIVE_HINT}" if is_whole_file else reason)

    block_start = stream.position
    record = WarcRecord(headers, stream.read(min(size, MAX_BLOCK_BYTES)), offset)
    record.is_truncated = size > len(record.block) == MAX_BLOCK_BYTES
    stream.skip(size - len(record.block))
    missing_bytes = size - (stream.position - block_start)
    if missing_bytes or not stream.is_at_record_boundary():
        _repair_record_length(record, stream, missing_bytes)
    return record


def _parse_content_length(headers: dict[str, str]) -> int | None:
    declared = headers.get("content-length", "")
    return int(declared) if declared.isascii() and declared.isdigit() and len(declared) < 19 else None


def _repair_record_length(record: WarcRecord, stream: _BufferedStream, missing_bytes: int) -> None:
    """End a record whose Content-Length is wrong at the start of the next record."""
    record.corruption = "the record's stated length is wrong"
    next_start = _START.search(record.block + stream.buffer[stream.index : stream.index + 32])
    if next_start and not record.is_truncated and stream.can_unread:
        stream.unread(record.block[next_start.start() :])
        record.block = record.block[: next_start.start()]
    if missing_bytes and not stream.look_ahead():
        record.is_truncated = True
        record.corruption = f"the record is clipped: its last {missing_bytes:,} bytes are missing"
    rest = stream.read_to_record(max_bytes=MAX_BLOCK_BYTES - len(record.block))
    record.block = (record.block + rest).removesuffix(_RECORD_END)


def _read_headers(stream: _BufferedStream) -> dict[str, str]:
    """Return the headers, or {} if there are none. Consume at least one byte, so that resynchronization advances."""
    start = _START.match(stream.buffer, stream.index)
    if start and start[1]:
        stream.index = start.end()
        return _build_arc_headers(*(group.decode(errors="replace") for group in start.groups()))
    end = start and _HEADER_END.search(stream.buffer, stream.index, stream.index + _MAX_HEADER_BYTES)
    if start and not end:
        stream.look_ahead(_MAX_HEADER_BYTES)
        end = _HEADER_END.search(stream.buffer, stream.index, stream.index + _MAX_HEADER_BYTES)
    if not end:
        stream.index += 1
        return {}
    head, stream.index = stream.buffer[stream.index : end.start()], end.end()
    return _parse_headers(head)


def _parse_headers(head: Chunk) -> dict[str, str]:
    headers = {}
    for line in head.decode(errors="replace").split("\n")[1:]:
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return headers


def _build_arc_headers(url: str, date: str, content_type: str, length: str) -> dict[str, str]:
    return {
        "warc-type": "warcinfo" if url.startswith("filedesc:") else "response",
        "warc-target-uri": url,
        "warc-date": f"{date[:8]}T{date[8:14]}",
        "content-type": content_type,
        "content-length": length,
    }
