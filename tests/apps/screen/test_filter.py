from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from honspark.apps.screen.filter import fit, lexicon
from honspark.apps.screen.filter.model import compute_filter_features, is_health_site, load_filter
from honspark.apps.screen.filter.word_counts import DESCRIPTION, DISTINCT, LINKS, TEXT, TITLE, WORDS, count_words
from honspark.ml.datasets.folds import is_held_out

DATA = Path(__file__).parents[4] / "shared" / "data"
FIELD, MEDICAL, _, ELSEWHERE, _ = range(len(lexicon.TOPICS))


@pytest.mark.parametrize(
    "spelling",
    [
        *("SANTÉ".encode(encoding) for encoding in ("utf-8", "latin-1", "utf-16")),
        *(b"sant&eacute;", b"sant&#233;", b"sant&#xE9;", b"san&shy;te", b"la&nbsp;sant\xc3\xa9\xe2\x80\x99s"),
    ],
)
def test_a_word_is_found_in_any_spelling(spelling):
    assert count_words(spelling)[TEXT, FIELD] == 1


def test_words_count_in_their_zone_and_code_does_not():
    counts = count_words(
        b"<TITLE>Asthma</TITLE><meta content='asthma, diabetes' name=description><script>'<p>cancer'</SCRIPT>"
        b"<style>.cancer{}</style><!-- <p>cancer --><a\nhref=cancer><b>Sport</b></a> Zahnarztpraxis, side\n effects"
        b" hospitality asthma asthma"
    )
    assert counts[[TITLE, DESCRIPTION, LINKS, TEXT], MEDICAL].tolist() == [1, 2, 0, 4]
    assert (counts[LINKS, ELSEWHERE], counts[TEXT, DISTINCT + MEDICAL], counts[TEXT, FIELD]) == (1, 3, 0)


PIECES = [
    b"<",
    b">",
    b"</",
    b"<a ",
    b"<meta description content=",
    b'"',
    b"<script",
    b"<!--",
    b"<title",
    b"&#",
    b"&",
    b";",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=20).map(b"".join))
def test_count_words_accepts_any_bytes(body):
    counts = count_words(body)
    assert 0 <= counts[:, :DISTINCT].sum() <= counts[:, WORDS].sum() <= len(body)


@pytest.mark.parametrize("repeat_count", [1, 3, 40, 1001])
def test_counts_add_up_wherever_the_automatons_lanes_start(repeat_count):
    text = b"<p>Zahnarztpraxis, side effects and asthma<b>side</b>effects</p>"
    single, repeated = count_words(text), count_words(text * repeat_count)
    assert (single[TEXT, MEDICAL], single[TEXT, WORDS]) == (3, 7)
    assert (repeated[:, :DISTINCT] == repeat_count * single[:, :DISTINCT]).all()


def test_counting_stops_early_only_on_a_page_about_another_subject():
    filler, ending = b"<p>one two three four five</p>" * 100, b"<p>asthma</p>"
    other_subject = b"<a href=/>Football</a> <a href=/>Politics</a>" + filler + ending
    assert count_words(other_subject)[TEXT, [MEDICAL, WORDS]].tolist() == [0, 200]
    assert count_words(other_subject, may_stop_early=False)[TEXT, [MEDICAL, WORDS]].tolist() == [1, 501]
    for body in (filler + ending, b"<title>Diabetes</title>" + other_subject):
        assert count_words(body)[TEXT, [MEDICAL, WORDS]].tolist() == [1, 501]


def test_a_link_keeps_its_zone_across_chunks():
    counts = count_words(b"<a href=/>" + b"<b>one two three</b>" * 100 + b"asthma</a>")
    assert (counts[LINKS, MEDICAL], counts[LINKS, WORDS], counts[TEXT, WORDS]) == (1, 301, 0)


def test_the_lexicon_holds_only_what_the_automaton_can_match():
    for entry in (entry for topic in lexicon.TOPICS for entry in lexicon.load_entries()[topic]):
        assert set(entry.strip("*")) <= set("abcdefghijklmnopqrstuvwxyz_"), entry


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            "<title>Shingles</title><p>Shingles is an infection with a painful rash. See your doctor for treatment.",
            True,
        ),
        ("<title>Le zona</title><p>Cette maladie cause des douleurs. Votre médecin prescrit un médicament.", True),
        ("<title>Gürtelrose</title><p>Die Erkrankung verursacht Schmerzen. Der Hausarzt verordnet Medikamente.", True),
        ("<title>Herpes zóster</title><p>Esta enfermedad causa dolor y fiebre. Acuda a su médico.", True),
        ("<title>Shingles</title><p>We fit cedar shingles and repair roofs all over the county.", False),
        ("<title>Fromagerie</title><p>Nos fromages sont affinés six mois en cave.", False),
        ("", False),
    ],
)
def test_one_health_page_selects_its_site(page, expected):
    probability = load_filter().predict_probabilities(
        compute_filter_features(count_words(page.encode())[None], ["a.example"])
    )
    assert is_health_site(probability, np.ones(1))[0] == expected


@pytest.mark.data
@pytest.mark.skipif(not DATA.is_dir(), reason="needs the data directory")
def test_the_shipped_weights_follow_from_the_lexicon_and_meet_their_targets():
    sites = list(fit.read_training_sites(DATA))
    refitted = fit.fit_filter([*(site for site in sites if not is_held_out(site.name)), *fit.read_example_sites()])
    assert refitted.weights == pytest.approx(load_filter().weights, abs=0.05)
    held_out = [
        (site, fit.compute_keep_probability(load_filter(), site, None)) for site in sites if is_held_out(site.name)
    ]
    assert np.mean([kept for site, kept in held_out if site.is_health]) >= 0.95
    # The few other sites outside `web` were collected because they look like health sites.
    assert np.mean([kept for site, kept in held_out if site.group == "web"]) <= 0.03
