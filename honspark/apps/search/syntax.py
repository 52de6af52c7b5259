"""The query parser: words, AND, OR, NOT, +word, -word, "phrases", "proximity"~N, NEAR/N, prefix* and field:."""

import re
from dataclasses import dataclass
from typing import Literal

from honspark.errors import UsageError

MAX_QUERY_LENGTH = 2000
_MAX_DEPTH = 20
_MAX_SLOP = 100
_DEFAULT_SLOP = 10
_MIN_PROSE_WORDS = 3
_FIELDS = {name: name for name in ("title", "body", "url", "site", "language", "concept")}
_FIELDS |= {"text": "body", "lang": "language"}
_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"'))
_TOKEN = re.compile(
    rf"""(?P<field>(?i:{"|".join(_FIELDS)})):(?=\S)
    | "(?P<phrase>[^"]*)"(?:~(?P<slop>[0-9]{{1,9}}))?
    | (?P<sign>(?<![^\s(])[+-](?=[^\W\d]|["(]))
    | (?P<operator>(?:AND|OR|NOT|NEAR(?:/[0-9]{{1,9}})?)(?![^\s()"])|[()"])
    | (?P<word>[^\s()"]+)""",
    re.VERBOSE,
)
_PREFIX = re.compile(r"[^\W_]{2,}\*")
_HAS_WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class TextNode:
    text: str
    kind: Literal["any", "all", "phrase", "near", "prefix"]
    field: str | None = None
    slop: int = 0


@dataclass(frozen=True)
class BooleanNode:
    """Matches all of `must` and none of `must_not`. It needs one of `should` too, unless `is_ranking_only`."""

    must: tuple[QueryNode, ...] = ()
    should: tuple[QueryNode, ...] = ()
    must_not: tuple[QueryNode, ...] = ()
    is_ranking_only: bool = False


QueryNode = TextNode | BooleanNode


class _QuerySyntaxError(Exception):
    pass


def parse_query(query: str, *, plain: bool = False) -> tuple[QueryNode, list[str]]:
    """Return the syntax tree of `query`, and notes for the user. Free text is one `TextNode` of kind `any`."""
    if len(query) > MAX_QUERY_LENGTH:
        raise UsageError(f"The query has {len(query):,} characters. Shorten it to {MAX_QUERY_LENGTH:,}.")
    tokens = list(_TOKEN.finditer(query.translate(_QUOTES)))
    # Brackets alone are punctuation.
    if plain or all(token[0] in "()" or (token["word"] and not _PREFIX.fullmatch(token[0])) for token in tokens):
        return TextNode(query, "any"), []
    try:
        return _QueryParser(tokens).parse_tokens(), []
    except _QuerySyntaxError as error:
        return TextNode(query, "any"), [f"The query was searched as plain words, because {error}."]


def collect_positive_nodes(node: QueryNode) -> list[TextNode]:
    """Return the text nodes that contribute to ranking: those that are neither negated nor filters."""
    if isinstance(node, TextNode):
        return [node] if node.field in (None, "title", "body", "concept") else []
    return [text for part in (*node.must, *node.should) for text in collect_positive_nodes(part)]


def is_prose_with_quotes(node: QueryNode) -> bool:
    """Return whether `node` is a sentence with a quotation, which may not be meant as a phrase query."""
    if isinstance(node, TextNode) or node.must_not or not node.is_ranking_only:
        return False
    quotes_only = all(isinstance(part, TextNode) and (part.kind, part.field) == ("phrase", None) for part in node.must)
    return quotes_only and len(collect_positive_nodes(node)[-1].text.split()) >= _MIN_PROSE_WORDS


class _QueryParser:
    """A recursive-descent parser. By increasing precedence: OR, AND, juxtaposition, NOT and signs, NEAR."""

    def __init__(self, tokens: list[re.Match[str]]) -> None:
        self._tokens = tokens[::-1]
        self._is_boolean = any(token["operator"] in ("AND", "OR") for token in tokens)

    def parse_tokens(self) -> QueryNode:
        node = self._parse_or(None, 0)
        if self._tokens:
            raise _QuerySyntaxError("a bracket closes that was not opened")
        return node

    def _is_next_operator(self, *operators: str) -> bool:
        return bool(self._tokens) and self._tokens[-1]["operator"] in operators

    def _consume_operator(self, operator: str) -> bool:
        return self._is_next_operator(operator) and bool(self._tokens.pop())

    def _parse_or(self, field: str | None, depth: int) -> QueryNode:
        parts = [self._parse_and(field, depth)]
        while self._consume_operator("OR"):
            parts.append(self._parse_and(field, depth))
        return parts[0] if len(parts) == 1 else BooleanNode(should=tuple(parts))

    def _parse_and(self, field: str | None, depth: int) -> QueryNode:
        parts = [self._parse_sequence(field, depth)]
        while self._consume_operator("AND"):
            parts.append(self._parse_sequence(field, depth))
        return parts[0] if len(parts) == 1 else BooleanNode(must=tuple(parts))

    def _parse_sequence(self, field: str | None, depth: int) -> QueryNode:
        required: list[QueryNode] = []
        excluded: list[QueryNode] = []
        words: list[str] = []
        while self._tokens and not self._is_next_operator("AND", "OR", ")"):
            sign = "-" if self._consume_operator("NOT") else self._tokens.pop()[0] if self._tokens[-1]["sign"] else ""
            node = self._parse_near(field, depth)
            if not sign and isinstance(node, TextNode) and (node.kind, node.field) == ("all", field):
                words.append(node.text)
            else:
                (excluded if sign == "-" else required).append(node)
        if not (required or excluded or words):
            raise _QuerySyntaxError("an operator or a pair of brackets has nothing to work on")
        if not _HAS_WORD.search(text := " ".join(words)):
            return BooleanNode(tuple(required), (), tuple(excluded))
        if self._is_boolean or field:
            return BooleanNode((*required, TextNode(text, "all", field)), (), tuple(excluded))
        return BooleanNode(
            tuple(required),
            (TextNode(text, "any"),),
            tuple(excluded),
            is_ranking_only=any(map(collect_positive_nodes, required)),
        )

    def _parse_near(self, field: str | None, depth: int) -> QueryNode:
        left = self._parse_atom(field, depth)
        pairs = []
        while self._tokens and (self._tokens[-1]["operator"] or "").startswith("NEAR"):
            distance = min(int(self._tokens.pop()[0][len("NEAR/") :] or _DEFAULT_SLOP), _MAX_SLOP)
            right = self._parse_atom(field, depth)
            if not (
                isinstance(left, TextNode) and isinstance(right, TextNode) and "prefix" not in (left.kind, right.kind)
            ):
                raise _QuerySyntaxError("NEAR needs a word or a phrase on each side")
            orders = (f"{left.text} {right.text}", f"{right.text} {left.text}")
            pairs.append(BooleanNode(should=tuple(TextNode(text, "near", left.field, distance) for text in orders)))
            left = right
        return BooleanNode(must=tuple(pairs)) if pairs else left

    def _parse_atom(self, field: str | None, depth: int) -> QueryNode:
        if depth > _MAX_DEPTH:
            raise _QuerySyntaxError(f"it is nested more than {_MAX_DEPTH} deep")
        if not self._tokens:
            raise _QuerySyntaxError("it ends in an operator")
        token = self._tokens.pop()
        if token["field"]:
            return self._parse_atom(_FIELDS.get(token["field"].lower()), depth + 1)
        if token["word"]:
            return TextNode(token[0], "prefix" if _PREFIX.fullmatch(token[0]) else "all", field)
        if token["phrase"] is not None:
            slop = min(int(token["slop"] or 0), _MAX_SLOP)
            return TextNode(token["phrase"], "near" if slop else "phrase", field, slop)
        if token[0] == "(":
            node = self._parse_or(field, depth + 1)
            if not self._consume_operator(")"):
                raise _QuerySyntaxError("a bracket is not closed")
            return node
        raise _QuerySyntaxError("a quotation mark is not closed" if token[0] == '"' else f"{token[0]} is out of place")
