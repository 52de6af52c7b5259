"""The verifier's training examples: candidates from real pages, labelled or not, and corpus passages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from honspark.checklists import DETECTORS, HEADS
from honspark.core.text import QUOTE_GAP
from honspark.ml.datasets.corpus import CONTRASTS_TOPIC, CorpusExample, pair_contrasts
from honspark.ml.datasets.folds import is_held_out
from honspark.ml.datasets.passage_labels import (
    find_known_negatives,
    get_page_labels,
    get_passage_labels,
)
from honspark.ml.datasets.training_dataset import LABELLED_SOURCES, TrainingDataset, TrainingPage, hash_passage
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.batch_features import PageBatchFeatures
from honspark.pipeline.score.evidence import QuoteContext, build_candidate
from honspark.pipeline.score.lexicon import TOPIC_CUES

UNKNOWN_LABEL = -1
_JUSTIFIABILITY, _CLAIM = HEADS.index("justifiability"), HEADS.index("claim")
_MIN_SCORE, _MIN_ALTERNATIVE_SCORE = 0.003, 0.08  # of the first stage
_MAX_SITE_PASSAGES = 60  # for each criterion, besides the evidence
_PROBABLE_LABEL = 0.8  # of a claim with a distant source, on a page that meets justifiability
_ABUNDANT_CRITERIA = ("date", "contact", "privacy")
_COMBINABLE_CRITERIA = frozenset({"authority", "complementarity", "privacy", "contact", "funding", "advertising"})
_CONTRAST_COPY_COUNT = 3
_SELF_EVIDENT_CRITERIA = frozenset(DETECTORS) - {"date", "contact"}  # whose corpus passages need no label beside them
# How often each kind of example is sampled, relative to real evidence and real hard negatives.
_ABUNDANT_RATE, _EASY_NEGATIVE_RATE, _PAIR_RATE, _CONTRAST_RATE, _CORPUS_RATE = 0.6, 0.08, 0.8, 0.3, 0.3
_ALTERNATIVE_RATE, _OTHER_SOURCE_RATE = 0.4, 0.5


class VerifierExample(NamedTuple):
    criterion: str  # that the example was chosen for
    quote: str
    context: Sequence[str]
    labels: np.ndarray  # for each of HEADS, then the proof of each of DETECTORS: from 0 to 1, or UNKNOWN_LABEL
    weight: float  # of `criterion` in the loss
    sampling_rate: float
    site: str = ""


def build_examples(
    dataset: TrainingDataset, batch: PageBatchFeatures, scored: Mapping[str, tuple[Ints, np.ndarray]]
) -> list[VerifierExample]:
    """Return the examples from all but the held-out sites. `scored` holds the first stage's out-of-fold scores."""
    crawled = list(_iter_crawled_examples(dataset, batch, scored))
    contexts = defaultdict(list)
    for example in crawled:
        if example.weight > 1:
            contexts[example.criterion].append(QuoteContext(*example.context))
    return [*crawled, *_iter_corpus_examples(list(dataset.examples.values()), contexts)]


def _build_label_matrices(dataset: TrainingDataset, batch: PageBatchFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels by passage and head: those that hold for any text of its page, and all that are known."""
    page_labels = np.full(batch.logits.shape, UNKNOWN_LABEL, np.float32)
    is_web = dataset.broadcast_to_passages([page.source == "web" for page in dataset.pages])
    for column, head in enumerate(HEADS):
        page_labels[find_known_negatives(dataset, head), column] = 0
        if head in TOPIC_CUES:
            page_labels[is_web & (batch.cues & TOPIC_CUES[head] == 0), column] = 0
    labels = page_labels.copy()
    for column, head in enumerate(HEADS):
        known = get_passage_labels(dataset, head, batch.logits[:, column])
        for index in sorted(known, key=known.__getitem__):
            is_link = batch.flags[index] & m.TARGET and batch.previous_index[index] >= 0
            labels[batch.previous_index[index] if is_link else index, column] = known[index]
    return page_labels, labels


def _iter_crawled_examples(
    dataset: TrainingDataset, batch: PageBatchFeatures, scored: Mapping[str, tuple[Ints, np.ndarray]]
) -> Iterator[VerifierExample]:
    page_labels, labels = _build_label_matrices(dataset, batch)
    is_justified = dataset.broadcast_to_passages(
        [label is True for label in get_page_labels(dataset, "justifiability")]
    )
    # A claim that was labelled on its own may still have its source elsewhere on the page.
    labels[is_justified & (labels[:, _JUSTIFIABILITY] == 0) & (labels[:, _CLAIM] != 0), _JUSTIFIABILITY] = UNKNOWN_LABEL
    for column, criterion in enumerate(DETECTORS):
        passages = _list_passages(dataset, batch, criterion, labels[:, column] == 1, *scored[criterion])
        for index, score, rank in passages:
            page = dataset.pages[batch.passages.page_indices[index]]
            candidate = build_candidate(batch, criterion, index, score)
            quotes = [candidate.quote, *candidate.alternatives]
            proofs = [dataset.proofs.get((hash_passage(quote), criterion), UNKNOWN_LABEL) for quote in quotes]
            label = labels[index, column]
            if column == _JUSTIFIABILITY and 1 in proofs:
                label = 1
            elif column == _JUSTIFIABILITY and label == UNKNOWN_LABEL and labels[index, _CLAIM] == 1:
                label = _PROBABLE_LABEL if is_justified[index] and QUOTE_GAP in candidate.quote else label
            weight, rate = _weigh_example(page, criterion, label, score, rank)
            for number, (quote, proof) in enumerate(zip(quotes, proofs, strict=True)):
                if number and (page.source == "pairs" or (score < _MIN_ALTERNATIVE_SCORE and label <= 0)):
                    break
                head_labels = (labels if quote == dataset.texts[index] else page_labels)[index].copy()
                if not number or proof == 1 or (label > 0 and column != _JUSTIFIABILITY):
                    head_labels[column] = label
                example_labels = _add_proof_labels(head_labels)
                if proof != UNKNOWN_LABEL:
                    example_labels[len(HEADS) + column] = proof
                example_rate = rate * _ALTERNATIVE_RATE if number else rate
                yield VerifierExample(
                    criterion, quote, candidate.context, example_labels, weight, example_rate, page.site
                )


def _list_passages(
    dataset: TrainingDataset,
    batch: PageBatchFeatures,
    criterion: str,
    is_evidence: np.ndarray,
    indices: Ints,
    scores: np.ndarray,
) -> list[tuple[int, float, int]]:
    """Return the distinct evidence and the best other candidates, by site: their index, score and rank in the site."""
    is_own_pair = dataset.broadcast_to_passages(
        [page.source == "pairs" and page.kind == criterion for page in dataset.pages]
    )
    is_quotable = batch.flags & (m.TARGET | m.TITLE | m.META_DATE) == 0
    is_included = (is_evidence & is_quotable) | (is_own_pair & batch.passages.visible_mask)
    score_by_index = dict.fromkeys(np.flatnonzero(is_included).tolist(), 0.0)
    is_likely = (scores > _MIN_SCORE) | is_included[indices]
    score_by_index |= zip(indices[is_likely].tolist(), scores[is_likely].tolist(), strict=True)
    passages, seen, site_counts = [], set(), Counter[str]()
    for index, score in sorted(score_by_index.items(), key=lambda item: -item[1]):
        page = dataset.pages[batch.passages.page_indices[index]]
        key = page.url if is_own_pair[index] else page.site, dataset.texts[index]  # a pair may differ in context alone
        if page.source == "corpus" or (page.source in LABELLED_SOURCES and is_held_out(page.site)) or key in seen:
            continue
        seen.add(key)
        site_counts[page.site] += 1
        if is_evidence[index] or site_counts[page.site] <= _MAX_SITE_PASSAGES:
            passages.append((index, score, site_counts[page.site]))
    return sorted(passages)


def _weigh_example(page: TrainingPage, criterion: str, label: float, score: float, rank: int) -> tuple[float, float]:
    """Return the weight and the sampling rate of a passage with the first stage's `score`, at `rank` in its site."""
    if page.source == "pairs" and page.kind == criterion:
        return 1, _PAIR_RATE if label > 0 or rank <= 3 else _CORPUS_RATE
    if label > 0:
        return 1.5 if page.source in LABELLED_SOURCES else 1, _ABUNDANT_RATE if criterion in _ABUNDANT_CRITERIA else 1
    rate = min(max(_EASY_NEGATIVE_RATE, 8 * score), 1)
    return 1, rate if page.source in LABELLED_SOURCES else rate * _OTHER_SOURCE_RATE


def _add_proof_labels(labels: np.ndarray) -> np.ndarray:
    """Append to the `labels` of HEADS those of the proofs. A quote that is no evidence is no proof either."""
    return np.append(labels, np.where(labels[: len(DETECTORS)] == 0, 0, UNKNOWN_LABEL)).astype(np.float32)


def _iter_corpus_examples(
    examples: Sequence[CorpusExample], contexts: Mapping[str, Sequence[QuoteContext]]
) -> Iterator[VerifierExample]:
    """Set each example in the context of real evidence, so that a likely context alone proves nothing."""
    fillers, disclosures = defaultdict(list), defaultdict(list)
    for example in examples:
        is_sentence = example.text.endswith(".") and len(example.text) < 110
        if not example.labels and example.topic in ("complementarity", "references") and is_sentence:
            fillers[example.language].append(example.text)
        if example.labels and example.labels <= _COMBINABLE_CRITERIA and is_sentence:
            disclosures[example.language].append(example)

    def augment_example(example: CorpusExample, criterion: str, seed: str, rate: float) -> VerifierExample:
        random, sentences = Random(seed), fillers[example.language]
        context, text, draw = random.choice(contexts[criterion]), example.text, random.random()
        if draw < 0.3:
            context = QuoteContext()
        elif draw < 0.75:
            before = random.choice([context.heading, random.choice(sentences)])
            context = context._replace(zone="", before=before, after=random.choice(["", random.choice(sentences)]))
        if (draw := random.random()) < 0.27:
            text = f"{random.choice(sentences)} {text}" if draw < 0.2 else f"{text} {random.choice(sentences)}"
        heads = example.labels
        if draw > 0.75:  # a paragraph often makes several disclosures, and each has to be found
            others = [
                other for other in random.sample(disclosures[example.language], 2) if criterion not in other.labels
            ]
            parts = [text, *(other.text for other in others)]
            text, heads = " ".join(random.sample(parts, len(parts))), heads.union(*(other.labels for other in others))
        labels = np.array([head in heads for head in HEADS], np.float32)
        if example.topic == "references" and not labels[_CLAIM]:  # those files were not labelled for claims
            labels[_CLAIM] = UNKNOWN_LABEL
        proofs = [UNKNOWN_LABEL if name in heads - _SELF_EVIDENT_CRITERIA else name in heads for name in DETECTORS]
        return VerifierExample(criterion, text, context, np.append(labels, proofs).astype(np.float32), 1, rate)

    for index, example in enumerate(examples):
        if example.topic != CONTRASTS_TOPIC:
            yield augment_example(example, example.topic, str(index), _CORPUS_RATE)
    for index, (criterion, *members) in enumerate(pair_contrasts(examples)):
        for copy in range(_CONTRAST_COPY_COUNT):  # both members share a seed, so that only their text differs
            yield from (augment_example(member, criterion, f"{index}.{copy}", _CONTRAST_RATE) for member in members)
