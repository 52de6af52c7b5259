"""Looks a proof of an earlier crawl up in the current one by its words, and rates what remains in its place."""

import re
from collections.abc import Iterator
from itertools import accumulate

from rapidfuzz.distance import Indel

from honspark.apps.watch.alerts import MAX_QUOTE_LENGTH, Quote
from honspark.apps.watch.observation import Observation, ObservedPage
from honspark.apps.watch.statements import find_opposite_disclaimer
from honspark.apps.watch.text_diff import (
    Words,
    build_text_excerpt,
    compute_similarity,
    find_missing_texts,
    is_negated,
    join_normalized_words,
    split_words,
)
from honspark.core.text import split_quote
from honspark.pipeline.score.evidence import EvidenceCandidate
from honspark.pipeline.score.lexicon import CUE
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.texts import build_text_features
from honspark.pipeline.verify.candidate_scores import iter_rated_quotes

NAMED_CRITERION = "authority"
_MIN_DISTINCTIVE_WORD_COUNT = 8  # shorter passages are searched only on their original page
_MIN_REPLACEMENT_SIMILARITY = 0.3
_MAX_SPAN_PASSAGE_COUNT = 3  # adjacent passages in one part of a quote
_MIN_PROOF_LOGIT = -2.0
_CONTACT_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d[\d ()./-]{7,}\d")  # e-mail or telephone
_WORD = re.compile(r"[^\W\d]{2,}")


def is_visible(current: Observation, quote: Quote) -> bool:
    """Return whether each part of `quote`, or a minor edit of it, is on a readable page."""
    own_pages = [page for page in [current.get_page(quote.url)] if page and not page.row["problem"]]
    return all(_is_part_visible(current, own_pages, part) for part in split_quote(quote.text or ""))


def is_verbatim(observation: Observation, quote: Quote) -> bool:
    """Return whether a readable page has all the parts of `quote`, word for word."""
    return bool(list_quoting_pages(observation, quote.text or ""))


def list_quoting_pages(observation: Observation, text: str) -> list[ObservedPage]:
    phrases = [join_normalized_words([part]) for part in split_quote(text)]
    return [page for page in observation.readable_pages if all(phrase in page.normalized_text for phrase in phrases)]


def has_contact_address(current: Observation, quote: Quote) -> bool:
    """Return whether an e-mail address or a telephone number of `quote` is on any readable page."""
    addresses = _CONTACT_ADDRESS.findall(" ".join(split_quote(quote.text or "")))
    return any(address in text for page in current.readable_pages for text in page.texts for address in addresses)


def extract_names(quote: Quote) -> set[str]:
    """Return the capitalized words of `quote`, normalized for a search in `normalized_text`."""
    return {join_normalized_words([word]) for word in _WORD.findall(quote.text or "") if word.istitle()}


def has_person_name(model: DetectorModel, quote: Quote) -> bool:
    return bool(build_text_features(model, [quote.text or ""]).cues[0] & CUE["name"])


def is_possible_proof(model: DetectorModel, criterion: str, quote: Quote) -> bool:
    """Return False if the verifier clearly rejects `quote`, without its page context, as a proof of `criterion`."""
    logit, _ = next(iter_rated_quotes(model, EvidenceCandidate(criterion, quote.score, quote.text or "")))
    return logit >= _MIN_PROOF_LOGIT


def find_removed_names(current: Observation, quote: Quote) -> set[str]:
    """Return the capitalized words of `quote` that have left its page, unless the whole quote has moved."""
    page = current.get_page(quote.url)
    removed_names = {name for name in extract_names(quote) if not page or name not in page.normalized_text}
    return set() if removed_names and is_verbatim(current, quote) else removed_names


def find_reversal(previous: Observation, current: Observation, disclaimer: Quote) -> Quote | None:
    """Return a passage that is new on the page of `disclaimer` and says its opposite, or None."""
    old, new = previous.get_page(disclaimer.url), current.get_page(disclaimer.url)
    if not old or not new or new.row["problem"] or new.is_translation_of(old):
        return None
    # Only at the disclaimer's position, since an article may well say that one drug replaces another.
    disclaimer_words = join_normalized_words([disclaimer.text or ""])
    added_texts = [
        text
        for removed, added in _iter_edits(old.texts, new.texts)
        if any(join_normalized_words([passage]) in disclaimer_words for passage in removed)
        for text in added[:_MAX_SPAN_PASSAGE_COUNT]
    ]
    opposite = find_opposite_disclaimer(disclaimer.text or "", added_texts, old.row["language"])
    return Quote(new.url, opposite) if opposite else None


def quote_replacement(previous: Observation, current: Observation, quote: Quote) -> Quote:
    """Return the text that stands in place of `quote` or, in brackets, why there is none."""
    old, new = previous.get_page(quote.url), current.get_page(quote.url)
    if not old or not new or new.row["problem"]:
        return Quote(quote.url, "[the page is gone]")
    words = split_words(quote.text or "")
    added_texts = find_missing_texts(new.texts, old.texts)
    closest = max(added_texts, key=lambda text: compute_similarity(words, split_words(text)), default="")
    if compute_similarity(words, split_words(closest)) >= _MIN_REPLACEMENT_SIMILARITY:
        return Quote(new.url, build_text_excerpt([closest], MAX_QUOTE_LENGTH))
    added_content = build_text_excerpt(find_missing_texts(new.content, old.texts))
    return Quote(new.url, added_content or "[the passage has been removed]")


def _iter_edits(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the removed and the added passages between each two runs of unchanged ones."""
    old_start = new_start = 0
    for old_index, new_index, size in Indel.opcodes(old, new).as_matching_blocks():
        yield old[old_start:old_index], new[new_start:new_index]
        old_start, new_start = old_index + size, new_index + size


def _is_part_visible(current: Observation, own_pages: list[ObservedPage], text: str) -> bool:
    words, phrase = split_words(text), join_normalized_words([text])
    if len(words) < _MIN_DISTINCTIVE_WORD_COUNT:
        return bool(words) and any(phrase in page.normalized_text for page in own_pages)
    phrase = phrase.rstrip()  # a long quote may end within a word
    if any(phrase in page.normalized_text for page in (*own_pages, *current.readable_pages)):
        return True
    return any(_is_minor_edit(words, span) for page in own_pages for span in _iter_spans(page))


def _iter_spans(page: ObservedPage) -> Iterator[Words]:
    passages = [split_words(text) for text in page.texts]
    for index in range(len(passages)):
        yield from accumulate(passages[index : index + _MAX_SPAN_PASSAGE_COUNT])


def _is_minor_edit(old: Words, new: Words) -> bool:
    """Return whether `new` only adds or replaces a few words. A deletion or a changed negation is not minor."""
    if not len(old) <= len(new) <= 2 * len(old):
        return False
    common_word_count = compute_similarity(old, new) * (len(old) + len(new)) / 2
    return common_word_count >= 0.9 * len(old) and is_negated(old) == is_negated(new)
