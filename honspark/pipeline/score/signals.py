"""Signals: the features of a passage's position and page. A model weighs them by name, such as `heading_cue:source`.

A signal's stored name is its registered kind, followed by its argument if it takes one.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce

import numpy as np

from honspark.checklists import HEADS, POLICY_KINDS
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score import features as f
from honspark.pipeline.score.batch_features import PageBatchFeatures, sigmoid
from honspark.pipeline.score.lexicon import CUE, TOPIC_CUES

_HEAD = {name: index for index, name in enumerate(HEADS)}
_POLICY = {name: 1 << bit for bit, name in enumerate(POLICY_KINDS)}
_FLAG = m.ZONE_BY_NAME | {"has_link": m.HAS_LINK, "all_link": m.ALL_LINK, "address": m.ADDRESS, "fields": m.FIELDS}
_NO_ARGUMENT = {"": 0}

_SignalFunction = Callable[[PageBatchFeatures, Ints, int], np.ndarray]
_SIGNALS: dict[str, tuple[_SignalFunction, Mapping[str, int]]] = {}


def compute_signals(batch: PageBatchFeatures, signals: Iterable[str], indices: Ints) -> np.ndarray:
    """Return the values of `signals`, with shape (indices, signals). `a*b` is the product of two signals."""

    @cache
    def compute_factor(name: str) -> np.ndarray:
        kind, _, argument = name.partition(":")
        function, arguments = _SIGNALS[kind]
        return function(batch, indices, arguments[argument]).astype(np.float64)

    return np.stack([reduce(np.multiply, map(compute_factor, signal.split("*"))) for signal in signals], axis=1)


def compute_signal_margins(batch: PageBatchFeatures, weights: Mapping[str, float], indices: Ints) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the size of the batch.
    return (compute_signals(batch, weights, indices) * list(weights.values())).sum(axis=1)


def compute_signal_scores(batch: PageBatchFeatures, weights: Mapping[str, float], indices: Ints) -> np.ndarray:
    return sigmoid(compute_signal_margins(batch, weights, indices))


def validate_signal(signal: str) -> None:
    for name in signal.split("*"):
        kind, _, argument = name.partition(":")
        if kind not in _SIGNALS or argument not in _SIGNALS[kind][1]:
            raise ValueError(f"{name!r} is not a signal")


def _register_signal(
    kind: str, arguments: Mapping[str, int] = _NO_ARGUMENT
) -> Callable[[_SignalFunction], _SignalFunction]:
    def register(function: _SignalFunction) -> _SignalFunction:
        _SIGNALS[kind] = function, arguments
        return function

    return register


@_register_signal("bias")
def _build_intercept(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.ones(len(indices))


# The passage itself


@_register_signal("logit", _HEAD)
def _get_logit(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    return batch.logits[indices, head]


@_register_signal("chance", _HEAD)
def _get_probability(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    return batch.probabilities[head, indices]


@_register_signal("cue", CUE)
def _has_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return batch.cues[indices] & cue > 0


@_register_signal("off_topic", TOPIC_CUES)
def _lacks_topic_cues(batch: PageBatchFeatures, indices: Ints, cues: int) -> np.ndarray:
    return batch.cues[indices] & cues == 0


@_register_signal("in", _FLAG)
def _has_flag(batch: PageBatchFeatures, indices: Ints, flag: int) -> np.ndarray:
    return batch.flags[indices] & flag > 0


@_register_signal("short")
def _measure_shortness(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.clip((8 - batch.word_counts[indices]) / 5, 0, 1)


@_register_signal("long")
def _measure_length(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.clip((batch.word_counts[indices] - 15) / 25, 0, 1)


@_register_signal("question")
def _is_question(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    ends = batch.passages.ends[indices]
    return (batch.passages.array[ends - 1] == ord("?")) | (batch.passages.array[ends - 2] == ord("?"))


@_register_signal("metadata_agrees")
def _matches_metadata_date(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return batch.dates[indices] // 100 == batch.metadata_dates[batch.passages.page_indices[indices]] // 100


# Its surroundings


@_register_signal("beside", _HEAD)
def _get_best_adjacent_probability(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    scores = batch.probabilities[head]
    return np.maximum(
        batch.take_or_zero(scores, batch.previous_index[indices]), batch.take_or_zero(scores, batch.next_index[indices])
    )


@_register_signal("nearby", _HEAD)
def _get_best_window_probability(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    return batch.probabilities[head][_get_window(batch, indices, 6)].max(axis=1)


def _get_window(batch: PageBatchFeatures, indices: Ints, radius: int) -> Ints:
    page = batch.passages.page_indices[indices]
    first, last = batch.passages.page_offsets[page], batch.passages.page_offsets[page + 1] - 1
    return np.clip(indices[:, None] + np.arange(-radius, radius + 1), first[:, None], last[:, None])


@_register_signal("linked", _HEAD)
def _get_best_link_probability(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    """Return the best probability among the URLs that the passage links to."""
    targets = np.minimum(indices[:, None] + np.arange(1, 5), len(batch.passages) - 1)
    is_own = (batch.flags[targets] & m.TARGET > 0) & (batch.previous_index[targets] == indices[:, None])
    return (batch.probabilities[head][targets] * is_own).max(axis=1)


@_register_signal("cue_before", CUE)
def _has_previous_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return _has_label_cue(batch, batch.previous_index[indices], cue)


@_register_signal("cue_beside", CUE)
def _has_adjacent_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return _has_label_cue(batch, batch.previous_index[indices], cue) | _has_label_cue(
        batch, batch.next_index[indices], cue
    )


@_register_signal("heading_cue", CUE)
def _has_heading_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return _has_label_cue(batch, batch.heading_index[indices], cue)


def _has_label_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    """Test whether the passages `indices` have `cue`, and are short enough to be a label."""
    return (batch.take_or_zero(batch.cues, indices) & cue > 0) & (batch.take_or_zero(batch.word_counts, indices) <= 10)


@_register_signal("under_heading")
def _is_under_heading(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return (batch.heading_index[indices] >= 0) & (indices - batch.heading_index[indices] <= 3)


@_register_signal("among_links")
def _measure_link_share(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    """Detect teasers and directories, whose names and dates belong to other pages."""
    return (batch.flags[_get_window(batch, indices, 4)] & (m.ALL_LINK | m.TARGET) > 0).mean(axis=1)


@_register_signal("at_start")
def _measure_start_proximity(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    """Measure closeness to the start of the running text. Bylines are just before it, or just after it."""
    return np.exp(-batch.words_before[indices] / 60)


@_register_signal("at_end")
def _measure_end_proximity(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.exp(-batch.words_after[indices] / 60)


@_register_signal("before_text")
def _measure_following_text(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    last = np.minimum(indices + 5, batch.passages.page_offsets[batch.passages.page_indices[indices] + 1] - 1)
    return np.minimum(batch.words_after[indices] - batch.words_after[last], 60) / 60


# Its page


def _reduce_page(batch: PageBatchFeatures, indices: Ints, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    return batch.reduce_per_page(operation, values)[batch.passages.page_indices[indices]]


@_register_signal("page_best", _HEAD)
def _get_best_page_probability(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    return _reduce_page(batch, indices, np.maximum, batch.probabilities[head])


@_register_signal("page_sum", _HEAD)
def _sum_page_probabilities(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    return np.log1p(np.minimum(_reduce_page(batch, indices, np.add, batch.probabilities[head] ** 2), 10))


@_register_signal("page_score", {"references": _HEAD["references"]})
def _get_page_score(batch: PageBatchFeatures, indices: Ints, head: int) -> np.ndarray:
    """Return the page's final score for `head`, which must have been scored earlier."""
    return batch.page_scores[head, batch.passages.page_indices[indices]]


@_register_signal("page_length")
def _measure_page_length(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.log1p(np.minimum(batch.words_before[indices] + batch.words_after[indices], 3000) / 200)


@_register_signal("page_cues", CUE)
def _count_page_cues(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return np.log1p(np.minimum(_reduce_page(batch, indices, np.add, (batch.cues & cue > 0) * 1), 10))


@_register_signal("title_cue", CUE)
def _has_title_cue(batch: PageBatchFeatures, indices: Ints, cue: int) -> np.ndarray:
    return batch.take_or_zero(batch.cues, batch.title_index[batch.passages.page_indices[indices]]) & cue > 0


@_register_signal("policy", _POLICY)
def _is_policy_page(batch: PageBatchFeatures, indices: Ints, kind: int) -> np.ndarray:
    return batch.policy_kinds[batch.passages.page_indices[indices]] & kind > 0


@_register_signal("health_density")
def _measure_body_health_density(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return _compute_density(batch, indices, batch.body_mask)


@_register_signal("health_density_around")
def _measure_boilerplate_health_density(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    """Measure health words in menus and link lists, which show the site's subject even if the page does not."""
    return _compute_density(batch, indices, batch.passages.visible_mask & ~batch.body_mask)


def _compute_density(batch: PageBatchFeatures, indices: Ints, mask: np.ndarray) -> np.ndarray:
    health = _reduce_page(batch, indices, np.add, batch.facts[:, f.HEALTH_WORDS] * mask)
    return np.sqrt(
        np.minimum(health / (_reduce_page(batch, indices, np.add, batch.word_counts * mask) + 30), 0.12) * 25
    )


@_register_signal("health_variety")
def _count_health_stems(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    return np.log1p(np.bitwise_count(_reduce_page(batch, indices, np.bitwise_or, batch.facts[:, f.HEALTH_STEMS])) * 1.0)


@_register_signal("title_health")
def _count_title_health_words(batch: PageBatchFeatures, indices: Ints, _: int) -> np.ndarray:
    titles = batch.title_index[batch.passages.page_indices[indices]]
    return np.minimum(batch.take_or_zero(batch.facts[:, f.HEALTH_WORDS], titles), 2)
