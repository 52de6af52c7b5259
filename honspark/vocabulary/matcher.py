"""Longest-match, non-overlapping search for the terms of one language in a list of words."""

from collections.abc import Iterator, Sequence
from itertools import compress, count

from honspark.vocabulary.concepts import Concept
from honspark.vocabulary.words import WordNormalizer

_PREFIX_ONLY = -1
_MAX_TERM_WORDS = 8  # longer terms are chemical formulae and definitions
_MAX_ACRONYM_LENGTH = 5


class ConceptMatcher:
    def __init__(self, concepts: Sequence[Concept], language: str) -> None:
        self.normalizer = WordNormalizer(language)
        self._phrases: dict[str, int] = {}
        self._acronyms: dict[bytes, int] = {}
        # Preferred names are added first, so they win over the synonyms of other concepts.
        for names in (slice(1), slice(1, None)):
            for index, concept in enumerate(concepts):
                for term in concept.terms.get(language, [])[names]:
                    self._add_term(self.normalizer.encode_text(term).split(), index)

    def find_matches(self, words: list[bytes], *, any_case: bool = False) -> Iterator[tuple[int, int, int]]:
        """Yield (concept index, start, end) as indices of `words`. Acronyms are case-sensitive unless `any_case`."""
        keys = list(map(self.normalizer.__getitem__, words))
        phrases = self._phrases
        previous_end = 0
        for start in compress(count(), map(phrases.__contains__, keys)):
            if start < previous_end:
                continue
            phrase, end = keys[start], start + 1
            concept = phrases[phrase]
            for position in range(end, len(keys)):
                phrase = f"{phrase} {keys[position]}"
                extension = phrases.get(phrase)
                if extension is None:
                    break
                if extension != _PREFIX_ONLY:
                    concept, end = extension, position + 1
            if end == start + 1:
                concept = self._acronyms.get(words[start].upper() if any_case else words[start], concept)
            if concept != _PREFIX_ONLY:
                previous_end = end
                yield concept, start, end

    def _add_term(self, words: list[bytes], concept: int) -> None:
        if not 0 < len(words) <= _MAX_TERM_WORDS or not any(len(word) > 1 and not word.isdigit() for word in words):
            return
        keys = [self.normalizer[word] for word in words]
        for length in range(1, len(keys) + 1):
            self._phrases.setdefault(" ".join(keys[:length]), _PREFIX_ONLY)
        if len(words) == 1 and words[0].isupper() and len(words[0]) <= _MAX_ACRONYM_LENGTH:
            for form in (words[0], words[0] + b"s"):
                self._phrases.setdefault(self.normalizer[form], _PREFIX_ONLY)
                self._acronyms.setdefault(form, concept)
        elif self._phrases[phrase := " ".join(keys)] == _PREFIX_ONLY:
            self._phrases[phrase] = concept
