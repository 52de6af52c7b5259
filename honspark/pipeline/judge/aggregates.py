"""Aggregate a stream of page rows by site, in memory that does not grow with the size of a site."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.checklists import CLASSIFIER_PREFIX, DETECTORS, HEADS
from honspark.core.verdicts import Coverage
from honspark.languages import LANGUAGES
from honspark.pipeline.extract.availability import Availability
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.extract.policy_links import PolicyKind
from honspark.pipeline.failed_requests import find_failure_rows, find_page_rows
from honspark.pipeline.score.evidence import HEALTH_PAGE_THRESHOLD

MAX_KEPT_PASSAGES = 4  # per site and detector: the evidence and its runners-up
PAGE_PROBLEMS = tuple(dict.fromkeys(kind.problem for kind in Availability if kind.problem))

# How the totals of two parts of a site combine. The rest add up.
_REDUCERS: dict[str, np.ufunc] = {
    **dict.fromkeys([*HEADS, "updated_date", "fetched_at"], np.maximum),
    **dict.fromkeys(
        ["is_policy", "links_policy", "unread_kinds", "supported_kinds", "unsupported_kinds"], np.bitwise_or
    ),
}
_HEALTH_SCALE = 10_000  # health scores are added as integers, whose sum does not depend on their order


def convert_to_numpy(column: pa.ChunkedArray | pa.Array, missing: int = 0) -> np.ndarray:
    if column.null_count:
        column = pc.fill_null(column, pa.scalar(missing).cast(column.type))
    return column.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class SiteAggregates:
    """Page rows sorted by site, each with the totals that it stands for."""

    rows: pa.Table
    totals: Mapping[str, np.ndarray]
    starts: Ints  # each site's first row
    site: Ints  # each row's site, counted from 0

    @classmethod
    def from_rows(cls, rows: pa.Table, totals: Mapping[str, np.ndarray]) -> Self:
        is_start = np.append(True, convert_to_numpy(pc.not_equal(rows["site"][1:], rows["site"][:-1])))
        return cls(rows.combine_chunks(), totals, np.flatnonzero(is_start), np.cumsum(is_start) - 1)

    def get_total(self, name: str) -> np.ndarray:
        reducer = np.maximum if name.startswith(CLASSIFIER_PREFIX) else _REDUCERS.get(name, np.add)
        return reducer.reduceat(self.totals[name], self.starts)

    def count_languages(self) -> np.ndarray:
        """Return the number of valid pages in the model's languages, with shape (sites, LANGUAGES)."""
        return np.stack([self.get_total(f"language:{language}") for language in LANGUAGES], axis=1)

    def is_unsupported_language(self) -> np.ndarray:
        return self.get_total("unsupported") > self.count_languages().sum(axis=1)

    def rank_passages(self, detector: str) -> tuple[Ints, Ints]:
        """Return the rows with each site's best distinct quotes for `detector`, best first, and the rank of each."""
        quotes = self.rows[f"{detector}_quote"].combine_chunks()
        indices = np.flatnonzero(convert_to_numpy(quotes.is_valid()))
        indices = indices[np.lexsort((-convert_to_numpy(self.rows[detector])[indices], self.site[indices]))]
        quote_ids = convert_to_numpy(quotes.dictionary_encode().indices).astype(np.int64)
        keys = quote_ids[indices] * len(self.starts) + self.site[indices]
        indices = indices[np.sort(np.unique(keys, return_index=True)[1])]
        rank = np.arange(len(indices)) - np.searchsorted(self.site[indices], self.site[indices])
        return indices[rank < MAX_KEPT_PASSAGES], rank[rank < MAX_KEPT_PASSAGES]

    def find_coverage_rows(self) -> Ints:
        """Return the row that gives each site's coverage: its latest coverage record, or else the best page's."""
        order = convert_to_numpy(pc.index_in(self.rows["coverage"], pa.array(list(Coverage))), len(Coverage))
        is_record = convert_to_numpy(self.rows["url"].is_null())
        return self._find_argmax_per_site(np.where(is_record, np.arange(len(order)), -1 - order))

    def find_unsupported_language_rows(self) -> Ints:
        """Return one row of each site, in a language that the model does not know if the site has such a page."""
        return self._find_argmax_per_site(np.minimum(self.totals["unsupported"], 1))

    def find_unread_rows(self, kind: int) -> Ints:
        """Return one row of each site: an unread page of the `PolicyKind` `kind`, or of no kind if that is 0."""
        kinds = _get_unread_kinds(self.rows)
        is_match = kinds & kind > 0 if kind else kinds == 0
        return self._find_argmax_per_site((is_match & convert_to_numpy(self.rows["unread_reason"].is_valid())) * 1)

    def _find_argmax_per_site(self, values: np.ndarray) -> Ints:
        return np.lexsort((-values, self.site))[self.starts]

    def slice_rows(self, start: int, end: int) -> Self:
        return self.from_rows(self.rows[start:end], {name: values[start:end] for name, values in self.totals.items()})

    def compact_rows(self) -> tuple[pa.Table, dict[str, np.ndarray]]:
        """Return the rows of a single site that can still affect its result, with each total moved to one row."""
        passage_rows = [self.rank_passages(name)[0] for name in (*DETECTORS, *_list_classifiers(self.totals))]
        language_row = self.find_unsupported_language_rows()
        unread_rows = [self.find_unread_rows(int(kind)) for kind in (0, *PolicyKind)]
        indices = np.unique(np.concatenate([self.find_coverage_rows(), language_row, *unread_rows, *passage_rows]))
        totals = {name: np.pad(self.get_total(name), (0, len(indices) - 1)) for name in self.totals}
        totals["unsupported"] = self.get_total("unsupported") * (indices == language_row)
        return self.rows.take(indices), totals


def aggregate_sites(
    batches: Iterable[pa.RecordBatch], thresholds: Mapping[str, float], languages: Sequence[str]
) -> Iterator[SiteAggregates]:
    """Yield aggregates of complete sites. A batch's last site may continue in the next, so it is carried over."""
    carried = None
    for batch in filter(len, batches):
        rows = pa.Table.from_batches([batch])
        totals = _compute_page_totals(rows, thresholds, languages)
        if carried:
            rows = pa.concat_tables([carried[0], rows])
            totals = {name: np.concatenate([carried[1][name], values]) for name, values in totals.items()}
        sites = SiteAggregates.from_rows(rows, totals)
        if last := int(sites.starts[-1]):
            yield sites.slice_rows(0, last)
        carried = sites.slice_rows(last, len(rows)).compact_rows()
    if carried:
        yield SiteAggregates.from_rows(*carried)


def compute_site_health(sites: SiteAggregates) -> np.ndarray:
    """Return the probability that one of up to three random pages is about health: even a health site has others.

    Policy pages say little of a site's subject, so they are drawn a tenth as often.
    """
    mean = sites.get_total("health") / _HEALTH_SCALE / np.maximum(sites.get_total("health_weight"), 1)
    return 1 - (1 - mean) ** np.clip(np.sqrt(sites.get_total("valid")), 1, 3)


def _list_classifiers(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith(CLASSIFIER_PREFIX)]


def _is_partly_read(rows: pa.Table) -> np.ndarray:
    return convert_to_numpy(pc.equal(rows["unread_reason"], Availability.PARTLY_SCRIPT_FILLED.reason))


def _get_unread_kinds(rows: pa.Table) -> np.ndarray:
    """Return the `PolicyKind` bits that each row leaves unread. A missing footer may hold what a legal page does."""
    kinds = convert_to_numpy(rows["is_policy"]) * convert_to_numpy(rows["unread_reason"].is_valid())
    return kinds | _is_partly_read(rows) * PolicyKind.LEGAL.value


def _compute_page_totals(
    rows: pa.Table, thresholds: Mapping[str, float], languages: Sequence[str]
) -> dict[str, np.ndarray]:
    is_page = convert_to_numpy(find_page_rows(rows))
    is_valid = is_page & convert_to_numpy(rows["problem"].is_null())
    totals = {
        name: convert_to_numpy(rows[name]) * is_valid
        for name in (*HEADS, *_list_classifiers(thresholds), "is_policy", "links_policy")
    }
    totals["updated_date"] = convert_to_numpy(rows["updated_date"].cast(pa.int32())) * is_valid
    totals["fetched_at"] = convert_to_numpy(rows["fetched_at"].cast(pa.int64()))
    health, is_policy = convert_to_numpy(rows["health"]), totals["is_policy"] > 0
    is_health = is_valid & (health >= HEALTH_PAGE_THRESHOLD) & ~is_policy
    totals["health_weight"] = is_valid * np.where(is_policy, 1, 10)
    totals["health"] = np.rint(health * _HEALTH_SCALE).astype(np.int64) * totals["health_weight"]
    is_unsupported = is_valid & ~convert_to_numpy(pc.is_in(rows["language"], pa.array([*languages, None])))
    kinds, is_unread = convert_to_numpy(rows["is_policy"]), convert_to_numpy(rows["unread_reason"].is_valid())
    totals["unread_kinds"], totals["unsupported_kinds"] = _get_unread_kinds(rows), kinds * is_unsupported
    totals["supported_kinds"] = kinds * (is_valid & ~is_unsupported)
    masks = {
        "fully_read": is_valid & (~is_unread | _is_partly_read(rows)),
        "read_articles": is_valid & ~is_unread & (kinds == 0),
        "unread_articles": is_unread & (totals["unread_kinds"] == 0),
        "pages": is_page,
        "records": ~convert_to_numpy(find_failure_rows(rows)),
        "valid": is_valid,
        "untruncated": is_valid & ~convert_to_numpy(rows["truncated"]),
        "unsupported": is_unsupported,
        "health_pages": is_health,
        "dated": is_health & (totals["date"] >= thresholds["date"]),
        "referenced": is_health & (totals["references"] >= thresholds["references"]),
        **{
            f"language:{language}": is_valid
            & convert_to_numpy(pc.equal(rows["language"], language))
            & (language in languages)
            for language in LANGUAGES
        },
        **{problem: is_page & convert_to_numpy(pc.equal(rows["problem"], problem)) for problem in PAGE_PROBLEMS},
    }
    return totals | {name: mask.astype(np.int64) for name, mask in masks.items()}
