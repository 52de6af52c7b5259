import shutil
import socket
import sys

import pytest

from tests.support.crawls import crawl_site, read_page_paths, read_page_records
from tests.support.servers import Reply, build_redirect, serve_routes

SHELL = '<!doctype html><div id="app"></div><script src="/app.js"></script>'
APP = """
fetch("/api" + location.pathname).then(answer => answer.text()).then(text => {
    app.innerHTML = `<p>${text}</p><a href="/privacy">Privacy</a>`;
});
"""
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def build_script(code):
    return Reply(code, content_type="text/javascript")


@pytest.mark.browser
@needs_chromium
def test_renders_shells_and_follows_their_links(tmp_path):
    pytest.importorskip("playwright")
    routes = {
        "/": "<script>location.replace('/start')</script>",
        "/start": SHELL,
        "/privacy": SHELL,
        "/app.js": build_redirect("/v2.js"),
        "/v2.js": build_script(APP),
        "/api/start": "Welcome to this fictional clinic.",
        "/api/privacy": "We never share your données with anyone.",
    }
    with serve_routes(routes) as server:
        result = crawl_site(server.url, tmp_path, render=True)
    assert (result.coverage, read_page_paths(result)) == ("complete", ["/start", "/privacy"])
    assert [record.kind for record in read_page_records(result)] == ["conversion"] * 2
    assert "We never share your données".encode() in read_page_records(result)[1].body
    assert server.paths.count("/v2.js") == server.paths.count("/privacy") == 1
    assert all(request.headers["User-Agent"].startswith("honspark/") for request in server.requests)


@pytest.mark.browser
@needs_chromium
def test_content_after_a_timer_is_read_though_another_timer_raises(tmp_path):
    pytest.importorskip("playwright")
    code = """
        setTimeout(() => { throw Error(); }, 100);
        setTimeout(() => requestAnimationFrame(() => { app.innerHTML = "<p>Welcome to this late clinic.</p>"; }), 2800);
    """
    with serve_routes({"/": SHELL, "/app.js": build_script(code)}) as server:
        result = crawl_site(server.url, tmp_path, render=True)
    assert b"late clinic" in read_page_records(result)[0].body


@pytest.mark.browser
@needs_chromium
def test_the_browser_reaches_no_private_address_and_obeys_robots(tmp_path):
    pytest.importorskip("playwright")
    with socket.create_server(("127.0.0.2", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        inner = "{}:{}".format(*tcp.getsockname())
        code = f"""
            for (const url of ["http://{inner}/", "/hop", "/forbidden"]) fetch(url).catch(() => 0);
            fetch("/order", {{method: "POST"}}).catch(() => 0);
            new WebSocket("ws://{inner}/");
            new Worker(URL.createObjectURL(new Blob(['new WebSocket("ws://{inner}/")'])));
            navigator.sendBeacon("http://{inner}/");
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{inner}"}}]}});
            peer.createDataChannel("x");
            peer.setLocalDescription();
            app.innerHTML = `<p>Welcome to this fictional clinic.</p><img src="http://{inner}/">
                <iframe src="http://{inner}/"></iframe><link rel="preconnect" href="http://{inner}/">`;
        """
        routes = {"/": SHELL, "/app.js": build_script(code), "/hop": build_redirect(f"http://{inner}/")}
        with serve_routes(routes | {"/robots.txt": "User-agent: *\nDisallow: /forbidden"}) as server:
            result = crawl_site(server.url, tmp_path, render=True)
        assert b"Welcome" in read_page_records(result)[0].body
        assert "/hop" in server.paths and not {"/forbidden", "/order"} & set(server.paths)
        tcp.setblocking(False)
        udp.setblocking(False)
        with pytest.raises(BlockingIOError):
            tcp.accept()
        with pytest.raises(BlockingIOError):
            udp.recv(1)


@pytest.mark.browser
@needs_chromium
def test_a_script_that_never_ends_is_stopped(tmp_path):
    pytest.importorskip("playwright")
    with serve_routes({"/": SHELL, "/app.js": build_script("while (true);")}) as server:
        result = crawl_site(server.url, tmp_path, render=True, timeout=2)
    assert result.reason == "the site is an empty JavaScript shell, and its scripts did not finish in time"


@pytest.mark.browser
@needs_chromium
def test_fragment_routes_are_crawled_as_pages(tmp_path):
    pytest.importorskip("playwright")
    code = (
        'app.innerHTML = `<p>This is the page ${location.hash}.</p><a href="#/privacy">Read</a><a href="#top">Up</a>`'
    )
    with serve_routes({"/": SHELL, "/app.js": build_script(code)}) as server:
        result = crawl_site(server.url, tmp_path, render=True)
    assert read_page_paths(result) == ["/", "/#/privacy"]
    assert b"the page #/privacy" in read_page_records(result)[1].body


def test_without_the_extra_the_reason_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright.async_api", None)
    with serve_routes({"/": SHELL}) as server:
        result = crawl_site(server.url, tmp_path, render=True)
    assert result.coverage == "blocked"
    assert "`render` extra" in result.reason
