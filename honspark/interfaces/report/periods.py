"""The period of a compliance report, and the days on which its trend is measured."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from honspark.errors import UsageError
from honspark.storage.typed_dates import parse_date

type DateArgument = date | str | None
MAX_PERIOD_YEARS = 20
_DEFAULT_DAYS = 90
_MAX_TREND_STEPS = 13
_NAMED_PERIOD = re.compile(r"(?P<year>[12]\d{3})(?:[-/ ]?q(?P<quarter>[1-4])|[-/](?P<month>0?[1-9]|1[0-2]))?")


@dataclass(frozen=True)
class Period:
    """Whole days in UTC, with both ends included."""

    start: date
    end: date

    def list_trend_days(self) -> list[date]:
        """Return the day before the period, the ends of its weeks, months or longer steps, and its last day."""
        days = [self.start + timedelta(offset) for offset in range((self.end - self.start).days)]
        if len(days) < 7 * _MAX_TREND_STEPS:
            steps = days[6::7]
        else:
            month_ends = [day for day in days if (day + timedelta(1)).day == 1]
            stride = len(month_ends) // _MAX_TREND_STEPS + 1
            steps = month_ends[stride - 1 :: stride]
        return [self.start - timedelta(1), *steps, self.end]


def get_day_end(day: date) -> datetime:
    """Return the first instant after `day`."""
    return datetime.combine(day + timedelta(1), time(), UTC)


def parse_day(value: date | str) -> date:
    day = parse_date(value) if isinstance(value, str) else value
    return day.date() if isinstance(day, datetime) else day


def parse_period(name: str | None = None, start: DateArgument = None, end: DateArgument = None) -> Period:
    """Return the year, quarter or month `name`, or else the days from `start` to `end`. It ends today at the latest."""
    today = datetime.now(UTC).date()
    if name:
        if start or end:
            raise UsageError("Give either a named period, or its first and last day.")
        start, end = _parse_named_period(name)
    last = min(parse_day(end), today) if end else today
    first = parse_day(start) if start else last - timedelta(_DEFAULT_DAYS - 1)
    if first > last:
        raise UsageError(f"The period starts on {first}, after {last}. Give an earlier first day.")
    if last.year - first.year > MAX_PERIOD_YEARS:
        raise UsageError(f"A period lasts at most {MAX_PERIOD_YEARS} years. Give a later first day.")
    return Period(first, last)


def _parse_named_period(name: str) -> tuple[date, date]:
    match = _NAMED_PERIOD.fullmatch(name.strip().lower())
    if match is None:
        raise UsageError(f"{name!r} is not a period. Write it like 2026, 2026-Q1 or 2026-03.")
    year, first, last = int(match["year"]), 1, 12
    if match["quarter"]:
        first, last = 3 * int(match["quarter"]) - 2, 3 * int(match["quarter"])
    elif match["month"]:
        first = last = int(match["month"])
    return date(year, first, 1), date(year, last, monthrange(year, last)[1])
