import logging
from typing import Annotated, Literal, Unpack

import typer
from typer import Argument, Option

from honspark.errors import UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import print_rows
from honspark.settings import SettingOverrides

logger = logging.getLogger(__name__)

reviews = typer.Typer(no_args_is_help=True, help="List, make, adjudicate and undo reviewers' decisions.")

_TABLE_COLUMNS = ["site", "criterion", "verdict", "reviewer", "role", "reviewed_at", "note"]


@reviews.command("list")
@options.add_setting_options("warehouse")
@options.skip_pandas_import()
def list_reviews(
    disputed: Annotated[bool, Option("--disputed", help="Only the disagreements that wait for adjudication.")] = False,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """List each reviewer's latest decisions, newest first."""
    from honspark.sites import format_site

    warehouse = options.open_warehouse(**overrides).require_existing()
    table = warehouse.query(f"FROM {'disputed_reviews' if disputed else 'latest_reviews'} ORDER BY reviewed_at DESC")
    rows = [row | {"site": format_site(row["site"])} if output == "table" else row for row in table.to_pylist()]
    print_rows(rows, _TABLE_COLUMNS if output == "table" and not disputed else table.column_names, output)


@reviews.command("decide")
@options.add_setting_options("reviewer", "warehouse")
@options.skip_pandas_import()
def decide_verdict(
    site: Annotated[str, Argument(help="A site, or any address on it.")],
    criterion: Annotated[str, Argument(help="Such as privacy.")],
    verdict: Annotated[
        Literal["met", "not_met", "not_applicable", "withdraw"] | None,
        Argument(help="met, not_met, not_applicable or withdraw. Without one, your verdict stays."),
    ] = None,
    quote: Annotated[str | None, Option(metavar="TEXT", help="The passage that proves met.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The stored page that holds --quote.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="A remark; private without --share-note.")] = None,
    share_note: Annotated[
        bool | None, Option("--share-note/--private-note", help="Show the note to the site's owner, or do not.")
    ] = None,
    adjudicate: Annotated[bool, Option("--adjudicate", help="Take precedence over other reviewers.")] = False,
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Store a decision, or change yours."""
    from pydantic import ValidationError

    from honspark.interfaces.desk.api_models import ReviewRequest
    from honspark.interfaces.desk.reviewing import record_decision
    from honspark.sites import format_site

    if bool(quote) != bool(url):
        raise UsageError("Give --quote and --url together, or neither.")
    warehouse, reviewer = options.open_warehouse(**overrides).require_existing(), options.get_reviewer(**overrides)
    fields = {"site": site, "criterion": criterion, "adjudicate": adjudicate}
    optional = {"evidence_url": url, "evidence_text": quote, "note": note, "share_note": share_note}
    if verdict:
        optional["verdict"] = None if verdict == "withdraw" else verdict
    try:
        request = ReviewRequest.model_validate(fields | optional)
    except ValidationError as error:
        raise UsageError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error
    stored = record_decision(warehouse, warehouse.rows, request, reviewer)
    message = f"Stored: {stored.criterion} of {format_site(stored.site)} is {stored.verdict or 'withdrawn'}."
    if other := stored.in_force:
        message += f" It is a second opinion: {other.reviewer} decided {other.verdict}, which stays in force."
    logger.info(message)


@reviews.command("undo")
@options.add_setting_options("reviewer", "warehouse")
@options.skip_pandas_import()
def undo_decision(**overrides: Unpack[SettingOverrides]) -> None:
    """Undo the last decision that you made."""
    from honspark.interfaces.desk.reviewing import undo_last_decision
    from honspark.sites import format_site

    warehouse, reviewer = options.open_warehouse(**overrides).require_existing(), options.get_reviewer(**overrides)
    undone = undo_last_decision(warehouse, warehouse.rows, reviewer)
    verdict = undone.verdict or "the withdrawal"
    logger.info("Undone: %s for %s of %s.", verdict, undone.criterion, format_site(undone.site))
