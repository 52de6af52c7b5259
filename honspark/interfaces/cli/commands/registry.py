import logging
from pathlib import Path
from typing import Annotated, Literal, Unpack

import typer
from typer import Argument, Option

from honspark.core.terminal import format_count
from honspark.errors import UsageError
from honspark.interfaces.cli import options
from honspark.interfaces.cli.output import format_name_list, print_rows
from honspark.settings import SettingOverrides

logger = logging.getLogger(__name__)

registry = typer.Typer(no_args_is_help=True, help="Keep the certified sites, with their status and its history.")

SitesArgument = Annotated[list[str], Argument(metavar="SITE...", help="The sites' addresses.")]
NoteOption = Annotated[str | None, Option(metavar="TEXT", help="Why; stored in the history.")]
_STATUS_HELP = "applicant, certified, suspended or revoked."
_TABLE_COLUMNS = ("site", "status", "certificate", "owner", "contact", "expires_on")


@registry.command("import")
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def import_file(
    file: Annotated[str, Argument(metavar="FILE", help="A list of addresses, a CSV file or a workbook.")],
    replace: Annotated[
        bool, Option("--replace", help="Overwrite later changes, and remove the sites that FILE does not list.")
    ] = False,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(case_sensitive=False, help="The order in dates like 03/04/2027.")
    ] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Add the sites of a file, with all its columns, and update those that it has changed."""
    from honspark.apps.registry.changes import import_rows
    from honspark.apps.registry.files import read_registry_file

    rows = read_registry_file(file, None if date_order is None else date_order == "mdy")
    user = options.get_reviewer(**overrides)
    result = import_rows(options.open_warehouse(**overrides), rows, user, Path(file).name, replace=replace)
    print_rows([{name: len(sites) for name, sites in vars(result).items()}], list(vars(result)), output)
    for sites, message in (
        (result.overridden, "Kept a later change that differs from the file: %s. --replace overwrites it."),
        (result.absent, "Kept, although not in the file: %s. --replace removes such sites."),
        (result.removed, "Removed: %s."),
    ):
        if sites:
            logger.warning(message, format_name_list(sites))


@registry.command("list")
@options.add_setting_options("warehouse")
@options.skip_pandas_import()
def list_entries(
    text: Annotated[
        str | None, Argument(metavar="[TEXT]", help="Part of a site, certificate, owner or contact.")
    ] = None,
    status: Annotated[str | None, Option("--status", metavar="STATUS", help=_STATUS_HELP)] = None,
    expires_within: Annotated[
        int | None, Option(metavar="DAYS", min=0, max=36_500, help="Only certificates that end by then, or have ended.")
    ] = None,
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """List the sites. The CSV can be edited and imported again."""
    from honspark.apps.registry.entries import FIELD_NAMES, parse_status
    from honspark.apps.registry.listing import build_registry_source, decode_row, flatten_other_columns
    from honspark.sites import format_site

    status, warehouse = status and parse_status(status).value, options.open_warehouse(**overrides)
    source, parameters = build_registry_source(warehouse.rows, text, status, expires_within)
    rows = [decode_row(row) for row in warehouse.rows(f"FROM {source} ORDER BY site", parameters)]
    rows, other_names = flatten_other_columns(rows)
    if output == "table":
        rows = [row | {"site": format_site(row["site"])} for row in rows]
    columns = {
        "table": [name for name in _TABLE_COLUMNS if not rows or any(row[name] for row in rows)],
        "csv": FIELD_NAMES,
        "json": ("site", *FIELD_NAMES, "in_force", "status_since", "changed_by", "changed_at"),
    }[output]
    print_rows(rows, [*columns, *other_names], output)
    if not rows and not parameters:
        logger.info("%s has no registry. `honspark registry import FILE` stores one.", warehouse.location)


@registry.command("set")
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def set_values(
    sites: SitesArgument,
    status: Annotated[str | None, Option("--status", metavar="STATUS", help=f"{_STATUS_HELP} Adds a new site.")] = None,
    certificate: Annotated[str | None, Option(metavar="TEXT", help="The certificate's number.")] = None,
    owner: Annotated[str | None, Option(metavar="TEXT", help="The site's owner.")] = None,
    contact: Annotated[str | None, Option(metavar="TEXT", help="How to reach the owner.")] = None,
    expires: Annotated[str | None, Option(metavar="DATE", help="The certificate's last day.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A column of your own. Can be repeated.")
    ] = None,
    note: NoteOption = None,
    **overrides: Unpack[SettingOverrides],
) -> None:
    """Change the status or other columns of sites. An empty value clears a column."""
    from honspark.apps.registry.changes import update_entries

    named = {"status": status, "certificate": certificate, "owner": owner, "contact": contact, "expires_on": expires}
    values = {name: value for name, value in named.items() if value is not None}
    for assignment in column or ():
        name, separator, value = assignment.partition("=")
        if not separator:
            raise UsageError(f"--column {assignment!r} has no value. Write it like --column Region=North.")
        values[name] = value
    if not values:
        raise UsageError("Say what to change, such as --status revoked.")
    entries = update_entries(
        options.open_warehouse(**overrides), sites, values, options.get_reviewer(**overrides), note
    )
    print_rows(map(vars, entries), _TABLE_COLUMNS, "table")


@registry.command()
@options.add_setting_options("warehouse", "reviewer")
@options.skip_pandas_import()
def remove(sites: SitesArgument, note: NoteOption = None, **overrides: Unpack[SettingOverrides]) -> None:
    """Take sites out of the registry, such as mistyped ones, and resolve their alerts."""
    from honspark.apps.registry.changes import remove_entries

    removed = remove_entries(options.open_warehouse(**overrides), sites, options.get_reviewer(**overrides), note)
    logger.info("Removed %s: %s.", format_count(len(removed), "site"), format_name_list(removed))


@registry.command("history")
@options.add_setting_options("warehouse")
@options.skip_pandas_import()
def list_history(
    site: Annotated[str, Argument(metavar="SITE", help="The site's address.")],
    output: options.FormatOption = "table",
    **overrides: Unpack[SettingOverrides],
) -> None:
    """List every change of a site, with who made it and when."""
    from honspark.apps.registry.listing import HISTORY_SQL, build_history
    from honspark.sites import parse_seed

    warehouse = options.open_warehouse(**overrides)
    rows = build_history(warehouse.rows(HISTORY_SQL, {"site": parse_seed(site).site}))
    if not rows:
        raise UsageError(f"{site} has never been in the registry. `honspark registry list` shows its sites.")
    if output != "json":
        for row in rows:
            row["changes"] = "; ".join(f"{name}: {new or '(empty)'}" for name, (_, new) in row["changes"].items())
    print_rows(rows, ("changed_at", "changed_by", "status", "changes", "note"), output)
