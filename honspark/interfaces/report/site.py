"""The contents of a site report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from honspark.checklists import CRITERIA, Checklist, Criterion
from honspark.core.rows import QueryFunction, SiteSummary, VerdictRow
from honspark.core.verdicts import Verdict
from honspark.errors import HonsparkError
from honspark.interfaces.report.excerpts import Excerpt, build_excerpt
from honspark.interfaces.report.history import SiteHistory, build_site_history
from honspark.interfaces.report.messages import Reason
from honspark.interfaces.report.queries import (
    NotFoundError,
    PageLocation,
    query_checklists,
    query_site_pages,
    read_stored_passages,
)
from honspark.warehouse import Warehouse


@dataclass(frozen=True)
class ReportFinding:
    criterion: Criterion
    row: VerdictRow
    reason: Reason
    page: PageLocation | None = None
    proof: Excerpt | None = None
    is_archive_missing: bool = False

    @property
    def verdict(self) -> str:
        return self.row["verdict"]


@dataclass(frozen=True)
class ChecklistSection:
    checklist: Checklist
    findings: Sequence[ReportFinding]

    def count_verdicts(self, verdict: str) -> int:
        return sum(finding.verdict == verdict for finding in self.findings)


@dataclass(frozen=True)
class SiteReport:
    summary: SiteSummary
    findings: Sequence[ReportFinding]
    history: SiteHistory
    model_version: str | None
    failure_reason: Reason | None  # why the latest attempt could not be judged, if an earlier capture is shown
    alerted_criteria: Sequence[str]  # those that are met, but have an open alert
    other_checklists: Sequence[ChecklistSection] = ()  # besides the HONcode, which `findings` are about

    def filter_findings(self, verdict: str) -> list[ReportFinding]:
        return [finding for finding in self.findings if finding.verdict == verdict]

    @property
    def applicable_count(self) -> int:
        return len(self.findings) - len(self.filter_findings(Verdict.NOT_APPLICABLE))


def build_site_report(
    query: QueryFunction, warehouse: Warehouse, site: str, run_id: str | None = None, *, fetch_remote: bool = True
) -> SiteReport:
    """Query the report on `site`: its current state with reviews, or its state in an earlier run `run_id`.

    Without `fetch_remote`, quotes from remote archives have no context.
    """
    summary, verdicts = query_site_verdicts(query, site, run_id)
    pages = query_site_pages(query, site, summary["run_id"])

    @cache
    def load_passages(url: str) -> list[str]:
        page = pages[url]
        is_remote = "://" in warehouse.resolve(page["warc_path"])
        return [] if is_remote and not fetch_remote else read_stored_passages(warehouse, page)

    def build_finding(criterion: Criterion, row: VerdictRow) -> ReportFinding:
        reason = _build_reason(row, summary["coverage"])
        if row["verdict"] != Verdict.MET or not (quote := row["evidence_text"]):
            return ReportFinding(criterion, row, reason)
        page = pages.get(row["evidence_url"] or "")
        try:
            passages = load_passages(page["url"]) if page else []
        except HonsparkError:
            return ReportFinding(
                criterion, row, reason, page, build_excerpt(quote, row["terms"]), is_archive_missing=True
            )
        return ReportFinding(criterion, row, reason, page, build_excerpt(quote, row["terms"], passages))

    observations = query(
        """
        SELECT run_id, coalesce(fetched_at, finished_at) AS seen_at, trust, missing, unknown, coverage, model_version
        FROM sites JOIN runs USING (run_id) WHERE site = $site ORDER BY seen_at, finished_at
        """,
        {"site": site},
    )
    model_version = next((row["model_version"] for row in observations if row["run_id"] == summary["run_id"]), None)
    findings = [build_finding(criterion, verdicts[criterion.name]) for criterion in CRITERIA]
    is_current = "last_failed" in summary
    alerts = query("SELECT criterion FROM open_alerts WHERE site = $site", {"site": site}) if is_current else []
    alerted = {row["criterion"] for row in alerts}
    return SiteReport(
        summary,
        findings,
        build_site_history(observations),
        model_version,
        _query_failure_reason(query, site) if summary.get("last_failed") else None,
        [
            finding.criterion.name
            for finding in findings
            if finding.verdict == Verdict.MET and finding.criterion.name in alerted
        ],
        [
            ChecklistSection(checklist, [build_finding(item, verdicts[item.name]) for item in checklist.items])
            for checklist in query_checklists(query, summary["run_id"], verdicts)[1:]
        ],
    )


def _build_reason(row: VerdictRow, coverage: str) -> Reason:
    """Return the reason of `row`. A run of release 0.1.0 has no `reason_code`, and only one precondition."""
    if row["verdict"] == Verdict.NOT_APPLICABLE:
        return Reason(row["reason"], [row["reason_code"] or "no_claim"])
    return Reason(row["reason"], [row["reason_code"], coverage, "other"])


def _query_failure_reason(query: QueryFunction, site: str) -> Reason:
    statement = """
        SELECT coalesce(g.reason, o.last_reason) AS reason, g.reason_code, o.last_coverage FROM current_observations o
        LEFT JOIN run_grid g ON g.site = $site AND g.run_id = o.last_run_id WHERE o.site = $site
    """
    (row,) = query(statement, {"site": site})
    return Reason(row["reason"], [row["reason_code"], row["last_coverage"], "other"])


def query_site_verdicts(
    query: QueryFunction, site: str, run_id: str | None = None
) -> tuple[SiteSummary, dict[str, VerdictRow]]:
    """Return the summary of `site` and its verdicts by criterion name."""
    summaries = query("SELECT * FROM current_sites WHERE site = $site", {"site": site})
    if not summaries:
        raise NotFoundError(f"The warehouse holds no site {site}. Check it first.")
    if run_id in (None, summaries[0]["run_id"]):
        verdicts = query("SELECT * FROM current_verdicts WHERE site = $site", {"site": site})
    else:
        summaries, verdicts = (
            query(f"SELECT * FROM {table} WHERE site = $site AND run_id = $run", {"site": site, "run": run_id})
            for table in ("sites", "site_scores")
        )
        if not summaries:
            raise NotFoundError(f"The run {run_id} did not see {site}. Leave out the run for the site's current state.")
    return summaries[0], {row["criterion"]: row for row in verdicts}
