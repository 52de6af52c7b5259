"""A round: plan, crawl, score, compare, commit, and then deliver the alerts."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Unpack

from honspark.apps.watch.alerts import Alert
from honspark.apps.watch.channels import create_channels
from honspark.apps.watch.comparison import compare_round
from honspark.apps.watch.delivery import deliver_alerts, subscribe_channels
from honspark.apps.watch.digest import query_run_alerts, write_digest
from honspark.apps.watch.outages import LOCAL_FAILURE_SOURCES, raise_on_outage
from honspark.apps.watch.planning import PlannedCrawl, get_crawl_path, plan_round, read_plan, run_planned_crawls
from honspark.apps.watch.selection import select_watched_seeds
from honspark.crawl import read_crawl_result
from honspark.errors import UsageError
from honspark.pipeline.job import score_into_run
from honspark.pipeline.score.model import DetectorModel, load_scoring_model
from honspark.pipeline.score_cache import CachingVerifier
from honspark.pipeline.site_checklists import add_site_checklists
from honspark.pipeline.verify.verifier import attach_verifier
from honspark.settings import SettingOverrides, Settings, load_settings
from honspark.warehouse import Run, Warehouse, compute_cache_key
from honspark.warehouse.commits import read_commit
from honspark.warehouse.crawl_mirror import get_stored_location
from honspark.warehouse.staging import STAGING_DIRECTORY

logger = logging.getLogger(__name__)

WATCH_COMMAND = "watch"
_MAX_RESUME_AGE = timedelta(hours=20)


@dataclass(frozen=True)
class Round:
    run_id: str | None = None  # None if no site was due
    checked: int = 0  # sites
    alerts: list[Alert] = field(default_factory=list)
    digest: Path | None = None
    errors: int = 0  # the run's rows in `errors`
    undelivered: list[str] = field(default_factory=list)  # an error message for each failed channel

    @property
    def complete(self) -> bool:
        return not self.errors and not self.undelivered


def watch_registry(
    registry: str | Path | None = None,
    *,
    everything: bool = False,
    run_id: str | None = None,
    **settings: Unpack[SettingOverrides],
) -> Round:
    """Run one round over the sites of `registry` that are due, or over all of them if `everything` is true.

    Only sites in force are watched. Without `registry`, they are those of the stored registry.
    An interrupted `run_id` is resumed, and a finished one is not repeated. `settings` are overrides, like `warehouse=`.
    """
    return run_round(registry, load_settings(**settings), everything, run_id)


def run_round(registry: str | Path | None, settings: Settings, everything: bool, run_id: str | None) -> Round:
    warehouse, channels = Warehouse(settings.warehouse), create_channels(settings)
    model = load_scoring_model(settings)
    seeds = select_watched_seeds(warehouse, registry)
    with _lock_rounds(warehouse):
        run_id = run_id or _choose_run_id(warehouse, compute_cache_key(WATCH_COMMAND, seeds, everything))
        with warehouse.begin_run(WATCH_COMMAND, run_id) as run:
            subscribe_channels(warehouse, channels)
            is_finished = is_round_finished(warehouse, run_id)
            if not is_finished and (plan := plan_round(run.staging, seeds, settings, everything)):
                logger.debug("Round %s crawls %d of %d sites", run_id, len(plan), len(seeds))
                model = attach_verifier(model)  # before the crawl, since its download may fail
                run_planned_crawls(warehouse, run_id, plan, settings)
                _score_and_compare(run, plan, model, settings)
    undelivered = deliver_alerts(warehouse, channels).failures  # includes the pending alerts of earlier rounds
    return _build_round(warehouse, run_id, undelivered)


def finalize_round(run_id: str, settings: Settings) -> Round:
    """Score, compare and commit the round `run_id`, which was planned and crawled elsewhere. Deliver nothing."""
    warehouse, model = Warehouse(settings.warehouse), attach_verifier(load_scoring_model(settings))
    with _lock_rounds(warehouse), warehouse.begin_run(WATCH_COMMAND, run_id) as run:
        if not is_round_finished(warehouse, run.id):
            _score_and_compare(run, read_plan(run.staging), model, settings)
    return _build_round(warehouse, run_id, [])


def is_round_finished(warehouse: Warehouse, run_id: str) -> bool:
    """Return whether `run_id` is committed. Repeating it would retract sent alerts, or count one crawl twice."""
    commit = read_commit(warehouse.store, run_id)
    if commit and (command := commit.to_row()["command"]) != WATCH_COMMAND:
        raise UsageError(f"{run_id} is a run of `honspark {command}`. Give the round another --run-id.")
    return commit is not None


def _lock_rounds(warehouse: Warehouse) -> AbstractContextManager[None]:
    """Serialize the rounds of `warehouse`, since each reads the state that the previous one wrote."""
    return warehouse.store.wait_for_lock(
        "crawls/.round.lock", f"Waiting for another round in {warehouse.location} to end."
    )


def _choose_run_id(warehouse: Warehouse, cache_key: str) -> str:
    """Return the id of a recently interrupted round with the same `cache_key`, or else a new id."""
    now, suffix = datetime.now(UTC), f"-{cache_key[:8]}"
    earliest = f"{now - _MAX_RESUME_AGE:%Y%m%dT%H%M%S}"
    for directory in warehouse.store.list_directories(STAGING_DIRECTORY):
        run_id = directory.removeprefix(f"{STAGING_DIRECTORY}/")
        if run_id.endswith(suffix) and run_id > earliest and not is_round_finished(warehouse, run_id):
            return run_id
    return f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}{suffix}"


def _score_and_compare(run: Run, plan: Sequence[PlannedCrawl], model: DetectorModel, settings: Settings) -> None:
    rows = run.warehouse.rows("SELECT site, checked_at FROM watched_sites")
    checked = {row["site"]: row["checked_at"] for row in rows}
    results = [read_crawl_result(get_crawl_path(run.warehouse, run.id, entry.seed.site)) for entry in plan]
    raise_on_outage(run.staging, [result for result in results if result])
    crawls, errors = {}, []
    for entry, crawl in zip(plan, results, strict=True):
        site = entry.seed.site
        if crawl is None:
            errors.append({"source": entry.seed.url, "reason": "its crawl did not finish, so it stays due"})
        elif crawl.failure_source in LOCAL_FAILURE_SOURCES:
            reason = crawl.errors[-1].reason if crawl.errors and not crawl.failed else crawl.reason
            errors.append({"source": entry.seed.url, "reason": f"{reason}; the site stays due"})
        elif site in checked and checked[site] > crawl.finished_at:
            run.counts["overtaken"] += 1  # a later round has checked the site
        else:
            crawls[site] = crawl
    run.write_rows("errors", errors)
    if crawls:
        store = run.warehouse.store
        verifier = CachingVerifier.load(store, model.verifier) if model.verifier else None
        model = add_site_checklists(replace(model, verifier=verifier), run.warehouse, settings, crawls)
        archives = [get_stored_location(store, crawl.path) for crawl in crawls.values()]
        score_into_run(run, archives, settings, model=model, cache_rows=True)
        compare_round(run, crawls, model, settings)
        if verifier:
            verifier.save(store, datetime.now(UTC).date())
    run.commit()
    run.warehouse.store.delete_directory(run.staging.checkpoint_directory)  # a round is never repeated


def _build_round(warehouse: Warehouse, run_id: str, undelivered: list[str]) -> Round:
    commit = read_commit(warehouse.store, run_id)
    if commit is None:
        return Round(undelivered=undelivered)
    row, alerts = commit.to_row(), query_run_alerts(warehouse, run_id)
    return Round(run_id, row["sites"], alerts, write_digest(warehouse, run_id, alerts), row["errors"], undelivered)
