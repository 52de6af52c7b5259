"""Print articles' grades, and the tables of `wiki evaluate`."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import TYPE_CHECKING

from honspark.apps.wiki.classes import PAPER_SETS, QUALITY_CLASSES
from honspark.core.schemas import get_table_definition
from honspark.core.terminal import replace_control_characters
from honspark.interfaces.cli.options import OutputFormat
from honspark.interfaces.cli.output import print_rows

if TYPE_CHECKING:
    from honspark.apps.wiki.evaluation import MetricResult
    from honspark.apps.wiki.grading import Grade

logger = logging.getLogger(__name__)

_JSON_COLUMNS = ("title", "quality", "probabilities", "medical", "advice", "features", "source")
_WIDTH_SAMPLE_ROWS = 200
_MAX_TITLE_WIDTH = 40
_MEASURES = {
    "roc_area": "ROC area",
    "f_measure": "F-measure",
    "accuracy": "Accuracy",
    "within_one_class": "Within one class",
}


def print_grades(grades: Iterator[Grade], output: OutputFormat) -> None:
    if output == "json":
        print_rows(map(vars, grades), _JSON_COLUMNS, output)
    elif output == "csv":
        rows = (grade.to_row() | {"advice": "; ".join(grade.advice)} for grade in grades)
        print_rows(rows, get_table_definition("wiki_scores").arrow_schema.names, output)
    elif len(first := list(islice(grades, _WIDTH_SAMPLE_ROWS))) == 1:
        _print_grade_details(first[0])
    elif first:
        _print_grade_lines(chain(first, grades), min(max(len(grade.title) for grade in first), _MAX_TITLE_WIDTH))


def _print_grade_lines(grades: Iterable[Grade], title_width: int) -> None:
    """Stream one line per grade; `print_rows` would buffer the whole table."""

    def write_line(title: str, quality: str, probabilities: Iterable[str], advice: str) -> None:
        columns = " ".join(probability.rjust(5) for probability in probabilities)
        sys.stdout.write(f"{title:{max(title_width, 5)}}  {quality:7} {columns}  {advice}".rstrip() + "\n")

    write_line("title", "quality", QUALITY_CLASSES, "what would most improve it")
    for grade in grades:
        probabilities = (f"{probability:.2f}" for probability in grade.probabilities.values())
        write_line(_format_title(grade.title), grade.quality, probabilities, "".join(grade.advice[:1]))


def _print_grade_details(grade: Grade) -> None:
    print(f"{_format_title(grade.title)}: {grade.quality}{', medical' if grade.medical else ''}")
    print("  ".join(f"{name} {probability:.2f}" for name, probability in grade.probabilities.items()))
    print("\nWhat would most improve it:" if grade.advice else "\nNothing measured falls short of the next class.")
    for advice in grade.advice:
        print(f"- {advice}")
    print()
    for name, value in grade.features.items():
        print(f"{name:24}{round(value, 3) if isinstance(value, float) else value:>10}")


def _format_title(title: str) -> str:
    return replace_control_characters(" ".join(title.split()))


def print_figures(figures: Sequence[MetricResult], output: OutputFormat) -> None:
    if output != "table":
        print_rows([figure._asdict() for figure in figures], figures[0]._fields, output)
    for (scope, articles), group in groupby(figures, attrgetter("scope", "articles")):
        in_scope = list(group)
        verdicts = [_describe_gain(figure) for figure in in_scope if figure.measure == "roc_area_gain"]
        if output == "table":
            print(f"Articles: {scope} ({articles:,})\n")
            _print_information_gain(in_scope)
            _print_results(in_scope)
            print(*filter(None, verdicts), "", sep="\n")
        else:
            for verdict in filter(None, verdicts):
                logger.info(f"{scope.capitalize()}: {verdict}")


def _print_information_gain(figures: Sequence[MetricResult]) -> None:
    rows = [
        {"feature": figure.name, "information gain": figure.value}
        | {name: "x" * (figure.name in features) for name, features in PAPER_SETS.items()}
        for figure in figures
        if figure.measure == "information_gain"
    ]
    if rows:
        print_rows(rows, ("feature", *PAPER_SETS, "information gain"), "table")
        print()


def _print_results(figures: Sequence[MetricResult]) -> None:
    rows: dict[str, dict[str, object]] = {}
    for figure in figures:
        if figure.measure in _MEASURES:
            measure = f"{_MEASURES[figure.measure]} {figure.name or ''}".strip()
            rows.setdefault(measure, {"measure": measure})[str(figure.feature_set)] = figure.value
    print_rows(rows.values(), list(rows["Accuracy"]), "table")
    print()


def _describe_gain(gain: MetricResult) -> str | None:
    if gain.feature_set not in PAPER_SETS or gain.low is None or gain.high is None:
        return None
    verdict = "holds" if gain.low > 0 else "is reversed" if gain.high < 0 else "is not shown"
    return (
        f"The paper's gain of `{gain.feature_set}` over `baseline` {verdict}: "
        f"macro ROC area {gain.value:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})."
    )
