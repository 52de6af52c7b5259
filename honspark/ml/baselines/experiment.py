"""Cross-validation by site of a grid of the papers' methods.

Each method is measured on extracts, as in the n-gram study, and on whole sites, as in the 2015 evaluation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import mode
from typing import Any

import numpy as np

from honspark.checklists import CRITERION_NAMES
from honspark.core.verdicts import Verdict
from honspark.errors import UsageError
from honspark.ml.baselines.fitting import TrainingCollection
from honspark.ml.datasets.extracts import Extract
from honspark.ml.datasets.folds import FOLD_COUNT, assign_folds
from honspark.ml.datasets.labels import SiteLabel
from honspark.ml.evaluation import metrics
from honspark.pipeline.extract import read_passages
from honspark.pipeline.read import ReadOptions, read_pages
from honspark.pipeline.score.baselines.classifier import compute_margins
from honspark.pipeline.score.baselines.method import METHOD_CHOICES, ClassicMethod, parse_choice
from honspark.pipeline.score.baselines.pages import PagePassages, TextUnits
from honspark.pipeline.score.baselines.terms import count_terms, detect_stemming_language

KEEP_FRACTIONS = (0.3, 0.8)  # of terms kept, as in the n-gram study


@dataclass(frozen=True)
class ExperimentResults:
    """Confusion counts of shape (sites, criteria, 4), for each method."""

    languages: np.ndarray  # of each site
    on_sites: dict[ClassicMethod, np.ndarray]
    on_extracts: dict[ClassicMethod, np.ndarray]
    untrainable: list[str]  # criteria that some fold had no training examples for


def build_method_grid(only: str = "") -> list[ClassicMethod]:
    """Return all methods, restricted in each field for which `only` lists choices."""
    chosen: dict[str, list[Any]] = defaultdict(list)
    for name, value in dict.fromkeys(parse_choice(word) for word in only.split(",") if word.strip()):
        chosen[name].append(value)
    choices: dict[str, Sequence[Any]] = {**METHOD_CHOICES, "keep": KEEP_FRACTIONS, **chosen}
    return [ClassicMethod(**dict(zip(choices, values, strict=True))) for values in product(*choices.values())]


def read_site_pages(archives: Sequence[str], sites: Iterable[str]) -> dict[str, list[PagePassages]]:
    site_names = set(sites)
    pages = defaultdict(list)
    for batch in read_pages(archives, ReadOptions(sites=tuple(sorted(site_names)))):
        for row in batch.select(["site", "url", "body", "charset"]).to_pylist():
            if row["url"] and row["site"] in site_names:
                pages[row["site"]].append(read_passages(row["body"], row["charset"]))
    return dict(pages)


def run_experiment(
    methods: Sequence[ClassicMethod],
    extracts: Sequence[Extract],
    labels: Sequence[SiteLabel],
    pages: Mapping[str, Sequence[PagePassages]],
    folds: int = FOLD_COUNT,
    advance: Callable[[int], None] = lambda steps: None,
) -> ExperimentResults:
    """Cross-validate `methods` on `extracts`, and on `labels` of sites in `pages`. `advance` reports progress."""
    if not all(extract.site for extract in extracts):
        raise UsageError("Some extracts name no site, so they cannot be kept out of their site's test. Add `site`.")
    if len(pages) < folds:
        raise UsageError(f"{len(pages)} labelled sites have pages, too few for {folds} folds. Add sites or archives.")
    collection = TrainingCollection(extracts)
    sites = np.array(sorted({*pages, *collection.sites.tolist()}))
    fold_by_name = assign_folds(pages, folds) | assign_folds(set(sites.tolist()) - pages.keys(), folds)
    site_folds = np.array([fold_by_name[site] for site in sites.tolist()])
    text_sites = np.searchsorted(sites, collection.sites)
    is_evidence = np.stack([collection.positive[name] for name in CRITERION_NAMES], axis=1)
    is_met, is_labelled = _build_label_matrix(sites, [label for label in labels if label.site in pages])
    units_by_fit = _group_units_by_method(methods)

    on_sites = {method: np.zeros((len(sites), len(CRITERION_NAMES), 4), np.int32) for method in methods}
    on_extracts = {method: np.zeros((len(sites), len(CRITERION_NAMES), 4), np.int32) for method in units_by_fit}
    untrainable: set[str] = set()
    for fold in range(folds):
        test_sites, is_test_text = np.flatnonzero(site_folds == fold), site_folds[text_sites] == fold
        groups = [pages.get(site, []) for site in sites[test_sites].tolist()]
        units = {unit: TextUnits(groups, unit) for unit in {method.unit for method in methods}}
        for tokens in dict.fromkeys(method.tokens for method in methods):
            vocabulary, text_counts = collection.count_terms(tokens)
            counts = {unit: count_terms(units[unit].words, tokens, vocabulary) for unit in units}
            training_sets = [collection.create_training_set(name, tokens, ~is_test_text) for name in CRITERION_NAMES]
            for fitted in (method for method in units_by_fit if method.tokens == tokens):
                classifiers = [training_set.fit_if_possible(fitted) for training_set in training_sets]
                untrainable |= {
                    name for name, fit in zip(CRITERION_NAMES, classifiers, strict=True) if not len(fit.keys)
                }
                is_predicted = compute_margins(classifiers, text_counts[is_test_text], vocabulary) >= 0
                outcomes = metrics.encode_outcomes(is_evidence[is_test_text], is_predicted)
                np.add.at(on_extracts[fitted], text_sites[is_test_text], outcomes)
                for unit in units_by_fit[fitted]:
                    max_margins, _ = units[unit].find_best_units(compute_margins(classifiers, counts[unit], vocabulary))
                    outcomes = (
                        metrics.encode_outcomes(is_met[test_sites], max_margins >= 0) & is_labelled[test_sites, :, None]
                    )
                    on_sites[replace(fitted, unit=unit)][test_sites] = outcomes
                    advance(1)

    return ExperimentResults(
        _infer_site_languages(sites.tolist(), pages, extracts),
        on_sites,
        {method: on_extracts[replace(method, unit=ClassicMethod.unit)] for method in methods},
        [name for name in CRITERION_NAMES if name in untrainable],
    )


def _group_units_by_method(methods: Sequence[ClassicMethod]) -> dict[ClassicMethod, list[str]]:
    """Group the methods that differ only in the unit, which does not affect fitting."""
    units = defaultdict(list)
    for method in methods:
        units[replace(method, unit=ClassicMethod.unit)].append(method.unit)
    return units


def _build_label_matrix(sites: np.ndarray, labels: Sequence[SiteLabel]) -> tuple[np.ndarray, np.ndarray]:
    is_met, is_labelled = np.zeros((2, len(sites), len(CRITERION_NAMES)), bool)
    for label in labels:
        cell = np.searchsorted(sites, label.site), CRITERION_NAMES.index(label.criterion)
        is_met[cell], is_labelled[cell] = label.verdict == Verdict.MET, label.verdict != Verdict.UNKNOWN
    return is_met, is_labelled


def _infer_site_languages(
    sites: Sequence[str], pages: Mapping[str, Sequence[PagePassages]], extracts: Sequence[Extract]
) -> np.ndarray:
    """Return each site's most frequent page language, or else the language of its extracts."""
    texts = defaultdict(list)
    for extract in extracts:
        texts[extract.site].append(extract.text)
    return np.array([mode(map(detect_stemming_language, pages.get(site) or [texts[site]])) for site in sites])
