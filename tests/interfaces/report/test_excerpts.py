import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.interfaces.report.excerpts import HIGHLIGHT_LEVELS, build_excerpt, find_quote, highlight_terms
from honspark.interfaces.report.rendering import build_passage_url, sanitize_url

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def build_terms(**weights):
    return [{"term": term, "weight": weight} for term, weight in weights.items()]


def get_highlight_levels(quote, **weights):
    return {segment.text: segment.level for segment in highlight_terms(quote, build_terms(**weights)) if segment.level}


def test_highlight_level_follows_the_term_weight():
    actual = get_highlight_levels("Funded by a grant from the town", funded=3, grant=1.8, town=0.8, the=0.1, by=-1)
    assert actual == {"Funded": 3, "grant": 2, "town": 1}


def test_substring_is_highlighted_only_without_a_whole_word_match():
    assert [segment.text for segment in highlight_terms("an ad, not advice", build_terms(ad=1))] == [
        "an ",
        "ad",
        ", not advice",
    ]
    assert get_highlight_levels("advertising", adver=1) == {"adver": 3}


@quick
@given(st.text(max_size=60), st.dictionaries(st.text(max_size=3), st.floats(-5, 5), max_size=5))
def test_segments_concatenate_to_the_quote(quote, weights):
    segments = highlight_terms(quote, [{"term": term, "weight": weight} for term, weight in weights.items()])
    assert "".join(segment.text for segment in segments) == quote
    assert all(0 <= segment.level <= HIGHLIGHT_LEVELS for segment in segments)


def test_excerpt_includes_the_adjacent_passages():
    actual = build_excerpt("Dr Lee, MD", None, ["Home", "About us", "By Dr Lee,", "MD and poet", "Contact", "Legal"])
    assert (actual.above, actual.before, actual.after, actual.below) == ("About us", "By ", " and poet", "Contact")


def test_long_context_is_truncated_at_a_word_boundary():
    actual = build_excerpt("Proof", None, ["before " * 99, "Proof", "after " * 99])
    assert set(actual.above.split()) == {"…", "before"} and set(actual.below.split()) == {"after", "…"}
    assert len(actual.above + actual.below) < 200


def test_a_quote_that_is_not_in_the_text_has_no_context():
    assert not build_excerpt("[link] mailto:a@clinic.example", None, ["Write to us"]).has_context


@quick
@given(st.lists(st.text("abc", min_size=1, max_size=5), min_size=1, max_size=6), st.data())
def test_any_substring_of_the_text_is_found(passages, data):
    text = " ".join(passages)
    start = data.draw(st.integers(0, len(text) - 1))
    quote = text[start : data.draw(st.integers(start + 1, len(text)))].strip() or passages[0]
    first, last, start, end = find_quote(quote, passages)
    assert " ".join([*passages[first:last], passages[last][:end]])[start:] == quote


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", " JaVa\nScript:alert(1)", "\x01javascript:x", "data:text/html,x", "file:///a", "//a", None],
)
def test_only_web_addresses_become_links(address):
    assert sanitize_url(address) is None and build_passage_url(address, "words") is None


def test_a_link_to_a_passage_names_its_first_words():
    link = build_passage_url("https://clinic.example/a#top", "Non-profit, funded by R&D grants and gifts")
    assert link == "https://clinic.example/a#:~:text=Non%2Dprofit%2C%20funded%20by%20R%26D%20grants%20and"
