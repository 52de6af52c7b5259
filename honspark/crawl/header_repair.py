"""Repairs malformed HTTP response headers that browsers accept and aiohttp's parser rejects."""

import asyncio
import re
from functools import partial
from typing import Any

from aiohttp import TCPConnector
from aiohttp.client_proto import ResponseHandler

_MAX_HEAD_BYTES = 256 * 1024
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HEADER = re.compile(rb"^([\w!#$%&'*+.^`|~-]++)[ \t]*+:[ \t]*+([^\n]*+(?:\n[ \t][^\n]*+)*+)", re.MULTILINE)
_INTERIM_STATUS = re.compile(rb"\S+ 1\d\d")


class HeaderRepairConnector(TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        handler: type[ResponseHandler] = _HeaderRepairHandler
        self._factory = partial(handler, loop=asyncio.get_running_loop())  # aiohttp has no public hook for this


class _HeaderRepairHandler(ResponseHandler):
    _head: bytes | None = None  # while it arrives
    _remaining_bytes: int | None = None

    def set_response_params(self, **options: Any) -> None:
        self._head, self._remaining_bytes = b"", None
        super().set_response_params(**options)

    def data_received(self, data: bytes) -> None:
        repaired = b""
        while self._head is not None and data:
            received, data = (self._head + data).lstrip(), b""
            if end := _END_OF_HEAD.search(received):
                head, self._remaining_bytes = _repair_headers(received[: end.start()])
                repaired, data = repaired + head, received[end.end() :]
                self._head = b"" if _INTERIM_STATUS.match(head) else None
            elif len(received) > _MAX_HEAD_BYTES or not b"HTTP/".startswith(received[:5]):
                self._head, data = None, received  # for aiohttp to refuse
            else:
                self._head = received
        if self._remaining_bytes is not None:
            if len(data) > self._remaining_bytes:  # a cache's comment after the page
                data = data[: self._remaining_bytes]
                self.force_close()
            self._remaining_bytes -= len(data)
        super().data_received(repaired + data)


def _repair_headers(head: bytes) -> tuple[bytes, int | None]:
    """Return `head` without invalid lines and duplicate Content-Length headers, and the body length if known."""
    status, _, lines = head.replace(b"\r", b"").partition(b"\n")
    headers, length, is_chunked = [status], None, False
    for name, value in _HEADER.findall(lines):
        value = value.replace(b"\n", b"").strip()
        match name.lower():
            case b"content-length":
                length = int(value) if value.isdigit() and len(value) < 19 else length
                continue
            case b"transfer-encoding":
                is_chunked |= b"chunked" in value.lower()
            case b"content-encoding":
                value = value.removeprefix(b"x-")
        headers.append(name + b": " + value)
    if is_chunked or length is None:
        return b"\r\n".join([*headers, b"\r\n"]), None
    return b"\r\n".join([*headers, b"Content-Length: %d" % length, b"\r\n"]), length
