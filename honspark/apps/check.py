"""Crawls sites and judges them, in one run."""

import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from pathlib import Path

from honspark.apps.known_sites import read_start_addresses
from honspark.checklists import HONCODE, Checklist, map_items
from honspark.core.rows import Row
from honspark.core.verdicts import Coverage, Verdict
from honspark.crawl import CrawlTask, crawl_sites
from honspark.pipeline.job import Summary, score_into_run
from honspark.pipeline.passage_checks import read_evidence_urls
from honspark.pipeline.score.model import load_scoring_model
from honspark.pipeline.site_checklists import add_site_checklists
from honspark.pipeline.verify.verifier import attach_verifier
from honspark.settings import Settings
from honspark.sites import Seed
from honspark.warehouse import Run, Warehouse
from honspark.warehouse.commits import list_run_ids


@dataclass(frozen=True)
class Finding:
    """A row of `site_scores`, or the decision of `reviewer` that overrides it."""

    criterion: str
    verdict: Verdict
    score: float | None
    reason: str | None
    evidence_url: str | None
    evidence_text: str | None
    reviewer: str | None = None
    checklist: str = HONCODE.name
    checklist_version: str = HONCODE.version
    rating: int | None = None  # the answer to a question with a scale


@dataclass(frozen=True)
class SiteResult:
    """A row of `sites`, with its findings by criterion."""

    site: str
    trust: int | None
    missing: list[str]
    pages: int
    coverage: Coverage
    coverage_reason: str | None
    language: str | None
    health: float | None
    dated_share: float | None
    referenced_share: float | None
    findings: dict[str, Finding]
    report: Path | None = None


@dataclass(frozen=True)
class Assessment:
    """The result of `check`."""

    run_id: str
    sites: list[SiteResult]  # in the order of the seeds
    summary: Summary
    checklists: Sequence[Checklist] = (HONCODE,)  # of all the sites together


def assess_sites(
    seeds: Sequence[Seed],
    settings: Settings,
    *,
    trusted: bool,
    run_id: str | None = None,
    on_page: Callable[[str, str], None] | None = None,
) -> Assessment:
    """Crawl and judge `seeds`, and commit the run.

    Only `trusted` seeds may be private addresses. `on_page` is called with the site and URL of each fetched page.
    """
    model = attach_verifier(load_scoring_model(settings))  # before the crawl, which a missing file would waste
    warehouse = Warehouse(settings.warehouse)
    model = add_site_checklists(model, warehouse, settings, [seed.site for seed in seeds])
    crawls = warehouse.get_directory("crawls")
    with warehouse.begin_run("check", run_id) as run:
        # Earlier results may point into the archives of an earlier run with this id.
        output_directory = crawls / (f"{run.id}-{secrets.token_hex(3)}" if (crawls / run.id).exists() else run.id)
        # Requested first, so that `max_pages` cannot make a reviewer's passage look deleted.
        evidence_urls = read_evidence_urls(warehouse) if warehouse.has_reviews() else {}
        addresses = read_start_addresses(warehouse, seeds)
        tasks = [
            CrawlTask(seed, trusted, first=evidence_urls.get(seed.site, ()), stored_address=addresses.get(seed.site))
            for seed in seeds
        ]
        with ThreadPoolExecutor(1) as executor:
            if model.verifier:  # it loads while the crawl waits for I/O
                executor.submit(model.verifier.load_sessions)
            crawled = crawl_sites(tasks, output_directory, settings, on_page=on_page)
        summary = score_into_run(run, [str(result.path) for result in crawled], settings, model=model)
        results = _read_results(run, model.checklists)
        if list_run_ids(warehouse.store, "watch_log"):  # otherwise the check need not load DuckDB
            from honspark.apps.watch.reconciliation import close_outdated_alerts

            close_outdated_alerts(run, crawled, model, settings)
        run.commit()
    if warehouse.has_reviews():
        _apply_reviews(results, warehouse, run.id)
    return Assessment(run.id, [results[result.site] for result in crawled], summary, model.checklists)


def _read_results(run: Run, checklists: Sequence[Checklist]) -> dict[str, SiteResult]:
    findings = {
        (row["site"], row["criterion"]): _build_finding(row) for row in run.read_table("site_scores").to_pylist()
    }
    return {
        row["site"]: SiteResult(
            **_select_fields(SiteResult, row | {"coverage": Coverage(row["coverage"])}),
            findings={
                name: finding for name in map_items(checklists) if (finding := findings.get((row["site"], name)))
            },
        )
        for row in run.read_table("sites").to_pylist()
    }


def _apply_reviews(results: dict[str, SiteResult], warehouse: Warehouse, run_id: str) -> None:
    """Override the findings in `results` with reviewers' decisions, as the site's report does."""
    for row in warehouse.rows(
        """SELECT v.*, s.trust, s.missing FROM current_verdicts v JOIN current_sites s USING (site, run_id)
        WHERE run_id = ? AND v.reviewed""",
        [run_id],
    ):
        result = results[row["site"]]
        findings = result.findings | {row["criterion"]: _build_finding(row)}
        results[row["site"]] = replace(result, trust=row["trust"], missing=row["missing"], findings=findings)


def _build_finding(row: Row) -> Finding:
    return Finding(**_select_fields(Finding, row | {"verdict": Verdict(row["verdict"])}))


def _select_fields(record_type: type, row: Row) -> Row:
    return {field.name: row[field.name] for field in fields(record_type) if field.name in row}
