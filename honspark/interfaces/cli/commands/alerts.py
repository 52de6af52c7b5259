import logging
from typing import Annotated, Any, Literal, Unpack

import typer
from typer import Argument, Option

from honspark.core.terminal import format_count, replace_control_characters
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import print_rows
from honspark.settings import SettingOverrides

logger = logging.getLogger(__name__)

alerts = typer.Typer(no_args_is_help=True, help="List, acknowledge, assign and resolve the alerts of `watch`.")

IdsArgument = Annotated[list[str], Argument(metavar="ID...", help="The alerts' ids, or their first characters.")]
CommentOption = Annotated[str | None, Option("--comment", "--note", metavar="TEXT", help="Stored with the action.")]
_DEADLINE_HELP = "A date, or a number of days from today."
_TABLE_COLUMNS = ("id", "raised", "site", "kind", "criterion", "state", "assignee", "deadline")


@alerts.command("list")
@options.add_setting_options("warehouse")
@options.skip_pandas_import()
def list_alerts(
    site: Annotated[str | None, Argument(metavar="[SITE]", help="Only the alerts of this site.")] = None,
    state: Annotated[
        Literal["open", "new", "acknowledged", "overdue", "resolved", "all"],
        Option(case_sensitive=False, help="`open` is `new` and `acknowledged` together."),
    ] = "open",
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help="Such as lost or unreachable.")] = None,
    criterion: Annotated[str | None, Option(metavar="NAME", help="Such as privacy.")] = None,
    assignee: Annotated[str | None, Option(metavar="NAME", help="Only those assigned to this person.")] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """List the alerts, newest first."""
    from honspark.apps.alerts.listing import ALERT_CONDITIONS, ALERT_ORDER, STATE_CONDITIONS, add_actions
    from honspark.sites import format_site, parse_seed

    filters = {"site": site and parse_seed(site).site, "kind": kind, "criterion": criterion, "assignee": assignee}
    parameters = {name: value for name, value in filters.items() if value}
    conditions = ALERT_CONDITIONS | {"site": "site = $site"}
    where = " AND ".join([STATE_CONDITIONS[state], *(conditions[name] for name in parameters)])
    warehouse = options.open_warehouse(**overrides).require_existing()
    table = warehouse.query(f"FROM alert_states WHERE {where} ORDER BY {ALERT_ORDER}", parameters)
    rows, columns = table.to_pylist(), table.schema.names
    if output == "json":
        rows, columns = add_actions(warehouse.rows, rows), [*columns, "actions"]
    elif output == "table":
        for row in rows:
            row |= {"id": row["alert_id"][:8], "raised": row["raised_at"].date(), "site": format_site(row["site"])}
        columns = list(_TABLE_COLUMNS)
    print_rows(rows, columns, output)
    for name in () if rows else parameters:  # so that a typing error does not pass for an empty list
        statement = f"SELECT DISTINCT lower({name}) AS value FROM alert_states WHERE {name} IS NOT NULL ORDER BY 1"
        values = [row["value"] for row in warehouse.rows(statement)]
        if name != "site" and values and parameters[name].strip().lower() not in values:
            logger.info("No alert has the %s %r. They have: %s.", name, parameters[name], ", ".join(values))


@alerts.command()
@options.add_setting_options("warehouse")
@options.skip_pandas_import()
def show(ids: IdsArgument, **overrides: Unpack[SettingOverrides]) -> None:
    """Print what changed, as [-removed-] and {+added+} words, and who has done what."""
    from honspark.apps.alerts.actions import find_alerts
    from honspark.apps.alerts.diff import compute_alert_diff, format_segments, get_quote_labels
    from honspark.apps.alerts.listing import add_actions, describe_action
    from honspark.sites import format_site

    warehouse = options.open_warehouse(**overrides).require_existing()
    for alert in add_actions(warehouse.rows, find_alerts(warehouse.rows, ids)):
        diff = compute_alert_diff(alert, max_length=2000)
        subject = " ".join(filter(None, [format_site(alert["site"]), alert["kind"], alert["criterion"]]))
        lines = [f"{alert['alert_id']} {subject} ({alert['state']})", alert["detail"]]
        before_label, after_label = get_quote_labels(alert["kind"])
        lines.append(f"{before_label:7} {format_segments(diff.before, '[-', '-]')} <{alert['before_url']}>")
        lines.append(f"{after_label:7} {format_segments(diff.after, '{+', '+}')} <{alert['after_url']}>")
        for action in alert["actions"]:
            text = f": {action['text']}" if action["text"] else ""
            lines.append(f"{action['acted_at']:%F %R} UTC  {action['acted_by']} {describe_action(action)}{text}")
        if alert["resolved_through"] not in (None, "person"):
            lines.append(
                f"{alert['resolved_at']:%F %R} UTC  {alert['resolved_by'] or 'honspark'}: {alert['resolution']}"
            )
        print("\n  ".join(replace_control_characters(line.replace("\n", " ")) for line in lines))


@alerts.command()
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def acknowledge(ids: IdsArgument, comment: CommentOption = None, **overrides: Unpack[SettingOverrides]) -> None:
    """Record that somebody has seen the alerts. They stay open."""
    _record_actions(ids, overrides, "Acknowledged", acknowledge={"text": comment})


@alerts.command()
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def assign(
    ids: IdsArgument,
    assignee: Annotated[str, Option("--to", metavar="NAME", help="Who handles them; '' for nobody.")],
    deadline: Annotated[str | None, Option(metavar="DATE", help=_DEADLINE_HELP)] = None,
    comment: CommentOption = None,
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Assign the alerts to a person."""
    further_actions = {} if deadline is None else {"deadline": {"deadline": deadline}}
    _record_actions(ids, overrides, "Assigned", assign={"assignee": assignee, "text": comment}, **further_actions)


@alerts.command("deadline")
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def set_deadline(
    ids: IdsArgument,
    deadline: Annotated[str, Option("--date", metavar="DATE", help=f"{_DEADLINE_HELP} '' for none.")],
    comment: CommentOption = None,
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Set the last day on which to resolve the alerts."""
    _record_actions(ids, overrides, "Set the deadline of", deadline={"deadline": deadline, "text": comment})


@alerts.command("comment")
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def add_comment(
    ids: IdsArgument,
    text: Annotated[str, Option("--text", metavar="TEXT", help="The comment.")],
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Add a comment to the alerts. Reports for a site's owner never show it."""
    _record_actions(ids, overrides, "Commented on", comment={"text": text})


@alerts.command()
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def resolve(
    ids: IdsArgument,
    reason: Annotated[str, Option(metavar="TEXT", help="Why they are settled.")],
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Close the alerts. A change that persists is not raised again."""
    _record_actions(ids, overrides, "Resolved", resolve={"text": reason})


@alerts.command()
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def reopen(ids: IdsArgument, comment: CommentOption = None, **overrides: Unpack[SettingOverrides]) -> None:
    """Undo `resolve`."""
    _record_actions(ids, overrides, "Reopened", reopen={"text": comment})


def _record_actions(ids: list[str], overrides: SettingOverrides, verb: str, **arguments_by_action: Any) -> None:
    from honspark.apps.alerts.actions import ActionName, create_action, record_actions

    actions = [create_action(ActionName(name), **arguments) for name, arguments in arguments_by_action.items()]
    warehouse, user = options.open_warehouse(**overrides).require_existing(), options.get_reviewer(**overrides)
    alert_ids = record_actions(warehouse, warehouse.rows, ids, actions, user)
    logger.info("%s %s.", verb, format_count(len(alert_ids), "alert"))
