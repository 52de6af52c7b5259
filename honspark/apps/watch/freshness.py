"""Checks whether the newest date of a site has become stale while the site was watched."""

from datetime import date

from honspark.apps.watch.alerts import AlertKind, DetectedChange, Quote, format_change_name
from honspark.apps.watch.observation import Observation
from honspark.apps.watch.site_comparison import SiteComparison

_CHANGE_NAME = format_change_name(AlertKind.STALE, "date")
type DatedUrl = tuple[date, str]  # a date, and the URL of the page that states it


def check_freshness(comparison: SiteComparison, stale_days: int) -> None:
    """Record a change if the newest date has become older than `stale_days`, or close the alert if it no longer is."""
    state, current, alert = comparison.state, comparison.current, comparison.open_alerts.get(_CHANGE_NAME)

    def is_fresh(newest: DatedUrl | None, observation: Observation) -> bool:
        return newest is not None and (observation.crawl.finished_at.date() - newest[0]).days <= stale_days

    known = (date.fromisoformat(state.newest_day), state.newest_url or "") if state.newest_day else None
    previous = comparison.load_baseline_observation() if comparison.has_new_model else None
    if previous and previous.find_newest_date() != known:
        known = previous.find_newest_date()
        state.is_fresh = is_fresh(known, previous)
    newest = current.find_newest_date()
    if known and (not newest or newest < known) and current.is_page_unread(known[1]):
        newest = known

    if newest and is_fresh(newest, current):
        if alert and newest == known:
            detail = "The site has not changed, but now counts as fresh."
            comparison.close_alert(alert, AlertKind.WITHDRAWN, detail, _quote_date(newest))
        elif alert:
            detail = f"The site has a new date, {newest[0]}."
            comparison.close_alert(alert, AlertKind.REFRESHED, detail, _quote_date(newest))
    elif newest and known and state.is_fresh and not alert:
        detail = f"The newest date on the site, {newest[0]}, is more than {stale_days} days old."
        change = DetectedChange(AlertKind.STALE, "date", detail, _quote_date(known), _quote_date(newest))
        if not comparison.record_change(change):
            state.newest_day, state.newest_url = known[0].isoformat(), known[1]
            return
    state.is_fresh = is_fresh(newest, current)
    state.newest_day, state.newest_url = (newest[0].isoformat(), newest[1]) if newest else (None, None)


def _quote_date(newest: DatedUrl) -> Quote:
    return Quote(newest[1], f"[newest date: {newest[0]}]")
