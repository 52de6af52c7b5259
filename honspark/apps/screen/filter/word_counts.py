"""Counts the lexicon's words in a page's raw bytes, without parsing attributes or building a tree or a text."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from honspark.apps.screen.filter.lexicon import SYMBOL_COUNT, TEXT_START, TOPICS, build_automaton
from honspark.core.text import strip_accents
from honspark.pipeline.extract.decoding import normalize_encoding
from honspark.pipeline.extract.kernels import (
    Bytes,
    Ints,
    compile_inline,
    compile_kernel,
    compile_subroutine,
    find_byte,
    find_bytes,
    get_item,
    starts_with,
)

ZONES = ("title", "description", "links", "text")
TITLE, DESCRIPTION, LINKS, TEXT = range(len(ZONES))
# A zone's row of counts: the words of each topic, then the different entries of each topic, then all words.
DISTINCT, WORDS = len(TOPICS), 2 * len(TOPICS)
HEALTH_BY_TOPIC = np.array([0.7, 1, 0.5, 0])  # how much an entry says for health; neutral ones are not counted

_LESS, _GREATER, _AMPERSAND, _SEMICOLON, _HASH, _SLASH = b"<>&;#/"
_OTHER_LETTER, _SOFT_HYPHEN = 27, 29
_MAX_REFERENCE_LENGTH = 9
_LANE_COUNT = 16
_MIN_SCRATCH_BYTES = 1 << 20
_CHUNK_WORDS = 200  # of links and text, between two tests of the topic
_OFF_TOPIC_RATIO, _OFF_TOPIC_MARGIN = 5, 2  # with lower values, the filter loses health pages of the training sites
_ELSEWHERE = TOPICS.index("elsewhere")

_States = NDArray[np.uint16]


def _get_symbol(code: int) -> int:
    letter = strip_accents(chr(code).lower())[0]
    return ord(letter) - 96 if "a" <= letter <= "z" else _OTHER_LETTER if letter.isalpha() else 0


# Up to the end of Latin Extended-A, whose last UTF-8 lead byte is C5.
_SYMBOLS = np.array([_SOFT_HYPHEN if code == 0xAD else _get_symbol(code) for code in range(0x180)], np.int64)


def count_words(body: bytes | memoryview, *, may_stop_early: bool = True) -> Ints:
    """Return the word counts of `body`, with shape (len(ZONES), WORDS + 1).

    If `may_stop_early`, they cover only as much of the page as shows that it is about something other than health.
    """
    body = normalize_encoding(body)[0] if isinstance(body, bytes) else body  # a view is ASCII-compatible already
    counts = np.zeros((len(ZONES), WORDS + 1), np.int64)
    scratch = _allocate_scratch(1 << max(len(body), _MIN_SCRATCH_BYTES).bit_length())
    _count_words(np.frombuffer(body, np.uint8), *build_automaton(), *scratch, may_stop_early, counts)
    return counts


@cache
def _allocate_scratch(max_body_bytes: int) -> tuple[Bytes, _States, Bytes]:
    """Return `symbols`, `states` and `seen`. Threads can share them, since the kernel holds the GIL."""
    # A run of text has two symbols more than it has bytes, at most, and a tag follows it.
    size = max_body_bytes + _LANE_COUNT + 16
    return np.empty(size, np.uint8), np.empty(size, np.uint16), np.empty(len(build_automaton().topics), np.uint8)


@compile_kernel
def _count_words(
    html: Bytes,
    transitions: _States,
    matches: _States,
    topics: Bytes,
    lengths: Bytes,
    symbols: Bytes,
    states: _States,
    seen: Bytes,
    may_stop_early: bool,
    counts: Ints,
) -> None:
    """Add the words of `html` to `counts`, a chunk at a time."""
    for entry in range(len(seen)):
        seen[entry] = 0
    position, zone = 0, TEXT
    while position < len(html):
        size, position, zone = _extract_symbols(html, position, zone, symbols, counts)
        _run_automaton(transitions, symbols, size, states)
        _count_matches(matches, topics, lengths, symbols, size, states, seen, counts)
        if may_stop_early and _is_off_topic(counts):
            break


@compile_subroutine
def _is_off_topic(counts: Ints) -> bool:
    """Test whether the distinct entries of other topics far outnumber those of health."""
    health = other = 0.0
    for zone in range(len(ZONES)):
        other += counts[zone, DISTINCT + _ELSEWHERE]
        for topic in range(len(HEALTH_BY_TOPIC)):
            health += HEALTH_BY_TOPIC[topic] * counts[zone, DISTINCT + topic]
    return other >= _OFF_TOPIC_RATIO * health + _OFF_TOPIC_MARGIN


@compile_subroutine
def _count_matches(
    matches: _States,
    topics: Bytes,
    lengths: Bytes,
    symbols: Bytes,
    size: int,
    states: _States,
    seen: Bytes,
    counts: Ints,
) -> None:
    """Add the entries in `symbols[:size]` to `counts`. `seen` has a bit mask of zones for each lexicon entry."""
    position = 0
    while position < size:
        best = matches[get_item(states, position)]
        if best:  # the longest entry that ends in this word counts
            while symbols[position] % SYMBOL_COUNT:
                position += 1
                entry = matches[states[position]]
                best = entry if entry and lengths[entry] >= lengths[best] else best
            zone = symbols[position] // SYMBOL_COUNT
            counts[zone, topics[best]] += 1
            counts[zone, DISTINCT + topics[best]] += not seen[best] & 1 << zone
            seen[best] |= 1 << zone
        position += 1


@compile_subroutine
def _run_automaton(transitions: _States, symbols: Bytes, size: int, states: _States) -> None:
    """Set `states[i]` to the state after `symbols[i]`, for each `i` below `size`.

    Each transition waits for a load from memory, so _LANE_COUNT parts of the text are run side by side, each from the
    initial state. The start of each lane is then corrected, up to the first state that does not depend on it.
    """
    step = size // _LANE_COUNT + 1
    for lane in range(_LANE_COUNT):
        states[lane * step] = transitions[0, symbols[lane * step] % SYMBOL_COUNT]
    for offset in range(1, step):
        for lane in range(_LANE_COUNT):
            index = lane * step + offset
            states[np.uint64(index)] = _get_next_state(transitions, symbols, index, states)
    for lane in range(1, _LANE_COUNT):
        for index in range(lane * step, size):
            state = _get_next_state(transitions, symbols, index, states)
            if state == states[index]:
                break
            states[index] = state


@compile_inline
def _get_next_state(transitions: _States, symbols: Bytes, index: int, states: _States) -> int:
    return transitions[get_item(states, index - 1), np.uint64(get_item(symbols, index) % SYMBOL_COUNT)]


@compile_subroutine
def _extract_symbols(html: Bytes, position: int, zone: int, symbols: Bytes, counts: Ints) -> tuple[int, int, int]:
    """Write the next chunk of text from `position` to `symbols`, and add each zone's number of words to `counts`.

    Return the number of symbols, and the position and zone after the chunk. Metadata does not count toward its size.
    """
    size, word_limit = 0, counts[LINKS, WORDS] + counts[TEXT, WORDS] + _CHUNK_WORDS
    while position < len(html) and counts[LINKS, WORDS] + counts[TEXT, WORDS] < word_limit:
        while position < len(html) and get_item(html, position) <= 32:  # most tags have only indentation between them
            position += 1
        tag = position
        if position < len(html) and get_item(html, position) != _LESS:
            tag = find_byte(html, _LESS, position, len(html))
            size = _append_text(html, position, tag, zone, symbols, size, counts)
        position = find_byte(html, _GREATER, tag, len(html)) + 1
        if tag + 3 >= len(html):
            return size, len(html), zone
        initial = html[tag + 1] | 32
        if initial == ord("a") and html[tag + 2] <= 32:
            zone = LINKS
        elif initial == _SLASH:
            if zone == TITLE or (html[tag + 2] | 32 == ord("a") and html[tag + 3] == _GREATER):
                zone = TEXT
        elif initial == ord("s"):
            position = _skip_script_or_style(html, tag, position)
        elif starts_with(html, tag, b"<title") and not counts[TITLE, WORDS]:
            zone = TITLE
        elif starts_with(html, tag, b"<!--"):
            position = find_bytes(html, b"-->", tag + 2, len(html)) + 3
        elif starts_with(html, tag, b"<meta") and _is_description_tag(html, tag, min(position, len(html))):
            start = find_bytes(html, b"content=", tag, position - 1) + len(b"content='")
            if start < position:
                end = find_byte(html, html[start - 1], start, position - 1)
                size = _append_text(html, start, end, DESCRIPTION, symbols, size, counts)
    return size, position, zone


@compile_subroutine
def _skip_script_or_style(html: Bytes, tag: int, content: int) -> int:
    """Return the offset of the end tag if the tag at offset `tag` opens a script or style, and else `content`."""
    if starts_with(html, tag, b"<script"):
        return find_bytes(html, b"</script", content, len(html))
    if starts_with(html, tag, b"<style"):
        return find_bytes(html, b"</style", content, len(html))
    return content


@compile_subroutine
def _is_description_tag(html: Bytes, start: int, end: int) -> bool:
    return (
        find_bytes(html, b"escription", start, end) < end
        or find_bytes(html, b"eywords", start, end) < end
        or find_bytes(html, b"site_name", start, end) < end
    )


@compile_subroutine
def _append_text(html: Bytes, position: int, end: int, zone: int, symbols: Bytes, size: int, counts: Ints) -> int:
    """Append TEXT_START and the words of `html[position:end]`, each ended by a 0, to `symbols`. Return the new `size`.

    `zone` is stored in the bits above each symbol.
    """
    symbols[size] = TEXT_START
    size, previous, word_count = size + 1, 0, 0
    while position < end:
        byte = get_item(html, position)
        if byte < 0x80 and byte != _AMPERSAND:
            symbol, position = _SYMBOLS[byte], position + 1
        else:
            symbol, position = _read_character(html, position, end)
            if symbol == _SOFT_HYPHEN:
                continue
        symbols[np.uint64(size)] = symbol + zone * SYMBOL_COUNT
        size += symbol | previous != 0  # with no branch at each word's end, which would be mispredicted
        word_count += (symbol != 0) & (previous == 0)
        previous = symbol
    symbols[size] = zone * SYMBOL_COUNT
    counts[zone, WORDS] += word_count
    return size + (previous != 0)


@compile_subroutine
def _read_character(html: Bytes, position: int, end: int) -> tuple[int, int]:
    """Return the symbol of a character reference, UTF-8 sequence or Latin-1 byte, and the offset after it."""
    byte = np.int64(html[position])
    if byte == _AMPERSAND:
        return _read_reference(html, position, end)
    if byte < 0xC2 or position + 1 == end or html[position + 1] & 0xC0 != 0x80:
        return _SYMBOLS[byte], position + 1
    if byte <= 0xC5:
        return _SYMBOLS[(byte & 7) << 6 | html[position + 1] & 63], position + 2
    # From E2 on come punctuation, symbols and scripts without spaces.
    return _OTHER_LETTER if byte < 0xE2 else 0, min(end, position + (2 if byte < 0xE0 else 3 if byte < 0xF0 else 4))


@compile_subroutine
def _read_reference(html: Bytes, position: int, end: int) -> tuple[int, int]:
    limit = min(end, position + _MAX_REFERENCE_LENGTH)
    stop = find_byte(html, _SEMICOLON, position, limit)
    if stop == limit:
        return 0, position + 1
    if html[position + 1] == _HASH:
        base, code = 16 if html[position + 2] | 32 == ord("x") else 10, 0
        for digit in html[position + (3 if base == 16 else 2) : stop]:
            code = code * base + (digit & 15) + (9 if digit > 64 else 0)
        return _SYMBOLS[code] if code < len(_SYMBOLS) else 0, stop + 1
    if _is_accent_entity(html, position + 2):
        return _SYMBOLS[html[position + 1]], stop + 1
    return _SOFT_HYPHEN if starts_with(html, position, b"&shy") else 0, stop + 1


@compile_subroutine
def _is_accent_entity(html: Bytes, position: int) -> bool:
    return (
        starts_with(html, position, b"acute")
        or starts_with(html, position, b"grave")
        or starts_with(html, position, b"circ")
        or starts_with(html, position, b"uml")
        or starts_with(html, position, b"tilde")
        or starts_with(html, position, b"cedil")
    )
