"""Apply the passage model to plain texts that come from no page."""

from collections.abc import Sequence

import numpy as np

from honspark.pipeline.extract.passages import Passages, encode_plain_text
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.features import compute_passage_features
from honspark.pipeline.score.model import DetectorModel


def build_text_features(model: DetectorModel, texts: Sequence[str]) -> PageBatchFeatures:
    """Return the features of `texts`, each as a page that has one passage."""
    passages = Passages.from_texts([encode_plain_text(text) for text in texts])
    features = compute_passage_features(passages, model.cues, model.weights)
    return PageBatchFeatures(passages, *features, [""] * len(texts), np.zeros(len(texts), np.int64))
