"""Decide whether a visitor can read an element's text, now or after a click, and which zones the element is in."""

from typing import NamedTuple

import numpy as np

from honspark.pipeline.extract import cascade as c
from honspark.pipeline.extract import declarations as d
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract import stylesheets as s
from honspark.pipeline.extract import tags as t
from honspark.pipeline.extract.custom_properties import REFERENCE, resolve_color
from honspark.pipeline.extract.declarations import Record, Records
from honspark.pipeline.extract.kernels import (
    HASH_SEED,
    Bytes,
    Ints,
    compile_inline,
    compile_subroutine,
    find_byte,
    get_item,
    hash_text,
    look_up_key,
    starts_with,
    trailing_zeros,
    update_hash,
)
from honspark.pipeline.extract.references import add_script_references, allocate_references, is_referenced
from honspark.pipeline.extract.scanning import contains_text, is_letter
from honspark.pipeline.extract.tree import BODY_DEPTH, ELEMENT, MAX_DEPTH

LINKED_RULES_TYPE = b"text/x-linked-css"  # the `type` of a <style> that holds the rules of the linked style sheets
_MAX_SCRIPT_BYTES = 12_000  # longer scripts are libraries or data, which mention too many names
_NAME_CACHE_SIZE = 512
_MAX_CONTROL_DISTANCE = 12  # tags between a control and the element that it may toggle

# `has_unread_styles`: a style sheet that was not captured, or a script, may style any element that has a class or id.
_STATE_FIELDS = "tag_count has_scripts has_unread_styles has_script_references last_control"
_STATE = np.dtype([(name, "i8") for name in _STATE_FIELDS.split()], align=True)

_A, _BUTTON, _DIALOG, _FOREIGN_OBJECT, _LINK, _MARK, _SCRIPT, _STYLE, _TEMPLATE, _TEXT = map(
    hash_text, ["a", "button", "dialog", "foreignobject", "link", "mark", "script", "style", "template", "text"]
)
_SPACE, _COLON = b" :"
_HIDING_PROPERTIES = (1 << d.COLOR) - 1
_COLOR_PROPERTIES = 1 << d.COLOR | 1 << d.BACKGROUND | 1 << d.POSITION


class Document(NamedTuple):
    """A page and the working memory for reading it, which kernels cannot allocate."""

    html: Bytes
    name_words: Ints
    name_cache: Ints  # direct-mapped: the hash of a class name, and its flags
    tags: Records
    stack: Records
    references: Bytes
    rule_index: s.RuleIndex
    cascade: c.Cascade
    state: Records


def allocate_document(body: bytes | memoryview) -> Document:
    html = np.frombuffer(body, np.uint8)
    return Document(
        html,
        m.NAME_WORDS,
        np.zeros((_NAME_CACHE_SIZE, 2), np.int64),
        t.allocate_tags(html),
        np.empty(MAX_DEPTH, ELEMENT),
        allocate_references(),
        s.allocate_rule_index(len(body)),
        c.allocate_cascade(len(body)),
        np.zeros(1, _STATE),
    )


@compile_subroutine
def scan_document(document: Document) -> None:
    """Tokenize the page, index its style sheets, and record whether it has scripts or unread styles."""
    html, tags, state = document.html, document.tags, document.state[0]
    state.tag_count = t.scan_tags(html, tags, document.references)
    state.last_control = -_MAX_CONTROL_DISTANCE
    canvas = document.stack[-1]  # the parent of <html>
    canvas.flags = canvas.own_flags = canvas.tag_flags = canvas.scope = canvas.cell = canvas.layout = canvas.color = 0
    canvas.background = d.WHITE
    has_links = has_linked_rules = has_script_files = False
    # The crawler appends the linked rules, but they precede the page's own in the cascade.
    for index in range(state.tag_count - 1, max(0, state.tag_count - 5), -1):
        tag = tags[index]
        if tag.name == _STYLE and starts_with(html, t.get_span(tag, t.TYPE)[0], LINKED_RULES_TYPE):
            s.parse_style_sheet(html, np.int64(tag.end), np.int64(tag.content_end), s.ALWAYS, 0, document.rule_index)
            has_linked_rules = True
    scope = template_depth = 0
    for index in range(t.ROOT_TAG_COUNT, state.tag_count):
        tag = tags[index]
        state.has_scripts |= tag.attribute_flags & m.CONTROL != 0
        if tag.name == _TEMPLATE:
            template_depth = max(0, template_depth + (-1 if tag.kind == t.END_TAG else 1))
            scope = index if template_depth and tag.kind != t.END_TAG else scope if template_depth else 0
        if tag.name not in (_STYLE, _LINK, _SCRIPT) or tag.kind == t.END_TAG or tag.kind == t.COMMENT:
            continue
        (url_start, url_end), (type_start, type_end) = t.get_span(tag, t.VALUE), t.get_span(tag, t.TYPE)
        start, end = np.int64(tag.end), np.int64(tag.content_end)
        media_start, media_end = t.get_span(tag, t.MEDIA)
        condition = s.classify_media_query(html, media_start, media_end)
        if tag.name == _LINK:
            # `type` may precede `rel`; a preloaded sheet becomes a linked one by script.
            has_links |= not s.is_font_url(html, url_start, url_end) and (
                contains_text(html, b"stylesheet", type_start, type_end)
                or contains_text(html, b"css", type_start, type_end)
                or contains_text(html, b".css", url_start, url_end)
            )
        elif tag.name == _STYLE:
            if condition != s.NEVER and (type_start == type_end or starts_with(html, type_start, b"text/css")):
                s.parse_style_sheet(html, start, end, condition, scope, document.rule_index)
        elif url_end:
            is_tracker = t.has_attribute(tag, t.LOADING) and contains_text(html, b"//", url_start, url_end)
            has_script_files |= not is_tracker
    state.has_scripts = state.has_scripts or has_script_files or _has_styling_script(html, tags[: state.tag_count])
    has_imports = document.rule_index.counts[0].unread_imports > 0
    state.has_unread_styles = has_script_files or has_imports or (has_links and not has_linked_rules)


@compile_subroutine
def _is_executable(html: Bytes, tag: Record) -> bool:
    start, end = t.get_span(tag, t.TYPE)
    return start == end or contains_text(html, b"script", start, end) or starts_with(html, start, b"module")


@compile_subroutine
def _has_styling_script(html: Bytes, tags: Records) -> bool:
    """Test whether an inline script may show or hide elements."""
    for index in range(len(tags)):
        tag = tags[index]
        if tag.name == _SCRIPT and tag.kind == t.START_TAG and _is_executable(html, tag):
            start, end = np.int64(tag.end), np.int64(tag.content_end)
            if (
                end - start > _MAX_SCRIPT_BYTES
                or contains_text(html, b"class", start, end)
                or contains_text(html, b".style", start, end)
                or contains_text(html, b"hidden", start, end)
                or contains_text(html, b"show", start, end)
                or contains_text(html, b"toggle", start, end)
            ):
                return True
    return False


@compile_inline
def open_element(document: Document, depth: int, parent: Record, tag_index: int) -> None:
    """Fill `stack[depth]` for the start tag `tags[tag_index]`, inheriting from `parent`."""
    html, tag, element, state = document.html, document.tags[tag_index], document.stack[depth], document.state[0]
    cascade = document.cascade
    style = cascade.style[0]
    c.start_element(element, document.stack[depth - 1].features_end if depth else 0, cascade)
    element.name, element.tag_index, element.tag_flags, element.layout = tag.name, tag_index, tag.flags, 0
    element.scope, element.color, element.background = parent.scope, parent.color, parent.background
    element.cell = tag_index if tag.flags & m.SCOPE and not tag.flags & m.TABLE_FRAME else parent.cell
    c.add_feature(element, tag.name, cascade)
    flags = tag.attribute_flags
    for row in range(t.CLASS, t.ROLE + 1):
        if t.has_attribute(tag, row) and not parent.flags & m.HIDDEN:
            start, end = t.get_span(tag, row)
            flags |= _read_names(document, start, end, row, element)
    if flags & m.HIDING_NAME or tag.name == _DIALOG:
        c.declare_value(style, d.DISPLAY, 1, s.CLASS_PRIORITY)
    if document.rule_index.counts[0].rules and not parent.flags & m.HIDDEN:
        c.apply_rules(document.stack, depth, document.rule_index, cascade)
    if t.has_attribute(tag, t.STYLE):
        start, end = t.get_span(tag, t.STYLE)
        c.apply_inline_style(html, start, end, document.rule_index, style)

    inherited = parent.flags & m.INHERITED
    if tag.flags & m.SCOPE or tag.name == _BUTTON:
        inherited &= ~m.IN_PARAGRAPH
    if inherited & m.FOREIGN:
        inherited &= ~(m.FOREIGN | m.UNPAINTED) if tag.name == _FOREIGN_OBJECT else ~0
        inherited &= ~m.UNPAINTED if tag.name == _TEXT else ~0
        flags |= m.HIDDEN if tag.flags & m.HIDDEN_IN_SVG else 0
    if state.has_unread_styles and t.has_attribute(tag, t.CLASS):
        inherited &= ~(m.TINY | m.INDENTED)
    if style.declared or style.overridden:
        inherited &= ~_get_declared_flags(style)
        element.layout = c.get_value(style, d.LAYOUT)
        hiding = _get_hiding_flags(style, state) if style.declared & _HIDING_PROPERTIES else 0
        if hiding and not _is_openable(document, element, parent, flags, depth):
            flags |= hiding
    _set_colors(html, tag, element, style, state, document.rule_index.custom_properties)
    if flags & m.CONTROL:
        state.last_control = tag_index
    # Class names on the outermost elements describe the page (`has-sidebar`), not a part of it.
    element.own_flags = (flags & ~m.ZONES if tag.flags & m.ROOT else flags) | tag.flags & (m.INHERITED | m.CONTACT)
    element.flags = inherited | element.own_flags


@compile_inline
def _read_names(document: Document, start: int, end: int, row: int, element: Record) -> int:
    """Return the flags of the class, id or role at `start` to `end`, and add its names to the element's features."""
    html, flags, position = document.html, 0, start
    while position < end:
        name, name_start = HASH_SEED, position
        while position < end and get_item(html, position) > _SPACE:
            name = update_hash(name, get_item(html, position) | 32)
            position += 1
        if position > name_start:
            cached = document.name_cache[name & _NAME_CACHE_SIZE - 1]
            if cached[0] != name:
                cached[0], cached[1] = name, _get_name_flags(html, name_start, position, name, document.name_words)
            flags |= cached[1]
            if row != t.ROLE:
                c.add_feature(element, name | (s.CLASS_FEATURE if row == t.CLASS else s.ID_FEATURE), document.cascade)
        position += 1
    if row == t.ID and starts_with(html, start, b"cloak"):  # Joomla
        flags |= m.CONTACT
    if row == t.ID and starts_with(html, start, b"s:"):  # React streams a page in hidden parts and then shows them
        flags |= m.WIDGET
    return flags if row == t.CLASS else flags & ~m.HIDING_NAME


@compile_subroutine
def _get_name_flags(html: Bytes, start: int, end: int, name: int, name_words: Ints) -> int:
    """Return the flags of the words in the name `html[start:end]`, whose hash is `name`."""
    flags, word, previous, word_flags = look_up_key(m.HIDING_CLASSES, name), HASH_SEED, 0, 0
    for position in range(start, end + 1):
        byte = get_item(html, position) if position < end else _SPACE
        if word != HASH_SEED and (not is_letter(byte) or byte < 97 <= previous):
            word_flags, word = look_up_key(name_words, word), HASH_SEED
            flags |= word_flags
        if is_letter(byte):
            word = update_hash(word, byte | 32)
        previous = byte
    return flags | m.WIDGET if word_flags & m.DISPLAY_WORD and _is_responsive_class(html, start, end) else flags


@compile_subroutine
def _is_responsive_class(html: Bytes, start: int, end: int) -> bool:
    has_variant = starts_with(html, start, b"d-") or find_byte(html, _COLON, start, end) < end
    return has_variant and not contains_text(html, b"print", start, end)


@compile_subroutine
def _get_declared_flags(style: Record) -> int:
    """Return the inherited flags that `style` has a value of its own for."""
    return (
        m.INVISIBLE * c.is_declared(style, d.VISIBILITY)
        | m.TINY * c.is_declared(style, d.FONT_SIZE)
        | m.INDENTED * c.is_declared(style, d.INDENT)
    )


@compile_subroutine
def _get_hiding_flags(style: Record, state: Record) -> int:
    active = 0
    remaining = style.declared & _HIDING_PROPERTIES
    while remaining:
        name = trailing_zeros(remaining)
        active |= c.get_value(style, name) << name
        remaining &= remaining - 1
    is_hidden = (
        active
        & (1 << d.DISPLAY | 1 << d.CONTENT_VISIBILITY | 1 << d.CLIP_PATH | 1 << d.MARGIN_LEFT | 1 << d.MARGIN_TOP)
        or (active & 1 << d.POSITION and active & (1 << d.LEFT | 1 << d.TOP | 1 << d.RIGHT | 1 << d.CLIP))
        or (active & 1 << d.OVERFLOW and active & (1 << d.HEIGHT | 1 << d.MAX_HEIGHT | 1 << d.WIDTH))
        # Scripts fade content in as it scrolls into view.
        or (active & (1 << d.OPACITY | 1 << d.SCALE) and not state.has_scripts)
    )
    return (
        m.HIDDEN * (is_hidden != 0)
        | m.INVISIBLE * (active >> d.VISIBILITY & 1)
        | m.TINY * (active >> d.FONT_SIZE & 1)
        | m.INDENTED * (active >> d.INDENT & 1)
    )


@compile_inline
def _is_openable(document: Document, element: Record, parent: Record, flags: int, depth: int) -> bool:
    """Test whether a visitor, or a script on load, can display the hidden `element`. `flags` are its attributes'."""
    state = document.state[0]
    if flags & m.WIDGET or depth <= BODY_DEPTH:
        return True
    if element.tag_flags & m.VOID or _is_empty(document.tags, element.tag_index):  # saves reading the scripts
        return False
    if state.has_scripts and (
        flags & m.SCRIPTED_WIDGET
        or element.name == _DIALOG
        or element.tag_flags & m.ROOT
        or (element.tag_flags & m.BLOCK and parent.own_flags & m.WIDGET and not parent.tag_flags & m.ROOT)
        or (element.tag_flags & m.BLOCK and element.tag_index - state.last_control < _MAX_CONTROL_DISTANCE)
    ):
        return True
    for position in range(element.features_start + 1, element.features_end):
        if state.has_scripts and not state.has_script_references:
            _add_script_references(document.html, document.tags, state, document.references)
        name = document.cascade.features[position] & 0xFFFFFFFF
        if is_referenced(name, document.references) and not look_up_key(m.HIDING_CLASSES, name):
            return True
    return False


@compile_subroutine
def _is_empty(tags: Records, index: int) -> bool:
    tag, following = tags[index], tags[index + 1]
    return following.kind == t.END_TAG and following.name == tag.name and following.start == tag.content_end


@compile_subroutine
def _add_script_references(html: Bytes, tags: Records, state: Record, references: Bytes) -> None:
    state.has_script_references = True
    for index in range(state.tag_count):
        tag = tags[index]
        is_short_script = (
            tag.name == _SCRIPT and tag.kind == t.START_TAG and tag.content_end - tag.end < _MAX_SCRIPT_BYTES
        )
        if is_short_script and _is_executable(html, tag):
            add_script_references(html, np.int64(tag.end), np.int64(tag.content_end), references)


@compile_inline
def _set_colors(
    html: Bytes, tag: Record, element: Record, style: Record, state: Record, custom_properties: Ints
) -> None:
    """Set the text colour and the colour behind it. Either is 0 where a style that was not read may change it."""
    is_named = t.has_attribute(tag, t.CLASS) or t.has_attribute(tag, t.ID) or tag.flags & m.ROOT != 0
    if (state.has_unread_styles and is_named) or tag.name == _BUTTON or tag.name == _MARK:
        element.color = element.background = 0
    if tag.name == _A or (state.has_unread_styles and tag.flags & m.BLOCK):
        element.color = 0
    if t.has_attribute(tag, t.COLOR):
        element.color = t.get_color(html, tag, t.COLOR)
    if t.has_attribute(tag, t.BACKGROUND):
        element.background = t.get_color(html, tag, t.BACKGROUND)
    if not (style.declared | style.overridden) & _COLOR_PROPERTIES:
        return
    if c.get_value(style, d.POSITION):  # an image may lie behind the text
        element.background = 0
    if c.is_declared(style, d.COLOR):
        element.color = _get_color(style, d.COLOR, state, custom_properties)
    if c.is_declared(style, d.BACKGROUND):
        background = _get_color(style, d.BACKGROUND, state, custom_properties)
        element.background = element.background if background == d.TRANSPARENT else background


@compile_subroutine
def _get_color(style: Record, name: int, state: Record, custom_properties: Ints) -> int:
    """Return the colour of the property `name`, or 0. A style that was not read may redefine any custom property."""
    color = c.get_value(style, name)
    return 0 if color & REFERENCE and state.has_unread_styles else resolve_color(custom_properties, color)


@compile_inline
def is_readable(element: Record) -> bool:
    """Test whether a visitor can read the text directly inside `element`."""
    if element.flags & m.UNREADABLE:
        return False
    is_transparent = element.color == d.TRANSPARENT and element.background != 0
    return not element.color or not (is_transparent or d.is_same_color(element.color, element.background))
