from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.pipeline.score.baselines.method import METHOD_CHOICES
from honspark.pipeline.score.baselines.pages import WINDOW_SIZE, WINDOW_STEP, split_units
from honspark.pipeline.score.baselines.terms import (
    TokenizedTexts,
    collect_term_keys,
    count_terms,
    detect_stemming_language,
    extract_terms,
    hash_term,
    iter_occurrences,
)


def count_text_terms(texts, tokens):
    words = TokenizedTexts.from_texts((text, "en") for text in texts)
    keys = collect_term_keys(words, tokens)
    rows = count_terms(words, tokens, keys).toarray()
    return [{key: count for key, count in zip(keys.tolist(), row, strict=True) if count} for row in rows]


@pytest.mark.parametrize(
    ("word", "language", "tokens", "terms"),
    [
        ("funded", "en", "words", ["funded"]),
        ("advertising", "en", "stems", ["advertis"]),
        ("generously", "en", "stems", ["gener"]),  # Porter's stemmer, which stored models depend on
        ("financées", "fr", "stems", ["financ"]),
        ("spenden", "de", "stems", ["spend"]),
        ("financiado", "es", "stems", ["financi"]),
        ("grant", "en", "c3", ["gra", "ran", "ant"]),
        ("grant", "en", "c4", ["gran", "rant"]),
        ("grants", "en", "c5", ["grant", "rants"]),
        ("md", "en", "c5", ["md"]),
    ],
)
def test_terms_of_a_word(word, language, tokens, terms):
    assert extract_terms(word, language, tokens) == terms


def test_words_ignore_case_digits_and_how_accents_are_stored():
    assert count_text_terms(["Santé 07/07/2012 SANTE\u0301"], "words") == [{hash_term("santé"): 2}]


def test_words_cooccur_in_either_order_within_three_words_of_one_text():
    pair, reverse, near, far, first, second = count_text_terms(
        ["a b", "b a", "a x y b", "a x y z b", "a", "b"], "cooccurrence"
    )
    assert pair == reverse
    assert pair.keys() < near.keys()
    assert pair.keys().isdisjoint(far)
    assert first == second == {}


@pytest.mark.parametrize("tokens", METHOD_CHOICES["tokens"])
@settings(derandomize=True, max_examples=20, deadline=None)
@given(texts=st.lists(st.text("abé 1.ß", max_size=40), min_size=1, max_size=4))
def test_counting_together_equals_listing_each_texts_terms(tokens, texts):
    alone = [
        Counter(key for _, key in iter_occurrences(TokenizedTexts.from_texts([(text, "en")]), tokens)) for text in texts
    ]
    assert count_text_terms(texts, tokens) == alone


def test_stemming_language_is_a_supported_one():
    assert (
        detect_stemming_language(["Diese Seite wird durch Spenden der Leser finanziert und ersetzt nicht den Arzt."])
        == "de"
    )
    assert detect_stemming_language([""]) == "en"


def test_abbreviations_and_initials_do_not_end_a_sentence():
    passages = ["Reviewed by Dr. Ana M. Reyes. Is it safe? See p. 4 for more.", "Last updated"]
    sentences = ["Reviewed by Dr. Ana M. Reyes.", "Is it safe?", "See p. 4 for more.", "Last updated"]
    assert split_units(passages, "sentence") == sentences
    assert split_units(passages, "page") == [" ".join(passages)]


def test_windows_are_500_characters_every_250():
    text = "".join(f"{number:04} " for number in range(200)).strip()
    assert split_units([text], "window") == [text[start : start + 500].strip() for start in (0, 250, 500)]
    assert (WINDOW_SIZE, WINDOW_STEP) == (500, 250)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(lengths=st.lists(st.integers(1, 90), max_size=80))
def test_windows_cover_every_word_and_split_none(lengths):
    words = [f"{number}{'x' * length}" for number, length in enumerate(lengths)]
    windows = split_units(words, "window")
    assert {word for window in windows for word in window.split()} == set(words)
    assert all(len(window) <= WINDOW_SIZE for window in windows)
