"""Retraining on reviewers' decisions, with promotion only if the result is no worse on held-out sites."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from honspark.apps.review import convert_to_extracts, read_decisions
from honspark.apps.review.evaluation_sources import read_review_labels, rescore_stored_pages
from honspark.ml.datasets.extracts import Extract
from honspark.ml.datasets.folds import is_held_out
from honspark.ml.datasets.labels import SiteLabel
from honspark.ml.evaluation import metrics
from honspark.ml.evaluation.comparison import compare_with_labels
from honspark.ml.training.adaptation import adapt_model
from honspark.pipeline.score.model import DetectorModel, load_model, save_model
from honspark.storage.store import Store
from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)

MIN_TEST_DECISIONS = 20
MIN_TEST_SITES = 3
_PROVENANCE_FORMAT = 1


@dataclass(frozen=True)
class RetrainingResult:
    outcome: Literal["promoted", "worse", "too_few", "nothing_new"]
    reason: str
    extract_count: int  # for training
    test_decision_count: int
    current_version: str
    candidate_version: str | None = None
    current: dict[str, float | None] = field(default_factory=dict)  # wrong, false_met, f1, precision, recall
    candidate: dict[str, float | None] = field(default_factory=dict)

    @property
    def promoted(self) -> bool:
        return self.outcome == "promoted"


def retrain_and_promote(warehouse: Warehouse, model_path: str | Path) -> RetrainingResult:
    """Retrain the model at `model_path` (the shipped one while that is absent), and replace it if no worse.

    Test sites are selected by a hash of their name, so no earlier promotion has trained on them.
    """
    store, name = Store.from_file_location(model_path)
    has_model = store.get_file_info(name).size is not None
    current = load_model(model_path if has_model else None)
    extracts = [extract for extract in convert_to_extracts(read_decisions(warehouse)) if not is_held_out(extract.site)]
    # Every model says `unknown` of a site without pages, so decisions on it would test nothing.
    sites_with_pages = {row["site"] for row in warehouse.rows("SELECT site FROM current_observations WHERE pages > 0")}
    labels = [
        label for label in read_review_labels(warehouse) if is_held_out(label.site) and label.site in sites_with_pages
    ]
    sites = {label.site for label in labels}
    result = RetrainingResult("too_few", "", len(extracts), len(labels), current.version)
    if not extracts:
        return replace(result, reason="No decision on a training site has a passage to learn from. Review more sites.")
    if len(labels) < MIN_TEST_DECISIONS or len(sites) < MIN_TEST_SITES:
        return replace(
            result,
            reason=f"A fair test needs {MIN_TEST_DECISIONS} decisions on {MIN_TEST_SITES} test sites, which are "
            f"one site in four; there are {len(labels)} on {len(sites)}. Review more sites.",
        )
    provenance_name = f"{name}.receipt"
    if store.get_file_info(provenance_name).size and store.read(provenance_name) == _build_provenance(
        current, extracts
    ):
        return replace(result, outcome="nothing_new", reason="The model in use was trained on these very decisions.")

    logger.debug("Retraining on %d extracts, testing on %d decisions", len(extracts), len(labels))
    candidate = adapt_model(current, extracts)
    before, after = _evaluate_model(warehouse, current, labels), _evaluate_model(warehouse, candidate, labels)
    # A false `met` costs more than a miss, so fewer misses do not make up for one.
    is_worse = any((after[name] or 0) > (before[name] or 0) for name in ("wrong", "false_met"))
    if not is_worse:
        if has_model:
            store.write(f"{name}.previous", store.read(name))
        save_model(candidate, model_path)
        store.write(provenance_name, _build_provenance(candidate, extracts))
    return replace(
        result,
        outcome="worse" if is_worse else "promoted",
        reason=f"Of {len(labels)} decisions that it was not trained on, the new model gets {after['wrong']} wrong with "
        f"{after['false_met']} false `met`; the model in use, {before['wrong']} with {before['false_met']}.",
        candidate_version=candidate.version,
        current=before,
        candidate=after,
    )


def _evaluate_model(warehouse: Warehouse, model: DetectorModel, labels: Sequence[SiteLabel]) -> dict[str, float | None]:
    comparison = compare_with_labels(labels, rescore_stored_pages(warehouse, model, {label.site for label in labels}))
    return {
        "wrong": sum(cell.is_met != cell.is_predicted_met for cell in comparison.cells),
        "false_met": sum(cell.is_predicted_met and not cell.is_met for cell in comparison.cells),
        **{
            name: metrics.round_metric(comparison.compute_macro_average(name)) for name in ("f1", "precision", "recall")
        },
    }


def _build_provenance(model: DetectorModel, extracts: Sequence[Extract]) -> bytes:
    """Return a digest of `model` and its `extracts`, by which a rerun detects that nothing is new."""
    digest = hashlib.sha256(json.dumps(sorted(map(repr, extracts))).encode()).hexdigest()
    return json.dumps({"format": _PROVENANCE_FORMAT, "model": model.version, "extracts": digest}).encode()
