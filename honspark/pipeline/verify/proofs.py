"""Decide one criterion for one site: verify its best candidates, and choose the quote that proves the verdict."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from honspark.pipeline.score.evidence import EvidenceCandidate
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.pages import SCORE_DECIMALS
from honspark.pipeline.verify.candidate_scores import (
    compute_margin,
    get_convincing_logit,
    iter_rated_quotes,
    verify_candidate,
)

MAX_VERIFIED_COUNT = 8  # candidates, for each site and criterion
_MAX_RATED_COUNT = 6  # quotes, likewise
_SURE_SCORE = 0.9
_MIN_LOGIT_GAIN = 0.5  # of a later quote, since almost any added text raises the logit a little
_COMPLETE_QUOTE_BONUS = 2.5  # in logits, when candidates are ranked


class CriterionDecision(NamedTuple):
    scores: dict[str, float]  # of the verified candidates, by their quotes
    proof_index: int  # of the candidate to show
    proof: str  # its quote, or one of its alternatives


def decide_criterion(model: DetectorModel, candidates: Sequence[EvidenceCandidate]) -> CriterionDecision:
    """Verify the best of `candidates`, which are for one criterion, until no other can change the outcome."""
    ranked: dict[str, int] = {}
    for index in sorted(range(len(candidates)), key=lambda index: _rank_candidate(candidates[index]), reverse=True):
        ranked.setdefault(candidates[index].quote, index)
    indices, scores = list(ranked.values())[:MAX_VERIFIED_COUNT], dict[str, float]()
    criterion = candidates[0].criterion
    threshold = model.thresholds[criterion]

    def get_score(index: int) -> float:
        if (quote := candidates[index].quote) not in scores:
            scores[quote] = round(verify_candidate(model, candidates[index]), SCORE_DECIMALS)
        return scores[quote]

    sure_index = next((index for index in indices if get_score(index) >= max(_SURE_SCORE, threshold)), None)
    top_index = max(indices, key=get_score) if sure_index is None else sure_index
    if get_score(top_index) < threshold:
        return CriterionDecision(scores, top_index, candidates[top_index].quote)
    passing = (index for index in dict.fromkeys([top_index, *indices]) if get_score(index) >= threshold)
    rated = ((*item, index) for index in passing for item in iter_rated_quotes(model, candidates[index]))
    convincing_logit = get_convincing_logit(criterion)
    _, proof, proof_index = _find_convincing_quote(islice(rated, _MAX_RATED_COUNT), convincing_logit)
    return CriterionDecision(scores, proof_index, proof)


def _rank_candidate(candidate: EvidenceCandidate) -> tuple[float, float]:
    return compute_margin(candidate.score) + _COMPLETE_QUOTE_BONUS * candidate.is_complete, candidate.score


def _find_convincing_quote(rated: Iterator[tuple[float, str, int]], convincing_logit: float) -> tuple[float, str, int]:
    """Return the first item of `rated` that reaches `convincing_logit`, or else the best likely one, or the first."""
    best = next(rated)
    while best[0] < convincing_logit and (item := next(rated, None)):
        best = item if item[0] > max(best[0] + _MIN_LOGIT_GAIN, 0) else best
    return best
