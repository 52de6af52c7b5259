"""The Jinja environment and its filters. Crawled text is escaped, and only an HTTP(S) URL becomes a link."""

import re
from base64 import b64encode
from datetime import date
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from ada_url import URL
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from honspark import __version__
from honspark.apps.alerts.diff import compute_alert_diff
from honspark.checklists import CRITERIA, HONCODE, SHARE_COLUMNS
from honspark.core.terminal import format_count, replace_control_characters
from honspark.core.text import QUOTE_GAP
from honspark.core.verdicts import DISCLAIMER
from honspark.interfaces.report.excerpts import truncate_text
from honspark.interfaces.report.messages import get_language_name, get_recommendation, load_messages
from honspark.sites import format_site

ASSETS_DIRECTORY = Path(__file__).with_name("assets")
_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
_TEXT_FRAGMENT_WORD_COUNT = 6


def build_environment(*template_directories: Path, language: str | None = None) -> Environment:
    messages = load_messages(language)
    environment = Environment(
        loader=FileSystemLoader([*template_directories, _TEMPLATE_DIRECTORY]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize_output,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    formatters = (
        format_url,
        format_site,
        messages.format_date,
        messages.format_timestamp,
        format_count,
        format_sentence,
    )
    for function in (*formatters, sanitize_url, build_passage_url, truncate_text, mark_placeholders, get_language_name):
        environment.filters[function.__name__] = function
    environment.filters["compute_alert_diff"] = compute_alert_diff
    environment.globals.update(
        CRITERIA=CRITERIA,
        HONCODE=HONCODE,
        SHARE_COLUMNS=SHARE_COLUMNS,
        DISCLAIMER=DISCLAIMER,
        VERSION=__version__,
        get_recommendation=get_recommendation,
        live=False,
        t=messages,
    )
    return environment


def render_file(template: str, language: str | None = None, stylesheet: str = "style.css", **context: object) -> str:
    """Render `template` with inline style and script, and a content security policy that blocks all else."""
    style, script = ((ASSETS_DIRECTORY / name).read_text(encoding="utf-8") for name in (stylesheet, "grid.js"))
    messages = load_messages(language)
    style += f'@page {{ @bottom-left {{ content: "{messages("disclaimer").unescape()}"; }} }}'
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_compute_csp_hash(style)}'; "
        f"script-src '{_compute_csp_hash(script)}'"
    )
    context |= {"policy": policy, "style": Markup(style), "script": Markup(script)}
    return _get_file_environment(messages.code).get_template(template).render(context)


def sanitize_url(url: str | None) -> str | None:
    """Return `url` normalized if it is a valid HTTP(S) URL, or else None."""
    try:
        parsed = URL(url or "")
    except ValueError:
        return None
    return parsed.href if parsed.protocol in ("http:", "https:") else None


def build_passage_url(url: str | None, passage: str) -> str | None:
    """Return `url` with a text fragment that scrolls the live page to the first words of `passage`."""
    link = sanitize_url(url)
    start = quote(
        " ".join(passage.partition(QUOTE_GAP)[0].split()[:_TEXT_FRAGMENT_WORD_COUNT]), safe="", errors="replace"
    ).replace("-", "%2D")
    return link and f"{link.partition('#')[0]}#:~:text={start}"


def format_url(url: str | None) -> str:
    text = format_site(re.sub(r"^https?://(www\.)?", "", url or "")).removesuffix("/")
    return text if len(text) <= 90 else f"{text[:60]}…{text[-29:]}"


def format_date(day: date | None) -> str:
    return load_messages().format_date(day)


def format_sentence(clause: str | None) -> str:
    """Return `clause` with a capital and a full stop. A leading name such as robots.txt keeps its case."""
    if not clause:
        return ""
    clause = clause.rstrip(".")
    return f"{clause}." if "." in clause.partition(" ")[0] else f"{clause[:1].upper()}{clause[1:]}."


def mark_placeholders(text: str) -> Markup:
    """Escape `text`, and wrap each [placeholder] in <var>."""
    return Markup(re.sub(r"\[[^]]+]", r"<var>\g<0></var>", str(escape(text))))


def _finalize_output(value: object) -> object:
    """Replace control characters in output, since bidirectional ones could reorder the adjacent text."""
    return "" if value is None else replace_control_characters(value) if type(value) is str else value


def _compute_csp_hash(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()


@cache
def _get_file_environment(language: str) -> Environment:
    return build_environment(language=language)
