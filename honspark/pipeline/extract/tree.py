"""The stack of open elements, as the HTML standard's tree construction maintains it. No tree is built.

`stack[0]` is <html> and `stack[1]` is <body>. A function that returns a depth does not change the stack.
"""

import numpy as np

from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.declarations import Record, Records
from honspark.pipeline.extract.kernels import compile_inline, compile_subroutine, hash_text

MAX_DEPTH = 512  # as in browsers, elements nested deeper count as siblings
BODY_DEPTH = 1

# `flags` apply to the element's content, and `own_flags` are those of them that the element sets itself.
# `scope` is the row in `tags` of the enclosing shadow root, and `cell` that of the enclosing SCOPE element.
_ELEMENT_FIELDS = (
    "name tag_index tag_flags flags own_flags scope cell layout color background features_start features_end"
)
ELEMENT = np.dtype([(name, "i8") for name in _ELEMENT_FIELDS.split()], align=True)

_ADDRESS, _BUTTON, _DD, _DIV, _DT, _FORM, _LI, _OL, _P, _UL = map(
    hash_text, ["address", "button", "dd", "div", "dt", "form", "li", "ol", "p", "ul"]
)
_TABLE, _TBODY, _TD, _TEMPLATE, _TFOOT, _TH, _THEAD, _TR = map(
    hash_text, ["table", "tbody", "td", "template", "tfoot", "th", "thead", "tr"]
)
_INPUT, _OPTION, _RP, _RT, _SELECT, _TEXTAREA, _LEGEND = map(
    hash_text, ["input", "option", "rp", "rt", "select", "textarea", "legend"]
)


@compile_inline
def get_depth_before_start_tag(stack: Records, depth: int, tag: Record) -> int:
    """Return the depth after the elements that the start tag `tag` closes, or 0 if the tag is ignored."""
    name = tag.name
    while stack[depth].flags & m.FOREIGN and depth > BODY_DEPTH:
        if not tag.flags & m.ENDS_FOREIGN:
            return depth
        depth -= 1
    if tag.flags & m.TABLE_PART:
        return _find_table_parent(stack, depth, name)
    if name in (_LI, _DD, _DT):
        depth = _get_depth_before_list_item(stack, depth, name)
    elif name == _TABLE:
        level = find_in_scope(stack, depth, _TABLE, m.SCOPE)
        depth = level - 1 if level else depth
    elif name in (_INPUT, _SELECT, _TEXTAREA, _BUTTON) and (name == _BUTTON or stack[depth].flags & m.HIDDEN):
        level = find_in_scope(stack, depth, _BUTTON if name == _BUTTON else _SELECT, m.SCOPE)
        depth = level - 1 if level else depth
    elif name in (_OPTION, _RP, _RT) and stack[depth].name in (_OPTION, _RP, _RT):
        depth -= 1
    if tag.flags & m.BLOCK and name != _LEGEND and stack[depth].flags & m.IN_PARAGRAPH:
        level = find_in_scope(stack, depth, _P, m.SCOPE)
        depth = level - 1 if level else depth
    return depth - 1 if tag.flags & stack[depth].tag_flags & m.HEADING else depth


@compile_inline
def find_open_element(stack: Records, depth: int, tag: Record) -> int:
    """Return the level of the element that the end tag `tag` closes, or 0 if the tag is ignored."""
    name = tag.name
    if stack[depth].name == name:
        return depth
    implied = 0  # the cell or row whose parent's start tag was omitted, and that the parent's end tag closes
    for level in range(depth, BODY_DEPTH, -1):
        element = stack[level]
        if element.name == name or tag.flags & element.tag_flags & m.HEADING:
            return level
        if name == _TEMPLATE:
            continue
        if tag.flags & m.TABLE_PART or name == _TABLE:
            is_boundary = element.name == _TABLE or element.name == _TEMPLATE
            is_cell = element.name == _TD or element.name == _TH
            if (is_cell and name in (_TR, _TBODY)) or (element.name == _TR and name == _TBODY):
                implied = level
        elif tag.flags & (m.SPECIAL | m.FORMATTING):
            is_list = name == _LI and element.name in (_OL, _UL)
            is_boundary = element.tag_flags & m.SCOPE != 0 or is_list or (name == _P and element.name == _BUTTON)
        else:
            is_boundary = element.tag_flags & m.SPECIAL != 0
        if is_boundary:
            break
    return implied


@compile_inline
def close_element(stack: Records, depth: int, level: int) -> int:
    """Close `stack[level]` and return the new depth.

    Blocks that are still open inside a formatting element or a form stay open. The former loses them, as in the
    adoption agency algorithm.
    """
    element = stack[level]
    if not element.tag_flags & m.FORMATTING and element.name != _FORM:
        return level - 1
    while depth > level and (
        stack[depth].name in (_P, _LI) if element.name == _FORM else not stack[depth].tag_flags & m.SPECIAL
    ):
        depth -= 1
    if depth == level:
        return level - 1
    parent = stack[level - 1]
    removed_flags = 0 if element.name == _FORM else element.flags & ~parent.flags
    for inner in range(level + 1, depth + 1):
        if element.name != _FORM and not stack[inner].tag_flags & (m.SPECIAL | m.FORMATTING):
            removed_flags |= stack[inner].own_flags & ~parent.flags
            stack[inner].name = stack[inner].own_flags = 0
        removed_flags &= ~stack[inner].own_flags
        stack[inner].flags &= ~removed_flags
        if stack[inner].color == element.color:
            stack[inner].color = parent.color
    element.name = element.tag_flags = element.own_flags = 0
    element.flags, element.color, element.background = parent.flags, parent.color, parent.background
    return depth


@compile_inline
def find_content_parent(stack: Records, depth: int) -> int:
    """Return the level of the element that gets new content. A table moves content outside its cells to its parent."""
    if stack[depth].tag_flags & m.TABLE_FRAME:
        return max(BODY_DEPTH, _find_table(stack, depth) - 1)
    return depth


@compile_subroutine
def find_in_scope(stack: Records, depth: int, name: int, boundary_flags: int) -> int:
    """Return the level of the innermost element `name`, or 0 if one with `boundary_flags` is inside it."""
    for level in range(depth, BODY_DEPTH, -1):
        if stack[level].name == name:
            return level
        if stack[level].tag_flags & boundary_flags:
            break
    return 0


@compile_subroutine
def _find_table(stack: Records, depth: int) -> int:
    while depth > BODY_DEPTH and stack[depth].name != _TABLE and stack[depth].name != _TEMPLATE:
        depth -= 1
    return depth


@compile_subroutine
def _find_table_parent(stack: Records, depth: int, name: int) -> int:
    """Return the level of the row, row group or table that takes the table part `name`, or 0 outside a table."""
    is_cell = name in (_TD, _TH)
    for level in range(depth, BODY_DEPTH, -1):
        parent = stack[level].name
        if parent in (_TABLE, _TEMPLATE) or (is_cell and parent == _TR):
            return level
        if (is_cell or name == _TR) and parent in (_TBODY, _TFOOT, _THEAD):
            return level
    return 0


@compile_subroutine
def _get_depth_before_list_item(stack: Records, depth: int, name: int) -> int:
    for level in range(depth, BODY_DEPTH, -1):
        element = stack[level]
        if element.name == _LI if name == _LI else element.name in (_DD, _DT):
            return level - 1
        if element.tag_flags & m.SPECIAL and element.name not in (_ADDRESS, _DIV, _P):
            break
    return depth
