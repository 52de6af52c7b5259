"""Closes the alerts that a run of `honspark check` shows to be over, without waiting for the next round."""

from copy import deepcopy

from honspark.apps.watch.alerts import CLOSING_KINDS
from honspark.apps.watch.comparison import compare_site, iter_comparisons
from honspark.crawl import CrawlResult
from honspark.pipeline.score.model import DetectorModel
from honspark.settings import Settings
from honspark.warehouse import Run


def close_outdated_alerts(run: Run, crawls: list[CrawlResult], model: DetectorModel, settings: Settings) -> None:
    """Write the closing alerts that a round would write for `crawls`. A check raises and confirms nothing."""
    rows = run.warehouse.rows("FROM watched_sites WHERE site IN (SELECT site FROM open_alerts)")
    watched_rows, crawls_by_site = {row["site"]: row for row in rows}, {crawl.site: crawl for crawl in crawls}
    if watched_rows.keys().isdisjoint(crawls_by_site):
        return
    alerts, log = [], []
    for comparison in iter_comparisons(run, crawls_by_site, model):
        if not (watched_row := watched_rows.get(comparison.current.crawl.site)):
            continue
        state = deepcopy(comparison.state)
        row = compare_site(comparison, settings)
        closing_alerts = [alert for alert in comparison.alerts if alert["kind"] in CLOSING_KINDS]
        # Without its new baseline, a second removal before the next round would go unnoticed.
        for criterion in comparison.state.proofs.keys() & {alert["criterion"] for alert in closing_alerts}:
            state.proofs[criterion] = comparison.state.proofs[criterion]
            state.weakened = [name for name in state.weakened if name != criterion or name in comparison.state.weakened]
        if closing_alerts:
            alerts += [alert | {"run_id": run.id} for alert in closing_alerts]
            pending = {"suspected": watched_row["suspected"], "recheck": watched_row["recheck"] or "soon"}
            log.append(row | pending | {"baselines": state.list_run_ids(), "memory": state.to_json()})
    if alerts:
        run.write_rows("alerts", alerts)
        run.write_rows("watch_log", log)
