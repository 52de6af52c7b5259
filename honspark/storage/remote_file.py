"""A seekable file over HTTP or S3 range requests, which retries and resumes at the byte where a transfer broke."""

import io
import re
from collections.abc import Buffer, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import batched, chain

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from honspark.errors import HonsparkError
from honspark.storage.sources import RetryPolicy, Source
from honspark.storage.throttle import wait_for_request_slot
from honspark.storage.transports import (
    MAX_CONNECTIONS,
    RetryableError,
    call_with_retries,
    close_response,
    create_connection_error,
    get_http_range,
)

type ByteRange = tuple[int, int]  # [start, end)

_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-\d+|\*)/(\d+)")
_MAX_GROUP_BYTES = 2 << 20
_FREE_GAP_BYTES = 4 << 10  # the request and metadata records between two pages
_MAX_SKIP_BYTES = 1 << 20


def probe_source(path: str, retry_policy: RetryPolicy) -> Source:
    """Get the size and version of `path` with a one-byte GET, since many servers and signed URLs refuse HEAD."""
    response = call_with_retries(partial(_get_range, path, 0, 1, retry_policy), path, retry_policy)
    if response.status == 206:
        with suppress(HTTPError, OSError):
            response.read1(1, decode_content=False)  # frees the connection for the next request
    close_response(response)
    _, size, version = _parse_range_response(response)
    return Source(path, size, version, seekable=response.status != 200, retry_policy=retry_policy)


def list_s3_sources(prefix: str, retry_policy: RetryPolicy) -> Iterator[Source]:
    """Yield the objects whose s3:// URL starts with `prefix`."""
    from honspark.storage.s3 import iter_listing_pages

    for page in iter_listing_pages(prefix, retry_policy):
        for item in page.get("Contents", ()):
            yield Source(f"s3://{page['Name']}/{item['Key']}", item["Size"], item["ETag"], retry_policy=retry_policy)


class RemoteFile(io.RawIOBase):
    """Reads `source`. Each request extends to at least the offset `until`, so that sequential reads share it."""

    def __init__(self, source: Source, until: int = 0) -> None:
        self._source, self._until = source, until
        self._response: BaseHTTPResponse | None = None
        self._position = self._response_position = self._response_end = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._source.size)[whence])
        return self._position

    def close(self) -> None:
        self._close_response()
        super().close()

    def read(self, size: int | None = -1) -> bytes:
        end = self._source.size if size is None or size < 0 else min(self._position + size, self._source.size)
        chunks, read_chunk = [], partial(self._read_chunk, end)
        while self._position < end:  # the retry count restarts after each successful read
            chunks.append(call_with_retries(read_chunk, self._source.path, self._source.retry_policy))
            self._position += len(chunks[-1])
        return b"".join(chunks)

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def read_ranges(self, ranges: Sequence[ByteRange]) -> Iterator[bytes]:
        """Yield the bytes of ascending `ranges`. Adjacent ranges share a request, and requests run concurrently."""
        groups = _coalesce_ranges(ranges)
        if not self._source.seekable:
            yield from chain.from_iterable(map(self._read_group, groups))
            return
        with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
            for batch in batched(groups, MAX_CONNECTIONS, strict=False):
                yield from chain.from_iterable(pool.map(self._fetch_group, batch))

    def _fetch_group(self, group: list[ByteRange]) -> list[bytes]:
        with RemoteFile(self._source) as file:
            return file._read_group(group)

    def _read_group(self, group: list[ByteRange]) -> list[bytes]:
        offset = self.seek(group[0][0])
        data = self.read(max(end for _, end in group) - offset)
        return [data[start - offset : end - offset] for start, end in group]

    def _read_chunk(self, end: int) -> bytes:
        max_skip = _MAX_SKIP_BYTES if self._source.seekable else self._source.size
        skip = self._position - self._response_position
        if not (self._response and 0 <= skip < max_skip and self._position < self._response_end):
            self._send_request(end)
        while self._response_position < self._position:
            self._read_response(min(self._position - self._response_position, _MAX_SKIP_BYTES))
        return self._read_response(end - self._position)

    def _send_request(self, min_end: int) -> None:
        self._close_response()
        # A record may extend past `until`, and a file compressed as a whole far past it: double the overrun each time.
        overrun = self._position - self._until if self._until else 0
        end = min(max(min_end, self._until, self._position + overrun), self._source.size)
        self._response = _get_range(self._source.path, self._position, end, self._source.retry_policy)
        self._response_position, size, version = _parse_range_response(self._response)
        self._response_end = end if self._response.status == 206 else size
        if (size, version) != (self._source.size, self._source.version):
            raise HonsparkError("the file changed on the server while it was being read")
        if self._response_position > self._position:
            raise HonsparkError("the server sends other bytes than those requested")

    def _read_response(self, size: int) -> bytes:
        try:
            data = self._response.read1(size, decode_content=False) if self._response else b""
        except (HTTPError, OSError) as error:
            self._close_response()
            raise create_connection_error(error) from error
        if not data:
            self._close_response()
            raise RetryableError("the connection ends early")
        self._response_position += len(data)
        return data

    def _close_response(self) -> None:
        if self._response:
            close_response(self._response)
        self._response = None


def _get_range(path: str, start: int, end: int, retry_policy: RetryPolicy) -> BaseHTTPResponse:
    wait_for_request_slot(path, retry_policy)
    byte_range = f"bytes={start}-{end - 1}"
    if not path.lower().startswith("s3:"):
        return get_http_range(path, byte_range)
    from honspark.storage.s3 import get_s3_range

    return get_s3_range(path, byte_range)


def _parse_range_response(response: BaseHTTPResponse) -> tuple[int, int, str]:
    """Return the offset of the body in the file, the file's size and its version."""
    version = response.headers.get("etag") or response.headers.get("last-modified", "")
    if response.status != 200 and (match := _CONTENT_RANGE.match(response.headers.get("content-range", ""))):
        return int(match[1] or 0), int(match[2]), version
    if response.status == 200 and (length := response.headers.get("content-length", "")).isdecimal():
        return 0, int(length), version
    raise HonsparkError("the server does not state the file's size, so a loss would go unseen. Download the file")


def _coalesce_ranges(ranges: Sequence[ByteRange]) -> list[list[ByteRange]]:
    """Group ranges whose gap is no larger than the range after it, so that at most half of the bytes are unused."""
    groups: list[list[ByteRange]] = []
    for start, end in ranges:
        is_adjacent = groups and start - groups[-1][-1][1] <= max(_FREE_GAP_BYTES, end - start)
        if is_adjacent and end - groups[-1][0][0] <= _MAX_GROUP_BYTES:
            groups[-1].append((start, end))
        else:
            groups.append([(start, end)])
    return groups
