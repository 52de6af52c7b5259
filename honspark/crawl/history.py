"""The bodies and validators of a site's previous crawl, for conditional requests and revisit records."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from honspark.crawl.responses import OriginalRecord, compute_digest

if TYPE_CHECKING:
    from honspark.pipeline.read import HttpPayload, WarcRecord

# Last-Modified has a resolution of one second, and some servers let it override a changed ETag, so ETag comes first.
_CONDITIONAL_HEADERS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


@dataclass(frozen=True)
class PreviousBody:
    original: OriginalRecord
    conditional_headers: dict[str, str]
    body: bytes
    content_type: str


class PreviousCrawl:
    """An index of the complete bodies in the WARC at `path`. A corrupt or missing record only costs a download."""

    def __init__(self, path: Path | None) -> None:
        self._captures: dict[str, tuple[OriginalRecord, dict[str, str]]] = {}
        if path is None:
            return
        for record, payload in _iter_responses(path):
            with suppress(KeyError, ValueError):
                if original := _get_original_record(record, payload, path):
                    self._captures[original.url] = original, _build_conditional_headers(payload)

    def __contains__(self, url: str) -> bool:
        return url in self._captures

    def load_body(self, url: str) -> PreviousBody | None:
        """Return the stored body of `url` if its digest matches, so that no revisit refers to a corrupt record."""
        if url not in self._captures:
            return None
        original, headers = self._captures[url]
        record, payload = next(_iter_responses(original.path, original.offset), (None, None))
        if not record or not payload or record.offset != original.offset:
            return None
        if compute_digest(body := payload.raw_body) != original.digest:
            return None
        content_type = payload.get_header("Content-Type") or ""
        original = replace(original, style_rules=record.headers.get("honspark-style-rules"))
        return PreviousBody(original, headers or _build_conditional_headers(payload), body, content_type)


def _iter_responses(path: Path, offset: int = 0) -> Iterator[tuple[WarcRecord, HttpPayload]]:
    # Imported lazily, since the reader loads Arrow, which a first crawl does not need.
    from honspark.pipeline.read import iter_records, parse_payload

    with suppress(OSError):
        for record in iter_records(path, offset):
            if record.headers.get("warc-type") in ("response", "revisit") and not record.corruption:
                yield record, parse_payload(record)


def _get_original_record(record: WarcRecord, payload: HttpPayload, path: Path) -> OriginalRecord | None:
    """Return the record that holds the complete body of `record`: itself, or the target of a revisit."""
    headers = record.headers
    url, digest = headers["warc-target-uri"], headers["warc-payload-digest"]
    if headers["warc-type"] == "revisit":
        name, offset, length = headers["honspark-refers-to"].rsplit(" ", 2)
        return OriginalRecord(url, headers["warc-refers-to-date"], digest, path.parent / name, int(offset), int(length))
    is_complete = payload.status == 200 and "warc-truncated" not in headers
    original = OriginalRecord(url, headers["warc-date"], digest, path, record.offset, record.length)
    return original if is_complete else None


def _build_conditional_headers(payload: HttpPayload) -> dict[str, str]:
    for validator, condition in _CONDITIONAL_HEADERS.items():
        if value := payload.get_header(validator):
            return {condition: value}
    return {}
