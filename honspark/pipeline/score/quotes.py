"""Widen a passage to a quote that proves its criterion without the rest of the page."""

import re
from typing import NamedTuple

from honspark.core.text import LINK_PART_PREFIX, QUOTE_GAP
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.passages import Passages
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.quote_parts import PART_FINDERS, list_possible_parts

_MAX_PART_LENGTH = 1500  # characters
_MAX_URL_LENGTH = 200
_PHONE_SUFFIX_LENGTH = 7  # digits; a number is often written without the prefix of its country
_NOT_A_LETTER = re.compile(r"\W+")
_SENTENCE_END = re.compile(r"""[.!?…]["'”»)\]]*$""")


class WidenedQuote(NamedTuple):
    text: str
    is_complete: bool  # false if a reviewer would prefer another passage: one beside its name, label or source
    span: list[int]  # the adjacent passages that make whole sentences
    part: int  # the passage or link target that completes them, or -1


def quote_markup(passages: Passages, index: int) -> str | None:
    """Return the quote for a form or a link, or None if passage `index` is neither."""
    flags = passages.flags[index]
    if not flags & (m.FIELDS | m.ADDRESS):
        return None
    text = passages.get_text(index)[:_MAX_PART_LENGTH]
    if flags & m.FIELDS:
        return f"[form with a message box] {text}".rstrip()
    return "[e-mail link]" if text.startswith("/") else f"[link] {text.partition('?')[0]}"


def build_quote(batch: PageBatchFeatures, criterion: str, index: int) -> str:
    return widen_quote(batch, criterion, index).text


def widen_quote(batch: PageBatchFeatures, criterion: str, index: int) -> WidenedQuote:
    """Return the passage at `index` in whole sentences, with the name, label or source that `criterion` needs."""
    if batch.flags[index] & m.ADDRESS:
        index = _find_written_address(batch, index)
    if markup := quote_markup(batch.passages, index):
        return WidenedQuote(markup, False, [index], -1)
    previous_index, next_index = int(batch.previous_index[index]), int(batch.next_index[index])
    span = [previous_index] if _continues_sentence(batch, previous_index, index) else []
    span += [index, next_index] if _continues_sentence(batch, index, next_index) else [index]
    part, is_complete = PART_FINDERS[criterion](batch, span) if criterion in PART_FINDERS else (-1, True)
    return WidenedQuote(join_parts(batch, span, part), is_complete, span, part)


def list_alternative_parts(batch: PageBatchFeatures, criterion: str, quote: WidenedQuote) -> list[int]:
    """Return the other passages that could complete the span of `quote`, with -1 for the span alone."""
    if batch.flags[quote.span[0]] & (m.FIELDS | m.ADDRESS):
        return []
    parts = dict.fromkeys([-1, *list_possible_parts(batch, criterion, quote.span)])
    return [part for part in parts if part != quote.part and part not in quote.span]


def join_parts(batch: PageBatchFeatures, span: list[int], part: int) -> str:
    """Return the text of the adjacent passages `span` and of the passage `part`, or -1, in the order of the page."""

    def get_text(index: int) -> str:
        return batch.passages.get_text(index)[:_MAX_PART_LENGTH]

    text = " ".join(map(get_text, span))
    if part < 0:
        return text
    if batch.flags[part] & m.TARGET:
        url = get_text(part)[:_MAX_URL_LENGTH]
        return text if url in text else text + LINK_PART_PREFIX + url
    separator = " " if part in (batch.previous_index[span[0]], batch.next_index[span[-1]]) else QUOTE_GAP
    return separator.join((get_text(part), text) if part < span[0] else (text, get_text(part)))


def _find_written_address(batch: PageBatchFeatures, link_index: int) -> int:
    """Return the passage beside a `mailto:` or `tel:` link that spells out its address, or else `link_index`."""
    address = _NOT_A_LETTER.sub("", batch.passages.get_text(link_index).partition(":")[2].partition("?")[0]).lower()
    for index in (int(batch.previous_index[link_index]), int(batch.next_index[link_index])):
        text = _NOT_A_LETTER.sub("", batch.passages.get_text(index)).lower() if index >= 0 else ""
        if address and (address[-_PHONE_SUFFIX_LENGTH:] if address.isdigit() else address) in text:
            return index
    return link_index


def _continues_sentence(batch: PageBatchFeatures, index: int, next_index: int) -> bool:
    """Return whether a line break or a list cuts one sentence between the two passages."""
    if min(index, next_index) < 0:
        return False
    flags, next_flags = int(batch.flags[index]), int(batch.flags[next_index])
    if (flags | next_flags) & (m.NAV | m.ALL_LINK) or (flags ^ next_flags) & (m.FOOTER | m.ASIDE | m.HEADING):
        return False
    text = batch.passages.get_text(index)
    if text.endswith(":"):
        return True
    return not _SENTENCE_END.search(text[-8:]) and batch.passages.get_text(next_index)[:1].islower()
