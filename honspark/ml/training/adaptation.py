"""Adapt a fitted model to new extracts, without the data that it was fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from honspark.checklists import HEADS
from honspark.core.text import split_quote
from honspark.ml.datasets.extracts import Extract
from honspark.ml.training.passage_model import build_text_matrix, quantize_weights, shift_word_weights
from honspark.pipeline.score.features import WEIGHT_STEP
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.reviewed import hash_words
from honspark.pipeline.score.signals import compute_signal_margins
from honspark.pipeline.score.texts import build_text_features

_TARGET_LOGIT = 5.0  # far enough from 0 that a passage's position on the page seldom overturns it
_TARGET_MARGIN = 2.0


def adapt_model(base: DetectorModel, extracts: Sequence[Extract]) -> DetectorModel:
    """Return `base` with the smallest change to its word weights that classifies each of `extracts` with a margin.

    Cues are shared by all passages and languages, so their weights stay: one correction must not move every verdict.
    The model also records the extracts, so that the verifier does not overrule them.
    """
    weights, reviewed = base.weights * np.float32(WEIGHT_STEP), dict(base.reviewed)
    for column, head in enumerate(HEADS):
        # The passage model scores the parts of a quote one by one, so each part of a rejected quote has to fall.
        labels = {
            text: extract.evidence
            for extract in extracts
            if extract.criterion == head
            for text in ([extract.text] if extract.evidence else split_quote(extract.text))
        }
        if not labels:
            continue
        reviewed[head] = sorted({tuple(hashes) for hashes in [*reviewed.get(head, ()), *map(hash_words, labels)]})
        shifts = _compute_logit_shift(base, head, list(labels), np.array(list(labels.values())))
        shift_word_weights(weights[:, column], build_text_matrix(labels, base.cues), shifts)
    return replace(base, weights=quantize_weights(weights), reviewed=reviewed)


def _compute_logit_shift(model: DetectorModel, head: str, texts: list[str], is_evidence: np.ndarray) -> np.ndarray:
    """Return the change that each passage's logit needs. Evidence must also pass the context model, alone on a page."""
    batch, context = build_text_features(model, texts), model.context[head]
    logits, margins = batch.logits[:, HEADS.index(head)], compute_signal_margins(batch, context, np.arange(len(texts)))
    context_shift = (_TARGET_MARGIN - margins) / context[f"logit:{head}"]
    increase = np.maximum(_TARGET_LOGIT - logits, context_shift)
    return np.where(is_evidence, np.maximum(increase, 0), np.minimum(-_TARGET_LOGIT - logits, 0))
