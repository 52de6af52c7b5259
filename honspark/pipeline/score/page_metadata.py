"""Detect a page's language, dates, links to policies and availability."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from honspark.languages import DEFAULT_LANGUAGE
from honspark.languages.identification import CONVENTIONS, identify_language
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.availability import (
    MAX_INTERSTITIAL_WORDS,
    MAX_MESSAGE_WORDS,
    MAX_NOTICE_WORDS,
    MAX_TEASER_WORDS,
    STATEMENT_KINDS,
    Availability,
    classify_availability,
    has_notice_phrase,
)
from honspark.pipeline.extract.decoding import Body
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.extract.policy_links import PolicyKind
from honspark.pipeline.score import features as f
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.candidates import select_best_per_page
from honspark.pipeline.score.dates import decode_date
from honspark.pipeline.score.lexicon import CUE

_LANGUAGE_SAMPLE = 12  # passages
_LANGUAGE_SAMPLE_LENGTH = 1920  # bytes, divided equally among the sampled passages
_MIN_PROSE_LENGTH = 120  # bytes; with less, the title, headings and links are sampled too
_MAX_HTML_TAG_OFFSET = 2048
_LANG_ATTRIBUTE = re.compile(rb"""<html\b[^<>]*?[\s:]lang\s*=\s*["']?([a-z]{2})(?![a-z])""", re.IGNORECASE)
_MAX_INTERSTITIAL_LINKS = 12
_TOP_LEVEL_DOMAIN = re.compile(r"//[^/]*\.(\w+)(?=[:/]|$)")
_LINK_CUES = {
    PolicyKind.PRIVACY: CUE["privacy"],
    PolicyKind.ABOUT: CUE["about"],
    PolicyKind.LEGAL: CUE["legal"] | CUE["disclaimer"],
    PolicyKind.CONTACT: CUE["contact"],
}


def detect_languages(batch: PageBatchFeatures, bodies: Sequence[Body]) -> list[str | None]:
    """Return each page's ISO 639-1 code, or None if it has too little text. `bodies` are the raw pages."""
    is_text = (batch.flags & (m.MARKUP | m.BANNER) == 0) | (batch.flags & m.TITLE > 0)
    is_prose = is_text & batch.prose_mask & (batch.word_counts > 3)
    passages = batch.passages
    lengths = passages.ends - passages.starts
    is_short = batch.reduce_per_page(np.add, lengths * is_prose) < _MIN_PROSE_LENGTH
    indices = np.flatnonzero(is_prose | (is_text & is_short[passages.page_indices]))
    indices = select_best_per_page(batch, indices, lengths[indices], _LANGUAGE_SAMPLE)
    pages, starts = passages.page_indices[indices], passages.starts[indices]
    ends = np.minimum(passages.ends[indices], starts + _LANGUAGE_SAMPLE_LENGTH // np.bincount(pages)[pages])
    samples: list[list[bytes]] = [[] for _ in batch.urls]
    for page, start, end in np.stack([pages, starts, ends], axis=1).tolist():
        samples[page].append(passages.data[start:end])
    return [
        identify_language(b" ".join(sample).decode(errors="ignore"), _find_declared_language(body))
        for sample, body in zip(samples, bodies, strict=True)
    ]


def _find_declared_language(body: Body) -> str | None:
    match = _LANG_ATTRIBUTE.search(body, 0, _MAX_HTML_TAG_OFFSET)
    return match[1].decode() if match else None


def classify_pages(
    batch: PageBatchFeatures, bodies: Sequence[Body], charsets: Sequence[str | None]
) -> list[Availability]:
    """Return each page's availability. `bodies` are the raw pages. Those that are evidently content are not parsed."""
    word_counts = batch.reduce_per_page(np.add, batch.word_counts * batch.body_mask)
    is_bare = batch.reduce_per_page(np.add, (batch.flags & m.ALL_LINK > 0) * 1) <= _MAX_INTERSTITIAL_LINKS
    has_cookie_cue = batch.reduce_per_page(np.bitwise_or, batch.cues * batch.body_mask) & CUE["cookie"] > 0
    is_suspect = (word_counts <= MAX_MESSAGE_WORDS) | (is_bare & has_cookie_cue)
    is_suspect |= (is_bare | (batch.policy_kinds & STATEMENT_KINDS > 0)) & (word_counts <= MAX_TEASER_WORDS)
    headings = batch.find_first_per_page(batch.body_mask & (batch.flags & m.HEADING > 0))
    max_word_counts = np.where(is_bare, MAX_INTERSTITIAL_WORDS, MAX_NOTICE_WORDS)
    passages, availabilities = batch.passages, [Availability.CONTENT] * len(bodies)
    for page in np.flatnonzero(word_counts <= max_word_counts).tolist():
        if not is_suspect[page]:
            heading = passages.get_text(headings[page]) if headings[page] >= 0 else ""
            indices = range(*passages.page_offsets[page : page + 2]) if word_counts[page] <= MAX_TEASER_WORDS else ()
            teaser = " ".join(passages.get_text(index) for index in indices if batch.body_mask[index])
            if not has_notice_phrase(batch.titles[page], heading, teaser):
                continue
        outline = PageOutline(bytes(bodies[page]), charsets[page])
        availabilities[page] = classify_availability(outline, int(batch.policy_kinds[page]))
    return availabilities


def find_linked_policies(batch: PageBatchFeatures) -> Ints:
    """Return the `PolicyKind` bits that each page links to, judged by the text of its links."""
    is_label = (batch.flags & m.ALL_LINK > 0) & ((batch.word_counts <= 4) | (batch.flags & m.FOOTER > 0))
    cues = batch.reduce_per_page(np.bitwise_or, batch.cues * is_label)
    return np.sum([int(kind) * (cues & kind_cues > 0) for kind, kind_cues in _LINK_CUES.items()], axis=0)


def extract_page_dates(
    batch: PageBatchFeatures, indices: Ints, scores: np.ndarray, page_languages: Sequence[str | None]
) -> tuple[list[date | None], list[date | None]]:
    """Return each page's date of publication and its latest date, from the passages `indices` that meet `date`.

    Metadata cannot meet the criterion, but it does say which of the visible dates is the page's own.
    """
    page_count = len(batch.urls)
    published, updated = np.zeros(page_count, np.int64), np.zeros(page_count, np.int64)
    order = indices[np.argsort(scores, kind="stable")]
    for column, result in ((f.PUBLISHED, published), (f.UPDATED, updated)):
        dated = order[batch.facts[order, column] > 0]
        result[batch.passages.page_indices[dated]] = batch.facts[dated, column]  # the best is written last
    first_dates, latest_dates = [], []
    for page, numbers in enumerate(np.stack([batch.metadata_dates, published, updated], axis=1).tolist()):
        month_first = _is_month_first(page_languages[page], batch.urls[page])
        days = [day for number in numbers if number and (day := decode_date(number, month_first))]
        first_dates.append(days[0] if days else None)
        latest_dates.append(max(days, default=None))
    return first_dates, latest_dates


def _is_month_first(language: str | None, url: str) -> bool:
    conventions = CONVENTIONS.get(language or DEFAULT_LANGUAGE.code)
    if not conventions or not conventions.month_first:
        return False
    return not any(domain in conventions.day_first_domains for domain in _TOP_LEVEL_DOMAIN.findall(url))
