"""The shipped verifier, on statements that share their words and differ in meaning. None is in its corpus."""

import pickle

import pytest

from honspark.pipeline.score.evidence import EvidenceCandidate, QuoteContext
from honspark.pipeline.score.model import load_model, load_scoring_model
from honspark.pipeline.verify.candidate_scores import verify_candidate
from honspark.pipeline.verify.sites import verify_pages
from honspark.pipeline.verify.verifier import ExitRule, load_verifier
from honspark.settings import Settings
from tests.support.detecting import ARTICLE, build_page_row, score_page_rows

CONTRASTS = [
    (
        "complementarity",
        "This product does not replace visits to your doctor.",
        "This product replaces visits to your doctor.",
    ),
    (
        "complementarity",
        "Le informazioni di questo sito non sostituiscono il parere del tuo medico.",
        "Le informazioni di questo sito sostituiscono il parere del tuo medico.",
    ),
    (
        "funding",
        "This site earns a commission through its affiliate program.",
        "Join our affiliate program and earn a commission.",
    ),
    (
        "contact",
        "To reach our editors, call 01632 960412.",
        "If a child swallows it, call the national poison hotline on 01632 960412.",
    ),
    (
        "advertising",
        "Deze website toont geen advertenties en heeft geen sponsors.",
        "Adverteer op deze website en word een van onze sponsors!",
    ),
]


@pytest.mark.parametrize(("criterion", "met", "not_met"), CONTRASTS)
def test_statement_is_distinguished_from_a_hard_negative(criterion, met, not_met):
    model = load_model()
    rows = score_page_rows(*(build_page_row(f"<p>{text}</p>") for text in (met, not_met)))
    met_score, not_met_score = verify_pages(model, rows)[criterion].to_pylist()
    assert met_score >= model.thresholds[criterion] > not_met_score


CLAIM = "<p>Steroid nasal sprays are the most effective treatment, and relieve the symptoms in most patients.</p>"
SOURCES = (
    "<h2>References</h2><p>Orsolya T, Brandreth K. Intranasal corticosteroids for allergic rhinitis: a systematic "
    "review. Northmere Allergy Journal. 2019;74(3):112-120.</p>"
)
POLICY = "<p>Every claim that we make about the benefit of a treatment is backed by published studies that we cite.</p>"


@pytest.mark.parametrize(
    ("statement", "ending", "is_met"),
    [(CLAIM, SOURCES, True), (CLAIM, "", False), ("", SOURCES, False), (POLICY, "", True)],
    ids=["claim and source", "claim", "source", "policy"],
)
def test_claim_in_an_article_is_backed_by_the_sources_at_its_end(statement, ending, is_met):
    model = load_model()
    rows = score_page_rows(build_page_row(ARTICLE["en"] + statement + ARTICLE["en"] * 5 + ending))
    assert (verify_pages(model, rows)["justifiability"][0].as_py() >= model.thresholds["justifiability"]) == is_met


def test_verifier_stops_early_only_far_from_the_thresholds():
    def compute_logits(*rule):
        return (
            load_verifier(None).compute_logits("date", "Updated in May 2020", QuoteContext(), ExitRule(*rule)).tolist()
        )

    first_logits = compute_logits(0, 0, 0)
    assert compute_logits(-50, 50, 5) == first_logits != compute_logits(*first_logits, 5)


def test_contact_form_on_a_short_page_is_a_candidate():
    form = "<h1>Write to us</h1><form><input name=email><textarea name=message></textarea><button>Send</button></form>"
    (page,) = verify_pages(load_model(), score_page_rows(build_page_row(form, "/contact"))).to_pylist()
    assert page["contact"] >= load_model().thresholds["contact"]
    assert page["contact_quote"].startswith("[form with a message box]")


@pytest.mark.parametrize("text", ["", " … ", "\ud800", "漢字 " * 5000, "word … " * 5000])
def test_any_text_gets_a_score(text):
    candidate = EvidenceCandidate("funding", 0.01, text, context=QuoteContext(text, text, text, text, text))
    assert 0 <= verify_candidate(load_model(), candidate) < 0.5


def test_broadcast_copy_gives_the_same_logits():
    verifier = load_verifier(None)
    arguments = "advertising", "We carry no advertising.", QuoteContext(zone="footer"), ExitRule(0, 3, 5)
    expected = verifier.compute_logits(*arguments).tolist()
    assert pickle.loads(pickle.dumps(verifier)).compute_logits(*arguments).tolist() == expected


def test_no_verify_loads_a_first_stage_with_its_own_version():
    first_stage, verified = load_scoring_model(Settings(verify=False)), load_scoring_model(Settings())
    assert first_stage.verified_criteria == ()
    assert first_stage.version != verified.version == load_model().version
