"""Judge sites: from page rows sorted by site to a verdict on each item of a checklist, and a summary of each site."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.checklists import DETECTORS, Checklist, Criterion
from honspark.core.schemas import get_table_definition
from honspark.core.verdicts import Coverage, Verdict
from honspark.languages import LANGUAGES
from honspark.pipeline.judge.aggregates import SiteAggregates, aggregate_sites, compute_site_health, convert_to_numpy
from honspark.pipeline.judge.evidence import build_list_array, collect_evidence
from honspark.pipeline.judge.unknown_reasons import UnknownReasons, select_reason
from honspark.pipeline.score.classifiers import expand_classifier_columns
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.pages import SCORE_DECIMALS

_UNANSWERED_REASON = "no reviewer has answered this question"
_NO_CLASSIFIER_REASON = "the model of this run has no classifier for this item"
_VERDICTS = list(Verdict)
_MET, _NOT_MET, _NOT_APPLICABLE, _UNKNOWN = range(len(_VERDICTS))


def judge_sites(
    model: DetectorModel, rows: Iterable[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Yield batches of `site_scores` and `sites`. `rows` are `PAGE_ROW_SCHEMA`, sorted by site, each URL once.

    Every item of `model.checklists` gets a verdict, on the sites that `model.checklist_sites` names or else on all.
    `sites` summarizes the first checklist.
    """
    items = [(checklist, item) for checklist in model.checklists for item in checklist.items]
    summarized = model.checklists[0]
    checklist_sites = {name: pa.array(sites, pa.string()) for name, sites in model.checklist_sites.items()}
    for sites in aggregate_sites(expand_classifier_columns(model, rows), model.thresholds, model.languages):
        coverage_rows = sites.rows.select(["coverage", "coverage_reason"]).take(sites.find_coverage_rows())
        coverage = pc.fill_null(coverage_rows["coverage"], Coverage.UNSTATED.value).combine_chunks()
        coverage_reason = coverage_rows["coverage_reason"].combine_chunks()
        reasons = UnknownReasons.from_sites(sites, coverage, coverage_reason)
        results = [
            _judge_criterion(model, sites, checklist, item, reasons.get_for_criterion(item))
            for checklist, item in items
        ]
        verdicts = np.stack([codes for codes, _ in results], axis=1)
        is_site = sites.get_total("records") > 0  # a host that only refused requests is usually a third party
        site_order = np.arange(verdicts.size).reshape(len(results), -1).T[is_site].ravel()
        site_scores = pa.concat_batches([batch for _, batch in results]).take(site_order)
        for name, site_names in checklist_sites.items():
            is_other_checklist = pc.not_equal(site_scores["checklist"], name)
            site_scores = site_scores.filter(pc.or_(is_other_checklist, pc.is_in(site_scores["site"], site_names)))
        site_rows = _build_site_rows(sites, summarized, verdicts[:, : len(summarized.items)], coverage, coverage_reason)
        yield site_scores, site_rows.filter(is_site)


def _judge_criterion(
    model: DetectorModel, sites: SiteAggregates, checklist: Checklist, criterion: Criterion, unknown_reasons: pa.Array
) -> tuple[np.ndarray, pa.RecordBatch]:
    """Return each site's verdict on `criterion`, as an index into `_VERDICTS` and as a row of `site_scores`."""
    evidence = _select_deciding_evidence(model, sites, criterion)
    if criterion.question:
        unknown_reasons = select_reason(np.ones(len(evidence), bool), _UNANSWERED_REASON, "unanswered")
    elif model.lacks_classifier(criterion):
        unknown_reasons = select_reason(np.ones(len(evidence), bool), _NO_CLASSIFIER_REASON, "untrained")
    is_exempt, detector, exemption_reason = np.zeros(len(evidence), bool), "", ""
    if criterion.precondition:
        detector, exemption_reason = criterion.precondition["detector"], criterion.precondition["reason"]
        is_exempt = sites.get_total(detector) < model.thresholds.get(detector, model.cutoffs[detector])
    is_met, is_unknown = (
        convert_to_numpy(column.is_valid()) for column in (evidence["evidence_text"], unknown_reasons)
    )
    codes = np.select([is_met, is_unknown, is_exempt], [_MET, _UNKNOWN, _NOT_APPLICABLE], _NOT_MET)
    exemptions = select_reason(codes == _NOT_APPLICABLE, exemption_reason, f"no_{detector}")
    reason_codes, reasons = pc.if_else(codes == _UNKNOWN, unknown_reasons, exemptions).flatten()
    return codes, _build_record_batch(
        "site_scores",
        site=sites.rows["site"].take(sites.starts),
        criterion=pa.repeat(criterion.name, len(codes)),
        checklist=pa.repeat(checklist.name, len(codes)),
        checklist_version=pa.repeat(checklist.version, len(codes)),
        verdict=pa.array(_VERDICTS).take(codes),
        reason=reasons,
        reason_code=reason_codes,
        **dict(zip(evidence.column_names, evidence.columns, strict=True)),
    )


def _select_deciding_evidence(model: DetectorModel, sites: SiteAggregates, criterion: Criterion) -> pa.Table:
    """Return each site's evidence from its strongest detector if `any` is required, or from its weakest if `all`."""
    if criterion.question or model.lacks_classifier(criterion):  # the same columns, all null
        return collect_evidence(model, sites, DETECTORS[0]).take(pa.nulls(len(sites.starts), pa.int64()))
    evidence = pa.concat_tables(collect_evidence(model, sites, detector) for detector in criterion.detector_names)
    if len(criterion.detector_names) == 1:
        return evidence
    margins = convert_to_numpy(evidence["score"]) - convert_to_numpy(evidence["threshold"])  # between -1 and 1
    strengths = (margins + 2 * convert_to_numpy(evidence["evidence_text"].is_valid())).reshape(-1, len(sites.starts))
    deciding = strengths.argmax(axis=0) if criterion.require == "any" else strengths.argmin(axis=0)
    return evidence.take(deciding * len(deciding) + np.arange(len(deciding)))


def _build_site_rows(
    sites: SiteAggregates, checklist: Checklist, verdicts: np.ndarray, coverage: pa.Array, coverage_reason: pa.Array
) -> pa.RecordBatch:
    """Return the rows of `sites`. `verdicts` has the shape (sites, items of `checklist`)."""
    names, criterion_names = sites.rows["site"].take(sites.starts), pa.array(item.name for item in checklist.items)
    is_unread, is_unsupported = sites.get_total("valid") == 0, sites.is_unsupported_language()
    page_counts = sites.count_languages()
    language = pa.array(LANGUAGES).take(pa.array(page_counts.argmax(axis=1), mask=page_counts.sum(axis=1) == 0))
    unsupported_language = sites.rows["language"].take(sites.find_unsupported_language_rows())
    applicable_counts = (verdicts != _NOT_APPLICABLE).sum(axis=1)
    trust = np.floor(100 * (verdicts == _MET).sum(axis=1) / np.maximum(applicable_counts, 1) + 0.5)
    health_pages, updated = sites.get_total("health_pages"), sites.get_total("updated_date").astype(np.int32)

    def compute_share(name: str) -> pa.Array:
        shares = sites.get_total(name) / np.maximum(health_pages, 1)
        return pa.array(shares.round(SCORE_DECIMALS), mask=health_pages == 0)

    def list_criteria(code: int) -> pa.Array:
        return build_list_array((verdicts == code).sum(axis=1), criterion_names.take(np.nonzero(verdicts == code)[1]))

    return _build_record_batch(
        "sites",
        site=names,
        host=pc.replace_substring_regex(names, "/.*", ""),
        pages=sites.get_total("pages"),
        coverage=coverage,
        coverage_reason=coverage_reason,
        language=pc.if_else(is_unsupported, unsupported_language, language),
        health=pa.array(compute_site_health(sites).round(SCORE_DECIMALS), mask=is_unread),
        trust=pa.array(trust.astype(np.int64), mask=is_unsupported | ~np.isin(verdicts, (_MET, _NOT_MET)).any(axis=1)),
        missing=list_criteria(_NOT_MET),
        unknown=list_criteria(_UNKNOWN),
        dated_share=compute_share("dated"),
        referenced_share=compute_share("referenced"),
        updated_date=pa.array(updated, mask=updated == 0),
        fetched_at=pa.array(sites.get_total("fetched_at"), mask=sites.get_total("fetched_at") == 0),
    )


def _build_record_batch(name: str, **columns: object) -> pa.RecordBatch:
    schema = get_table_definition(name).arrow_schema
    return pa.table(columns).select(schema.names).cast(schema).combine_chunks().to_batches()[0]
