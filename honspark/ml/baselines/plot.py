"""The plot of an experiment: every method on sites, and the two comparisons of the n-gram study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from honspark.core.rows import Row
from honspark.languages import LANGUAGES
from honspark.pipeline.score.baselines.method import METHOD_CHOICES

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe-Ito, colour-blind safe
_STYLES: list[Any] = [{"color": color, "marker": marker} for color, marker in zip(_COLOURS, "os^Dv<", strict=True)]


def plot_methods(rows: Sequence[Row], always_met_f1: float, path: Path) -> None:
    """Plot `rows` from `build_method_rows` to the image file `path`."""
    figure = Figure(figsize=(14, 4.8), layout="constrained")
    sites, languages, selections = figure.subplots(1, 3)

    for (unit, group), style in zip(_group_rows(rows, "unit"), _STYLES, strict=False):
        sites.scatter(*_extract_columns(group, "site_recall", "site_precision"), s=14, alpha=0.6, label=unit, **style)
    best = f"best F1 {rows[0]['site_f1'] or 0:.2f}, always met {always_met_f1:.2f}"
    sites.set(title=f"Sites, one point a method\n{best}", xlabel="macro recall", ylabel="macro precision")
    sites.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

    columns = {language: f"extract_f1_{language}" for language in LANGUAGES}
    measured = {language: name for language, name in columns.items() if np.isfinite(_extract_columns(rows, name)).any()}
    _draw_points(languages, rows, "tokens", measured or columns)
    languages.set(title="Extracts by language\nmean over the other choices", ylabel="macro F1")
    columns = {name: f"extract_{name.lower()}" for name in ("precision", "recall", "F1")}
    _draw_points(selections, rows, "selection", columns)
    selections.set(title="Extracts by selection\nmean over the other choices", ylabel="macro mean")

    for axes in (sites, languages, selections):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        axes.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.14))
    figure.savefig(path, dpi=100)


def _draw_points(axes: Axes, rows: Sequence[Row], field: str, columns: dict[str, str]) -> None:
    groups = _group_rows(rows, field)
    for index, (choice, group) in enumerate(groups):
        x = np.arange(len(columns)) + (index - (len(groups) - 1) / 2) * 0.1
        axes.scatter(x, _extract_columns(group, *columns.values()).mean(axis=1), label=choice, **_STYLES[index])
    axes.set_xticks(range(len(columns)), list(columns))


def _group_rows(rows: Sequence[Row], field: str) -> list[tuple[str, Sequence[Row]]]:
    groups = ((name, [row for row in rows if row[field] == name]) for name in METHOD_CHOICES[field])
    return [(name, group) for name, group in groups if group]


def _extract_columns(rows: Sequence[Row], *names: str) -> np.ndarray:
    return np.array([[row[name] for row in rows] for name in names], float)
