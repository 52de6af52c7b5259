"""Compare a detector's verdicts with labels, in the layout of the tables of Boyer and Dolamic (2015)."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import numpy as np

from honspark.checklists import CRITERION_NAMES
from honspark.core.rows import Row
from honspark.core.verdicts import Verdict
from honspark.ml.datasets.labels import SiteLabel
from honspark.ml.evaluation import metrics

type ComparisonRow = Row  # `criterion`, then COUNT_COLUMNS and METRIC_COLUMNS

MACRO = "macro"
NO_GROUP = "(none)"
COUNT_COLUMNS = ("sites", "met", "true_neg", "true_pos", "false_neg", "false_pos", "other_page", "unknown")
_ENDINGS = ("", "_low", "_high")
METRIC_COLUMNS = (
    *(name + end for name in metrics.METRIC_NAMES for end in _ENDINGS),
    "always_met_f1",
    *(f"kappa{end}" for end in _ENDINGS),
)
_IGNORED_URL_PARTS = re.compile(r"^(?:https?://)?(?:www\.)?|/?(?:#.*)?$", re.IGNORECASE)


class LabelledVerdict(NamedTuple):
    """One site and criterion: its label, and what the detector said."""

    label: SiteLabel
    verdict: str
    url: str

    @property
    def is_met(self) -> bool:
        return self.label.verdict == Verdict.MET

    @property
    def is_predicted_met(self) -> bool:
        return self.verdict == Verdict.MET

    @property
    def is_on_other_page(self) -> bool:
        is_true_positive = self.is_met and self.is_predicted_met
        return is_true_positive and bool(self.label.url) and _normalize_url(self.label.url) != _normalize_url(self.url)


@dataclass(frozen=True)
class LabelComparison:
    """`met` is the positive class, and every other verdict the negative."""

    cells: list[LabelledVerdict]
    unscored: list[SiteLabel]  # the detector has no verdict for these
    undecided: list[SiteLabel]  # labelled `unknown`, so there is nothing to be right about

    def filter_sites(self, predicate: Callable[[SiteLabel], bool]) -> Self:
        cells = [cell for cell in self.cells if predicate(cell.label)]
        return type(self)(cells, list(filter(predicate, self.unscored)), list(filter(predicate, self.undecided)))

    @property
    def criterion_names(self) -> list[str]:
        """The HONcode's criteria, and then any other that has a label."""
        return list(dict.fromkeys([*CRITERION_NAMES, *(cell.label.criterion for cell in self.cells)]))

    def count_by_site(self) -> np.ndarray:
        """Return confusion counts of shape (sites, criteria, 4)."""
        sites, rows = np.unique([cell.label.site for cell in self.cells], return_inverse=True)
        names = self.criterion_names
        columns = np.array([names.index(cell.label.criterion) for cell in self.cells], int)
        counts = np.zeros((len(sites), len(names), 4), int)
        actual, predicted = [cell.is_met for cell in self.cells], [cell.is_predicted_met for cell in self.cells]
        np.add.at(counts, (rows, columns), metrics.encode_outcomes(actual, predicted))
        return counts

    def compute_macro_average(self, measure: str) -> float:
        return float(metrics.compute_macro_metric(measure, self.count_by_site().sum(axis=0)))

    def build_rows(self) -> list[ComparisonRow]:
        """Return a row per labelled criterion, then one with the summed counts and the macro averages."""
        if not self.cells:
            return []
        by_site = self.count_by_site()
        totals, samples = by_site.sum(axis=0), metrics.bootstrap_counts(by_site)
        labelled = np.flatnonzero(totals.any(axis=1)).tolist()
        rows = []
        for name, criteria in [*((self.criterion_names[index], [index]) for index in labelled), (MACRO, labelled)]:
            cells = [cell for cell in self.cells if name in (cell.label.criterion, MACRO)]
            counts = _build_count_columns(cells, totals[criteria].sum(axis=0))
            rows.append({"criterion": name} | counts | _build_metric_columns(totals[criteria], samples[:, criteria]))
        return rows

    def build_report(self, groups: Mapping[str, str] | None = None) -> list[ComparisonRow]:
        """Run `build_rows` on all sites and on each group in `groups` (by site), with and without unsure labels."""
        parts: dict[str | None, LabelComparison] = {None: self}
        if groups is not None:
            grouped = defaultdict(list)
            for cell in self.cells:
                grouped[groups.get(cell.label.site) or NO_GROUP].append(cell)
            parts |= {name: type(self)(cells, [], []) for name, cells in sorted(grouped.items())}
        has_unsure = any(cell.label.unsure for cell in self.cells)
        rows = []
        for group, part in parts.items():
            rows += [{"labels": "all", "group": group} | row for row in part.build_rows()]
            if has_unsure:
                sure = part.filter_sites(lambda label: not label.unsure)
                rows += [{"labels": "sure", "group": group} | row for row in sure.build_rows()]
        return rows


def compare_with_labels(labels: Iterable[SiteLabel], verdicts: Iterable[Mapping[str, Any]]) -> LabelComparison:
    """Join `labels` with `verdicts`, which are rows of `site_scores`. Ignore verdicts without a label."""
    verdicts_by_key = {(row["site"], row["criterion"]): row for row in verdicts}
    comparison = LabelComparison([], [], [])
    for label in labels:
        if label.verdict == Verdict.UNKNOWN:
            comparison.undecided.append(label)
        elif row := verdicts_by_key.get((label.site, label.criterion)):
            comparison.cells.append(LabelledVerdict(label, row["verdict"], row.get("evidence_url") or ""))
        else:
            comparison.unscored.append(label)
    return comparison


def _build_count_columns(cells: list[LabelledVerdict], confusion: np.ndarray) -> dict[str, int]:
    true_neg, false_pos, false_neg, correct_positives = confusion.tolist()
    other_page = sum(cell.is_on_other_page for cell in cells)
    return {
        "sites": len({cell.label.site for cell in cells}),
        "met": false_neg + correct_positives,
        "true_neg": true_neg,
        "true_pos": correct_positives - other_page,
        "false_neg": false_neg,
        "false_pos": false_pos,
        "other_page": other_page,
        "unknown": sum(cell.verdict == Verdict.UNKNOWN for cell in cells),
    }


def _build_metric_columns(totals: np.ndarray, samples: np.ndarray) -> dict[str, float | None]:
    values = {"always_met_f1": float(metrics.compute_macro_metric("f1", metrics.compute_always_met_counts(totals)))}
    for name in (*metrics.METRIC_NAMES, "kappa"):
        low, high = metrics.compute_confidence_interval(metrics.compute_macro_metric(name, samples))
        values |= {name: float(metrics.compute_macro_metric(name, totals)), f"{name}_low": low, f"{name}_high": high}
    return {name: metrics.round_metric(values[name]) for name in METRIC_COLUMNS}


def _normalize_url(url: str) -> str:
    return _IGNORED_URL_PARTS.sub("", unquote(url))
