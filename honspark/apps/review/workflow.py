"""The relation of a new decision to earlier ones: changes, second opinions, adjudication and undo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from honspark.apps.review.decisions import Decision, DecisionRole, normalize_name
from honspark.core.rows import QueryFunction
from honspark.errors import UsageError


@dataclass(frozen=True)
class ReviewThread:
    """The decisions on one verdict since its first decision. It is empty if none is in force."""

    in_force: Decision | None = None
    latest: Sequence[Decision] = ()  # of each reviewer, oldest first
    history: Sequence[Decision] = ()  # with those that were changed since

    @property
    def is_disputed(self) -> bool:
        """Whether the view `disputed_reviews` lists this verdict."""
        return (in_force := self.in_force) is not None and any(
            other.role == DecisionRole.SECOND_OPINION
            and (other.verdict, other.rating) != (in_force.verdict, in_force.rating)
            and (in_force.role != DecisionRole.ADJUDICATION or other.reviewed_at > in_force.reviewed_at)
            for other in self.latest
        )

    def get_decision(self, reviewer: str) -> Decision | None:
        """Return the decision of `reviewer` that is in force, or else their second opinion."""
        candidates = [self.in_force, *(other for other in self.latest if other.role != DecisionRole.ADJUDICATION)]
        return next((other for other in candidates if other and other.is_by(reviewer)), None)

    def get_passage(self, reviewer: str | None) -> tuple[str, str] | None:
        """Return the URL and text of the latest proof that `reviewer` marked. With None, prefer the one in force."""
        for other in [None if reviewer else self.in_force, *reversed(self.history)]:
            if other and other.evidence_url and other.evidence_text and (reviewer is None or other.is_by(reviewer)):
                return other.evidence_url, other.evidence_text
        return None

    def attach(self, decision: Decision, *, adjudicate: bool = False) -> Decision:
        """Return `decision` with its role, so that it replaces only its reviewer's own decision unless `adjudicate`."""
        if self.in_force is None:
            if adjudicate:
                raise UsageError(f"No decision on {decision.criterion} of {decision.site} is in force to adjudicate.")
            return decision
        if adjudicate or (self.in_force.is_by(decision.reviewer) and self.in_force.role == DecisionRole.ADJUDICATION):
            role = DecisionRole.ADJUDICATION
        else:
            role = DecisionRole.FIRST if self.in_force.is_by(decision.reviewer) else DecisionRole.SECOND_OPINION
        return replace(decision, role=role, first_decided_at=self.in_force.first_decided_at)


def query_thread(query: QueryFunction, site: str, criterion: str, run_id: str) -> ReviewThread:
    """Return the decisions that apply to the verdict of the run `run_id` on `site` and `criterion`."""
    condition, parameters = "site = $site AND criterion = $criterion", {"site": site, "criterion": criterion}
    standing = query(
        f"SELECT reviewed_at, first_decided_at FROM standing_reviews WHERE {condition} AND run_id = $run",
        parameters | {"run": run_id},
    )
    if not standing:
        return ReviewThread()
    latest, history = (
        [
            Decision(**row)
            for row in query(f"FROM {view} WHERE {condition} ORDER BY reviewed_at", parameters)
            if row["first_decided_at"] == standing[0]["first_decided_at"]
        ]
        for view in ("latest_reviews", "valid_reviews")
    )
    in_force = next((decision for decision in latest if decision.reviewed_at == standing[0]["reviewed_at"]), None)
    return ReviewThread(in_force, latest, history)


def query_last_decision(query: QueryFunction, reviewer: str) -> Decision | None:
    """Return the decision or withdrawal that `reviewer` made last and has not undone."""
    rows = query(
        "FROM valid_reviews WHERE lower(reviewer) = lower($reviewer) ORDER BY reviewed_at DESC LIMIT 1",
        {"reviewer": normalize_name(reviewer)},
    )
    return Decision(**rows[0]) if rows else None


def create_undo(decision: Decision) -> Decision:
    """Create the row that cancels `decision`, and so restores whatever it replaced."""
    return Decision(
        decision.site,
        decision.criterion,
        None,
        decision.reviewer,
        undoes=decision.reviewed_at,
        checklist=decision.checklist,
    )
