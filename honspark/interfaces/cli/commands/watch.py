import logging
from typing import TYPE_CHECKING, Annotated, Unpack

import typer
from typer import Argument, Option

from honspark.errors import EXIT_INCOMPLETE, HonsparkError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import log_stored_errors, print_rows
from honspark.settings import SettingOverrides, load_settings

if TYPE_CHECKING:
    from honspark.apps.watch import Round

logger = logging.getLogger(__name__)


@options.add_setting_options(
    "warehouse", "webhook", "notify", "email", *options.CRAWL_SETTINGS, "model", "checklist", *options.ENGINE_SETTINGS
)
def watch(
    registry: Annotated[
        str | None,
        Argument(metavar="[REGISTRY]", help="The sites to watch: text, CSV or .xlsx. By default the stored registry."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Check every site, due or not.")] = False,
    run_id: Annotated[
        str | None, Option(metavar="ID", help="Names the round. It is resumed if unfinished, and never repeated.")
    ] = None,
    output: options.FormatOption = "table",
    crawled: Annotated[bool, Option("--crawled", hidden=True)] = False,  # by the DAG, which also delivers
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Re-check the sites of a registry that are due, and alert on what has really changed."""
    from honspark.apps.watch.rounds import finalize_round, run_round

    settings = load_settings(**overrides)
    outcome = finalize_round(run_id or "", settings) if crawled else run_round(registry, settings, everything, run_id)
    _print_round(outcome, output)
    if outcome.run_id and outcome.errors:
        log_stored_errors(options.open_warehouse(**overrides), outcome.run_id, outcome.errors)
    for failure in outcome.undelivered:
        logger.error("honspark: %s", failure)
    if not outcome.complete:
        raise typer.Exit(HonsparkError.exit_status if outcome.undelivered else EXIT_INCOMPLETE)


def _print_round(outcome: Round, output: options.OutputFormat) -> None:
    from honspark.core.schemas import get_table_definition

    if output != "table":
        print_rows(outcome.alerts, [*get_table_definition("alerts").arrow_schema.names, "run_id"], output)
    elif outcome.digest:
        print(outcome.digest.read_text(encoding="utf-8"), end="")
    logger.info(f"Digest: {outcome.digest}" if outcome.digest else "No site is due. --all checks them all the same.")
