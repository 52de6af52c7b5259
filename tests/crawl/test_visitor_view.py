"""Verdicts on what a visitor sees, and `unknown` for the rest. The sites are model-written and fictional."""

import json
import sys
from contextlib import ExitStack

import pytest

from honspark.crawl import CrawlTask, crawl_sites
from honspark.pipeline.job import score_in_memory
from honspark.pipeline.score.model import load_model
from honspark.settings import Settings
from honspark.sites import parse_seed
from tests.crawl.test_rendering import build_script, needs_chromium
from tests.support.crawls import crawl_site
from tests.support.detecting import ARTICLE
from tests.support.servers import Reply, build_redirect, serve_routes
from tests.support.warcs import build_pdf, write_warc

POLICY = (
    "<p>We collect your name and e-mail address only when you write to us. We never sell or share your personal data "
    "with third parties, and you may ask us to delete it at any time.</p>"
)
POLICY_JSON = json.dumps(POLICY).replace("</", "<\\/")
PRIVACY_LINK = '<a href="/privacy">Privacy policy</a>'
HEADING = "<h1>Privacy policy</h1>"
PAGE_CRITERIA = ["references", "date", "justifiability"]
WALL = '<h1>Before you continue</h1><p>We use cookies for advertising.</p><a href="/?agree=1">Accept all</a>'


def build_layout(content, menu=PRIVACY_LINK):
    return (
        f'<!doctype html><title>Lung Notes</title><nav><a href="/">Home</a> {menu}</nav><main>{content}</main>'
        "<footer><p>Lung Notes explains diseases of the airways in plain words.</p></footer>"
    )


def build_site(privacy_content):
    return {"/": build_layout(ARTICLE["en"]), "/privacy": build_layout(privacy_content)}


def judge_crawl(result):
    return judge_archive(result.path)


def judge_archive(path):
    """Return the verdict rows by criterion, and the summary under "site"."""
    tables = score_in_memory([str(path)], load_model())
    return {row["criterion"]: row for row in tables["site_scores"].to_pylist()} | {
        "site": tables["sites"].to_pylist()[0]
    }


def judge_routes(routes, output_directory, **settings):
    with serve_routes(routes) as server:
        return judge_crawl(crawl_site(server.url, output_directory, **settings))


@pytest.mark.parametrize(
    ("routes", "reason"),
    [
        ({"*": Reply(status=403)}, "403"),
        ({"*": Reply(status=503)}, "503"),
        ({"/robots.txt": "User-agent: *\nDisallow: /asthma"}, "robots.txt"),
        ({"*": build_layout("<h1>Asthma</h1><p>Please log in to continue.</p>")}, "login"),
        ({"*": build_redirect("https://login.example/?next=1")}, "login"),
        ({"*": build_redirect("/wall"), "/wall": WALL}, "consent"),
        ({"*": build_layout('<div id="content"></div><script src="/app.js"></script>')}, "`render` extra"),
    ],
)
@pytest.mark.parametrize("article_count", [2, 8])
def test_unread_articles_make_only_their_criteria_unknown(tmp_path, routes, reason, article_count):
    links = "".join(f'<a href="/asthma/{"x" * index}y">Asthma {index}</a>' for index in range(article_count))
    home = {"/": build_layout(ARTICLE["en"] + links), "/robots.txt": None, "/sitemap.xml": None}
    site = judge_routes(build_site(HEADING + POLICY) | home | routes, tmp_path)
    assert (site["site"]["coverage"], site["site"]["unknown"]) == ("partial", PAGE_CRITERIA)
    assert all(reason in site[name]["reason"] for name in PAGE_CRITERIA)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (Reply(status=403), "unknown"),
        (build_layout(HEADING), "unknown"),
        ("<!doctype html><title>Lung Notes</title><body></body>", "unknown"),
        ("<h1>Access denied</h1>", "unknown"),
        (build_layout(f'{HEADING}<iframe src="/forbidden"></iframe>'), "unknown"),
        (build_layout("<h1>Page not found</h1>"), "not_met"),
        (Reply(status=404), "not_met"),
    ],
)
def test_an_unread_policy_is_not_missing(tmp_path, response, expected):
    site = judge_routes(build_site("") | {"/privacy": response, "/forbidden": Reply(status=403)}, tmp_path)
    assert (site["privacy"]["verdict"], site["date"]["verdict"]) == (expected, "not_met")


@pytest.mark.parametrize(
    "home", [WALL, "<h1>Welcome to nginx!</h1>", "<p>We are down for scheduled maintenance.</p>", "<body></body>"]
)
def test_a_site_that_shows_nothing_has_no_trust_and_gets_no_consent(tmp_path, home):
    with serve_routes({"/": home}) as server:
        site = judge_crawl(crawl_site(server.url, tmp_path))["site"]
    assert (site["trust"], len(site["unknown"])) == (None, 9)
    assert site["coverage"] in ("blocked", "unreachable")
    assert "/?agree=1" not in server.paths


def test_a_redirect_to_the_consent_wall_of_another_host_is_no_move(web):
    web.pages |= {"clinic.example/": build_redirect("https://cmp.example/gate"), "cmp.example/gate": WALL}
    assert web.crawl("clinic.example").coverage == "blocked"


@pytest.mark.parametrize("robots", ["", "User-agent: *\nDisallow: /"])
def test_frames_of_other_hosts_are_read_if_robots_allow(web, robots):
    frames = '<iframe src="https://www.youtube.com/embed/1"></iframe><iframe src="//host.example/d/4471"></iframe>'
    web.pages |= {f"clinic.example{path}": page for path, page in build_site(HEADING + frames).items()}
    web.pages |= {"host.example/d/4471": POLICY, "host.example/robots.txt": robots}
    site = judge_crawl(web.crawl("clinic.example"))
    assert site["privacy"]["verdict"] == ("unknown" if robots else "met")
    assert {request.host for request in web.requests} == {"clinic.example", "host.example"}


def test_a_policy_page_may_only_link_to_a_file(tmp_path):
    routes = build_site(f'{HEADING}<a href="/files/Doc1.pdf">Download</a>')
    routes["/files/Doc1.pdf"] = Reply(build_pdf(POLICY[3:-4]), content_type="application/pdf")
    site = judge_routes(routes, tmp_path)
    assert (site["privacy"]["verdict"], site["site"]["coverage"]) == ("met", "complete")


def test_other_archives_are_judged_by_their_pages(tmp_path):
    pages = build_site(f'{HEADING}<div id="policy"></div><script src="/app.js"></script>')
    pages["/asthma"] = "<h1>Access denied</h1>"
    path = write_warc(
        tmp_path / "site.warc.gz", {f"https://clinic.example{path}": page for path, page in pages.items()}
    )
    assert judge_archive(path)["site"]["unknown"] == ["privacy", *PAGE_CRITERIA]


def test_a_policy_in_an_unsupported_language_is_unread(tmp_path):
    policy = (
        "<p>Vi samlar in ditt namn och din e-postadress endast när du skriver till oss. Vi säljer eller delar aldrig "
        "dina personuppgifter med tredje part, och du kan när som helst be oss att radera dem.</p>"
    )
    routes = {"/": build_layout(ARTICLE["en"]), "/privacy": policy * 3}
    site = judge_routes(routes, tmp_path)
    assert site["site"]["unknown"] == ["privacy"]
    assert "language" in site["privacy"]["reason"]


def test_a_frame_at_a_private_address_is_not_requested(tmp_path):
    with serve_routes({"/": POLICY}, "127.0.0.2") as inner:
        site = judge_routes(build_site(f'{HEADING}<iframe src="{inner.url}/"></iframe>'), tmp_path)
    assert (inner.requests, site["privacy"]["verdict"]) == ([], "unknown")


@pytest.mark.parametrize(
    "menu",
    [
        """<button onclick="location.href='/P1'">Privacy policy</button>""",
        """<div onClick='window.location = "/P1"'><span>Privacy policy</span></div>""",
        """<a href="javascript:window.open('/P1', 'popup')">Privacy policy</a>""",
        """<a href="#" onclick="openPage('/P1'); return false">Privacy policy</a>""",
        """<input type="button" value="Privacy policy" onclick="location.assign(&quot;/P1&quot;)">""",
        '<span data-href="/P1">Privacy policy</span>',
        '<a href="/moved">Privacy policy</a>',
        '<form action="/P1"><button>Privacy policy</button></form>',
        '<select onchange="location = this.value"><option>More<option value="/P1">Privacy policy</select>',
    ],
)
def test_literal_script_navigation_needs_no_browser(tmp_path, menu):
    routes = {"/": build_layout(ARTICLE["en"], menu), "/P1": HEADING + POLICY}
    routes["/moved"] = "<p>This page has moved.</p><script>setTimeout(() => location.replace('/P1'), 900)</script>"
    site = judge_routes(routes, tmp_path)
    assert (site["privacy"]["verdict"], site["site"]["coverage"]) == ("met", "complete")


@pytest.mark.parametrize(
    "menu",
    [
        '<a href="#">Privacy policy</a>',
        '<a href="#contact">Contact</a>',
        '<button id="cmp">Privacy settings</button>',
        '<a href="#" data-toggle="dropdown">About us</a>',
        '<a href="#" data-target="#terms">Terms of use</a><div id="terms" class="modal">Be kind.</div>',
    ],
)
def test_other_controls_leave_the_coverage_complete(tmp_path, menu):
    routes = {"/": build_layout(ARTICLE["en"], menu) + '<script src="/app.js"></script>'}
    assert judge_routes(routes, tmp_path)["site"]["coverage"] == "complete"


SCRIPTED_SITES = {
    "embed": build_site(f'{HEADING}<p>Please read this.</p><div id="policy"></div><script src="/app.js"></script>')
    | {"/app.js": build_script(f"policy.innerHTML = {POLICY_JSON}")},
    "hydration": build_site(
        f'<div id="view">Loading...</div><script id="state" type="application/json">{POLICY_JSON}</script>'
        "<script>view.innerHTML = JSON.parse(state.textContent)</script>"
    ),
    "shadow": build_site(
        f"<policy-text>{HEADING}</policy-text><script>customElements.define('policy-text', class extends HTMLElement {{"
        f"connectedCallback() {{ this.attachShadow({{mode: 'open'}}).innerHTML = '<slot></slot>' + {POLICY_JSON} }} }})"
        "</script>"
    ),
    "footer": {
        "/": f'{ARTICLE["en"]}<div id="footer"></div><script src="/app.js"></script>',
        "/app.js": build_script("fetch('/footer').then(r => r.text()).then(html => { footer.innerHTML = html })"),
        "/footer": PRIVACY_LINK,
        "/privacy": HEADING + POLICY,
    },
    "button": {
        "/": build_layout(ARTICLE["en"], '<button id="go">Privacy policy</button>')
        + "<script>go.addEventListener('click', () => { location.href = '/p' + 1 })</script>",
        "/p1": HEADING + POLICY,
    },
    "listener": {
        "/": build_layout(ARTICLE["en"], '<span class="legal">Privacy policy</span>')
        + "<script>document.querySelector('.legal').onclick = () => { location.href = '/p' + 1 }</script>",
        "/p1": HEADING + POLICY,
    },
    "dialog": {
        "/": build_layout(ARTICLE["en"], '<a href="#" id="go">Privacy policy</a>')
        + f"<script>go.onclick = () => document.querySelector('main').innerHTML = '{HEADING}' + {POLICY_JSON}</script>"
    },
    "route": {
        "/": build_layout(ARTICLE["en"], '<a href="#/privacy">Privacy policy</a>')
        + f"<script>onhashchange = () => document.body.innerHTML = '{HEADING}' + {POLICY_JSON}</script>"
    },
    "redirect": build_site("")
    | {"/privacy": "<p>One moment.</p><script>const page = '/p1'; location = page</script>", "/p1": HEADING + POLICY},
}


@pytest.mark.parametrize("name", SCRIPTED_SITES)
def test_scripted_policy_is_unknown_without_the_extra(tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "playwright.async_api", None)
    privacy = judge_routes(SCRIPTED_SITES[name], tmp_path, render=True)["privacy"]
    assert privacy["verdict"] == "unknown"
    assert "`render` extra" in privacy["reason"]


@pytest.mark.browser
@needs_chromium
@pytest.mark.slow
def test_scripted_policy_is_met_in_a_browser(tmp_path):
    pytest.importorskip("playwright")
    blocked = SCRIPTED_SITES["embed"] | {"/robots.txt": "User-agent: *\nDisallow: /app.js"}
    sites = SCRIPTED_SITES | {"blocked": blocked}
    with ExitStack() as stack:
        servers = [stack.enter_context(serve_routes(routes)) for routes in sites.values()]
        tasks = [CrawlTask(parse_seed(server.url), trusted=True) for server in servers]
        results = crawl_sites(tasks, tmp_path, Settings(delay=0, timeout=120))
    verdicts = {name: judge_crawl(result)["privacy"] for name, result in zip(sites, results, strict=True)}
    assert "robots.txt" in verdicts.pop("blocked")["reason"]
    assert {name: row["reason"] or row["verdict"] for name, row in verdicts.items()} == dict.fromkeys(verdicts, "met")
