"""The index on disk. Each build writes a new generation directory, then replaces the manifest that points to it."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tantivy import Schema, SchemaBuilder

from honspark.errors import HonsparkError, UsageError
from honspark.settings import Settings
from honspark.storage.store import write_atomically
from honspark.vocabulary import Concept, Vocabulary

FORMAT_VERSION = 1
REBUILD_HINT = "Run `honspark index --rebuild`."
PAGES_FILE = "pages.parquet"
_MANIFEST_FILE = "current.json"
_GENERATION_PREFIX = "generation-"


@dataclass(frozen=True)
class Manifest:
    generation: str
    languages: dict[str, int]  # pages by the language that they were stemmed in
    links: int
    next_id: int
    changed_since_fit: int
    own_vocabulary: bool
    embedder: str | None
    format: int = FORMAT_VERSION
    warehouse_digest: str | None = None  # of the state that was indexed; release 0.1 did not record it

    @property
    def pages(self) -> int:
        return sum(self.languages.values())


def get_index_directory(settings: Settings) -> Path:
    location = settings.index or f"{settings.warehouse}/index"
    if "://" in location:
        raise UsageError(f"The search index needs a local directory, not {location}. Name one with --index.")
    return Path(location).expanduser().absolute()


def build_schema() -> Schema:
    """Return the Tantivy schema. Text is stemmed beforehand, because one field holds every language."""
    builder = SchemaBuilder()
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="freq")  # what BM25 ranks by
    for name in ("title", "body", "url"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    builder.add_text_field("tags", tokenizer_name="whitespace", index_option="basic")
    for name in ("id", "trust", "day"):
        builder.add_integer_field(name, indexed=name == "id", fast=True)
    builder.add_bytes_field("page", stored=True)
    return builder.build()


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest in `directory`, or None if there is no index."""
    try:
        fields = json.loads((directory / _MANIFEST_FILE).read_bytes())
        if fields["format"] != FORMAT_VERSION:
            raise HonsparkError(f"Another version of honspark built the index in {directory}. {REBUILD_HINT}")
        return Manifest(**fields)
    except FileNotFoundError:
        return None
    except (KeyError, TypeError, ValueError) as error:
        raise create_corruption_error(directory) from error


def create_corruption_error(directory: Path) -> HonsparkError:
    return HonsparkError(f"The search index in {directory} is damaged. {REBUILD_HINT}")


@contextmanager
def create_generation(directory: Path) -> Iterator[Path]:
    """Yield a new generation directory. On exit, delete it if it was not published, or else all the others.

    Readers keep the files that they have open.
    """
    generation = directory / f"{_GENERATION_PREFIX}{secrets.token_hex(6)}"
    generation.mkdir()
    try:
        yield generation
    finally:
        manifest = (directory / _MANIFEST_FILE).read_bytes() if (directory / _MANIFEST_FILE).exists() else b""
        is_current = generation.name.encode() in manifest
        for other in directory.glob(f"{_GENERATION_PREFIX}*"):
            if (other != generation) == is_current:
                shutil.rmtree(other, ignore_errors=True)


def publish_generation(directory: Path, manifest: Manifest) -> None:
    """Make the generation of `manifest` current, atomically and durably."""
    generation = directory / manifest.generation
    with write_atomically(directory / _MANIFEST_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(asdict(manifest)))
        # Without fsync, a power failure could leave the manifest without the generation's files.
        for path in (*generation.rglob("*"), generation, temporary_path):
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)


def open_page_columns(generation: Path, columns: list[str]) -> Callable[[], pa.Table]:
    """Return a function that reads `columns` of the page table, even after a later build has deleted its file."""
    file = pa.memory_map(str(generation / PAGES_FILE))
    return lambda: pq.ParquetFile(file).read(columns)


def load_array(generation: Path, name: str) -> np.ndarray:
    return np.asarray(np.load(generation / f"{name}.npy", mmap_mode="r"))


def save_arrays(generation: Path, **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        np.save(generation / f"{name}.npy", array)


def save_vocabulary(generation: Path, vocabulary: Vocabulary) -> None:
    rows = [(concept.id, concept.group, concept.terms) for concept in vocabulary.concepts]
    (generation / "vocabulary.json").write_text(json.dumps(rows))


def load_saved_vocabulary(generation: Path) -> Vocabulary:
    return _parse_vocabulary((generation / "vocabulary.json").read_bytes())


@lru_cache(maxsize=1)  # successive generations have the same vocabulary, whose matchers are slow to build
def _parse_vocabulary(content: bytes) -> Vocabulary:
    return Vocabulary([Concept(*row) for row in json.loads(content)])
