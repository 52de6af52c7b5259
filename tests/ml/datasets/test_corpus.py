from collections import Counter
from pathlib import Path

import pytest

from honspark.checklists import CRITERION_NAMES
from honspark.errors import HonsparkError
from honspark.languages import LANGUAGES
from honspark.ml.datasets.corpus import read_corpus, read_page_pairs
from honspark.pipeline.score.lexicon import load_lexicon
from honspark.pipeline.score.model import load_model

CORPUS = Path(__file__).parents[3] / "corpus"


def test_every_criterion_has_examples_in_every_language():
    counts = Counter((example.language, label) for example in read_corpus(CORPUS) for label in example.labels)
    assert min(counts[language, name] for language in LANGUAGES for name in CRITERION_NAMES) >= 20


def test_the_shipped_model_has_the_current_lexicon():
    assert load_model().lexicon == load_lexicon(), "run `make model`"


def test_a_malformed_line_is_named(tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "en" / "date.txt").write_text("date | Updated May 2020\n\ndates | Updated June 2020\n")
    with pytest.raises(HonsparkError, match=r"date\.txt, line 3"):
        read_corpus(tmp_path)


def test_pairs_for_testing_cover_every_language_and_are_not_trained_on():
    training_pairs, test_pairs = read_page_pairs(CORPUS / "pairs"), read_page_pairs(CORPUS / "pairs-test")
    assert {pair.language for pair in training_pairs} == {pair.language for pair in test_pairs} == set(LANGUAGES)
    trained = {pair.evidence for pair in training_pairs} | {example.text for example in read_corpus(CORPUS)}
    assert {pair.evidence for pair in test_pairs} & trained <= {"[form]"}


def test_a_pair_gives_two_pages(tmp_path):
    lines = ["# date /news/ | News & views", "<h1>Salt</h1>", "+ By Ann", "* <b>May 2020</b>", "- © 2020"]
    (tmp_path / "en.txt").write_text("\n".join(lines), encoding="utf-8")
    (pair,) = read_page_pairs(tmp_path)
    head = '<html lang="en"><title>News &amp; views</title><h1>Salt</h1>'
    assert pair.met == f"{head}<p>By Ann</p><b>May 2020</b></html>"
    assert (pair.not_met, pair.evidence) == (f"{head}<p>© 2020</p></html>", "May 2020")


def test_a_pair_without_evidence_is_named(tmp_path):
    (tmp_path / "en.txt").write_text("# date /news/ | News\n- Open daily\n")
    with pytest.raises(HonsparkError, match="# date /news/"):
        read_page_pairs(tmp_path)
