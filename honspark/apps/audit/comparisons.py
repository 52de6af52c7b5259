"""The model's verdicts and reviewers' answers on audited pages, for comparing them with people's ratings.

The `site` of a verdict on a page is the page's address key.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

from honspark.checklists import Checklist
from honspark.core.urls import compute_address_key
from honspark.core.verdicts import Verdict
from honspark.ml.datasets.ratings import Rating
from honspark.settings import Settings
from honspark.warehouse import Warehouse

if TYPE_CHECKING:
    from honspark.apps.review.evaluation_sources import PredictedVerdict


# Without questions, which have no score. A later audit overrides an earlier one, unless it could not read the page.
_SELECT_VERDICTS = """
    SELECT v.address, v.page_url, v.checklist, v.criterion, v.verdict, v.evidence_url, p.language
    FROM audit_verdicts v JOIN runs USING (run_id)
    LEFT JOIN audit_pages p ON p.run_id = v.run_id AND p.site = v.site AND p.url = v.page_url
    WHERE (v.score IS NOT NULL OR v.page_url IS NULL) AND v.run_id = coalesce($run, v.run_id)
        AND (v.address IN (SELECT unnest($urls)) OR v.page_url IN (SELECT unnest($urls)))
    ORDER BY v.page_url IS NOT NULL, finished_at
"""
_SELECT_ADDRESSES = (
    "SELECT address AS url FROM audit_rows UNION SELECT page_url FROM audit_rows WHERE page_url IS NOT NULL"
)


def read_page_verdicts(
    warehouse: Warehouse, keys: Collection[str], run_id: str | None = None
) -> list[PredictedVerdict]:
    """Return the model's latest verdicts on the pages with the address `keys`, or those of the audit `run_id`."""
    url_keys = {
        row["url"]: key for row in warehouse.rows(_SELECT_ADDRESSES) if (key := _compute_typed_key(row["url"])) in keys
    }
    verdicts = {}
    for row in warehouse.rows(_SELECT_VERDICTS, {"run": run_id, "urls": list(url_keys)}) if url_keys else ():
        for key in filter(None, (url_keys.get(row["address"]), url_keys.get(row["page_url"]))):
            verdicts[key, row["criterion"]] = cast("PredictedVerdict", row | {"site": key})
    return list(verdicts.values())


def compute_page_verdicts(
    keys: Collection[str], archives: Sequence[str], checklists: Sequence[Checklist], settings: Settings
) -> list[PredictedVerdict]:
    """Audit the pages with the address `keys` in `archives`, and return their verdicts without storing them."""
    from honspark.apps.audit.job import run_audit
    from honspark.apps.audit.sheet import build_sheet

    with TemporaryDirectory(prefix="honspark-") as directory:
        sheet = build_sheet(f"https://{key}" for key in keys)
        run_audit(sheet, checklists, replace(settings, warehouse=directory), trusted=False, archives=archives)
        return read_page_verdicts(Warehouse(directory), keys)


def list_audit_archives(warehouse: Warehouse, run_id: str | None = None) -> list[str]:
    """Return the archives that the audit `run_id` read, or that any audit did."""
    rows = warehouse.rows(
        "SELECT DISTINCT source FROM inputs JOIN audits USING (run_id) WHERE run_id = coalesce(?, run_id)", [run_id]
    )
    return [warehouse.resolve(row["source"]) for row in rows]


def convert_to_ratings(verdicts: Sequence[PredictedVerdict], rater: str) -> list[Rating]:
    """Return the decided `verdicts` as ratings, and each checklist's total under `NAME_total` and under `NAME`."""
    by_checklist = defaultdict(list)
    for row in verdicts:
        by_checklist[row["site"], row.get("checklist")].append(row["verdict"])
    ratings = [
        Rating(row["site"], row["criterion"], rater, row["verdict"])
        for row in verdicts
        if row["verdict"] != Verdict.UNKNOWN
    ]
    return ratings + [
        Rating(key, name, rater, str(values.count(Verdict.MET)))
        for (key, checklist), values in by_checklist.items()
        if checklist and Verdict.UNKNOWN not in values
        for name in (f"{checklist}_total", str(checklist))
    ]


def read_answer_ratings(warehouse: Warehouse) -> list[Rating]:
    """Return the reviewers' answers to questions. A page counts once for each audit, whose capture may differ."""
    return [
        Rating(
            f"{row['page_url']} ({row['audit_run_id']})",
            row["criterion"],
            row["reviewer"],
            row["verdict"] if row["rating"] is None else str(row["rating"]),
        )
        for row in warehouse.rows("FROM current_audit_answers ORDER BY answered_at")
    ]


def _compute_typed_key(address: str) -> str:
    address = address.strip().strip('<>"“”')
    return compute_address_key(address if "://" in address else f"https://{address}")
