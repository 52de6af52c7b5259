"""Reads a single record from the location that the warehouse stores for it."""

import os
import posixpath

from honspark.errors import HonsparkError
from honspark.pipeline.read.containers import WarcContainer
from honspark.pipeline.read.framing import WarcRecord
from honspark.pipeline.read.pages import StoredPage, decode_page, get_record_url, parse_payload
from honspark.pipeline.read.payload import UnreadablePageError
from honspark.pipeline.read.splits import RecordLocation
from honspark.storage.files import describe_error, locate_source, open_source
from honspark.storage.sources import RetryPolicy, Source, is_remote, strip_credentials

_INTERACTIVE_RETRY_POLICY = RetryPolicy(retries=2)


def read_page(path: str, offset: int, length: int) -> StoredPage:
    """Return the page at `offset` and `length` in the archive `path`, decoded as it was for scoring."""
    record = read_record(locate_source(path, _INTERACTIVE_RETRY_POLICY), RecordLocation(offset, length))
    try:
        return decode_page(get_record_url(record), record, parse_payload(record))
    except UnreadablePageError as error:
        raise HonsparkError(f"Cannot read the page at byte {offset} of {path}: {error}.") from error


def read_record(source: Source, location: RecordLocation) -> WarcRecord:
    """Return the page record at `location`, or raise HonsparkError."""
    name = strip_credentials(source.path)
    try:
        with open_source(source) as file:
            record = next(WarcContainer(file, source.size).iter_records_at([location]))
    except (HonsparkError, OSError) as error:
        raise HonsparkError(
            f"Cannot read {name}: {describe_error(error)}. Put the archive back, or score again."
        ) from error
    if record.headers.get("warc-type", "").lower() not in ("response", "resource", "conversion"):
        raise HonsparkError(f"{name} holds no page at byte {location.offset}. It has changed: score it again.")
    return record


def resolve_relative_path(path: str, relative: str) -> str:
    """Resolve `relative` against the directory of the file or URL `path`."""
    if not is_remote(path):
        return os.path.normpath(f"{path}/../{relative}")
    scheme, _, rest = path.partition("://")
    host, _, name = rest.partition("/")
    return f"{scheme}://{host}{posixpath.normpath(f'/{name}/../{relative}')}"
