"""The task and the result of a site's crawl. The result is stored as JSON in the last record of the WARC."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from pydantic import TypeAdapter

from honspark.core.verdicts import Coverage, GapScope
from honspark.crawl.failures import FailureSource
from honspark.sites import Seed

FORMAT_VERSION = 1
_MAX_NAME_LENGTH = 120


@dataclass(frozen=True)
class CrawlTask:
    seed: Seed
    trusted: bool = False  # the user gave the seed, so it may be `localhost` or a literal private address
    previous: Path | None = None  # the site's last WARC, for conditional requests
    first: tuple[str, ...] = ()  # fetched directly after the home page, regardless of `max_pages`
    listed: tuple[Seed, ...] = ()  # if any, only these pages, the home page and the policy pages are fetched
    is_redirect_target: bool = False  # a listed page that redirects to another site is stored all the same
    stored_address: str | None = None  # an earlier `CrawlResult.address`; by default that of `previous`


class FetchOutcome(StrEnum):
    FETCHED = "fetched"
    GONE = "gone"  # the site says that there is no such page
    FAILED = "failed"  # the state of the page is unknown


@dataclass(frozen=True)
class FetchError:
    url: str
    reason: str


@dataclass(frozen=True)
class ListedOutcome:
    """The URL at which a listed page was found, or else the `reason` why it was not."""

    final_url: str | None = None
    reason: str | None = None
    is_on_other_site: bool = False  # and so it was not stored


@dataclass(frozen=True)
class CrawlResult:
    site: str
    seed: str
    path: Path
    coverage: Coverage
    reason: str
    finished_at: datetime
    pages: int = 0
    unchanged: int = 0  # pages stored as revisits
    max_pages: int = 0
    requests: int = 0
    bytes: int = 0  # response headers and bodies, as transferred
    errors: tuple[FetchError, ...] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)  # link counts, by reason
    first: Mapping[str, FetchOutcome] = field(default_factory=dict)
    gaps: Mapping[GapScope, str] | None = None  # why each part of the site was not read; None if not itemized
    listed: Mapping[str, ListedOutcome] = field(default_factory=dict)  # by the URLs of `CrawlTask.listed`
    address: str | None = None  # the start address that worked, before redirects: with scheme, `www.` and start file
    given_urls: tuple[str, ...] = ()  # the addresses that were given besides the site's root
    moved_to: str | None = None
    failure_source: FailureSource | None = None  # None if the crawl succeeded, or the site itself failed
    kept: bool = False  # finished by an earlier run into the same directory

    @property
    def failed(self) -> bool:
        return self.coverage.is_unavailable or self.failure_source is FailureSource.CRAWLER

    def to_json(self) -> str:
        fields = asdict(self) | {"finished_at": self.finished_at.isoformat()}
        del fields["path"], fields["kept"]
        return json.dumps({"honspark_crawl": FORMAT_VERSION, **fields})


_RESULT_ADAPTER = TypeAdapter(CrawlResult)


def get_warc_name(site: str) -> str:
    """Return the file name for `site`. A sanitized name includes a hash, so that no two sites share a file."""
    name = re.sub(r"[^a-z0-9.-]+", "_", site.lower()).strip("_.")[:_MAX_NAME_LENGTH]
    if name != site:
        name += f"-{hashlib.sha256(site.encode()).hexdigest()[:8]}"
    return f"{name}.warc.gz"


def read_crawl_result(path: Path) -> CrawlResult | None:
    """Return the result in the last record of `path`, or None unless that is a WARC that the crawler finished."""
    try:
        if not path.is_file():
            return None
        from honspark.pipeline.read import read_last_record  # imported lazily, since it loads Arrow

        record = read_last_record(path)
        fields = json.loads(record.block) if record else {}
        if fields["honspark_crawl"] != FORMAT_VERSION:
            return None
        fields["finished_at"] = datetime.fromisoformat(fields["finished_at"])
        return _RESULT_ADAPTER.validate_python(fields | {"path": path})
    except OSError, ValueError, KeyError, TypeError:
        return None
