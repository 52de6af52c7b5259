"""PageRank over the links between indexed pages. Executors hold the links; the driver holds one number a page."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from honspark.apps.search.layout import load_array, save_arrays
from honspark.executors import Engine
from honspark.sites import get_registrable_domain

DAMPING = 0.85
OWN_SITE_WEIGHT = 0.2  # of a link within a registrable domain; the rest of its share goes to all pages alike
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 60
_PAGES_PER_TASK = 250_000


@dataclass(frozen=True)
class _Graph:
    pages: Path
    scratch: Path


@dataclass(frozen=True)
class _LinkBlock:
    """The links that leave some row groups of the file of pages."""

    groups: list[int]
    start: int
    end: int


def compute_pagerank(engine: Engine, pages: Path, scratch: Path) -> tuple[np.ndarray, int]:
    """Return the rank of each row of `pages` (columns `address`, `site`, `links`), and the resolved link count."""
    with pq.ParquetFile(pages) as file:
        nodes = file.read(["address", "site"])
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    count, starts = len(nodes), np.cumsum([0, *sizes]).tolist()
    if not count:
        return np.zeros(0), 0
    addresses = nodes["address"].to_numpy()
    order = np.argsort(addresses, kind="stable")
    encoded_sites = nodes["site"].combine_chunks().dictionary_encode()
    domains = pa.array(map(get_registrable_domain, encoded_sites.dictionary.to_pylist()), pa.string())
    sites = domains.dictionary_encode().indices.take(encoded_sites.indices).to_numpy()
    save_arrays(scratch, addresses=addresses[order], order=order, sites=sites)

    parts = np.array_split(np.arange(len(sizes)), max(engine.cores, math.ceil(count / _PAGES_PER_TASK)))
    blocks = [_LinkBlock(part.tolist(), starts[part[0]], starts[part[-1] + 1]) for part in parts if len(part)]
    graph = _Graph(pages, scratch)
    links = sum(engine.map(_resolve_links, blocks, graph, "Following links"))
    ranks = np.full(count, 1 / count)
    for _ in range(_MAX_ITERATIONS if links else 0):
        tasks = [(block.start, ranks[block.start : block.end]) for block in blocks]
        propagated = DAMPING * np.sum(engine.map(_propagate_ranks, tasks, graph, "PageRank"), axis=0)
        previous_ranks, ranks = ranks, propagated + (1 - propagated.sum()) / count
        if np.abs(ranks - previous_ranks).sum() < _TOLERANCE:
            break
    return ranks, links


def normalize_ranks(ranks: np.ndarray) -> np.ndarray:
    """Scale log ranks to 0 to 1. The highest reaches 1 only if it is at least twice the lowest."""
    log_ranks = np.log(ranks / ranks.min(initial=1))
    return (log_ranks / log_ranks.max(initial=math.log(2))).astype(np.float32)


def _resolve_links(graph: _Graph, block: _LinkBlock) -> int:
    addresses, order, sites = (load_array(graph.scratch, name) for name in ("addresses", "order", "sites"))
    matrices, start = [], block.start
    with pq.ParquetFile(graph.pages) as file:
        for group in block.groups:
            links = file.read_row_group(group, ["links"])["links"].combine_chunks()
            link_hashes, source = links.flatten().to_numpy(), links.value_parent_indices().to_numpy()
            positions = np.searchsorted(addresses, link_hashes).clip(max=len(addresses) - 1)
            is_counted = (addresses[positions] == link_hashes) & (order[positions] != source + start)
            source, target = source[is_counted], order[positions[is_counted]]
            weights = np.where(sites[source + start] == sites[target], OWN_SITE_WEIGHT, 1) / np.bincount(source)[source]
            matrices.append(sparse.csr_array((weights.astype(np.float32), (source, target)), (len(links), len(order))))
            start += len(links)
    matrix = sparse.vstack(matrices, format="csr")
    sparse.save_npz(graph.scratch / f"links-{block.start}.npz", matrix, compressed=False)
    return matrix.nnz


def _propagate_ranks(graph: _Graph, task: tuple[int, np.ndarray]) -> np.ndarray:
    start, ranks = task
    return ranks @ sparse.load_npz(graph.scratch / f"links-{start}.npz")
