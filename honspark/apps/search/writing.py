"""Writes a generation's files in batches. `keep_mask` marks the rows of the previous generation that are retained."""

import math
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tantivy import Document, Index, IndexWriter

from honspark.apps.search import layout
from honspark.apps.search.fitting import SAMPLE_SIZE, fit_space, project_pages
from honspark.apps.search.layout import PAGES_FILE
from honspark.apps.search.reading import INDEXED_PAGE_SCHEMA, TEXT_FIELDS
from honspark.apps.search.vector_space import LatentSpace, normalize_vectors, pack_sign_bits
from honspark.core.terminal import show_progress

_BATCH_SIZE = 4096
_WRITER_BYTES = 256 << 20


def read_keys(generation: Path | None) -> pa.ChunkedArray:
    """Return the result of `join_keys` for the pages of `generation`."""
    if generation is None:
        return pa.chunked_array([], pa.string())
    try:
        pages = _read_columns(generation, ["key", "language"])
    except (OSError, pa.ArrowInvalid) as error:
        raise layout.create_corruption_error(generation.parent) from error
    return join_keys(pages["key"], pages["language"])


def join_keys(keys: pa.ChunkedArray, languages: pa.Array) -> pa.ChunkedArray:
    """Append the stemming language to each key, so that the pages of a newly supported language are analysed again."""
    return pc.binary_join_element_wise(keys.cast(pa.string()), languages, "")


def write_pages(
    generation: Path, previous: Path | None, keep_mask: np.ndarray, files: Sequence[Path]
) -> tuple[dict[str, int], int]:
    """Write the Tantivy index and the page table. Return the page count by language, and the link count."""
    writer = _open_tantivy(generation, previous).writer(_WRITER_BYTES, 1)
    links = 0
    try:
        with (
            pq.ParquetWriter(
                generation / PAGES_FILE, INDEXED_PAGE_SCHEMA, compression="zstd", use_dictionary=["site", "language"]
            ) as page_writer,
            show_progress("Indexing", len(files)) as advance,
        ):
            for start, pages in _iter_batches(previous, INDEXED_PAGE_SCHEMA.names) if previous else ():
                batch_mask = keep_mask[start : start + len(pages)]
                for page_id in pages["id"].filter(~batch_mask).to_pylist():
                    writer.delete_documents_by_term("id", page_id)
                links += _append_pages(page_writer, pages.filter(batch_mask))
            for file in files:
                with pa.OSFile(str(file)) as source:
                    pages = pa.ipc.open_stream(source).read_all()
                _add_documents(writer, pages)
                links += _append_pages(page_writer, pages)
                file.unlink()
                advance(1)
        writer.commit()
    finally:
        writer.wait_merging_threads()
    columns = _read_columns(generation, ["id", "trust", "honesty", "language", "site"])
    trust = columns["trust"].fill_null(0).to_numpy().astype(np.uint8)
    layout.save_arrays(generation, ids=columns["id"].to_numpy(), trust=trust, honesty=columns["honesty"].to_numpy())
    layout.save_arrays(generation, sites=columns["site"].combine_chunks().dictionary_encode().indices.to_numpy())
    return dict(Counter(columns["language"].to_pylist()).most_common()), links


def write_vectors(generation: Path, previous: Path | None, keep_mask: np.ndarray) -> None:
    """Write the vectors of all pages. Reuse the latent space of `previous`, or fit a new one if it is None."""
    space = LatentSpace.load(previous) if previous else fit_space(_sample_pages(generation))
    parts = {name: [array] for name, array in project_pages(space, INDEXED_PAGE_SCHEMA.empty_table()).items()}
    if previous:
        parts = {name: [layout.load_array(previous, name)[keep_mask]] for name in parts}
    reused_count = int(keep_mask.sum()) if previous else 0
    embeddings = []
    for start, pages in _iter_batches(generation, ["terms", "counts", "embedding"]):
        if start + len(pages) > reused_count:
            for name, array in project_pages(space, pages.slice(max(reused_count - start, 0))).items():
                parts[name].append(array)
        values = pages["embedding"].combine_chunks().flatten().to_numpy()
        embeddings.append(values.reshape(len(pages), -1).astype(np.float16))
    arrays = {name: np.concatenate(chunks) for name, chunks in parts.items()}
    arrays["embeddings"] = _center_vectors(embeddings)
    signs = {f"{name}_signs": pack_sign_bits(arrays[name]) for name in ("vectors", "embeddings")}
    layout.save_arrays(generation, **vars(space), **arrays, **signs)


def _center_vectors(batches: list[np.ndarray]) -> np.ndarray:
    """Subtract the mean vector, which distinguishes no page from another, and normalize."""
    if not batches:
        return np.zeros((0, 0), np.float16)
    mean = sum(batch.sum(axis=0, dtype=np.float32) for batch in batches) / (sum(map(len, batches)) + 1)
    return np.concatenate([normalize_vectors(batch - mean).astype(np.float16) for batch in batches])


def _open_tantivy(generation: Path, previous: Path | None) -> Index:
    (directory := generation / "tantivy").mkdir()
    # Tantivy never changes a file in place, so two generations can share it.
    for file in (previous / "tantivy").iterdir() if previous else ():
        if file.suffix != ".lock":
            with suppress(OSError):
                (directory / file.name).hardlink_to(file)
            if not (directory / file.name).exists():  # a file system without hard links
                shutil.copyfile(file, directory / file.name)
    index = Index(layout.build_schema(), str(directory))
    index.config_reader("manual")
    return index


def _add_documents(writer: IndexWriter, pages: pa.Table) -> None:
    for row in pages.select([*TEXT_FIELDS, "page", "id", "trust", "day"]).to_pylist():
        document = Document()
        for name in TEXT_FIELDS:
            document.add_text(name, row[name])
        for name in ("id", "trust", "day"):
            if row[name] is not None:
                document.add_integer(name, row[name])
        document.add_bytes("page", row["page"].encode())
        writer.add_document(document)


def _append_pages(page_writer: pq.ParquetWriter, pages: pa.Table) -> int:
    if len(pages):
        page_writer.write_table(pages.select(INDEXED_PAGE_SCHEMA.names).cast(INDEXED_PAGE_SCHEMA))
    return len(pc.list_flatten(pages["links"]))


def _read_columns(generation: Path, columns: list[str]) -> pa.Table:
    return layout.open_page_columns(generation, columns)()


def _iter_batches(generation: Path, columns: list[str]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    with pq.ParquetFile(generation / PAGES_FILE, pre_buffer=False) as file:
        for batch in file.iter_batches(_BATCH_SIZE, columns=columns) if file.num_row_groups else ():
            yield start, pa.table(batch)
            start += len(batch)


def _sample_pages(generation: Path) -> pa.Table:
    step = math.ceil(len(layout.load_array(generation, "ids")) / SAMPLE_SIZE)
    samples = [
        pages.take(np.arange(0, len(pages), step)) for _, pages in _iter_batches(generation, ["terms", "counts"])
    ]
    return pa.concat_tables(samples) if samples else INDEXED_PAGE_SCHEMA.empty_table()
