"""Loading a verdict for review, and recording the reviewer's decision."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime

from honspark.apps.review.decisions import (
    Decision,
    DecisionRole,
    convert_rating,
    create_decision,
    get_criterion,
    list_model_passages,
    store_decision,
)
from honspark.apps.review.workflow import ReviewThread, create_undo, query_last_decision, query_thread
from honspark.checklists import Criterion, map_items
from honspark.core.rows import QueryFunction, SiteScoreRow
from honspark.core.terminal import replace_control_characters
from honspark.core.verdicts import Verdict
from honspark.errors import HonsparkError, UsageError
from honspark.interfaces.desk.api_models import ReviewRequest
from honspark.interfaces.report.excerpts import Excerpt, build_excerpt, find_quote
from honspark.interfaces.report.queries import (
    NotFoundError,
    PageLocation,
    query_checklists,
    query_site_pages,
    read_stored_passages,
    resolve_site,
)
from honspark.warehouse import Warehouse

type RefreshFunction = Callable[[], None]  # brings the query function's tables up to date
_DECISION_LOCK = threading.Lock()


class StaleReviewError(HonsparkError):
    """The site was checked again while the reviewer was looking at it."""


class CurrentScoreRow(SiteScoreRow):
    language: str | None
    item: Criterion


@dataclass(frozen=True)
class ReviewItem:
    score_row: CurrentScoreRow
    passages: Sequence[tuple[str, str]]  # URL and text
    best: Excerpt | None
    pages: Sequence[PageLocation]  # those with one of the passages first
    thread: ReviewThread


@dataclass(frozen=True)
class StoredDecision(Decision):
    in_force: Decision | None = None  # another reviewer's decision, if this one is a second opinion


def load_review_item(query: QueryFunction, site: str, criterion: str) -> ReviewItem:
    """Return the model's current verdict on `criterion` for `site`, with its passages, pages and decisions."""
    score_row = _query_site_score(query, site, criterion)
    passages = list_model_passages(score_row)
    pages = query_site_pages(query, site, score_row["run_id"])
    order = dict.fromkeys([*(url for url, _ in passages if url in pages), *pages])
    best = build_excerpt(passages[0][1], score_row["terms"]) if passages else None
    thread = query_thread(query, site, criterion, score_row["run_id"])
    return ReviewItem(score_row, passages, best, [pages[url] for url in order], thread)


def read_page_text(warehouse: Warehouse, query: QueryFunction, site: str, url: str) -> list[str]:
    """Return the passages of the stored page `url` of `site`, without control characters."""
    pages = query(
        "FROM page_scores SEMI JOIN current_observations USING (site, run_id) WHERE site = $site AND url = $url",
        {"site": site, "url": url},
    )
    if not pages:
        raise NotFoundError(
            f"{url} is not among the stored pages of {site}. Give the address as the site's report does."
        )
    return [replace_control_characters(passage) for passage in read_stored_passages(warehouse, pages[0])]


def query_precedent(query: QueryFunction, decision: Decision) -> Decision | None:
    """Return the other reviewer's decision that is in force instead of `decision`, if that is a second opinion."""
    if decision.role != DecisionRole.SECOND_OPINION or not decision.verdict:
        return None
    in_force = query_thread(query, decision.site, decision.criterion, decision.model_run_id or "").in_force
    return None if in_force is None or in_force.is_by(decision.reviewer) else in_force


def record_decision(
    warehouse: Warehouse,
    query: QueryFunction,
    request: ReviewRequest,
    reviewer: str,
    refresh: RefreshFunction | None = None,
) -> StoredDecision:
    """Store the decision in `request`. Raise StaleReviewError if its `run_id` is outdated."""
    if bool(request.evidence_url) != bool(request.evidence_text):
        raise UsageError("Give evidence_url and evidence_text together, or neither.")
    request = request.model_copy(update={"site": resolve_site(query, request.site)})
    score_row = _query_site_score(query, request.site, request.criterion)
    if request.run_id not in (None, score_row["run_id"]):
        raise StaleReviewError(
            f"{request.site} has been checked again since. Load the page again, and decide on the new verdict."
        )
    passage = None
    if (url := request.evidence_url) and request.evidence_text:
        passage = url, _match_page_text(warehouse, query, score_row, url, request.evidence_text)
    with _lock_decisions(warehouse, refresh):
        thread = query_thread(query, request.site, request.criterion, score_row["run_id"])
        decision = _merge_request(request, reviewer, score_row, thread, passage)
        if request.verdict == Verdict.MET and not (decision.evidence_text or score_row["item"].question):
            raise UsageError(
                f"The model has no proof of {request.criterion} on {request.site}. Give the passage that proves it and "
                "its page: evidence_text and evidence_url, or on the command line --quote and --url."
            )
        store_decision(warehouse, decision)
    is_second_opinion = decision.role == DecisionRole.SECOND_OPINION and decision.verdict
    return StoredDecision(**asdict(decision), in_force=thread.in_force if is_second_opinion else None)


def undo_last_decision(
    warehouse: Warehouse,
    query: QueryFunction,
    reviewer: str,
    reviewed_at: datetime | None = None,
    refresh: RefreshFunction | None = None,
) -> Decision:
    """Undo and return the last decision of `reviewer`. Raise StaleReviewError if it is not that of `reviewed_at`."""
    with _lock_decisions(warehouse, refresh):
        last = query_last_decision(query, reviewer)
        if last is None:
            raise NotFoundError(f"{reviewer} has no decision to undo.")
        if reviewed_at not in (None, last.reviewed_at):
            raise StaleReviewError(
                f"Your last decision is now on {last.criterion} of {last.site}. Load the page again."
            )
        store_decision(warehouse, create_undo(last))
    return last


@contextmanager
def _lock_decisions(warehouse: Warehouse, refresh: RefreshFunction | None) -> Iterator[None]:
    """Serialize decisions among threads and processes, so that each sees all before it."""
    with _DECISION_LOCK, warehouse.store.wait_for_lock("reviews/.decision-lock", "Waiting for another decision."):
        if refresh:
            refresh()
        yield
        if refresh:
            with suppress(HonsparkError):  # the decision is stored; the polling thread retries and reports a failure
                refresh()


def _merge_request(
    request: ReviewRequest,
    reviewer: str,
    score_row: CurrentScoreRow,
    thread: ReviewThread,
    passage: tuple[str, str] | None,
) -> Decision:
    """Create the decision of `request`, with the values of the reviewer's earlier one for the fields it leaves out."""
    earlier = thread.get_decision(reviewer)
    if earlier and request.adjudicate and earlier.role != DecisionRole.ADJUDICATION:
        earlier = None
    verdict: str | None = request.verdict
    rating = request.rating
    if "verdict" not in request.model_fields_set and rating is None:
        if earlier is None:
            raise UsageError(
                f"Give a verdict: you have no decision on {request.criterion} of {request.site} to change."
            )
        verdict, rating = earlier.verdict, earlier.rating
    if rating is not None:
        verdict = convert_rating(score_row["item"], rating)
    note, share_note = request.note, request.share_note
    if earlier and verdict:
        note = earlier.note if note is None else note
        if share_note is None and (note or "").strip() == earlier.note:  # a new text is private until it is shared
            share_note = earlier.share_note
    if passage is None and verdict == Verdict.MET:
        passage = thread.get_passage(None if request.adjudicate and not earlier else reviewer)
    decision = create_decision(
        score_row,
        verdict,
        reviewer,
        passage=passage,
        note=note,
        share_note=bool(share_note),
        language=score_row["language"],
        criterion=score_row["item"],
        rating=rating,
    )
    return thread.attach(decision, adjudicate=request.adjudicate)


def _query_site_score(query: QueryFunction, site: str, criterion: str) -> CurrentScoreRow:
    rows = query(
        """
        SELECT site_scores.*, language FROM site_scores JOIN current_observations USING (site, run_id)
        WHERE site = $site
        """,
        {"site": site},
    )
    if not rows:
        raise NotFoundError(f"The warehouse holds no site {site}. Check it first.")
    rows_by_criterion = {row["criterion"]: row for row in rows}
    item = get_criterion(criterion, map_items(query_checklists(query, rows[0]["run_id"], rows_by_criterion)).values())
    return rows_by_criterion[criterion] | {"item": item}


def _match_page_text(warehouse: Warehouse, query: QueryFunction, score_row: SiteScoreRow, url: str, marked: str) -> str:
    """Return `marked` as the page at `url` has it. Raise UsageError if it is absent, since reports quote it."""
    text = " ".join(marked.split())
    for model_url, model_text in list_model_passages(score_row):
        normalized = " ".join(replace_control_characters(model_text).split())
        if model_url == url and normalized == replace_control_characters(text):
            return model_text
    passages = [" ".join(passage.split()) for passage in read_page_text(warehouse, query, score_row["site"], url)]
    if find_quote(text, passages) is None:
        raise UsageError(f"That passage is not in the stored text of {url}. Mark it as it stands there.")
    return text
