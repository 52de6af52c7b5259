"""Compiles a query's syntax tree to Tantivy queries: one that ranks by BM25, and one that selects pages."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from typing import Any

from tantivy import Occur, Query, Schema, Searcher

from honspark.apps.search.analysis import format_concept_term, get_term_analyzer, is_content_term, split_words
from honspark.apps.search.current_state import IndexChanges
from honspark.apps.search.filters import SearchFilters, build_conjunction
from honspark.apps.search.index_terms import IndexTerms
from honspark.apps.search.query_language import LanguageDetector, QueryLanguage
from honspark.apps.search.syntax import QueryNode, TextNode, collect_positive_nodes
from honspark.vocabulary import Concept, Vocabulary
from honspark.vocabulary.words import fold_text

CONCEPT_WEIGHT = 0.4
CONCEPT_SHARE = 0.4
FOREIGN_WEIGHT = 0.6  # of a word as it stands, on a page in another language than the query's
_MAX_TERMS = 64
_MAX_COMPLETIONS = 8
_MIN_PLAUSIBILITY = 0.3  # of a language in which the query's words are also searched


@dataclass
class QueryExpansion:
    """The weighted terms and the concepts of a query."""

    weights: Counter[str] = field(default_factory=Counter)  # by term, before idf
    boosts: dict[str, float] = field(default_factory=dict)  # by term, for Tantivy
    concepts: list[Concept] = field(default_factory=list)
    occurrences: Counter[str] = field(default_factory=Counter)  # by term
    language: str | None = None  # of the query, if its words tell


class QueryBuilder:
    def __init__(self, schema: Schema, searcher: Searcher, vocabulary: Vocabulary, detector: LanguageDetector) -> None:
        self._schema, self._searcher, self._vocabulary, self._detector = schema, searcher, vocabulary, detector
        self._terms, self._languages = IndexTerms(schema, searcher), detector.page_languages

    def expand_query(self, node: QueryNode, *, exact: bool) -> QueryExpansion:
        """Weight the terms of `node`. Unless `exact`, add its concepts."""
        expansion, texts = QueryExpansion(), collect_positive_nodes(node)
        language = self._detector.detect_query_language(node)
        analyzer, expansion.language = get_term_analyzer(language.code), None if language.is_guess else language.code
        for text in texts:
            is_literal = exact and text.field != "concept"
            shares: dict[str, float] = {}
            concepts: dict[str, Concept] = {}
            for mention in [] if is_literal else self._detector.find_mentions(text.text, language.code):
                words = split_words(text.text[mention.start : mention.end])
                words = [word for word in words if is_content_term(analyzer[word])]
                # The words of a multi-word name transfer part of their weight to the concept.
                transferred_share = CONCEPT_SHARE if len(words) > 1 else 0
                weight = CONCEPT_WEIGHT + transferred_share * len(words)
                if self._add_word_forms(expansion, {format_concept_term(mention.concept.id): weight}):
                    shares |= dict.fromkeys(words, 1 - transferred_share)
                concepts |= dict.fromkeys(words, mention.concept)
                expansion.concepts.append(mention.concept)
            if text.kind == "prefix":
                completions = self._list_completions(text.text, "words", _MAX_COMPLETIONS)
                self._add_word_forms(expansion, dict.fromkeys(completions, 1.0))
                continue
            for word in split_words(text.text):
                if is_content_term(analyzer[word]):
                    forms = self._weigh_foreign_forms(word, concepts.get(word), language) | {analyzer[word]: 1}
                    self._add_word_forms(expansion, {term: forms[term] * shares.get(word, 1) for term in forms})
        return expansion

    def _weigh_foreign_forms(self, word: str, concept: Concept | None, language: QueryLanguage) -> dict[str, float]:
        """Return the terms of `word` in the other languages, as far as it is likely to mean the same in them."""
        weights = {}
        is_unknown = not concept and not self._terms.count_word_pages(word, language.code)  # a brand, or a loanword
        for code in self._languages:
            plausibility = language.plausibilities.get(code, 0)
            if concept and code in language.mentions:
                plausibility = any(mention.concept is concept for mention in language.mentions[code])
            if is_unknown or plausibility >= _MIN_PLAUSIBILITY:
                weights[get_term_analyzer(code)[word]] = FOREIGN_WEIGHT * max(plausibility, _MIN_PLAUSIBILITY)
        return weights

    def build_ranking_query(self, boosts: Mapping[str, float]) -> Query:
        top_terms = nlargest(
            _MAX_TERMS,
            boosts,
            key=lambda term: boosts[term] * self._compute_idf(self._terms.get_document_frequency(term)),
        )
        return _build_disjunction(Query.boost_query(self._build_term_query("words", t), boosts[t]) for t in top_terms)

    def build_match_query(self, node: QueryNode, *, exact: bool) -> Query:
        if isinstance(node, TextNode):
            return self._build_text_query(node, exact)
        required = [self.build_match_query(part, exact=exact) for part in node.must]
        if node.should and not node.is_ranking_only:
            required.append(_build_disjunction(self.build_match_query(part, exact=exact) for part in node.should))
        excluded = [(Occur.MustNot, self.build_match_query(part, exact=exact)) for part in node.must_not]
        return Query.boolean_query([(Occur.Must, part) for part in required or [Query.all_query()]] + excluded)

    def _build_text_query(self, node: TextNode, exact: bool) -> Query:
        if node.field in ("site", "language", "concept"):
            filters = SearchFilters(**{node.field: node.text})  # type: ignore[arg-type]
            return build_conjunction(filters.build_queries(IndexChanges(self._schema), self._vocabulary))
        words = split_words(node.text)
        fields = [node.field] if node.field else ["title", "body"]
        if node.field == "url":
            return self._build_phrase_query("url", words, 0)
        if node.kind == "prefix":
            return _build_disjunction(
                Query.term_set_query(self._schema, name, self._list_completions(node.text, name)) for name in fields
            )
        if node.kind in ("phrase", "near"):
            forms = [[get_term_analyzer(language)[word] for word in words] for language in self._languages]
            return _build_disjunction(
                self._build_phrase_query(name, terms, node.slop) for name in fields for terms in forms
            )

        language = self._detector.detect_language(node.text).code
        concept_terms = {
            word: format_concept_term(mention.concept.id)
            for mention in ([] if exact or node.field else self._detector.find_mentions(node.text, language))
            for word in split_words(node.text[mention.start : mention.end])
        }
        parts = []
        for word in [word for word in words if is_content_term(get_term_analyzer(language)[word])] or words:
            alternatives = [
                self._build_term_query(name, get_term_analyzer(other)[word])
                for name in fields
                for other in self._languages
            ]
            if word in concept_terms:
                alternatives.append(self._build_term_query("words", concept_terms[word]))
            parts.append(_build_disjunction(alternatives))
        return build_conjunction(parts) if node.kind == "all" else _build_disjunction(parts)

    def _add_word_forms(self, expansion: QueryExpansion, forms: Mapping[str, float]) -> bool:
        """Add the `forms` that are indexed, and return whether any is.

        They share one idf, or else a language with few pages would outrank the others. A term that the query has
        n times weighs √n, or else it would outweigh the rest of a long query.
        """
        pages = {term: count for term in forms if (count := self._terms.get_document_frequency(term))}
        for term, count in pages.items():
            expansion.occurrences[term] += 1
            weight = forms[term] * (math.sqrt(expansion.occurrences[term]) - math.sqrt(expansion.occurrences[term] - 1))
            expansion.weights[term] += weight * count / max(pages.values())  # type: ignore[assignment]
            share = self._compute_idf(sum(pages.values())) / self._compute_idf(count)
            expansion.boosts[term] = expansion.boosts.get(term, 0) + weight * share
        return bool(pages)

    def _compute_idf(self, pages: int) -> float:
        return math.log1p((max(self._searcher.num_docs - pages, 0) + 0.5) / (pages + 0.5))

    def _list_completions(self, prefix: str, name: str, limit: int | None = None) -> list[str]:
        """Return the terms of the field `name` that match `prefix`. `diabete*` also matches the stem `diabet`."""
        word = prefix.rstrip("*").lower()
        terms = [get_term_analyzer(language)[word] for language in self._languages]
        for language in self._languages:
            terms += [
                term for term, _ in self._searcher.terms_with_prefix(name, f"{language}:{fold_text(word)}", None, limit)
            ]
        return terms

    def _build_term_query(self, name: str, term: str) -> Query:
        return Query.term_query(self._schema, name, term, "freq")

    def _build_phrase_query(self, name: str, terms: list[Any], slop: int) -> Query:
        if len(terms) < 2:
            return _build_disjunction(self._build_term_query(name, term) for term in terms)
        return Query.phrase_query(self._schema, name, terms, slop)


def _build_disjunction(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])
