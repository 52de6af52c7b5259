"""Parsers for criteria, verdicts and booleans as people type them. Each ValueError says what to write instead."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields

from honspark.checklists import CRITERION_NAMES
from honspark.core.verdicts import Verdict
from honspark.errors import InvalidValueError, UsageError
from honspark.languages import LANGUAGES_BY_CODE
from honspark.sites import parse_seed


@dataclass(frozen=True)
class TableWords:
    """The words that people type in tables. languages/en/tables.toml documents the fields."""

    yes: Sequence[str] = ()
    no: Sequence[str] = ()
    url_headers: Sequence[str] = ()
    host_headers: Sequence[str] = ()
    site_headers: Sequence[str] = ()
    address_headers: Sequence[str] = ()
    default_sheet_names: Sequence[str] = ()
    inactive_statuses: Sequence[str] = ()


_PER_LANGUAGE = [language.load_data("tables", TableWords) for language in LANGUAGES_BY_CODE.values()]
TABLE_WORDS = TableWords(
    *([word for words in _PER_LANGUAGE for word in getattr(words, field.name)] for field in fields(TableWords))
)

# Beside our own names, those in the tables of Boyer and Dolamic (2015) and in the HONcode.
_CRITERIA = {name: name for name in CRITERION_NAMES} | {
    "authoritative": "authority",
    "privacy policy": "privacy",
    "confidentiality": "privacy",
    "reference": "references",
    "reference attribution": "references",
    "date attribution": "date",
    "contact details": "contact",
    "transparency": "contact",
    "financial disclosure": "funding",
    "advertising policy": "advertising",
}
_BOOLEANS = {  # "1 0" is 1.0 or 1,0 after normalization
    **dict.fromkeys((*TABLE_WORDS.yes, "1", "1 0", "1 00"), True),
    **dict.fromkeys((*TABLE_WORDS.no, "0", "0 0", "0 00"), False),
}
_VERDICTS = (
    {verdict.replace("_", " "): verdict for verdict in Verdict}
    | {word: Verdict.MET if value else Verdict.NOT_MET for word, value in _BOOLEANS.items()}
    | dict.fromkeys(("notmet", "unmet"), Verdict.NOT_MET)
    | dict.fromkeys(("n a", "na"), Verdict.NOT_APPLICABLE)
)
# Formula errors, as Excel and LibreOffice export them: #N/A, #REF!, #¡VALOR!
_SPREADSHEET_ERROR = re.compile(r"#(n/?[avd]|[¡¿]?[\w/]+[!?])", re.IGNORECASE)


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def parse_criterion(text: str, item_names: Sequence[str] = ()) -> str:
    """Return the HONcode criterion that `text` means, or the one of `item_names`, the items of other checklists."""
    if criterion := (_CRITERIA | {_normalize_words(name): name for name in item_names}).get(_normalize_words(text)):
        return criterion
    names = ", ".join(dict.fromkeys([*CRITERION_NAMES, *item_names]))
    raise InvalidValueError(f"{_format_value(text)} is not a criterion. Write one of {names}.")


def parse_verdict(text: str) -> Verdict:
    if verdict := _VERDICTS.get(_normalize_words(text)):
        return verdict
    raise InvalidValueError(f"{_format_value(text)} is not a verdict. Write one of {', '.join(Verdict)}.")


def parse_yes_no(text: str, column: str) -> bool:
    if (value := _BOOLEANS.get(_normalize_words(text))) is not None:
        return value
    raise InvalidValueError(f"{column} is {_format_value(text)}. Write true or false.")


def parse_site(text: str) -> str:
    if not text.strip():
        raise InvalidValueError("the site is missing. Fill it in, or remove the row.")
    try:
        return parse_seed(text).site
    except UsageError as error:
        raise InvalidValueError(str(error)) from error


def _normalize_words(text: str) -> str:
    # A leading minus stays: -1 often means no.
    return re.sub(r"(?<=.)[\W_]+", " ", text.strip().casefold()).strip()


def _format_value(text: str) -> str:
    return repr(text[:60]) if text else "an empty value"
