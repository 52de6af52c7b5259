"""Iterates over the records of a split, counts each by outcome, and yields the pages and coverage records."""

import json
import re
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from honspark.core.verdicts import Coverage
from honspark.errors import HonsparkError
from honspark.pipeline.extract.policy_links import classify_policy_link
from honspark.pipeline.read.containers import UnusableFileError, WarcContainer
from honspark.pipeline.read.framing import Chunk, WarcRecord
from honspark.pipeline.read.lookup import read_record, resolve_relative_path
from honspark.pipeline.read.pages import (
    Capture,
    RecordOutcome,
    get_record_date,
    get_record_url,
    is_html,
    is_pdf,
    parse_payload,
)
from honspark.pipeline.read.payload import HttpPayload, UnreadablePageError
from honspark.pipeline.read.splits import RecordLocation, Split
from honspark.sites import SiteResolver
from honspark.storage.files import describe_error, locate_source, open_source

DERIVED_FILE_ERROR = (
    "WET and WAT files hold no HTML. Use the WARC file that this one was made from (warc.paths.gz lists them)"
)
_COVERAGE_RECORD_VERSION = 1
_MAX_ERRORS = 1000
_MAX_ORIGINALS = 50_000
_HONSPARK_CRAWL = re.compile(rb"^software: *honspark/", re.IGNORECASE | re.MULTILINE)
_COMMON_CRAWL = re.compile(rb"^(?:ispartof: *CC-|(?:publisher|operator): *Common ?Crawl)", re.IGNORECASE | re.MULTILINE)
_COMMON_CRAWL_NAME = re.compile(r"(?:^|/)CC-(?:MAIN|NEWS)-\d")
_DERIVED_NAME = re.compile(r"\.w[ae]t(?:\.gz)?$", re.IGNORECASE)
_MISSING_PAGE_STATUSES = (400, 404, 405, 410, 414)
_PAGE_PATH = re.compile(r"(?:^|/)[^/.]*+$|\.(?:[sx]?html?|php|aspx?|jsp|cfm)$", re.IGNORECASE)
_MISSING_PAGE_BODY = b"<title>404 Not Found</title>"
_PAGE_RECORD_TYPES = ("response", "resource", "conversion", "revisit")


@dataclass(frozen=True)
class ReadOptions:
    coverage: Coverage | None = None  # of archives that do not state their own
    sites: tuple[str, ...] = ()  # known sites, for their path prefixes
    has_missing_pages: bool = False  # whether a sample's 404 or 410 is read as an error page


DEFAULT_READ_OPTIONS = ReadOptions()


class ReadFailure(NamedTuple):
    source: str
    reason: str


@dataclass
class SplitStats:
    """The outcome of reading a split."""

    input_bytes: int
    counts: Counter[str] = field(default_factory=Counter)  # each record once, by outcome
    errors: list[ReadFailure] = field(default_factory=list)
    interrupted: bool = False  # by a disk or network failure, so that a retry may read more


class CoverageRecord(NamedTuple):
    """The record that closes a honspark crawl, and states its coverage of the site."""

    site: str
    fetched_at: datetime | None
    coverage: Coverage
    reason: str | None
    gaps: str | None = None  # JSON; None in a crawl of release 0.1.0


class FailedRequest(NamedTuple):
    """A page that may exist, but for which the archive holds only an error status."""

    site: str
    url: str
    status: int


def is_derived_file(name: str) -> bool:
    """Return whether `name` is that of a WET or WAT file."""
    return _DERIVED_NAME.search(name) is not None


class CaptureReader(SplitStats):
    """A reader that reports bad input in its stats instead of raising."""

    def __init__(self, split: Split, options: ReadOptions = DEFAULT_READ_OPTIONS) -> None:
        self.split = split.resolved
        super().__init__(self.split.size)
        self._options = options
        self._site_resolver = _get_site_resolver(options.sites)
        self._originals: OrderedDict[str, tuple[int, int]] = OrderedDict()
        self._unlisted_error_count = 0
        self.failed_requests: list[FailedRequest] = []
        self._read_warcinfo(b"")

    def iter_captures(self) -> Iterator[tuple[RecordLocation, Capture | CoverageRecord]]:
        try:
            for record in self._iter_records():
                if parsed := self._parse_record(record):
                    yield RecordLocation(record.offset, record.length), parsed
        except UnusableFileError as error:
            if self.split.start == 0:
                self.record_error(self.split.path, str(error))
        except (HonsparkError, OSError) as error:
            self.interrupted = True
            self.errors.append(ReadFailure(self.split.path, describe_error(error)))

    def record_error(self, source: str, reason: str) -> None:
        if len(self.errors) < _MAX_ERRORS:
            self.errors.append(ReadFailure(source, reason))
        else:
            self._unlisted_error_count += 1
            overflow = ReadFailure(
                self.split.path, f"{self._unlisted_error_count:,} more records or pages could not be read"
            )
            self.errors[_MAX_ERRORS : _MAX_ERRORS + 1] = [overflow]

    def reject_capture(self, capture: Capture, error: UnreadablePageError) -> None:
        """Count `capture` as unreadable, after decoding it raised `error`."""
        self.counts -= Counter([RecordOutcome.PAGE.value])
        self.counts[RecordOutcome.UNREADABLE.value] += 1
        self.record_error(capture.url, f"{error} ({capture.path}, byte {capture.record.offset})")

    def _iter_records(self) -> Iterator[WarcRecord]:
        split = self.split
        if is_derived_file(split.path):
            raise UnusableFileError(DERIVED_FILE_ERROR)
        with open_source(split.source, until=split.end) as file:
            container = WarcContainer(file, split.source.size)
            first = container.read_first_record()
            if first and first.headers.get("warc-type") == "warcinfo":
                if is_derived_file(first.headers.get("warc-filename", "")):
                    raise UnusableFileError(DERIVED_FILE_ERROR)
                self._read_warcinfo(first.block)
                # A renamed file may be a concatenation that includes records of other crawlers.
                self._is_honspark_crawl &= split.path.endswith(f"/{first.headers.get('warc-filename')}")
            if split.locations is None:
                yield from container.iter_records(split.start, split.end)
            else:
                yield from container.iter_records_at(split.locations)
        if split.end - split.start == split.source.size and not self.counts:
            raise UnusableFileError("the file holds no record")

    def _read_warcinfo(self, warcinfo: Chunk) -> None:
        self._is_honspark_crawl = _HONSPARK_CRAWL.search(warcinfo) is not None
        sampled = _COMMON_CRAWL.search(warcinfo) or _COMMON_CRAWL_NAME.search(self.split.path)
        self._coverage = Coverage.SAMPLED if sampled else self._options.coverage or Coverage.UNSTATED

    def _parse_record(self, record: WarcRecord) -> Capture | CoverageRecord | None:
        if record.corruption:
            self.record_error(self.split.path, f"{_format_position(record)}, {record.corruption}")
        record_type = record.headers.get("warc-type", "").lower()
        parsed: Capture | CoverageRecord | RecordOutcome = (
            RecordOutcome.OTHER_RECORD if record.headers else RecordOutcome.UNREADABLE
        )
        try:
            if record_type in _PAGE_RECORD_TYPES:
                parsed = self._parse_capture(record_type, record)
            elif record_type == "warcinfo":
                self._read_warcinfo(record.block)
            elif record_type == "metadata" and b'"honspark_crawl"' in record.block:
                parsed = self._parse_coverage_record(record)
        except UnreadablePageError as error:
            parsed = RecordOutcome.UNREADABLE
            self.record_error(
                get_record_url(record) or self.split.path, f"{error} ({self.split.path}, byte {record.offset})"
            )
        if isinstance(parsed, RecordOutcome):
            self.counts[str(parsed)] += 1
            return None
        self.counts[str(RecordOutcome.PAGE if isinstance(parsed, Capture) else RecordOutcome.OTHER_RECORD)] += 1
        return parsed

    def _parse_capture(self, record_type: str, record: WarcRecord) -> Capture | RecordOutcome:
        url, site = get_record_url(record), record.headers.get("honspark-site")
        if not url[:8].lower().startswith(("http://", "https://")):
            return RecordOutcome.OTHER_RECORD
        payload, path, stored = parse_payload(record), self.split.path, record
        if payload.status in (404, 410) and self._options.has_missing_pages and self._coverage is Coverage.SAMPLED:
            # The body is replaced, because a site's own error page may look like content.
            payload = HttpPayload(payload.status, "text/html", _MISSING_PAGE_BODY)
            return self._build_capture(url, record, path, stored, payload)
        if payload.status >= 400:
            self._record_failed_request(url, payload.status)
            return RecordOutcome.ERROR_STATUS
        if payload.status >= 300 and not (record_type == "revisit" and payload.status == 304):
            return RecordOutcome.REDIRECT
        if self._is_honspark_crawl and not site:
            return RecordOutcome.OTHER_RECORD
        if record_type == "revisit":
            if not (original := self._resolve_revisit(record)):
                return RecordOutcome.REVISIT_ELSEWHERE if _may_be_page(payload) else RecordOutcome.NOT_HTML
            path, stored = original
            payload = parse_payload(stored)
        if not (site or is_html(payload) or (is_pdf(payload) and classify_policy_link(url))):
            return RecordOutcome.NOT_HTML
        if record_type != "revisit" and (digest := _get_payload_digest(record)):
            self._originals[digest] = record.offset, record.length
            if len(self._originals) > _MAX_ORIGINALS:
                self._originals.popitem(last=False)
        return self._build_capture(url, record, path, stored, payload)

    def _build_capture(
        self, url: str, record: WarcRecord, path: str, stored: WarcRecord, payload: HttpPayload
    ) -> Capture:
        """Return the capture that `record` states. `path`, `stored` and `payload` are the original's for a revisit."""
        try:
            site = record.headers.get("honspark-site") or self._site_resolver.resolve_site(url)
        except ValueError as error:
            raise UnreadablePageError("its address is not a URL") from error
        return Capture(site, url, get_record_date(record), self._coverage, path, stored, payload)

    def _record_failed_request(self, url: str, status: int) -> None:
        # honspark's crawls state their own gaps, and a sample can show no absence anyway.
        if self._is_honspark_crawl or self._coverage is Coverage.SAMPLED or status in _MISSING_PAGE_STATUSES:
            return
        with suppress(ValueError):
            path = urlsplit(url).path
            if _PAGE_PATH.search(path) or (path.endswith(".pdf") and classify_policy_link(url)):
                self.failed_requests.append(FailedRequest(self._site_resolver.resolve_site(url), url, status))

    def _resolve_revisit(self, revisit: WarcRecord) -> tuple[str, WarcRecord] | None:
        if pointer := revisit.headers.get("honspark-refers-to"):
            try:
                name, offset, length = pointer.rsplit(" ", 2)
                path = resolve_relative_path(self.split.path, name)
                stored = read_record(
                    locate_source(path, self.split.source.retry_policy), RecordLocation(int(offset), int(length))
                )
            except HonsparkError, ValueError:
                stored = None
            # The earlier file may have been crawled again, and hold another page at that offset.
            if stored is None or _get_payload_digest(stored) != _get_payload_digest(revisit):
                raise UnreadablePageError(f"it is unchanged since a crawl that is gone: {pointer}. Crawl again")
            return path, stored
        location = RecordLocation(*self._originals.get(_get_payload_digest(revisit), (0, 0)))
        # Each look-up in a file that is compressed as a whole would read it all again.
        return (self.split.path, read_record(self.split.source, location)) if location.length > 0 else None

    def _parse_coverage_record(self, record: WarcRecord) -> CoverageRecord:
        try:
            fields = json.loads(record.block)
            if fields["honspark_crawl"] != _COVERAGE_RECORD_VERSION:
                raise UnreadablePageError("another version of honspark wrote this crawl. Upgrade, or crawl again")
            coverage_record = CoverageRecord(
                str(fields["site"]),
                get_record_date(record),
                Coverage(fields["coverage"]),
                str(fields["reason"]) or None,
                _serialize_gaps(fields.get("gaps")),
            )
            for failure in fields.get("errors", ()):
                self.record_error(str(failure["url"]), str(failure["reason"]))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise UnreadablePageError("the crawl's closing record is damaged") from error
        return coverage_record


def _serialize_gaps(gaps: dict[str, str] | None) -> str | None:
    return None if gaps is None else json.dumps({scope: str(reason) for scope, reason in dict(gaps).items()})


def _get_payload_digest(record: WarcRecord) -> str:
    return record.headers.get("warc-payload-digest", "")


def _format_position(record: WarcRecord) -> str:
    return f"in record {-record.length} from byte {record.offset}" if record.length < 0 else f"at byte {record.offset}"


def _may_be_page(revisit: HttpPayload) -> bool:
    return not revisit.media_type or is_html(revisit)


@lru_cache(maxsize=1)
def _get_site_resolver(sites: tuple[str, ...]) -> SiteResolver:
    return SiteResolver(sites)
