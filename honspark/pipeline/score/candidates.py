"""Select the few passages of each page that the context model scores."""

import re

import numpy as np

from honspark.checklists import HEADS
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.batch_features import Mask, PageBatchFeatures
from honspark.pipeline.score.lexicon import CUE

_MIN_LOGIT = -4.0
_MAX_CLAIM_LOGIT = 3.0
_MIN_ADDRESS_LOGIT = 0.0
_DIGITS = re.compile(r"\d+\D.*\d")  # a house number and a postcode, in either order
# The e-mail address of an unfilled template, or the example in a form.
_PLACEHOLDER_EMAIL = re.compile(
    r"@(?:your|my|sample|votre|tu|tuo|seu|ihre|jouw|twoja)-?"
    r"(?:domaine?|dominio|domein|domena|(?:web)?site|company|email)\."
    r"|@(?:domaine?|dominio|address)\."
    r"|\b(?:you|your[._]?(?:name|e?mail)?|name|email|user)@(?:example|email|company)\.",
    re.IGNORECASE,
)
_MAX_ENCODED_ADDRESS_LENGTH = 150
_CANDIDATES_PER_PAGE = 6
_CLAIMS_PER_PAGE = 3
_REFERENCE_ENTRY_PENALTY = 3.0
_CITATION_CUES = CUE["journal"] | CUE["citation"] | CUE["scholarly"]
_CONTACT_DETAILS = CUE["email"] | CUE["phone"] | CUE["postcode"] | CUE["street"]
_STATEMENTS = ("complementarity", "privacy", "funding", "advertising")


def select_candidates(batch: PageBatchFeatures, head: str) -> Ints:
    """Return the sorted indices of the passages that are eligible, and most likely, to be evidence for `head`."""
    if head == "health":  # its signals are all of the page, so any passage can stand for it
        first = batch.find_first_per_page(batch.passages.visible_mask)
        return first[first >= 0]
    logits = batch.logits[:, HEADS.index(head)]
    if head == "justifiability":  # the proof is the best claim, wherever on the page its source stands
        claims = np.minimum(batch.logits[:, HEADS.index("claim")], _MAX_CLAIM_LOGIT)
        logits = np.maximum(logits, claims - 1) + np.maximum(logits, _MIN_LOGIT) / 10
        indices = np.flatnonzero(logits > _MIN_LOGIT)
        logits[indices] -= _REFERENCE_ENTRY_PENALTY * is_reference_entry(batch, indices)
    if head == "references":  # a link's text may say nothing, and its address everything
        targets = np.flatnonzero((batch.flags & m.TARGET > 0) & (batch.previous_index >= 0) & (logits > _MIN_LOGIT))
        logits = logits.copy()
        np.maximum.at(logits, batch.previous_index[targets], logits[targets])
    indices = np.flatnonzero(logits > _MIN_LOGIT)
    indices = indices[_is_eligible(batch, head, indices)]
    return select_best_per_page(
        batch, indices, logits[indices], _CLAIMS_PER_PAGE if head == "justifiability" else _CANDIDATES_PER_PAGE
    )


def select_best_per_page(batch: PageBatchFeatures, indices: Ints, scores: np.ndarray, count: int) -> Ints:
    """Return each page's `count` best `indices`. `scores` count to four decimals within ±400; ties go to the first."""
    pages, offsets = batch.passages.page_indices[indices], batch.passages.page_offsets
    # Sorting one packed key is many times faster than sorting by three.
    steps = np.rint((400 - np.clip(scores.astype(np.float64), -400, 400)) * 10_000).astype(np.int64)
    keys = np.sort(pages << 43 | steps << 20 | indices - offsets[pages])
    is_best = np.append(np.ones(count, bool), pages[count:] != pages[:-count])[: len(indices)]
    return np.sort(offsets[pages[is_best]] + (keys[is_best] & (1 << 20) - 1))


def _is_eligible(batch: PageBatchFeatures, head: str, indices: Ints) -> Mask:
    flags, cues = batch.flags[indices], batch.cues[indices]
    allowed = (flags & (m.MARKUP | m.COMMENTS) == 0) & (batch.word_counts[indices] > 0)
    if head == "contact":
        is_markup = (flags & (m.ADDRESS | m.FIELDS) > 0) & (flags & m.COMMENTS == 0) & (cues & CUE["comment"] == 0)
        has_details = cues & _CONTACT_DETAILS > 0
        # Postal addresses have too many formats for a cue, but each has a number.
        unsure = np.flatnonzero(
            allowed & ~has_details & (batch.logits[indices, HEADS.index(head)] > _MIN_ADDRESS_LOGIT)
        )
        has_details[unsure] = [bool(_DIGITS.search(batch.passages.get_text(index))) for index in indices[unsure]]
        is_eligible = (allowed & has_details) | (is_markup & ~_is_mail_share_link(batch, indices))
        return is_eligible & ~_is_placeholder_email(batch, indices)
    if head == "date":
        dates, today = batch.dates[indices], batch.capture_days[batch.passages.page_indices[indices]]
        is_labelled = (cues & (CUE["updated"] | CUE["published"]) > 0) | ((flags & m.TIME > 0) & (dates == today))
        return allowed & (dates > 0) & ((dates < today) | is_labelled)  # or it is a clock, or an event to come
    if head in _STATEMENTS:  # a link to a policy is not the policy
        is_label = (flags & (m.ALL_LINK | m.HEADING) > 0) & (batch.word_counts[indices] < 5)
        return allowed & (flags & m.BANNER == 0) & ~is_label
    return allowed


def is_reference_entry(batch: PageBatchFeatures, indices: Ints) -> Mask:
    """Test for the citations in a list of sources, whose titles often read like claims."""
    headings = batch.heading_index[indices]
    is_under_heading = (batch.take_or_zero(batch.cues, headings) & CUE["source"] > 0) & (
        batch.take_or_zero(batch.word_counts, headings) <= 4
    )
    is_citation = (batch.cues[indices] & _CITATION_CUES == _CITATION_CUES) | (batch.flags[indices] & m.SOURCES > 0)
    references, claims = (batch.logits[indices, HEADS.index(head)] for head in ("references", "justifiability"))
    return (references > 0) & (is_under_heading | ((claims < 2) & (is_citation | (references > claims + 5))))


def _is_placeholder_email(batch: PageBatchFeatures, indices: Ints) -> Mask:
    """Test for passages whose only contact detail is an address such as hello@yourdomain.com."""
    mask = (batch.cues[indices] & _CONTACT_DETAILS == CUE["email"]) | (batch.flags[indices] & m.ADDRESS > 0)
    texts = map(batch.passages.get_text, indices[mask].tolist())
    mask[mask] = [len(_PLACEHOLDER_EMAIL.findall(text)) == text.count("@") > 0 for text in texts]
    return mask


def _is_mail_share_link(batch: PageBatchFeatures, indices: Ints) -> Mask:
    """Test for `mailto:?subject=…`, or Cloudflare's encoding of it, which is too long for an address."""
    text, starts = batch.passages.array, batch.passages.starts[indices]
    is_long_code = (text[starts] == ord("/")) & (batch.passages.ends[indices] - starts > _MAX_ENCODED_ADDRESS_LENGTH)
    return (batch.flags[indices] & m.ADDRESS > 0) & ((text[starts + len("mailto:")] == ord("?")) | is_long_code)
