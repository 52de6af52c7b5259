"""The two stages that run on executors: score the pages of the listed sites, then judge each site and listed page."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.apps.audit.addresses import get_key_host, get_record_host
from honspark.apps.audit.readability import extract_main_content, measure_readability
from honspark.checklists import Checklist, Criterion, map_items
from honspark.core.schemas import PAGE_ROW_SCHEMA, get_table_definition
from honspark.core.urls import compute_address_key
from honspark.core.verdicts import Coverage
from honspark.executors.checkpoint import Checkpoint, load_or_compute
from honspark.pipeline.failed_requests import build_failure_rows
from honspark.pipeline.judge.verdicts import judge_sites
from honspark.pipeline.page_stage import get_stored_path
from honspark.pipeline.read import ReadOptions, RecordOutcome, Split, SplitReader, WarcRecord, parse_payload
from honspark.pipeline.read.pages import Capture, get_record_url, is_pdf
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.pages import score_pages
from honspark.pipeline.site_stage import drop_superseded_captures
from honspark.pipeline.verify.sites import verify_sites
from honspark.warehouse import StagedPart, Staging

# The readability columns as JSON. It is null unless the page is listed.
_ROW_SCHEMA = PAGE_ROW_SCHEMA.append(pa.field("readability", pa.string()))
_PAGE_COLUMNS = [name for name in get_table_definition("audit_pages").arrow_schema.names if name in _ROW_SCHEMA.names]


@dataclass(frozen=True)
class AuditJob:
    """The state that the executors share."""

    staging: Staging
    model: DetectorModel
    listed_keys: frozenset[str]  # see `compute_address_key`
    hosts: frozenset[str]
    options: ReadOptions
    cache_key: str  # of `listed_keys` and `options`


def score_split(job: AuditJob, split: Split) -> Checkpoint:
    def compute() -> tuple[Iterator[pa.RecordBatch], SplitReader]:
        reader = _ListedSiteReader(split, job)
        return _score_batches(job, reader), reader

    return load_or_compute(job.staging, (split.key, job.model.version, job.cache_key), _ROW_SCHEMA, compute)


def judge_partition(job: AuditJob, rows: Iterator[pa.RecordBatch]) -> list[StagedPart]:
    """Write `audit_pages` and `audit_scores` for `rows`, which are sorted by site and `SITE_SORT_COLUMNS`."""
    page_model, site_model = (_select_items(job.model, is_page_item) for is_page_item in (True, False))
    with job.staging.open_writer("audit_pages") as pages, job.staging.open_writer("audit_scores") as scores:

        def iter_site_rows() -> Iterator[pa.RecordBatch]:
            for batch in drop_superseded_captures(rows):
                if len(listed := batch.filter(batch["readability"].is_valid())):
                    pages.write(_build_page_rows(listed, job.staging.store.location))
                    scores.write(_judge_single_pages(page_model, listed.drop_columns("readability")))
                yield batch.drop_columns("readability")

        for verdicts in _judge_rows(site_model, iter_site_rows()):
            scores.write(verdicts)
    return [*pages.parts, *scores.parts]


class _ListedSiteReader(SplitReader):
    """Reads only the hosts of the job, and a PDF if it is listed."""

    def __init__(self, split: Split, job: AuditJob) -> None:
        super().__init__(split, job.options)
        self._job = job

    def _parse_capture(self, record_type: str, record: WarcRecord) -> Capture | RecordOutcome:
        if (host := get_record_host(record)) not in self._job.hosts:
            return RecordOutcome.OTHER_RECORD
        is_listed = compute_address_key(get_record_url(record)) in self._job.listed_keys
        if is_listed and not self._is_honspark_crawl and is_pdf(parse_payload(record)):
            record.headers.setdefault("honspark-site", host)  # marks it as a page, as the crawler does
        return super()._parse_capture(record_type, record)


def _score_batches(job: AuditJob, reader: SplitReader) -> Iterator[pa.RecordBatch]:
    yield from (_score_batch(job, pages) for pages in reader)
    if reader.failed_requests:
        yield build_failure_rows(reader.failed_requests, _ROW_SCHEMA)


def _score_batch(job: AuditJob, pages: pa.RecordBatch) -> pa.RecordBatch:
    pages = pages.filter(pa.array([get_key_host(site) in job.hosts for site in pages["site"].to_pylist()]))
    if not len(pages):
        return pa.RecordBatch.from_pylist([], _ROW_SCHEMA)
    rows = score_pages(job.model, pages)
    results: list[str | None] = []
    for index, row in enumerate(rows.select(["url", "language", "problem"]).to_pylist()):
        if not row["url"] or compute_address_key(row["url"]) not in job.listed_keys:
            results.append(None)
        elif row["problem"]:
            results.append("{}")
        else:
            blocks = extract_main_content(job.model, pages["body"][index].as_py(), pages["charset"][index].as_py())
            results.append(json.dumps(measure_readability(blocks, row["language"])))
    return rows.append_column("readability", pa.array(results, pa.string()))


def _select_items(model: DetectorModel, is_page_item: bool) -> DetectorModel:
    """Return `model` set to judge only its page items, or only the others, and to verify only their detectors."""

    def select_items(checklist: Checklist) -> tuple[Criterion, ...]:
        return tuple(item for item in checklist.items if item.is_page_item == is_page_item)

    checklists = [
        replace(checklist, items=items) for checklist in model.checklists if (items := select_items(checklist))
    ]
    detectors = {name for item in map_items(checklists).values() for name in item.detectors}
    if "justifiability" in detectors:
        detectors.add("references")  # which back its claims
    verification = {name: weights for name, weights in model.verification.items() if name in detectors}
    return replace(model, checklists=checklists, verification=verification)


def _judge_rows(model: DetectorModel, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the `site_scores` of `rows`, which are consumed even if `model` has no item to judge."""
    if model.checklists:
        yield from (verdicts for verdicts, _ in judge_sites(model, verify_sites(model, rows)))
    for _ in rows:
        pass


def _judge_single_pages(model: DetectorModel, pages: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Judge each of `pages` as a site of one page that was read completely, and yield rows of `audit_scores`."""
    records = pa.RecordBatch.from_pylist([{"coverage": Coverage.COMPLETE.value}] * len(pages), PAGE_ROW_SCHEMA)
    indices = np.repeat(np.arange(len(pages)), 2)
    rows = pa.concat_batches([records, pages]).take(indices + np.tile([0, len(pages)], len(pages)))
    rows = _replace_column(rows, "site", pa.array(indices).cast(pa.string()))
    for verdicts in _judge_rows(model, [rows]):
        page_indices = verdicts["site"].cast(pa.int64())
        verdicts = _replace_column(verdicts, "site", pages["site"].take(page_indices))
        verdicts = _replace_column(
            verdicts, "reason", pc.replace_substring_regex(verdicts["reason"], "^the site ", "the page ")
        )
        yield verdicts.append_column("url", pages["url"].take(page_indices))


def _replace_column(rows: pa.RecordBatch, name: str, values: pa.Array) -> pa.RecordBatch:
    return rows.set_column(rows.schema.get_field_index(name), name, values)


def _build_page_rows(listed: pa.RecordBatch, warehouse: str) -> list[dict[str, object]]:
    return [
        row | json.loads(row["readability"]) | {"warc_path": get_stored_path(row["warc_path"], warehouse)}
        for row in listed.select([*_PAGE_COLUMNS, "readability"]).to_pylist()
    ]
