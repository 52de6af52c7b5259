"""Reads the records of a gzip file, whether it has a member per record, one for all, or members of any size."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import IO, cast

import deflate
import numpy as np
from isal import isal_zlib

from honspark.pipeline.read.framing import Chunk, WarcRecord, is_record_start, split_records, take_whole_record

GZIP_MAGIC = b"\x1f\x8b\x08"
InflateError = cast(type[Exception], isal_zlib.error)  # its stub calls it an instance
_READ_BYTES = 256 << 10
_PROBE_BYTES = 4 << 10
_FEED_BYTES = 32 << 10  # deflate expands about 1,000-fold at most, so this bounds memory
_MAX_WHOLE_MEMBER_BYTES = 8 << 20  # inflated
_PLAIN_HEADER = GZIP_MAGIC + b"\0"  # without optional fields
_HEADER_BYTES = 10
_TRAILER = struct.Struct("<II")
_CORRUPT = "the compressed data is corrupt"
_CLIPPED = "the file is clipped: it ends inside a record"


def iter_gzip_records(file: IO[bytes], start: int, end: int, stop: int, *, aligned: bool) -> Iterator[WarcRecord]:
    """Yield the records of the members that start in [`start`, `end`), reading no byte from `stop` on.

    Unless `aligned`, `start` may lie inside a member, which then belongs to the previous split.
    A record that shares its member has no byte range: its length is -n for the n-th record from the offset.
    """
    window = _FileWindow(file, stop)
    member = _GzipMember(window, start) if aligned else _find_member(window, start, end)
    # Report corruption just past `end` here: the next split cannot tell it from the tail of the last member.
    while member and not (member.offset >= end and member.starts_record):
        # Nearly every member is one intact record. It is yielded before the next one evicts it from the CPU's cache.
        if member.content and (record := take_whole_record(member.content, member.offset, member.end - member.offset)):
            yield record
            member = _GzipMember(window, member.end) if member.end < stop else None
            continue
        sequence, reported = _MemberSequence(member), False
        for number, record in enumerate(split_records(sequence.iter_chunks()), 1):
            record.offset = member.offset
            record.length = sequence.end - member.offset if number == 1 and record.is_last else -number
            if record.is_last and sequence.corruption:
                reported = True
                is_corrupt = sequence.corruption == _CORRUPT or (number == 1 and _has_overrun(record, sequence.current))
                record.corruption = _CORRUPT if is_corrupt else sequence.corruption
                if is_corrupt:
                    record.headers, record.block = {}, b""
            yield record
        if sequence.corruption and not reported:
            yield WarcRecord({}, b"", member.offset, corruption=sequence.corruption)
        member = _find_member(window, sequence.current.offset + 1, end) if sequence.corruption else sequence.next_member


class _FileWindow:
    def __init__(self, file: IO[bytes], stop: int) -> None:
        self._file = file
        self._offset = 0
        self._buffer = memoryview(np.empty(min(2 * _READ_BYTES, stop), np.uint8))
        self._data = self._buffer[:0]
        self._magic_offsets: list[int] = []
        self.stop = stop

    def read_at(self, offset: int, size: int) -> memoryview:
        """Return at most `size` bytes from `offset`. The next call may overwrite them."""
        size = min(size, self.stop - offset)
        index = offset - self._offset
        if not 0 <= index <= len(self._data) - size:
            retained = self._data[index:] if index >= 0 else b""
            self._buffer[: len(retained)] = retained
            self._file.seek(offset + len(retained))
            free = self._buffer[len(retained) : min(len(retained) + _READ_BYTES, self.stop - offset)]
            self._data = self._buffer[: len(retained) + self._file.readinto(free)]  # type: ignore[attr-defined]
            self._offset, index = offset, 0
            self._magic_offsets = [offset + start for start in _find_magic_offsets(self._data)]
        return self._data[index : index + size]

    def read_to_next_magic(self, offset: int) -> memoryview:
        """Return the bytes from `offset` to the next GZIP_MAGIC or to `stop`, or none if that is too far away."""
        for size in (1, _READ_BYTES):
            self.read_at(offset, size)
            index = bisect_right(self._magic_offsets, offset)
            if index < len(self._magic_offsets):
                return self._data[offset - self._offset : self._magic_offsets[index] - self._offset]
            if self._offset + len(self._data) == self.stop:
                return self._data[offset - self._offset :]
        return self._data[:0]


def _find_magic_offsets(data: memoryview) -> list[int]:
    """Search a mask of the first two bytes of GZIP_MAGIC, which is faster than `bytes.find` on `data`."""
    array = np.frombuffer(data, np.uint8)
    mask = array[:-2] == GZIP_MAGIC[0]
    mask &= array[1:-1] == GZIP_MAGIC[1]
    find_pair, offsets, offset = mask.tobytes().find, [], -1
    while (offset := find_pair(1, offset + 1)) >= 0:
        if data[offset + 2] == GZIP_MAGIC[2]:
            offsets.append(offset)
    return offsets


def _inflate_whole_member(data: memoryview) -> bytearray | None:
    """Return the content of `data` if it is exactly one intact member with a plain header, else None.

    libdeflate is a fifth faster than ISA-L, but it cannot stream, and does not say where the member ended.
    """
    if len(data) <= _HEADER_BYTES + _TRAILER.size or data[: len(_PLAIN_HEADER)] != _PLAIN_HEADER:
        return None
    checksum, size = _TRAILER.unpack(data[-_TRAILER.size :])
    if not 0 < size <= _MAX_WHOLE_MEMBER_BYTES:
        return None
    try:
        content = deflate.deflate_decompress(data[_HEADER_BYTES : -_TRAILER.size], size)
    except deflate.DeflateError:
        return None
    return content if len(content) == size and deflate.crc32(content) == checksum else None


class _GzipMember:
    def __init__(self, window: _FileWindow, offset: int) -> None:
        self.window = window
        self.offset = self.end = offset
        self.corruption: str | None = None
        data = window.read_to_next_magic(offset)
        self.content = _inflate_whole_member(data)  # None if the member must be streamed
        if self.content is None:
            self._inflater = isal_zlib.decompressobj(wbits=31)
        else:
            self.end += len(data)
        self._first = self.content or self._inflate(_PROBE_BYTES)

    @property
    def starts_record(self) -> bool:
        return is_record_start(self._first)

    def iter_chunks(self) -> Iterator[Chunk]:
        yield self._first
        while not (self.content or self._inflater.eof or self.corruption):
            yield self._inflate(_FEED_BYTES)

    def _inflate(self, size: int) -> bytes:
        data = self.window.read_at(self.end, size)
        if not data:
            self.corruption = _CLIPPED
            return b""
        try:
            inflated = self._inflater.decompress(data)
        except InflateError:
            self.corruption = _CORRUPT
            return b""
        self.end += len(data) - len(self._inflater.unused_data)
        return inflated


class _MemberSequence:
    """A member, and the subsequent members that continue its last record."""

    def __init__(self, member: _GzipMember) -> None:
        self.current = member
        self.next_member: _GzipMember | None = None
        self.end = member.offset
        self.corruption: str | None = None

    def iter_chunks(self) -> Iterator[Chunk]:
        while True:
            yield from self.current.iter_chunks()
            self.end, self.corruption = self.current.end, self.current.corruption
            if not (continuation := self._read_continuation()):
                return
            self.current, self.next_member = continuation, None

    def _read_continuation(self) -> _GzipMember | None:
        """Set `next_member`, and return it if it continues the last record of `current`."""
        if self.current.corruption or self.current.end >= self.current.window.stop:
            return None
        member = self.next_member = _GzipMember(self.current.window, self.current.end)
        return None if member.starts_record or member.corruption else member


def _has_overrun(record: WarcRecord, member: _GzipMember) -> bool:
    """Return whether `member` reached the end of the file because its end-of-block code is corrupt.

    The inflater then yields excess bytes, or consumes later members. A clipped file has neither.
    """
    has_excess_bytes = record.corruption is not None and bool(record.headers) and not record.is_truncated
    return has_excess_bytes or _find_member(member.window, member.offset + 1, member.window.stop) is not None


def _find_member(window: _FileWindow, offset: int, end: int) -> _GzipMember | None:
    while offset < end and len(data := bytes(window.read_at(offset, _FEED_BYTES))) >= len(GZIP_MAGIC):
        index = data.find(GZIP_MAGIC)
        if index < 0:
            offset += len(data) - len(GZIP_MAGIC) + 1
        elif (member := _GzipMember(window, offset + index)).starts_record:
            return member
        else:
            offset += index + 1
    return None
