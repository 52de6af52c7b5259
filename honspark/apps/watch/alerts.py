"""Alerts, their kinds, and the unconfirmed changes that the checks report."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TypedDict


class Alert(TypedDict):
    """A row of the table `alerts`."""

    alert_id: str
    run_id: str
    site: str
    criterion: str | None
    kind: str
    detail: str
    before_url: str | None
    before_text: str | None
    after_url: str | None
    after_text: str | None
    first_seen_at: datetime
    raised_at: datetime
    closes: str | None


class AlertKind(StrEnum):
    """The kinds, in the order in which a digest lists them."""

    LOST = "lost"
    CONTRADICTED = "contradicted"
    PARKED = "parked"
    OFF_TOPIC = "off_topic"
    MOVED = "moved"
    UNREACHABLE = "unreachable"
    UNVERIFIABLE = "unverifiable"
    WEAKENED = "weakened"
    REWRITTEN = "rewritten"
    STALE = "stale"
    REGAINED = "regained"
    RECOVERED = "recovered"
    REFRESHED = "refreshed"
    WITHDRAWN = "withdrawn"


MAX_QUOTE_LENGTH = 5000  # characters of changed text that an alert stores
CONDITION_KINDS = (AlertKind.PARKED, AlertKind.OFF_TOPIC, AlertKind.MOVED, AlertKind.UNREACHABLE)  # of the whole site
CLOSING_KINDS = (AlertKind.REGAINED, AlertKind.RECOVERED, AlertKind.REFRESHED, AlertKind.WITHDRAWN)
LOSS_KINDS = (AlertKind.LOST, AlertKind.WEAKENED)  # the evidence is missing


@dataclass(frozen=True)
class Quote:
    url: str | None = None
    text: str | None = None
    score: float = 1.0


@dataclass(frozen=True)
class DetectedChange:
    kind: AlertKind
    criterion: str | None
    detail: str
    before: Quote
    after: Quote
    required_rounds: int | None = 2  # to confirm the change; None if the current round cannot confirm it

    @property
    def name(self) -> str:
        return format_change_name(self.kind, self.criterion)


def format_change_name(kind: str, criterion: str | None = None) -> str:
    return f"{kind} {criterion}" if criterion else str(kind)
