import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark import grade_article
from honspark.apps.wiki import scanner
from honspark.apps.wiki.markup import parse_wikitext
from tests.support.wikis import build_article

MARKS = (
    "{{ }} [[ ]] {| |} | [ ] [http://a <ref> </ref> <ref/> <gallery> </gallery> < > & ; '' = File: é <!-- <math> sfn"
)
broken_markup = st.lists(st.sampled_from([*MARKS.split(), " ", "\n", "\0", "word "]), max_size=60).map("".join)


@pytest.mark.parametrize(
    ("wikitext", "prose"),
    [
        ("A '''bold''' [[link]]s and [[target|a label]].", "A bold links and a label."),
        ("Kept {{outer|{{inner|[[x|y]]}}}}text", "Kept text"),
        ("A claim.<ref name=a>{{cite web|url=x}}</ref><REF name=a /> More.{{Sfn|Li|2001}}", "A claim.\1\1 More.\1"),
        ("[[File:A.jpg|thumb|A [[b]] by [http://c d]]]After it", "After it"),
        ("See [https://example.org/?a=1 the site] now", "See  the site now"),
        ("{|\n|-\n| a cell || {{x|}}\n|}\nAfter it", "After it"),
        ("10&nbsp;mg of R&D <small>a day</small>, 1 < 2", "10 mg of R&D a day, 1 < 2"),
        ("Sum {{x|<math>a^{b^{2}}</math>}}here <!-- hidden -->now", "Sum here now"),
        ("It's [[Category:A b]][[fr:Texte]]all", "It's all"),
        ("Never {{closed but [[linked|shown]]", "Never closed but shown"),
        ("An [[open link\nAnd a | bar", "An open link\nAnd a | bar"),
        ("Claim<ref>{{cite web|url=x</ref> goes on", "Claim\1 goes on"),
    ],
)
def test_prose_is_what_a_reader_sees(wikitext, prose):
    assert parse_wikitext(wikitext).text == prose


def test_finds_each_kind_of_markup():
    markup = parse_wikitext(
        "{{Infobox_drug\n| image = A.svg\n| box = {{Infobox inner|a}}}}\nLead [[a]] text.<ref>n {{Cite Web|b}}</ref>\n"
        "== One ==\n* [http://a b]\n=== Two ===\n<gallery>\nA.jpg\nB.jpg\n</gallery>[[Image:C.png]][[category:X_y|k]]"
    )
    assert [(section.level, section.heading) for section in markup.sections] == [(0, ""), (2, "One"), (3, "Two")]
    assert sorted(markup.templates) == ["cite web", "infobox drug", "infobox inner"]
    assert [name for name, _ in markup.infoboxes] == ["infobox drug"]
    assert (markup.links, markup.categories, markup.footnotes) == ([b"a"], ["x y"], [b"n {{Cite Web|b}}"])
    assert (len(markup.images), markup.infobox_images, markup.external_links) == (3, 1, 1)


@pytest.mark.parametrize(
    "mark",
    [
        "{{Featured article}}",
        "{{good_article}}",
        "{{ GA }}",
        "{{Link FA|de}}",
        "{{featured list}}",
        "{{Med-sign-stub|date=May}}",
        "{{stub}}",
        "[[Category:Disease stubs]]",
        "<!-- This is a featured article -->",
    ],
)
def test_label_leaks_are_stripped(mark):
    text = build_article("C")
    assert grade_article(f"{mark}\n{text}\n\n\n{mark}\n") == grade_article(text)


def test_templates_that_only_look_like_a_class_stay():
    assert parse_wikitext("{{FA Cup}}{{Goodyear}}{{Stubbs family}}").templates == [
        "fa cup",
        "goodyear",
        "stubbs family",
    ]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(broken_markup)
def test_the_scanner_stays_within_any_text(wikitext):
    source = wikitext.encode()
    prose, spans = scanner.scan_wikitext(source)
    assert len(prose.encode()) <= len(source)
    assert all(0 <= start <= bar <= end <= len(source) for kind in spans for start, bar, end in kind)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(broken_markup)
def test_any_markup_gets_a_grade(wikitext):
    assert sum(grade_article(f"A {wikitext}").probabilities.values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        *(
            (mark, "")
            for mark in ("{{", "[[", "{|", "<ref>", "<ref ", "<math>", "<!--", "[http://", "{{a|", "&", "=", "a")
        ),
        ("{{", "]]"),
        ("{{ ", ""),
        ("{{infobox a|", "}}"),
        ("[[File:a|", "]]"),
        ("[[a|b", "]]"),
        ("<ref>a", "</ref>"),
        ("{|a", "|}"),
    ],
)
def test_deep_and_broken_markup_is_graded(opening, closing):
    """At this size, anything quadratic would take minutes or gigabytes."""
    assert grade_article(f"Some text {opening * 60_000}{closing * 60_000}").quality
