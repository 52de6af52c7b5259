"""Servers on loopback that hand out files by range, over HTTP or S3, and fail on request."""

import logging
import re
from collections import deque
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha1
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import NamedTuple


class ConnectionDrop(NamedTuple):
    """Hangs up after this many bytes of the body."""

    after: int


class RangeRequest(NamedTuple):
    path: str
    range: str | None
    status: int
    sent: int


class FaultyServer(ThreadingHTTPServer):
    """`fault(path, range)` gives a status, a Drop or None. `fail` queues faults for the next requests instead."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.fault = lambda path, byte_range: None
        self.retry_after = None
        self.requests = []

    def fail(self, *faults):
        waiting = deque(faults)
        self.fault = lambda path, byte_range: waiting.popleft() if waiting else None

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        fault = self.server.fault(self.path, self.headers["Range"])
        if isinstance(fault, int):
            status, headers, body = fault, {"Retry-After": self.server.retry_after}, b""
        else:
            status, headers, body = self.server.answer(self.path, self.headers)
        sent = body[: fault.after] if isinstance(fault, ConnectionDrop) else body
        self.server.requests.append(RangeRequest(self.path, self.headers["Range"], status, len(sent)))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(sent)
        self.close_connection = len(sent) < len(body)

    do_PUT = do_GET  # the token request of the instance metadata service

    def do_HEAD(self):
        self.send_response(self.server.answer(self.path, self.headers)[0])
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve_answers(answer):
    with FaultyServer(answer) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def serve_files(directory, *, ranges=True):
    def answer(path, headers):
        file = Path(directory, path.partition("?")[0].lstrip("/"))
        if not file.is_file():
            return 404, {}, b""
        content = file.read_bytes()
        fields = {"ETag": f'"{sha1(content).hexdigest()}"'}
        if not (ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", headers["Range"] or ""))):
            return 200, fields, content
        start, end = int(asked[1]), min(int(asked[2]) + 1, len(content))
        return 206, fields | {"Content-Range": f"bytes {start}-{end - 1}/{len(content)}"}, content[start:end]

    return serve_answers(answer)


@contextmanager
def start_s3_server(monkeypatch):
    """moto's S3 server behind a faulty proxy that the AWS variables name. `upload(directory, bucket)` fills it."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    port = moto.get_host_and_port()[1]

    def forward(path, headers):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path, headers=dict(headers))
            reply = connection.getresponse()
            kept = {name: reply.headers[name] for name in ("ETag", "Content-Range", "Content-Type", "Last-Modified")}
            return reply.status, kept, reply.read()

    try:
        with serve_answers(forward) as proxy:
            variables = {"ENDPOINT_URL": proxy.url, "EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
            for name, value in (variables | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
                monkeypatch.setenv(f"AWS_{name}", value)
            proxy.direct_url = f"http://127.0.0.1:{port}"
            proxy.upload = partial(_upload_directory, boto3.Session().client("s3", endpoint_url=proxy.direct_url))
            yield proxy
    finally:
        moto.stop()


def _upload_directory(client, directory, bucket):
    client.create_bucket(Bucket=bucket)
    for file in Path(directory).rglob("*"):
        if file.is_file():
            client.put_object(Bucket=bucket, Key=str(file.relative_to(directory)), Body=file.read_bytes())
