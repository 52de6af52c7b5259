"""Compares each site of a scored round with its baselines, and writes `alerts` and `watch_log`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from honspark.apps.watch.alerts import LOSS_KINDS, Alert, format_change_name
from honspark.apps.watch.availability import check_condition
from honspark.apps.watch.contradictions import check_contradiction
from honspark.apps.watch.freshness import check_freshness
from honspark.apps.watch.losses import check_criterion
from honspark.apps.watch.observation import iter_staged_observations
from honspark.apps.watch.policies import POLICIES, check_policy
from honspark.apps.watch.site_comparison import SiteComparison
from honspark.apps.watch.state import SiteWatchState
from honspark.checklists import map_items
from honspark.core.rows import Row
from honspark.core.terminal import show_progress
from honspark.crawl import CrawlResult
from honspark.pipeline.score.model import DetectorModel
from honspark.settings import Settings
from honspark.warehouse import Run

_MAX_IMMEDIATE_ROUNDS = 3
# An alert that a person has resolved stands until its cause ends, or it would be raised again. For the kinds that ask
# for a person's judgement, resolving accepts the site as it is now.
_STANDING_ALERTS_SQL = """
    FROM alert_states
    WHERE alert_id NOT IN (SELECT closes FROM alerts WHERE closes IS NOT NULL)
      AND (state <> 'resolved' OR (resolved_through <> 'registry' AND kind NOT IN ('weakened', 'rewritten')))
    ORDER BY raised_at
"""


def compare_round(run: Run, crawls: dict[str, CrawlResult], model: DetectorModel, settings: Settings) -> None:
    alerts, log, errors = [], [], []
    with show_progress("Comparing sites", len(crawls)) as advance:
        for comparison in iter_comparisons(run, crawls, model):
            log.append(compare_site(comparison, settings))
            alerts += comparison.alerts
            errors += comparison.errors
            advance(1)
    for table, rows in (("alerts", alerts), ("watch_log", log), ("errors", errors)):
        run.write_rows(table, rows)


def iter_comparisons(run: Run, crawls: dict[str, CrawlResult], model: DetectorModel) -> Iterator[SiteComparison]:
    """Yield the inputs of the checks for each site in `crawls`, whose scores `run` has staged."""
    warehouse = run.warehouse
    states = {row["site"]: row["memory"] for row in warehouse.rows("SELECT site, memory FROM watched_sites")}
    open_alerts: defaultdict[str, dict[str, Alert]] = defaultdict(dict)
    for alert in cast(list[Alert], warehouse.rows(_STANDING_ALERTS_SQL)):
        open_alerts[alert["site"]][format_change_name(alert["kind"], alert["criterion"])] = alert
    reviews: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for review in warehouse.rows("FROM current_reviews"):
        reviews[review["site"]][review["criterion"]] = review
    for current in iter_staged_observations(run, crawls):
        site = current.crawl.site
        state = SiteWatchState.from_json(states.get(site))
        yield SiteComparison(warehouse, model, current, state, open_alerts[site], reviews[site])


def compare_site(comparison: SiteComparison, settings: Settings) -> Row:
    """Run every check on one site, and return its row of `watch_log`."""
    state, crawl = comparison.state, comparison.current.crawl
    condition = check_condition(comparison)
    if condition is None:
        state.leads = []
        for criterion, item in map_items(comparison.model.checklists).items():
            is_judged = criterion in comparison.current.verdicts and not comparison.model.lacks_classifier(item)
            if is_judged and not item.question:
                check_criterion(comparison, criterion)
        for criterion in POLICIES:
            check_policy(comparison, criterion)
        check_contradiction(comparison)
        check_freshness(comparison, settings.stale_days)
        state.last_good, state.model_version = comparison.current.run_id, comparison.model.version
        state.largest_budget = max(state.largest_budget, crawl.max_pages)
        state.leads = list(dict.fromkeys(state.leads))
    recheck = _get_recheck_priority(comparison)
    state.suspicions = comparison.suspicions
    return {
        "site": crawl.site,
        "checked_at": crawl.finished_at,
        "condition": condition or "ok",
        "suspected": sorted(comparison.suspicions),
        "unverified": comparison.unverified,
        "recheck": recheck,
        "bytes": crawl.bytes,
        "baselines": state.list_run_ids(),
        "memory": state.to_json(),
    }


def _get_recheck_priority(comparison: SiteComparison) -> str | None:
    """Return `now` for an unconfirmed loss, `soon` for another unconfirmed change, and otherwise None."""
    for name, pending in comparison.suspicions.items():
        has_advanced = pending != comparison.state.suspicions.get(name)
        if name.startswith(LOSS_KINDS) and has_advanced and pending.rounds < _MAX_IMMEDIATE_ROUNDS:
            return "now"
    return "soon" if comparison.suspicions else None
