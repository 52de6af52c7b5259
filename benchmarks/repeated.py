"""Make a benchmark's input: real pages, repeated under other host names and directories."""

import struct
import zlib
from itertools import count, islice
from pathlib import Path
from urllib.parse import urlsplit

from honspark.pipeline.read import read_pages

PAGES_PER_FILE = 500
_DIGIT_LETTERS = str.maketrans("0123456789", "bcdfghjklm")
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class RepeatedPage:
    """Its body is compressed once, and every copy shares those bytes."""

    def __init__(self, url: str, body: bytes, charset: str | None) -> None:
        self.url = urlsplit(url)
        content_type = f"text/html; charset={charset}" if charset else "text/html"
        self.block = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode() + body + b"\r\n\r\n"
        self.deflated = zlib.compress(self.block, 6, wbits=-15)

    def build_gzip_member(self, copy: int, number: int) -> bytes:
        # The verifier reads the words of the path, so with a directory of its own no copy hits the verifier's cache.
        path = f"/{str(copy).translate(_DIGIT_LETTERS)}{self.url.path}"
        url = self.url._replace(netloc=f"copy{copy}.{self.url.netloc}", path=path).geturl()
        header = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:uuid:00000000-0000-4000-8000-{number:012}>\r\n"
            f"WARC-Date: 2026-01-01T00:00:00Z\r\nWARC-Target-URI: {url}\r\nWARC-Payload-Digest: sha1:{number:032}\r\n"
            f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(self.block) - 4}\r\n\r\n"
        ).encode()
        deflater = zlib.compressobj(6, wbits=-15)
        start = deflater.compress(header) + deflater.flush(zlib.Z_FULL_FLUSH)
        trailer = struct.pack("<II", zlib.crc32(self.block, zlib.crc32(header)), len(header) + len(self.block))
        return _GZIP_HEADER + start + self.deflated + trailer


def write_repeated(archives: list[str], directory: Path, pages: int) -> list[str]:
    """Writes exactly `pages` pages into `directory`, and returns its files."""
    rows = (row for batch in read_pages(archives) for row in batch.to_pylist() if row["url"])
    originals = [RepeatedPage(row["url"], row["body"], row["charset"]) for row in islice(rows, min(pages, 5000))]
    copies = ((copy, page) for copy in count() for page in originals)
    members = (page.build_gzip_member(copy, number) for number, (copy, page) in enumerate(islice(copies, pages)))
    directory.mkdir(parents=True, exist_ok=True)
    files = [directory / f"part-{first:07}.warc.gz" for first in range(0, pages, PAGES_PER_FILE)]
    for path in files:
        with path.open("wb") as file:
            file.writelines(islice(members, PAGES_PER_FILE))
    return [str(path) for path in files]
