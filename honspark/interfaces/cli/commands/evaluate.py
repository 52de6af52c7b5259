import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer
from typer import Argument, Option

from honspark.core.rows import Row
from honspark.errors import EXIT_INCOMPLETE, UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import format_name_list, print_rows
from honspark.settings import Settings, WarehouseSettingOverrides, load_settings

if TYPE_CHECKING:
    from honspark.apps.review.evaluation_sources import PredictedVerdict
    from honspark.ml.datasets.labels import SiteLabel
    from honspark.ml.evaluation.comparison import ComparisonRow, LabelComparison
    from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)


_TITLES = {"all": "All labels", "sure": "Without the unsure labels"}


@options.add_setting_options("warehouse", "checklist", "verify")
def evaluate(
    file: Annotated[
        Path | None,
        Argument(
            metavar="LABELS", help="A table of site or url, criterion and verdict, or with a column for each criterion."
        ),
    ] = None,
    reviews: Annotated[bool, Option("--reviews", help="Take the warehouse's decisions as the labels.")] = False,
    run_id: Annotated[
        str | None, Option(metavar="ID", help="The run to evaluate.", show_default="the current state")
    ] = None,
    archives: Annotated[
        list[str] | None,
        Option("--archive", metavar="ARCHIVE", help="Score this instead of reading a run. Can be repeated."),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="Score the same pages again with this model, storing nothing.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also by `language`, or by a column of --sites.")] = None,
    sites: Annotated[Path | None, Option(metavar="FILE", help="A table with `site` and the --by column.")] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[WarehouseSettingOverrides],
) -> None:
    """Compare the model's verdicts with labels or with reviewers' decisions."""
    if bool(file) == reviews:
        raise UsageError("Give either a file of labels or --reviews.")
    if archives and run_id:
        raise UsageError("--archive is scored in memory, so it has no run. Leave out one of --archive and --run-id.")
    if (sites and not by) or (by and not sites and by.casefold() != "language"):
        raise UsageError("To group by a column, give both --by COLUMN and --sites FILE. Only `language` needs no file.")

    from honspark.apps.review import evaluation_sources
    from honspark.ml.datasets.labels import read_groups, read_labels
    from honspark.ml.evaluation.comparison import compare_with_labels
    from honspark.warehouse import Warehouse

    settings = load_settings(model=model, **overrides)
    warehouse = Warehouse(settings.warehouse)
    labels = (
        read_labels(file, _list_item_names(settings, warehouse))
        if file
        else evaluation_sources.read_review_labels(warehouse.require_existing(), run_id)
    )
    if not labels:
        raise UsageError(f"{settings.warehouse} holds no decisions on these sites. Review some in `honspark serve`.")
    groups = read_groups(sites, by, labels[0].is_page) if sites and by else {}
    labelled = {label.site for label in labels}
    errors: list[dict[str, str]] = []
    if labels[0].is_page:
        verdicts = _read_page_verdicts(labels, settings, archives or (), run_id, is_rescored=bool(model))
    elif archives or model:
        from honspark.pipeline.score.model import load_scoring_model

        detector = load_scoring_model(settings)
        if archives:
            verdicts, errors = evaluation_sources.compute_archive_verdicts(archives, detector, labelled)
        else:
            verdicts = evaluation_sources.rescore_stored_pages(warehouse.require_existing(), detector, labelled, run_id)
    else:
        verdicts = evaluation_sources.read_stored_verdicts(warehouse.require_existing(), labelled, run_id)
    if by and not sites:
        groups = {row["site"]: row["language"] or "" for row in verdicts}

    comparison = compare_with_labels(labels, verdicts)
    if not comparison.cells:
        raise UsageError(
            f"No site has both a label and a verdict ({format_name_list(labelled)}). Score them, or add --archive."
        )
    _print_comparison(comparison.build_report(groups if by else None), by, output)
    if reviews:
        logger.info(
            "Decisions overrate a model that was trained on them, and underrate any other: they are the hard cases."
        )
    _log_omissions(comparison, errors)
    if comparison.unscored or errors:
        raise typer.Exit(EXIT_INCOMPLETE)


def _list_item_names(settings: Settings, warehouse: Warehouse) -> list[str]:
    """Return the items of the built-in checklists, of the configured ones, and of those that stored runs used."""
    from honspark.checklists import BUILT_IN_CHECKLISTS, map_items
    from honspark.checklists.files import load_checklists

    stored = warehouse.rows("SELECT DISTINCT criterion FROM checklist_items ORDER BY 1") if warehouse.exists() else []
    configured = map_items([*BUILT_IN_CHECKLISTS.values(), *load_checklists(settings.checklist or ())])
    return [*configured, *(row["criterion"] for row in stored)]


def _read_page_verdicts(
    labels: Sequence[SiteLabel], settings: Settings, archives: Sequence[str], run_id: str | None, is_rescored: bool
) -> list[PredictedVerdict]:
    """Return the verdicts on the labelled pages: from `archives`, or from audits, or else those on their sites."""
    from honspark.apps.audit import comparisons
    from honspark.apps.review.evaluation_sources import read_stored_verdicts
    from honspark.checklists import BUILT_IN_CHECKLISTS
    from honspark.checklists.files import load_checklists
    from honspark.warehouse import Warehouse

    keys, warehouse = {label.site for label in labels}, Warehouse(settings.warehouse)
    if archives or is_rescored:
        archives = archives or comparisons.list_audit_archives(warehouse.require_existing(), run_id)
        checklists = load_checklists(settings.checklist or (), list(BUILT_IN_CHECKLISTS.values()))
        return comparisons.compute_page_verdicts(keys, archives, checklists, settings) if archives else []
    verdicts = comparisons.read_page_verdicts(warehouse.require_existing(), keys, run_id)
    hosts = {key: key.partition("/")[0] for key in keys - {row["site"] for row in verdicts}}
    by_site = defaultdict(list)
    for row in read_stored_verdicts(warehouse, {*hosts, *hosts.values()}, run_id):
        by_site[row["site"]].append(row)
    if pages := [key for key, host in hosts.items() if key not in by_site and host in by_site]:
        logger.warning(
            f"Compared with their whole site's verdicts, since no audit has them: {format_name_list(pages)}. "
            "`honspark audit` judges each page alone."
        )
    return verdicts + [row | {"site": key} for key, host in hosts.items() for row in by_site.get(key) or by_site[host]]


def _print_comparison(rows: list[ComparisonRow], by: str | None, output: options.OutputFormat) -> None:
    from honspark.ml.evaluation.comparison import COUNT_COLUMNS, METRIC_COLUMNS

    if output != "table":
        print_rows(rows, ("labels", "group", "criterion", *COUNT_COLUMNS, *METRIC_COLUMNS), output)
        return
    for index, ((labels, group), part) in enumerate(groupby(rows, lambda row: (row["labels"], row["group"]))):
        group_rows = list(part)
        title = _TITLES[labels] + ("" if group is None else f", {by} {group}")
        if index == 0:
            counts = [
                {name.replace("_", "\n"): row[name] for name in ("criterion", *COUNT_COLUMNS)}
                for row in group_rows[:-1]
            ]
            _print_titled_table(counts, "Verdicts against labels")
        _print_titled_table(
            [_format_row(row) for row in group_rows], f"{title}: {group_rows[-1]['sites']:,} sites, with 95% intervals"
        )
    logger.info("other page: rightly met, with a proof on another page than the label's. It counts as correct.")


def _print_titled_table(rows: list[Row], title: str) -> None:
    print_rows(rows, list(rows[0]), "table", title)
    print()


def _format_row(row: Mapping[str, Any]) -> dict[str, str]:
    """Format a row for 80 columns. The other formats have the interval of specificity too."""

    def format_metric(name: str) -> str:
        return "-" if row[name] is None else f"{row[name]:.2f}"

    def format_with_interval(name: str) -> str:
        bounds = (format_metric(f"{name}_{bound}").replace("1.00", "1").replace("0.", ".") for bound in ("low", "high"))
        return format_metric(name) if row[f"{name}_low"] is None else f"{format_metric(name)} {'-'.join(bounds)}"

    figures = {name: format_with_interval(name.lower()) for name in ("precision", "recall", "F1")}
    others = {
        "speci-\nficity": format_metric("specificity"),
        "always\nmet F1": format_metric("always_met_f1"),
        "kappa": format_metric("kappa"),
    }
    return {"criterion": row["criterion"]} | figures | others


def _log_omissions(comparison: LabelComparison, errors: list[dict[str, str]]) -> None:
    if errors:
        logger.warning(
            f"Could not read {format_name_list('{source} ({reason})'.format_map(error) for error in errors)}."
        )
    for reason, labels in (("`unknown`", comparison.undecided), ("never scored", comparison.unscored)):
        if labels:
            sites = format_name_list(label.site for label in labels)
            logger.warning(f"Left out as {reason} ({len(labels):,} labels): {sites}.")
