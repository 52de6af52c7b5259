"""What has changed in the warehouse since the index was built, so that hits show current verdicts and current pages."""

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import pyarrow as pa
from tantivy import Occur, Query, Schema

from honspark.apps.search.analysis import hash_url
from honspark.apps.search.layout import Manifest, open_page_columns
from honspark.warehouse import Warehouse, commits, journal

logger = logging.getLogger(__name__)

_MIN_RECHECK_SECONDS = 2.0
_RECHECK_COST_FACTOR = 30  # the interval between two checks, as a multiple of the duration of one

# `key` changes with anything that the index holds about a page. A policy page that two sites share goes to its host.
# All but one of a site's copies of a page, by bytes or by variants of one URL, get the problem `duplicate`.
PAGES_QUERY = """
WITH met AS (
    SELECT site, list_sort(list(criterion)) AS met FROM current_verdicts WHERE verdict = 'met' GROUP BY site
), pages AS (
    SELECT p.url, p.site, p.title, p.language, coalesce(p.updated_date, p.content_date) AS date, p.payload_digest,
        s.trust, s.missing, s.unknown, met.met, p.problem, p.warc_path, p.warc_offset, p.warc_length
    FROM current_pages p JOIN current_sites s USING (site) LEFT JOIN met USING (site)
    QUALIFY row_number() OVER (
        PARTITION BY p.url ORDER BY contains(lower(p.url), p.site) DESC, p.fetched_at DESC, length(p.site) DESC, p.site
    ) = 1
), distinct_pages AS (
    SELECT * REPLACE (coalesce(problem, CASE WHEN 1 < greatest(
        row_number() OVER (
            PARTITION BY site, problem, coalesce(payload_digest, url) ORDER BY url LIKE 'http:%', length(url), url
        ),
        row_number() OVER (
            PARTITION BY site, problem, regexp_replace(url, '^https?://(www[.])?|/(index[.](html?|php))?$', '', 'g')
            ORDER BY url LIKE 'http:%', length(url), url
        )
    ) THEN 'duplicate' END) AS problem)
    FROM pages
)
SELECT *, md5(CAST(
    (url, site, title, language, date, payload_digest, trust, list_sort(missing), list_sort(unknown), met) AS VARCHAR
)) AS key
FROM distinct_pages ORDER BY warc_path, warc_offset, url
"""


class SiteVerdicts(NamedTuple):
    trust: int | None
    missing: list[str]
    unknown: list[str]
    met: list[str]


@dataclass(frozen=True)
class IndexChanges:
    """The differences between an index and its warehouse, by page id."""

    schema: Schema
    verdicts: dict[int, SiteVerdicts] = field(default_factory=dict)
    removed_ids: list[int] = field(default_factory=list)
    unindexed_count: int = 0

    @cached_property
    def existence_conditions(self) -> list[Query]:
        """The conditions that exclude the removed pages."""
        return [exclude_pages(self.schema, Query.all_query(), self.removed_ids)] if self.removed_ids else []

    def correct_condition(self, condition: Query, is_accepted: Callable[[SiteVerdicts], bool]) -> Query:
        """Return `condition`, a query on the indexed verdicts, with `is_accepted` deciding for the changed pages."""
        if not self.verdicts:
            return condition
        accepted_ids = [page_id for page_id, verdicts in self.verdicts.items() if is_accepted(verdicts)]
        unchanged = exclude_pages(self.schema, condition, list(self.verdicts))
        accepted = Query.term_set_query(self.schema, "id", accepted_ids)
        return Query.boolean_query([(Occur.Should, unchanged), (Occur.Should, accepted)])


def exclude_pages(schema: Schema, query: Query, ids: list[int]) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, Query.term_set_query(schema, "id", ids))])


def compute_warehouse_digest(warehouse: Warehouse) -> str:
    """Return a hash that changes with each committed run and each review. It needs no DuckDB."""
    digest = hashlib.sha256(repr(sorted(journal.list_current_files(warehouse.store, "reviews"))).encode())
    for commit in sorted(commits.read_commits(warehouse.store), key=lambda commit: commit.run_id):
        digest.update(commit.run_id.encode() + commit.content)
    return digest.hexdigest()[:16]


class ChangeTracker:
    """Compares one generation with the warehouse, again whenever the warehouse has changed. It is thread-safe."""

    def __init__(self, warehouse: Warehouse, generation: Path, manifest: Manifest, schema: Schema) -> None:
        self._warehouse, self._schema = warehouse, schema
        self._read_indexed_pages = open_page_columns(generation, ["id", "key", "site", "address"])
        self._changes, self._digest = IndexChanges(schema), manifest.warehouse_digest
        self._listing: object = None
        self._next_check_time = 0.0
        self._lock = Lock()

    def get_changes(self) -> IndexChanges:
        with self._lock:
            # A directory listing shows new runs and reviews at once. A replaced run shows only in the costlier digest.
            store, started = self._warehouse.store, time.monotonic()
            listing = store.is_local and (commits.list_run_ids(store, "runs"), store.list_files("reviews"))
            if listing != self._listing or started >= self._next_check_time:
                digest = compute_warehouse_digest(self._warehouse)
                interval = max(_MIN_RECHECK_SECONDS, _RECHECK_COST_FACTOR * (time.monotonic() - started))
                if digest != self._digest and self._warehouse.exists():
                    self._changes = self._compare_pages()
                self._digest, self._listing, self._next_check_time = digest, listing, time.monotonic() + interval
            return self._changes

    def _compare_pages(self) -> IndexChanges:
        import pyarrow.compute as pc  # slow to import

        indexed, current = self._read_indexed_pages(), self._warehouse.query(PAGES_QUERY)
        # The sites that the warehouse does not know stay as indexed, since the index may be another warehouse's.
        is_known = pc.is_in(indexed["site"], current["site"].cast(pa.string()))
        current = current.filter(current["problem"].is_null())
        keys = current["key"].cast(pa.string())
        outdated = indexed.filter(pc.and_not(is_known, pc.is_in(indexed["key"], keys)))
        changed = current.filter(pc.invert(pc.is_in(keys, indexed["key"])))
        verdicts_by_address = {
            hash_url(row["url"]): SiteVerdicts(row["trust"], row["missing"], row["unknown"], row["met"] or [])
            for row in changed.select(["url", *SiteVerdicts._fields]).to_pylist()
        }
        addresses = dict(zip(outdated["id"].to_pylist(), outdated["address"].to_pylist(), strict=True))
        verdicts = {key: verdicts_by_address[url] for key, url in addresses.items() if url in verdicts_by_address}
        removed_ids = [page_id for page_id in addresses if page_id not in verdicts]
        logger.debug("Since the index was built, %d pages changed and %d were removed", len(verdicts), len(removed_ids))
        return IndexChanges(self._schema, verdicts, removed_ids, len(verdicts_by_address.keys() - addresses.values()))
