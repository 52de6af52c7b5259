"""Reviewers' answers to a checklist's questions on audited pages, stored in the table `audit_answers`."""

from collections.abc import Mapping
from datetime import UTC, datetime

from honspark.apps.audit.results import AuditResults
from honspark.apps.review.decisions import MAX_REVIEWER_LENGTH, convert_rating, normalize_name
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError

type Answer = bool | int | None  # yes or no, a rating, or withdrawn


def store_answers(results: AuditResults, page_url: str, answers: Mapping[str, Answer], reviewer: str) -> None:
    """Store all of `answers`, which are keyed by item name, or raise UsageError and store none."""
    questions = {
        item.name: (checklist, item) for checklist in results.checklists for item in checklist.items if item.question
    }
    shared = {"audit_run_id": results.run_id, "page_url": page_url, "reviewer": normalize_name(reviewer)}
    if not 0 < len(shared["reviewer"]) <= MAX_REVIEWER_LENGTH:
        raise UsageError(f"An answer needs its reviewer's name, in at most {MAX_REVIEWER_LENGTH} characters.")
    rows: list[dict[str, object]] = []
    for name, answer in answers.items():
        if name not in questions:
            raise UsageError(f"{name!r} is not a question of this audit. Give one of: {', '.join(questions)}.")
        checklist, item = questions[name]
        row = shared | {"checklist": checklist.name, "checklist_version": checklist.version, "criterion": name}
        if answer is not None and item.scale:
            rows.append(row | {"rating": answer, "verdict": convert_rating(item, answer)})
        elif answer is None or isinstance(answer, bool):
            rows.append({**row, "verdict": None if answer is None else Verdict.MET if answer else Verdict.NOT_MET})
        else:
            raise UsageError(f"{name} is a question of yes or no. Give true or false.")
    results.warehouse.append_rows("audit_answers", [row | {"answered_at": datetime.now(UTC)} for row in rows])


def read_answers(results: AuditResults, page_url: str, reviewer: str) -> dict[str, Answer]:
    """Return only the answers of `reviewer`, so that two reviewers rate independently."""
    rows = results.warehouse.rows(
        "FROM current_audit_answers WHERE audit_run_id = ? AND page_url = ? AND lower(reviewer) = lower(?)",
        [results.run_id, page_url, reviewer],
    )
    return {row["criterion"]: row["verdict"] == Verdict.MET if row["rating"] is None else row["rating"] for row in rows}
