"""Read a file of ratings in long, wide or count format."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import permutations
from pathlib import Path

from honspark.checklists import BUILT_IN_CHECKLISTS, map_items
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError
from honspark.ml.datasets.labels import parse_page_key
from honspark.ml.evaluation.agreement import MAX_CATEGORIES, Rating, RatingCounts, parse_number
from honspark.storage.site_lists import is_address
from honspark.storage.tabular import InputColumn, InputRow, InputTable, read_table
from honspark.storage.value_parsers import is_spreadsheet_error, parse_criterion, parse_verdict

logger = logging.getLogger(__name__)


_ITEM_NAMES = tuple(map_items(BUILT_IN_CHECKLISTS.values()))
_ITEM = InputColumn(
    "site", ("item", "subject", "website", "domain", "host", "url", "page url", "link", "page", "id", "case")
)
_CRITERION = InputColumn("criterion", ("criteria", "principle", "question"), required=False)
_RATER = InputColumn("rater", ("reviewer", "annotator", "coder", "judge", "expert"), required=False)
_RATING = InputColumn(
    "verdict", ("rating", "label", "decision", "category", "score", "answer"), required=False, exclusive_aliases=True
)
_NOT_A_RATER = re.compile(
    r"(id|url|evidence.*|notes?|comments?|remarks?|date|language|unsure|total|rank|position|row|no\.?|#)", re.IGNORECASE
)
_DASH = re.compile(r"[-\u2010-\u2015\u2212]+")
_MISSING_VALUE = re.compile(rf"{_DASH.pattern}|[.?/_]+|nan|null|<na>|skip|skipped|not rated|unrated", re.IGNORECASE)
_NOT_AVAILABLE = re.compile(r"n[./ ]?a\.?", re.IGNORECASE)
_MIN_ROWS_TO_SUSPECT_COUNTS = 5
_DECIDED = (Verdict.MET, Verdict.NOT_MET, Verdict.NOT_APPLICABLE)
_BINARY_POINTS: dict[str, str] = {Verdict.MET: "1", Verdict.NOT_MET: "0"}
_MIN_TYPO_SIMILARITY = 0.8  # as difflib measures it


@dataclass(frozen=True)
class RatingSummary:
    counts: RatingCounts
    raters: list[str]  # none for a table of counts
    ignored: list[str]  # columns
    ratings: Sequence[Rating] = ()  # none for a table of counts


def read_ratings(
    path: str | Path, raters: Sequence[str] = (), counts: bool = False, default_rater: str | None = None
) -> RatingSummary:
    """Count the ratings of `raters`, or of all. With `counts`, columns are categories and cells rater counts.

    A table that names no rater is by `default_rater`, if one is given.
    """
    table = read_table(path, (_ITEM, _CRITERION, _RATER, _RATING), _has_rating_columns)
    if _has_verdicts(table, "rater"):  # as in site, criterion, expert, model
        table = read_table(path, (_ITEM, _CRITERION, _RATING), _has_rating_columns)
    if not table.rows:
        raise UsageError(f"{path} has no rows below its header. Add the ratings.")
    if (
        default_rater
        and "rater" not in table.header
        and any(name == "verdict" or _is_criterion(name) for name in table.header)
    ):
        table.header.append("rater")
        for row in table:
            row.cells["rater"] = default_rater
    others = [name for name in table.header if name not in ("site", "criterion", "rater", "verdict")]
    if repeated := [name for name, count in Counter(map(_normalize_text, others)).items() if count > 1]:
        raise UsageError(f"{path} has two columns named {repeated[0]!r}. Rename or remove one.")
    if "rater" in table.header:
        criterion_columns = [name for name in others if _is_criterion(name) or _is_rating_column(table, name)]
        columns = ["verdict"] if "verdict" in table.header else criterion_columns
        if not columns:
            raise UsageError(f"{path} names raters but has no ratings. Add a column `verdict`, or one per criterion.")
        _clear_missing_values(table, columns)
        located_ratings = _read_long_format(table, columns)
    else:
        named = {_normalize_text(rater) for rater in raters}
        columns = [name for name in others if _normalize_text(name) in named or not _NOT_A_RATER.fullmatch(name)]
        if len(columns) < 2 or "verdict" in table.header:
            raise UsageError(f"{path} names no raters. Add a column `rater`, or give each rater a column.")
        rating_columns = [name for name in columns if not named or _normalize_text(name) in named]
        _clear_missing_values(table, rating_columns, counts)
        if counts:
            ignored = [name for name in others if name not in columns]
            return RatingSummary(_read_count_format(table, columns), [], ignored)
        if not raters and _is_count_format(table, columns):
            raise UsageError(
                f"Every row of {path} has the same sum, as counts of raters would. If they are, add --counts; "
                "if the columns are raters, name each with --rater."
            )
        if not raters and (outlier := _find_non_rater_column(table, columns)):
            raise UsageError(
                f"Column {outlier!r} of {path} shares no rating with the others, so it may not be a rater's. "
                "Name each rater with --rater."
            )
        located_ratings = _read_wide_format(table, columns)
    ratings = count_ratings(_deduplicate_ratings(located_ratings), raters)
    return replace(ratings, ignored=[name for name in others if name not in columns])


def count_ratings(ratings: Iterable[Rating], raters: Sequence[str] = ()) -> RatingSummary:
    selected = {_normalize_text(rater) for rater in raters}
    item_counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    names: dict[str, str] = {}
    kept = []
    for site, criterion, rater, verdict in _restore_scale_points(list(ratings)):
        name = names.setdefault(_normalize_text(rater), rater)
        if not selected or _normalize_text(rater) in selected:
            item_counts[site, criterion][verdict] += 1
            kept.append(Rating(site, criterion, name, verdict))
    if missing := sorted(selected - names.keys()):
        raise UsageError(f"No ratings are by {missing[0]!r}. Choose from: {', '.join(names.values())[:200]}.")
    if len({rating.verdict for rating in kept if parse_number(rating.verdict) is None}) > MAX_CATEGORIES:
        raise UsageError(
            f"There are over {MAX_CATEGORIES} different ratings, and kappa is for a few categories. "
            "If a column is not a rater's, name the raters with --rater."
        )
    return RatingSummary(
        item_counts, [name for key, name in names.items() if not selected or key in selected], [], kept
    )


def _restore_scale_points(ratings: Sequence[Rating]) -> list[Rating]:
    """Turn `met` and `not_met` back into 1 and 0 for each criterion whose other ratings are numbers."""
    categories = defaultdict(set)
    for rating in ratings:
        categories[rating.criterion].add(rating.verdict)
    scales = {
        name for name, values in categories.items() if _convert_to_numbers(values) and values - _BINARY_POINTS.keys()
    }
    return [
        rating._replace(verdict=_BINARY_POINTS.get(rating.verdict, rating.verdict))
        if rating.criterion in scales
        else rating
        for rating in ratings
    ]


def _convert_to_numbers(categories: Iterable[str]) -> list[float]:
    """Return `categories` as numbers, or nothing if one of them is not a number."""
    numbers = [parse_number(_BINARY_POINTS.get(category, category)) for category in categories]
    return [] if None in numbers else [number for number in numbers if number is not None]


def _is_rating_column(table: InputTable, name: str) -> bool:
    """Return whether the column `name` holds verdicts or numbers, as one for an item of any checklist does."""
    categories = {_normalize_category(row[name]) for row in table if not _is_missing_value(row[name])}
    is_described = _NOT_A_RATER.fullmatch(name) or name.casefold() == "year"
    return not is_described and bool(categories) and bool(categories <= set(Verdict) or _convert_to_numbers(categories))


def _has_rating_columns(table: InputTable) -> bool:
    """Return False for a sheet that only describes the sites: no value occurs in two of its other columns."""
    if any(name in ("criterion", "rater", "verdict") or _is_criterion(name) for name in table.header):
        return True
    columns = [name for name in table.header if name != "site"]
    categories = Counter(
        value for name in columns for value in {_normalize_category(row[name]) for row in table if row[name]}
    )
    is_scored = len(columns) > 1 and all(_is_rating_column(table, name) for name in columns)
    return is_scored or any(count > 1 or value in _DECIDED for value, count in categories.items())


@lru_cache(maxsize=1024)
def _is_missing_value(text: str) -> bool:
    return not text or bool(_MISSING_VALUE.fullmatch(text)) or is_spreadsheet_error(text)


def _clear_missing_values(table: InputTable, columns: Sequence[str], counts: bool = False) -> None:
    """Empty the cells of `columns` that mark a skipped rating, such as `-` and `#N/A`, and report their count."""
    values = {row[name] for row in table for name in columns} - {""}
    categories = {_normalize_category(value) for value in values if not _is_missing_value(value)}
    dashes = set(filter(_DASH.fullmatch, values))
    markers = set(filter(_is_missing_value, values)) - (dashes if "+" in categories else set())  # a scale of + and -
    not_available = set(filter(_NOT_AVAILABLE.fullmatch, values))
    skipped: Counter[str] = Counter()
    for row in table:
        for name in columns:
            value = row[name]
            if value in not_available and "justifiability" not in map(_normalize_criterion, (row["criterion"], name)):
                raise row.create_error(
                    f"{value!r} under {name} can mean skipped or not applicable. "
                    "Leave the cell empty, or write not_applicable."
                )
            if value in markers:
                if value in dashes and len(categories) == 1 and not counts:
                    raise row.create_error(
                        f"{value!r} under {name} can mean skipped or the opposite of {min(categories)!r}, "
                        "the only other rating. Leave the cell empty, or write the rating."
                    )
                skipped[value] += 1
                row.cells[name] = ""
    if skipped:
        marker_counts = ", ".join(f"{marker!r} ({count:,})" for marker, count in skipped.most_common())
        logger.warning(f"{table.path}: read as skipped ratings: {marker_counts}.")


def _read_long_format(table: InputTable, columns: Sequence[str]) -> Iterator[tuple[InputRow, Rating]]:
    """Read one row per rater, which holds one verdict or one per criterion."""
    for row in table:
        if _is_missing_value(row["rater"]):
            raise row.create_error("the rater is missing. Fill it in, or remove the row.")
        site, criterion = _parse_item(row)
        for column in filter(row.__getitem__, columns):
            rated = criterion if column == "verdict" else _normalize_criterion(column)
            yield row, Rating(site, rated, row["rater"], _normalize_category(row[column]))


def _read_wide_format(table: InputTable, raters: Sequence[str]) -> Iterator[tuple[InputRow, Rating]]:
    for row in table:
        item = _parse_item(row)
        yield from ((row, Rating(*item, rater, _normalize_category(row[rater]))) for rater in raters if row[rater])


def _deduplicate_ratings(located_ratings: Iterable[tuple[InputRow, Rating]]) -> Iterator[Rating]:
    seen: dict[tuple[str, str, str], tuple[InputRow, str]] = {}
    for row, rating in located_ratings:
        if suggestion := _suggest_verdict(rating.verdict):
            raise row.create_error(
                f"{rating.verdict!r} looks like a typo for {suggestion}. Correct it, or name it otherwise."
            )
        key = rating.site, rating.criterion, _normalize_text(rating.rater)
        if key not in seen:
            seen[key] = row, rating.verdict
            yield rating
            continue
        first_row, first_verdict = seen[key]
        if first_row.sheet_name != row.sheet_name:
            raise row.create_error(
                f"{rating.rater} also rated {rating.site} on {first_row.location}. Keep one of the two or, "
                "if each sheet is for one criterion or rater, add a column `criterion` or `rater`."
            )
        if first_verdict != rating.verdict:
            raise row.create_error(
                f"{rating.rater} rated {rating.site} otherwise on {first_row.location}. Keep one of the two."
            )


def _read_count_format(table: InputTable, categories: Sequence[str]) -> RatingCounts:
    item_counts = {}
    for row in table:
        item, numbers = _parse_item(row), {name: _parse_count(row[name] or "0") for name in categories}
        if invalid := [name for name, number in numbers.items() if number is None]:
            raise row.create_error(
                f"{row[invalid[0]]!r} under {invalid[0]} is not a number of raters. Write a whole number."
            )
        if item in item_counts:
            raise row.create_error(f"{item[0]} is also counted above. Add the two rows together.")
        item_counts[item] = Counter({name: number for name, number in numbers.items() if number})
    return item_counts


def _is_count_format(table: InputTable, columns: Sequence[str]) -> bool:
    rows = [[_parse_count(row[name] or "0") for name in columns] for row in table]
    if len(rows) < _MIN_ROWS_TO_SUSPECT_COUNTS or any(None in numbers for numbers in rows):
        return False
    return len({sum(filter(None, numbers)) for numbers in rows}) == 1 and any(len(set(row)) > 1 for row in rows)


def _has_verdicts(table: InputTable, column: str) -> bool:
    values = {_normalize_category(row[column]) for row in table if not _is_missing_value(row[column])}
    has_ratings = "verdict" in table.header or any(map(_is_criterion, table.header))
    return not has_ratings and bool(values) and values <= set(Verdict)


def _find_non_rater_column(table: InputTable, columns: Sequence[str]) -> str | None:
    """Return a column, such as site titles, that shares no category with any other and would lower agreement."""
    used = {name: {_normalize_category(row[name]) for row in table if row[name]} for name in columns}
    spans = {name: (min(numbers), max(numbers)) for name in columns if (numbers := _convert_to_numbers(used[name]))}
    column_counts = Counter(category for categories in used.values() for category in categories)
    outliers = [
        name for name, categories in used.items() if categories and all(column_counts[c] == 1 for c in categories)
    ]
    for first, second in permutations(spans, 2):  # on a fine scale, raters' ranges overlap but no two ratings match
        if first in outliers and spans[first][0] <= spans[second][1] and spans[second][0] <= spans[first][1]:
            outliers.remove(first)
    return max(outliers, key=lambda name: len(used[name]), default=None)


def _parse_item(row: InputRow) -> tuple[str, str]:
    if _is_missing_value(row["site"]):
        raise row.create_error("the site or item is missing. Fill it in, or remove the row.")
    if "criterion" in row.cells and _is_missing_value(row["criterion"]):
        raise row.create_error("the criterion is missing. Fill it in, or remove the row.")
    # Two pages of one site are two items. The key of a home page is the name of its site.
    site = _normalize_text(row["site"])
    if "://" in site or is_address(site):
        with suppress(ValueError):
            site = parse_page_key(row["site"])
    return site, _normalize_criterion(row["criterion"])


def _is_criterion(text: str) -> bool:
    return _normalize_criterion(text) in _ITEM_NAMES


@lru_cache(maxsize=1024)
def _normalize_criterion(text: str) -> str:
    return _parse_or_normalize(parse_criterion, text).replace(" ", "_")


@lru_cache(maxsize=1024)
def _normalize_category(text: str) -> str:
    """Map equivalent spellings, such as Yes, TRUE and met, or 2 and 2.0, to one category."""
    number = parse_number(text)
    return _parse_or_normalize(parse_verdict, text if number is None else f"{number:.12g}")


def _parse_count(text: str) -> int | None:
    match = re.fullmatch(r"(\d{1,6})(?:[.,]0{1,2})?", text)
    return int(match[1]) if match else None


def _parse_or_normalize(parse: Callable[[str], str | Verdict], text: str) -> str:
    """Parse `text`, or only normalize it if `parse` rejects it: categories may be arbitrary."""
    try:
        return str(parse(_normalize_text(text)))
    except ValueError:
        return _normalize_text(text)


@lru_cache(maxsize=1024)
def _normalize_text(text: str) -> str:
    """Normalize Unicode form, case and whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=1024)
def _suggest_verdict(category: str) -> str | None:
    """Return the verdict of which `category` is a likely typo, which would otherwise count as a disagreement."""
    suggestion = get_close_matches(category.replace(" ", "_"), _DECIDED, 1, _MIN_TYPO_SIMILARITY)
    return suggestion[0] if suggestion and suggestion[0] != category else None
