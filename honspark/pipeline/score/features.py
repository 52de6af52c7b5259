"""Hash passages into features (words, stems, word pairs, cues and their patterns), and sum their weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from honspark.pipeline.extract.kernels import (
    HASH_SEED,
    Bytes,
    Floats,
    Ints,
    compile_kernel,
    compile_subroutine,
    hash_text,
    trailing_zeros,
    update_hash,
)
from honspark.pipeline.extract.passages import Passages
from honspark.pipeline.extract.vectors import SUM_LANES, add_lanes
from honspark.pipeline.score import tokens as t
from honspark.pipeline.score.lexicon import CHARACTERS, CUE
from honspark.pipeline.score.shapes import mark_token_patterns

BUCKET_COUNT = 1 << 19
CUE_BUCKETS = 64 * 64 + 64 * 8  # the first buckets: each pair of cues, then each cue at each size of passage
SIZE_BUCKETS = slice(CUE_BUCKETS - 8, CUE_BUCKETS)  # every passage has one of these, so they hold the intercept
CUE_VALUE = 0.12
WEIGHT_STEP = 1 / 8  # weights are stored as multiples of this, in one byte

# The columns of a passage's facts.
_FACT_COUNT = 7
CUES, WORDS, HEALTH_WORDS, HEALTH_STEMS, PUBLISHED, UPDATED, NAME_OFFSET = range(_FACT_COUNT)
_NAME_BIT = CUE["name"].bit_length() - 1

_MAX_CUE_DISTANCE = 7  # how many words apart two cues may be for their order to count
_MAX_FEATURES = (5 + _MAX_CUE_DISTANCE) * t.MAX_TOKENS + 64 * 34
_BUCKET, _FIRST, _SECOND = range(3)  # a feature, and the tokens that it comes from
_HEALTH = CUE["health"] | CUE["treatment"] | CUE["profession"]
_TOPIC = CUE["health"]
_PATTERN, _ORDER = hash_text("<pattern>"), hash_text("<order>")
# "HON" and "HONcode": the seal says nothing about what a site discloses.
_SEAL = (hash_text("hon"), hash_text("honcode"))

Weights = NDArray[np.int8]  # shape (BUCKET_COUNT, heads)
_Sums = NDArray[np.int32]


class PassageFeatures(NamedTuple):
    logits: Floats  # shape (passages, heads)
    facts: Ints  # shape (passages, _FACT_COUNT)


class _Workspace(NamedTuple):
    """The passages, lookup tables and scratch arrays of a kernel, which cannot allocate its own."""

    text: Bytes
    starts: Ints
    ends: Ints
    characters: NDArray[np.int32]
    lexicon: Ints
    buffer: Ints  # a word's letters while tokenizing, then the first token of each cue
    tokens: Ints
    features: Ints
    seen: Ints  # the features of the current passage, by their top 11 bits
    facts: Ints


def compute_passage_features(passages: Passages, lexicon: Ints, weights: Weights) -> PassageFeatures:
    """Return each passage's logits under `weights`, and its facts. `lexicon` is from `compile_lexicon`."""
    logits = np.zeros((len(passages), weights.shape[1]), np.float32)
    facts = np.zeros((len(passages), _FACT_COUNT), np.int64)
    sums = np.zeros((2, 2 * SUM_LANES), np.int32)
    _compute_logits(_allocate_workspace(passages, lexicon), np.ascontiguousarray(weights), sums, logits, facts)
    return PassageFeatures(logits, facts)


def build_feature_rows(passages: Passages, lexicon: Ints) -> tuple[Floats, Ints, Ints]:
    """Return the values, columns and row starts of the CSR feature matrix, of shape (passages, BUCKET_COUNT)."""
    capacity = 2 * len(passages.data) + 64 * len(passages) + _MAX_FEATURES
    values, columns = np.empty(capacity, np.float32), np.empty(capacity, np.int64)
    starts = np.zeros(len(passages) + 1, np.int64)
    _list_features(_allocate_workspace(passages, lexicon), values, columns, starts)
    return values[: starts[-1]], columns[: starts[-1]], starts


def find_top_words(
    passages: Passages, head: int, lexicon: Ints, weights: Weights, count: int, *, skip_names: bool
) -> tuple[Ints, Floats]:
    """Return the byte spans (passages, count, 2) of the words that add most to the logit of `head`, and how much."""
    spans, shares = np.zeros((len(passages), count, 2), np.int64), np.zeros((len(passages), count), np.float32)
    totals = np.zeros(t.MAX_TOKENS, np.float32)
    _compute_word_contributions(
        _allocate_workspace(passages, lexicon), weights, head, skip_names, totals, spans, shares
    )
    return spans, shares


def _allocate_workspace(passages: Passages, lexicon: Ints) -> _Workspace:
    shapes = (64, (t.MAX_TOKENS, t.TOKEN_COLUMNS), (_MAX_FEATURES, 3), 1 << 11, _FACT_COUNT)
    scratch = (np.zeros(shape, np.int64) for shape in shapes)
    return _Workspace(passages.array, passages.starts, passages.ends, CHARACTERS, lexicon, *scratch)


@compile_subroutine
def _featurize(workspace: _Workspace, passage: int, facts: Ints) -> tuple[int, int, float]:
    """Fill `workspace.features` and `facts`. Return the counts of word features and of all, and a word's value."""
    text, starts, ends, characters, lexicon, buffer, tokens, features, seen, _ = workspace
    start, end = starts[passage], ends[passage]
    count = t.tokenize(text, start, end, characters, lexicon, buffer, tokens)
    facts[PUBLISHED], facts[UPDATED] = mark_token_patterns(text, tokens, count)
    size = cues = health_words = health_stems = 0
    for index in range(count):
        word, stem = tokens[index, t.WORD], tokens[index, t.STEM]
        if word in _SEAL:
            continue
        before = max(0, index - 1)
        size = _add_feature(word, index, index, start, seen, features, size)
        size = _add_feature(update_hash(stem, 1) if stem else word, index, index, start, seen, features, size)
        pair = update_hash(update_hash(tokens[before, t.WORD] if index else 0, 0), word)
        size = _add_feature(pair, index, before, start, seen, features, size)
        new_cues = tokens[index, t.CUES] & ~cues
        cues |= new_cues
        while new_cues:
            buffer[trailing_zeros(new_cues)] = index
            new_cues &= new_cues - 1
        if tokens[index, t.CUES] & _HEALTH:
            health_words += 1
            health_stems |= 1 << ((stem or word) >> 8) % 63
    facts[CUES], facts[WORDS], facts[HEALTH_WORDS], facts[HEALTH_STEMS] = cues, count, health_words, health_stems
    facts[NAME_OFFSET] = buffer[_NAME_BIT] if cues >> _NAME_BIT & 1 else count
    if cues & ~_TOPIC:
        size = _add_patterns(text, tokens, count, start, seen, features, size)
    return size, _add_cue_features(cues, count, buffer, features, size), 1 / np.sqrt(count + 6)


@compile_subroutine
def _add_feature(feature: int, first: int, second: int, passage: int, seen: Ints, features: Ints, size: int) -> int:
    """Append the hash `feature` of tokens `first` and `second`, unless `passage` has it. Return the new `size`."""
    stamp = passage << 32 | feature
    slot, row = np.uint64(feature >> 21), features[np.uint64(size)]
    is_new, seen[slot] = seen[slot] != stamp, stamp
    row[_BUCKET] = CUE_BUCKETS + (feature * (BUCKET_COUNT - CUE_BUCKETS) >> 32)
    row[_FIRST], row[_SECOND] = first, second
    return size + is_new  # a branch here would often be mispredicted


@compile_subroutine
def _add_patterns(text: Bytes, tokens: Ints, count: int, passage: int, seen: Ints, features: Ints, size: int) -> int:
    """Append sequences of token kinds, such as `Name, degree` or `negation … ads`, which hold in every language."""
    last = second_last = 0
    for index in range(count):
        cues = tokens[index, t.CUES] & ~_TOPIC
        kind = _get_token_kind(tokens, index)
        joined = update_hash(kind, t.get_separator(text, tokens, index - 1) & 255 if index else 0)
        previous = max(0, index - 1)
        if cues or (index and tokens[previous, t.CUES] & ~_TOPIC):
            pattern = update_hash(update_hash(_PATTERN, last), joined)
            size = _add_feature(pattern, index, previous, passage, seen, features, size)
            size = _add_feature(update_hash(pattern, second_last), index, previous, passage, seen, features, size)
        if cues:
            for earlier in range(max(0, index - _MAX_CUE_DISTANCE), index):
                if tokens[earlier, t.CUES] & ~_TOPIC:
                    order = update_hash(update_hash(_ORDER, _get_token_kind(tokens, earlier)), kind)
                    size = _add_feature(order, index, earlier, passage, seen, features, size)
        second_last, last = last, kind
    return size


@compile_subroutine
def _get_token_kind(tokens: Ints, index: int) -> int:
    """Return a hash of the cues of token `index` or, if it has none, a code for its shape."""
    cues = tokens[index, t.CUES] & ~_TOPIC
    if cues:
        return update_hash(update_hash(HASH_SEED, cues & 0xFFFFFFFF), cues >> 32) * 2654435761 >> 16 & 0xFFFFFFFF
    if tokens[index, t.NUMBER] >= 0:
        return 1
    capitals = tokens[index, t.CAPITAL_COUNT]
    return 2 if not capitals else 3 if capitals < tokens[index, t.LENGTH] else 4 if capitals > 1 else 5


@compile_subroutine
def _add_cue_features(cues: int, words: int, cue_tokens: Ints, features: Ints, size: int) -> int:
    """Append the intercept, each of `cues` at this passage length, and each pair of them. Return the new `size`."""
    size_class = (words > 3) + (words > 7) + (words > 14) + (words > 28) + (words > 56)
    features[size, _BUCKET], features[size, _FIRST], features[size, _SECOND] = 64 * 64 + 63 * 8 + size_class, -1, -1
    size += 1
    while cues:
        first = trailing_zeros(cues)
        features[size, _BUCKET] = 64 * 64 + first * 8 + size_class
        features[size, _FIRST] = features[size, _SECOND] = cue_tokens[first]
        size += 1
        others = cues
        while others:
            second = trailing_zeros(others)
            features[size, _BUCKET] = first * 64 + second
            features[size, _FIRST], features[size, _SECOND] = cue_tokens[first], cue_tokens[second]
            size += 1
            others &= others - 1
        cues &= cues - 1
    return size


@compile_kernel
def _compute_logits(workspace: _Workspace, weights: Weights, sums: _Sums, logits: Floats, facts: Ints) -> None:
    features, word_sums, cue_sums = workspace.features, sums[0], sums[1]
    for passage in range(len(workspace.starts)):
        word_features, size, value = _featurize(workspace, passage, facts[passage])
        for first_head in range(0, weights.shape[1], SUM_LANES):
            _sum_weights(weights, first_head, features, 0, word_features, word_sums)
            _sum_weights(weights, first_head, features, word_features, size, cue_sums)
            for lane in range(min(SUM_LANES, weights.shape[1] - first_head)):
                total = value * word_sums[SUM_LANES + lane] + CUE_VALUE * cue_sums[SUM_LANES + lane]
                logits[np.uint64(passage), np.uint64(first_head + lane)] = WEIGHT_STEP * total


@compile_subroutine
def _sum_weights(weights: Weights, first_head: int, features: Ints, start: int, end: int, sums: _Sums) -> None:
    """Set `sums[SUM_LANES + i]` to the total weight of `features[start:end]` for the head `first_head + i`."""
    for lane in range(SUM_LANES, 2 * SUM_LANES):
        sums[lane] = 0
    for index in range(start, end):
        position = features[np.uint64(index), _BUCKET] * weights.shape[1] + first_head
        shift = max(0, position + SUM_LANES - weights.size)  # so that no load passes the end of `weights`
        add_lanes(sums, SUM_LANES - shift, weights, position - shift)


@compile_kernel
def _list_features(workspace: _Workspace, values: Floats, columns: Ints, rows: Ints) -> None:
    features = workspace.features
    for passage in range(len(workspace.starts)):
        word_features, size, value = _featurize(workspace, passage, workspace.facts)
        offset = rows[passage]
        size = min(size, len(values) - offset)
        for index in range(size):
            values[offset + index] = value if index < word_features else CUE_VALUE
            columns[offset + index] = features[index, _BUCKET]
        rows[passage + 1] = offset + size


@compile_kernel
def _compute_word_contributions(
    workspace: _Workspace, weights: Weights, head: int, skip_names: bool, totals: Floats, spans: Ints, shares: Floats
) -> None:
    tokens, features = workspace.tokens, workspace.features
    for passage in range(len(workspace.starts)):
        word_features, size, value = _featurize(workspace, passage, workspace.facts)
        for index in range(size):
            half = weights[features[index, _BUCKET], head] * WEIGHT_STEP / 2
            if features[index, _FIRST] >= 0:
                totals[features[index, _FIRST]] += half * (value if index < word_features else CUE_VALUE)
                totals[features[index, _SECOND]] += half * (value if index < word_features else CUE_VALUE)
        for index in range(workspace.facts[WORDS] - 1):
            if skip_names and tokens[index, t.CUES] >> _NAME_BIT & 1:  # the cue marks the first of two words
                totals[index] = totals[index + 1] = 0
        for rank in range(shares.shape[1]):
            best = 0
            for index in range(len(totals)):
                best = index if totals[index] > totals[best] else best
            shares[passage, rank], totals[best] = totals[best], 0
            spans[passage, rank, 0], spans[passage, rank, 1] = tokens[best, t.START], tokens[best, t.END]
        for index in range(len(totals)):
            totals[index] = 0
