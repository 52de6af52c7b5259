"""The text of reports and letters in each language, from its `report.toml` and `advice.toml`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple, TypedDict

from babel import Locale, UnknownLocaleError, dates, numbers
from markupsafe import Markup, escape

from honspark.checklists import CRITERIA, HONCODE, Advice, Checklist, Criterion
from honspark.core.terminal import replace_control_characters
from honspark.errors import UsageError
from honspark.languages import DEFAULT_LANGUAGE, LANGUAGES_BY_CODE

_BOLD = re.compile(r"\*\*(.+?)\*\*")


class Reason(NamedTuple):
    text: str | None
    codes: Sequence[str | None]  # keys of a catalog's [reasons], the most specific first


class Messages:
    """A language's catalog. Templates call it as `t(key, **values)`."""

    def __init__(self, code: str) -> None:
        self.code, self.is_default = code, code == DEFAULT_LANGUAGE.code
        self._locale = Locale.parse(code)
        self._default = DEFAULT_LANGUAGE.load_data("report", dict)
        self._catalog = LANGUAGES_BY_CODE[code].load_data("report", dict)

    def __call__(self, key: str, **values: Any) -> Markup:
        """Return the message `key` (or `table.key`) as HTML, with `values` escaped. `count` selects a plural form."""
        table, _, name = key.rpartition(".")
        text = self.get_table(table)[name] if table else self._catalog.get(name, self._default[name])
        if isinstance(text, dict):
            text = text.get(self._locale.plural_form(values["count"]), text["other"])
        template = Markup(_BOLD.sub(r"<b>\1</b>", str(escape(text))))
        return template.format_map({name: self._format_value(value) for name, value in values.items()})

    def get_table(self, name: str) -> dict[str, str]:
        return self._default.get(name, {}) | self._catalog.get(name, {})

    def get_title(self, criterion: str) -> str:
        return self.get_table("titles").get(criterion) or criterion.replace("_", " ").capitalize()

    def join_titles(self, criteria: Iterable[str]) -> str:
        titles = self.get_table("titles")
        return ", ".join(titles.get(name) or name.replace("_", " ") for name in criteria)

    def get_description(self, criterion: Criterion) -> str:
        """Return the description of `criterion`. Only those of the HONcode have translations."""
        translations = self.get_table("descriptions") if criterion in CRITERIA else {}
        return translations.get(criterion.name, criterion.description)

    def get_language_name(self, code: str) -> str:
        name = self._locale.languages.get(code, code)
        return name[:1].upper() + name[1:]

    def translate_reason(self, reason: Reason) -> str | None:
        """Return the translation of the first of `reason.codes` that has one, or else the stored English text."""
        translations = self.get_table("reasons")
        return reason.text and next((translations[code] for code in reason.codes if code in translations), reason.text)

    def format_date(self, day: date | None) -> str:
        pattern = self._catalog.get("date_pattern", "long")
        return dates.format_date(day, pattern, self._locale) if day else self("unknown_date").unescape()

    def format_timestamp(self, timestamp: datetime | None) -> str:
        return f"{self.format_date(timestamp)}, {timestamp:%H:%M} UTC" if timestamp else self.format_date(None)

    def format_number(self, number: float, digits: int = 0) -> str:
        return numbers.format_decimal(number, "#,##0" + ".".ljust(digits + 1, "0") * bool(digits), self._locale)

    def _format_value(self, value: object) -> object:
        if type(value) is str:
            return replace_control_characters(value)
        return self.format_number(value) if isinstance(value, int) else "" if value is None else value


@cache
def load_messages(code: str | None = None) -> Messages:
    """Return the catalog of the language `code`, or that of the default language if there is none."""
    try:
        has_catalog = code in LANGUAGES_BY_CODE and LANGUAGES_BY_CODE[code].load_data("report", dict)
        return Messages(code if code and has_catalog else DEFAULT_LANGUAGE.code)
    except UnknownLocaleError:
        return Messages(DEFAULT_LANGUAGE.code)


def parse_language(text: str) -> str:
    """Return the code of the language that `text` names by its code or its name."""
    for code, language in LANGUAGES_BY_CODE.items():
        if text.strip().casefold() in (code, language.name.casefold(), language.native_name.casefold()):
            return code
    raise UsageError(f"There are no reports in {text!r}. Give one of {', '.join(LANGUAGES_BY_CODE)}.")


class _AdviceFile(TypedDict, total=False):
    heading: str
    example_heading: str
    or_else: str
    fill_in: str
    caution: str
    checklists: dict[str, dict[str, Advice]]


@dataclass(frozen=True)
class Recommendation:
    language: str
    heading: str
    action: str
    example_heading: str
    examples: tuple[str, ...]
    or_else: str
    caution: str


def get_recommendation(criterion: str, language: str | None, checklist: Checklist = HONCODE) -> Recommendation:
    """Return the advice on `criterion` in `language`, or in the default language if it has no translation."""
    code = language if language in LANGUAGES_BY_CODE else DEFAULT_LANGUAGE.code
    advice = _load_advice_file(code).get("checklists", {}).get(checklist.name, {}).get(criterion)
    if advice is None:
        code, item = DEFAULT_LANGUAGE.code, next(item for item in checklist.items if item.name == criterion)
        advice = item.advice or Advice(action=f"State {item.description}.", examples=[])
    text, examples = _load_advice_file(DEFAULT_LANGUAGE.code) | _load_advice_file(code), tuple(advice["examples"])
    caution = f"{text['fill_in']} {text['caution']}" if examples and "[" in examples[0] else text["caution"]
    return Recommendation(
        code, text["heading"], advice["action"], text["example_heading"], examples, text["or_else"], caution
    )


def get_language_name(code: str | None) -> str:
    return LANGUAGES_BY_CODE[code].name if code in LANGUAGES_BY_CODE else code or "not known"


@cache
def _load_advice_file(code: str) -> _AdviceFile:
    return LANGUAGES_BY_CODE[code].load_data("advice", _AdviceFile)
