"""A real HTTP server on loopback whose answers a test scripts."""

import hashlib
import ssl
import threading
import time
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: Message
    at: float
    host: str = ""
    scheme: str = "http"


@dataclass
class Reply:
    """A `body` that is an iterable of bytes is sent piece by piece. With `status` None it is all that is sent."""

    body: str | bytes | Iterable[bytes] = ""
    status: int | None = 200
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str | None = "text/html; charset=utf-8"


def build_redirect(location, status=301):
    return Reply(status=status, headers={"Location": location})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = self.read_request()
        self.server.requests.append(request)
        self.send(convert_to_reply(self.server.route(request), request))

    def read_request(self):
        return Request(self.path, self.headers, time.monotonic(), self.headers.get("Host", ""), self.server.scheme)

    def send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        is_whole = isinstance(body, bytes)
        if reply.status:
            self.send_response(reply.status)
            headers = {"Content-Type": reply.content_type, "Content-Length": len(body) if is_whole else None}
            for name, value in (headers | reply.headers).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
        for piece in [body] if is_whole else body:
            self.wfile.write(piece)
        self.close_connection |= not (is_whole and reply.status)

    def log_message(self, *_):
        pass


def convert_to_reply(answer, request):
    if callable(answer):
        answer = answer(request)
    if answer is None:
        return Reply("<h1>Not found</h1>", status=404)
    if isinstance(answer, Reply):
        return answer
    body = answer.encode() if isinstance(answer, str) else answer
    etag = f'"{hashlib.sha1(body).hexdigest()[:16]}"'
    if request.headers.get("If-None-Match") == etag:
        return Reply(status=304, headers={"ETag": etag}, content_type=None)
    # Bytes name their own charset.
    return Reply(
        body, headers={"ETag": etag}, content_type=Reply.content_type if isinstance(answer, str) else "text/html"
    )


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, routes, address="127.0.0.1", tls: ssl.SSLContext | None = None, handler=Handler):
        super().__init__((address, 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.routes = routes
        self.requests: list[Request] = []
        self.scheme = "https" if tls else "http"
        self.port = self.server_address[1]
        self.site = f"{address}:{self.port}"
        self.url = f"{self.scheme}://{self.site}"

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def route(self, request):
        candidates = (request.path, request.path.partition("?")[0], "*")
        return next((self.routes[path] for path in candidates if path in self.routes), None)

    def finish_request(self, request, client_address):
        with suppress(OSError):  # the crawler hangs up on servers that misbehave
            super().finish_request(request, client_address)


@contextmanager
def run_server(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def serve_routes(routes=(), address="127.0.0.1", tls=None):
    """A route is a page (str or bytes, with an ETag), a `Reply`, or a function from a `Request` to either."""
    return run_server(Server(dict(routes), address, tls))
