"""Reads articles from a MediaWiki XML export, JSON Lines or a wikitext file, and accounts for what it leaves out."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from honspark.apps.wiki.inputs import COMPRESSED_SUFFIX_PATTERN, ArticleSplit
from honspark.apps.wiki.streams import TRUNCATED_FILE_MESSAGE, Chunks, decompress_range, iter_record_fragments
from honspark.errors import HonsparkError
from honspark.storage.files import describe_error, open_source

MAX_ARTICLE_BYTES = 8 << 20  # four times what Wikipedia allows
ARTICLE_TOO_LARGE_MESSAGE = f"it is larger than {MAX_ARTICLE_BYTES >> 20} MB, which no Wikipedia article is"
_MAX_LISTED_ERRORS = 1000  # for each split
_REDIRECT = re.compile(r"\s*+#redirect\s*+:?\s*+\[\[", re.IGNORECASE)
_NAMESPACE = re.compile(
    r"(?:Talk|(?:User|Wikipedia|File|Image|MediaWiki|Template|Help|Category|Portal|Draft"
    r"|Module|TimedText)(?:[ _]talk)?):"
)
_END_OF_DUMP = b"</mediawiki>"


class Article(NamedTuple):
    title: str
    wikitext: str
    source: str
    fields: Mapping[str, Any]  # whatever else its record holds, such as a label


@dataclass
class ArticleReadStats:
    counts: Counter[str] = field(default_factory=Counter)  # pages by outcome
    errors: list[tuple[str, str]] = field(default_factory=list)  # source and reason
    input_bytes: int = 0

    @property
    def interrupted(self) -> bool:
        """Whether a rerun should read the input again."""
        return bool(self.errors)

    def merge_stats(self, other: ArticleReadStats) -> None:
        self.counts.update(other.counts)
        # Two adjacent splits can report the same corruption.
        self.errors += [error for error in other.errors if error not in self.errors[-1:]]

    def record_unreadable(self, source: str, reason: str) -> None:
        self.counts["unreadable"] += 1
        if self.counts["unreadable"] <= _MAX_LISTED_ERRORS:
            self.errors.append((source, reason))


class _UnreadableRecordError(Exception):
    """One record is invalid, and reading can continue with the next."""


def read_articles(splits: Iterable[ArticleSplit], stats: ArticleReadStats) -> Iterator[Article]:
    """Yield the articles of `splits`. Skipped pages and read errors are recorded in `stats`, not raised."""
    for split in splits:
        byte_range, split_stats = split.byte_range, ArticleReadStats()
        try:
            with open_source(byte_range.source, byte_range.end) as file:
                chunks = decompress_range(file, split.compression, byte_range.start, byte_range.end)
                for article in _READERS[split.input_format](split, chunks, split_stats):
                    if outcome := get_skip_reason(article):
                        split_stats.counts[outcome] += 1
                    else:
                        yield article
        except (HonsparkError, OSError, _UnreadableRecordError) as error:
            split_stats.errors.append((byte_range.path, describe_error(error)))
        if (unlisted_count := split_stats.counts["unreadable"] - _MAX_LISTED_ERRORS) > 0:
            split_stats.errors.append(
                (byte_range.path, f"{unlisted_count:,} more records after byte {byte_range.start:,} cannot be read")
            )
        stats.merge_stats(split_stats)


def get_skip_reason(article: Article) -> str | None:
    namespace = article.fields.get("ns")
    if _NAMESPACE.match(article.title) if namespace is None else str(namespace).strip() != "0":
        return "other_namespace"
    if article.fields.get("redirect") or _REDIRECT.match(article.wikitext):
        return "redirect"
    return None if article.wikitext.strip() else "empty"


def _iter_records(split: ArticleSplit, chunks: Chunks, marker: bytes) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Yield (number, fragments) for each record. Data before the first `marker` belongs to the previous split."""
    for number, group in groupby(iter_record_fragments(chunks, marker), itemgetter(0)):
        if number or not split.byte_range.start:
            yield number, map(itemgetter(1), group)


def _format_location(split: ArticleSplit, record: str, number: int) -> str:
    after = f" after byte {split.byte_range.start:,}" if split.byte_range.start else ""
    return f"{split.byte_range.path}, {record} {number:,}{after}"


def _join_fragments(fragments: Iterable[bytes]) -> bytes:
    joined = bytearray()
    for fragment in fragments:
        joined += fragment
        if len(joined) > MAX_ARTICLE_BYTES:
            raise _UnreadableRecordError(ARTICLE_TOO_LARGE_MESSAGE)
    return bytes(joined)


def _decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _UnreadableRecordError("it is not UTF-8 text. Save it as UTF-8") from error


def _read_wikitext(split: ArticleSplit, chunks: Chunks, stats: ArticleReadStats) -> Iterator[Article]:
    name = split.byte_range.path.rpartition("/")[2]
    title = re.sub(
        rf"(?:\.(?:txt|wiki|wikitext|mediawiki|mw))?{COMPRESSED_SUFFIX_PATTERN}", "", name, flags=re.IGNORECASE
    )
    yield Article(
        title.replace("_", " "), _decode_text(_join_fragments(chunk for chunk, _ in chunks)), split.byte_range.path, {}
    )


def _read_json_lines(split: ArticleSplit, chunks: Chunks, stats: ArticleReadStats) -> Iterator[Article]:
    for number, fragments in _iter_records(split, chunks, b"\n"):
        try:
            if line := _decode_text(_join_fragments(fragments).strip()):
                yield _parse_line(line, split.byte_range.path)
        except _UnreadableRecordError as error:
            stats.record_unreadable(_format_location(split, "line", number + (not split.byte_range.start)), str(error))


def _parse_line(line: str, source: str) -> Article:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise _UnreadableRecordError("it is not JSON, or is cut off") from error
    fields = {name.strip().lower(): value for name, value in record.items()} if isinstance(record, dict) else {}
    title, wikitext = fields.pop("title", None), fields.pop("wikitext", None)
    if not (isinstance(title, str | int) and isinstance(wikitext, str)):
        raise _UnreadableRecordError('it needs a "title" and a "wikitext", both as text')
    return Article(" ".join(str(title).encode(errors="replace").decode().split()), wikitext, source, fields)


def _read_dump(split: ArticleSplit, chunks: Chunks, stats: ArticleReadStats) -> Iterator[Article]:
    """Parse each page separately, so that corruption affects one page and no DTD is ever read."""
    detector = _TruncationDetector(chunks)
    for number, fragments in _iter_records(split, iter(detector), b"<page>"):
        if not number:
            continue  # the description of the wiki
        page = _DumpPageParser()
        try:
            yield page.read(fragments, split.byte_range.path)
        except _UnreadableRecordError as error:
            stats.record_unreadable(
                _format_location(split, "page", number) + (f" ({page.title})" if page.title else ""), str(error)
            )
    if detector.is_truncated:
        raise HonsparkError(TRUNCATED_FILE_MESSAGE)


class _TruncationDetector:
    """Wraps chunks, and detects whether they end before the dump's closing tag."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self.is_truncated = False

    def __iter__(self) -> Chunks:
        tail = b""
        for chunk in self._chunks:
            tail = (tail + chunk[0][-1024:])[-1024:]
            yield chunk
        # A split that holds no more than the end of the tag has not seen enough to tell.
        self.is_truncated = len(tail.strip()) >= len(_END_OF_DUMP) and _END_OF_DUMP not in tail


class _DumpPageParser:
    """Keeps only the newest revision, so that a page with its whole history needs no more memory."""

    def __init__(self) -> None:
        self.title = ""
        self._newest = ("", "")  # timestamp and text

    def read(self, fragments: Iterable[bytes], source: str) -> Article:
        try:
            for element in _iter_elements(fragments):
                if element.tag == "title":
                    self.title = element.text or ""
                elif element.tag == "revision":
                    if (timestamp := element.findtext("timestamp", "")) >= self._newest[0]:
                        self._newest = timestamp, element.findtext("text", "")
                    element.clear()
                elif element.tag == "page":
                    fields = {"ns": element.findtext("ns"), "redirect": element.find("redirect") is not None}
                    return Article(self.title, self._newest[1], source, fields)
        except ParseError as error:
            raise _UnreadableRecordError(f"its XML is damaged ({str(error).partition(':')[0]})") from error
        raise _UnreadableRecordError("it ends before </page>")


def _iter_elements(fragments: Iterable[bytes]) -> Iterator[Element]:
    """Yield each XML element at its end tag."""
    parser: Any = XMLPullParser(["end"])
    pending_bytes = 0
    for fragment in fragments:
        pending_bytes += len(fragment)
        parser.feed(fragment)
        for _, element in parser.read_events():
            pending_bytes = 0
            yield element
        if pending_bytes > MAX_ARTICLE_BYTES:
            raise _UnreadableRecordError(ARTICLE_TOO_LARGE_MESSAGE)
    with suppress(ParseError):
        parser.close()  # Expat may have put off the last tags
    yield from (element for _, element in parser.read_events())


_READERS = {"xml": _read_dump, "jsonl": _read_json_lines, "wikitext": _read_wikitext}
