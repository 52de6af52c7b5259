import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.errors import UsageError
from honspark.sites import SiteResolver, get_host, get_registrable_domain, parse_seed


@pytest.mark.parametrize(
    ("typed", "site"),
    [
        (" WWW.Clinic.Example ", "clinic.example"),
        ("https://clinic.example:443/index.php?x=1#top", "clinic.example"),
        ("clinic.example:8080/blog/", "clinic.example:8080/blog"),
        ("http://user:secret@clinic.example/a/b/page.html", "clinic.example/a/b"),
        ("ärzte.example", "xn--rzte-koa.example"),
        ("<https://clinic.example/>", "clinic.example"),
        ("“clinic.example”", "clinic.example"),
    ],
)
def test_the_name_of_a_site(typed, site):
    seed = parse_seed(typed)
    assert seed.site == site
    assert "secret" not in seed.url


@pytest.mark.parametrize(
    "typed", ["", "mailto:a@clinic.example", "javascript:alert(1)", "two words", "ftp://a.example"]
)
def test_what_is_no_web_address_is_refused(typed):
    with pytest.raises(UsageError, match="not a web address"):
        parse_seed(typed)


def test_a_page_belongs_to_the_longest_directory():
    namer = SiteResolver(["h.example/a", "h.example/a/b"])
    paths = ["/a/b/c", "/a", "/ab"]
    assert [namer.resolve_site(f"https://www.h.example{path}") for path in paths] == [
        "h.example/a/b",
        "h.example/a",
        "h.example",
    ]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"aÄ./:?#@%8 \\", "www.", "http://", ".html", "[::1]"]), max_size=9).map("".join))
def test_a_seed_starts_at_an_address_of_its_own_site(typed):
    try:
        seed = parse_seed(typed)
    except UsageError:
        return
    assert parse_seed(seed.url).site == seed.site


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"aÄ.-/@1", "www.", "xn--", "0x", ".com", ":80", "a."]), max_size=6).map("".join))
def test_the_site_of_a_url_is_the_host_that_the_url_parser_gives(authority):
    url = f"http://{authority}/a"
    if URL.can_parse(url):
        assert SiteResolver().resolve_site(url) == get_host(URL(url))
    else:
        with pytest.raises(ValueError, match="Invalid input"):
            SiteResolver().resolve_site(url)


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ("blog.clinic.org:8080/news", "clinic.org"),
        ("blog.clinic.co.uk", "clinic.co.uk"),
        ("docs.clinic.github.io", "clinic.github.io"),
        ("blog.clinic.example", "clinic.example"),
        ("nhs.uk", "nhs.uk"),
        ("127.0.0.1:8000", "127.0.0.1"),
        ("[::1]:8000", "[::1]"),
    ],
)
def test_registrable_domain(site, expected):
    assert get_registrable_domain(site) == expected
