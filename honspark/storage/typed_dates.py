"""Parses calendar dates as people type them or spreadsheets export them."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from honspark.core.text import strip_accents
from honspark.errors import InvalidValueError
from honspark.languages import merge_word_lists

_TIME_OF_DAY = re.compile(r"[t ,]+\d\d?:\d\d.*")
_DAY_AND_MONTH = re.compile(r"(\d\d?) ?([-/. ]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)")
_SERIAL_NUMBER = re.compile(r"[3-7]\d{4}")  # 1982 to 2119, in a cell that has lost its date format
_SERIAL_EPOCH = date(1899, 12, 30)
_MAX_DATE_LENGTH = 60


def parse_date(text: str, month_first: bool | None = None) -> date:
    """Parse `text`, in which a month without a day means its last day. Raise ValueError, which says what to write.

    `month_first` is the order in a date like 03/04/2027. If it is None, such a date is refused as ambiguous.
    """
    normalized = _normalize_date(text)
    if match := _DAY_AND_MONTH.fullmatch(normalized):
        day, month, year = int(match[1]), int(match[3]), int(match[4])
        if month_first is None and match[2] != "." and day != month and max(day, month) <= 12:
            raise InvalidValueError(f"{text!r} can have the day or the month first. Write it like 2027-03-31.")
        parts = [year, day, month] if month > 12 or (month_first and day <= 12) else [year, month, day]
    elif _SERIAL_NUMBER.fullmatch(normalized):
        return _SERIAL_EPOCH + timedelta(days=int(normalized))
    else:
        parts = _split_year_first(normalized) if len(text) <= _MAX_DATE_LENGTH else []
    with suppress(ValueError, OverflowError):
        year, month, *days = parts
        year += 2000 * (year < 100)
        (day,) = days or [calendar.monthrange(year, month)[1]]
        if year >= 1900:
            return date(year, month, day)
    raise InvalidValueError(f"{text[:_MAX_DATE_LENGTH]!r} is not a date. Write it like 2027-03-31.")


def detect_month_first(texts: Iterable[str]) -> bool | None:
    """Return whether the dates of one column have the month first, or None unless they show exactly one order."""
    matches = filter(None, (_DAY_AND_MONTH.fullmatch(_normalize_date(text)) for text in texts))
    orders = {int(match[3]) > 12 for match in matches if max(int(match[1]), int(match[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def _normalize_date(text: str) -> str:
    return _TIME_OF_DAY.sub("", strip_accents(" ".join(text.casefold().split())))


def _split_year_first(text: str) -> list[int]:
    """Return the year, the month and, if there is one, the day of a date in words or with the year first."""
    if re.fullmatch(r"\d{8}", text):
        return [int(text[:4]), int(text[4:6]), int(text[6:])]
    numbers, words = [int(digits) for digits in re.findall(r"\d+", text)], re.findall(r"[^\W\d]+", text)
    months = [_load_months()[word] for word in words if word in _load_months()]
    if not numbers or (words and not months) or (not months and max(numbers) < 1000):
        return []
    if months and len(numbers) == 1 and numbers[0] < 1000:  # "Mar 27" has either no day or no year
        return []
    year, *others = numbers if numbers[0] > 31 else numbers[::-1]
    return [year, *months[-1:], *others]


@cache
def _load_months() -> dict[str, int]:
    names_by_number = merge_word_lists("cues", "months", map(str, range(1, 13)))
    return {name: int(number) for number, names in names_by_number.items() for name in names}
