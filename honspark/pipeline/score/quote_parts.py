"""Find the passage that completes a quote: the name for a qualification, the source for a claim, a date's label.

Each finder takes the indices of the quote's adjacent passages. It returns the index of the passage to add, or -1, and
whether the quote is then complete.
"""

import re
from collections.abc import Callable

import numpy as np

from honspark.checklists import HEADS
from honspark.pipeline.extract import markup as m
from honspark.pipeline.score import features as f
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.candidates import is_reference_entry
from honspark.pipeline.score.lexicon import CUE

type PartFinder = Callable[[PageBatchFeatures, list[int]], tuple[int, bool]]

_MAX_LABEL_WORDS = 8
_MAX_NAME_WORDS = 4
_MAX_NAME_OFFSET = 3  # words before a person's name; a later name is usually a university's or a town's
_MAX_NAME_DISTANCE = 25  # passages
_MIN_NAME_RANK = 1.6
_MIN_ALTERNATIVE_NAME_RANK = 1.3  # a short passage nearby, such as a menu, has less
_MAX_HEADING_DISTANCE = 6  # passages from a bare date, or from a qualification to the name above it
_MAX_LINK_COUNT = 8  # of one passage
_MAX_SOURCE_COUNT = 40  # of one page, that are compared with a claim
_SHARED_STEM_BONUS, _MAX_SHARED_STEM_COUNT = 0.8, 4
_ALTERNATIVE_COUNT = 2  # of names, sources or claims
_STEM = re.compile(r"\b[^\W\d]{6}")
_QUALIFICATION_CUES = CUE["degree"] | CUE["profession"] | CUE["trained"]
_DATE_LABEL_CUES = CUE["updated"] | CUE["published"]
_TRACEABLE_CUES = CUE["scholarly"] | CUE["journal"] | CUE["year"] | CUE["link"]
_REFERENCES, _CLAIM = HEADS.index("references"), HEADS.index("claim")
_CITATION_MARKER = re.compile(r"(?<!\d)[\[(](\d{1,2})(?:[,–-] ?\d{1,2})*[\])]")  # not an issue, as in 12(3)
_UNUSABLE_ADDRESS = re.compile(r"^\W*(?:tele)?fax|\[email\sprotected]", re.IGNORECASE)  # the latter is Cloudflare's
_CAPITALIZED_WORD = r"[A-ZÀ-ÞĆŁŚŹŻ][^\W\d]+"
_FULL_NAME = re.compile(rf"({_CAPITALIZED_WORD})(?: (?:[A-Z]\.|d[aeio]s?|v[ao]n|de[rn]))* ({_CAPITALIZED_WORD})")


def _combine_cues(batch: PageBatchFeatures, span: list[int]) -> int:
    return int(np.bitwise_or.reduce(batch.cues[span]))


def _is_label(batch: PageBatchFeatures, index: int, cues: int) -> bool:
    return index >= 0 and batch.word_counts[index] <= _MAX_LABEL_WORDS and bool(batch.cues[index] & cues)


def _list_page_indices(batch: PageBatchFeatures, index: int) -> np.ndarray:
    """Return the visible passages of the page that holds passage `index`."""
    page = batch.passages.page_indices[index]
    start, end = batch.passages.page_offsets[page : page + 2]
    return start + np.flatnonzero(batch.passages.visible_mask[start:end])


def _has_person_name(batch: PageBatchFeatures, indices: np.ndarray | list[int]) -> np.ndarray:
    cues = batch.cues[indices]
    has_name, has_title = cues & CUE["name"] > 0, cues & CUE["title"] > 0
    starts_with_name = has_name & (batch.facts[indices, f.NAME_OFFSET] <= _MAX_NAME_OFFSET)
    return starts_with_name | (has_title & (has_name | (cues & CUE["trained"] == 0)))


def _can_describe_person(batch: PageBatchFeatures, span: list[int], part: int) -> bool:
    """Return whether passage `part` can add a name, a role or a qualification to the person in `span`."""
    if batch.word_counts[part] > _MAX_LABEL_WORDS:
        return bool(batch.cues[part] & (_QUALIFICATION_CUES | CUE["name"] | CUE["me"]))
    indices = [*span, part]
    has_titled_name = _has_person_name(batch, indices) & (batch.cues[indices] & (CUE["title"] | CUE["degree"]) > 0)
    return not (has_titled_name[-1] and has_titled_name[:-1].any())  # or it is the next person in a list


def _find_authority_part(batch: PageBatchFeatures, span: list[int]) -> tuple[int, bool]:
    cues, next_index = _combine_cues(batch, span), int(batch.next_index[span[-1]])
    has_qualification = bool(cues & _QUALIFICATION_CUES)
    is_short = batch.word_counts[span].sum() <= _MAX_LABEL_WORDS
    if not _has_person_name(batch, span).any():
        name_index = next(iter(_list_names(batch, span, _MIN_NAME_RANK)), -1) if has_qualification else -1
        return name_index, name_index >= 0 and 0 < span[0] - name_index <= _MAX_HEADING_DISTANCE
    if (
        is_short
        and not cues & CUE["profession"]
        and next_index >= 0
        and batch.cues[next_index] & _QUALIFICATION_CUES
        # In a list of people, the next passage is the next person.
        and (batch.word_counts[next_index] > _MAX_LABEL_WORDS or not _has_person_name(batch, [next_index])[0])
    ):
        return next_index, True
    return -1, has_qualification


def _list_names(batch: PageBatchFeatures, span: list[int], min_rank: float) -> list[int]:
    """Return the passages that may name the person whom `span` describes, the likeliest first."""
    index, indices = span[0], _list_page_indices(batch, span[0])
    indices = indices[_has_person_name(batch, indices) & (batch.flags[indices] & (m.COMMENTS | m.TESTIMONIAL) == 0)]
    page = batch.passages.page_indices[index]
    title, url = batch.titles[page].lower(), batch.urls[page].lower()
    ranks = {}
    for other in indices[np.argsort(np.abs(indices - index), kind="stable")[:_MAX_NAME_DISTANCE]].tolist():
        name = _FULL_NAME.search(batch.passages.get_text(other))
        cues, word_count = batch.cues[other], batch.word_counts[other]
        rank = (
            2.0 * (word_count <= _MAX_NAME_WORDS and other == batch.previous_index[index])
            + 1.0 * (word_count <= _MAX_NAME_WORDS and other == batch.heading_index[index])
            + 1.5 * bool(cues & (CUE["title"] | CUE["degree"]))
            + 1.0 * bool(cues & (CUE["profession"] | CUE["me"] | CUE["author"]))
            + 1.0 * bool(name and name[0].lower() in title)
            + 1.0 * bool(name and name[2].lower() in url)
            + 0.7 * (0 < index - other <= _MAX_NAME_DISTANCE)
            + 0.5 * (word_count <= _MAX_LABEL_WORDS)
        )
        if rank > min_rank and other not in span:
            ranks[other] = rank
    return sorted(ranks, key=lambda other: -ranks[other])


def _find_date_part(batch: PageBatchFeatures, span: list[int]) -> tuple[int, bool]:
    """Add to a bare date its label, or else the heading of the content that it dates."""
    if _combine_cues(batch, span) & _DATE_LABEL_CUES:
        return -1, True
    previous_index, next_index = int(batch.previous_index[span[0]]), int(batch.next_index[span[-1]])
    if _is_label(batch, previous_index, _DATE_LABEL_CUES):
        return previous_index, True
    if batch.word_counts[span].sum() > _MAX_LABEL_WORDS:
        return -1, False
    headings = (index for index in (previous_index, next_index) if index >= 0 and batch.flags[index] & m.HEADING)
    heading_index = int(batch.heading_index[span[0]])
    return next(headings, heading_index if span[0] - heading_index <= _MAX_HEADING_DISTANCE else -1), False


def _find_contact_part(batch: PageBatchFeatures, span: list[int]) -> tuple[int, bool]:
    """Add to a bare number or address the label that says what it is for."""
    cues, previous_index = _combine_cues(batch, span), int(batch.previous_index[span[0]])
    has_label = not cues & CUE["contact"] and _is_label(batch, previous_index, CUE["contact"])
    has_address = cues & CUE["email"] or (cues & CUE["phone"] and (has_label or cues & CUE["contact"]))
    first_text = batch.passages.get_text(previous_index if has_label else span[0])
    is_complete = bool(has_address) and not _UNUSABLE_ADDRESS.search(first_text)
    return previous_index if has_label else -1, is_complete


def _find_references_part(batch: PageBatchFeatures, span: list[int]) -> tuple[int, bool]:
    """Add to a statement the source that it numbers or links to, or to a citation the heading above it."""
    cues, previous_index = _combine_cues(batch, span), int(batch.previous_index[span[0]])
    is_long = int(batch.word_counts[span].sum()) > _MAX_LABEL_WORDS
    if not cues & _TRACEABLE_CUES and (source := _find_cited_source(batch, span)) >= 0:
        return source, is_long
    has_heading = previous_index == batch.heading_index[span[0]] and _is_label(batch, previous_index, CUE["source"])
    is_citation = cues & (CUE["citation"] | CUE["scholarly"]) and cues & _TRACEABLE_CUES
    return previous_index if has_heading else -1, bool(is_citation) and is_long


def _find_justifiability_part(batch: PageBatchFeatures, span: list[int]) -> tuple[int, bool]:
    """Add to a claim the source that it numbers or links to, or else the best source near it."""
    if is_reference_entry(batch, np.array(span)).all():
        return -1, False
    if (source := _find_cited_source(batch, span)) >= 0:
        return source, True
    if batch.logits[span, _REFERENCES].max() > 1 and not _find_citation_number(batch, span):
        return -1, bool(_combine_cues(batch, span) & _TRACEABLE_CUES)
    source = next(iter(_rank_sources(batch, span)), -1)
    return source, bool(0 <= source == batch.next_index[span[-1]] and batch.logits[span, _CLAIM].max() > 1)


def _rank_sources(batch: PageBatchFeatures, span: list[int]) -> list[int]:
    """Return the sources of the page by the words that they share with `span`, their likelihood and their distance."""
    sources = _list_sources(batch, span)
    distances = np.abs(sources - span[-1]) * np.where(sources < span[0], 2, 1)
    ranks = np.minimum(batch.logits[sources, _REFERENCES], 3) - np.log(distances)
    nearest = np.argsort(-ranks, kind="stable")[:_MAX_SOURCE_COUNT]
    ranks = ranks[nearest] + _SHARED_STEM_BONUS * _count_shared_stems(batch, span, sources[nearest])
    return sources[nearest][np.argsort(-ranks, kind="stable")].tolist()


def _rank_claims(batch: PageBatchFeatures, span: list[int]) -> list[int]:
    """Return the claims of the page by the words that they share with the citation `span`, and their likelihood."""
    claims = _list_page_indices(batch, span[0])
    claims = claims[batch.logits[claims, _CLAIM] > 0]
    claims = claims[~is_reference_entry(batch, claims)][:_MAX_SOURCE_COUNT]
    ranks = np.minimum(batch.logits[claims, _CLAIM], 3) + _SHARED_STEM_BONUS * _count_shared_stems(batch, span, claims)
    return claims[np.argsort(-ranks, kind="stable")].tolist()


def _count_shared_stems(batch: PageBatchFeatures, span: list[int], others: np.ndarray) -> np.ndarray:
    def find_stems(index: int) -> set[str]:
        return set(_STEM.findall(batch.passages.get_text(index).lower()))

    stems = set().union(*map(find_stems, span))
    return np.array([min(len(stems & find_stems(other)), _MAX_SHARED_STEM_COUNT) for other in others.tolist()])


def _find_citation_number(batch: PageBatchFeatures, span: list[int]) -> int:
    """Return the number of the first marker such as `[2]` in `span`, or 0. A leading one numbers a list's entry."""
    marker = _CITATION_MARKER.search(" ".join(map(batch.passages.get_text, span)), 1)
    return int(marker[1]) if marker else 0


def _list_sources(batch: PageBatchFeatures, span: list[int]) -> np.ndarray:
    """Return the passages outside `span` that name a source, and do not only point to one with a marker."""
    sources = _list_page_indices(batch, span[0])
    is_outside = (sources < span[0]) | (sources > span[-1])
    sources = sources[is_outside & (batch.logits[sources, _REFERENCES] > 0) & (batch.word_counts[sources] > 2)]
    cues = batch.cues[sources]
    return sources[
        (cues & CUE["citation"] == 0) | (cues & _TRACEABLE_CUES > 0) | (batch.flags[sources] & m.HAS_LINK > 0)
    ]


def _find_cited_source(batch: PageBatchFeatures, span: list[int]) -> int:
    """Return the source that a marker in `span` numbers, or else the link target that is most like a source, or -1."""
    if number := _find_citation_number(batch, span):
        sources, numbered = _list_sources(batch, span), re.compile(rf"\W{{0,2}}{number}\W")
        list_items = sources[(sources > span[-1]) & (batch.flags[sources] & m.ITEM > 0)].tolist()
        matches = [source for source in sources.tolist() if numbered.match(batch.passages.get_text(source))]
        if matches := matches or list_items[number - 1 :]:
            return matches[0]
    targets = np.arange(span[0] + 1, min(span[-1] + _MAX_LINK_COUNT + 1, len(batch.flags)))
    targets = targets[(batch.flags[targets] & m.TARGET > 0) & np.isin(batch.previous_index[targets], span)]
    logits = batch.logits[targets, _REFERENCES]
    return int(targets[logits.argmax()]) if logits.max(initial=0) > 0 else -1


def list_possible_parts(batch: PageBatchFeatures, criterion: str, span: list[int]) -> list[int]:
    """Return the passages that might complete `span`, the likeliest first, for the verifier to choose from."""
    previous_index, next_index = int(batch.previous_index[span[0]]), int(batch.next_index[span[-1]])
    heading_index = int(batch.heading_index[span[0]])
    parts = []
    match criterion:
        case "authority":
            parts = _list_names(batch, span, _MIN_ALTERNATIVE_NAME_RANK)[:_ALTERNATIVE_COUNT]
        case "justifiability" if is_reference_entry(batch, np.array(span)).all():
            return _rank_claims(batch, span)[:_ALTERNATIVE_COUNT]
        case "justifiability":
            parts = [_find_cited_source(batch, span), *_rank_sources(batch, span)[:_ALTERNATIVE_COUNT]]
        case "references":
            parts = [_find_cited_source(batch, span), heading_index]
        case "date":
            parts = [heading_index]
    for index, later_index in ((next_index, next_index), (previous_index, span[0])):
        # A heading starts another section, but a date may stand above the heading of its article.
        is_in_section = criterion == "date" or not batch.flags[later_index] & m.HEADING
        if index >= 0 and is_in_section and not batch.flags[index] & m.NAV:
            parts.append(index)
    if criterion == "contact":
        return [part for part in parts if batch.word_counts[part] <= _MAX_LABEL_WORDS]
    return [part for part in parts if criterion != "authority" or _can_describe_person(batch, span, part)]


PART_FINDERS: dict[str, PartFinder] = {
    "authority": _find_authority_part,
    "date": _find_date_part,
    "contact": _find_contact_part,
    "references": _find_references_part,
    "justifiability": _find_justifiability_part,
}
