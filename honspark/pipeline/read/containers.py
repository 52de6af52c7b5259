"""Reads the records of a file in any container format: uncompressed, gzip, or the zip of a WACZ."""

import mmap
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import dropwhile, groupby
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from honspark.errors import HonsparkError
from honspark.pipeline.read.framing import MAX_BLOCK_BYTES, WarcRecord, is_record_start, split_records
from honspark.pipeline.read.gzip_members import GZIP_MAGIC, iter_gzip_records
from honspark.pipeline.read.splits import RecordLocation
from honspark.storage.files import read_ranges

_ZIP_MAGIC = b"PK\x03\x04"
_CHUNK_BYTES = 256 << 10
_HEAD_BYTES = 16 << 10
_MAX_TAIL_BYTES = 16 << 20
_ARCHIVE_IN_ZIP = re.compile(r"(?!__MACOSX/).*\.w?arc(?:\.gz)?", re.IGNORECASE)
_OTHER_COMPRESSIONS = {
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x5d\x2a\x4d\x18": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ": "xz",
    b"BZh": "bzip2",
}


class UnusableFileError(HonsparkError):
    """The file's content is invalid, so a retry cannot succeed."""


class WarcContainer:
    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size
        (self._head,) = read_ranges(file, [(0, min(size, _HEAD_BYTES))])
        for magic, tool in _OTHER_COMPRESSIONS.items():
            if self._head.startswith(magic):
                raise UnusableFileError(f"it is compressed with {tool}. Unpack it with `{tool} -d` first")
        if not size:
            raise UnusableFileError("the file is empty")

    def read_first_record(self) -> WarcRecord | None:
        """Return the first record, truncated to the first `_HEAD_BYTES` of the file."""
        record = next(_iter_buffer_records(self._head), None)
        return record if record and record.headers else None

    def iter_records(self, start: int, end: int) -> Iterator[WarcRecord]:
        if self._head.startswith(_ZIP_MAGIC):
            return self._iter_zip_records(start, end)
        # The second case is a gzip file whose first bytes are corrupt.
        if self._head.startswith(GZIP_MAGIC) or (GZIP_MAGIC in self._head and not is_record_start(self._head)):
            return iter_gzip_records(self._file, start, end, self._size, aligned=start == 0)
        return _iter_plain_records(self._file, start, end, self._size, aligned=start == 0)

    def iter_records_at(self, locations: Iterable[RecordLocation]) -> Iterator[WarcRecord]:
        ordered = sorted(set(locations))
        contiguous = [location for location in ordered if 0 < location.length <= MAX_BLOCK_BYTES]
        contents = read_ranges(self._file, [(offset, offset + length) for offset, length in contiguous])
        for location, content in zip(contiguous, contents, strict=True):
            record = next(_iter_buffer_records(content), None) or WarcRecord({}, b"", 0, corruption="no record is here")
            record.offset, record.length = location
            yield record
        streamed = (location for location in ordered if not 0 < location.length <= MAX_BLOCK_BYTES)
        for offset, group in groupby(streamed, key=lambda location: location.offset):
            yield from self._iter_member_records(offset, {location.length for location in group})

    def _iter_member_records(self, offset: int, lengths: set[int]) -> Iterator[WarcRecord]:
        for record in self.iter_records(offset, offset + 1):
            if record.length in lengths:
                lengths.remove(record.length)
                yield record
            if not lengths:
                return
        yield WarcRecord({}, b"", offset, corruption="no record is here")

    def _iter_zip_records(self, start: int, end: int) -> Iterator[WarcRecord]:
        try:
            with ZipFile(self._file) as zip_file:
                members = [member for member in zip_file.infolist() if _ARCHIVE_IN_ZIP.fullmatch(member.filename)]
                if not members:
                    raise UnusableFileError("this WACZ or zip file holds no WARC file")
                for member in members:
                    if member.compress_type == ZIP_STORED:
                        yield from self._iter_stored_zip_records(member, start, end)
                    elif start <= member.header_offset < end:
                        yield from _iter_compressed_zip_records(zip_file, member)
        except (BadZipFile, EOFError, RuntimeError, ValueError, struct.error, zlib.error) as error:
            raise UnusableFileError(f"this WACZ or zip file is clipped, corrupt or encrypted ({error})") from error

    def _iter_stored_zip_records(self, member: ZipInfo, start: int, end: int) -> Iterator[WarcRecord]:
        """Read an uncompressed zip member in place, which allows splitting it."""
        (header,) = read_ranges(self._file, [(member.header_offset, member.header_offset + 30)])
        first = member.header_offset + len(header) + sum(struct.unpack("<HH", header[26:]))
        stop = first + member.file_size
        if start < stop and first < end:
            (magic,) = read_ranges(self._file, [(first, first + len(GZIP_MAGIC))])
            read = iter_gzip_records if magic == GZIP_MAGIC else _iter_plain_records
            yield from read(self._file, max(start, first), min(end, stop), stop, aligned=start <= first)


def iter_records(path: Path, offset: int = 0) -> Iterator[WarcRecord]:
    """Yield the records of a local WARC, gzipped or not, from the record at byte `offset` on.

    Corrupt bytes yield a record with `corruption` set. Only OSError is raised.
    """
    with path.open("rb") as file:
        if offset < (size := path.stat().st_size):
            yield from _iter_stream_records(file, offset, size)


def read_last_record(path: Path) -> WarcRecord | None:
    """Return the record in the last gzip member of a local WARC, or None if that member is not intact."""
    if not (end := path.stat().st_size):
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = end
        while (start := data.rfind(GZIP_MAGIC, max(0, end - _MAX_TAIL_BYTES), start)) >= 0:
            record = next(iter_gzip_records(file, start, start + 1, end, aligned=False), None)
            if record:
                return record if start + record.length == end and not record.corruption else None
    return None


def has_records(file: IO[bytes]) -> bool:
    """Return whether `file` starts with a WARC or ARC record, gzipped or not."""
    head = file.read(_HEAD_BYTES)
    return (
        any(record.headers for record in _iter_buffer_records(head))
        if head.startswith(GZIP_MAGIC)
        else is_record_start(head)
    )


def _iter_compressed_zip_records(zip_file: ZipFile, member: ZipInfo) -> Iterator[WarcRecord]:
    with zip_file.open(member) as file:
        for number, record in enumerate(_iter_stream_records(file, 0, member.file_size), 1):
            record.offset, record.length = member.header_offset, -number
            yield record


def _iter_buffer_records(data: bytes) -> Iterator[WarcRecord]:
    return _iter_stream_records(BytesIO(data), 0, len(data))


def _iter_stream_records(file: IO[bytes], offset: int, size: int) -> Iterator[WarcRecord]:
    read = iter_gzip_records if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC else _iter_plain_records
    return read(file, offset, size, size, aligned=True)


def _iter_plain_records(file: IO[bytes], start: int, end: int, stop: int, *, aligned: bool) -> Iterator[WarcRecord]:
    """Yield the records from the first valid one at or after `start` up to the first valid one at or after `end`."""
    # One byte earlier, so that a record is only ever found at a true start of a line.
    first = start if aligned else start - 1
    records = split_records(_iter_chunks(file, first, stop), first)
    if not aligned:
        records = dropwhile(lambda record: record.offset < start or record.corruption, records)
    for record in records:
        if record.offset >= end and not record.corruption:
            return
        yield record


def _iter_chunks(file: IO[bytes], offset: int, stop: int) -> Iterator[bytes]:
    while offset < stop:
        file.seek(offset)
        if not (chunk := file.read(min(_CHUNK_BYTES, stop - offset))):
            return
        offset += len(chunk)
        yield chunk
