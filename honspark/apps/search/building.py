"""Builds the index from the warehouse, or updates it incrementally."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from honspark.apps.search import layout, writing
from honspark.apps.search.analysis import get_stemming_language
from honspark.apps.search.current_state import PAGES_QUERY, compute_warehouse_digest
from honspark.apps.search.embedder import load_embedder, locate_embedder
from honspark.apps.search.index import SearchIndex
from honspark.apps.search.layout import Manifest
from honspark.apps.search.pagerank import compute_pagerank, normalize_ranks
from honspark.apps.search.reading import IndexingJob, run_indexing_task
from honspark.apps.search.results import IndexSummary
from honspark.errors import HonsparkError
from honspark.executors import Engine, InlineEngine, group_by_size, open_engine
from honspark.settings import Settings
from honspark.storage.locks import try_lock
from honspark.vocabulary import Vocabulary, load_vocabulary
from honspark.vocabulary.loading import LEXICON_PATHS
from honspark.warehouse import Warehouse

logger = logging.getLogger(__name__)

_TASK_BYTES = 16 << 20
_MIN_PAGE_BYTES = 8 << 10  # a page has a cost however small it is
_RELATIVE_COST = 2  # of indexing a page, compared with scoring it
_MAX_LINKS_INLINE = 50_000_000  # below this, a round of PageRank takes less time than Spark needs to schedule it
_REFIT_SHARE = 0.2


def update_index(settings: Settings, vocabularies: Sequence[str | Path], rebuild: bool) -> IndexSummary:
    """Publish a generation with the current pages of the warehouse. Unless `rebuild`, reuse unchanged pages."""
    warehouse, directory = Warehouse(settings.warehouse).require_existing(), layout.get_index_directory(settings)
    directory.mkdir(parents=True, exist_ok=True)
    with try_lock(directory / ".lock") as is_acquired:
        if not is_acquired:
            raise HonsparkError(f"Another `honspark index` is writing {directory}. Wait until it has finished.")
        old = None if rebuild else layout.read_manifest(directory)
        own_vocabulary = bool(vocabularies or (old and old.own_vocabulary))
        embedder = locate_embedder(settings.embedder) if settings.embedder else old.embedder if old else None
        if embedder:
            load_embedder(embedder)  # fail before any page is read
        vocabulary, previous = _find_reusable_generation(settings, old, vocabularies, embedder)
        digest = compute_warehouse_digest(warehouse)  # before the query, so that a concurrent commit is not missed
        pages = warehouse.query(PAGES_QUERY)
        left_out = dict(Counter(pages["problem"].drop_null().to_pylist()))
        pages = pages.filter(pages["problem"].is_null())

        indexed_keys = writing.read_keys(previous)
        codes = map(get_stemming_language, pages["language"].to_pylist())
        keys = writing.join_keys(pages["key"], pa.array(codes, pa.string()))
        keep_mask = pc.is_in(indexed_keys, keys).to_numpy()
        new_pages = pages.filter(pc.invert(pc.is_in(keys, indexed_keys)))
        removed = int((~keep_mask).sum())
        logger.debug("Indexing %d new pages, and removing %d", len(new_pages), removed)
        if old and previous and not removed and not len(new_pages):
            if old.warehouse_digest != digest:
                layout.publish_generation(directory, replace(old, warehouse_digest=digest))
            return IndexSummary(directory, old.pages, 0, 0, old.links, left_out, [])

        first_id, changed, links = (old.next_id, old.changed_since_fit, old.links) if old and previous else (0, 0, 0)
        changed += removed + len(new_pages)
        refit = not previous or changed > _REFIT_SHARE * len(pages)
        sizes = np.maximum(new_pages["warc_length"].to_numpy(), _MIN_PAGE_BYTES)
        cost_bytes = None if links > _MAX_LINKS_INLINE else _RELATIVE_COST * int(sizes.sum())
        with layout.create_generation(directory) as generation, open_engine(settings, cost_bytes) as engine:
            (scratch := generation / "scratch").mkdir()
            tasks = list(_iter_tasks(warehouse, new_pages, first_id, sizes))
            results = engine.map(run_indexing_task, tasks, IndexingJob(scratch, vocabulary, embedder), "Reading pages")
            errors = [error for _, skipped in results for error in skipped]
            if errors and len(errors) == len(pages):
                raise HonsparkError(f"No page can be read ({errors[0].reason}). Put the archives back, or score again.")
            languages, link_count = writing.write_pages(generation, previous, keep_mask, [file for file, _ in results])
            writing.write_vectors(generation, None if refit else previous, keep_mask)
            ranks, links = compute_pagerank(
                _select_ranking_engine(engine, settings, link_count), generation / layout.PAGES_FILE, scratch
            )
            layout.save_arrays(generation, prominence=normalize_ranks(ranks))
            layout.save_vocabulary(generation, vocabulary)
            shutil.rmtree(scratch)
            next_id, changed = first_id + len(new_pages), 0 if refit else changed
            manifest = Manifest(
                generation.name, languages, links, next_id, changed, own_vocabulary, embedder, warehouse_digest=digest
            )
            layout.publish_generation(directory, manifest)
    return IndexSummary(directory, manifest.pages, len(new_pages) - len(errors), removed, links, left_out, errors)


def update_existing_index(settings: Settings) -> IndexSummary | None:
    """Update the index with its own vocabulary. Return None if `honspark index` has never built one."""
    is_local = "://" not in (settings.index or settings.warehouse)
    if not is_local or not layout.read_manifest(layout.get_index_directory(settings)):
        return None
    summary = update_index(settings, (), rebuild=False)
    for source, reason in summary.errors:
        logger.warning("Could not index %s in %s.", source, reason.rstrip("."))
    return summary


def _find_reusable_generation(
    settings: Settings, old: Manifest | None, vocabularies: Sequence[str | Path], embedder: str | None
) -> tuple[Vocabulary, Path | None]:
    """Return the vocabulary to use, and the previous generation if it has the same vocabulary and embedder."""
    vocabulary = load_vocabulary([*vocabularies, *LEXICON_PATHS] if vocabularies else ())
    if old is None:
        return vocabulary, None
    previous = layout.get_index_directory(settings) / old.generation
    saved = SearchIndex.open(settings).vocabulary  # a damaged index must not be reported as up to date
    if old.own_vocabulary and not vocabularies:
        vocabulary = saved
    return vocabulary, previous if saved.concepts == vocabulary.concepts and embedder == old.embedder else None


def _iter_tasks(warehouse: Warehouse, pages: pa.Table, first_id: int, sizes: np.ndarray) -> Iterator[bytes]:
    paths = pa.array([warehouse.resolve(path) for path in pages["warc_path"].to_pylist()], pa.string())
    pages = pages.drop_columns("warc_path").append_column("warc_path", paths)
    pages = pages.append_column("id", pa.array(np.arange(first_id, first_id + len(pages))))
    for rows in group_by_size(range(len(pages)), sizes.item, _TASK_BYTES):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, pages.schema) as writer:
            writer.write(pages.slice(rows[0], len(rows)))
        yield sink.getvalue().to_pybytes()


def _select_ranking_engine(engine: Engine, settings: Settings, links: int) -> Engine:
    return engine if settings.engine == "spark" or links > _MAX_LINKS_INLINE else InlineEngine()
