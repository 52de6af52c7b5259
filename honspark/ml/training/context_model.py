"""The context model: one logistic regression per head on the signals of a page's best passages."""

from collections import Counter
from itertools import compress

import numpy as np
from sklearn.linear_model import LogisticRegression

from honspark.checklists import HEADS
from honspark.ml.datasets.passage_labels import find_known_negatives, get_page_labels, get_passage_labels
from honspark.ml.datasets.training_dataset import TrainingDataset
from honspark.pipeline.extract import markup as m
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.batch_features import PageBatchFeatures

REGULARIZATION_STRENGTH = 0.7
_SOURCE_WEIGHTS = {"web": 0.3, "pairs": 0.1}  # these teach less about health sites than health sites do

# The signals that each head weighs, besides its own logit.
SIGNALS = {
    "authority": """off_topic:authority short long cue:said chance:references in:byline in:heading in:testimonial
        in:all_link in:nav in:aside among_links at_start at_end before_text beside:authority beside:references
        cue_beside:degree cue_beside:profession cue_beside:author cue_beside:title heading_cue:title title_cue:title
        title_cue:degree page_sum:authority page_length policy:about policy:legal policy:contact""",
    "complementarity": """off_topic:complementarity short question in:footer beside:complementarity
        heading_cue:disclaimer page_sum:complementarity health_density policy:legal""",
    "privacy": """off_topic:privacy short in:form in:all_link beside:privacy heading_cue:privacy page_sum:privacy
        page_cues:personal_data page_cues:privacy policy:privacy policy:legal""",
    "references": """off_topic:references short long question in:sources in:has_link in:item in:nav in:footer in:aside
        among_links at_end beside:references linked:references cue_before:source heading_cue:source
        heading_cue:further_reading page_sum:references page_sum:authority page_cues:citation page_length
        health_density policy:about policy:privacy policy:legal""",
    "date": """short long chance:references metadata_agrees in:time in:byline in:event in:testimonial in:all_link
        in:item in:nav in:aside in:footer among_links at_start at_end before_text under_heading beside:references
        cue_before:updated cue_before:published cue_beside:author cue_beside:event heading_cue:event title_cue:event
        page_sum:date policy:privacy policy:legal policy:about""",
    "justifiability": """short question chance:claim chance:references chance:claim*nearby:references
        linked:references nearby:references page_score:references page_best:references page_sum:references
        page_best:claim page_sum:claim page_best:justifiability page_sum:justifiability
        page_score:references*page_sum:claim page_score:references*page_best:claim page_best:references*page_sum:claim
        page_cues:study health_density policy:about policy:editorial""",
    "contact": """short long cue:email cue:phone cue:helpline chance:references in:address in:fields in:footer
        in:all_link in:fields*cue:contact in:fields*policy:contact at_end beside:contact cue_beside:contact
        cue_beside:helpline heading_cue:contact page_sum:contact policy:contact policy:legal""",
    "funding": """off_topic:funding short question chance:advertising in:footer beside:funding heading_cue:funded
        page_sum:funding policy:about policy:editorial policy:legal policy:privacy""",
    "advertising": """off_topic:advertising short question chance:funding chance:privacy in:footer beside:advertising
        page_sum:advertising policy:about policy:editorial policy:legal policy:privacy""",
    "claim": "short question page_sum:claim health_density",
    "health": "health_density health_density_around health_variety title_health",
}


def list_signals(head: str) -> list[str]:
    return [*([f"logit:{head}"] if head in HEADS else []), *SIGNALS[head].split()]


def fit_context(values: np.ndarray, is_evidence: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the bias, then the weight of each signal. `values` has the shape (passages, signals)."""
    regression = LogisticRegression(alpha=1 / REGULARIZATION_STRENGTH, max_iter=500)
    regression.fit(values, is_evidence, sample_weight=weight)
    return np.append(regression.intercept_, regression.coef_)


def build_context_labels(
    dataset: TrainingDataset, batch: PageBatchFeatures, head: str, indices: Ints
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each passage in `indices` is evidence for `head`, and its weight: 0 if it has no label."""
    if head in HEADS and head != "justifiability":
        return _build_passage_labels(dataset, batch, head, indices)
    pages = batch.passages.page_indices[indices].tolist()
    labels = _build_health_labels(dataset, batch) if head == "health" else get_page_labels(dataset, head)
    sizes = Counter(dataset.pages[page].site for page in pages if labels[page] is not None)
    weight = [0 if labels[page] is None else sizes[dataset.pages[page].site] ** -0.4 for page in pages]
    is_pair = [dataset.pages[page].source == "pairs" for page in pages]
    return np.array([bool(labels[page]) for page in pages]), np.where(is_pair, 0, weight)


def _build_health_labels(dataset: TrainingDataset, batch: PageBatchFeatures) -> list[bool | None]:
    return [
        dataset.health.get(page.site, False) if page.url and not is_policy else None
        for page, is_policy in zip(dataset.pages, batch.policy_kinds.tolist(), strict=True)
    ]


def _build_passage_labels(
    dataset: TrainingDataset, batch: PageBatchFeatures, head: str, indices: Ints
) -> tuple[np.ndarray, np.ndarray]:
    known = dict.fromkeys(indices[find_known_negatives(dataset, head)[indices]].tolist(), False)
    labels = get_passage_labels(dataset, head, batch.logits[:, HEADS.index(head)])
    for index in sorted(labels, key=labels.__getitem__):
        is_link = batch.flags[index] & m.TARGET  # whose proof is its text
        known[int(batch.previous_index[index]) if is_link else index] = labels[index]
    pages = [dataset.pages[page] for page in batch.passages.page_indices[indices]]
    keys = [(page.site, dataset.texts[index]) for page, index in zip(pages, indices.tolist(), strict=True)]
    is_known = [index in known and bool(page.url) for index, page in zip(indices.tolist(), pages, strict=True)]
    copies = Counter(compress(keys, is_known))  # a footer on forty pages is one example
    weight = np.array([_SOURCE_WEIGHTS.get(page.source, 1) for page in pages]) * is_known
    is_evidence = np.array([known.get(index, False) for index in indices.tolist()])
    return is_evidence, weight / [copies[key] or 1 for key in keys]
