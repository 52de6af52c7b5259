"""Page scoring with the baseline classifiers. A page's score is that of its best unit."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from honspark.pipeline.score.baselines.classifier import ClassicClassifier, compute_margins, convert_margin_to_score
from honspark.pipeline.score.baselines.terms import LANGUAGE_DATA, TokenizedTexts, count_terms, detect_stemming_language

type PagePassages = Sequence[str]

WINDOW_SIZE = 500  # characters
WINDOW_STEP = 250

# A full stop ends a sentence unless an initial or abbreviation precedes it, or a lower-case letter or digit follows.
_ABBREVIATIONS = [re.escape(word) for data in LANGUAGE_DATA.values() for word in data.get("abbreviations", ())]
_NOT_ABBREVIATED = "".join(rf"(?<!\b{word}\. )" for word in ("[A-Z]", *_ABBREVIATIONS))
_SENTENCE_END = re.compile(rf" (?<=[.!?] )(?![a-zà-ÿ\d]){_NOT_ABBREVIATED}")


def split_units(passages: Sequence[str], unit: str) -> list[str]:
    """Split `passages` into non-empty units of the kind `unit`: page, sentence or window."""
    if unit == "sentence":
        units = [sentence for passage in passages for sentence in _SENTENCE_END.split(passage)]
    else:
        text = " ".join(passages)
        units = _split_windows(text) if unit == "window" else [text]
    return [text for text in units if text]


def slice_whole_words(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` without partial words at its ends, unless nothing else would remain."""
    first = text.find(" ", start - 1, end) + 1 if start else 0
    last = text.rfind(" ", start, end + 1) if end < len(text) else end
    return text[first:last] if start <= first < last else text[start:end]


def _split_windows(text: str) -> list[str]:
    starts = range(0, max(len(text) - WINDOW_SIZE, 0) + WINDOW_STEP, WINDOW_STEP)
    return [slice_whole_words(text, start, start + WINDOW_SIZE) for start in starts]


class TextUnits:
    """The tokenized units of groups of pages. Units that repeat within a group, such as menus, are deduplicated."""

    def __init__(self, groups: Sequence[Sequence[PagePassages]], unit: str) -> None:
        distinct_units = [
            dict.fromkeys(pair for page in group for pair in _split_units_with_language(page, unit)) for group in groups
        ]
        self.texts = [text for group in distinct_units for text, _ in group]
        self.words = TokenizedTexts.from_texts(pair for group in distinct_units for pair in group)
        self._starts = np.cumsum([0, *map(len, distinct_units)]).tolist()

    def find_best_units(self, unit_margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the maximum margin and its unit index, each of shape (groups, classifiers); -inf and -1 if empty."""
        shape = len(self._starts) - 1, unit_margins.shape[1]
        max_margins, units = np.full(shape, -np.inf), np.full(shape, -1)
        for group, (start, end) in enumerate(pairwise(self._starts)):
            if start < end:
                max_margins[group] = unit_margins[start:end].max(axis=0)
                units[group] = start + unit_margins[start:end].argmax(axis=0)
        return max_margins, units


def find_best_passages(
    classifiers: Mapping[str, ClassicClassifier], pages: Sequence[PagePassages]
) -> dict[str, tuple[np.ndarray, list[str]]]:
    """Return, by classifier name, the score and the quote of each of `pages`. Classifiers share the tokenization."""

    @cache
    def get_units(unit: str) -> TextUnits:
        return TextUnits([[page] for page in pages], unit)

    @cache
    def find_best(unit: str, tokens: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        matching = {name: classifier for name, classifier in classifiers.items() if classifier.method.tokens == tokens}
        vocabulary = np.unique(np.concatenate([classifier.keys for classifier in matching.values()]))
        counts = count_terms(get_units(unit).words, tokens, vocabulary)
        max_margins, units = get_units(unit).find_best_units(
            compute_margins(list(matching.values()), counts, vocabulary)
        )
        return {name: (max_margins[:, column], units[:, column]) for column, name in enumerate(matching)}

    results = {}
    for name, classifier in classifiers.items():
        unit, tokens = classifier.method.unit, classifier.method.tokens
        quote_unit = "sentence" if unit == "page" else unit  # a whole page is too long to quote
        texts = get_units(quote_unit).texts
        (max_margins, _), (_, units) = find_best(unit, tokens)[name], find_best(quote_unit, tokens)[name]
        quotes = [slice_whole_words(texts[index], 0, WINDOW_SIZE) if index >= 0 else "" for index in units]
        results[name] = convert_margin_to_score(max_margins), quotes
    return results


def _split_units_with_language(page: PagePassages, unit: str) -> list[tuple[str, str]]:
    language = detect_stemming_language(page)
    return [(text, language) for text in split_units(page, unit)]
