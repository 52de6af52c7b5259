"""Trace listed addresses through archives: where each redirects to, or why it has no page."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from honspark.core.urls import compute_address_key, resolve_url
from honspark.crawl.client import MAX_REDIRECTS
from honspark.crawl.failures import classify_status
from honspark.executors import Engine
from honspark.executors.checkpoint import map_splits
from honspark.pipeline.read import Split, WarcRecord, parse_payload
from honspark.pipeline.read.captures import CaptureReader
from honspark.pipeline.read.pages import Capture, get_record_url
from honspark.pipeline.read.payload import UnreadablePageError

MIN_TASK_BYTES = 8 << 20
_MAX_PASSES = 3  # over the archives; another is needed only when a redirect leads to a host that is not listed
_LOCATION_HEADER = re.compile(rb"^location:[ \t]*(\S[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_HOST = re.compile(r"[^/?#]*")


@dataclass
class AddressTraces:
    """What archives record about the addresses on some hosts."""

    redirects: dict[str, str] = field(default_factory=dict)  # by address key
    failures: dict[str, str] = field(default_factory=dict)  # by address key
    # What an audit's crawl states about the URLs that it was given. It includes failures that leave no record.
    final_urls: dict[str, str] = field(default_factory=dict)
    stated_failures: dict[str, str] = field(default_factory=dict)
    is_relevant: bool = False  # whether the archives have a record on one of the hosts, or are damaged

    def merge(self, other: AddressTraces) -> None:
        self.redirects |= other.redirects
        self.failures |= other.failures
        self.final_urls |= other.final_urls
        self.stated_failures |= other.stated_failures

    def get_stated_failure(self, url: str) -> str | None:
        return self.stated_failures.get(self.final_urls.get(url, url)) or self.stated_failures.get(url)

    def list_hops(self, url: str) -> list[str]:
        """Return the URLs under which the page at `url` may be stored, in order of preference."""
        if url in self.final_urls:
            final_url = self.final_urls[url]
            return [self.final_urls.get(final_url, final_url)]
        hops = [url]
        while len(hops) <= MAX_REDIRECTS and (target := self.redirects.get(compute_address_key(hops[-1]))):
            hops.append(target)
        return hops


def get_key_host(key: str) -> str:
    return _HOST.match(key)[0]  # type: ignore[index]


def get_record_host(record: WarcRecord) -> str:
    """Return the host that `record` counts for, which differs from its own for a site's external policy page."""
    return get_key_host(record.headers.get("honspark-site") or compute_address_key(get_record_url(record)))


def trace_addresses(engine: Engine, splits: Sequence[Split], urls: Iterable[str]) -> tuple[AddressTraces, list[Split]]:
    """Return the traces of `urls` in `splits`, and the splits that hold records of their hosts."""
    traces, relevant, scanned_hosts, urls = AddressTraces(), set(), set[str](), list(urls)
    for _ in range(_MAX_PASSES):
        hosts = {get_key_host(compute_address_key(hop)) for url in urls for hop in traces.list_hops(url)}
        if hosts <= scanned_hosts:
            break
        results = map_splits(
            engine,
            _trace_split,
            splits,
            frozenset(hosts - scanned_hosts),
            "Locating pages",
            min_task_bytes=MIN_TASK_BYTES,
        )
        for index, result in enumerate(results):
            traces.merge(result)
            relevant |= {index} if result.is_relevant else set()
        scanned_hosts |= hosts
    return traces, [splits[index] for index in sorted(relevant)]


def list_archived_pages(engine: Engine, splits: Sequence[Split]) -> list[str]:
    """Return the distinct URLs of the pages in `splits`, in order."""
    results = map_splits(engine, _list_split_pages, splits, None, "Listing pages")
    return list(dict.fromkeys(url for urls in results for url in urls))


def _list_split_pages(_: None, split: Split) -> list[str]:
    return [capture.url for _, capture in CaptureReader(split).iter_captures() if isinstance(capture, Capture)]


def _trace_split(hosts: frozenset[str], split: Split) -> AddressTraces:
    reader = _TraceReader(split, hosts)
    list(reader.iter_captures())
    reader.traces.is_relevant |= bool(reader.errors)
    return reader.traces


class _TraceReader(CaptureReader):
    """Collects `traces`, and yields nothing."""

    def __init__(self, split: Split, hosts: frozenset[str]) -> None:
        super().__init__(split)
        self.traces = AddressTraces()
        self._hosts = hosts

    def _parse_record(self, record: WarcRecord) -> None:
        self.counts["record"] += 1
        self.traces.is_relevant |= bool(record.corruption)
        record_type = record.headers.get("warc-type", "").lower()
        if record_type == "request" or get_record_host(record) not in self._hosts:
            return
        self.traces.is_relevant = True
        with suppress(UnreadablePageError, ValueError, TypeError, AttributeError, KeyError):  # scoring reports it
            if record_type == "response":
                self._trace_response(record)
            elif record_type == "metadata" and b'"honspark_crawl"' in record.block:
                for url, outcome in json.loads(record.block)["listed"].items():
                    if outcome["final_url"]:
                        self.traces.final_urls[url] = str(outcome["final_url"])
                    else:
                        self.traces.stated_failures[url] = str(outcome["reason"])

    def _trace_response(self, record: WarcRecord) -> None:
        url, payload = get_record_url(record), parse_payload(record)
        key = compute_address_key(url)
        if payload.status >= 400:
            self.traces.failures[key] = classify_status(payload.status).reason
        elif payload.status >= 300 and (location := _LOCATION_HEADER.search(payload.block, 0, payload.start)):
            target = resolve_url(url, location[1].decode(errors="surrogateescape"))
            if target and compute_address_key(target) != key:
                self.traces.redirects[key] = target
