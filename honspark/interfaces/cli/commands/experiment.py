import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from honspark.core.rows import Row
from honspark.core.terminal import show_progress
from honspark.errors import EXIT_INCOMPLETE
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import format_name_list, print_rows
from honspark.storage.table_output import write_csv

logger = logging.getLogger(__name__)


_MAX_METHODS_SHOWN = 10


@options.add_setting_options()
def experiment(
    directory: Annotated[
        Path, Argument(metavar="DIR", help="Archives of sites, with extracts.jsonl and verdicts.csv.")
    ],
    extracts: Annotated[Path | None, Option(metavar="FILE", help="Instead of DIR/extracts.jsonl.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Instead of DIR/verdicts.csv.")] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="CHOICES", help="Narrows the grid: nb,stems,c5,30% varies only what it does not name."),
    ] = None,
    folds: Annotated[int, Option(metavar="N", min=2, help="Folds of the cross-validation by site.")] = 5,
    out: Annotated[Path, Option(metavar="DIR", help="Where the tables and the plot go.")] = Path("experiment"),
    output: options.FormatOption = "table",
) -> None:
    """Cross-validate the grid of the papers' methods, and test their findings on your labelled sites."""
    from honspark.ml.baselines.experiment import build_method_grid, read_site_pages, run_experiment
    from honspark.ml.baselines.plot import plot_methods
    from honspark.ml.baselines.results import build_hypothesis_rows, build_method_rows, compute_always_met_f1
    from honspark.ml.datasets.extracts import read_extracts
    from honspark.ml.datasets.labels import read_labels

    methods = build_method_grid(",".join(only or ()))
    examples = read_extracts(extracts or directory / "extracts.jsonl")
    verdicts = read_labels(labels or directory / "verdicts.csv")
    sites = {label.site for label in verdicts}
    pages = read_site_pages([str(directory)], sites)
    out.mkdir(parents=True, exist_ok=True)
    with show_progress("Methods and folds", len(methods) * folds) as advance:
        results = run_experiment(methods, examples, verdicts, pages, folds, advance)

    rows, findings = build_method_rows(results), list(build_hypothesis_rows(results))
    baseline = compute_always_met_f1(results)
    _save_table(rows, out / "methods.csv")
    _save_table(findings, out / "findings.csv")
    plot_methods(rows, baseline, out / "methods.png")
    if output == "table":
        _print_results(rows, findings, baseline)
    else:
        print_rows(rows, list(rows[0]), output)
    logger.info(f"Wrote methods.csv, findings.csv and methods.png in {out}.")
    if results.untrainable:
        criteria = format_name_list(results.untrainable)
        logger.warning(f"Some folds had no extracts to learn these from, and found nothing: {criteria}.")
    if missing := sites - pages.keys():
        logger.warning(
            f"Left out labelled sites with no page in {directory} ({len(missing):,}): {format_name_list(missing)}."
        )
        raise typer.Exit(EXIT_INCOMPLETE)


def _save_table(rows: list[Row], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, rows, list(rows[0]) if rows else [])


def _print_results(rows: list[Row], findings: list[Row], baseline: float) -> None:
    figures = ("site_precision", "site_recall", "site_f1", "extract_f1")
    best = [{"method": row["method"]} | {name.replace("_", "\n"): row[name] for name in figures} for row in rows]
    title = f'The best of {len(rows):,} methods. Always "met" has a site F1 of {baseline:.3f}'
    print_rows(best[:_MAX_METHODS_SHOWN], list(best[0]), "table", title)
    if findings:
        print()
        readable = [_format_finding(finding) for finding in findings]
        print_rows(readable, list(readable[0]), "table", "The papers' questions, one change to the 2015 method each")


def _format_finding(finding: Row) -> dict[str, str]:
    scope = "".join(f", {finding[name]}" for name in ("given", "among") if finding[name])
    return {
        "choices": f"{finding['first']} v {finding['second']}",
        "measure": f"{finding['on'][:-1]} {finding['measure']}{scope}",
        "figures": f"{finding['of_first']:.2f} v {finding['of_second']:.2f}",
        "gain, 95%": f"{finding['gain_low']:+.2f} {finding['gain_high']:+.2f}",
        "better": finding["better"],
    }
