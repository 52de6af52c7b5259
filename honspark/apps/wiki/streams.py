"""Streaming decompression of a byte range, and record framing, in constant memory.

A plain file can be split anywhere, and a multistream bzip2 file at any stream. A record belongs to the split in which
it starts, and is read past the end of that split.
"""

import bz2
import lzma
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from isal import igzip, isal_zlib

from honspark.errors import HonsparkError
from honspark.pipeline.read.gzip_members import GZIP_MAGIC

TRUNCATED_FILE_MESSAGE = "the file is cut off. Download it again"
_CHUNK_BYTES = 256 << 10
_MAGIC = {"gzip": GZIP_MAGIC, "bzip2": b"BZh", "xz": b"\xfd7zXZ\0"}
_UNSUPPORTED = {"7z": b"7z\xbc\xaf", "zip": b"PK\x03\x04", "zstd": b"\x28\xb5\x2f\xfd"}
_BZIP2_STREAM = re.compile(rb"BZh[1-9]1AY&SY")
_BZIP2_HEADER_BYTES = 10
_MAX_STREAM_BYTES = 16 << 20  # in a multistream dump, a stream holds 100 pages

Chunks = Iterator[tuple[bytes, bool]]  # decompressed bytes, and whether they lie within the split


def detect_compression(file: IO[bytes]) -> str | None:
    file.seek(0)
    head = file.read(8)
    for name, magic in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise HonsparkError(f"it is packed with {name}. Unpack it, or use bzip2, gzip or xz")
    return next((name for name, magic in _MAGIC.items() if head.startswith(magic)), None)


def can_split(file: IO[bytes], compression: str | None) -> bool:
    return compression is None or (compression == "bzip2" and _find_stream(file, 1, _MAX_STREAM_BYTES) is not None)


def decompress_range(file: IO[bytes], compression: str | None, start: int, end: int) -> Chunks:
    file.seek(start)
    try:
        if compression is None:
            yield from _iter_plain_chunks(file, start, end)
        elif compression == "bzip2":
            yield from _iter_bzip2_chunks(file, start, end)
        else:
            with igzip.open(file) if compression == "gzip" else lzma.open(file) as decompressed:
                while chunk := decompressed.read1(_CHUNK_BYTES):
                    yield chunk, True
    except EOFError as error:
        raise HonsparkError(TRUNCATED_FILE_MESSAGE) from error
    except (OSError, lzma.LZMAError, isal_zlib.error) as error:  # type: ignore[misc]
        raise HonsparkError(f"reading stopped at damaged data ({error}). Download it again") from error


def iter_record_fragments(chunks: Chunks, marker: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield (record number, fragment) for the records that start with `marker`. Data before the first has number 0."""
    number, carry, split_bytes_left = 0, b"", 0  # counted from the start of `carry`
    for chunk, is_within in chain(chunks, [(b"", False)]):
        data = carry + chunk
        split_bytes_left += len(chunk) * is_within
        position = 0
        while (match_start := data.find(marker, position)) >= 0:
            yield number, data[position:match_start]
            if match_start >= split_bytes_left:
                return
            number += 1
            position = match_start + len(marker)
            yield number, marker
        # The last bytes may be the beginning of a marker.
        stop = max(position, len(data) - len(marker) + 1) if chunk else len(data)
        yield number, data[position:stop]
        carry, split_bytes_left = data[stop:], split_bytes_left - stop


def _iter_plain_chunks(file: IO[bytes], position: int, end: int) -> Chunks:
    while chunk := file.read(min(_CHUNK_BYTES, end - position) if position < end else _CHUNK_BYTES):
        yield chunk, position < end
        position += len(chunk)


def _iter_bzip2_chunks(file: IO[bytes], start: int, end: int) -> Chunks:
    position = _find_stream(file, start, end) if start else 0
    if position is None:
        return
    file.seek(position)
    data = b""
    while data := data or file.read(_CHUNK_BYTES):
        decompressor, is_within = bz2.BZ2Decompressor(), position < end
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or file.read(_CHUNK_BYTES)):
                raise EOFError
            position += len(data)
            if chunk := decompressor.decompress(data, _CHUNK_BYTES):
                yield chunk, is_within
            data = b""
        data = decompressor.unused_data
        position -= len(data)


def _find_stream(file: IO[bytes], start: int, end: int) -> int | None:
    file.seek(start)
    window = b""
    while start < end and (chunk := file.read(_CHUNK_BYTES)):
        window += chunk
        if header := _BZIP2_STREAM.search(window):
            return start + header.start() if start + header.start() < end else None
        start += max(len(window) - _BZIP2_HEADER_BYTES, 0)
        window = window[-_BZIP2_HEADER_BYTES:]
    return None
