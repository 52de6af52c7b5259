import pytest
from ada_url import join_url
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.core.urls import compute_page_key, get_origin, resolve_url, strip_session_parameters
from honspark.crawl.failures import FailureCause, FetchFailure
from honspark.crawl.links import compute_url_pattern
from honspark.crawl.scope import CrawlScope
from honspark.crawl.transport import Transport
from tests.support.crawls import build_page, crawl_site, read_page_paths, read_page_urls
from tests.support.replay import create_tls_context
from tests.support.servers import Reply, build_redirect, serve_routes


def build_refresh_page(to, seconds=0):
    return build_page(head=f'<meta http-equiv="Refresh" content="{seconds}; URL=\'{to}\'">')


def test_redirects_to_www_and_https_stay_one_site(web):
    def redirect_to_canonical(request):
        if (request.scheme, request.headers["Host"]) != ("https", "www.clinic.example"):
            return build_redirect(f"https://www.clinic.example{request.path}")
        return None

    web.intercept = redirect_to_canonical
    web.pages["clinic.example/"] = build_page(
        "http://clinic.example/a", "/a#top", "/index.html", "http://www.clinic.example/b"
    )
    web.pages["clinic.example/a"] = web.pages["clinic.example/b"] = build_page()
    result = web.crawl("http://clinic.example")
    assert (result.site, result.coverage) == ("clinic.example", "complete")
    assert sorted(read_page_urls(result)) == [f"https://www.clinic.example/{path}" for path in ("", "a", "b")]


@pytest.mark.parametrize(
    "home",
    [
        build_redirect("https://new.example/"),
        build_refresh_page("https://new.example/"),
        '<frameset><frame src="https://new.example/"></frameset>',
    ],
    ids=["redirect", "refresh", "frame"],
)
def test_a_move_to_another_domain_is_reported(web, home):
    web.pages["old.example/"] = home
    web.pages["new.example/"] = build_page("/privacy")
    result = web.crawl("old.example")
    assert (result.coverage, result.moved_to, read_page_urls(result)) == ("moved", "https://new.example/", [])
    assert "https://new.example/" in result.errors[0].reason


def test_a_subdomain_or_a_round_trip_for_a_cookie_is_no_move(web):
    def serve_home(request):
        if request.headers["Cookie"]:
            return build_redirect("https://en.clinic.example/", 302)
        return Reply(status=302, headers={"Location": "https://login.example/x", "Set-Cookie": "seen=1"})

    web.pages["clinic.example/"] = serve_home
    web.pages["login.example/x"] = build_redirect("https://clinic.example/")
    web.pages["en.clinic.example/"] = build_page("/a", "https://shop.clinic.example/b")
    web.pages["en.clinic.example/a"] = build_page()
    assert read_page_urls(web.crawl("clinic.example")) == ["https://en.clinic.example/", "https://en.clinic.example/a"]


def test_a_directory_is_a_site_with_its_hosts_policies(tmp_path):
    links = "care", "/cardiology-2/", "/oncology/", "/oncology/about", ("/privacy", "Privacy")
    with serve_routes({"/cardiology": build_redirect("/cardiology/"), "*": build_page(*links)}) as server:
        result = crawl_site(f"{server.url}/cardiology", tmp_path)
    assert result.site == f"{server.site}/cardiology"
    assert read_page_paths(result) == ["/cardiology/", "/privacy", "/cardiology/care"]


@pytest.mark.parametrize(("target", "paths"), [("/units/heart/", ["/units/heart/", "/units/heart/care"]), ("/", [])])
def test_a_directory_may_be_renamed_but_not_absorbed(tmp_path, target, paths):
    with serve_routes({"/cardiology/": build_redirect(target), "*": build_page("care", "/other")}) as server:
        result = crawl_site(f"{server.url}/cardiology/", tmp_path)
    assert read_page_paths(result) == paths
    assert result.coverage == ("complete" if paths else "moved")


def test_two_spellings_are_one_page_unless_only_one_works(tmp_path):
    with serve_routes({"/": build_page("/a", "/a/", "/a.html", "/b", "/b/"), "/b": None, "*": build_page()}) as server:
        assert sorted(read_page_paths(crawl_site(server.url, tmp_path))) == ["/", "/a", "/b/"]


def test_a_splash_page_may_lead_to_another_index(tmp_path):
    with serve_routes({"/": build_page("index.php"), "/index.php": build_page("/a"), "/a": build_page()}) as server:
        assert read_page_paths(crawl_site(server.url, tmp_path)) == ["/", "/index.php", "/a"]


def test_international_names_and_legacy_charsets(web):
    home = build_page("https://ÄRZTE.example/über", head='<meta charset="windows-1252">').encode("cp1252")
    web.pages["xn--rzte-koa.example/"] = home
    web.pages["xn--rzte-koa.example/über"] = build_page()
    result = web.crawl("ärzte.example")
    assert read_page_urls(result) == ["https://xn--rzte-koa.example/", "https://xn--rzte-koa.example/%C3%BCber"]


def test_base_refresh_and_frames(tmp_path):
    routes = {
        "/": build_refresh_page("start.html", 3),
        "/start.html": '<frameset><frame src="menu.html"><frame src="main.html"></frameset>',
        "/menu.html": build_page("a.html", head='<base href="/deep/">'),
        "/main.html": build_refresh_page("/timed-out", 900)
        + '<iframe src="/inner"></iframe><map><area href="/area"></map>',
        "/deep/a.html": build_page(head='<noscript><meta http-equiv="refresh" content="0;url=/no-script"></noscript>'),
        "/inner": build_refresh_page("/inner"),
        "/area": build_page(),
    }
    with serve_routes(routes) as server:
        assert sorted(read_page_paths(crawl_site(server.url, tmp_path))) == sorted(routes.keys() - {"/"})


def test_a_seed_without_a_scheme_finds_an_http_only_site(tmp_path):
    with serve_routes({"/": build_page()}) as server:
        assert read_page_urls(crawl_site(server.site, tmp_path / "bare")) == [f"{server.url}/"]
        assert crawl_site(f"https://{server.site}", tmp_path / "typed").coverage == "unreachable"


def test_the_same_behind_a_proxy_and_with_links_to_https(web):
    web.https = False
    web.pages["clinic.example/"] = build_page("https://www.clinic.example/privacy")
    web.pages["clinic.example/privacy"] = build_page()
    assert read_page_urls(web.crawl("clinic.example")) == ["http://clinic.example/", "http://clinic.example/privacy"]


def test_a_seed_without_www_finds_a_site_that_needs_it(tmp_path, dns):
    dns["www.clinic.example"] = "127.0.0.1"
    with serve_routes({"/": build_page()}) as server:
        result = crawl_site(f"clinic.example:{server.port}", tmp_path, allow_private=True)
    assert read_page_urls(result) == [f"http://www.clinic.example:{server.port}/"]


def test_tls_is_verified_and_a_bad_certificate_is_never_downgraded(web, tmp_path):
    web.pages["clinic.example/"] = build_page()
    result = web.crawl("clinic.example", ca_file=None)
    assert (result.coverage, web.requests) == ("unreachable", [])
    assert "certificate" in result.reason

    for name, coverage in (("other.example", "unreachable"), ("127.0.0.1", "complete")):
        with serve_routes({"/": build_page()}, tls=create_tls_context(web.authority, name)) as server:
            assert crawl_site(server.site, tmp_path, ca_file=web.ca_file).coverage == coverage


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from(["http:", "//", "/", "@", "?", "#", ":", "..", "[", "\\", "a", ";sid="]) | st.text(max_size=3)
    )
)
def test_any_reference_gives_a_clean_url_or_none(pieces):
    url = resolve_url("https://clinic.example/a/b", "".join(pieces))
    if url:
        assert url.isascii() and " " not in url and "#" not in url and "@" not in get_origin(url)
        assert resolve_url(url, url) == url
        assert compute_url_pattern(compute_page_key(url))
        assert get_origin(strip_session_parameters(url)) == get_origin(url)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["https://a.example", "https://a.example/b//c/d?e=/f#/g", "http://user@A.example:81/b/"]),
    st.lists(st.sampled_from(["/", "../", "./", "a", "b.html", "-_", "."]), max_size=6).map("".join),
)
def test_plain_paths_resolve_as_the_url_standard_says(base, reference):
    if not reference.startswith("//"):
        assert resolve_url(base, reference) == join_url(base, reference).partition("#")[0].replace("user@", "")


@pytest.mark.parametrize("path", ["/(S(abcdefghijklmnop12))", "/(S(abcdefghijklmnop12))/", "/;jsessionid=1"])
def test_a_session_id_may_be_the_whole_path(path):
    assert strip_session_parameters(f"https://clinic.example{path}") == "https://clinic.example/"


@pytest.mark.parametrize("directory", ["", "/cardiology"])
def test_a_missing_start_file_does_not_make_the_site_unreachable(tmp_path, directory):
    with serve_routes({f"{directory}/": build_page()}) as server:
        result = crawl_site(f"{server.url}{directory}/index.php?id=1", tmp_path)
    assert (result.coverage, read_page_paths(result)) == ("complete", [f"{directory}/"])


def test_an_http_seed_finds_a_site_that_answers_only_on_https(web, monkeypatch):
    send = Transport.get

    async def refuse_http(self, url, *rest):
        if url.startswith("http:"):
            raise FetchFailure(FailureCause.NO_CONNECTION, "the connection was refused")
        return await send(self, url, *rest)

    monkeypatch.setattr(Transport, "get", refuse_http)
    web.pages["https://clinic.example/"] = build_page()
    assert read_page_urls(web.crawl("http://clinic.example")) == ["https://clinic.example/"]


@pytest.mark.parametrize("suffix", ["com", "co.uk", "org.uk", "com.au", "gouv.fr", "github.io", "blogspot.com"])
def test_vendor_policy_is_rejected_under_any_public_suffix(suffix):
    scope = CrawlScope(f"clinic.{suffix}")
    assert not scope.may_host_policy(f"https://vendor.{suffix}/privacy", "Vendor privacy policy")
    assert scope.may_host_policy(f"https://legal.clinic.{suffix}/privacy", "Clinic privacy policy")
    assert scope.is_related(f"https://legal.clinic.{suffix}/privacy")
    assert not scope.is_related(f"https://{suffix}/privacy")


def test_public_suffix_does_not_own_its_subdomains():
    assert not CrawlScope("nhs.uk").add_home_url("https://clinic.nhs.uk/")
    assert CrawlScope("nhs.uk").add_home_url("https://www.nhs.uk/")
