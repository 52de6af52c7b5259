"""Compute an element's style from its `style` attribute and the rules that match it."""

from typing import NamedTuple

import numpy as np

from honspark.pipeline.extract import declarations as d
from honspark.pipeline.extract import stylesheets as s
from honspark.pipeline.extract.declarations import Record, Records
from honspark.pipeline.extract.kernels import Bytes, Ints, compile_inline, compile_subroutine, get_item

MAX_FEATURE_COUNT = 1 << 13  # of all open elements together
_COUNTER_COUNT = 1 << 10
_MAX_RULE_CHECKS_PER_BYTE = 50  # keeps matching linear in the page's size; real pages need under 2

# `declared` has a bit for each property that `values` holds. `overridden` has one for each that a conditional rule
# or a state class, such as `.tab.active`, resets with a higher priority.
_STYLE = np.dtype(
    [
        *((name, "i8") for name in ("declared", "overridden", "remaining_checks", "feature_count")),
        *((name, "i8", d.PROPERTY_COUNT) for name in ("values", "priorities", "override_priorities")),
    ],
    align=True,
)


class Cascade(NamedTuple):
    features: Ints  # the tag name, id and classes of each open element
    feature_counters: Ints  # a counting Bloom filter of `features`
    style: Records  # one row, for the innermost element


def allocate_cascade(page_size: int) -> Cascade:
    style = np.zeros(1, _STYLE)
    style["remaining_checks"] = _MAX_RULE_CHECKS_PER_BYTE * page_size
    return Cascade(np.empty(MAX_FEATURE_COUNT, np.int64), np.zeros(_COUNTER_COUNT, np.int64), style)


@compile_inline
def start_element(element: Record, features_start: int, cascade: Cascade) -> None:
    """Reset the style, and remove the features from `features_start` on, which belong to closed elements."""
    style = cascade.style[0]
    for index in range(features_start, style.feature_count):
        cascade.feature_counters[cascade.features[index] & _COUNTER_COUNT - 1] -= 1
    element.features_start = element.features_end = style.feature_count = features_start
    style.declared = style.overridden = 0


@compile_inline
def add_feature(element: Record, feature: int, cascade: Cascade) -> None:
    """Append `feature`, the hash of a tag name, id or class of `element`, to `cascade.features`.

    That array has shape (MAX_FEATURE_COUNT,). Do nothing if it is full.
    """
    if element.features_end < MAX_FEATURE_COUNT:
        cascade.features[element.features_end] = feature
        cascade.feature_counters[feature & _COUNTER_COUNT - 1] += 1
        element.features_end = cascade.style[0].feature_count = element.features_end + 1


@compile_subroutine
def declare_value(style: Record, name: int, value: int, priority: int) -> None:
    """Set the property `name` of `style` to `value`, unless it is declared with a higher priority than `priority`.

    `name` is an index into `style.values`, of shape (PROPERTY_COUNT,).
    """
    if not style.declared >> name & 1 or priority >= style.priorities[name]:
        style.declared |= 1 << name
        style.values[name], style.priorities[name] = value, priority


@compile_subroutine
def is_declared(style: Record, name: int) -> bool:
    """Test whether `style` declares or overrides the property `name`, an index below PROPERTY_COUNT."""
    return (style.declared | style.overridden) >> name & 1 != 0


@compile_subroutine
def get_value(style: Record, name: int) -> int:
    """Return the value that the property `name` has at all times, or 0."""
    if not style.declared >> name & 1:
        return 0
    is_overridden = style.overridden >> name & 1 and style.override_priorities[name] > style.priorities[name]
    return 0 if is_overridden else style.values[name]


@compile_inline
def apply_inline_style(html: Bytes, start: int, end: int, index: s.RuleIndex, style: Record) -> None:
    """Apply to `style` the declarations of the `style` attribute at the byte offsets `html[start:end]`.

    The unused rows of `index.declarations` are the parser's temporary buffer.
    """
    first = index.counts[0].declarations
    last = d.parse_declarations(html, start, end, index.declarations, first, index.custom_properties, False)
    _apply_declarations(index.declarations, first, last, s.INLINE_PRIORITY, True, style)


@compile_inline
def apply_rules(stack: Records, depth: int, index: s.RuleIndex, cascade: Cascade) -> None:
    """Apply the rules of `index` to the element `stack[depth]`."""
    element, style = stack[depth], cascade.style[0]
    for position in range(element.features_start, element.features_end):
        feature = cascade.features[position]
        row = index.buckets[feature & s.BUCKET_COUNT - 1]
        while row and style.remaining_checks > 0:
            rule = get_item(index.rules, row)
            style.remaining_checks -= 1
            row = rule.next
            if rule.feature != feature or rule.scope != element.scope:
                continue
            open_count = 0
            for part in range(rule.parts_start, rule.subject_start):
                open_count += cascade.feature_counters[get_item(index.parts, part).feature & _COUNTER_COUNT - 1] > 0
            has_ancestors = open_count == rule.subject_start - rule.parts_start
            if open_count or has_ancestors or feature >= s.CLASS_FEATURE:
                is_match = (
                    has_ancestors and not rule.is_conditional and _matches(stack, depth, rule, index.parts, cascade)
                )
                first, last = rule.declarations_start, rule.declarations_end
                _apply_declarations(index.declarations, first, last, rule.priority, is_match, style)
                style.remaining_checks -= last - first


@compile_subroutine
def _apply_declarations(
    declarations: Records, first: int, last: int, priority: int, is_match: bool, style: Record
) -> None:
    for row in range(first, last):
        name, value = declarations[row].property, declarations[row].value
        total = priority + s.IMPORTANT_PRIORITY * declarations[row].is_important
        if is_match:
            declare_value(style, name, value, total)
        elif name != d.LAYOUT and (not value or name >= d.COLOR):
            if not style.overridden >> name & 1 or total > style.override_priorities[name]:
                style.override_priorities[name] = total
            style.overridden |= 1 << name


@compile_subroutine
def _matches(stack: Records, level: int, rule: Record, parts: Records, cascade: Cascade) -> bool:
    """Match the selector of `rule` from right to left, taking the nearest ancestor at each descendant combinator."""
    end, combinator = rule.parts_end, s.CHILD
    while end > rule.parts_start:
        start = end - 1
        while start > rule.parts_start and parts[start].combinator == s.SAME_ELEMENT:
            start -= 1
        while level >= 0 and not _has_features(stack[level], parts, start, end, cascade):
            level = -1 if combinator == s.CHILD else level - 1
        if level < 0:
            return False
        end, combinator, level = start, parts[start].combinator, level - 1
    return True


@compile_subroutine
def _has_features(element: Record, parts: Records, start: int, end: int, cascade: Cascade) -> bool:
    for part in range(start, end):
        position = element.features_start
        while position < element.features_end and cascade.features[position] != parts[part].feature:
            position += 1
        cascade.style[0].remaining_checks -= 1 + position - element.features_start
        if position == element.features_end:
            return False
    return True
