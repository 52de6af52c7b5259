"""Formats alerts as plain text. Crawled text is indented and stripped of control characters."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import cast

from honspark.apps.alerts.diff import compute_alert_diff, format_segments, get_quote_labels
from honspark.apps.watch.alerts import Alert, AlertKind
from honspark.core.terminal import replace_control_characters
from honspark.core.verdicts import DISCLAIMER
from honspark.sites import format_site
from honspark.warehouse import Warehouse
from honspark.warehouse.crawl_mirror import download_file

_ORDER = {kind.value: index for index, kind in enumerate(AlertKind)}
_WIDTH = 100
_MAX_QUOTE_LENGTH = 600  # characters; `alerts` has the rest
_MAX_LIST_LENGTH = 50


def sort_alerts(alerts: Sequence[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda a: (_ORDER[a["kind"]], a["site"], a["criterion"] or "", a["alert_id"]))


def query_run_alerts(warehouse: Warehouse, run_id: str) -> list[Alert]:
    return sort_alerts(cast(list[Alert], warehouse.rows("FROM alerts WHERE run_id = ?", [run_id])))


def format_headline(alerts: Sequence[Alert]) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(alert["kind"] for alert in alerts).items())
    return f"{len(alerts):,} alert{'s' * (len(alerts) != 1)} ({counts})" if alerts else "no alerts"


def describe_alerts(alerts: Sequence[Alert]) -> list[str]:
    lines = []
    for kind, group in groupby(alerts, lambda alert: alert["kind"]):
        lines += ["", kind.replace("_", " ").upper()]
        for alert in group:
            lines += ["", _format_line(f"{_format_subject(alert)} (since {alert['first_seen_at']:%Y-%m-%d})", "  ")]
            lines.append(_format_paragraph(alert["detail"], "    "))
            for label, text, url in _list_quotes(alert, _MAX_QUOTE_LENGTH):
                lines += [_format_paragraph(text, f"    {label:8}"), _format_line(url, " " * 12)]
    return lines


def format_compact_alert(alert: Alert, max_quote_length: int, separator: str) -> str:
    """Format `alert` for a chat service, which wraps lines itself. The lines are joined by `separator`."""
    kind = alert["kind"].replace("_", " ").upper()
    lines = [f"{kind} {_format_subject(alert)} (alert {alert['alert_id'][:8]})", alert["detail"]]
    quotes = _list_quotes(alert, max_quote_length)
    lines += [f"{label} {text}" for label, text, _ in quotes]
    lines += [url for url in dict.fromkeys(url for _, _, url in quotes) if url]
    return separator.join(map(_format_line, lines))


def _format_subject(alert: Alert) -> str:
    return ": ".join(filter(None, [format_site(alert["site"]), alert["criterion"]]))


def _list_quotes(alert: Alert, max_length: int) -> list[tuple[str, str, str]]:
    """List the label, text and URL of each quote. A long quote is shortened to its changed sentences."""
    diff = compute_alert_diff(alert, max_length)
    labels = get_quote_labels(alert["kind"])
    sides = zip(labels, (diff.before, diff.after), (alert["before_url"], alert["after_url"]), strict=True)
    return [(label, format_segments(segments), url or "") for label, segments, url in sides if segments]


def format_message(alerts: Sequence[Alert]) -> str:
    title = f"honspark watch, round {alerts[0]['run_id']}: {format_headline(alerts)}."
    return "\n".join([title, *describe_alerts(alerts), "", DISCLAIMER, ""])


def write_digest(warehouse: Warehouse, run_id: str, alerts: Sequence[Alert]) -> Path:
    """Write the `alerts`, unconfirmed changes and unverified criteria of `run_id`, and return the file's path."""
    log = warehouse.rows(
        "SELECT site, condition, suspected, unverified FROM watch_log WHERE run_id = ? ORDER BY site", [run_id]
    )
    log = [row | {"site": format_site(row["site"])} for row in log]
    lines = [f"Round {run_id}: {len(log):,} site{'s' * (len(log) != 1)} checked, {format_headline(alerts)}."]
    lines += describe_alerts(alerts)
    suspected = [f"{row['site']}: {', '.join(row['suspected'])}" for row in log if row["suspected"]]
    lines += _format_list("SUSPECTED, UNTIL A LATER ROUND CONFIRMS IT", suspected)
    lines += _format_list("NOT VERIFIED", [f"{row['site']}: {reason}" for row in log for reason in row["unverified"]])
    name = f"reports/watch/{run_id}.txt"
    warehouse.store.write(name, "\n".join([*lines, "", DISCLAIMER, ""]).encode())
    return download_file(warehouse.store, name)


def _format_list(title: str, items: Sequence[str]) -> list[str]:
    lines = [_format_line(item, "  ") for item in items[:_MAX_LIST_LENGTH]]
    if len(items) > _MAX_LIST_LENGTH:
        lines.append(f"  … and {len(items) - _MAX_LIST_LENGTH:,} more, in the view watched_sites.")
    return ["", title, "", *lines] if lines else []


def _format_line(text: str, indent: str = "") -> str:
    return indent + replace_control_characters(" ".join(text.split()))


def _format_paragraph(text: str, label: str) -> str:
    indent = " " * len(label)
    return textwrap.fill(
        _format_line(text), _WIDTH, initial_indent=label, subsequent_indent=indent, break_long_words=False
    )
