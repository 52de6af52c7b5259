"""The queries on alerts that the command line, the desk and the reports share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from honspark.core.rows import QueryFunction, Row

# By the value of a filter `state`, a condition on the view `alert_states`. An acknowledged alert is still open.
STATE_CONDITIONS = {
    "open": "state <> 'resolved'",
    "new": "state = 'open'",
    "acknowledged": "state = 'acknowledged'",
    "overdue": "state <> 'resolved' AND deadline < current_date",
    "resolved": "state = 'resolved'",
    "all": "true",
}
# By the name of its parameter, a condition on the same view.
ALERT_CONDITIONS = {
    "kind": "kind = lower($kind)",
    "criterion": "criterion = lower($criterion)",
    "assignee": "lower(assignee) = lower(trim($assignee))",
}
ALERT_ORDER = "raised_at DESC, site, criterion, alert_id"
_ACTIONS_SQL = """
    SELECT * EXCLUDE (site, run_id) FROM alert_actions
    WHERE alert_id IN (SELECT unnest(string_split($ids, ' '))) ORDER BY acted_at
"""


def add_actions(query: QueryFunction, alerts: Sequence[Mapping[str, Any]]) -> list[Row]:
    """Return each of `alerts` with `actions`, its rows of `alert_actions` in chronological order."""
    actions_by_id = defaultdict(list)
    for action in query(_ACTIONS_SQL, {"ids": " ".join(alert["alert_id"] or "" for alert in alerts)}) if alerts else ():
        actions_by_id[action.pop("alert_id")].append(action)
    return [{**alert, "actions": actions_by_id[alert["alert_id"]]} for alert in alerts]


def describe_action(action: Mapping[str, Any]) -> str:
    """Return what a row of `alert_actions` did, as the predicate of a sentence about `acted_by`."""
    match action["action"]:
        case "assign":
            return f"assigned it to {action['assignee'] or 'nobody'}"
        case "deadline":
            return f"set the deadline to {action['deadline']}" if action["deadline"] else "removed the deadline"
        case "comment":
            return "commented"
    return f"{action['action'].removesuffix('e')}ed it"
