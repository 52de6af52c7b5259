"""Lists the input files, detects their format and compression, and splits the large ones."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Literal, NamedTuple

from honspark.apps.wiki.streams import can_split, decompress_range, detect_compression
from honspark.errors import HonsparkError, UsageError
from honspark.pipeline.read.inputs import FileKind, find_sources
from honspark.pipeline.read.splits import Split, split_sources
from honspark.settings import Settings
from honspark.storage.files import describe_error, open_source
from honspark.storage.sources import Source, strip_credentials

InputFormat = Literal["xml", "jsonl", "wikitext"]

COMPRESSED_SUFFIX_PATTERN = r"(?:\.(?:gz|bz2|xz))?$"
_FILES = FileKind(
    "MediaWiki XML, JSON Lines or wikitext",
    re.compile(
        rf"\.(?:xml(?:-p\d[\w-]*)?|jsonl|ndjson|wiki|wikitext|mediawiki){COMPRESSED_SUFFIX_PATTERN}", re.IGNORECASE
    ),
)
_NAMED_AS_RECORDS = re.compile(
    rf"\.(?:(?P<xml>xml(?:-p\d[\w-]*)?)|jsonl?|ndjson){COMPRESSED_SUFFIX_PATTERN}", re.IGNORECASE
)
_DUMP_LANGUAGE = re.compile(rb"""<mediawiki\b[^>]*\bxml:lang=["']([\w-]+)""")
MIN_SPLIT_BYTES = 8 << 20
_TARGET_SPLIT_COUNT = 4096
_HEAD_BYTES = 4096
_INPUT_HINT = "Give a MediaWiki XML export, JSON Lines or wikitext"


class ArticleSplit(NamedTuple):
    byte_range: Split
    input_format: InputFormat = "wikitext"
    compression: str | None = None


def plan_article_splits(
    inputs: Sequence[str], settings: Settings, split_bytes: int | None = None
) -> list[ArticleSplit]:
    """Return the splits of `inputs`. An unusable file becomes one split that reports the error when it is read."""
    if not inputs:
        raise UsageError(f"No file is named. {_INPUT_HINT}.")
    sources, splits = find_sources(inputs, settings, _FILES), []
    split_bytes = split_bytes or max(MIN_SPLIT_BYTES, sum(source.size for source in sources) // _TARGET_SPLIT_COUNT)
    for source in sources:
        try:
            splits += _split_source(source, split_bytes)
        except (HonsparkError, OSError) as error:
            splits.append(ArticleSplit(Split(replace(source, error=describe_error(error)), 0, 0)))
    return splits


def _split_source(source: Source, split_bytes: int) -> list[ArticleSplit]:
    with open_source(source) as file:
        compression = detect_compression(file)
        input_format = _detect_input_format(strip_credentials(source.path), _read_head(file, compression, source.size))
        ranges = split_sources([source], split_bytes)
        if len(ranges) > 1 and (input_format == "wikitext" or not can_split(file, compression)):
            ranges = [Split(source, 0, source.size)]
    return [ArticleSplit(byte_range, input_format, compression) for byte_range in ranges]


def _read_head(file: IO[bytes], compression: str | None, size: int) -> bytes:
    head = b""
    try:
        for chunk, _ in decompress_range(file, compression, 0, size):
            head = (head + chunk).removeprefix(codecs.BOM_UTF8).lstrip()
            if len(head) >= _HEAD_BYTES:
                break
    except HonsparkError:
        if not head:  # otherwise what comes before the damage is still worth reading
            raise
    return head[:_HEAD_BYTES]


def _detect_input_format(path: str, head: bytes) -> InputFormat:
    if not head:
        raise HonsparkError("the file is empty")
    if b"\0" in head:
        raise HonsparkError(f"it is not UTF-8 text. {_INPUT_HINT}, saved as UTF-8")
    name = _NAMED_AS_RECORDS.search(path)
    if (name and name["xml"]) or re.match(rb"<(?:\?xml|mediawiki|page>|(?i:!doctype|html))", head):
        if b"<mediawiki" not in head:
            raise HonsparkError(f"it does not open with <mediawiki>. {_INPUT_HINT}")
        if (language := _DUMP_LANGUAGE.search(head)) and not language[1].startswith(b"en"):
            raise HonsparkError(f"its wiki's language is {language[1].decode()}, and only English can be graded")
        return "xml"
    if re.match(rb'\[\s*\{\s*"|\{\s*\n\s*"', head):
        raise HonsparkError("it is JSON, but not JSON Lines. Write one object on each line, as `jq -c` does")
    if re.search(r"\.[ct]sv" + COMPRESSED_SUFFIX_PATTERN, path, re.IGNORECASE):
        raise HonsparkError(f"it is a table. {_INPUT_HINT}")
    return "jsonl" if name or re.match(rb'\{\s*"', head) else "wikitext"
