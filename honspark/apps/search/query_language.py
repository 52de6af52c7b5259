"""Decide the language of a query from all of its words."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from honspark.apps.search.analysis import OTHER_LANGUAGE, get_term_analyzer, is_content_term, split_words
from honspark.apps.search.index_terms import IndexTerms
from honspark.apps.search.syntax import QueryNode, collect_positive_nodes
from honspark.languages import LANGUAGES
from honspark.vocabulary import Mention, Vocabulary
from honspark.vocabulary.words import fold_text

_PHRASE_WORD_SCORE = 1.25  # of a word in a concept's name of several words; a stop word or a name of one word scores 1
_INDEXED_WORD_SCORE = 0.75
_MAX_COMPARED_WORDS = 40
_CACHE_SIZE = 64


class QueryLanguage(NamedTuple):
    code: str
    is_guess: bool  # no language explains any of the words
    plausibilities: dict[str, float]  # by language, from 0 to 1, which is that of `code`
    mentions: dict[str, list[Mention]]  # by language


class LanguageDetector:
    def __init__(self, terms: IndexTerms, vocabulary: Vocabulary, page_languages: Iterable[str]) -> None:
        """`page_languages` are those of the index's pages, the most common first."""
        self._terms, self._vocabulary = terms, vocabulary
        self.page_languages = list(page_languages)
        # A language that the index does not know must not claim a query's words as its stop words.
        known = [*self.page_languages, *(code for code in LANGUAGES if code in vocabulary.languages)]
        self.languages = [code for code in dict.fromkeys(known) if code in LANGUAGES]
        self.detect_language = lru_cache(_CACHE_SIZE)(self._detect_language)

    def detect_query_language(self, node: QueryNode) -> QueryLanguage:
        return self.detect_language(" ".join(text.text for text in collect_positive_nodes(node)))

    def find_mentions(self, text: str, language: str) -> list[Mention]:
        """Accept lower-case acronyms, unless they are stop words: "all" is not the leukaemia ALL."""
        return [
            mention
            for mention in self._vocabulary.annotate(text, language, any_case=True)
            if (name := text[mention.start : mention.end]).isupper()
            or is_content_term(get_term_analyzer(language)[name.lower()])
        ]

    def _detect_language(self, text: str) -> QueryLanguage:
        """Return the language that explains most words of `text`. A tie goes to the index's most common one."""
        words = split_words(text)[:_MAX_COMPARED_WORDS]
        mentions = {language: self.find_mentions(text, language) for language in self.languages}
        scores = {language: self._score_words(text, words, language, mentions[language]) for language in self.languages}
        best = max(scores, key=scores.__getitem__)
        ratios = {code: score / scores[best] if scores[best] else 1 for code, score in scores.items()}
        ratios[OTHER_LANGUAGE] = 1
        # Stop words are the surest sign: "mal" and "dos" are Spanish too, but "j'ai" and "au" are not.
        if stop_words := [word for word in words if not is_content_term(get_term_analyzer(best)[word])]:
            for code in ratios:
                shared = [word for word in stop_words if not is_content_term(get_term_analyzer(code)[word])]
                ratios[code] *= len(shared) / len(stop_words)
        return QueryLanguage(best, not scores[best], {code: ratio**2 for code, ratio in ratios.items()}, mentions)

    def _score_words(self, text: str, words: list[str], language: str, mentions: list[Mention]) -> float:
        analyzer = get_term_analyzer(language)
        scores = {word: 1.0 for word in words if not is_content_term(analyzer[word])}
        for mention in mentions:
            name = split_words(text[mention.start : mention.end])
            scores |= dict.fromkeys(name, _PHRASE_WORD_SCORE if len(name) > 1 else 1)
        indexed = [word for word in words if word not in scores and self._terms.count_word_pages(word, language)]
        scores |= dict.fromkeys(indexed, _INDEXED_WORD_SCORE)
        # For a single word, a shared stem proves little: the misspelling "canser" has that of the Spanish "cansado".
        if scores and len(words) == 1 and language != self.languages[0] and is_content_term(analyzer[words[0]]):
            names = (fold_text(name) for mention in mentions for name in mention.concept.terms[language])
            if fold_text(words[0]) not in names and not self._terms.is_on_a_page(words[0], language):
                return 0
        return sum(scores.get(word, 0) for word in words)
