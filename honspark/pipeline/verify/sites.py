"""Replace the scores and quotes of page rows with verified ones, for the few candidates that can decide a site."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.pipeline.score.evidence import HEALTH_PAGE_THRESHOLD, EvidenceCandidate, parse_candidates
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.pages import NEAR_MISS_SCORE, SCORE_DECIMALS
from honspark.pipeline.verify.candidate_scores import attach_sources
from honspark.pipeline.verify.proofs import decide_criterion

_MAX_GROUP_ROW_COUNT = 500  # a larger site is verified in groups of this many pages, which bounds memory
_MIN_HEALTH = 0.2  # the mean of a site's pages
_MAX_SMALL_SAMPLE_SIZE, _MIN_SMALL_SAMPLE_HEALTH = 3, 0.75  # a newspaper has some pages on health too
_SCORE_STEP = 10**-SCORE_DECIMALS

type _Row = dict


def verify_sites(model: DetectorModel, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield `rows`, which are `PAGE_ROW_SCHEMA` sorted by site, with each site's best candidates verified.

    A page whose candidate was not verified keeps its score, capped below the site's best verified one, so that only a
    verified quote can prove a criterion. The result does not depend on how the rows are batched.
    """
    if not model.verified_criteria:
        yield from rows
        return
    pending = None
    for batch in filter(len, rows):
        pending = batch if pending is None else pa.concat_batches([pending, batch])
        starts = _find_group_starts(pending)
        if len(starts) > 1:
            yield _verify_groups(model, pending[: starts[-1]], starts[:-1])
        pending = pending[starts[-1] :]
    if pending is not None:
        yield _verify_groups(model, pending, [0])


def verify_pages(model: DetectorModel, rows: pa.RecordBatch) -> pa.RecordBatch:
    """Return `rows` of `PAGE_ROW_SCHEMA`, in any order, with each page verified on its own whatever its topic."""
    pages = rows.to_pylist()
    for page in pages:
        _verify_group(model, [page])
    return pa.RecordBatch.from_pylist(pages, rows.schema)


def _find_group_starts(rows: pa.RecordBatch) -> list[int]:
    changes = np.flatnonzero(pc.not_equal(rows["site"][1:], rows["site"][:-1]).to_numpy(zero_copy_only=False)) + 1
    bounds = pairwise([0, *changes.tolist(), len(rows)])
    return [start for site_start, end in bounds for start in range(site_start, end, _MAX_GROUP_ROW_COUNT)]


def _select_groups(rows: pa.RecordBatch, starts: list[int]) -> np.ndarray:
    """Return a mask of the groups that honspark crawled by request, are about health, or have only short pages."""

    def get_column(name: str) -> np.ndarray:
        return rows[name].fill_null(pa.scalar(0).cast(rows[name].type)).to_numpy(zero_copy_only=False)

    def sum_groups(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.astype(float), starts)

    is_coverage_record = rows["url"].is_null().to_numpy(zero_copy_only=False)
    is_long = ~is_coverage_record & ~get_column("is_short")
    health = get_column("health")
    has_topic = is_long & ((get_column("is_policy") == 0) | (health >= HEALTH_PAGE_THRESHOLD))
    mean_health = sum_groups(health * has_topic) / np.maximum(sum_groups(has_topic), 1)
    min_health = np.where(np.diff([*starts, len(rows)]) > _MAX_SMALL_SAMPLE_SIZE, _MIN_HEALTH, _MIN_SMALL_SAMPLE_HEALTH)
    return (sum_groups(is_coverage_record) > 0) | (sum_groups(is_long) == 0) | (mean_health >= min_health)


def _verify_groups(model: DetectorModel, rows: pa.RecordBatch, starts: list[int]) -> pa.RecordBatch:
    is_selected = _select_groups(rows, starts)
    if not is_selected.any():
        return rows
    sizes = np.diff([*starts, len(rows)])
    mask = np.repeat(is_selected, sizes)
    names = [name for criterion in model.verified_criteria for name in (criterion, f"{criterion}_quote")]
    pages = rows.select([*names, "candidates"]).filter(mask).to_pylist()
    for start, end in pairwise([0, *np.cumsum(sizes[is_selected]).tolist()]):
        _verify_group(model, pages[start:end])
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    for name in names:
        values = pa.array([page[name] for page in pages], columns[name].type)
        columns[name] = pc.replace_with_mask(columns[name], pa.array(mask), values)
    return pa.record_batch(list(columns.values()), schema=rows.schema)


def _verify_group(model: DetectorModel, pages: Sequence[_Row]) -> None:
    """Update the score and the quote of each verified criterion in `pages`."""
    candidates: dict[str, list[tuple[int, EvidenceCandidate]]] = defaultdict(list)
    for index, page in enumerate(pages):
        for candidate in _list_candidates(model, page):
            candidates[candidate.criterion].append((index, candidate))
    for criterion in candidates.keys() & model.verified_criteria:
        page_indices, criterion_candidates = zip(*candidates[criterion], strict=True)
        scores, proof_index, proof = decide_criterion(model, criterion_candidates)
        top_score = max(scores.values())
        ceiling = round(max(top_score - _SCORE_STEP, 0), SCORE_DECIMALS)
        best: dict[int, tuple[float, str]] = {}
        for index, candidate in candidates[criterion]:
            score = min(scores.get(candidate.quote, candidate.score), ceiling)
            if index not in best or score > best[index][0]:
                best[index] = score, candidate.quote
        best[page_indices[proof_index]] = top_score, proof
        for index, page in enumerate(pages):
            if page[criterion] is not None:
                score, quote = best.get(index, (min(page[criterion], ceiling), None))
                page[criterion], page[f"{criterion}_quote"] = score, quote if score >= NEAR_MISS_SCORE else None


def _list_candidates(model: DetectorModel, page: _Row) -> list[EvidenceCandidate]:
    """Return the stored candidates of `page`. An off-topic page has none, so its quotes stand in, without context."""
    if page["candidates"] is not None:
        return attach_sources(model, parse_candidates(page["candidates"]))
    quotes = {criterion: page[f"{criterion}_quote"] for criterion in model.verified_criteria}
    return [EvidenceCandidate(criterion, page[criterion], quote) for criterion, quote in quotes.items() if quote]
