"""The plot of an audit: the share of pages that meet each item, and the distributions of totals and readability."""

from io import BytesIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from honspark.apps.audit.readability import SCORE_COLUMNS
from honspark.apps.audit.summary import ALL_GROUPS, AuditSummary
from honspark.core.terminal import replace_control_characters

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")  # Okabe-Ito, colour-blind safe
_MARKERS = "os^Dv"
_MAX_BOX_PLOTS = 4
_MAX_LABEL_LENGTH = 28
_MAX_HEIGHT_INCHES = 40


def render_plot(summary: AuditSummary, image_format: str = "png") -> bytes:
    groups = [name for name in summary.groups if name != ALL_GROUPS] or [ALL_GROUPS]
    items, numbers = list(summary.groups[ALL_GROUPS].verdicts), summary.groups[ALL_GROUPS].numbers
    measures = dict.fromkeys(row["measure"] for row in summary.rows if numbers.get(row["measure"]))
    # The other grade levels tell much the same as Flesch-Kincaid.
    omitted = ("word_count", *SCORE_COLUMNS[2:])
    plotted = [name for name in measures if name not in omitted and not name.endswith("_rating")][:_MAX_BOX_PLOTS]
    height = max(1.6 + len(items) * (0.16 + 0.1 * len(groups)), len(plotted) * (0.9 + 0.2 * len(groups)))
    with rc_context({"text.parse_math": False, "font.size": 9}):  # a group's name may hold dollar signs
        figure = Figure(figsize=(10, min(height, _MAX_HEIGHT_INCHES)), layout="constrained")
        grid = figure.add_gridspec(len(plotted) or 1, 2, width_ratios=(3, 2))
        _draw_shares(figure.add_subplot(grid[:, 0]), summary, items, groups)
        for index, name in enumerate(plotted):
            _draw_boxes(figure.add_subplot(grid[index, 1]), summary, name, groups)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="x", alpha=0.3)
        image = BytesIO()
        figure.savefig(image, format=image_format, dpi=150)
    return image.getvalue()


def _draw_shares(axes: Axes, summary: AuditSummary, items: list[str], groups: list[str]) -> None:
    handles = []
    for index, group in enumerate(groups):
        rows = [row for row in summary.rows if row["group"] == group and "share" in row]
        positions = [items.index(row["measure"]) + 0.7 * ((index + 0.5) / len(groups) - 0.5) for row in rows]
        colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
        axes.hlines(positions, [row["share_low"] for row in rows], [row["share_high"] for row in rows], colour, lw=1)
        handles.append(axes.scatter([row["share"] for row in rows], positions, s=22, color=colour, marker=marker))
    for position in range(0, len(items), 2):
        axes.axhspan(position - 0.5, position + 0.5, color="#f4f6f7", zorder=0)
    axes.set_yticks(range(len(items)), items)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(items) - 0.5, -0.5), title="Pages that meet each item, with 95% intervals")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{_format_label(group)} (n={summary.groups[group].row_count:,})" for group in groups]
    axes.figure.legend(handles, labels, frameon=False, ncols=4, loc="outside lower center")


def _draw_boxes(axes: Axes, summary: AuditSummary, measure: str, groups: list[str]) -> None:
    boxes = axes.boxplot(
        [summary.groups[group].numbers.get(measure, []) for group in groups],
        orientation="horizontal",
        tick_labels=list(map(_format_label, groups)),
        patch_artist=True,
        widths=0.6,
        medianprops={"color": "black"},
        flierprops={"markersize": 3},
    )
    for index, box in enumerate(boxes["boxes"]):
        box.set(facecolor=_COLOURS[index % len(_COLOURS)], alpha=0.6)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.set(title=measure, ylim=(len(groups) + 0.5, 0.5))


def _format_label(group: str) -> str:
    text = "All" if group == ALL_GROUPS else replace_control_characters(group)
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"
