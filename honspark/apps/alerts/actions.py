"""People's actions on alerts, stored in `alert_actions`. The view `alert_states` derives each alert's state."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import Any

from honspark.core.rows import QueryFunction, Row
from honspark.errors import UsageError
from honspark.storage.typed_dates import parse_date
from honspark.warehouse import Warehouse

MAX_ACTION_TEXT_LENGTH = 5000
MAX_ASSIGNEE_LENGTH = 100
_MAX_DEADLINE_DAYS = 3650
_MATCHING_ALERTS_SQL = """
    SELECT prefix, alert_states.*
    FROM (SELECT unnest(string_split($prefixes, chr(10))) AS prefix)
    JOIN alert_states ON starts_with(alert_id, prefix)
"""


class ActionName(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    ASSIGN = "assign"
    DEADLINE = "deadline"
    COMMENT = "comment"
    RESOLVE = "resolve"
    REOPEN = "reopen"


class AlertStateError(UsageError):
    """The state of an alert does not allow the action, for example because somebody has resolved it meanwhile."""


@dataclass(frozen=True)
class AlertAction:
    """The columns of `alert_actions` that the user supplies."""

    action: ActionName
    text: str | None = None
    assignee: str | None = None
    deadline: date | None = None


def create_action(
    name: ActionName, text: str | None = None, assignee: str | None = None, deadline: str | None = None
) -> AlertAction:
    """Validate an action as it was typed. `deadline` is a date, or a number of days from today."""
    text, assignee = (text or "").strip() or None, " ".join((assignee or "").split()) or None
    if not text and name in (ActionName.COMMENT, ActionName.RESOLVE):
        raise UsageError(
            "Give the reason for resolving the alert." if name is ActionName.RESOLVE else "Write a comment."
        )
    if len(text or "") > MAX_ACTION_TEXT_LENGTH or len(assignee or "") > MAX_ASSIGNEE_LENGTH:
        raise UsageError(
            f"A text holds at most {MAX_ACTION_TEXT_LENGTH:,} characters, and a name {MAX_ASSIGNEE_LENGTH}. Shorten it."
        )
    if (assignee and name is not ActionName.ASSIGN) or (deadline and name is not ActionName.DEADLINE):
        raise UsageError("Only the action `assign` takes an assignee, and only `deadline` a deadline. Send each alone.")
    return AlertAction(name, text, assignee, _parse_deadline(deadline.strip()) if deadline else None)


def record_actions(
    warehouse: Warehouse, query: QueryFunction, alert_ids: Sequence[str], actions: Sequence[AlertAction], user: str
) -> list[str]:
    """Store `actions` for all of `alert_ids` or, if one is refused, for none. Return the full ids.

    `query` must see every earlier action: it is `warehouse.rows`, or a cache that refreshes first.
    """
    with warehouse.lock_table("alert_actions"):
        alerts, now = find_alerts(query, alert_ids), datetime.now(UTC)
        rows = [
            asdict(action)
            | {"alert_id": alert["alert_id"], "site": alert["site"]}
            | {"acted_by": user, "acted_at": now + index * timedelta.resolution}
            for alert in alerts
            for index, action in enumerate(actions)
            if _check_action(alert, action)
        ]
        if rows:
            warehouse.append_rows("alert_actions", rows)
    return [alert["alert_id"] for alert in alerts]


def find_alerts(query: QueryFunction, alert_ids: Sequence[str]) -> list[Row]:
    """Return the row of `alert_states` for each of `alert_ids`, which may be unique prefixes."""
    matches: dict[str, list[Row]] = {prefix.strip().lower(): [] for prefix in alert_ids}
    for row in query(_MATCHING_ALERTS_SQL, {"prefixes": "\n".join(matches)}):
        matches.get(row.pop("prefix"), []).append(row)
    alerts = {}
    for prefix, rows in matches.items():
        rows = [row for row in rows if row["alert_id"] == prefix] or rows
        if len(rows) != 1 or not prefix:
            cause = f"{len(rows):,} alerts have" if rows and prefix else "No alert has"
            raise UsageError(f"{cause} an id that starts with {prefix[:40]!r}. `honspark alerts list` shows the ids.")
        alerts[rows[0]["alert_id"]] = rows[0]
    return list(alerts.values())


def _check_action(alert: Mapping[str, Any], action: AlertAction) -> bool:
    """Return whether `action` is new to `alert`. Raise `AlertStateError` if the alert's state does not allow it."""
    subject = f"The alert {alert['alert_id'][:8]} on {alert['site']}"
    if action.action is ActionName.REOPEN:
        if alert["resolved_through"] != "person":
            raise AlertStateError(f"{subject} has not been resolved by a person, so it cannot be reopened.")
    elif alert["state"] == "resolved" and action.action is not ActionName.COMMENT:
        resolver = f" by {alert['resolved_by']}" if alert["resolved_by"] else ""
        raise AlertStateError(f"{subject} was resolved{resolver} on {alert['resolved_at']:%F}: {alert['resolution']}")
    return bool(action.action is not ActionName.ACKNOWLEDGE or alert["state"] == "open" or action.text)


def _parse_deadline(text: str) -> date:
    if text.isdecimal() and len(text) <= 4 and int(text) <= _MAX_DEADLINE_DAYS:
        return datetime.now(UTC).date() + timedelta(days=int(text))
    return parse_date(text)
