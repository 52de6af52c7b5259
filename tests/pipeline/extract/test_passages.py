import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from resiliparse.parse.html import HTMLTree

from honspark.pipeline.extract import read_passages
from honspark.pipeline.extract.markup import TARGET
from honspark.pipeline.extract.passages import Passages, extract_page_text
from tests.support.detecting import build_page_row, score_page_rows

WORDS = st.lists(st.sampled_from(["santé", "Ärztin", "a&amp;b", "&lt;p&gt;", "5 < 6", "niño", "x"]), min_size=1)
TREES = st.recursive(
    WORDS.map(" ".join),
    lambda inner: st.builds(
        lambda tag, attribute, parts: f"<{tag}{attribute}>{' '.join(parts)}</{tag}>",
        st.sampled_from(["div", "section", "span", "B", "blockquote", "footer"]),
        st.sampled_from(["", " class=a", ' title="1 > 0"', " data-x='<p>'", "\n lang = fr"]),
        st.lists(inner, max_size=4),
    ),
)
SOUP = st.lists(
    st.sampled_from(
        [
            *b"< > </ <!-- --> <p <a href=mailto: <form> <textarea> <script> <title> <svg/> <br> ' \" = & 1 @".split(),
            *[b"class=", b"style=", b" ", b"\x1e", b"&#30;", b"\xff", b"\xe2\x80", b"\x00", b"3 May 2020", b"word"],
        ]
    ),
    max_size=60,
).map(b"".join)


@settings(derandomize=True, deadline=None)
@given(TREES)
def test_the_text_is_that_of_a_full_parse(markup):
    parsed = HTMLTree.parse(markup).body.text
    assert "".join("".join(read_passages(markup.encode(), "utf-8")).split()) == "".join(parsed.split())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(SOUP, min_size=1, max_size=3))
def test_any_bytes_are_scored_without_affecting_the_next_page(bodies):
    plain = build_page_row("<p>Last updated: 3 March 2025</p>")
    rows = score_page_rows(*(build_page_row("", body=body) for body in bodies), plain).to_pylist()
    assert rows[-1] == score_page_rows(plain).to_pylist()[0]
    assert all(row["problem"] != "unreadable" for row in rows)


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        ("<p>Santé für niños</p>".encode("cp1252"), "iso-8859-1"),
        ("<meta charset=windows-1252><p>Santé für niños</p>".encode("cp1252"), None),
        ("<p>Santé für niños</p>".encode("utf-8-sig"), None),
        ("<p>Santé für niños</p>".encode("utf-16"), None),
        (b"<p>Sant&eacute; f&#252;r ni&#xF1;os</p>", None),
    ],
)
def test_encodings(body, charset):
    assert read_passages(body, charset) == ["Santé für niños"]


def test_blocks_are_separated_and_adjacent_spans_are_not_concatenated():
    markup = b"<h1>Title</h1><span>Updated</span><span>2024-03-05</span><ul><li>One<li>Tw<b>o</b></ul>"
    assert read_passages(markup) == ["Title", "Updated 2024-03-05", "One", "Two"]


def test_text_that_a_click_or_a_wide_screen_shows_is_visible():
    markup = b"<div class=faq-answer hidden>One</div><p class='hidden md:block'>Two<p class=hidden>Three"
    assert read_passages(markup) == ["One", "Two"]


def test_a_long_paragraph_is_cut_between_sentences():
    passages = read_passages(b"<p>" + b"Ask Dr. Lee about this and about that. " * 40)
    assert len(passages) > 3
    assert all(passage.startswith("Ask") and passage.endswith("that.") for passage in passages)


def test_deep_nesting_keeps_its_text():
    assert read_passages(b"<div>" * 100_000 + b"Deep" + b"</span>" * 100_000) == ["Deep"]


@pytest.mark.parametrize("control", ["\x1e", "&#30;", "&#30", "&#0030;", "&#x1e;", "&#X001E;", "&#3<b></b>0;"])
def test_separator_in_a_page_neither_drops_nor_forges_text(control):
    markup = f"<h1>One{control}UUUUUU</h1><p>Before{control}the rest</p><nav>Menu {control}QAAAAA forged</nav>"
    passages = Passages.from_texts([extract_page_text(markup.encode(), "utf-8", "")])
    assert list(map(passages.get_text, range(len(passages)))) == ["One UUUUUU", "Before the rest", "Menu QAAAAA forged"]


@pytest.mark.parametrize("template", ["{:c}", "&#{};", "&#x{:x};"])
def test_control_characters_keep_the_surrounding_text(template):
    for code in [*range(1, 32), 127]:
        assert read_passages(f"<p>Before {template.format(code)} the rest".encode(), "utf-8") == ["Before the rest"]


def test_references_that_only_start_like_the_separator_are_resolved():
    assert read_passages(b"<p>&#305; &#x1e9e;") == ["\u0131 \u1e9e"]


@pytest.mark.parametrize(
    ("site", "url", "is_external"),
    [
        ("clinic.org", "https://mayoclinic.org/a", True),
        ("mayoclinic.org", "https://clinic.org/a", True),
        ("clinic.org", "https://journal.org?from=clinic.org", True),
        ("clinic.org", "https://clinic.org@journal.org/", True),
        ("clinic.org", "https://WWW.Clinic.org.:443#top", False),
        ("clinic.org/blog", "//shop.clinic.org?page=1", False),
        ("clinic.org", "http-guide.html", False),
        ("blog.clinic.co.uk", "https://www.clinic.co.uk/", False),
        ("clinic.co.uk", "https://vendor.co.uk/", True),
        ("niddk.nih.gov", "https://pubmed.ncbi.nlm.nih.gov/1", True),
        ("clinic.github.io", "https://github.io/", True),
        ("nhs.uk", "https://www.nhs.uk/", False),
        ("nhs.uk", "https://clinic.nhs.uk/", True),
        ("127.0.0.1:8000", "http://127.0.0.1:8000/", False),
        ("", "https://clinic.org/", True),
    ],
)
def test_only_external_links_are_kept_as_targets(site, url, is_external):
    passages = Passages.from_texts([extract_page_text(f'<p><a href="{url}">Source</a>'.encode(), "utf-8", site)])
    assert (passages.flags & TARGET).any() == is_external
