"""Record the colours of CSS custom properties, and resolve `var()`.

A property has a colour only if a rule for the root element defines it, and no other definition in the page differs.
"""

import numpy as np

from honspark.pipeline.extract.kernels import Ints, compile_subroutine

REFERENCE = 1 << 35  # the value of `var(--name)` is REFERENCE | the hash of `--name`

_SLOT_COUNT = 1 << 10
_MAX_PROBE_COUNT = 8
_MAX_REFERENCE_DEPTH = 4
_KEY, _COLOR, _IS_GLOBAL = range(3)


def allocate_custom_properties() -> Ints:
    """Return an empty open-addressing table, with the columns _KEY, _COLOR and _IS_GLOBAL."""
    return np.zeros((_SLOT_COUNT, 3), np.int64)


@compile_subroutine
def define_property(properties: Ints, name: int, color: int, is_global: bool) -> None:
    """Record that the property with the hash `name` is `color`, which is 0 for any other value."""
    slot = _find_slot(properties, REFERENCE | name)
    if slot >= 0:
        is_conflict = properties[slot, _KEY] != 0 and properties[slot, _COLOR] != color
        properties[slot, _KEY], properties[slot, _COLOR] = REFERENCE | name, 0 if is_conflict else color
        properties[slot, _IS_GLOBAL] |= is_global


@compile_subroutine
def resolve_color(properties: Ints, color: int) -> int:
    """Return `color`, or if it is a REFERENCE the colour that it refers to, or 0 if that is unknown."""
    for _ in range(_MAX_REFERENCE_DEPTH):
        if color & REFERENCE:
            slot = _find_slot(properties, color)
            color = properties[slot, _COLOR] if slot >= 0 and properties[slot, _IS_GLOBAL] else 0
    return 0 if color & REFERENCE else color


@compile_subroutine
def _find_slot(properties: Ints, key: int) -> int:
    """Return the row of `key`, or else a free row for it, or -1 if there is neither."""
    for probe in range(_MAX_PROBE_COUNT):
        slot = (key >> 8) + probe & _SLOT_COUNT - 1
        if properties[slot, _KEY] in (0, key):
            return slot
    return -1
