"""Parse the CSS declarations that decide whether text can be read, and reduce each to a property and an integer."""

from typing import Any

import numpy as np

from honspark.pipeline.extract.custom_properties import REFERENCE, define_property
from honspark.pipeline.extract.kernels import (
    Bytes,
    Ints,
    compile_subroutine,
    find_byte,
    find_bytes,
    hash_text,
    look_up_key,
    starts_with,
)
from honspark.pipeline.extract.markup import build_name_table
from honspark.pipeline.extract.scanning import contains_text, parse_integer, read_identifier, skip_spaces

type Records = Any  # a structured array; Numba exposes its fields as attributes of a row
type Record = Any

# The value of these is 1 if the declaration contributes to hiding the element, else 0...
DISPLAY, VISIBILITY, OPACITY, SCALE, FONT_SIZE, INDENT, CLIP, CLIP_PATH, CONTENT_VISIBILITY, OVERFLOW = range(1, 11)
HEIGHT, MAX_HEIGHT, WIDTH, POSITION, LEFT, TOP, RIGHT, MARGIN_LEFT, MARGIN_TOP = range(11, 20)
# ...of these, a colour, a REFERENCE to one, or 0 if it is unknown...
COLOR, BACKGROUND = 20, 21
# ...and of this, 0 for an inline element, else BOX or CONTAINER.
LAYOUT = 22
PROPERTY_COUNT = 23
BOX, CONTAINER = 1, 2  # a container (flex or grid) makes a box of each child
# Properties that cancel the effect of another.
_ANIMATION, _PADDING_BOTTOM, _PADDING_LEFT, _TEXT_EFFECT, _BACKGROUND_IMAGE = range(23, 28)

OPAQUE, TRANSPARENT, _NAMED = 1 << 32, 1 << 33, 1 << 34  # a colour is OPAQUE | 0xRRGGBB, or _NAMED | its name's hash
WHITE = OPAQUE | 0xFFFFFF
_MAX_CHANNEL_DIFFERENCE = 16  # of 255, between colours that a reader cannot tell apart
_MIN_OFFSCREEN_PIXELS = 990
_MAX_TINY_PIXELS = 1.0

DECLARATION = np.dtype([("property", "i4"), ("is_important", "i4"), ("value", "i8")], align=True)

_PROPERTIES = build_name_table(
    (DISPLAY, "display"),
    (VISIBILITY, "visibility"),
    (OPACITY, "opacity"),
    (SCALE, "transform"),
    (FONT_SIZE, "font font-size"),
    (INDENT, "text-indent"),
    (CLIP, "clip"),
    (CLIP_PATH, "clip-path"),
    (CONTENT_VISIBILITY, "content-visibility"),
    (OVERFLOW, "overflow overflow-y"),
    (HEIGHT, "height"),
    (MAX_HEIGHT, "max-height"),
    (WIDTH, "max-width width"),
    (POSITION, "position"),
    (LEFT, "left"),
    (TOP, "top"),
    (RIGHT, "right"),
    (MARGIN_LEFT, "margin-left"),
    (MARGIN_TOP, "margin-top"),
    (COLOR, "color"),
    (BACKGROUND, "background background-color"),
    (LAYOUT, "float"),
    (_ANIMATION, "-webkit-animation animation animation-name"),
    (_PADDING_BOTTOM, "min-height padding-bottom padding-top"),
    (_PADDING_LEFT, "padding-left"),
    (_TEXT_EFFECT, "-webkit-background-clip -webkit-text-fill-color -webkit-text-stroke background-clip text-shadow"),
    (_BACKGROUND_IMAGE, "background-image box-shadow"),
)
_LAYOUTS = build_name_table(
    (BOX, "block flow-root inline-block left list-item right table table-cell table-row"),
    (CONTAINER, "flex grid inline-flex inline-grid"),
)
_COLORS = build_name_table(
    (WHITE, "azure floralwhite ghostwhite ivory mintcream seashell snow white whitesmoke"),
    (OPAQUE, "black"),
    (TRANSPARENT, "none transparent"),
    (-1, "currentcolor inherit initial revert unset"),
)
_NONE, _HIDDEN, _COLLAPSE, _CLIP, _STATIC, _INHERIT = map(
    hash_text, ["none", "hidden", "collapse", "clip", "static", "inherit"]
)
_SEMICOLON, _COLON, _BANG, _HASH, _MINUS, _PERIOD, _PERCENT, _SLASH, _COMMA = b";:!#-.%/,"
_OPEN, _CLOSE, _OPEN_SQUARE, _CLOSE_SQUARE = b"()[]"


@compile_subroutine
def skip_comments(css: Bytes, start: int, end: int) -> int:
    """Return the position after the whitespace and comments at `start`."""
    start = skip_spaces(css, start, end)
    while start < end and css[start] == _SLASH and starts_with(css, start, b"/*"):
        start = skip_spaces(css, min(end, find_bytes(css, b"*/", start + 2, end) + 2), end)
    return start


@compile_subroutine
def skip_brackets(css: Bytes, start: int, end: int) -> int:
    """Return the position after the bracket that closes the one at `start`, or `end`."""
    depth = 0
    for position in range(start, end):
        depth += (css[position] in (_OPEN, _OPEN_SQUARE)) - (css[position] in (_CLOSE, _CLOSE_SQUARE))
        if not depth:
            return position + 1
    return end


@compile_subroutine
def parse_declarations(
    css: Bytes, start: int, end: int, declarations: Records, count: int, custom_properties: Ints, is_global: bool
) -> int:
    """Append the declarations in `css[start:end]` to the first `count` rows of `declarations`. Return the new count.

    Custom properties go to `custom_properties`. `is_global` says that every element inherits them.
    """
    while start < end and count + 2 <= len(declarations):
        start = skip_comments(css, start, end)
        name, colon = read_identifier(css, start, end)
        value_end = find_byte(css, _SEMICOLON, colon, end)
        kind = look_up_key(_PROPERTIES, name)
        if kind or starts_with(css, start, b"--"):
            colon = skip_comments(css, colon, value_end)
            has_value = colon < value_end and css[colon] == _COLON
            if has_value and kind:
                count = _parse_declaration(css, kind, colon + 1, value_end, declarations, count)
            elif has_value:
                color = _parse_color_value(css, skip_comments(css, colon + 1, value_end), value_end)
                define_property(custom_properties, name, color, is_global)
        start = value_end + 1
    return count


@compile_subroutine
def _parse_declaration(css: Bytes, kind: int, start: int, end: int, declarations: Records, count: int) -> int:
    start, bang = skip_comments(css, start, end), find_byte(css, _BANG, start, end)
    if start >= bang:
        return count
    keyword, is_important, value = read_identifier(css, start, bang)[0], bang < end, 0
    if kind >= _ANIMATION:
        kind, is_important = _get_cancelled_property(css, kind, keyword, start, bang), True
    elif kind == LAYOUT:
        value = look_up_key(_LAYOUTS, keyword)
    elif kind in (COLOR, BACKGROUND):
        value = _parse_color_value(css, start, bang)
    elif keyword == _INHERIT or (kind == FONT_SIZE and _is_relative_size(css, start, bang)):
        return count
    else:
        value = int(_is_hiding_value(css, kind, keyword, start, bang))
    if kind == DISPLAY and not value:
        count = _append_declaration(declarations, count, LAYOUT, look_up_key(_LAYOUTS, keyword), is_important)
    return _append_declaration(declarations, count, kind, value, is_important) if kind else count


@compile_subroutine
def _append_declaration(declarations: Records, count: int, kind: int, value: int, is_important: bool) -> int:
    declaration = declarations[count]
    declaration.property, declaration.value, declaration.is_important = kind, value, is_important
    return count + 1


@compile_subroutine
def _get_cancelled_property(css: Bytes, kind: int, keyword: int, start: int, end: int) -> int:
    """Return the property that can no longer hide text, given a declaration of `kind`, or 0."""
    if keyword == _NONE:
        return 0
    if kind == _PADDING_BOTTOM:  # a box with a fixed aspect ratio
        return HEIGHT if _parse_pixels(css, start, end) > _MAX_TINY_PIXELS else 0
    if kind == _PADDING_LEFT:  # a background that spans the window
        return MARGIN_LEFT if _parse_pixels(css, start, end) >= _MIN_OFFSCREEN_PIXELS else 0
    return OPACITY if kind == _ANIMATION else COLOR if kind == _TEXT_EFFECT else BACKGROUND


@compile_subroutine
def _is_hiding_value(css: Bytes, kind: int, keyword: int, start: int, end: int) -> bool:
    if kind == DISPLAY:
        return keyword == _NONE
    if kind in (VISIBILITY, CONTENT_VISIBILITY, OVERFLOW):
        return keyword in (_HIDDEN, _COLLAPSE, _CLIP)
    if kind == POSITION:
        return keyword != _STATIC
    if kind == SCALE:
        return starts_with(css, start, b"scale(0)") or starts_with(css, start, b"scale(0,")
    if kind == CLIP:  # rect(0, 0, 0, 0) or rect(1px, 1px, 1px, 1px)
        right = skip_spaces(css, _skip_number(css, start + len(b"rect("), end, True), end)
        return starts_with(css, start, b"rect(") and _parse_pixels(css, right, end) <= _MAX_TINY_PIXELS
    if kind == CLIP_PATH:
        return starts_with(css, start, b"inset(50%)") or starts_with(css, start, b"inset(100%)")
    pixels = _parse_pixels(css, start, end)
    if kind == OPACITY:
        return pixels <= 0.01
    if kind in (FONT_SIZE, HEIGHT, MAX_HEIGHT, WIDTH):
        return 0 <= pixels <= _MAX_TINY_PIXELS
    return pixels <= -_MIN_OFFSCREEN_PIXELS


@compile_subroutine
def _skip_number(css: Bytes, start: int, end: int, with_unit: bool) -> int:
    """Return the position after the number at `start`, or if `with_unit` after its unit and a comma too."""
    while start < end and (48 <= css[start] <= 57 or css[start] in (_MINUS, _PERIOD)):
        start += 1
    if with_unit:
        start = read_identifier(css, start, end)[1]
        return start + 1 if starts_with(css, start, b",") else start
    return start


@compile_subroutine
def _parse_pixels(css: Bytes, start: int, end: int) -> float:
    """Return the approximate length in pixels at `start`, or NaN if there is no number."""
    unit = _skip_number(css, start, end, False)
    if unit == start:
        return np.nan
    is_negative = css[start] == _MINUS
    value = float(parse_integer(css, start + is_negative, unit, 10))
    fraction = find_byte(css, _PERIOD, start, unit) + 1
    if fraction < unit:
        digit_count = min(unit - fraction, 6)
        value += parse_integer(css, fraction, fraction + digit_count, 10) / 10.0**digit_count
    is_pixels = unit == end or css[unit] <= 32 or starts_with(css, unit, b"px") or starts_with(css, unit, b"pt")
    scale = 1 if is_pixels or css[unit] in (_COMMA, _CLOSE) else 8 if css[unit] == _PERCENT else 16
    return -value * scale if is_negative else value * scale


@compile_subroutine
def _is_relative_size(css: Bytes, start: int, end: int) -> bool:
    """Test for a font size that is a positive multiple of the parent's."""
    unit = _skip_number(css, start, end, False)
    is_relative = starts_with(css, unit, b"em") or starts_with(css, unit, b"%")
    return is_relative and _parse_pixels(css, start, end) > _MAX_TINY_PIXELS


@compile_subroutine
def _parse_color_value(css: Bytes, start: int, end: int) -> int:
    """Like `parse_color`, but return a REFERENCE if `css[start:end]` consists of one `var()`."""
    if not starts_with(css, start, b"var("):
        return parse_color(css, start, end)
    name = read_identifier(css, skip_spaces(css, start + len(b"var("), end), end)[0]
    return REFERENCE | name if skip_comments(css, skip_brackets(css, start + len(b"var"), end), end) == end else 0


@compile_subroutine
def parse_color(css: Bytes, start: int, end: int) -> int:
    """Return the colour that `css[start:end]` consists of, or 0 if it is anything else or is translucent."""
    if starts_with(css, start, b"rgb"):
        return _parse_color_function(css, find_byte(css, _OPEN, start, end) + 1, find_byte(css, _CLOSE, start, end))
    is_hexadecimal = start < end and css[start] == _HASH
    name, name_end = read_identifier(css, start + is_hexadecimal, end)
    if name_end == start or skip_comments(css, name_end, end) < end:
        return 0
    if not is_hexadecimal:
        return max(0, look_up_key(_COLORS, name) or _NAMED | name)
    digit_count, value = name_end - start - 1, parse_integer(css, start + 1, name_end, 16)
    if digit_count in (4, 8):
        alpha_mask = (1 << digit_count) - 1
        if value & alpha_mask != alpha_mask:
            return 0 if value & alpha_mask else TRANSPARENT
        value >>= digit_count
    if digit_count in (3, 4):
        return OPAQUE | ((value & 0xF00) << 8 | (value & 0xF0) << 4 | value & 0xF) * 17
    return OPAQUE | value if digit_count in (6, 8) else 0


@compile_subroutine
def _parse_color_function(css: Bytes, start: int, end: int) -> int:
    """Return the colour for the arguments of `rgb()` in `css[start:end]`."""
    if contains_text(css, b"(", start, end) or contains_text(css, b"%", start, end):
        return 0
    value = 0
    for _ in range(3):
        start = skip_spaces(css, start, end)
        value = value << 8 | min(255, parse_integer(css, start, end, 10))
        start = _skip_number(css, start, end, True)
    start = skip_spaces(css, start, end)
    alpha = _parse_pixels(css, skip_spaces(css, start + starts_with(css, start, b"/"), end), end)
    return TRANSPARENT if alpha <= 0.01 else 0 if alpha < 1 else OPAQUE | value


@compile_subroutine
def is_same_color(first: int, second: int) -> bool:
    """Test whether two colours are known and a reader cannot tell them apart."""
    if not first & second & OPAQUE:
        return first == second != 0
    difference = 0
    for shift in (0, 8, 16):
        difference = max(difference, abs((first >> shift & 255) - (second >> shift & 255)))
    return difference <= _MAX_CHANNEL_DIFFERENCE
