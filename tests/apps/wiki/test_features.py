import math
import random

import pytest

from honspark import grade_article
from honspark.apps.wiki import word_counts
from honspark.apps.wiki.word_counts import ENTITY_GROUPS, WordCounter
from honspark.vocabulary import load_vocabulary


def test_the_papers_features_match_a_manual_calculation():
    infobox = "Infobox disease|Image=A.jpg"
    text = f"{{{{{infobox}}}}}\nThe [[asthma]] and [[lung]]s.<ref>x</ref><ref name=a/>\n== Running ==\n[[File:B.png]]"
    features, length = grade_article(text).features, math.log10(len(text))
    expected = {
        "article_length": length,
        "headings": 1,
        "completeness": 0.8,
        "references_per_length": 2 / length,
        "informativeness": 0.6 * (1 - len("asthma lung ") / len(text)) + 0.3 * 2,
        "domain_informativeness": 2,
        "infobox_size": math.log10(len(infobox)) / length,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *("Infobox disease", "Drugbox", "SignSymptom infobox", "DiseaseDisorder infobox", "Infobox Anatomy"),
        *("Infobox medical condition (new)", "Infobox medical intervention", "Infobox drug", "Medical resources"),
    ],
)
def test_old_and_new_infoboxes_count(name):
    grade = grade_article(f"{{{{{name} <!-- see the manual -->\n| ICD10 = {{{{ICD10|J|45}}}}\n}}}}\nSome text.")
    assert grade.medical
    assert grade.features["infobox_size"] > 0


@pytest.mark.parametrize(
    ("name", "category", "medical"),
    [
        ("Bones of the hand]][[Category:Human anatomy", "anatomy", True),
        ("1901 births]][[Category:Deaths from infectious diseases", "biography", False),
        ("Genetic disorders", "disorder", True),
        ("First aid", "first aid", True),
        ("Lighthouses", "other", False),
    ],
)
def test_categories(name, category, medical):
    grade = grade_article(f"Some text.[[Category:{name}]]")
    assert (grade.features["category"], grade.medical) == (category, medical)


def test_prefiltering_finds_what_the_vocabulary_finds_in_the_whole_text(lexicon, monkeypatch):
    monkeypatch.setattr(word_counts, "_MIN_TABLE_SIZE", 2048)  # so that it fills up and starts again
    rng, counter = random.Random(1), WordCounter(lexicon)
    terms = [term for concept in lexicon.concepts for term in concept.terms.get("en", ())]
    for _ in range(100):
        splits = [rng.choice([term, f"{term}s", term.upper(), *term.split(), "the"]) for term in rng.sample(terms, 60)]
        groups = lexicon.count_groups(text := " ".join(splits))
        assert counter.count_words(text).entities == sum(groups[group] for group in ENTITY_GROUPS) > 0


def test_word_counts_are_reset_for_each_text(lexicon):
    counter = WordCounter(lexicon)
    assert [counter.count_words("Lamps, lamps and the sea")[:3] for _ in range(2)] == [
        (5, 4, len("lamp lamp sea "))
    ] * 2


def test_umls_is_counted(tmp_path):
    (tmp_path / "MRCONSO.RRF").write_text("C01|ENG|P|L1|PF|S1|Y|A1||||SNOMEDCT_US|PT|1|Lantern blight|0|N||\n")
    (tmp_path / "MRSTY.RRF").write_text("C01|T047|B2.2.1.2.1|Disease or Syndrome|AT1||\n")
    assert len(load_vocabulary([tmp_path]).concepts) == 1
    grade = grade_article("Lantern blight is no asthma; lantern blights vary.", vocabulary=tmp_path)
    assert grade.features["domain_informativeness"] == 2
