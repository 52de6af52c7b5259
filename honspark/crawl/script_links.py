"""Finds navigation by script: the URLs in event handlers and data attributes, and controls that name no URL."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from honspark.pipeline.extract.consent import is_consent_setting
from honspark.pipeline.extract.outline import ATTRIBUTES_PATTERN, PageOutline
from honspark.pipeline.extract.policy_links import classify_policy_link

_MAX_ELEMENTS = 500
_MAX_TAG_LENGTH = 1000
_URL_ATTRIBUTES = (b"data-href", b"data-url", b"data-link", b"routerlink", b"formaction")
_LITERAL = r"""(?:["'`]|&quot;|&#0?39;|&#x27;)(?P<url>[^"'`<>\s]{1,500}?)(?:["'`]|&quot;|&#0?39;|&#x27;)"""
_NAVIGATION = (
    rf"(?:location(?:\.href)?\s*+=|(?:location\.(?:assign|replace)|window\.open)\s*+\()\s*+{_LITERAL}(?!\s*\+)"
)
_HANDLER_URL = re.compile(_NAVIGATION.encode())
_PATH_ARGUMENT = re.compile(rb"""\(\s*+["'](?P<url>/[\w./-]{2,200}|[\w./-]{1,200}\.(?:html?|php|aspx?|pdf))["']""")
_ATTRIBUTE_URL = re.compile(rb"""=\s*+["']?(?P<url>[^"'<>\s]++)""")
# A script or an onload handler that does nothing but redirect, at once or after a timer.
_REDIRECT = re.compile(
    rf"""(?:<script[^<>]*+>|\sonload=["'])\s*+(?:<!--\s*+)?(?:window\.onload\s*+=\s*+)?(?:(?:window\.)?setTimeout\s*+\(\s*+)?"""
    rf"""(?:function\s*+\(\)\s*+\{{|\(\)\s*+=>\s*+\{{?)?\s*+(?:(?:window|document|top|self)\.){{0,2}}(?!window\.open)"""
    rf"{_NAVIGATION}".encode(),
    re.IGNORECASE,
)
# By a marker: a form that is only a button, and the options of a menu that navigates when one is selected.
_FORM_LINKS = {
    b"<form": re.compile(
        rb"""<form(?![^<>]{0,300}?post)\s[^<>]{0,300}?action=["'](?P<url>[^"'<>\s]{1,500})["'][^<>]{0,300}>\s*+"""
        rb"<button[^<>]{0,300}>(?P<label>[^<]{1,100})</button>\s*+</form>"
    ),
    b"onchange": re.compile(
        rb"""<option\svalue=["'](?P<url>(?:/|https?:)[^"'<>\s]{1,500}|[\w./-]{1,200}\.(?:html?|php))["'][^<>]{0,99}>"""
        rb"(?P<label>[^<]{1,100})"
    ),
}
_ELEMENT = re.compile(rf"<([a-z][\w-]*+)({ATTRIBUTES_PATTERN})>".encode())
_CONTROL = re.compile(rf"<(a|button|span|div|li|p)(?=[\s>])({ATTRIBUTES_PATTERN})>?".encode())
_LABEL = re.compile(rb"""\s(?:value|aria-label|title)=["']([^"']{1,100})""")
_REAL_HREF = re.compile(rb"""\shref\s*+=\s*+(?!["']?(?:#!?["'\s]|#?$|javascript:)|""|'')""")
_FRAGMENT_HREF = re.compile(rb"""\shref\s*+=\s*+["']?#(?P<prefix>!?/|!)?\w""")
_HANDLER = re.compile(rb"""\s(?:onclick|@click|v-on:click|ng-click|x-on:click)|role=["']?(?:link|button)""")
_HOOK = re.compile(rb"""\s(?:id|data-[\w-]++)=|\bjs-|javascript:(?!void|;)""")
_HOOK_NAME = re.compile(rb"^js-|(?:^|[-_])(?:open|show|trigger)(?:[-_]|$)")
_CLASS_OR_ID = re.compile(rb"""\s(?:class|id)=["']([^"']{1,200})""")
_SHORT_TEXT = re.compile(rb"\s*+[^<]{3,50}+</")
_TOGGLE = re.compile(rb"dropdown|submenu|aria-haspopup=.(?:true|menu)|aria-expanded|type=.?submit|accordion|tab\b")
_NAME = re.compile(rb"""(?<!\sid=)["'#(]([a-z][\w-]{2,60})["')]""")


def extract_script_links(page: PageOutline) -> Iterator[tuple[bytes, str]]:
    """Yield the undecoded reference and the label of each element that navigates to a literal URL by script."""
    for marker in (b"onclick", b"javascript:", *_URL_ATTRIBUTES):
        position = 0
        for _ in range(_MAX_ELEMENTS if marker in page.markup else 0):  # which is much shorter than the source
            if (position := page.source.find(marker, position + 1)) < 0:
                break
            start = page.source.rfind(b"<", max(position - _MAX_TAG_LENGTH, 0), position)
            tag = _ELEMENT.match(page.source, start, position + _MAX_TAG_LENGTH) if start >= 0 else None
            if not tag or tag.end() < position:
                continue
            if marker in _URL_ATTRIBUTES:
                target = _ATTRIBUTE_URL.match(page.body, position + len(marker), tag.end())
            else:
                span = page.body, position, tag.end()
                target = _HANDLER_URL.search(*span) or _PATH_ARGUMENT.search(*span)
            if target and (label := _extract_label(page, page.source, tag)):
                yield target["url"], label
    patterns = [pattern for marker, pattern in _FORM_LINKS.items() if marker in page.markup]
    for match in islice(chain.from_iterable(pattern.finditer(page.source) for pattern in patterns), _MAX_ELEMENTS):
        yield page.body[slice(*match.span("url"))], page.extract_text(match["label"])


def find_script_redirect(page: PageOutline) -> bytes | None:
    """Return the undecoded reference to which `page` redirects unconditionally by script, or None."""
    redirect = _REDIRECT.search(page.body) if b"location" in page.source else None
    return redirect["url"] if redirect else None


def find_policy_controls(page: PageOutline, has_script: bool) -> dict[str, int]:
    """Return the `PolicyKind` bits by label of the controls that only a browser can follow."""
    controls: dict[str, int] = {}
    for tag in _CONTROL.finditer(page.markup):
        name, attributes = tag[1], tag[2]
        is_link = name == b"a"
        is_route = is_link and has_script and _is_fragment_route(page, attributes)
        has_url = is_link and not is_route and _REAL_HREF.search(attributes)
        if has_url or not (attributes or name in (b"a", b"button")):
            continue
        is_hooked = name == b"button" or (is_link and (b"href" not in attributes or _HOOK.search(attributes)))
        is_control = is_route or _HANDLER.search(attributes) or (has_script and is_hooked)
        may_be_control = has_script and (is_link or _SHORT_TEXT.match(page.markup, tag.end()))
        if not (is_control or may_be_control) or _TOGGLE.search(attributes):
            continue
        label = _extract_label(page, page.markup, tag)
        kinds = 0 if is_consent_setting(label) else classify_policy_link("", label)
        if kinds and (is_control or _is_selected_by_script(page, attributes)) and not _opens_element(page, attributes):
            controls[label] = kinds
    return controls


def _is_fragment_route(page: PageOutline, attributes: bytes) -> bool:
    """Return whether the link with `attributes` leads to a fragment that a script handles, such as `#/privacy`."""
    fragment = _FRAGMENT_HREF.search(attributes)
    return bool(fragment and (fragment["prefix"] or b"hashchange" in page.source))


def _is_selected_by_script(page: PageOutline, attributes: bytes) -> bool:
    """Return whether a class or an id in `attributes` is named as a script's hook, or has a click listener."""
    names = b" ".join(_CLASS_OR_ID.findall(attributes)).split()[:10]
    listeners = (rb"""[.#"']%b["']\)[^;]{0,60}?click""" % re.escape(name) for name in names)
    return any(map(_HOOK_NAME.search, names)) or any(re.search(listener, page.source) for listener in listeners)


def _opens_element(page: PageOutline, attributes: bytes) -> bool:
    """Return whether `attributes` name an element that already has text, such as a modal dialog."""
    for name in _NAME.findall(attributes)[:10]:
        element = re.search(rb"""\sid=["']?[\w-]{0,10}%b[\w-]{0,10}["'\s][^<>]{0,200}>(?!\s*</)""" % name, page.markup)
        if element and element[0].partition(b">")[0] not in attributes:
            return True
    return False


def _extract_label(page: PageOutline, markup: bytes, tag: re.Match[bytes]) -> str:
    content = markup[tag.end() : tag.end() + _MAX_TAG_LENGTH].partition(b"</" + tag[1])[0]
    label, attribute = "" if tag[1] == b"input" else page.extract_text(content), _LABEL.search(tag[2])
    return label or (page.extract_text(attribute[1]) if attribute else "")
