"""Score pages with the classifiers of users' checklist items, which share the passage model's features."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.checklists import CLASSIFIER_PREFIX
from honspark.pipeline.extract import markup as m
from honspark.pipeline.score.batch_features import Mask, PageBatchFeatures, sigmoid
from honspark.pipeline.score.candidates import select_best_per_page
from honspark.pipeline.score.features import compute_passage_features
from honspark.pipeline.score.model import DetectorModel

CLASSIFIER_GAIN = 3.0  # one-byte weights reach too small an intercept, so the logits are scaled up
_MAX_QUOTE_LENGTH = 1500  # characters
_MIN_QUOTED_SCORE = 0.1
_MIN_WORD_COUNT = 4  # a shorter passage is a label, such as the link to a policy
_SCORE_DECIMALS = 4


def score_classifiers(
    model: DetectorModel, batch: PageBatchFeatures, is_usable: Mask
) -> list[list[dict[str, object]] | None]:
    """Return the column `classifiers`: for each page, the score and quote of each of `model.classifiers` in order."""
    if not model.classifiers:
        return [None] * len(is_usable)
    passages = batch.passages
    logits = compute_passage_features(passages, model.cues, model.classifier_weights).logits * CLASSIFIER_GAIN
    is_statement = batch.prose_mask & (batch.flags & (m.COMMENTS | m.BANNER) == 0)
    indices = np.flatnonzero(is_statement & (batch.word_counts >= _MIN_WORD_COUNT) & is_usable[passages.page_indices])
    results: list[list[dict[str, object]]] = [[{"score": 0.0} for _ in model.classifiers] for _ in is_usable]
    for column in range(len(model.classifiers)):
        for index in select_best_per_page(batch, indices, logits[indices, column], 1).tolist():
            score = round(float(sigmoid(logits[index, column])), _SCORE_DECIMALS)
            quote = passages.get_text(index)[:_MAX_QUOTE_LENGTH] if score >= _MIN_QUOTED_SCORE else None
            results[passages.page_indices[index]][column] = {"score": score, "quote": quote}
    return [*results]


def expand_classifier_columns(model: DetectorModel, batches: Iterable[pa.RecordBatch]) -> Iterable[pa.RecordBatch]:
    """Give each of `model.classifiers` a score column and a quote column, as a built-in detector has."""
    for batch in batches:
        for column, name in enumerate(model.classifiers):
            scores, quotes = pc.list_element(batch["classifiers"], column).flatten()
            batch = batch.append_column(CLASSIFIER_PREFIX + name, scores)
            batch = batch.append_column(f"{CLASSIFIER_PREFIX}{name}_quote", quotes)
        yield batch
