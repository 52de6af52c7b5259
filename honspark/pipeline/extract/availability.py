"""Classify a page's availability: whether it shows its content, or something in place of it.

The crawler, the scorer and surveillance all use `classify_availability`. Its phrases are in
`languages/<code>/page_problems.toml`, and `notice_model` scores a short page in any other wording.
"""

import re
from enum import Enum
from functools import lru_cache

from honspark.languages import merge_word_lists
from honspark.pipeline.extract.consent import is_consent_wall, offers_consent_choice
from honspark.pipeline.extract.error_pages import is_error_page, is_missing_page, is_plain_error_label
from honspark.pipeline.extract.notice_cues import is_about_other_subject, match_cue_pairs
from honspark.pipeline.extract.notice_model import NoticeKind, NoticeScore, score_notice
from honspark.pipeline.extract.outline import PageOutline
from honspark.pipeline.extract.policy_links import PolicyKind, classify_policy_link
from honspark.pipeline.extract.script_content import has_script_filled_content, has_script_filled_part


class Availability(Enum):
    """`problem` is the value for `page_scores` if the page is no evidence. `reason` says why it counts as unread."""

    CONTENT = None, None
    NOT_FOUND = "error_page", None  # the site says that there is no such page, so nothing is unread
    ERROR = "error_page", "it is an error page"
    CHALLENGE = "challenge", "the server answered with a bot challenge"
    CONSENT_WALL = "consent_wall", "it is behind a consent wall, and honspark never consents"
    LOGIN_WALL = "login_wall", "it is behind a login"
    MAINTENANCE = "maintenance", "it shows a maintenance notice or a default server page"
    PARKED = "parked", "the domain is parked or for sale"
    SHELL = "javascript_shell", "it is an empty JavaScript shell"
    BLANK = "empty", "it is blank"
    UNPARSED = "unreadable", "its HTML could not be read"
    # What these pages show, such as a footer, is evidence. What they lack proves nothing.
    SCRIPT_FILLED = None, "its content may be filled in by JavaScript"
    PARTLY_SCRIPT_FILLED = None, "part of it may be filled in by JavaScript"
    FRAMED = None, "its content is in a frame or a linked file"
    POSSIBLE_NOTICE = None, "it shows only a short text that may be a notice in place of the content"
    NO_TEXT = None, "it shows no text of its own"

    def __init__(self, problem: str | None, reason: str | None) -> None:
        self.problem = problem
        self.reason = reason

    @property
    def needs_browser(self) -> bool:
        return self in (Availability.SHELL, Availability.SCRIPT_FILLED, Availability.PARTLY_SCRIPT_FILLED)


# Limits on the words of a page's own running text. With more, the page is content whatever it mentions.
MAX_INTERSTITIAL_WORDS = 600  # a default server page, or a consent wall that lists its purposes
MAX_NOTICE_WORDS = 250  # an error page, a challenge, or a notice in the title or first heading
MAX_TEASER_WORDS = 120  # before a login wall
MAX_MESSAGE_WORDS = 50  # a notice in the running text
_MAX_INTRODUCTION_WORDS = 60  # above an embedded policy
_MAX_STUB_WORDS = 25  # beside a login form, or the container that a script fills
_MAX_PLACEHOLDER_WORDS = 3
_MIN_SENTENCE_WORDS = 6
_MIN_INDEX_LINKS = 3
_MIN_LABEL_SHARE = 0.7
# Thresholds on the notice model's log-odds.
_MIN_PHRASE_LOG_ODDS = -2.5  # below this, a phrase or a pair of cues in the running text is about something else
_MIN_STATEMENT_LOG_ODDS = 0.0  # likewise on a policy page, which may mention an outage
_MIN_POSSIBLE_LOG_ODDS = -1.0
_MIN_CONFIRMED_LOG_ODDS = 0.0  # below this, a phrase or a pair of cues does not discard a page
_MIN_LIKELY_LOG_ODDS = 1.0  # from here, a page is unread however short it is
_MIN_SURE_LOG_ODDS = 2.0  # which needs no phrase and no cues
_BARE_PAGE_LOG_ODDS = 0.25  # subtracted from `_MIN_POSSIBLE_LOG_ODDS` for a page without a menu
_BUTTON_LOG_ODDS = 1.5  # added for a text about consent that has a choice of buttons

STATEMENT_KINDS = int(PolicyKind.PRIVACY | PolicyKind.LEGAL | PolicyKind.EDITORIAL)  # pages that consist of a text
_NOTICE_KEYS = ("default_page", "maintenance", "server_error", "challenge", "parked")
_KEYS = (*_NOTICE_KEYS, "javascript_shell", "loading", "placeholder", "login_wall", "privacy_text")
_PHRASES = {
    key: re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})", re.MULTILINE)
    for key, phrases in merge_word_lists("page_problems", "interstitial", _KEYS).items()
}
_CHALLENGE_SCRIPTS = (b"_cf_chl_opt", b"captcha-delivery.com", b"px-captcha", b"/sgcaptcha/", b"awswafcookiedomainlist")
_PARKING_SCRIPTS = (b"sedoparking.com", b"parkingcrew.net", b"parking-lander", b"window.park =", b'href="/lander')
_PASSWORD_FIELD = re.compile(rb"""<input\s[^<>]{0,300}?type=["']?password""")
_MESSAGE_FIELD = re.compile(rb"<textarea")
_FRAME = re.compile(rb"""<(?:i?frame|object|embed)\s[^<>]{0,500}?\b(?:src|data)=["']?+(?!about:|javascript:)[^"'>]""")
_INLINE_FRAME = re.compile(rb"<iframe\s[^<>]{0,500}?srcdoc=")
_SCRIPT_NAVIGATION = re.compile(rb"location(?:\.href)?\s*+=(?!=)|location\.(?:replace|assign)\(")
_CHOICE = re.compile(rb"<(?:button|select)[\s>]")
_NON_TEXT_CONTENT = re.compile(rb"<(?:img|picture|video|audio|canvas|input|textarea|select|area)[\s>]")
PDF_LINK = re.compile(rb"""<a\s[^<>]{0,300}?href=["']?([^"'<>]{1,500}?\.pdf\b[^"'<>\s]{0,200})""")
_LINK = re.compile(rb"<(?:a|area)\s")
_SENTENCE_END = re.compile(r"[.!?] |\n")
_TITLE_SEPARATOR = re.compile(r" [-–—] |[|·•»]")


def classify_availability(page: PageOutline, policy_kinds: int = 0) -> Availability:
    """Classify `page`. `policy_kinds` are the `PolicyKind` bits that its URL or a link to it suggests."""
    if page.word_count <= MAX_INTERSTITIAL_WORDS:
        policy_kinds |= classify_policy_title(page)
        availability = _detect_interstitial(page)
        if availability in (None, Availability.POSSIBLE_NOTICE, Availability.SCRIPT_FILLED):
            availability = _detect_missing_content(page, policy_kinds) or availability
        if availability:
            return availability
    return Availability.PARTLY_SCRIPT_FILLED if has_script_filled_part(page) else Availability.CONTENT


def classify_policy_title(page: PageOutline) -> int:
    """Return the `PolicyKind` bits that the title or the first heading of `page` suggests."""
    return classify_policy_link("", _TITLE_SEPARATOR.split(page.title)[0]) | classify_policy_link("", page.heading)


def has_notice_phrase(title: str, heading: str, teaser: str) -> bool:
    """Test cheaply whether a page with some text may still be an interstitial. `teaser` is that text, if short."""
    title, heading = title.lower(), heading.lower()
    labels = _join_labels(title, heading)
    if any(_PHRASES[key].search(labels) for key in _NOTICE_KEYS) or is_error_page(title, heading, ""):
        return True
    if not teaser:
        return False
    has_login_phrase = bool(_PHRASES["login_wall"].search(f"{labels}\n{teaser.lower()}"))
    return has_login_phrase or score_notice(teaser).log_odds >= _MIN_PHRASE_LOG_ODDS


def get_notice_text(page: PageOutline) -> str:
    """Return the text of `page` that the notice model scores, without a copyright line outside the footer."""
    return "\n".join([page.heading or page.title, *(block for block in page.blocks if not block.startswith("©"))])


def _join_labels(title: str, heading: str) -> str:
    """Return `title`, its segments and `heading`, one to a line."""
    return "\n".join(dict.fromkeys([*map(str.strip, _TITLE_SEPARATOR.split(title)), title, heading]))


def _detect_interstitial(page: PageOutline) -> Availability | None:
    labels = _join_labels(page.title, page.heading)
    if _PHRASES["default_page"].search(labels):
        return Availability.MAINTENANCE
    if page.word_count > MAX_NOTICE_WORDS:
        return Availability.CONSENT_WALL if is_consent_wall(page) else None
    has_form = bool(_MESSAGE_FIELD.search(page.own_markup))  # whose captcha and error messages are no notices
    is_bare = page.is_bare
    is_empty = page.word_count <= _MAX_STUB_WORDS and is_bare
    score = _score_page(page) if 0 < page.word_count <= MAX_TEASER_WORDS else None
    is_statement = bool(classify_policy_link("", page.heading or page.title) & STATEMENT_KINDS)
    min_log_odds = _MIN_STATEMENT_LOG_ODDS if is_statement else _MIN_PHRASE_LOG_ODDS
    is_plausible = not score or score.log_odds >= min_log_odds or page.word_count <= _MAX_PLACEHOLDER_WORDS

    def has_notice(key: str, max_word_count: int = MAX_TEASER_WORDS if is_bare else MAX_MESSAGE_WORDS) -> bool:
        """Find a phrase in a short text, or as most of a label: "Maternity service unavailable today" is news."""
        if not has_form and page.word_count <= max_word_count:
            is_ambiguous = key == "server_error" and page.word_count > MAX_MESSAGE_WORDS // 4
            lines = [] if is_ambiguous else [labels, page.text]
            has_phrase = _PHRASES[key].search("\n".join([*lines, *page.blocks]))
            is_notice = has_phrase and (is_plausible or (not is_statement and _has_notice_sentence(key, page)))
            if is_notice and (key == "parked" or not is_about_other_subject(page.text)):
                return True
        return any(_is_notice_label(key, label) for label in labels.split("\n"))

    if has_notice("challenge") or (is_empty and any(map(page.source.count, _CHALLENGE_SCRIPTS))):
        return _confirm_notice(page, Availability.CHALLENGE)
    if has_notice("parked", MAX_NOTICE_WORDS) or (is_empty and any(map(page.source.count, _PARKING_SCRIPTS))):
        return _confirm_notice(page, Availability.PARKED)
    if has_notice("maintenance") or (is_bare and page.word_count <= MAX_MESSAGE_WORDS and has_notice("placeholder")):
        return _confirm_notice(page, Availability.MAINTENANCE)
    text = page.text if page.word_count <= MAX_MESSAGE_WORDS else " ".join(page.blocks)
    if is_error_page(page.title, page.heading, text):
        if is_missing_page(labels, text):
            return Availability.NOT_FOUND
        is_plain = is_plain_error_label(page.title, page.heading)
        return Availability.ERROR if is_plain else _confirm_notice(page, Availability.ERROR)
    if page.word_count <= _MAX_STUB_WORDS and _PASSWORD_FIELD.search(page.own_markup):
        return Availability.LOGIN_WALL
    if page.word_count <= MAX_TEASER_WORDS and _PHRASES["login_wall"].search(f"{labels}\n{page.text}"):
        return _confirm_notice(page, Availability.LOGIN_WALL)
    if is_consent_wall(page):
        return Availability.CONSENT_WALL
    by_model = _classify_by_model(page, score) if score and is_plausible and (is_bare or not has_form) else None
    if by_model and is_statement:
        by_model = Availability.POSSIBLE_NOTICE  # which remains evidence
    if by_model and by_model.problem:
        return _confirm_notice(page, by_model)
    return _confirm_notice(page, Availability.ERROR) if has_notice("server_error", MAX_MESSAGE_WORDS) else by_model


def _score_page(page: PageOutline) -> NoticeScore:
    """Score the text of `page`. A text about consent is a wall only if it offers a choice, and else a statement."""
    text = get_notice_text(page)
    score = score_notice(text)
    if score.kind is not NoticeKind.CONSENT_WALL:
        return score
    if not offers_consent_choice(page):
        return score_notice(text, excluded_kind=score.kind)
    return score._replace(log_odds=score.log_odds + _BUTTON_LOG_ODDS * (page.own_markup.count(b"<button") > 1))


def _confirm_notice(page: PageOutline, notice: Availability) -> Availability | None:
    """Return `notice`, which the wording of `page` suggests, only if the page has nothing else to say.

    That needs the model's agreement, or a text that is no more than known phrases. Any other page remains evidence,
    as does every contact page.
    """
    if page.word_count <= _MAX_PLACEHOLDER_WORDS:
        return notice
    log_odds = _score_page(page).log_odds
    sentences = _SENTENCE_END.split("\n".join(page.blocks))
    is_contact = classify_policy_link("", page.heading or page.title) & PolicyKind.CONTACT
    min_log_odds = _MIN_POSSIBLE_LOG_ODDS if _is_known_notice(page.heading) else _MIN_CONFIRMED_LOG_ODDS
    if not is_contact and (log_odds >= min_log_odds or all(map(_is_known_notice, sentences))):
        return notice
    is_possible = log_odds >= _MIN_PHRASE_LOG_ODDS or any(map(_may_be_notice, sentences))
    return Availability.POSSIBLE_NOTICE if is_possible else None


def _may_be_notice(sentence: str) -> bool:
    return score_notice(sentence).log_odds >= _MIN_PHRASE_LOG_ODDS or _is_known_notice(sentence)


def _is_known_notice(text: str) -> bool:
    return any(_is_notice_label(key, text) for key in (*_NOTICE_KEYS, "placeholder"))


@lru_cache(maxsize=1024)  # a site's name is in each of its titles
def _is_notice_label(key: str, label: str) -> bool:
    match = _PHRASES[key].search(label)
    return bool(match and len(match[0]) >= _MIN_LABEL_SHARE * len(label))


def _has_notice_sentence(key: str, page: PageOutline) -> bool:
    """Return whether a sentence with a phrase of `key` is a notice by itself. Opening hours may surround it."""
    sentences = _SENTENCE_END.split("\n".join(page.blocks))
    return any(_PHRASES[key].search(sentence) and _may_be_notice(sentence) for sentence in sentences)


def _classify_by_model(page: PageOutline, score: NoticeScore) -> Availability | None:
    """Classify a short `page` that has no known phrase."""
    is_likely = score.log_odds >= _MIN_LIKELY_LOG_ODDS
    if not is_likely and is_about_other_subject(page.text):
        return None
    # A heading such as "Our new website" does not make a notice of the text beneath it.
    is_sure = score.log_odds >= _MIN_SURE_LOG_ODDS and score_notice("\n".join(page.blocks)).log_odds >= 0
    is_loading = is_likely and score.kind is NoticeKind.LOADING
    match score.kind if is_sure or is_loading else match_cue_pairs(page.heading, page.blocks, page.is_bare):
        case None:
            is_possible = score.log_odds >= _MIN_POSSIBLE_LOG_ODDS - _BARE_PAGE_LOG_ODDS * page.is_bare
            is_terse = page.is_bare or score.kind is NoticeKind.LOADING
            has_sentence = page.word_count >= (_MAX_PLACEHOLDER_WORDS if is_terse else _MIN_SENTENCE_WORDS)
            return Availability.POSSIBLE_NOTICE if is_possible and (has_sentence or is_likely) else None
        case NoticeKind.LOADING:
            return Availability.SCRIPT_FILLED if page.has_script else Availability.POSSIBLE_NOTICE
        case NoticeKind.PARKED if not page.is_bare:
            return Availability.POSSIBLE_NOTICE
        case NoticeKind.DEFAULT_PAGE:
            return Availability.MAINTENANCE
        case kind:
            return Availability[kind.name]


def _detect_missing_content(page: PageOutline, policy_kinds: int) -> Availability | None:
    """Classify a `page` whose content is not in its markup, or return None."""
    is_statement = bool(policy_kinds & STATEMENT_KINDS)
    if page.word_count > (_MAX_INTRODUCTION_WORDS if is_statement else _MAX_STUB_WORDS):
        return None
    own_text = (
        "\n".join(page.blocks) if page.word_count > _MAX_PLACEHOLDER_WORDS else "\n".join([page.heading, *page.blocks])
    )
    is_waiting = any(_PHRASES[key].search(own_text) for key in ("loading", "javascript_shell"))
    is_waiting |= page.has_script and page.word_count < _MIN_SENTENCE_WORDS and own_text.endswith(("…", "..."))
    is_textless = page.word_count <= _MAX_PLACEHOLDER_WORDS or is_waiting
    has_frame = bool(_FRAME.search(page.own_markup))
    if not has_frame and len(page.markup) < 1 << 16:
        total_word_count = len(page.extract_text(page.markup).split())
        is_menuless = total_word_count <= len(page.text.split())
        if page.has_script and (total_word_count <= _MAX_PLACEHOLDER_WORDS or (is_waiting and is_menuless)):
            return Availability.SHELL
        if not total_word_count and not _NON_TEXT_CONTENT.search(page.markup) and not _LINK.search(page.markup):
            return Availability.BLANK
    has_other_content = bool(_NON_TEXT_CONTENT.search(page.own_markup) or _LINK.search(page.own_markup))
    lacks_policy = policy_kinds & PolicyKind.PRIVACY and not _shows_privacy_policy(page)
    lacks_text = lacks_policy or (is_textless and not has_other_content and (policy_kinds or not page.heading))
    is_download = (lacks_policy or (is_statement and page.word_count <= _MAX_STUB_WORDS)) and PDF_LINK.search(
        page.own_markup
    )
    if is_download or (has_frame and (is_statement or is_textless)):
        return Availability.FRAMED
    may_redirect = page.link_count <= 1 and _SCRIPT_NAVIGATION.search(page.source)
    is_scripted = is_waiting or lacks_text or may_redirect or has_script_filled_content(page, is_statement)
    if (page.has_script and is_scripted) or _INLINE_FRAME.search(page.own_markup):
        return Availability.SCRIPT_FILLED
    if lacks_text or is_waiting or not (page.link_count or page.text or has_frame):
        return Availability.NO_TEXT
    # Only a choice, such as of a country, leads on from this page.
    is_gate = not page.link_count and _CHOICE.search(page.own_markup) and not _SCRIPT_NAVIGATION.search(page.source)
    return Availability.POSSIBLE_NOTICE if is_gate and not policy_kinds else None


def _shows_privacy_policy(page: PageOutline) -> bool:
    """Return whether `page` has the wording of a policy, or is an index of several."""
    if _PHRASES["privacy_text"].search(" ".join(page.blocks)):
        return True
    labels = set(page.extract_control_labels(page.own_markup))
    return sum(classify_policy_link("", label) & PolicyKind.PRIVACY for label in labels) >= _MIN_INDEX_LINKS
