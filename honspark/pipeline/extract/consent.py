"""Detect consent walls and the controls that give consent, with the patterns in `page_problems.toml`."""

import re
from functools import lru_cache

from honspark.languages import merge_word_lists
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.extract.policy_links import classify_policy_link

_KEYS = ("terms", "headings", "accept_labels", "accept_suffixes", "conjunctions", "reject_labels", "settings_labels")
_PATTERNS = {key: "|".join(entries) for key, entries in merge_word_lists("page_problems", "consent", _KEYS).items()}
_TERM = re.compile(rf"(?<!\w)(?:{_PATTERNS['terms']})")
_WALL_HEADING = re.compile(rf"(?<!\w)(?:{_PATTERNS['headings']})")
_ACCEPT_LABEL = re.compile(
    rf"\W*(?:{_PATTERNS['accept_labels']})(?:\W+(?:{_PATTERNS['accept_suffixes']}))*"
    rf"(?: (?:{_PATTERNS['conjunctions']}) .*|\W*)"
)
_REJECT_LABEL = re.compile(_PATTERNS["reject_labels"])
_SETTINGS_LABEL = re.compile(rf"(?<!\w)(?:{_PATTERNS['settings_labels']})")
_OTHER_CONTENT = re.compile(rb"<(?:a|i?frame|textarea)\s")
_BUTTON = re.compile(rb"<(?:button|select|input)[\s>]")
_MAX_LABEL_LENGTH = 60
_MAX_OTHER_WORDS = 10  # beside an unnamed banner; a page with more has content
_MAX_QUESTION_WORDS = 80
_MIN_CONSENT_SHARE = 0.5


@lru_cache(maxsize=4096)
def is_consent_label(label: str) -> bool:
    """Return whether the link or button with the text `label` gives consent."""
    return len(label) <= _MAX_LABEL_LENGTH and bool(_ACCEPT_LABEL.fullmatch(label.lower()))


def is_consent_setting(label: str) -> bool:
    """Return whether the control with the text `label`, such as "Privacy settings", changes a consent."""
    return is_consent_label(label) or bool(_SETTINGS_LABEL.search(label.lower()))


def is_consent_wall(page: PageOutline) -> bool:
    """Return whether `page` asks for consent and shows nothing else. A banner above content is no wall."""
    if not page.word_count and not page.heading and not _OTHER_CONTENT.search(page.own_markup):
        is_app = page.has_script and b"</div>" in page.own_markup  # which may still render beneath the banner
        return not is_app and _has_consent_control(page, page.banner_markup)
    has_wall_heading = bool(_WALL_HEADING.search(f"{page.title}\n{page.heading}"))
    if not has_wall_heading and classify_policy_link("", page.heading):
        return False
    is_settings_page = page.word_count and page.heading in page.title and _SETTINGS_LABEL.search(page.heading)
    if is_settings_page and (not page.is_bare or _has_consent_control(page, page.banner_markup)):
        return False  # one of the site's own pages, with its menu or its banner
    if not page.word_count and has_wall_heading and _has_consent_control(page, page.banner_markup):
        return True
    consent_word_count = sum(block.count(" ") + 1 for block in page.blocks if _TERM.search(block))
    if not (consent_word_count or has_wall_heading):
        return False
    # On a page that is all about cookies, a button asks for consent whatever its label.
    is_only_question = consent_word_count == page.word_count <= _MAX_QUESTION_WORDS and "cookie" in page.text
    if not (is_only_question and b"<button" in page.own_markup) and not _has_consent_control(page, page.own_markup):
        return False
    if has_wall_heading:
        return consent_word_count >= _MIN_CONSENT_SHARE * page.word_count
    return consent_word_count > 0 and page.word_count - consent_word_count <= _MAX_OTHER_WORDS


def offers_consent_choice(page: PageOutline) -> bool:
    """Return whether `page` has a control that could answer a request for consent, and is no page of settings."""
    has_control = _BUTTON.search(page.own_markup) or _has_consent_control(page, page.own_markup)
    return bool(has_control) and not is_consent_setting(page.heading)


def _has_consent_control(page: PageOutline, markup: bytes) -> bool:
    return any(
        is_consent_label(label) or _REJECT_LABEL.fullmatch(label) for label in page.extract_control_labels(markup)
    )
