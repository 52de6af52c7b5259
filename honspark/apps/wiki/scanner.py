"""A single compiled pass over wikitext that extracts the prose and records the span of each construct.

Open constructs are kept on a stack. When one closes, the prose is truncated to where it opened. The content of an
unclosed construct remains prose, as on Wikipedia. Each is pushed and popped once, so the time is linear at any depth.
"""

from itertools import pairwise

import numpy as np
from numba.extending import register_jitable

from honspark.core.compilation import compile_kernel

KIND_COUNT = 11
TEMPLATE, LINK, FOOTNOTE, GALLERY, TABLE, IMAGE, CATEGORY, LANGUAGE, REUSED_NOTE, SHORT_NOTE, EXTERNAL = range(
    KIND_COUNT
)
REFERENCE = "\x01"  # stands in the prose where a footnote was

_NONE = -1
_MARK = ord(REFERENCE)
_NEWLINE, _SPACE, _BAR, _COLON, _SLASH, _QUOTE, _AMPERSAND, _SEMICOLON, _UNDERSCORE, _DASH, _HASH = b"\n |:/'&;_-#"
_OPEN_BRACE, _CLOSE_BRACE, _OPEN_BRACKET, _CLOSE_BRACKET, _LESS, _GREATER = b"{}[]<>"
_IS_SPECIAL = np.array([byte in b"\n|'&{}[]<" for byte in range(256)])
_ENDS_ADDRESS = np.array([byte in b"\0\n |{}[]<" for byte in range(256)])
_IS_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])
_IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_MAX_NAME_LENGTH = 12
_PADDING = _MAX_NAME_LENGTH + 4  # so that looking ahead needs no check
_KIND, _START, _FIRST_BAR, _PROSE_START = range(4)  # the columns of the stack


def _encode_names(names: str) -> tuple[int, ...]:
    return tuple(int.from_bytes(name.encode()) for name in names.split())


_REF, _GALLERY, _CATEGORY = _encode_names("ref gallery category")
_IMAGES = _encode_names("file image")
_SCHEMES = _encode_names("http https ftp")
_SHORT_NOTES = _encode_names("sfn sfnp sfnm r harv harvp ref reflabel")


def scan_wikitext(source: bytes) -> tuple[str, list[np.ndarray]]:
    """Return the prose, and for each kind an (n, 3) array in closing order: start, first `|` (or end), and end."""
    prose = np.empty(len(source), np.uint8)
    spans, stack = np.empty((2, len(source) // 2 + 1, 4), np.int32)
    length, count = _scan_text(np.frombuffer(source + bytes(_PADDING), np.uint8), prose, spans, stack)
    spans = spans.take(spans[:count, _KIND].argsort(kind="stable"), axis=0)
    edges = spans[:, _KIND].searchsorted(np.arange(KIND_COUNT + 1)).tolist()
    return prose[:length].tobytes().decode(), [spans[first:token_end, 1:] for first, token_end in pairwise(edges)]


@compile_kernel
def _scan_text(text: np.ndarray, prose: np.ndarray, spans: np.ndarray, stack: np.ndarray) -> tuple[int, int]:
    """Write the prose of the padded `text` to `prose`, and rows of kind, start, first `|` and end to `spans`.

    Return the prose length in bytes and the span count. `stack` is scratch space of the same shape as `spans`.
    """
    offset, size, length, count, depth = 0, len(text) - _PADDING, 0, 0, 0
    templates = links = notes = galleries = tables = 0  # how many of each are open
    in_external_link = False
    while offset < size:
        if not _IS_SPECIAL[text[offset]]:
            prose[length] = text[offset]
            length, offset = length + 1, offset + 1
            continue
        if text[offset] == _CLOSE_BRACKET and in_external_link:
            in_external_link, offset = False, offset + 1
            continue
        kind, step, token_end = _read_token(text, offset, size)
        if step > 0:
            stack[depth, _KIND], stack[depth, _START] = kind, token_end
            stack[depth, _FIRST_BAR], stack[depth, _PROSE_START] = _NONE, length
            depth += 1
        top = stack[depth - 1, _KIND] if depth else _NONE
        is_nameless = depth > 0 and stack[depth - 1, _FIRST_BAR] == _NONE
        closing = depth
        if step < 0 and (templates, links, notes, galleries, tables)[kind]:
            closing = depth - 1
            while stack[closing, _KIND] != kind:
                closing -= 1
            start, bar = stack[closing, _START], stack[closing, _FIRST_BAR]
            refined_kind = _refine_kind(text, kind, start, bar)
            count = _append_span(spans, count, refined_kind, start, offset if bar == _NONE else bar, offset)
            length = length if refined_kind == LINK else stack[closing, _PROSE_START]
            if refined_kind in (FOOTNOTE, SHORT_NOTE):
                prose[length], length = _MARK, length + 1
        elif kind == REUSED_NOTE:
            count = _append_span(spans, count, kind, offset, offset, offset)
            prose[length], length = _MARK, length + 1
        elif kind == EXTERNAL:
            in_external_link = True
            if not (templates or notes):
                count = _append_span(spans, count, kind, offset, offset, offset)
        elif text[offset] == _BAR and is_nameless and top == LINK:
            stack[depth - 1, _FIRST_BAR], length = offset, stack[depth - 1, _PROSE_START]
        elif token_end == offset + 1 or text[offset] == _AMPERSAND:
            prose[length], length = text[offset] if token_end == offset + 1 else _SPACE, length + 1
            if text[offset] == _BAR and is_nameless:
                stack[depth - 1, _FIRST_BAR] = offset
            elif text[offset] == _NEWLINE:
                in_external_link = False
                closing -= top == LINK and is_nameless  # a link's target ends with its line

        # One construct has opened, or any number have ended.
        change = 1 if step > 0 else -1
        for row in range(depth - 1 if step > 0 else closing, depth):
            templates += change * (stack[row, _KIND] == TEMPLATE)
            links += change * (stack[row, _KIND] == LINK)
            notes += change * (stack[row, _KIND] == FOOTNOTE)
            galleries += change * (stack[row, _KIND] == GALLERY)
            tables += change * (stack[row, _KIND] == TABLE)
        depth, offset = closing, token_end
    return length, count


@register_jitable(_nrt=False)
def _append_span(spans: np.ndarray, count: int, kind: int, start: int, bar: int, end: int) -> int:
    spans[count, 0], spans[count, 1], spans[count, 2], spans[count, 3] = kind, start, bar, end
    return count + 1


@register_jitable(_nrt=False)
def _read_token(text: np.ndarray, offset: int, size: int) -> tuple[int, int, int]:
    """Return the kind of the token at `offset`, whether it opens (1) or closes (-1) a construct, and its end."""
    first, second = text[offset], text[offset + 1]
    if first == second and first in (_OPEN_BRACE, _CLOSE_BRACE):
        return TEMPLATE, 1 if first == _OPEN_BRACE else -1, offset + 2
    if first == second and first in (_OPEN_BRACKET, _CLOSE_BRACKET):
        return LINK, 1 if first == _OPEN_BRACKET else -1, offset + 2
    if first == _OPEN_BRACE and second == _BAR:
        return TABLE, 1, offset + 2
    if first == _BAR and second == _CLOSE_BRACE and text[offset + 2] != _CLOSE_BRACE:
        return TABLE, -1, offset + 2
    if first == _LESS:
        return _read_tag(text, offset, size)
    end = offset + 1
    if first == _OPEN_BRACKET and (second == text[offset + 2] == _SLASH or _encode_prefix(text, end) in _SCHEMES):
        while not _ENDS_ADDRESS[text[end]]:
            end += 1
        return EXTERNAL, 0, end
    if first == _QUOTE:
        while text[end] == _QUOTE:
            end += 1
    elif first == _AMPERSAND:
        while end - offset < _MAX_NAME_LENGTH and (_IS_ALPHANUMERIC[text[end]] or text[end] == _HASH):
            end += 1
        end = end + 1 if text[end] == _SEMICOLON else offset + 1
    return _NONE, 0, end


@register_jitable(_nrt=False)
def _read_tag(text: np.ndarray, offset: int, size: int) -> tuple[int, int, int]:
    is_closing = text[offset + 1] == _SLASH
    start = name_end = offset + 1 + is_closing
    while _IS_LETTER[text[name_end]]:
        name_end += 1
    end = name_end
    while end < size and text[end] != _LESS and text[end] != _GREATER:
        end += 1
    if name_end == start or text[end] != _GREATER:
        return _NONE, 0, offset + 1
    name = _encode_name(text, start, name_end)
    if text[end - 1] == _SLASH:
        return REUSED_NOTE if name == _REF else _NONE, 0, end + 1
    if name in (_REF, _GALLERY):
        return FOOTNOTE if name == _REF else GALLERY, -1 if is_closing else 1, end + 1
    return _NONE, 0, end + 1


@register_jitable(_nrt=False)
def _refine_kind(text: np.ndarray, kind: int, start: int, bar: int) -> int:
    """Return the specific kind of a construct, given its name."""
    if kind == TEMPLATE and bar != _NONE and _encode_name(text, start, bar) in _SHORT_NOTES:
        return SHORT_NOTE
    if kind != LINK:
        return kind
    namespace = _encode_prefix(text, start)
    if namespace in _IMAGES:
        return IMAGE
    if namespace == _CATEGORY:
        return CATEGORY
    letters = 0
    while letters < 4 and ord("a") <= text[start + letters] <= ord("z"):
        letters += 1
    is_language = namespace != 0 and 2 <= letters <= 3 and text[start + letters] in (_COLON, _DASH)
    return LANGUAGE if is_language and bar == _NONE else LINK


@register_jitable(_nrt=False)
def _encode_prefix(text: np.ndarray, start: int) -> int:
    """Return the code of the name before a colon, or 0."""
    for end in range(start, start + _MAX_NAME_LENGTH):
        if text[end] == _COLON:
            return _encode_name(text, start, end)
    return 0


@register_jitable(_nrt=False)
def _encode_name(text: np.ndarray, start: int, end: int) -> int:
    """Encode a name of up to eight ASCII letters as an integer, ignoring case and spacing. Return -1 for others."""
    code = letters = 0
    if end - start > _MAX_NAME_LENGTH:
        return -1
    for offset in range(start, end):
        if _IS_LETTER[text[offset]] and letters < 8:
            code, letters = code << 8 | text[offset] | 32, letters + 1
        elif text[offset] not in (_SPACE, _UNDERSCORE, _NEWLINE):
            return -1
    return code
