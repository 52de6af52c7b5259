from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from honspark.pipeline.score.evidence import EvidenceCandidate
from honspark.pipeline.score.model import load_model
from honspark.pipeline.verify.candidate_scores import verify_candidate
from honspark.pipeline.verify.proofs import MAX_VERIFIED_COUNT
from honspark.pipeline.verify.sites import verify_pages, verify_sites
from tests.support.detecting import ARTICLE, build_page_row, score_page_rows

FUNDING = "<p>This website is funded by donations from our members and a grant from the {} Trust.</p>"
FOOTBALL = "<p>The home team won the match after a late goal, and the crowd cheered for an hour in the rain.</p>" * 12


class RecordingVerifier:
    """Accepts the quotes that contain `accepted_word`."""

    def __init__(self, accepted_word):
        self.accepted_word, self.quotes = accepted_word, []

    def compute_logits(self, _criterion, quote, _context, _rule):
        self.quotes.append(quote)
        return np.full(2, 9.0 if self.accepted_word in quote else -9.0)


def build_model(accepted_word):
    verification = {"funding": load_model().verification["funding"]}
    return replace(load_model(), verification=verification, verifier=RecordingVerifier(accepted_word))


def score_funding_pages(names, article=ARTICLE["en"], site="clinic.example"):
    pages = (
        build_page_row(article + FUNDING.format(name), f"/{n}", site, title="News") for n, name in enumerate(names)
    )
    return score_page_rows(*pages)


def list_scores(model, *batches):
    return pa.concat_batches(list(verify_sites(model, batches)))["funding"].to_pylist()


def test_unverified_candidates_cannot_prove_a_criterion():
    model, rows = build_model("absent"), score_funding_pages(f"Alder{letter}" for letter in "abcdefghij")
    assert min(rows["funding"].to_pylist()) > model.thresholds["funding"] > max(list_scores(model, rows))
    assert len(model.verifier.quotes) == MAX_VERIFIED_COUNT


def test_accepted_candidate_has_the_top_score():
    model = build_model("Birch")
    first, second, third = list_scores(model, score_funding_pages(["Alder", "Birch", "Cedar"]))
    assert second > max(first, third, model.thresholds["funding"])


def test_repeated_quote_is_verified_once():
    model = build_model("absent")
    list_scores(model, score_funding_pages(["Alder"] * 20))
    assert len(model.verifier.quotes) == len(set(model.verifier.quotes)) > 0


@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_result_does_not_depend_on_batches(batch_size):
    rows = pa.concat_batches(
        [score_funding_pages(["Alder", "Birch", "Cedar"], site=f"{name}.example") for name in "abc"]
    )
    batches = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
    assert list_scores(build_model("Birch"), *batches) == list_scores(build_model("Birch"), rows)


def test_site_on_another_topic_is_verified_only_by_request():
    model, rows = build_model("absent"), score_funding_pages(["Alder"], FOOTBALL)
    assert list_scores(model, rows) == rows["funding"].to_pylist()
    assert model.verifier.quotes == []
    coverage_record = pa.RecordBatch.from_pylist([{"site": "clinic.example", "coverage": "complete"}], rows.schema)
    assert list_scores(model, coverage_record, rows)[1] < model.thresholds["funding"]
    assert verify_pages(model, rows)["funding"][0].as_py() < model.thresholds["funding"]


def test_one_health_page_of_a_newspaper_is_not_verified():
    model, pages = build_model("absent"), [ARTICLE["en"] * 3 + FUNDING.format("Alder"), FOOTBALL]
    rows = score_page_rows(*(build_page_row(body, f"/{n}", title="News") for n, body in enumerate(pages)))
    list_scores(model, rows)
    assert model.verifier.quotes == []
    list_scores(model, rows[:1])
    assert model.verifier.quotes != []


def test_a_score_that_cannot_be_overturned_is_not_verified():
    model = replace(load_model(), verifier=RecordingVerifier("absent"))
    candidate = EvidenceCandidate("date", 0.999, "Updated May 2020")
    assert (verify_candidate(model, candidate), model.verifier.quotes) == (0.999, [])
    assert verify_candidate(model, candidate._replace(is_on_short_page=True)) < model.thresholds["date"]
