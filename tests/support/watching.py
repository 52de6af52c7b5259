"""An example site that a test changes between rounds of `watch`, and receivers for the alerts."""

import base64
import email
import email.policy
import json
import re
import shutil
import socketserver
from contextlib import contextmanager, suppress

from examples.serve import SITES
from honspark import Warehouse, watch_registry
from honspark.pipeline.verify.candidate_scores import verify_candidate
from tests.support.servers import Handler, Reply, Server, run_server, serve_routes

ADVERTISING = "We do not accept advertising or sponsored content, and we use no affiliate links."
DISCLAIMER = (
    "The information on this site is meant to support, not replace, the relationship between you and your own doctor "
    "or asthma nurse. It is not medical advice, diagnosis or treatment."
)


def load_example_pages(name="conformant"):
    pages = {f"/{path.name}": path.read_text(encoding="utf-8") for path in (SITES / name).glob("*.html")}
    return {"/": pages.pop("/index.html"), **pages}


class WatchedSite:
    def __init__(self, server, directory):
        self.server, self.pages = server, server.routes
        self.registry, self.warehouse = directory / "registry.txt", Warehouse(directory / "warehouse")
        self.registry.write_text(f"{server.url}/\n")
        self.settings = {"warehouse": self.warehouse.location, "delay": 0, "retries": 0, "max_wait": 0}
        self.settings |= {"render": False, "engine": "inline", "stale_days": 30_000}

    def copy_to(self, directory):
        """Return a `WatchedSite` on the same server, with a copy of the warehouse in `directory`."""
        copy = WatchedSite(self.server, directory)
        shutil.copytree(self.warehouse.location, copy.warehouse.location)
        return copy

    def run_round(self, everything=True, **settings):
        self.server.requests.clear()
        return watch_registry(self.registry, everything=everything, **self.settings | settings)

    def run_rounds(self, count, **settings):
        """The alerts of so many rounds, each as its kind and criterion."""
        return [name for _ in range(count) for name in get_alert_names(self.run_round(**settings).alerts)]

    def edit_page(self, path, old, new=""):
        assert old in self.pages[path]
        self.pages[path] = self.pages[path].replace(old, new)

    def replace_main(self, path, html):
        self.pages[path] = re.sub(r"(?s)<main>.*</main>", f"<main>{html}</main>", self.pages[path])

    def append_to_main(self, path, html):
        self.edit_page(path, "</main>", f"{html}</main>")

    def replace_all(self, answer):
        self.pages.clear()
        self.pages.update({"*": answer, "/robots.txt": Reply(status=404)})

    def restore_pages(self):
        self.pages.clear()
        self.pages.update(load_example_pages())

    def list_open_alerts(self):
        return get_alert_names(self.warehouse.rows("FROM open_alerts"))

    def get_watch_row(self):
        return self.warehouse.rows("FROM watched_sites")[0]


def get_alert_names(alerts):
    return [" ".join(filter(None, [alert["kind"], alert["criterion"]])) for alert in alerts]


def fix_scores(monkeypatch, criterion, scores):
    """Make the verified score of a quote for `criterion` that of the first key of `scores` that it contains, or 0."""

    def verify_with_fixed_scores(model, candidate):
        if candidate.criterion != criterion:
            return verify_candidate(model, candidate)
        return next((score for text, score in scores.items() if text in candidate.quote), 0.0)

    monkeypatch.setattr("honspark.pipeline.verify.proofs.verify_candidate", verify_with_fixed_scores)


@contextmanager
def start_watched_site(directory):
    with serve_routes(load_example_pages()) as server:
        yield WatchedSite(server, directory)


class _WebhookHandler(Handler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.requests.append(self.read_request())
        if status == 200:
            self.server.accepted.append(payload)
        self.send(Reply(status=status))


def start_webhook(*statuses):
    """Answers with these statuses, and from then on accepts."""
    server = Server({}, handler=_WebhookHandler)
    server.statuses, server.accepted = list(statuses), []
    return run_server(server)


class _SmtpHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        is_secure = False
        while line := self.rfile.readline():
            if self.server.tls and line.upper().startswith(b"EHLO"):
                self.wfile.write(b"250-hello\r\n250 " + (b"AUTH PLAIN" if is_secure else b"STARTTLS") + b"\r\n")
                continue
            if self.server.tls and not is_secure:
                is_secure = self._start_tls(line)
                continue
            if line.upper().startswith(b"AUTH"):
                self.server.logins.append(base64.b64decode(line.split()[2]).decode().split("\0")[1:])
                self.wfile.write(b"235 welcome\r\n")
                continue
            is_refused = line.upper().startswith(b"RCPT") and any(name.encode() in line for name in self.server.full)
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.accepted.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"452 mailbox full\r\n" if is_refused else b"250 ok\r\n")

    def _start_tls(self, line):
        if not line.upper().startswith(b"STARTTLS"):
            self.wfile.write(b"530 start TLS first\r\n")
            return False
        self.wfile.write(b"220 go on\r\n")
        with suppress(OSError):  # the client distrusts the certificate
            self.request = self.server.tls.wrap_socket(self.request.dup(), server_side=True)
            self.setup()
        return True

    def finish(self):
        super().finish()
        self.request.close()


def start_mail_server(address="127.0.0.1", tls=None):
    """With `tls`, a server's context, it insists on STARTTLS."""
    server = socketserver.ThreadingTCPServer((address, 0), _SmtpHandler)
    server.accepted, server.full, server.logins, server.tls = [], [], [], tls
    server.settings = {"smtp_host": address, "smtp_port": server.server_address[1]}
    return run_server(server)
