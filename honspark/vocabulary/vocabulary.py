"""A loaded vocabulary: mention counts, annotation, lookup and prefix completion."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from honspark.languages import LANGUAGES
from honspark.vocabulary.concepts import Concept, Mention
from honspark.vocabulary.matcher import ConceptMatcher
from honspark.vocabulary.words import fold_text

_WORD = re.compile(rb"[^ ]+")


class Vocabulary:
    def __init__(self, concepts: list[Concept]) -> None:
        self.concepts = concepts
        self._matchers: dict[str, ConceptMatcher] = {}

    def __reduce__(self) -> tuple[type, tuple[list[Concept]]]:
        return Vocabulary, (self.concepts,)

    def count_mentions(self, text: str, language: str = "en") -> Counter[int]:
        """Count the mentions in `text`, by index into `concepts`."""
        matcher = self._get_matcher(language)
        return Counter([match[0] for match in matcher.find_matches(matcher.normalizer.encode_text(text).split())])

    def count_groups(self, text: str, language: str = "en") -> Counter[str]:
        groups: Counter[str] = Counter()
        for index, mentions in self.count_mentions(text, language).items():
            groups[self.concepts[index].group] += mentions
        return groups

    def annotate(self, text: str, language: str = "en", *, any_case: bool = False) -> list[Mention]:
        """Return the mentions in `text`. With `any_case`, lower-case acronyms match too, as typed in a query."""
        matcher = self._get_matcher(language)
        words = list(_WORD.finditer(matcher.normalizer.encode_text(text)))
        matches = matcher.find_matches([word[0] for word in words], any_case=any_case)
        return [Mention(self.concepts[index], words[i].start(), words[j - 1].end()) for index, i, j in matches]

    def lookup(self, name: str) -> Concept | None:
        """Return the concept whose id, or whose name in any language, is `name`."""
        name = name.strip()
        if concept := self._concepts_by_id.get(name.casefold()):
            return concept
        for matcher in map(self._get_matcher, LANGUAGES):
            words = matcher.normalizer.encode_text(name).split()
            for index, start, end in matcher.find_matches(words, any_case=True):
                if end - start == len(words):
                    return self.concepts[index]
        return None

    def complete_prefix(self, prefix: str) -> Iterator[tuple[str, str, Concept]]:
        """Yield (term, language, concept) for the terms that start with `prefix`, in alphabetical order."""
        start, terms = fold_text(prefix), self._sorted_terms
        for folded, term, language, index in islice(terms, bisect_left(terms, (start,)), None):
            if not folded.startswith(start):
                return
            yield term, language, self.concepts[index]

    @cached_property
    def languages(self) -> set[str]:
        """The languages in which some concept has a term."""
        return set().union(*(concept.terms for concept in self.concepts))

    @cached_property
    def _concepts_by_id(self) -> dict[str, Concept]:
        return {concept.id.casefold(): concept for concept in self.concepts}

    @cached_property
    def _sorted_terms(self) -> list[tuple[str, str, str, int]]:
        return sorted(
            (fold_text(term), term, language, index)
            for index, concept in enumerate(self.concepts)
            for language, terms in concept.terms.items()
            for term in terms
        )

    def _get_matcher(self, language: str) -> ConceptMatcher:
        if language not in self._matchers:
            self._matchers[language] = ConceptMatcher(self.concepts, language)
        return self._matchers[language]
