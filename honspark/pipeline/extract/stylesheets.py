"""Parse style sheets to an index of rules, by the id, class or tag name that each requires of an element.

Selectors of tag names, ids and classes with descendant and child combinators are evaluated. A rule with any other
selector, or under a media query, is conditional: it holds at some time or on some screen, so it may show an element
but never hides one.
"""

from typing import NamedTuple

import numpy as np

from honspark.pipeline.extract.custom_properties import allocate_custom_properties
from honspark.pipeline.extract.declarations import (
    DECLARATION,
    Record,
    Records,
    parse_declarations,
    skip_brackets,
    skip_comments,
)
from honspark.pipeline.extract.kernels import (
    Bytes,
    Ints,
    compile_subroutine,
    find_byte,
    find_bytes,
    hash_text,
    starts_with,
)
from honspark.pipeline.extract.scanning import contains_text, read_identifier, skip_spaces

# A feature of an element is the hash of its tag name, or that of a class or id with one of these bits.
CLASS_FEATURE, ID_FEATURE = 1 << 32, 1 << 33
SAME_ELEMENT, DESCENDANT, CHILD = range(3)  # how a part of a selector relates to the part before it
# A rule's priority is its specificity in these units, plus its position.
TAG_PRIORITY, CLASS_PRIORITY, ID_PRIORITY, INLINE_PRIORITY, IMPORTANT_PRIORITY = (1 << bit for bit in range(24, 64, 8))
BUCKET_COUNT = 1024

_MAX_RULE_COUNT = 1 << 15
_MAX_SELECTOR_PARTS = 24

_PART = np.dtype([("feature", "i8"), ("combinator", "i8")], align=True)
_RULE_FIELDS = (
    "feature next priority scope is_conditional parts_start subject_start parts_end declarations_start declarations_end"
)
_RULE = np.dtype([(name, "i8") for name in _RULE_FIELDS.split()], align=True)
_COUNTS = np.dtype([(name, "i8") for name in ("rules", "parts", "declarations", "unread_imports")], align=True)

_HTML, _BODY, _ROOT = map(hash_text, ["html", "body", "root"])
_GROUP_RULES = tuple(map(hash_text, ["media", "supports", "layer", "container"]))
_MEDIA = _GROUP_RULES[0]
_PSEUDO_ELEMENTS = tuple(map(hash_text, ["before", "after", "first-letter", "first-line"]))
_OPEN_BRACE, _CLOSE_BRACE, _OPEN, _CLOSE, _OPEN_SQUARE = b"{}()["
_AT_SIGN, _SEMICOLON, _COMMA, _PERIOD, _HASH, _COLON, _GREATER, _PLUS, _TILDE, _SPACE = b"@;,.#:>+~ "

ALWAYS, SOMETIMES, NEVER = range(3)  # when a block of rules applies


class RuleIndex(NamedTuple):
    """`buckets[feature % BUCKET_COUNT]` starts a list of `rules`, linked by `next`. Row 0 of `rules` is unused."""

    buckets: Ints
    rules: Records
    parts: Records
    declarations: Records
    custom_properties: Ints
    counts: Records


def allocate_rule_index(page_size: int) -> RuleIndex:
    """Return an empty index with room for the rules of a page of `page_size` bytes."""
    rule_count = min(_MAX_RULE_COUNT, page_size // 2 + 64)
    return RuleIndex(
        np.zeros(BUCKET_COUNT, np.int64),
        np.empty(rule_count, _RULE),
        np.empty(2 * rule_count, _PART),
        np.empty(2 * rule_count, DECLARATION),
        allocate_custom_properties(),
        np.zeros(1, _COUNTS),
    )


@compile_subroutine
def classify_media_query(css: Bytes, start: int, end: int) -> int:
    """Return ALWAYS, SOMETIMES or NEVER: whether the query `css[start:end]` holds on a screen."""
    is_for_screen = contains_text(css, b"screen", start, end) or contains_text(css, b"all", start, end)
    if contains_text(css, b"not ", start, end):
        return SOMETIMES
    if contains_text(css, b"(", start, end):
        return SOMETIMES if is_for_screen or not contains_text(css, b"print", start, end) else NEVER
    return ALWAYS if is_for_screen or skip_spaces(css, start, end) == end else NEVER


@compile_subroutine
def parse_style_sheet(css: Bytes, start: int, end: int, condition: int, scope: int, index: RuleIndex) -> None:
    """Add the rules in `css[start:end]` to `index`. `scope` identifies the shadow root that they apply to, or is 0."""
    conditions, depth = condition, 0  # a stack of two bits for each open block
    while True:
        start = skip_comments(css, start, end)
        if start >= end:
            return
        if css[start] == _CLOSE_BRACE:
            conditions, depth, start = conditions >> 2 * min(depth, 1), max(depth - 1, 0), start + 1
            continue
        if starts_with(css, start, b"<!--"):
            start += len(b"<!--")
            continue
        condition = conditions & 3
        if css[start] == _AT_SIGN:
            start, block_condition = _parse_at_rule(css, start, end, index.counts[0])
            if block_condition < 0:
                continue
        else:
            brace = _find_outside_comments(css, _OPEN_BRACE, start, end)
            block_end = _find_outside_comments(css, _CLOSE_BRACE, start, end)
            if brace > block_end:  # the declarations of an at-rule, or those after a nested rule
                start = block_end
                continue
            nested = _find_outside_comments(css, _OPEN_BRACE, brace + 1, block_end)
            if condition != NEVER and brace < end:
                is_conditional = condition == SOMETIMES or nested < block_end
                _parse_rule(css, start, brace, nested, is_conditional, scope, index)
            if nested == block_end:
                start = block_end + 1
                continue
            start, block_condition = brace + 1, SOMETIMES
        if depth == 24:
            return
        conditions, depth = conditions << 2 | max(condition, block_condition), depth + 1


@compile_subroutine
def _find_outside_comments(css: Bytes, byte: int, start: int, end: int) -> int:
    position = find_byte(css, byte, start, end)
    comment = find_bytes(css, b"/*", start, position)
    while comment < position:
        start = find_bytes(css, b"*/", comment + 2, end) + 2
        if start > position:
            position = find_byte(css, byte, start, end)
        comment = find_bytes(css, b"/*", start, position)
    return position


@compile_subroutine
def _parse_at_rule(css: Bytes, start: int, end: int, counts: Record) -> tuple[int, int]:
    """Return the position after the at-rule's prelude, and when its block applies, or -1 if it has no block."""
    name, prelude_start = read_identifier(css, start + 1, end)
    position = prelude_start
    while position < end and css[position] != _SEMICOLON and css[position] != _OPEN_BRACE:
        position = find_byte(css, _CLOSE, position, end) if css[position] == _OPEN else position + 1
    if position == end or css[position] == _SEMICOLON:
        counts.unread_imports += starts_with(css, start, b"@import") and not is_font_url(css, start, position)
        return position + 1, -1
    if name == _MEDIA:
        return position + 1, classify_media_query(css, prelude_start, position)
    return position + 1, ALWAYS if starts_with(css, start, b"@layer") else SOMETIMES if name in _GROUP_RULES else NEVER


@compile_subroutine
def is_font_url(data: Bytes, start: int, end: int) -> bool:
    """Test whether the URL at the byte offsets `data[start:end]` has a hostname that starts with `fonts.`."""
    return contains_text(data, b"//fonts.", start, end)


@compile_subroutine
def _parse_rule(
    css: Bytes, start: int, brace: int, end: int, is_conditional: bool, scope: int, index: RuleIndex
) -> None:
    """Add the rule with the selectors `css[start:brace]` and the declarations `css[brace + 1:end]`."""
    counts = index.counts[0]
    first = counts.declarations
    is_global = not is_conditional and not scope and _starts_with_root_selector(css, start, brace)
    declarations = index.declarations[: len(index.rules)]  # the other half stays free for `style` attributes
    last = parse_declarations(css, brace + 1, end, declarations, first, index.custom_properties, is_global)
    counts.declarations = last
    while start < brace and first < last:
        if counts.rules + _MAX_SELECTOR_PARTS >= len(index.rules) or counts.parts >= len(index.rules):
            return
        rule = index.rules[0]
        rule.is_conditional, rule.scope, rule.declarations_start, rule.declarations_end = (
            is_conditional,
            scope,
            first,
            last,
        )
        start = _parse_selector(css, start, brace, rule, index.parts, counts.parts) + 1
        counts.parts = rule.parts_end
        for part in range(rule.subject_start, rule.parts_end):
            feature = index.parts[part].feature
            if feature >= CLASS_FEATURE or rule.parts_end == rule.subject_start + 1:
                counts.rules += 1
                rule.feature, rule.next = feature, index.buckets[feature & BUCKET_COUNT - 1]
                index.rules[counts.rules] = rule
                index.rules[counts.rules].priority += last
                index.buckets[feature & BUCKET_COUNT - 1] = counts.rules


@compile_subroutine
def _starts_with_root_selector(css: Bytes, start: int, end: int) -> bool:
    """Test whether the first selector in `css[start:end]` is `:root`, `html` or `body`."""
    name, name_end = read_identifier(css, start + (css[start] == _COLON), end)
    following = skip_spaces(css, name_end, end)
    return name in (_ROOT, _HTML, _BODY) and (following == end or css[following] == _COMMA)


@compile_subroutine
def _parse_selector(css: Bytes, start: int, end: int, rule: Record, parts: Records, count: int) -> int:
    """Fill `rule`, and `parts` from row `count`, from the selector at `start`. Return the position of its end."""
    rule.parts_start = rule.subject_start = count
    rule.priority, combinator, is_supported = 0, SAME_ELEMENT, True
    while start < end and css[start] != _COMMA:
        byte, feature = css[start], 0
        if byte in (_GREATER, _PLUS, _TILDE) or byte <= _SPACE or starts_with(css, start, b"/*"):
            combinator = CHILD if byte == _GREATER else max(combinator, DESCENDANT)
            rule.is_conditional |= byte in (_PLUS, _TILDE)
            start = max(start + 1, skip_comments(css, start, end))
            continue
        if combinator != SAME_ELEMENT:
            rule.subject_start = count
        name, name_end = read_identifier(css, start + (byte in (_PERIOD, _HASH, _COLON)), end)
        if byte in (_PERIOD, _HASH):
            feature = name | (CLASS_FEATURE if byte == _PERIOD else ID_FEATURE)
            rule.priority += CLASS_PRIORITY if byte == _PERIOD else ID_PRIORITY
        elif starts_with(css, start, b":root"):
            feature = _HTML
        elif byte == _COLON:
            is_supported &= name_end > start + 1 and name not in _PSEUDO_ELEMENTS
        elif name_end > start:
            feature = name
            rule.priority += TAG_PRIORITY
        elif byte in (_OPEN, _OPEN_SQUARE):
            name_end = skip_brackets(css, start, end)
        if not feature:
            rule.is_conditional = True
            rule.priority += CLASS_PRIORITY
        elif count - rule.parts_start < _MAX_SELECTOR_PARTS:
            parts[count].feature, parts[count].combinator = feature, combinator
            count += 1
        else:
            is_supported = False
        start, combinator = max(start + 1, name_end), SAME_ELEMENT
    rule.parts_end = count if is_supported else rule.parts_start
    return start
