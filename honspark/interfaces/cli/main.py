"""Assemble the commands, lay out `--help`, and turn failures into one line and an exit status."""

import atexit
import gc
import logging
import pkgutil
import sys
from functools import cache
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from honspark import __version__
from honspark.core.logging import configure_logging
from honspark.errors import HonsparkError
from honspark.interfaces.cli import commands

logger = logging.getLogger(__name__)

SECTIONS = {
    "Check a site": ("check", "report", "serve"),
    "Work on many": ("audit", "crawl", "score", "screen", "dags"),
    "Run a certification body": ("registry", "watch", "alerts", "accounts", "reviews", "compliance", "letter"),
    "Use the results": ("query", "export", "index", "search", "prune"),
    "Train and measure": ("train", "evaluate", "experiment", "agreement"),
    "Wikipedia": ("wiki",),
}
_OTHER_SECTION = "More"
_FIRST_GC_THRESHOLD, _GC_THRESHOLD = 1_000_000, 50_000  # net allocations of containers between collections


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        listed_names = {name for names in SECTIONS.values() for name in names}
        width = max(map(len, self.commands))
        for title, names in (SECTIONS | {_OTHER_SECTION: sorted(self.commands.keys() - listed_names)}).items():
            summaries = {name: self.commands[name].get_short_help_str(200) for name in names if name in self.commands}
            if summaries:
                with formatter.section(title):
                    formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


class PlainUsageCommand(TyperCommand):
    """Write an argument as `URL...`, where Typer has `{URL...}...` and `URL... <list[str]>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]
        pieces = [
            ("{}" if argument.required else "[{}]").format(_format_argument_name(argument)) for argument in arguments
        ]
        return ["[OPTIONS]", *pieces]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, options = [], []
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                arguments.append((_format_argument_name(parameter), parameter.help or ""))
            elif record := parameter.get_help_record(ctx):
                options.append(record)
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=24)


def _format_argument_name(argument: TyperArgument) -> str:
    return (argument.metavar or str(argument.name).upper()).strip("[].") + "..." * (argument.nargs != 1)


def build_app(command_name: str | None = None) -> typer.Typer:
    """Build the application with only the command `command_name` if there is one, and otherwise with all."""
    app = typer.Typer(
        cls=SectionedGroup,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich would double the time that --help takes
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        epilog="Start with `honspark check URL`. `honspark COMMAND --help` lists a command's options.",
    )

    @app.callback()
    def honspark(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
        ] = False,
    ) -> None:
        """Tells whether health websites disclose what the HONcode asks of them, and shows the proof."""

    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [command_name] if command_name in modules else modules:
        command = getattr(import_module(f"{commands.__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = PlainUsageCommand
            app.add_typer(command, name=name)
        else:
            app.command(cls=PlainUsageCommand)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    _configure_garbage_collector()
    configure_logging()  # until the command has loaded the settings
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # crawled text has characters that the locale may lack
    try:
        build_app(*arguments[:1])(arguments, prog_name="honspark")
    except HonsparkError as error:
        logger.error("honspark: %s", error)
        logger.debug("Traceback of the failure:", exc_info=True)
        sys.exit(error.exit_status)
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        logger.error(
            f"honspark: {prefix}{error.strerror or error}. Check the path, its permissions and the free space."
        )
        sys.exit(HonsparkError.exit_status)


@cache
def _configure_garbage_collector() -> None:
    """Postpone the first collection until after the imports, whose objects are never freed. That saves 0.2 s."""

    def lower_threshold(*_: object) -> None:
        gc.set_threshold(_GC_THRESHOLD)
        gc.callbacks.remove(lower_threshold)  # a KeyboardInterrupt that is raised in a callback would be ignored

    gc.set_threshold(_FIRST_GC_THRESHOLD)
    gc.callbacks.append(lower_threshold)
    atexit.register(gc.freeze)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"honspark {__version__}")
        raise typer.Exit
