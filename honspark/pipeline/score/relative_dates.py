"""Parse relative dates, such as "3 days ago", with the words in `languages/<code>/relative_dates.toml`.

A kernel encodes one as an offset below MAX_OFFSET, and `resolve_relative_dates` counts it from the day of capture.
"A year ago" does not fix the month, so it is no date.
"""

from datetime import timedelta

import numpy as np

from honspark.pipeline.extract.kernels import Ints, compile_subroutine
from honspark.pipeline.score.dates import decode_date
from honspark.pipeline.score.lexicon import RELATIVE_COUNT_SHIFT, RELATIVE_WORDS
from honspark.pipeline.score.tokens import CONNECTOR, NUMBER

_DAYS, _MONTHS, MAX_OFFSET = 1, 5000, 10_000  # an offset is _DAYS + days, or _MONTHS + months
_MAX_COUNT = 120
_AGO_BEFORE, _AGO_FIRST, _AGO_SECOND, _AGO_AFTER, _APPROXIMATELY, _LAST, _TODAY, _YESTERDAY = (
    RELATIVE_WORDS[name]
    for name in ["ago_before", "ago_first", "ago_second", "ago_after", "approximately", "last", "today", "yesterday"]
)
_MINUTE, _HOUR, _DAY, _WEEK, _MONTH = (RELATIVE_WORDS[name] for name in ["minute", "hour", "day", "week", "month"])
_UNITS = _MINUTE | _HOUR | _DAY | _WEEK | _MONTH


@compile_subroutine
def parse_relative_date(tokens: Ints, first: int, count: int, has_label: bool) -> tuple[int, int]:
    """Return the offset of the relative date at `tokens[first]`, or 0, and the index after it.

    "Yesterday" and "last week" need `has_label`: that a word like "updated" precedes them.
    """
    kinds, following = tokens[first, CONNECTOR], _get_kinds(tokens, first + 1, count)
    if has_label and kinds & (_TODAY | _YESTERDAY):
        return _DAYS + (kinds & _YESTERDAY != 0), first + 1
    if has_label and (kinds | following) & _LAST and (kinds | following) & (_WEEK | _MONTH):
        return _encode_offset(kinds | following, 1), first + 2
    index = first + (2 if kinds & _AGO_FIRST and following & _AGO_SECOND else 1 if kinds & _AGO_BEFORE else 0)
    has_prefix = index > first
    if has_prefix and _get_kinds(tokens, index, count) & _APPROXIMATELY:
        index += 1
    if index >= count:
        return 0, 0
    number = tokens[index, NUMBER]
    for value in range(1, 13):
        number = value if tokens[index, CONNECTOR] >> RELATIVE_COUNT_SHIFT + value & 1 else number
    index += number >= 0
    unit, has_suffix = _get_kinds(tokens, index, count), _get_kinds(tokens, index + 1, count) & _AGO_AFTER != 0
    if not unit & _UNITS or number > _MAX_COUNT or not (has_prefix or has_suffix):
        return 0, 0
    return _encode_offset(unit, abs(number)), index + 1 + has_suffix  # "tydzień temu" has no number, and means 1


@compile_subroutine
def _get_kinds(tokens: Ints, index: int, count: int) -> int:
    return tokens[index, CONNECTOR] if index < count else 0


@compile_subroutine
def _encode_offset(unit: int, number: int) -> int:
    if unit & _MONTH:
        return _MONTHS + number
    return _DAYS + (7 * number if unit & _WEEK else number if unit & _DAY else number // 24 if unit & _HOUR else 0)


def resolve_relative_dates(dates: Ints, capture_days: Ints) -> None:
    """Replace each offset in `dates` by a yyyymmdd date, counted from the same row of `capture_days`, or by 0."""
    for row in np.flatnonzero((dates > 0) & (dates < MAX_OFFSET)).tolist():
        offset, day = int(dates[row]), decode_date(int(capture_days[row]), month_first=False)
        if day is None or day.year < 1900:
            dates[row] = 0
        elif offset >= _MONTHS:
            year, month = divmod(12 * day.year + day.month - 1 - (offset - _MONTHS), 12)
            dates[row] = year * 10_000 + (month + 1) * 100
        else:
            dates[row] = int(f"{day - timedelta(offset - _DAYS):%Y%m%d}")
