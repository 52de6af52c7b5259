"""Sends each committed alert to each channel once. `alerts` is the outbox, and `deliveries` the acknowledgements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, cast

from honspark.apps.watch.alerts import Alert
from honspark.apps.watch.channels import WEBHOOK_NAME_PREFIX, Channel, DeliveryError
from honspark.apps.watch.digest import sort_alerts, write_digest
from honspark.warehouse import Warehouse

_V1_WEBHOOK_NAME = "webhook"  # honspark 0.1.0 stored this name for every URL
# A channel that is new to the warehouse gets the open alerts, and not the whole history.
_PENDING_ALERTS_SQL = """
    FROM alerts
    WHERE alert_id NOT IN (
        SELECT alert_id FROM deliveries WHERE list_contains($names, channel) AND alert_id IS NOT NULL
      )
      AND (
        run_id IN (SELECT run_id FROM runs WHERE finished_at >= $since)
        OR alert_id IN (SELECT alert_id FROM open_alerts)
      )
    ORDER BY raised_at
"""


@dataclass(frozen=True)
class _DigestChannel:
    """Writes the digest file. As a channel, it is retried if a round is killed directly after its commit."""

    warehouse: Warehouse
    name = "digest"

    def split_batches(self, alerts: Sequence[Alert]) -> Iterator[Sequence[Alert]]:
        yield alerts

    def send(self, alerts: Sequence[Alert]) -> None:
        write_digest(self.warehouse, alerts[0]["run_id"], alerts)


class DeliveryResult(NamedTuple):
    messages: int  # that were accepted
    failures: list[str]  # an error message for each failed channel


def deliver_alerts(warehouse: Warehouse, channels: Sequence[Channel]) -> DeliveryResult:
    """Send the pending alerts of each of `channels`. Unacknowledged alerts stay pending for the next call."""
    messages, failures = 0, []
    with warehouse.store.wait_for_lock(
        "crawls/.delivery.lock", f"Waiting for another delivery in {warehouse.location} to end."
    ):
        since = subscribe_channels(warehouse, channels)
        for channel in (_DigestChannel(warehouse), *channels):
            names = _list_stored_names(channel.name, since)
            pending = warehouse.rows(_PENDING_ALERTS_SQL, {"names": names, "since": min(since[name] for name in names)})
            try:
                for alerts in _batch_alerts(cast(list[Alert], pending), channel):
                    channel.send(alerts)
                    _record_delivery(warehouse, channel.name, [alert["alert_id"] for alert in alerts])
                    messages += 1
            except DeliveryError as error:
                failures.append(f"{error} The alerts are kept, and the next round sends them.")
    return DeliveryResult(messages, failures)


def subscribe_channels(warehouse: Warehouse, channels: Iterable[Channel]) -> dict[str, datetime]:
    """Register new `channels`, and return the subscription times by name. Call this before a round commits."""
    rows = warehouse.rows("SELECT channel, min(delivered_at) AS since FROM deliveries GROUP BY channel")
    since = {row["channel"]: row["since"] for row in rows}
    for name in {_DigestChannel.name, *(channel.name for channel in channels)} - since.keys():
        since[name] = _record_delivery(warehouse, name, [None])
    return since


def _list_stored_names(name: str, since: dict[str, datetime]) -> list[str]:
    """List the values of `deliveries.channel` that denote the channel `name`.

    Rows of version 1 do not identify the webhook's URL, so they belong to the first URL subscribed after them.
    """
    webhook_names = (stored_name for stored_name in since if stored_name.startswith(WEBHOOK_NAME_PREFIX))
    is_first_webhook = name == min(webhook_names, key=since.__getitem__, default=None)
    return [name, _V1_WEBHOOK_NAME] if is_first_webhook and _V1_WEBHOOK_NAME in since else [name]


def _batch_alerts(alerts: Sequence[Alert], channel: Channel) -> Iterator[Sequence[Alert]]:
    """Yield batches of one round each, so that a retried message has the same content and id."""
    by_round = defaultdict(list)
    for alert in alerts:
        by_round[alert["run_id"]].append(alert)
    for group in map(sort_alerts, by_round.values()):
        yield from channel.split_batches(group)


def _record_delivery(warehouse: Warehouse, channel: str, alert_ids: Sequence[str | None]) -> datetime:
    now = datetime.now(UTC)
    rows = [{"alert_id": alert_id, "channel": channel, "delivered_at": now} for alert_id in alert_ids]
    warehouse.append_rows("deliveries", rows)
    return now
