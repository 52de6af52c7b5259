"""The quote that is shown for a verdict is one that the verifier finds convincing by itself."""

from dataclasses import replace

import numpy as np
import pytest

from honspark.pipeline.score.evidence import EvidenceCandidate
from honspark.pipeline.score.model import load_model
from honspark.pipeline.verify.proofs import decide_criterion


class TableVerifier:
    """Looks up each quote's logits for evidence and for proof."""

    def __init__(self, logits):
        self.logits, self.quotes = logits, set()

    def compute_logits(self, _criterion, quote, _context, _rule):
        self.quotes.add(quote)
        return np.array(self.logits[quote])


CANDIDATES = [
    EvidenceCandidate("authority", 0.9, "first", alternatives=["first, named"]),
    EvidenceCandidate("authority", 0.8, "second", alternatives=["second, named"]),
]


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ({"first": (8, 5)}, (0, "first")),
        ({"first": (8, -3), "first, named": (8, 5)}, (0, "first, named")),
        ({"first": (8, -3), "first, named": (8, -2), "second": (8, 5)}, (1, "second")),
        ({"first": (8, -3), "first, named": (8, 1), "second": (8, 0), "second, named": (8, -1)}, (0, "first, named")),
        ({"first": (8, -3), "first, named": (8, -1), "second": (-9, 5)}, (0, "first")),
        ({"first": (8, 3), "first, named": (8, 5)}, (0, "first, named")),
        ({"first": (8, 3), "first, named": (8, 3.2), "second": (-9, -9)}, (0, "first")),
        ({"first": (-9, -9), "second": (-7, -9)}, (1, "second")),
    ],
)
def test_only_the_quotes_that_can_change_the_proof_are_read(logits, expected):
    model = replace(load_model(), verifier=TableVerifier(logits))
    assert decide_criterion(model, CANDIDATES)[1:] == expected
    assert model.verifier.quotes == logits.keys()


def test_a_citation_without_a_claim_is_replaced_however_sure_the_first_stage_is():
    model = replace(load_model(), verifier=TableVerifier({"citation": (1, -4), "claim, citation": (8, 5)}))
    candidate = EvidenceCandidate("justifiability", 0.999, "citation", True, alternatives=["claim, citation"])
    assert decide_criterion(model, [candidate]).proof == "claim, citation"
