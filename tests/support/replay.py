"""A proxy on loopback that serves stored pages under their own names, over http and https. It contacts nobody."""

import ssl
import tempfile
import time
from collections import UserDict
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trustme
from warcio.archiveiterator import ArchiveIterator

from tests.support.servers import Handler, Reply, Request, Server, run_server


def load_pages(warc_paths):
    pages = {}
    for path in warc_paths:
        with Path(path).open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    pages[record.rec_headers["WARC-Target-URI"]] = record.content_stream().read()
    return pages


class ReplayPages(UserDict):
    """By URL, whatever its scheme, `www.` and percent-encoding."""

    @staticmethod
    def normalize_url(url):
        host, _, path = url.removeprefix("https://").removeprefix("http://").removeprefix("www.").partition("/")
        return f"{host}/{unquote(path)}"

    def __getitem__(self, url):
        return self.data[self.normalize_url(url)]

    def __setitem__(self, url, page):
        self.data[self.normalize_url(url)] = page

    def __delitem__(self, url):
        del self.data[self.normalize_url(url)]

    def __contains__(self, url):
        return self.normalize_url(url) in self.data

    def __iter__(self):
        return (f"https://{key}" for key in self.data)


class ProxyHandler(Handler):
    in_tunnel = False

    def do_CONNECT(self):
        if not self.server.https:
            self.send(Reply(status=502))
            return
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls_for(self.path.rpartition(":")[0]).wrap_socket(self.request, server_side=True)
        self.in_tunnel, self.close_connection = True, False
        self.setup()

    def read_request(self):
        path = self.path if self.in_tunnel else "/" + self.path.split("/", 3)[3]
        scheme = "https" if self.in_tunnel else urlsplit(self.path).scheme
        return Request(path, self.headers, time.monotonic(), self.headers["Host"].removeprefix("www."), scheme)

    def finish(self):
        super().finish()
        self.request.close()


class ReplayProxy(Server):
    def __init__(self, pages, directory, https):
        super().__init__({}, handler=ProxyHandler)
        self.pages = ReplayPages(pages)
        self.https = https
        self.intercept = lambda request: None
        self.ca_file = str(Path(directory) / "ca.pem")
        self.authority = trustme.CA()
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.tls_for = cache(lambda host: create_tls_context(self.authority, host))

    def route(self, request):
        return self.intercept(request) or self._get_stored_reply(request)

    def _get_stored_reply(self, request):
        """Answers as a static host does: directories have an index, and `.html` may be left out."""
        path = request.path.partition("?")[0]
        if request.host + request.path not in self.pages and f"{request.host}{path}/" in self.pages:
            return Reply(status=301, headers={"Location": f"{path}/"})
        for spelling in (request.path, path, path.removesuffix("index.html"), f"{path}index.html", f"{path}.html"):
            if request.host + spelling in self.pages:
                return self.pages[request.host + spelling]
        return None


def create_tls_context(authority, host):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return context


@contextmanager
def start_replay_proxy(pages=(), https=True):
    with tempfile.TemporaryDirectory() as directory, run_server(ReplayProxy(dict(pages), directory, https)) as proxy:
        yield proxy
