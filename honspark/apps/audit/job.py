"""The driver of an audit: fetches or locates the pages, runs both stages, and matches the results to the rows."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from honspark import __version__
from honspark.apps.audit.addresses import (
    MIN_TASK_BYTES,
    AddressTraces,
    get_key_host,
    list_archived_pages,
    trace_addresses,
)
from honspark.apps.audit.crawling import ProgressCallback, crawl_pages
from honspark.apps.audit.results import AUDIT_COMMAND, AUDIT_DIRECTORY
from honspark.apps.audit.sheet import AddressSheet, SheetRow, build_sheet
from honspark.apps.audit.stages import AuditJob, judge_partition, score_split
from honspark.checklists import Checklist
from honspark.checklists.records import build_item_rows
from honspark.core.rows import Row
from honspark.core.urls import compute_address_key
from honspark.core.verdicts import Coverage
from honspark.errors import UsageError
from honspark.executors import Engine, open_engine
from honspark.executors.checkpoint import build_input_rows, iter_errors, map_splits, write_errors
from honspark.pipeline.page_stage import get_stored_path
from honspark.pipeline.read import ReadOptions, Split, plan_splits
from honspark.pipeline.score.model import DetectorModel, load_scoring_model
from honspark.pipeline.site_stage import shuffle_by_site
from honspark.pipeline.verify.verifier import attach_verifier
from honspark.settings import Settings
from honspark.warehouse import Run, Warehouse, compute_cache_key

# Other names of a home page, and its language versions.
_HOME_PATH = re.compile(
    r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?(?:/(?:index|default|home)\w*(?:\.\w+)?)?(?:\?.*)?", re.IGNORECASE
)

type _StoredPages = Mapping[str, list[Row]]  # rows of `audit_pages`, by address key


def run_audit(
    sheet: AddressSheet | None,
    checklists: Sequence[Checklist],
    settings: Settings,
    *,
    trusted: bool,
    archives: Sequence[str] = (),
    coverage: Coverage | None = None,
    run_id: str | None = None,
    on_progress: ProgressCallback | None = None,
) -> str:
    """Audit the pages of `sheet` in `archives`, or else live, commit the run and return its id.

    Without `sheet`, every page in `archives` is a row. Only `trusted` addresses may be private.
    """
    model = attach_verifier(load_scoring_model(settings, checklists))  # before the crawl, which a failure would waste
    warehouse = Warehouse(settings.warehouse)
    splits = plan_splits(archives, settings) if archives else []
    with warehouse.begin_run(AUDIT_COMMAND, run_id) as run:
        if sheet and not archives:
            directory = warehouse.get_directory(AUDIT_DIRECTORY) / run.id / "captures"
            pages = [row.page for row in sheet.rows if row.page]
            paths = crawl_pages(pages, directory, settings, trusted, on_progress)
            splits = plan_splits(paths, settings) if paths else []
        with open_engine(settings, sum(split.size for split in splits)) as engine:
            sheet = sheet or build_sheet(list_archived_pages(engine, splits))
            if not sheet.rows:
                raise UsageError("There is no page to audit. Give a sheet of addresses, or archives that hold pages.")
            directory_sites = {row.page.site for row in sheet.rows if row.page and "/" in row.page.site}
            _stage_audit(run, engine, model, sheet, splits, ReadOptions(coverage, tuple(sorted(directory_sites))))
        run.write_rows("checklist_items", build_item_rows(checklists))
        run.model_version = model.version
        run.commit()
    return run.id


def _stage_audit(
    run: Run, engine: Engine, model: DetectorModel, sheet: AddressSheet, splits: Sequence[Split], options: ReadOptions
) -> None:
    urls = {row.page.url for row in sheet.rows if row.page}
    traces, splits = trace_addresses(engine, splits, urls)
    keys = frozenset(compute_address_key(hop) for url in urls for hop in traces.list_hops(url))
    cache_key = compute_cache_key(sorted(keys), options)
    job = AuditJob(run.staging, model, keys, frozenset(map(get_key_host, keys)), options, cache_key)
    checkpoints = map_splits(engine, score_split, splits, job, "Scoring pages", min_task_bytes=MIN_TASK_BYTES)
    partitions = shuffle_by_site(engine, checkpoints, job, judge_partition, "Judging pages")
    run.add_parts(part for parts in partitions for part in parts)
    run.add_parts(write_errors(engine, run.staging, checkpoints))
    sources = (get_stored_path(split.path, run.warehouse.location) for split in splits)
    run.write_rows("inputs", build_input_rows(sources, checkpoints, "page"))
    for checkpoint in checkpoints:
        run.counts.update(Counter(checkpoint.counts))
    for source, reason in iter_errors(run.staging, checkpoints):
        if (key := compute_address_key(source)) in keys:
            traces.failures[key] = reason
    stages = ", with its verifier" if model.verification else ", first stage only"
    summary = {
        "software": f"honspark {__version__} (model {model.version}{stages})",
        "syllable_counter": f"syllapy {version('syllapy')}",
        "input_columns": sheet.columns,
        "row_count": len(sheet.rows),
        "unread_count": _write_sheet_rows(run, sheet, traces),
    }
    run.write_rows("audits", [summary])


def _write_sheet_rows(run: Run, sheet: AddressSheet, traces: AddressTraces) -> int:
    """Write `audit_rows`, and return the number of rows whose page was not read."""
    pages = defaultdict(list)
    for page in run.query(
        "SELECT site, url, problem, unread_reason FROM staged_audit_pages ORDER BY fetched_at DESC, url, site"
    ).to_pylist():
        pages[compute_address_key(page["url"])].append(page)
    errors = []

    def iter_rows() -> Iterator[dict[str, object]]:
        for number, row in enumerate(sheet.rows, 1):
            match = _match_page(row, pages, traces)
            if "reason" in match:
                errors.append({"source": row.address or f"row {number}", "reason": match["reason"]})
            cells = json.dumps({name: row.cells.get(name, "") for name in sheet.columns}, ensure_ascii=False)
            yield {"input_row": number, "address": row.address, "cells": cells} | match

    run.write_rows("audit_rows", iter_rows())
    run.write_rows("errors", errors)
    return len(errors)


def _match_page(row: SheetRow, pages: _StoredPages, traces: AddressTraces) -> dict[str, str]:
    """Return the `site` and `page_url` of the stored page that `row` names, or else the `reason` why it has none."""
    if not row.page:
        return {"reason": "it is not a web address" if row.address else "the row has no address"}
    if reason := traces.get_stated_failure(row.page.url):
        return {"reason": reason}
    requested_key, hops = compute_address_key(row.page.url), traces.list_hops(row.page.url)
    for url in hops:
        if not (candidates := pages.get(key := compute_address_key(url))):
            continue
        host = get_key_host(key)
        # Another site may have stored the page too, as its external policy.
        page = max(candidates, key=lambda page: (get_key_host(page["site"]) == host, page["url"] == url))
        if page["problem"]:
            return {"reason": page["unread_reason"] or "the site says that there is no such page"}
        if key == host == get_key_host(requested_key) and not _HOME_PATH.fullmatch(requested_key.removeprefix(host)):
            return {"reason": "it redirects to the site's home page, so the page is probably gone"}
        return {"site": page["site"], "page_url": page["url"]}
    cause = traces.failures.get(compute_address_key(hops[-1]), "the archives hold no HTML or PDF page at this address")
    return {"reason": cause}
