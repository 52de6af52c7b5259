"""Print search hits for a terminal."""

from typing import TYPE_CHECKING

from rich.text import Text

from honspark.core.terminal import replace_control_characters
from honspark.core.verdicts import DISCLAIMER
from honspark.interfaces.cli.table import create_console

if TYPE_CHECKING:
    from honspark.apps.search import Hit, SearchResults

_INDENT = "    "
_MAX_WIDTH = 110


def print_hits(results: SearchResults) -> None:
    console, width = create_console(_MAX_WIDTH)
    for hit in results:
        facts = "  ".join(str(fact) for fact in (hit.language, hit.date, hit.related and "related") if fact)
        title = replace_control_characters(hit.title or hit.site)
        console.print(Text.assemble(f"{hit.rank:>2}. ", (title, "bold"), (f"  {facts}", "dim")))
        console.print(_INDENT + replace_control_characters(hit.url), style="cyan")
        snippet = Text()
        for segment, is_match in hit.iter_snippet_segments():
            snippet.append(replace_control_characters(segment), "bold yellow" if is_match else "")
        for line in snippet.wrap(console, width - len(_INDENT), overflow="fold", no_wrap=False):
            line.rstrip()
            console.print(Text(_INDENT) + line)
        console.print(Text.assemble(_INDENT, *_format_trust(hit)), end="\n\n")
    if results:
        more = f" For more, add --offset {results[-1].rank}." if results.more else ""
        console.print(f"Hits {results[0].rank:,} to {results[-1].rank:,} of {results.total:,}.{more}")
        console.print(DISCLAIMER, style="dim")


def _format_trust(hit: Hit) -> list[tuple[str, str]]:
    if hit.trust is None:
        return [("Trust unknown", "yellow")]
    parts = [(f"Trust {hit.trust}%", "bold")]
    for label, criteria, colour in (("Lacks", hit.missing, "red"), ("Not seen", hit.unknown, "dim")):
        if criteria:
            parts.append((f"  {label}: {', '.join(criteria)}", colour))
    return parts
