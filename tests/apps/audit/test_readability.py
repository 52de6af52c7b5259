import pytest

from honspark.apps.audit.readability import TextCounts, compute_scores, count_text, measure_readability
from honspark.languages import LANGUAGES


@pytest.mark.parametrize(
    ("sentence", "syllables", "ease", "grade"),
    [  # the worked examples of Wikipedia's article on the Flesch-Kincaid tests
        ("The cat sat on the mat.", 6, 116, -1.4),
        ("The Australian platypus is seemingly a hybrid of a mammal and reptilian creature.", 24, 37.5, 11.3),
    ],
)
def test_flesch_examples(sentence, syllables, ease, grade):
    counts = count_text([sentence], "en")
    scores = compute_scores(counts._replace(syllables=syllables), "en")
    assert counts.syllables == pytest.approx(syllables, rel=0.05)  # syllapy misses one in "reptilian"
    assert scores["Flesch Reading Ease"] == pytest.approx(ease, abs=0.2)
    assert scores["Flesch-Kincaid grade"] == pytest.approx(grade, abs=0.06)


def test_coleman_liau_on_the_counts_of_its_authors_abstract():
    scores = compute_scores(TextCounts(sentences=5, words=119, syllables=0, letters=639, long_words=0), "en")
    assert scores["Coleman-Liau"] == pytest.approx(14.5, abs=0.05)


def test_smog_and_fog():
    scores = compute_scores(TextCounts(sentences=30, words=600, syllables=0, letters=0, long_words=100), "en")
    assert (scores["SMOG"], scores["Gunning Fog"]) == (13.56, 14.67)  # 1.043 √100 + 3.1291, and 0.4 (20 + 16.67)


@pytest.mark.parametrize(
    ("language", "words", "syllables", "formula", "score"),
    [  # the scores are for 10 words a sentence, 2 syllables and 5 letters a word, and 10% long words
        (
            "fr",
            "maladie médecin les hommes qui année traitement chronique",
            [3, 3, 1, 1, 1, 2, 3, 2],
            "Kandel-Moles",
            49.65,
        ),
        ("de", "Abend Operation Therapie Bakterien Auge Quelle", [2, 5, 3, 4, 2, 2], "Flesch-Amstad", 53),
        ("es", "enfermedad día aire país cirugía agua oído que", [4, 2, 2, 2, 4, 2, 3, 1], "Flesch-Szigriszt", 72.23),
        ("it", "paziente cuore aereo più", [3, 2, 4, 1], "Gulpease", 69),
        ("pt", "saúde doença água cirurgia pais não", [3, 3, 2, 4, 1, 1], "Flesch-Martins", 69.48),
        ("nl", "ziekte operatie patiënt oefening", [2, 4, 3, 3], "Flesch-Douma", 43.54),
        ("pl", "choroba dziecko ojciec niebezpieczeństwo", [3, 2, 2, 5], "FOG-PL", 8),
    ],
)
def test_other_languages(language, words, syllables, formula, score):
    assert [count_text([word], language).syllables for word in words.split()] == syllables
    assert compute_scores(TextCounts(10, 100, 200, 500, 10), language) == {formula: pytest.approx(score, abs=0.011)}


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_a_formula_that_needs_100_words(language):
    assert measure_readability(["Ab ab ab ab ab."] * 20, language)["readability_score"] is not None
    assert measure_readability(["Ab ab ab ab ab."] * 19, language) == {"word_count": 95, "sentence_count": 19}


def test_sentences_end_neither_at_abbreviations_nor_at_decimals():
    counts = count_text(['Ask Dr. Lee, e.g. about 2.5 mg of vitamin D. Is it "safe?" The U.S. Army says so.'], "en")
    assert (counts.sentences, counts.words) == (3, 20)


def test_headings_count_as_words_but_not_as_sentences():
    assert measure_readability(["Main symptoms", "It itches.[1]"], "en") == {"word_count": 4, "sentence_count": 1}
    assert measure_readability(["Two words."], "fi") == {"word_count": 2}
