"""Caches both stages' results in the warehouse, so that a repeated crawl is scored only where it has changed."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from honspark import __version__
from honspark.core.schemas import CAPTURE_SCHEMA, PAGE_ROW_SCHEMA
from honspark.pipeline.score.model import DetectorModel, compute_verifier_digest
from honspark.pipeline.score.pages import get_capture_days, score_pages
from honspark.pipeline.verify.verifier import ExitRule, Verifier
from honspark.storage.store import Store
from honspark.warehouse import compute_cache_key

_LOGITS_FILE = "_cache/logits"
_MAX_UNUSED_DAYS = 100
_CHECKSUM_SIZE = 16  # bytes, before the Arrow stream
_KEY_COLUMNS = ("url", "payload_digest", "truncated", "charset")
_CAPTURE_COLUMNS = {*CAPTURE_SCHEMA.names, "coverage_gaps"} - {"truncated"}  # which scoring may set
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)

type Logits = dict[int, np.ndarray]  # by the hash of the verifier's input


class _RowEntry(NamedTuple):
    row_index: int
    first_seen_day: int
    scored_day: int

    def is_valid_on(self, day: int) -> bool:
        """A page's date may pass for a clock on the day it appears, so it is scored once more on a later day."""
        return self.scored_day == day or self.scored_day > self.first_seen_day


class PageRowCache:
    """The first stage's rows for the last crawl that had the file name of `archive_path`, which names its site."""

    def __init__(self, store: Store, model: DetectorModel, archive_path: str) -> None:
        self._store, self._model = store, model
        self._name = f"_cache/pages/{archive_path.rpartition('/')[2]}.rows"
        self._version = compute_cache_key(__version__, model.version, PAGE_ROW_SCHEMA.names)
        stored = _read_table(store, self._name, self._version)
        self._rows = stored or PAGE_ROW_SCHEMA.empty_table()
        entries = json.loads(stored.schema.metadata[b"entries"]) if stored else {}
        self._rows, self._stored_row_count = self._rows.replace_schema_metadata(), len(self._rows)
        self._entries = {key: _RowEntry(*entry) for key, entry in entries.items()}
        self._used_keys: dict[str, None] = {}

    def score_pages(self, pages: pa.RecordBatch) -> pa.RecordBatch:
        """Return what `score_pages` would, and call it only for the pages without a valid entry."""
        keys = list(map(repr, zip(*(pages[name].to_pylist() for name in _KEY_COLUMNS), strict=True)))
        missing_indices: list[int] = []
        for index, (key, day) in enumerate(zip(keys, get_capture_days(pages).tolist(), strict=True)):
            entry = self._entries.get(key)
            if not (entry and entry.is_valid_on(day)):
                row_index = len(self._rows) + len(missing_indices)
                self._entries[key] = _RowEntry(row_index, entry.first_seen_day if entry else day, day)
                missing_indices.append(index)
        if missing_indices:
            self._rows = pa.concat_tables([self._rows, pa.table(score_pages(self._model, pages.take(missing_indices)))])
        self._used_keys |= dict.fromkeys(keys)
        rows = self._take_rows(keys).combine_chunks().to_batches()[0]
        columns = [(pages if name in _CAPTURE_COLUMNS else rows)[name] for name in PAGE_ROW_SCHEMA.names]
        return pa.record_batch(columns, schema=PAGE_ROW_SCHEMA)

    def save(self) -> None:
        """Replace the stored rows with those that `score_pages` has returned, if it has computed any."""
        if len(self._rows) > self._stored_row_count:
            keys = list(self._used_keys)
            entries = {key: self._entries[key]._replace(row_index=index) for index, key in enumerate(keys)}
            _write_table(self._store, self._name, self._take_rows(keys), self._version, entries=json.dumps(entries))

    def _take_rows(self, keys: Sequence[str]) -> pa.Table:
        indices = [self._entries[key].row_index for key in keys]
        return self._rows if indices == list(range(len(self._rows))) else self._rows.take(indices)


class CachingVerifier(Verifier):
    """Runs `verifier` only on new inputs. These are few even if tokens or news change every page of a site."""

    def __init__(self, verifier: Verifier, keys: np.ndarray, logits: np.ndarray, used_days: np.ndarray) -> None:
        self._verifier, self._keys, self._logits, self._used_days = verifier, keys, logits, used_days  # sorted by key
        self.used_logits: Logits = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return CachingVerifier, (self._verifier, self._keys, self._logits, self._used_days)

    @classmethod
    def load(cls, store: Store, verifier: Verifier) -> Self:
        table = _read_table(store, _LOGITS_FILE, _compute_verifier_version())
        if not table:
            return cls(verifier, np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.int64))
        logits = table["logits"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        return cls(verifier, table["key"].to_numpy(), logits, table["used_day"].to_numpy())

    def compute_logits(self, head: str, quote: str, context: Sequence[str], rule: ExitRule) -> np.ndarray:
        digest = hashlib.blake2b(json.dumps([head, quote, *context, *rule]).encode(), digest_size=8).digest()
        key = int.from_bytes(digest, signed=True)
        if key not in self.used_logits:
            index = self._keys.searchsorted(key)
            is_stored = index < len(self._keys) and self._keys[index] == key
            self.used_logits[key] = (
                self._logits[index] if is_stored else self._verifier.compute_logits(head, quote, context, rule)
            )
        return self.used_logits[key]

    def pop_used_logits(self) -> Logits:
        used_logits, self.used_logits = self.used_logits, {}
        return used_logits

    def save(self, store: Store, today: date) -> None:
        """Store `used_logits`, and the stored logits that were used in the last `_MAX_UNUSED_DAYS`."""
        if not self.used_logits:
            return
        used_logits, day = np.stack(list(self.used_logits.values())), today.toordinal()
        is_recent, width = self._used_days >= day - _MAX_UNUSED_DAYS, used_logits.shape[1]
        keys, indices = np.unique(np.append(list(self.used_logits), self._keys[is_recent]), return_index=True)
        logits = np.concatenate([used_logits, self._logits[is_recent].reshape(-1, width)])[indices]
        days = np.append(np.full(len(used_logits), day), self._used_days[is_recent])[indices]
        columns = {"key": keys, "logits": pa.FixedSizeListArray.from_arrays(logits.ravel(), width), "used_day": days}
        _write_table(store, _LOGITS_FILE, pa.table(columns), _compute_verifier_version())


def _compute_verifier_version() -> str:
    return compute_cache_key(__version__, compute_verifier_digest())


def _read_table(store: Store, name: str, version: str) -> pa.Table | None:
    """Return the table in the file `name`, or None if that is missing, corrupt or of another `version`."""
    with suppress(FileNotFoundError):
        content = store.read(name)
        checksum, stream = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if checksum == _compute_checksum(version, stream):
            return pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    return None


def _write_table(store: Store, name: str, table: pa.Table, version: str, **metadata: str) -> None:
    sink, table = pa.BufferOutputStream(), table.replace_schema_metadata(metadata)
    with pa.ipc.new_stream(sink, table.schema, options=_WRITE_OPTIONS) as writer:
        writer.write(table)
    stream = sink.getvalue().to_pybytes()
    store.write(name, _compute_checksum(version, stream) + stream)


def _compute_checksum(version: str, stream: bytes) -> bytes:
    return hashlib.sha256(version.encode() + stream).digest()[:_CHECKSUM_SIZE]
