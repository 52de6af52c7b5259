"""Advice: the features on which an article is furthest below the median of the next class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.apps.wiki.features import ArticleFeatures, build_feature_matrix


class AdviceRule(NamedTuple):
    feature: str
    direction: int  # whether more is better, or less
    unit: float  # a difference smaller than this is not worth a mention
    text: str  # with a placeholder for the article's value
    format_spec: str = ",.0f"


ACTIONS = (
    AdviceRule("prose_characters", 1, 500, "Expand the text: {} characters of prose"),
    AdviceRule("citations", 1, 2, "Cite more sources: {} references"),
    AdviceRule("uncited_share", -1, 0.1, "Add footnotes: {} of the text is in paragraphs without one", ".0%"),
    AdviceRule("lead_characters", 1, 200, "Sum up the article in a fuller lead: {} characters"),
    AdviceRule("sections", 1, 2, "Cover more aspects, under headings: {} sections"),
    AdviceRule("short_paragraph_share", -1, 0.15, "Merge or develop short paragraphs: {} of all", ".0%"),
    AdviceRule("images", 1, 2, "Add images: {} outside the infobox"),
    AdviceRule("links", 1, 10, "Link to related articles: {} links"),
    AdviceRule("bare_link_share", -1, 0.1, "Turn bare links into full citations: {} of the footnotes", ".0%"),
    AdviceRule("citation_needed_tags", -1, 1, "Source the claims tagged 'citation needed': {}"),
    AdviceRule("cleanup_banners", -1, 1, "Resolve the cleanup banners: {}"),
)
_FEATURES = [action.feature for action in ACTIONS]
_DIRECTIONS = np.array([action.direction for action in ACTIONS])
_UNITS = np.array([action.unit for action in ACTIONS])
_MAX_ACTIONS = 3
_MIN_WEIGHT = 0.25  # a cleanup banner is worth resolving even where the next class has as many


@dataclass(frozen=True)
class Advisor:
    """Both arrays have a row for each class to reach, from Start up, and a column for each action."""

    typical: np.ndarray  # the median
    weights: np.ndarray  # the log odds of that class over the one below, for a step on the feature's log scale

    @classmethod
    def fit(cls, articles: Sequence[ArticleFeatures], labels: np.ndarray) -> Self:
        values = build_feature_matrix(articles, _FEATURES)
        by_class = [values[labels == label] for label in range(len(QUALITY_CLASSES))]
        means = np.array([_apply_log_scale(rows).mean(axis=0) for rows in by_class])
        variances = np.array([_apply_log_scale(rows).var(axis=0) for rows in by_class])
        weights = _DIRECTIONS * np.diff(means, axis=0) / ((variances[1:] + variances[:-1]) / 2 + 0.1)
        return cls(np.array([np.median(rows, axis=0) for rows in by_class[1:]]), weights.clip(_MIN_WEIGHT))

    def generate_advice(self, articles: Sequence[ArticleFeatures], grades: np.ndarray) -> list[list[str]]:
        """Return up to three suggestions per article. A featured article is compared with its own class."""
        values, steps = build_feature_matrix(articles, _FEATURES), np.minimum(grades, len(self.typical) - 1)
        typical = self.typical[steps]
        gains = self.weights[steps] * _DIRECTIONS * (_apply_log_scale(typical) - _apply_log_scale(values))
        gains[_DIRECTIONS * (typical - values) < _UNITS] = 0
        best = np.argsort(-gains, axis=1, kind="stable")[:, :_MAX_ACTIONS].tolist()
        return [
            [
                _format_advice(ACTIONS[n], values[row, n], typical[row, n], QUALITY_CLASSES[step + 1])
                for n in best[row]
                if gains[row, n]
            ]
            for row, step in enumerate(steps)
        ]

    def is_valid(self) -> bool:
        return self.typical.shape == self.weights.shape == (len(QUALITY_CLASSES) - 1, len(ACTIONS))


def _apply_log_scale(values: np.ndarray) -> np.ndarray:
    return np.log1p(values / _UNITS)


def _format_advice(action: AdviceRule, value: float, typical: float, target_class: str) -> str:
    text = action.text.format(format(value, action.format_spec))
    return f"{text} (typical {target_class}: {typical:{action.format_spec}})"
