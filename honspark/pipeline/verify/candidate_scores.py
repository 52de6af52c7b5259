"""Combine the verifier's logits with the first stage's score of a candidate."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from honspark.pipeline.score.batch_features import sigmoid
from honspark.pipeline.score.evidence import EvidenceCandidate
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.reviewed import is_reviewed
from honspark.pipeline.verify.verifier import ExitRule, load_verifier

_MAX_MARGIN = 4.0  # also the most that the verifier's weighted logit takes away
_EPSILON = 1e-5
# From these logits, over nine quotes in ten were labelled as proofs in site-grouped validation.
_CONVINCING_LOGIT = 3.0
_CONVINCING_LOGITS = {"authority": 4.5, "complementarity": 4.5, "date": 1.5, "privacy": 1.5, "references": 1.5}
_MIN_SOURCE_MARGIN, _SURE_SOURCE_MARGIN = 0.5, 2.0  # in logits, of the `references` that back a claim
_CLAIM_PRIOR_WEIGHT = 0.3  # relative to the verifier's logit that a quote is a claim
_EXIT_MARGIN, _EXIT_MARGIN_DECREASE = 8.0, 5.0  # the latter for each unit of the first stage's weight


def get_convincing_logit(criterion: str) -> float:
    return _CONVINCING_LOGITS.get(criterion, _CONVINCING_LOGIT)


def compute_margin(score: float, center: float = 0.5) -> float:
    """Return how far the logit of `score` lies above that of `center`, limited to ±`_MAX_MARGIN`."""
    return min(max(_compute_logit(score) - _compute_logit(center), -_MAX_MARGIN), _MAX_MARGIN)


def attach_sources(model: DetectorModel, candidates: Sequence[EvidenceCandidate]) -> list[EvidenceCandidate]:
    """Return the `candidates` of one page, with `sources` for its claims. On a short page a quote holds its source."""
    sources = [candidate for candidate in candidates if candidate.criterion == "references"]
    sources.sort(key=lambda source: -source.score)
    is_verified = "references" in model.verified_criteria
    return [
        candidate._replace(sources=sources)
        if candidate.criterion == "justifiability" and is_verified and not candidate.is_on_short_page
        else candidate
        for candidate in candidates
    ]


def verify_candidate(model: DetectorModel, candidate: EvidenceCandidate) -> float:
    """Return the final score of `candidate`, which meets its criterion from `model.thresholds` upwards.

    The first stage's score stands for a criterion without verification, for a text that `honspark train` was given,
    and where it is too high for the verifier to overturn.
    """
    if _is_exempt(model, candidate) or (prior := _compute_prior(model, candidate)) >= _MAX_MARGIN:
        return candidate.score
    weights = model.verification[candidate.criterion]
    evidence_logit, proof_logit = _compute_own_logits(model, candidate)
    if candidate.sources is None:
        margin = prior + weights["evidence"] * evidence_logit + weights["proof"] * proof_logit + weights["bias"]
    else:  # a claim on a page that cites sources, or a proof by itself, such as a policy to back all claims
        claim_margin = evidence_logit + _CLAIM_PRIOR_WEIGHT * prior
        backed_margin = min(claim_margin, _compute_source_margin(model, candidate.sources))
        margin = max(backed_margin, proof_logit - _CONVINCING_LOGIT)
    return sigmoid(np.array(_compute_logit(weights["center"]) + margin)).item()


def iter_rated_quotes(model: DetectorModel, candidate: EvidenceCandidate) -> Iterator[tuple[float, str]]:
    """Yield the quote of `candidate` and then its alternatives, each after the logit that it is a proof by itself."""
    # The first stage scores justifiability by page, so its certainty says nothing about one passage.
    is_complete = candidate.is_complete and candidate.criterion != "justifiability"
    if _is_exempt(model, candidate) or (is_complete and _compute_prior(model, candidate) >= _MAX_MARGIN):
        yield math.inf, candidate.quote
        return
    yield _compute_own_logits(model, candidate)[1], candidate.quote
    margin = _compute_exit_margin(_get_prior_weight(model, candidate)) / 2  # no verdict depends on an alternative
    rule = ExitRule(-math.inf, get_convincing_logit(candidate.criterion), margin)
    for quote in candidate.alternatives:
        yield _compute_logits(model, candidate, quote, rule)[1], quote


def _compute_logit(score: float) -> float:
    score = min(max(score, _EPSILON), 1 - _EPSILON)
    return math.log(score / (1 - score))


def _is_exempt(model: DetectorModel, candidate: EvidenceCandidate) -> bool:
    criterion = candidate.criterion
    return criterion not in model.verified_criteria or is_reviewed(model.reviewed.get(criterion, ()), candidate.quote)


def _get_prior_weight(model: DetectorModel, candidate: EvidenceCandidate) -> float:
    return model.verification[candidate.criterion]["short_page" if candidate.is_on_short_page else "first_stage"]


def _compute_prior(model: DetectorModel, candidate: EvidenceCandidate) -> float:
    """Return the first stage's weighted logit, relative to the score at which neither stage leans either way."""
    center = model.verification[candidate.criterion]["center"]
    return _get_prior_weight(model, candidate) * compute_margin(candidate.score, center)


def _compute_source_margin(model: DetectorModel, sources: Sequence[EvidenceCandidate]) -> float:
    """Return how surely one of `sources` is a reference, in logits. The first sure one ends the search."""
    best_margin = -_MAX_MARGIN
    for source in sources:
        best_margin = max(best_margin, compute_margin(verify_candidate(model, source), model.thresholds["references"]))
        if best_margin > _SURE_SOURCE_MARGIN:
            break
    return best_margin - _MIN_SOURCE_MARGIN


def _compute_exit_margin(prior_weight: float) -> float:
    """Return `ExitRule.margin`. The less the first stage counts, the more a verdict depends on the later blocks."""
    return _EXIT_MARGIN - _EXIT_MARGIN_DECREASE * prior_weight


def _compute_own_logits(model: DetectorModel, candidate: EvidenceCandidate) -> list[float]:
    """Return the logits of the quote of `candidate`, as precisely as its verdict and the choice of a proof need."""
    weights, convincing_logit = model.verification[candidate.criterion], get_convincing_logit(candidate.criterion)
    margin = _compute_exit_margin(_get_prior_weight(model, candidate))
    if candidate.sources is None:  # rounded, so that a slightly different score still finds the logits in a cache
        threshold = float(round(-_compute_prior(model, candidate) / (weights["evidence"] + weights["proof"])))
        rule = ExitRule(threshold, max(threshold, convincing_logit), margin)
    elif _compute_source_margin(model, candidate.sources) > 0:
        rule = ExitRule(0, convincing_logit, _compute_exit_margin(_CLAIM_PRIOR_WEIGHT))
    else:
        rule = ExitRule(math.inf, convincing_logit, margin)
    return _compute_logits(model, candidate, candidate.quote, rule)


def _compute_logits(model: DetectorModel, candidate: EvidenceCandidate, quote: str, rule: ExitRule) -> list[float]:
    """Return the logits that `quote`, in the context of `candidate`, is evidence and is a proof."""
    verifier = model.verifier or load_verifier(model.pretrained_directory)
    head = candidate.criterion if candidate.sources is None else "claim"
    return verifier.compute_logits(head, quote, candidate.context, rule).tolist()
