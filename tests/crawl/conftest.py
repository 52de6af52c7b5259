import socket

import pytest

from tests.support.crawls import crawl_site
from tests.support.replay import start_replay_proxy


@pytest.fixture
def web(tmp_path):
    """A replay proxy to fill with pages. `web.crawl(address)` crawls through it."""
    with start_replay_proxy() as proxy:
        through = {"proxy": proxy.url, "ca_file": proxy.ca_file}
        proxy.crawl = lambda address, out=tmp_path, **settings: crawl_site(address, out, **through | settings)
        proxy.list_requested_urls = lambda: [request.host + request.path for request in proxy.requests]
        yield proxy


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The only names that resolve in these tests."""
    names = {"localhost": "127.0.0.1"}
    real = socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        if host not in names and not host.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(names.get(host, host), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names
