"""The inputs and results of the checks of one site in one round."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from honspark.apps.watch.alerts import Alert, AlertKind, DetectedChange, Quote
from honspark.apps.watch.observation import Observation, rescore_crawl
from honspark.apps.watch.planning import get_crawl_path
from honspark.apps.watch.proofs import NAMED_CRITERION, has_person_name, list_quoting_pages
from honspark.apps.watch.state import Baseline, PendingChange, SiteWatchState
from honspark.checklists import map_items
from honspark.core.rows import Row
from honspark.core.verdicts import Verdict
from honspark.errors import HonsparkError
from honspark.pipeline.score.model import DetectorModel
from honspark.warehouse import Warehouse


@dataclass
class SiteComparison:
    warehouse: Warehouse
    model: DetectorModel
    current: Observation
    state: SiteWatchState  # updated in place by the checks
    open_alerts: dict[str, Alert]  # by the name of the change
    reviews: dict[str, Row]  # of `current_reviews`, by criterion
    alerts: list[Alert] = field(default_factory=list)
    suspicions: dict[str, PendingChange] = field(default_factory=dict)  # those renewed in this round
    unverified: list[str] = field(default_factory=list)
    errors: list[Row] = field(default_factory=list)
    _observations: dict[str, Observation | None] = field(default_factory=dict)
    _stored_baselines: list[Baseline] = field(init=False)

    def __post_init__(self) -> None:
        self._stored_baselines = [*self.state.proofs.values(), *self.state.policies.values()]

    @property
    def has_new_model(self) -> bool:
        return self.state.model_version != self.model.version

    def get_description(self, criterion: str) -> str:
        return map_items(self.model.checklists)[criterion].description

    def load_baseline_observation(self, baseline: Baseline | None = None) -> Observation | None:
        """Rescore the crawl of `baseline`, by default the last good crawl. Return None if it is unavailable."""
        run_id = baseline.run_id if baseline else self.state.last_good
        if run_id and run_id not in self._observations:
            path = get_crawl_path(self.warehouse, run_id, self.current.crawl.site)
            try:
                observation = self._observations[run_id] = rescore_crawl(self.warehouse, path, self.model)
            except HonsparkError:
                self._observations[run_id] = None
                reason = "this earlier crawl is missing or damaged, so the site starts from a new baseline"
                self.errors.append({"source": str(path), "reason": reason})
            else:
                expected_urls = {stored.url for stored in self._stored_baselines if stored.run_id == run_id}
                reason = f"its copy in {path} is missing or damaged, so this page starts from a new baseline"
                self.errors += [
                    {"source": url, "reason": reason} for url in sorted(expected_urls) if not observation.get_page(url)
                ]
        return self._observations.get(run_id or "")

    def get_evidence(self, observation: Observation, criterion: str) -> list[Quote]:
        """Return the model's proofs, best first, unless a review rejects them or marks one that the model misses."""
        proofs, review = observation.get_proofs(criterion), self.reviews.get(criterion)
        if proofs and criterion == NAMED_CRITERION:  # the first proof is watched, so prefer one that names the author
            passages = observation.get_plausible_passages(criterion)
            named = next((quote for quote in passages if has_person_name(self.model, quote)), proofs[0])
            proofs = list(dict.fromkeys([named, *proofs]))
        if review is None:
            return proofs
        if review["verdict"] != Verdict.MET:
            return [] if any(quote.text == review["model_text"] for quote in proofs) else proofs
        if proofs or not review["evidence_text"]:
            return proofs
        pages = list_quoting_pages(observation, review["evidence_text"])
        return [Quote(page.url, review["evidence_text"]) for page in pages]

    def create_baseline(self, observation: Observation, quote: Quote) -> Baseline:
        page = observation.get_page(quote.url)
        assert page
        return Baseline(observation.run_id, page.url, page.row["payload_digest"])

    def record_change(self, change: DetectedChange, replaces: Alert | None = None) -> bool:
        """Count this round towards `change`. Raise an alert and return True if that confirms it."""
        previous = self.state.suspicions.get(change.name, PendingChange(0, self.current.crawl.finished_at.isoformat()))
        pending = PendingChange(previous.rounds + 1, previous.since)
        if change.required_rounds is None or pending.rounds < change.required_rounds:
            self.suspicions[change.name] = pending
            return False
        first_seen_at = datetime.fromisoformat(pending.since)
        self._raise_alert(change, first_seen_at, replaces or self.open_alerts.get(change.name))
        return True

    def mark_undecided(self, name: str) -> None:
        """Keep the pending change `name` without counting this round."""
        if name in self.state.suspicions:
            self.suspicions[name] = self.state.suspicions[name]

    def close_alert(self, alert: Alert, kind: AlertKind, detail: str, after: Quote) -> None:
        before = Quote(alert["after_url"], alert["after_text"])
        change = DetectedChange(kind, alert["criterion"], detail, before, after)
        self._raise_alert(change, self.current.crawl.finished_at, replaces=alert)

    def _raise_alert(self, change: DetectedChange, since: datetime, replaces: Alert | None) -> None:
        site, closes = self.current.crawl.site, replaces["alert_id"] if replaces else None
        identity = f"{self.current.run_id} {site} {change.name} {closes}"
        alert = Alert(
            alert_id=hashlib.sha256(identity.encode()).hexdigest()[:20],
            run_id=self.current.run_id,
            site=site,
            criterion=change.criterion,
            kind=change.kind.value,
            detail=change.detail,
            before_url=change.before.url,
            before_text=change.before.text,
            after_url=change.after.url,
            after_text=change.after.text,
            first_seen_at=since,
            raised_at=self.current.crawl.finished_at,
            closes=closes,
        )
        self.alerts.append(alert)
