"""A trained model, which maps features to class probabilities. Field names are part of the file format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from honspark.apps.wiki.advice import Advisor
from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.apps.wiki.features import STRUCTURE_FEATURES, ArticleFeatures, build_feature_matrix, get_feature_names
from honspark.apps.wiki.forest import Forest
from honspark.apps.wiki.terms import BUCKET_COUNT, compute_tf_idf

CLASS_BOUNDARY_COUNT = len(QUALITY_CLASSES) - 1
_STYLE_SCALE = 6  # brings the style scores to about the spread of the standardised features
_DEFAULT_WIDTH = len(STRUCTURE_FEATURES) + CLASS_BOUNDARY_COUNT + 1


@dataclass(frozen=True)
class StyleModel:
    """From the terms of the wikitext, a score for being above each class."""

    rarity: np.ndarray  # idf; 0 for terms that too few articles have
    weights: np.ndarray  # a byte each
    scale: np.ndarray

    def compute_scores(self, articles: Sequence[ArticleFeatures]) -> np.ndarray:
        rows = [compute_tf_idf(terms, self.rarity) @ self.weights.take(terms.buckets, axis=0) for _, terms in articles]
        return self.scale * np.reshape(rows, (-1, CLASS_BOUNDARY_COUNT))

    def is_valid(self) -> bool:
        return (
            self.rarity.shape == (BUCKET_COUNT,)
            and self.weights.shape == (BUCKET_COUNT, CLASS_BOUNDARY_COUNT)
            and self.scale.shape == (CLASS_BOUNDARY_COUNT,)
        )


@dataclass(frozen=True)
class FeatureScaler:
    """Standardises the structure features on a log scale, and sets the style scores beside them."""

    unit: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    most: np.ndarray  # values are clipped here, so that the linear model does not extrapolate

    def transform_features(self, structure: np.ndarray, style: np.ndarray) -> np.ndarray:
        standard = (np.log1p(np.minimum(structure, self.most) / self.unit) - self.mean) / self.spread
        return np.column_stack([standard, _STYLE_SCALE * style, style.sum(axis=1)]).astype(np.float32)

    def is_valid(self) -> bool:
        shapes = {self.unit.shape, self.mean.shape, self.spread.shape, self.most.shape}
        return shapes == {(len(STRUCTURE_FEATURES),)} and min(self.unit.min(), self.spread.min()) > 0


@dataclass(frozen=True)
class LogisticModel:
    weights: np.ndarray
    bias: np.ndarray

    def predict_probabilities(self, inputs: np.ndarray) -> np.ndarray:
        # Not a matrix product, whose rounding would depend on the other articles in the batch.
        logits = (inputs[:, np.newaxis] * self.weights).sum(axis=2) + self.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def is_valid(self) -> bool:
        class_count = len(QUALITY_CLASSES)
        return self.weights.shape == (class_count, _DEFAULT_WIDTH) and self.bias.shape == (class_count,)


@dataclass(frozen=True)
class Grader:
    """The paper's models are a forest alone. The default averages a forest and a logistic regression."""

    feature_set: str
    forest: Forest
    advisor: Advisor
    style: StyleModel | None = None
    scaling: FeatureScaler | None = None
    logistic: LogisticModel | None = None
    vocabulary: str = ""  # the fingerprint of the one that it was trained with, if its grades depend on that

    def predict_probabilities(self, articles: Sequence[ArticleFeatures]) -> np.ndarray:
        values = build_feature_matrix(articles, get_feature_names(self.feature_set))
        if not (self.style and self.scaling and self.logistic):
            return self.forest.predict_probabilities(values)
        inputs = self.scaling.transform_features(values, self.style.compute_scores(articles))
        return (self.forest.predict_probabilities(inputs) + self.logistic.predict_probabilities(inputs)) / 2

    def is_valid(self) -> bool:
        extras = (self.style, self.scaling, self.logistic)
        if self.feature_set == "default":
            is_consistent = all(part and part.is_valid() for part in extras) and self.forest.is_valid(_DEFAULT_WIDTH)
        else:
            is_consistent = not any(extras) and self.forest.is_valid(len(get_feature_names(self.feature_set)))
        return is_consistent and self.advisor.is_valid()
