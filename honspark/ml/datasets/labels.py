"""Labels: the verdicts that a site or a page should get, and the file that holds them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from honspark.core.urls import compute_address_key
from honspark.errors import UsageError
from honspark.ml.evaluation.agreement import parse_number
from honspark.sites import parse_seed
from honspark.storage.tabular import InputColumn, InputRow, InputTable, read_table, read_tables
from honspark.storage.value_parsers import parse_criterion, parse_site, parse_verdict, parse_yes_no

SITE_COLUMN = InputColumn("site", ("website", "domain", "host"))
_COLUMNS = (
    replace(SITE_COLUMN, required=False),
    InputColumn("criterion", ("criteria", "principle", "item"), required=False),
    InputColumn("verdict", ("label", "decision", "rating"), required=False, exclusive_aliases=True),
    InputColumn("url", ("evidence_url", "page", "page url", "link"), required=False),
    InputColumn("unsure", required=False),
)


@dataclass(frozen=True)
class SiteLabel:
    site: str
    criterion: str
    verdict: str
    url: str = ""  # the page with the best evidence
    unsure: bool = False
    is_page: bool = False  # the label is about one page, and `site` holds its address key


def parse_page_key(text: str) -> str:
    """Return the key of the page at the address `text`; see `compute_address_key`. Raise ValueError."""
    parse_site(text)
    return compute_address_key(parse_seed(text).url)


def read_labels(path: str | Path, item_names: Sequence[str] = ()) -> list[SiteLabel]:
    """Read a table with a row per site and criterion, or a column per criterion. Reject conflicting verdicts.

    The labels are about pages if the table has `url` in place of `site`, or has several pages of one site.
    """
    labels: dict[tuple[str, str], tuple[str, SiteLabel]] = {}
    tables = read_tables(path, _COLUMNS, lambda table: _has_verdict_columns(table, item_names))
    for table in tables:
        if not {"site", "url"} & set(table.header):
            names = ", ".join(table.header)[:120]
            raise UsageError(f"{path} has no column 'site', only: {names}. Give it a header with site, or with url.")
    rows = list(chain.from_iterable(_unpivot_verdicts(table, item_names) for table in tables))
    is_page = any("site" not in table.header for table in tables) or _has_several_pages_of_a_site(rows)
    for row in rows:
        if parse_number(row["verdict"]) not in (None, 0, 1):
            raise row.create_error(
                f"{row['verdict']} is a rating on a scale, and precision and recall are for verdicts. "
                "Write met or not_met, or compare scales with `honspark agreement FILE --with-model`."
            )
        try:
            address = row.cells.get("site", row["url"])
            key = (parse_page_key if is_page else parse_site)(address), parse_criterion(row["criterion"], item_names)
            unsure = parse_yes_no(row["unsure"] or "false", "unsure")
            label = SiteLabel(
                *key, parse_verdict(row["verdict"]).value, row["url"] if "site" in row.cells else "", unsure, is_page
            )
        except ValueError as error:
            raise row.create_error(str(error)) from error
        location, first = labels.setdefault(key, (row.location, label))
        if first.verdict != label.verdict:
            raise row.create_error(
                f"{label.criterion} of {label.site} is {label.verdict} here and {first.verdict} on {location}. "
                "Keep one of the two."
            )
    if not labels:
        raise UsageError(f"{path} has no verdicts below its header. Add a row for each site and criterion.")
    return [label for _, label in labels.values()]


def _has_several_pages_of_a_site(rows: Sequence[InputRow]) -> bool:
    pages: dict[tuple[str, str], str] = {}
    for row in rows:
        with suppress(ValueError):  # reported with its line later
            key = parse_page_key(row["site"])
            if pages.setdefault((parse_site(row["site"]), row["criterion"].casefold()), key) != key:
                return True
    return False


def _has_verdict_columns(table: InputTable, item_names: Sequence[str]) -> bool:
    return any(name in ("criterion", "verdict") or _is_criterion(name, item_names) for name in table.header)


def _unpivot_verdicts(table: InputTable, item_names: Sequence[str]) -> Iterator[InputRow]:
    """Yield a row per verdict, also from a table with a column per criterion, whose empty cells are skipped."""
    missing = [name for name in ("criterion", "verdict") if name not in table.header]
    if not missing:
        yield from table
        return
    columns = [name for name in table.header if _is_criterion(name, item_names)]
    source = f"{table.path}, sheet {table.sheet_name!r}" if table.sheet_name else table.path
    if len(missing) == 1 or not columns:
        raise UsageError(
            f"{source} has no column {missing[0]!r}. "
            "Give it a header with site, criterion and verdict, or with site and a column for each criterion."
        )
    if duplicates := [
        name for name, count in Counter(parse_criterion(name, item_names) for name in columns).items() if count > 1
    ]:
        raise UsageError(f"{source} has two columns for {duplicates[0]}. Rename or remove one.")
    for row in table:
        for name in filter(row.__getitem__, columns):
            address_column = "site" if "site" in table.header else "url"
            cells = {
                address_column: row[address_column],
                "unsure": row["unsure"],
                "criterion": name,
                "verdict": row[name],
            }
            yield replace(row, cells=cells)


def _is_criterion(name: str, item_names: Sequence[str]) -> bool:
    try:
        return bool(parse_criterion(name, item_names))
    except ValueError:
        return False


def read_groups(path: str | Path, column: str, by_page: bool = False) -> dict[str, str]:
    """Map each site in the table at `path`, or with `by_page` each address key, to its case-folded `column`."""
    groups: dict[str, str] = {}
    address_column = InputColumn("url", ("page", "link", "site")) if by_page else SITE_COLUMN
    for row in read_table(path, (address_column, InputColumn(column))):
        try:
            site, value = (parse_page_key if by_page else parse_site)(row[address_column.name]), row[column].casefold()
        except ValueError as error:
            raise row.create_error(str(error)) from error
        if groups.setdefault(site, value) != value:
            raise row.create_error(f"{site} is also listed above, with another {column}. Keep one of the two.")
    return groups
