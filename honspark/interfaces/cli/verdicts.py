"""Print the verdicts of sites for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from honspark.checklists import CRITERIA, HONCODE, SHARE_COLUMNS, Checklist, Criterion
from honspark.core.terminal import format_count, replace_control_characters
from honspark.core.verdicts import DISCLAIMER, Verdict
from honspark.interfaces.cli.output import print_rows
from honspark.interfaces.cli.table import can_encode, create_console

if TYPE_CHECKING:
    from honspark.apps.check import Finding, SiteResult

_MARKS = {
    Verdict.MET: ("✓ met", "green"),
    Verdict.NOT_MET: ("✗ not met", "red"),
    Verdict.NOT_APPLICABLE: ("– n/a", "dim"),
    Verdict.UNKNOWN: ("? unknown", "yellow"),
}
_MARK_WIDTH = max(len(mark) for mark, _ in _MARKS.values()) + 2
_NAME_WIDTH = max(len(criterion.name) for criterion in CRITERIA) + 2
_INDENT = 2 + _MARK_WIDTH + _NAME_WIDTH
_MAX_WIDTH = 120
_MIN_WIDE_WIDTH = 80  # below this, the evidence is printed under its criterion
_NARROW_INDENT = 6
_MAX_QUOTE_LINES = 3
_MIN_HEALTH_SCORE = 0.5


def print_verdicts(results: Sequence[SiteResult], checklists: Sequence[Checklist] = (HONCODE,)) -> None:
    console, width = create_console(_MAX_WIDTH)
    for result in results:
        headline = Text(_wrap_text(f"{result.site}  {_format_headline(result)}", width))
        headline.stylize("bold", 0, len(result.site))
        console.print(headline)
        console.print(_wrap_text(_format_coverage(result), width), style="dim")
        if not _is_all_unknown(result):
            console.print()
            for checklist in checklists:
                if checklist.items[0].name not in result.findings:
                    continue
                if checklist.name != HONCODE.name:
                    title = f"{checklist.title}, version {checklist.version}: {_format_total(result, checklist)}"
                    console.print(_wrap_text(title, width), style="bold")
                for criterion in checklist.items:
                    console.print(_format_verdict_row(criterion, result, width))
                console.print()
        if result.report:
            console.print(replace_control_characters(f"Report: {result.report}"))
        console.print()
    if len(results) > 1:
        print_rows(map(_build_overview_row, results), ("site", "trust", "not met"), "table")
        console.print()
    console.print(_wrap_text(DISCLAIMER, width), style="dim")


def _wrap_text(text: str, width: int) -> str:
    return textwrap.fill(replace_control_characters(text), width, break_long_words=False, break_on_hyphens=False)


def _build_overview_row(result: SiteResult) -> dict[str, object]:
    missing = f"unknown: {_get_unknown_reason(result)}" if result.trust is None else result.missing
    return {"site": result.site, "trust": result.trust, "not met": missing}


def _is_all_unknown(result: SiteResult) -> bool:
    return all(finding.verdict is Verdict.UNKNOWN for finding in result.findings.values())


def _get_unknown_reason(result: SiteResult) -> str | None:
    return next((finding.reason for finding in result.findings.values() if finding.verdict is Verdict.UNKNOWN), None)


def _format_headline(result: SiteResult) -> str:
    verdicts = [result.findings[item.name].verdict for item in CRITERIA]
    if result.trust is None:
        extent = "all nine" if _is_all_unknown(result) else f"{verdicts.count(Verdict.UNKNOWN)} of {len(verdicts)}"
        return replace_control_characters(f"unknown on {extent} criteria: {_get_unknown_reason(result)}")
    return f"{_format_total(result, HONCODE)}, trust {result.trust}/100"


def _format_total(result: SiteResult, checklist: Checklist) -> str:
    verdicts = [result.findings[item.name].verdict for item in checklist.items]
    applicable_count = len(verdicts) - verdicts.count(Verdict.NOT_APPLICABLE)
    unknown = f", {count} unknown" if (count := verdicts.count(Verdict.UNKNOWN)) else ""
    return f"{verdicts.count(Verdict.MET)} of {applicable_count} criteria met{unknown}"


def _format_coverage(result: SiteResult) -> str:
    facts = [format_count(result.pages, "page"), f"coverage {result.coverage}"]
    if result.coverage_reason and result.trust is not None:
        facts[-1] += f" ({result.coverage_reason.replace(' (', '; ').replace(')', '')})"
    if result.language:
        facts.append(f"language {result.language}")
    if result.trust is not None and result.health is not None and result.health < _MIN_HEALTH_SCORE:
        facts.append("does not look like a health site")
    return ", ".join(facts)


def _format_verdict_row(criterion: Criterion, result: SiteResult, width: int) -> Text:
    finding = result.findings[criterion.name]
    mark, colour = _MARKS[finding.verdict]
    mark = mark if can_encode("✓✗–") else mark[2:]
    row = Text.assemble("  ", (mark.ljust(_MARK_WIDTH), colour), (criterion.name, "bold"))
    indent = _INDENT if width >= _MIN_WIDE_WIDTH else _NARROW_INDENT
    next_line, text_width = "\n" + " " * indent, max(width - indent, 20)
    row.append(" " * (indent - len(row)) if width >= _MIN_WIDE_WIDTH and len(row) < indent else next_line)
    row.append(next_line.join(_format_explanation(criterion, finding, text_width)))
    if finding.evidence_url:
        row.append(next_line).append(replace_control_characters("".join(finding.evidence_url.split())), style="cyan")
    share = vars(result).get(SHARE_COLUMNS.get(criterion.name, ""))
    if finding.verdict is Verdict.MET and share:
        row.append(f"{next_line}Found on {share:.0%} of the health pages.", style="dim")
    if finding.reviewer:
        reviewer = replace_control_characters(finding.reviewer)
        row.append(f"{next_line}Decided by {reviewer} at the review desk.", style="dim")
    return row


def _format_explanation(criterion: Criterion, finding: Finding, width: int) -> list[str]:
    if criterion.question and finding.reviewer:
        answer = finding.rating if criterion.scale else "yes" if finding.verdict is Verdict.MET else "no"
        return _wrap_text(f"{criterion.question} Answer: {answer}.", width).splitlines()
    if finding.verdict is Verdict.MET and finding.evidence_text:
        opening, closing, ellipsis = ("“", "”", "…") if can_encode("“”…") else ('"', '"', "...")
        quote = replace_control_characters(f"{opening}{finding.evidence_text}{closing}")
        return textwrap.wrap(quote, width, max_lines=_MAX_QUOTE_LINES, placeholder=f" {ellipsis}{closing}")
    if finding.verdict is Verdict.NOT_MET:
        return textwrap.wrap(replace_control_characters(f"To meet it, state {criterion.description}."), width)
    return _wrap_text(finding.reason or "No passage was given.", width).splitlines()
