"""Parses wikitext into prose, templates, links and other constructs.

Every pattern stops at the next opening delimiter and never backtracks, so malformed markup takes linear time.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from honspark.apps.wiki import scanner
from honspark.apps.wiki.scanner import REFERENCE

_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_LABEL_LEAK_TEMPLATE = re.compile(
    rb"\{\{\s*+(?i:(?:template:)?(?:(?:featured|good)[ _-]*+(?:article|list)?|[fg]a(?:[ _](?:article|star|link))?"
    rb"|link[ _][fg]a|[^{}|]{0,100}stubs?(?:[ _-][^{}|]{0,30})?))\s*+(?:\|[^{}]*+)?\}\}"
)
_LABEL_LEAK_CATEGORY = re.compile(
    rb"\[\[ *+[Cc](?i:ategory *+: *+(?:[^\[\]|]{0,100}stubs|(?:featured|good)[ _](?:articles|lists)))"
    rb" *+(?:\|[^\[\]]*+)?\]\]"
)
_VERBATIM = re.compile(
    rb"<(?i:%(names)s)\b[^<>]*+(?<!/)>(?:[^<]++|<(?!/?(?i:%(names)s)\b))*+</(?i:%(names)s)\s*+>"
    % {b"names": b"nowiki|pre|math|chem|source|syntaxhighlight|timeline|score|imagemap"}
)
_INFOBOX = re.compile(
    r"(?:template:|#invoke:)?(?:infobox.*|.* infobox|(?:drug|chem|taxo|species|virus|geo)box|automatic taxobox"
    r"|disease ?disorder.*|signsymptom.*|medical resources|medical condition.*)"
)
_IMAGE_FILE = re.compile(rb"\.(?i:jpe?g|png|svg|gif)[ \t]*+(?:\n|\||\Z)")
_MAX_NAME_LENGTH = 120


class Section(NamedTuple):
    level: int  # 0 for the lead
    heading: str
    paragraphs: list[str]
    list_items: list[str]


@dataclass(frozen=True)
class ParsedWikitext:
    source: bytes  # without comments, blank lines and whatever names the class
    sections: list[Section]
    templates: list[str]  # the name of each use, in lower case
    infoboxes: list[tuple[str, bytes]]  # name and content
    footnotes: list[bytes]
    reused_footnotes: int
    short_footnotes: int
    links: list[bytes]
    external_links: int  # outside footnotes and templates
    images: list[bytes]  # each with its options and caption
    categories: list[str]
    other_languages: int
    tables: list[bytes]

    @property
    def references(self) -> int:
        return len(self.footnotes) + self.reused_footnotes + self.short_footnotes

    @property
    def infobox_bytes(self) -> int:
        return sum(len(content) for _, content in self.infoboxes)

    @cached_property
    def infobox_images(self) -> int:
        """Those that are named as a value. Those in brackets are among `images`."""
        return sum(max(len(_IMAGE_FILE.findall(box)) - box.count(b"[[File:"), 0) for _, box in self.infoboxes)

    @cached_property
    def text(self) -> str:
        """All that reads as sentences or list items."""
        return "\n".join([line for section in self.sections for line in (*section.paragraphs, *section.list_items)])


def strip_label_leaks(wikitext: str) -> bytes:
    """Remove comments and the markup that names the class, and the blank lines that would reveal its removal."""
    text = _COMMENT.sub(b"", wikitext.replace(REFERENCE, "").encode(errors="replace"))
    text = _LABEL_LEAK_CATEGORY.sub(b"", _LABEL_LEAK_TEMPLATE.sub(b"", text))
    return b"\n".join(filter(None, map(bytes.strip, text.split(b"\n"))))


def parse_wikitext(wikitext: str) -> ParsedWikitext:
    source = strip_label_leaks(wikitext)
    text = _VERBATIM.sub(b" ", source)
    prose, spans = scanner.scan_wikitext(text)

    def get_names(kind: int) -> list[bytes]:
        return [text[start : min(bar, start + _MAX_NAME_LENGTH)] for start, bar, _ in spans[kind].tolist()]

    def get_contents(kind: int) -> list[bytes]:
        return [text[start:end] for start, end in _select_outermost_spans(spans[kind][:, ::2].tolist())]

    templates = list(map(_normalize_name, get_names(scanner.TEMPLATE)))
    boxes = {
        (int(spans[scanner.TEMPLATE][n, 0]), int(spans[scanner.TEMPLATE][n, 2])): name
        for n, name in enumerate(templates)
        if _is_infobox(name)
    }
    galleries = [line for gallery in get_contents(scanner.GALLERY) for line in gallery.split(b"\n") if line]
    return ParsedWikitext(
        source=source,
        sections=_split_sections(prose),
        templates=templates,
        infoboxes=[(boxes[start, end], text[start:end]) for start, end in _select_outermost_spans(list(boxes))],
        footnotes=get_contents(scanner.FOOTNOTE),
        reused_footnotes=len(spans[scanner.REUSED_NOTE]),
        short_footnotes=len(spans[scanner.SHORT_NOTE]),
        links=get_names(scanner.LINK),
        external_links=len(spans[scanner.EXTERNAL]),
        images=get_contents(scanner.IMAGE) + galleries,
        categories=[_normalize_name(name.partition(b":")[2]) for name in get_names(scanner.CATEGORY)],
        other_languages=len(spans[scanner.LANGUAGE]),
        tables=get_contents(scanner.TABLE),
    )


def _select_outermost_spans(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drop the nested ones of `spans`, which are in closing order. Their total length would be quadratic."""
    outermost: list[tuple[int, int]] = []
    for span in spans:
        while outermost and outermost[-1][0] > span[0]:
            outermost.pop()
        outermost.append(span)
    return outermost


@lru_cache(maxsize=1 << 12)
def _normalize_name(raw_name: bytes) -> str:
    return " ".join(raw_name.decode(errors="replace").replace("_", " ").lower().split())


@lru_cache(maxsize=1 << 12)
def _is_infobox(name: str) -> bool:
    return _INFOBOX.fullmatch(name) is not None


def _split_sections(text: str) -> list[Section]:
    sections = [section := Section(0, "", [], [])]
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line[0] == "=" and line.rstrip(REFERENCE).endswith("="):
            section = Section(len(line) - len(line.lstrip("=")), line.strip(f"= {REFERENCE}"), [], [])
            sections.append(section)
        elif line[0] in "*#;:":
            section.list_items.append(line)
        elif line[0] not in "|!" and " " in line:
            section.paragraphs.append(line)
    return sections
