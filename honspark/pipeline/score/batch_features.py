"""The features of a batch of pages, computed on demand, from which the signals are derived."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Floats, Ints
from honspark.pipeline.extract.passages import Passages
from honspark.pipeline.extract.policy_links import classify_policy_link
from honspark.pipeline.score import features as f
from honspark.pipeline.score.dates import AMBIGUOUS_ORDER_FLAG
from honspark.pipeline.score.relative_dates import resolve_relative_dates

Mask = NDArray[np.bool_]
_WRAPPER_SHARE = 0.6  # a zone that holds more of a page's prose than this is a misleading name on a wrapper
_WRAPPER_WORDS = 120
_MIN_SENTENCE_WORDS = 20
_BOILERPLATE_ZONES = (m.NAV, m.FOOTER, m.ASIDE, m.COMMENTS, m.BANNER, m.FORM, m.EVENT, m.TESTIMONIAL)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


@dataclass(frozen=True)
class PageBatchFeatures:
    """Arrays have one value per passage unless stated otherwise. An index of -1 means no such passage."""

    passages: Passages
    logits: Floats
    facts: Ints
    urls: Sequence[str]
    capture_days: Ints  # the day of each capture, as yyyymmdd

    def __post_init__(self) -> None:
        capture_days = self.capture_days[self.passages.page_indices]
        for column in (f.PUBLISHED, f.UPDATED):
            resolve_relative_dates(self.facts[:, column], capture_days)

    @cached_property
    def cues(self) -> Ints:
        return self.facts[:, f.CUES].copy()

    @cached_property
    def word_counts(self) -> Ints:
        return self.facts[:, f.WORDS].copy()

    @cached_property
    def prose_mask(self) -> Mask:
        return self.passages.flags & (m.MARKUP | m.ALL_LINK) == 0

    @cached_property
    def flags(self) -> Ints:
        """The passages' flags, without any zone that wraps most of its page."""
        flags, words = self.passages.flags.copy(), self.word_counts * self.prose_mask
        max_words = np.maximum(self.reduce_per_page(np.add, words) * _WRAPPER_SHARE, _WRAPPER_WORDS)
        wrappers = np.sum(
            [
                zone * (self.reduce_per_page(np.add, words * (flags & zone > 0)) > max_words)
                for zone in _BOILERPLATE_ZONES
            ],
            0,
        )
        return flags & ~wrappers[self.passages.page_indices]

    @cached_property
    def body_mask(self) -> Mask:
        """The passages that are the page's own content."""
        return self.prose_mask & (self.flags & (m.NAV | m.FOOTER | m.BANNER) == 0)

    @cached_property
    def words_before(self) -> Ints:
        """Words of running text on the page, before each passage."""
        total = np.cumsum(self._running_text) - self._running_text
        return total - total[self.passages.page_offsets[self.passages.page_indices]]

    @cached_property
    def words_after(self) -> Ints:
        totals = self.reduce_per_page(np.add, self._running_text)
        return totals[self.passages.page_indices] - self.words_before - self._running_text

    @cached_property
    def _running_text(self) -> Ints:
        is_sentence = self.body_mask & (self.word_counts >= _MIN_SENTENCE_WORDS)
        return self.word_counts * (is_sentence & (self.flags & (m.ASIDE | m.COMMENTS) == 0))

    @cached_property
    def page_scores(self) -> np.ndarray:
        """Shape (heads, pages). Filled in as each head is scored."""
        return np.zeros((self.logits.shape[1], len(self.urls)))

    @cached_property
    def probabilities(self) -> Floats:
        """Shape (heads, passages)."""
        return sigmoid(np.ascontiguousarray(self.logits.T))

    @cached_property
    def title_index(self) -> Ints:
        return self.find_first_per_page(self.flags & m.TITLE > 0)

    @cached_property
    def titles(self) -> list[str]:
        return [self.passages.get_text(index) if index >= 0 else "" for index in self.title_index.tolist()]

    @cached_property
    def policy_kinds(self) -> Ints:
        """Per page, the `PolicyKind` bits that its URL and title suggest."""
        labels = (title.replace(" - ", "|").replace(" – ", "|").partition("|")[0] for title in self.titles)
        return np.array(
            [classify_policy_link(url, label) for url, label in zip(self.urls, labels, strict=True)], np.int64
        )

    @cached_property
    def dates(self) -> Ints:
        """Each passage's date as yyyymmdd, or 0."""
        return (self.facts[:, [f.PUBLISHED, f.UPDATED]] % AMBIGUOUS_ORDER_FLAG).max(axis=1)

    @cached_property
    def metadata_dates(self) -> Ints:
        is_dated = (self.flags & m.META_DATE > 0) & (self.dates > 0)
        return self.take_or_zero(self.dates, self.find_first_per_page(is_dated))

    @cached_property
    def previous_index(self) -> Ints:
        """The visible passage before each, or -1."""
        return self._find_previous(self.passages.visible_mask)

    @cached_property
    def heading_index(self) -> Ints:
        """The heading above each passage, or -1."""
        return self._find_previous(self.flags & (m.HEADING | m.MARKUP) == m.HEADING)

    @cached_property
    def next_index(self) -> Ints:
        """The visible passage after each, or -1."""
        visible = np.append(np.flatnonzero(self.passages.visible_mask), len(self.passages))
        after = visible[np.cumsum(self.passages.visible_mask)]
        return np.where(after < self.passages.page_offsets[self.passages.page_indices + 1], after, -1)

    def _find_previous(self, mask: Mask) -> Ints:
        latest = np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
        before = np.append(-1, latest)[:-1]
        return np.where(before >= self.passages.page_offsets[self.passages.page_indices], before, -1)

    def reduce_per_page(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce `values`, one per passage, to one per page. A page without passages gets 0."""
        offsets = self.passages.page_offsets
        has_passages = offsets[:-1] < offsets[1:]
        result = np.zeros(len(has_passages), values.dtype)
        result[has_passages] = operation.reduceat(values, offsets[:-1][has_passages])
        return result

    def find_first_per_page(self, mask: Mask) -> Ints:
        """Return the index of each page's first passage in `mask`, or -1."""
        indices = np.flatnonzero(mask)[::-1]
        result = np.full(len(self.urls), -1)
        result[self.passages.page_indices[indices]] = indices
        return result

    @staticmethod
    def take_or_zero(values: np.ndarray, indices: Ints) -> np.ndarray:
        """Return `values[indices]`, with 0 where the index is -1."""
        return np.where(indices >= 0, values[indices], 0) if len(values) else np.zeros(len(indices), values.dtype)
