"""Compiles the lexicon to an Aho-Corasick automaton, which matches all entries with one table lookup per letter."""

import re
import tomllib
from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from honspark.languages import LANGUAGES_BY_CODE

TOPICS = ("field", "medical", "wellness", "elsewhere", "neutral")
SYMBOL_COUNT = 32  # 0 separates words, 1 to 26 are the letters, and 27 is any other letter
TEXT_START = 28  # the symbol before each run of text, so that no entry spans a tag


@dataclass(frozen=True)
class Lexicon:
    """The contents of a language's `screening.toml`. Each string holds entries separated by whitespace."""

    hosts: str = ""
    field: str = ""
    medical: str = ""
    wellness: str = ""
    elsewhere: str = ""
    neutral: str = ""


class Automaton(NamedTuple):
    transitions: NDArray[np.uint16]  # the next state, by state and symbol
    matches: NDArray[np.uint16]  # the longest entry that ends in each state; entry 0 is none
    topics: NDArray[np.uint8]  # by entry
    lengths: NDArray[np.uint8]  # by entry


@cache
def load_shared_lexicon() -> Lexicon:
    """Return the entries that belong to no single supported language."""
    return Lexicon(**tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text(encoding="utf-8")))


@cache
def load_entries() -> dict[str, list[str]]:
    """Return the entries of all languages, for "hosts" and for each topic."""
    lexicons = [
        load_shared_lexicon(),
        *(language.load_data("screening", Lexicon) for language in LANGUAGES_BY_CODE.values()),
    ]
    return {
        key: [entry for lexicon in lexicons for entry in getattr(lexicon, key).split()] for key in ("hosts", *TOPICS)
    }


@cache
def compile_host_pattern() -> re.Pattern[str]:
    return re.compile("|".join(load_entries()["hosts"]))


@cache
def build_automaton() -> Automaton:
    entries = {
        f" {entry} ".replace(" *", "").replace("* ", "").replace("_", " "): index
        for index, topic in enumerate(TOPICS)
        for entry in load_entries()[topic]
    }
    children: list[dict[int, int]] = [{}]
    ends = {}
    for index, text in enumerate(entries, 1):
        state = 0
        for symbol in (ord(character) % SYMBOL_COUNT for character in text):
            if symbol not in children[state]:
                children[state][symbol] = len(children)
                children.append({})
            state = children[state][symbol]
        ends[state] = index

    transitions, matches = np.zeros((len(children), SYMBOL_COUNT), np.uint16), np.zeros(len(children), np.uint16)
    queue = deque([(0, 0)])  # a state, and the state of its longest proper suffix
    while queue:
        state, suffix = queue.popleft()
        transitions[state], matches[state] = transitions[suffix], ends.get(state, matches[suffix])
        for symbol, child in children[state].items():
            queue.append((child, int(transitions[state, symbol])))
            transitions[state, symbol] = child
    transitions[:, TEXT_START] = transitions[0, 0]
    lengths = [0, *(len(text.strip()) for text in entries)]
    return Automaton(transitions, matches, np.array([0, *entries.values()], np.uint8), np.array(lengths, np.uint8))
