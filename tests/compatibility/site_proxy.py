"""A loopback HTTP proxy that serves the fixture's sites under fixed host names, and receives its webhook."""

import hashlib
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit


class SiteProxyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = self.server.sites_directory / url.hostname / (url.path.lstrip("/") or "index.html")
        if not path.is_file():
            self.send_body(404)
            return
        body = path.read_bytes()
        etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        if self.headers["If-None-Match"] == etag:
            self.send_body(304, etag=etag)
        else:
            self.send_body(200, body, etag)

    def do_POST(self):
        self.server.webhook_alerts += json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]
        self.send_body(200)

    def send_body(self, status, body=b"", etag=None):
        self.server.statuses.append(status)
        self.send_response_only(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if etag:
            self.send_header("ETag", etag)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_sites(sites_directory):
    """Serve `sites_directory/HOST/PATH`. The yielded server's `environment` routes honspark's requests to it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SiteProxyHandler) as server:
        server.sites_directory, server.statuses, server.webhook_alerts = sites_directory, [], []
        proxy_url = f"http://127.0.0.1:{server.server_port}"
        server.environment = {"HONSPARK_PROXY": proxy_url, "http_proxy": proxy_url, "no_proxy": "127.0.0.1"}
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
