"""The labels and the predicted verdicts of an evaluation, from a warehouse or from archives."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched
from typing import TYPE_CHECKING, Any, TypedDict, cast

import pyarrow as pa

from honspark.core.schemas import CAPTURE_SCHEMA, PAGE_SCHEMA
from honspark.errors import UsageError
from honspark.ml.datasets.labels import SiteLabel
from honspark.pipeline.verify.sites import verify_sites
from honspark.warehouse import Warehouse

if TYPE_CHECKING:
    from honspark.pipeline.score.model import DetectorModel

_PAGE_BATCH_SIZE = 64


class PredictedVerdict(TypedDict):
    site: str
    criterion: str
    verdict: str
    evidence_url: str | None
    language: str | None


def read_review_labels(warehouse: Warehouse, run_id: str | None = None) -> list[SiteLabel]:
    """Return the reviewers' decisions as labels, without those that lapsed because the site changed."""
    rows = warehouse.rows(
        f"""SELECT site, criterion, verdict, coalesce(evidence_url, '') AS url
        FROM standing_reviews JOIN {_build_observations_source(run_id)} USING (site, run_id)
        ORDER BY site, criterion""",
        _build_run_parameters(warehouse, run_id),
    )
    return [SiteLabel(**row) for row in rows]


def read_stored_verdicts(
    warehouse: Warehouse, sites: Collection[str], run_id: str | None = None
) -> list[PredictedVerdict]:
    """Return the model's stored verdicts on `sites`, without reviews: those of `run_id`, or else the current ones."""
    rows = warehouse.rows(
        f"""SELECT site, criterion, verdict, evidence_url, o.language
        FROM site_scores JOIN {_build_observations_source(run_id)} o USING (site, run_id)
        WHERE site IN (SELECT unnest($sites))""",
        {"sites": list(sites)} | _build_run_parameters(warehouse, run_id),
    )
    return cast("list[PredictedVerdict]", rows)


def rescore_stored_pages(
    warehouse: Warehouse, model: DetectorModel, sites: Collection[str], run_id: str | None = None
) -> list[PredictedVerdict]:
    """Return the verdicts of `model` on the stored pages of `sites`: those of `run_id`, or else the current ones."""
    from honspark.pipeline.judge.verdicts import judge_sites
    from honspark.pipeline.score.pages import score_pages

    captures = warehouse.rows(
        f"""SELECT site, p.* EXCLUDE (site), o.coverage, o.coverage_reason
        FROM {_build_observations_source(run_id)} o LEFT JOIN page_scores p USING (site, run_id)
        WHERE site IN (SELECT unnest($sites)) ORDER BY site, url""",
        {"sites": list(sites)} | _build_run_parameters(warehouse, run_id),
    )
    page_rows = verify_sites(model, (score_pages(model, batch) for batch in _iter_stored_pages(warehouse, captures)))
    return [row for verdicts, judged in judge_sites(model, page_rows) for row in _add_site_language(verdicts, judged)]


def compute_archive_verdicts(
    archives: Sequence[str], model: DetectorModel, sites: Collection[str]
) -> tuple[list[PredictedVerdict], list[dict[str, str]]]:
    """Return the verdicts of `model` on `sites` in `archives`, and the rows of `errors` from reading those."""
    from honspark.pipeline.job import score_in_memory

    tables = score_in_memory(archives, model, sites=sites)
    return _add_site_language(tables["site_scores"], tables["sites"]), tables["errors"].to_pylist()


def _build_observations_source(run_id: str | None) -> str:
    return "current_observations" if run_id is None else "(FROM sites WHERE run_id = $run)"


def _build_run_parameters(warehouse: Warehouse, run_id: str | None) -> dict[str, str]:
    if run_id is None:
        return {}
    if run_id not in (run_ids := [run["run_id"] for run in warehouse.list_runs()]):
        raise UsageError(f"{warehouse.location} has no run {run_id!r}. Its latest are: {', '.join(run_ids[-5:])}.")
    return {"run": run_id}


def _iter_stored_pages(warehouse: Warehouse, captures: Sequence[Mapping[str, Any]]) -> Iterator[pa.RecordBatch]:
    from honspark.pipeline.read import read_page

    for batch in batched(captures, _PAGE_BATCH_SIZE, strict=False):
        rows = []
        for capture in batch:
            row = {name: capture[name] for name in CAPTURE_SCHEMA.names}
            if row["url"]:  # a row without a URL is a coverage record
                page = read_page(warehouse.resolve(row["warc_path"]), row["warc_offset"], row["warc_length"])
                row |= {"body": page.body, "charset": page.charset}
            rows.append(row)
        yield pa.RecordBatch.from_pylist(rows, PAGE_SCHEMA)


def _add_site_language(
    site_scores: pa.Table | pa.RecordBatch, sites: pa.Table | pa.RecordBatch
) -> list[PredictedVerdict]:
    languages = dict(zip(sites["site"].to_pylist(), sites["language"].to_pylist(), strict=True))
    verdicts = site_scores.select(["site", "criterion", "verdict", "evidence_url"]).to_pylist()
    return [row | {"language": languages[row["site"]]} for row in verdicts]
