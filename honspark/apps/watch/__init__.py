"""Surveillance: re-crawl a registry, and raise an alert when a change of a site is confirmed."""

from honspark.apps.watch.alerts import AlertKind
from honspark.apps.watch.rounds import Round, watch_registry

__all__ = ["AlertKind", "Round", "watch_registry"]
