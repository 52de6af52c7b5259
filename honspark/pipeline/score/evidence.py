"""Evidence candidates: the quotes that the first stage passes to the verifier, each with its context on the page."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from honspark.checklists import DETECTORS, HEADS
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.candidates import select_best_per_page
from honspark.pipeline.score.lexicon import CUE
from honspark.pipeline.score.quotes import WidenedQuote, join_parts, list_alternative_parts, widen_quote

HEALTH_PAGE_THRESHOLD = 0.5
_MIN_TOPIC_WORDS = 150  # a shorter page has no clear topic
# The verifier practically never lifts a lower score over its threshold.
_MIN_SCORES = dict.fromkeys(DETECTORS, 0.05) | dict.fromkeys(("references", "date", "contact"), 0.1)
_MIN_SHORT_PAGE_LOGIT = -2.5  # of the passage alone, since a short page gives the context model little to go on
_MIN_STATEMENT_WORDS = 5
_ADDRESS_CUES = CUE["email"] | CUE["phone"] | CUE["postcode"]
_MAX_PAGE_CANDIDATES = 4  # for each criterion
_ZONE_NAMES = {
    m.NAV: "menu",
    m.FOOTER: "footer",
    m.ASIDE: "sidebar",
    m.BYLINE: "byline",
    m.SOURCES: "sources",
    m.EVENT: "event",
    m.TESTIMONIAL: "testimonial",
    m.FORM: "form",
    m.HEADING: "heading",
    m.TIME: "time",
    m.ITEM: "list",
    m.ALL_LINK: "link",
}
_MAX_CONTEXT_LENGTH = 150  # characters; the verifier reads fewer
_URL_PREFIX = re.compile(r"^\W*(?:https?://)?(?:www\.)?")
_URL_PATH = re.compile(r"[^/]*//[^/]*([^?#]*?)(?:(?:index)?\.\w+)?(?:[?#]|$)")
_WORD = re.compile(r"[^\W\d_]+")


class QuoteContext(NamedTuple):
    zone: str = ""  # such as "footer link", and the target of a link
    page: str = ""  # the words of the URL's path, and the title
    heading: str = ""
    before: str = ""
    after: str = ""


class EvidenceCandidate(NamedTuple):
    criterion: str
    score: float  # of the first stage
    quote: str
    is_complete: bool = False
    context: Sequence[str] = QuoteContext()
    is_on_short_page: bool = False
    alternatives: Sequence[str] = ()  # the same passage with another name, label or source, or with none
    sources: Sequence[EvidenceCandidate] | None = None  # of a claim: the `references` of its page


def build_candidate(batch: PageBatchFeatures, criterion: str, index: int, score: float) -> EvidenceCandidate:
    """Return passage `index`, widened and with its context, as a candidate for `criterion`."""
    quote = widen_quote(batch, criterion, index)
    context = _build_context(batch, quote)
    alternatives = [join_parts(batch, quote.span, part) for part in list_alternative_parts(batch, criterion, quote)]
    return EvidenceCandidate(criterion, score, quote.text, bool(quote.is_complete), context, alternatives=alternatives)


class CandidateCollector:
    """Builds the column `candidates`. It is null for a page on another topic than health, which saves the work."""

    def __init__(self, batch: PageBatchFeatures, health: np.ndarray) -> None:
        word_counts = batch.reduce_per_page(np.add, batch.word_counts * batch.passages.visible_mask)
        self._batch, self.is_short = batch, word_counts < _MIN_TOPIC_WORDS
        self._page_mask = (health >= HEALTH_PAGE_THRESHOLD) | (batch.policy_kinds > 0) | self.is_short
        self._candidates: list[list[EvidenceCandidate]] = [[] for _ in health]

    def add_candidates(self, criterion: str, indices: Ints, scores: np.ndarray) -> None:
        """Keep each page's best passages among `indices`, which are sorted."""
        pages = self._batch.passages.page_indices
        mask = (scores >= _MIN_SCORES[criterion]) & self._page_mask[pages[indices]]
        is_likely = self._batch.logits[indices, HEADS.index(criterion)] > _MIN_SHORT_PAGE_LOGIT
        is_label = (self._batch.word_counts[indices] < _MIN_STATEMENT_WORDS) | ~self._batch.prose_mask[indices]
        is_address = (self._batch.cues[indices] & _ADDRESS_CUES > 0) | (self._batch.flags[indices] & m.FIELDS > 0)
        mask |= self.is_short[pages[indices]] & is_likely & (~is_label | (is_address & (criterion == "contact")))
        if mask.any():
            best = select_best_per_page(self._batch, indices[mask], scores[mask], _MAX_PAGE_CANDIDATES)
            for index, position in zip(best.tolist(), np.searchsorted(indices, best).tolist(), strict=True):
                candidate = build_candidate(self._batch, criterion, index, scores[position].item())
                is_short = self.is_short[pages[index]].item()
                self._candidates[pages[index]].append(candidate._replace(is_on_short_page=is_short))

    def build_column(self) -> list[str | None]:
        return [
            json.dumps(candidates, ensure_ascii=False) if is_collected else None
            for candidates, is_collected in zip(self._candidates, self._page_mask, strict=True)
        ]


def parse_candidates(serialized: str) -> list[EvidenceCandidate]:
    return [EvidenceCandidate(*fields) for fields in json.loads(serialized)]


def _build_context(batch: PageBatchFeatures, quote: WidenedQuote) -> QuoteContext:
    def get_text(index: int) -> str:
        return batch.passages.get_text(index) if index >= 0 else ""

    first_index, last_index = quote.span[0], quote.span[-1]
    page, flags = batch.passages.page_indices[first_index], int(batch.flags[last_index])
    zones = [name for flag, name in _ZONE_NAMES.items() if flags & flag]
    target = last_index + 1
    if target < len(batch.flags) and batch.flags[target] & m.TARGET and batch.previous_index[target] >= 0:
        zones.append(_URL_PREFIX.sub("", get_text(target))[:40])
    path = _URL_PATH.match(batch.urls[page])
    return QuoteContext(
        " ".join(zones),
        f"{' '.join(_WORD.findall(path[1])[:3] if path else [])} | {batch.titles[page][:_MAX_CONTEXT_LENGTH]}",
        get_text(batch.heading_index[first_index])[:_MAX_CONTEXT_LENGTH],
        get_text(batch.previous_index[first_index])[-_MAX_CONTEXT_LENGTH:],
        get_text(batch.next_index[last_index])[:_MAX_CONTEXT_LENGTH],
    )
