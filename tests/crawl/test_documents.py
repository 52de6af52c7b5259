import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.crawl.documents import HtmlDocument
from honspark.pipeline.extract.availability import classify_availability

URL = "https://clinic.example/blog/zinc"


def parse_document(html, url=URL, charset=None):
    return HtmlDocument(url, html.encode() if isinstance(html, str) else html, charset)


@pytest.mark.parametrize(
    ("html", "links"),
    [
        ("<A class=x HREF = /a>One<a href='/b'><b>Two</b>\n words</A> no", [("/a", "One"), ("/b", "Two words")]),
        ('<a title="a > b" data-href="/no" href="/a" href="/no">One</a>', [("/a", "One")]),
        ('<a href="/?a=1&amp;b=2&copy=3">Donn&eacute;es</a>', [("/?a=1&b=2&copy=3", "Données")]),
        ('<a href="/a"><!--[-->One<!--]--></a>', [("/a", "One")]),
        (
            '<a href="/a"><img src=x alt="One"></a><a href="/b" aria-label="Two"><svg><path/></svg></a>',
            [("/a", "One"), ("/b", "Two")],
        ),
        ('<map><area href="/a" title="One"></map>', [("/a", "One")]),
        ('<!-- <a href="/no">x</a> --><script>if (a <b) "<a href=/no>"</script><a name="top">x</a>', []),
        ('<!--><noscript><a href="/a">One</a></noscript>', [("/a", "One")]),
    ],
)
def test_reads_links_as_a_browser_does(html, links):
    assert list(parse_document(html).extract_links()) == links


@pytest.mark.parametrize(
    ("encoding", "header"), [("utf-16", "iso-8859-1"), ("utf-8-sig", "iso-8859-1"), ("cp1252", "windows-1252")]
)
def test_a_byte_order_mark_overrules_the_header(encoding, header):
    assert list(parse_document('<a href="/é">Über</a>'.encode(encoding), charset=header).extract_links()) == [
        ("/é", "Über")
    ]


def test_an_unknown_charset_is_ignored():
    html = '<meta charset="utf-8"><a href="/é">Über</a>'
    assert list(parse_document(html, charset="nonsense").extract_links()) == [("/é", "Über")]


def test_a_repeated_link_is_read_again_only_where_it_leads_elsewhere():
    html, seen = '<a href="/a">x</a><a href="b">x</a><a href="?c">x</a>', {}

    def extract_new_references(url):
        return [reference for reference, _ in parse_document(html, url).extract_links(seen)]

    assert extract_new_references("https://clinic.example/") == ["/a", "b", "?c"]
    assert extract_new_references("https://clinic.example/?page=2") == []
    assert extract_new_references("https://clinic.example/other") == ["?c"]
    assert extract_new_references("https://clinic.example/folder/") == ["b", "?c"]
    assert extract_new_references("https://blog.clinic.example/") == ["/a", "b", "?c"]


def test_a_refresh_for_visitors_without_scripts_is_not_followed():
    refresh = '<meta http-equiv="Refresh" content="0; URL=\'next\'">'
    assert parse_document(f"<noscript>{refresh}</noscript>").redirect_url is None
    assert parse_document(f"<noscript></noscript>{refresh}").redirect_url == "https://clinic.example/blog/next"


@pytest.mark.parametrize("piece", ["<b id={}><p>", " a{}=1", "<a ", '<a x="', "<!-", "<title", "<a href=x><img ", "&a"])
def test_unclosed_formatting_tags_are_parsed(piece):
    document = parse_document('<a href="/a">One</a><p ' + "".join(map(piece.format, range(30_000))))
    assert next(document.extract_links()) == ("/a", "One")
    assert "one" in document.outline.words
    assert classify_availability(document.outline).problem is None


PIECES = [
    b"<a ",
    b"href=",
    b"<base ",
    b"<frame src=",
    b'"',
    b">",
    b"</a>",
    b"<!--",
    b"&#",
    b"x110000;",
    b"//",
    b"[",
    b"?",
]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=3)), st.sampled_from([None, "utf-8", "nonsense", "utf-16"])
)
def test_any_bytes_are_a_page(pieces, charset):
    document = parse_document(b"".join(pieces), charset=charset)
    assert all(reference and len(label) <= 200 for reference, label in document.extract_links())
    assert all(url.startswith("http") for url in [document.base, *document.frames])
