"""The tables of a paper: shares with confidence intervals, medians, and tests between groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from honspark.apps.audit.readability import get_score_titles
from honspark.apps.audit.results import AuditResults
from honspark.apps.audit.sheet import find_column
from honspark.checklists import Checklist, map_items
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError

ALL_GROUPS = "(all)"
NO_GROUP = "(none)"
MAX_GROUP_COUNT = 30
_Z = 1.959964  # the normal quantile of a two-sided 95% interval
_MIN_EXPECTED_COUNT = 5  # in every cell, for the chi-squared test
_MONTE_CARLO_SAMPLES = 99_999
_SEED = 1997


class SummaryRow(TypedDict, total=False):
    """One measure in one group. A verdict has `met` to `not_applicable`, and a number has `median` to `q3`."""

    measure: str
    group: str
    n: int  # rows that are `met` or `not_met`, or that have a value
    met: int
    share: float
    share_low: float
    share_high: float
    unknown: int
    not_applicable: int
    median: float
    q1: float
    q3: float
    test: str  # this and the next two compare all the groups
    statistic: float | None
    p_value: float


SUMMARY_COLUMNS = tuple(SummaryRow.__annotations__)


@dataclass
class GroupValues:
    """The results of the rows in one group."""

    row_count: int = 0
    verdicts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    numbers: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class AuditSummary:
    by: str | None
    groups: Mapping[str, GroupValues]  # ALL_GROUPS first
    rows: Sequence[SummaryRow]

    def format_table(self) -> list[dict[str, str]]:
        """Return a row for each measure, with a column of formatted text for each group, as a paper prints it."""
        table: dict[str, dict[str, str]] = {}
        for row in self.rows:
            heading = (
                f"{'All' if row['group'] == ALL_GROUPS else row['group']} (n={self.groups[row['group']].row_count:,})"
            )
            table.setdefault(row["measure"], {"measure": row["measure"]})[heading] = _format_cell(row)
        for row in self.rows if self.by else ():
            p_value = "" if "test" not in row else "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
            table[row["measure"]] |= {"p": p_value, "test": row.get("test", "")}
        return list(table.values())


def summarize_audit(results: AuditResults, by: str | None = None) -> AuditSummary:
    """Summarize all rows and, with `by`, compare the groups that have the same value in that column."""
    column = by and find_group_column(by, results.input_names, results.schema.names)
    items, titles = map_items(results.checklists), get_score_titles()
    numbers = {name: name for name in _list_total_columns(results.checklists)} | {"word_count": "word_count"}
    numbers |= {name: name for name in titles}
    groups, labels = {ALL_GROUPS: GroupValues()}, dict[str, str]()
    for row in results.iter_rows(with_proof=False):
        values = {name: row[name] for name in numbers if row[name] is not None}
        if row["readability_formula"] not in (None, *titles.values()):  # each language's formula has its own scale
            values[row["readability_formula"]] = row["readability_score"]
        names = [ALL_GROUPS, _get_group_label(row[column], labels)] if column else [ALL_GROUPS]
        validate_group_count(column or "", len(labels))
        for group in (groups.setdefault(name, GroupValues()) for name in dict.fromkeys(names)):
            group.row_count += 1
            for name in items:
                group.verdicts[name][row[name]] += 1
            for name, value in values.items():
                group.numbers[name].append(value)
    # Rows without a value in the column are shown, but are no group to compare with.
    compared = [group for name, group in groups.items() if name not in (ALL_GROUPS, NO_GROUP)]
    rows: list[SummaryRow] = []
    for name in items:
        test = compare_shares(
            [(group.verdicts[name][Verdict.MET], group.verdicts[name][Verdict.NOT_MET]) for group in compared]
        )
        rows += [_describe_verdicts(name, label, group.verdicts[name]) | test for label, group in groups.items()]
    measured = groups[ALL_GROUPS].numbers
    for name in filter(measured.__contains__, numbers | measured):
        test = compare_distributions([group.numbers[name] for group in compared])
        rows += [_describe_numbers(name, label, group.numbers[name]) | test for label, group in groups.items()]
    return AuditSummary(column or None, groups, rows)


def find_group_column(by: str, input_names: Mapping[str, str], columns: Sequence[str]) -> str:
    """Return the output column that `by` names. An input column takes precedence over a result of the same name."""
    name = find_column(by, list(dict.fromkeys([*input_names, *columns])), "--by")
    return input_names.get(name, name)


def count_groups(values: Iterable[object]) -> int:
    labels: dict[str, str] = {}
    return len({_get_group_label(value, labels) for value in values})


def validate_group_count(column: str, group_count: int) -> None:
    if group_count > MAX_GROUP_COUNT:
        raise UsageError(
            f"--by {column!r} makes more than {MAX_GROUP_COUNT} groups. Give a column with a few categories."
        )


def compute_wilson_interval(count: int, total: int) -> tuple[float, float]:
    """Return Wilson's 95% score interval of the proportion `count` / `total`."""
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    radius = _Z * (count * (total - count) / total + _Z**2 / 4) ** 0.5 / (total + _Z**2)
    return max(centre - radius, 0), min(centre + radius, 1)


def compare_shares(counts: Sequence[tuple[int, int]]) -> SummaryRow:
    """Test whether groups with `counts` of met and not met differ. Return nothing if there is nothing to compare."""
    table = np.array([pair for pair in counts if sum(pair)])
    if len(table) < 2 or not table.sum(axis=0).all():
        return {}
    from scipy import stats  # imported lazily, since that takes half a second

    chi_squared = stats.chi2_contingency(table, correction=False)
    if chi_squared.expected_freq.min() >= _MIN_EXPECTED_COUNT:
        return _describe_test("chi-squared", chi_squared.statistic, chi_squared.pvalue)
    if len(table) == 2:
        return _describe_test("Fisher exact", None, stats.fisher_exact(table).pvalue)
    method = stats.MonteCarloMethod(n_resamples=_MONTE_CARLO_SAMPLES, rng=np.random.default_rng(_SEED))
    return _describe_test("Fisher-Freeman-Halton", None, stats.fisher_exact(table, method=method).pvalue)


def compare_distributions(samples: Sequence[Sequence[float]]) -> SummaryRow:
    """Test whether `samples` differ in location. Return nothing if there is nothing to compare."""
    samples = list(filter(None, samples))
    if len(samples) < 2 or len({value for sample in samples for value in sample}) < 2:
        return {}
    from scipy import stats

    if len(samples) == 2:
        return _describe_test("Mann-Whitney U", *stats.mannwhitneyu(*samples))
    return _describe_test("Kruskal-Wallis", *stats.kruskal(*samples))


def _list_total_columns(checklists: Sequence[Checklist]) -> Iterable[str]:
    for checklist in checklists:
        yield f"{checklist.name}_total"
        if ratings := [f"{item.name}_rating" for item in checklist.items if item.scale]:
            yield from (*ratings, f"{checklist.name}_rating_total")


def _get_group_label(value: object, labels: dict[str, str]) -> str:
    """Return the first spelling in `labels` of `value`, regardless of case and spacing, and add it if it is new."""
    text = " ".join(("" if value is None else str(value)).split()) or NO_GROUP
    return labels.setdefault(text.casefold(), text)


def _describe_test(name: str, statistic: float | None, p_value: float) -> SummaryRow:
    return {
        "test": name,
        "statistic": None if statistic is None else round(float(statistic), 4),
        "p_value": float(f"{p_value:.4g}"),
    }


def _describe_verdicts(measure: str, group: str, counts: Counter[str]) -> SummaryRow:
    met, total = counts[Verdict.MET], counts[Verdict.MET] + counts[Verdict.NOT_MET]
    row = SummaryRow(
        measure=measure,
        group=group,
        n=total,
        met=met,
        unknown=counts[Verdict.UNKNOWN],
        not_applicable=counts[Verdict.NOT_APPLICABLE],
    )
    if total:
        low, high = compute_wilson_interval(met, total)
        row |= {"share": round(met / total, 4), "share_low": round(low, 4), "share_high": round(high, 4)}
    return row


def _describe_numbers(measure: str, group: str, values: Sequence[float]) -> SummaryRow:
    row = SummaryRow(measure=measure, group=group, n=len(values))
    if values:
        q1, median, q3 = np.percentile(values, [25, 50, 75]).round(4).tolist()
        row |= {"median": median, "q1": q1, "q3": q3}
    return row


def _format_cell(row: SummaryRow) -> str:
    if "share" in row:
        interval = f"{100 * row['share_low']:.0f}-{100 * row['share_high']:.0f}"
        return f"{row['met']:,}/{row['n']:,} {row['share']:.0%} ({interval})"
    if "median" in row:
        return "{:g} [{:g}, {:g}]".format(*(round(value, 1) for value in (row["median"], row["q1"], row["q3"])))
    return "-"
