"""Collect each site's evidence from one detector: the best quote, its most influential words, and the runners-up."""

import numpy as np
import pyarrow as pa

from honspark.checklists import CLASSIFIER_PREFIX, HEADS
from honspark.core.schemas import get_table_definition
from honspark.pipeline.extract.passages import Passages, encode_plain_text
from honspark.pipeline.judge.aggregates import SiteAggregates
from honspark.pipeline.score.features import find_top_words
from honspark.pipeline.score.model import DetectorModel

_MAX_TERMS = 8
_MIN_TERM_WEIGHT = 0.05
_TERMS_TYPE = get_table_definition("site_scores").arrow_schema.field("terms").type


def collect_evidence(model: DetectorModel, sites: SiteAggregates, detector: str) -> pa.Table:
    """Return a row per site, with columns of `site_scores`. `evidence_text` is null unless `detector` is met."""
    scores, threshold = sites.get_total(detector), model.thresholds[detector]
    rows, ranks = sites.rank_passages(detector)
    is_met = (scores >= threshold) & (np.bincount(sites.site[rows], minlength=len(scores)) > 0)
    is_evidence = (ranks == 0) & is_met[sites.site[rows]]
    passages = sites.rows.select(["url", f"{detector}_quote", detector]).rename_columns(["url", "text", "score"])
    evidence, runners_up = passages.take(rows[is_evidence]), passages.take(rows[~is_evidence])
    evidence_indices = pa.array(np.cumsum(is_met) - 1, mask=~is_met)
    runner_up_counts = np.bincount(sites.site[rows[~is_evidence]], minlength=len(scores))
    columns = {
        "score": scores,
        "threshold": np.full(len(scores), threshold),
        "evidence_url": evidence["url"].take(evidence_indices),
        "evidence_text": evidence["text"].take(evidence_indices),
        "terms": _extract_top_terms(model, detector, evidence["text"].to_pylist()).take(evidence_indices),
        "runners_up": build_list_array(runner_up_counts, runners_up.to_struct_array().combine_chunks()),
    }
    return pa.table(columns)


def build_list_array(sizes: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), values)


def _extract_top_terms(model: DetectorModel, detector: str, quotes: list[str]) -> pa.Array:
    if detector in model.classic:
        return pa.array([model.classic[detector].get_top_terms(quote)[:_MAX_TERMS] for quote in quotes], _TERMS_TYPE)
    passages = Passages.from_texts([encode_plain_text(quote) for quote in quotes])
    if detector in HEADS:
        head, matrix = HEADS.index(detector), model.weights
    else:
        head, matrix = list(model.classifiers).index(detector.removeprefix(CLASSIFIER_PREFIX)), model.classifier_weights
    # A name counts by its capitals, so any other name would have the same weight.
    spans, weights = find_top_words(passages, head, model.cues, matrix, _MAX_TERMS, skip_names=detector == "authority")
    mask = weights >= _MIN_TERM_WEIGHT
    words = pa.array([passages.data[start:end] for start, end in spans[mask].tolist()], pa.string())
    terms = pa.StructArray.from_arrays([words, weights[mask].astype(float).round(3)], fields=[*_TERMS_TYPE.value_type])
    return build_list_array(mask.sum(axis=1), terms)
