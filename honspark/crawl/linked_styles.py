"""Fetches a site's linked style sheets, and selects the rules that decide which text of a page is hidden.

The rules are stored with the page, and `pipeline.extract` evaluates them. Selection errs towards keeping a rule.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from honspark.core.urls import get_origin, resolve_url, split_host, unescape_url
from honspark.crawl.client import PoliteClient
from honspark.crawl.documents import HtmlDocument
from honspark.crawl.failures import FetchFailure
from honspark.sites import get_registrable_domain

MAX_SHEET_COUNT = 5  # per site, since each costs the delay between requests
_MAX_RULES_LENGTH = 16_000  # characters, in a WARC header
_MAX_NESTING_DEPTH = 8
_UNREAD_SHEET = '@import "unread";'  # tells the extractor that these rules are not all that apply

_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
# Each starts with a literal, which `re` searches for quickly.
_CLASS_VALUE, _ID_VALUE = (re.compile(name + rb"""=("[^"]*+|'[^']*+|[^\s>]++)""") for name in (b"class", b"id"))
_FONT_SHEET = re.compile(r"//fonts\.")
# These style widgets, and not the site's own text.
_LIBRARY_SHEET = re.compile(r"/wp-includes/|/plugins/|/node_modules/|/vendors?/|awesome|icons?\b|jquery|animate", re.I)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_IMPORT = re.compile(r"""@import\s*+(?:url\(\s*+)?["']?([^"')\s]++)["']?\s*+\)?([^;{}]*+);?""", re.IGNORECASE)
_UNSAFE_CHARACTER = re.compile(r"[<\x00-\x1f\x7f]")  # in a header line, or inside <style>
_BRACE = re.compile(r"([{}])")
_URL_VALUE = re.compile(r"url\([^()]*+\)", re.IGNORECASE)
_DECLARATION = re.compile(
    r"(?<![^;\s])(?:display|(?:content-)?visibility|opacity|transform|font(?:-size)?|text-(?:indent|shadow)|clip(?:-path)?"
    r"|overflow(?:-y)?|(?:m(?:ax|in)-)?(?:height|width)|position|left|top|right|margin-(?:left|top)|float|color"
    r"|padding-(?:left|top|bottom)|background(?:-color|-image|-clip)?|animation(?:-name)?|-webkit-(?:text|back)[\w-]*+)"
    r"\s*+:[^;]++"
)
_CUSTOM_PROPERTY = re.compile(r"(?<![^;\s])(--[\w-]++)\s*+:\s*+([#a-z][^;]*+)")  # whose value may be a colour
_COLOR_REFERENCE = re.compile(r"(?:color|background)\s*+:\s*+var\(\s*+(--[\w-]++)")
_REFERENCE = re.compile(rb"var\(\s*+(--[\w-]++)")
_HIDING_DECLARATION = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|clip(?:-path)?\s*:|scale\(0[,)]|:\s*-(?:\d{3}|\d\d+r?em)"
    r"|(?:opacity|font(?:-size)?|height|width)\s*:\s*(?:0(?![.\d])|1px|0?\.0)"
)
_SELECTOR = re.compile(r"(?:[^,(]++|\([^()]*+\)|\()++")
_ARGUMENTS = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]")
_COMBINATOR = re.compile(r"[\s>+~]+")
_NAME = re.compile(r"[.#]((?:[\w-]|\\.)++)")

_resolve_sheet_url = lru_cache(maxsize=1024)(resolve_url)


@dataclass(frozen=True)
class _Rule:
    text: str  # with one selector, inside its at-rules
    names: frozenset[str]  # the classes and ids in the selector
    subject_names: frozenset[str]  # those of the element that it styles
    may_hide: bool = False
    sets_color: bool = False


@dataclass
class _StyleSheet:
    is_complete: bool = False
    imports: list[str] = field(default_factory=list)
    rules: list[_Rule] = field(default_factory=list)
    definitions: defaultdict[str, list[_Rule]] = field(default_factory=lambda: defaultdict(list))  # by custom property
    # Indices into `rules`, by each name that makes them relevant to a page, or by "" if they name none.
    indices_by_name: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def select_rules(self, names: set[str]) -> list[_Rule]:
        indices = {index for name in self.indices_by_name.keys() & names for index in self.indices_by_name[name]}
        return [self.rules[index] for index in sorted(indices)]


class LinkedStyles:
    """The style sheets of one site's crawl, each fetched once."""

    def __init__(self, client: PoliteClient) -> None:
        self._client = client
        self._sheets: dict[str, _StyleSheet] = {}

    async def select_rules(self, document: HtmlDocument, body: bytes) -> str | None:
        """Return one line of CSS with the linked rules for `document`, or None if none of them can hide its text."""
        sheets: list[tuple[_StyleSheet, str]] = []
        page_host = split_host(document.url)[0]
        links = (_parse_sheet_link(element) for element in document.link_elements if b"stylesheet" in element)
        for reference, media in filter(None, links):
            is_absolute = reference.startswith(("/", "https://", "http://"))
            if url := _resolve_sheet_url(get_origin(document.base) if is_absolute else document.base, reference):
                sheets += [(sheet, media) for sheet in await self._load_sheets(url, page_host, MAX_SHEET_COUNT)]
        if not any(sheet.rules or sheet.definitions for sheet, _ in sheets):
            return None
        names = _extract_element_names(body) | {""}
        rules = [(rule, media) for sheet, media in sheets for rule in sheet.select_rules(names)]
        hiding_rules = [rule for rule, _ in rules if rule.may_hide and rule.names <= names]
        # Colours are judged only against all backgrounds, and so only if every rule is known.
        is_complete = all(sheet.is_complete for sheet, _ in sheets)
        if is_complete and len(text := _join_rules(rules)) <= _MAX_RULES_LENGTH:
            definitions = _join_rules(_select_definitions(sheets, names, text, body))
            if len(definitions + text) <= _MAX_RULES_LENGTH:
                is_needed = hiding_rules or definitions or any(rule.sets_color for rule, _ in rules)
                return definitions + text if is_needed else None
        hidden_names = frozenset().union(*(rule.subject_names for rule in hiding_rules))
        text = _join_rules([(rule, media) for rule, media in rules if _may_affect(rule, hidden_names)])
        return _UNREAD_SHEET + text if hiding_rules and len(text) <= _MAX_RULES_LENGTH else None

    async def _load_sheets(self, url: str, page_host: str, max_depth: int) -> list[_StyleSheet]:
        """Return the sheet at `url` after those that it imports. One that was not read is empty and incomplete."""
        if _FONT_SHEET.search(url):
            return []
        key = url.partition("?")[0] if ".css?" in url else url  # the query is a version, or differs on each page
        if key not in self._sheets and len(self._sheets) < MAX_SHEET_COUNT and _is_own_sheet(url, page_host):
            self._sheets[key] = await self._fetch_sheet(url)
        if key not in self._sheets or not max_depth:
            return [_StyleSheet()]
        imported = []
        for import_url in self._sheets[key].imports[:MAX_SHEET_COUNT]:
            imported += await self._load_sheets(import_url, page_host, min(max_depth - 1, 1))
        return [*imported, self._sheets[key]]

    async def _fetch_sheet(self, url: str) -> _StyleSheet:
        try:
            response = await self._client.download(url)
        except FetchFailure:
            return _StyleSheet()
        if not response.ok or response.truncated or "html" in response.content_type:
            return _StyleSheet()
        return _parse_sheet(response.body.decode("utf-8-sig", "replace"), response.url)


@lru_cache(maxsize=1024)  # each page of a site has the same elements
def _parse_sheet_link(element: bytes) -> tuple[str, str] | None:
    """Return the reference and the media query, or "", if the <link> `element` applies a style sheet on a screen."""
    attributes = {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(element.decode("latin-1"))}
    relations, media = attributes.get("rel", "").lower().split(), attributes.get("media", "").strip().lower()
    if "stylesheet" not in relations or "alternate" in relations or "disabled" in attributes or media == "print":
        return None
    return unescape_url(attributes.get("href", "")), "" if media in ("all", "screen") else media


def _extract_element_names(body: bytes) -> set[str]:
    values = {*_CLASS_VALUE.findall(body), *_ID_VALUE.findall(body)}
    return set(b" ".join(values).replace(b'"', b"").replace(b"'", b"").decode(errors="replace").lower().split())


@lru_cache(maxsize=1024)
def _is_own_sheet(url: str, page_host: str) -> bool:
    host, path = split_host(url)
    return get_registrable_domain(host) == get_registrable_domain(page_host) and not _LIBRARY_SHEET.search(path)


def _select_definitions(
    sheets: list[tuple[_StyleSheet, str]], names: set[str], css: str, body: bytes
) -> list[tuple[_Rule, str]]:
    """Return the rules that define the custom properties that `body`, or a colour in `css`, refers to."""
    if not any(sheet.definitions for sheet, _ in sheets):
        return []
    properties = list(dict.fromkeys([*_COLOR_REFERENCE.findall(css), *_find_references(body)]))
    known_properties, definitions = set(properties), []
    for name in properties:  # the list grows by the properties that the definitions refer to
        for sheet, media in sheets:
            for rule in sheet.definitions.get(name, ()):
                if not rule.subject_names or not rule.subject_names.isdisjoint(names):
                    definitions.append((rule, media))
                    properties += sorted(set(_find_references(rule.text.encode())) - known_properties)
                    known_properties.update(properties[len(known_properties) :])
    return definitions


def _find_references(text: bytes) -> list[str]:
    return [name.decode().lower() for name in _REFERENCE.findall(text)]


def _may_affect(rule: _Rule, hidden_names: frozenset[str]) -> bool:
    return not rule.subject_names or not rule.subject_names.isdisjoint(hidden_names) or "font-size" in rule.text


def _join_rules(rules: list[tuple[_Rule, str]]) -> str:
    text = "".join(f"@media {media}{{{rule.text}}}" if media else rule.text for rule, media in rules)
    return " ".join(_UNSAFE_CHARACTER.sub(" ", text.encode("ascii", "replace").decode()).split())


def _parse_sheet(css: str, url: str) -> _StyleSheet:
    css = _COMMENT.sub(" ", css)
    sheet = _StyleSheet(is_complete=True)
    for reference, condition in _IMPORT.findall(css):
        if not condition.strip() and (import_url := resolve_url(url, reference)):
            sheet.imports.append(import_url)
        else:
            sheet.is_complete = False
    for at_rules, selectors, block in _iter_rule_blocks(_URL_VALUE.sub("url()", _IMPORT.sub("", css)).lower()):
        declarations = ";".join(_DECLARATION.findall(block))
        custom_properties = _CUSTOM_PROPERTY.findall(block) if "--" in block else []
        if not declarations and not custom_properties:
            continue
        may_hide, sets_color = bool(_HIDING_DECLARATION.search(declarations)), "color" in declarations
        for selector in _SELECTOR.findall(selectors):
            if "::" in selector:
                continue
            plain = _ARGUMENTS.sub("", selector).strip()
            names, subject_names = _find_names(plain), _find_names(_COMBINATOR.split(plain)[-1])
            prefix, suffix = "".join(f"{prelude}{{" for prelude in (*at_rules, selector)), "}" * (len(at_rules) + 1)
            for name, value in custom_properties:
                sheet.definitions[name].append(_Rule(f"{prefix}{name}:{value}{suffix}", names, subject_names))
            if declarations:
                for name in subject_names or names or [""]:
                    sheet.indices_by_name[name].append(len(sheet.rules))
                sheet.rules.append(_Rule(prefix + declarations + suffix, names, subject_names, may_hide, sets_color))
    return sheet


def _find_names(selector: str) -> frozenset[str]:
    return frozenset(name.replace("\\", "") for name in _NAME.findall(selector))


def _iter_rule_blocks(css: str) -> Iterator[tuple[list[str], str, str]]:
    """Yield the enclosing preludes, the selectors and the declarations of each innermost block of `css`."""
    preludes: list[str] = []
    parts, is_innermost = _BRACE.split(css), False
    for text, brace in zip(parts[::2], parts[1::2], strict=False):
        if brace == "{":
            preludes.append(text.rpartition(";")[2].strip())
        elif preludes:
            selectors = preludes.pop()
            is_rule = is_innermost and len(preludes) <= _MAX_NESTING_DEPTH and not selectors.startswith("@")
            if is_rule and not any("keyframes" in prelude or prelude == "@media print" for prelude in preludes):
                yield preludes, selectors, text
        is_innermost = brace == "{"
