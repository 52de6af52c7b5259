"""An experiment's results as rows: one for each method, and one for each comparison that the papers made."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from honspark.checklists import CRITERION_NAMES
from honspark.core.rows import Row
from honspark.languages import LANGUAGES
from honspark.ml.baselines.experiment import ExperimentResults
from honspark.ml.evaluation import metrics
from honspark.pipeline.score.baselines.method import ClassicMethod


class Hypothesis(NamedTuple):
    """That the choice `first` is better than `second`, each applied to the 2015 method after `given`."""

    first: str
    second: str
    on: str  # sites or extracts
    measure: str
    given: str = ""
    among: str = ""  # one criterion or language


HYPOTHESES = (
    *(Hypothesis("sentence", "page", "sites", measure) for measure in metrics.DETECTION_METRIC_NAMES),
    *(Hypothesis("sentence", "page", "sites", "recall", among=name) for name in ("privacy", "date")),
    *(Hypothesis("sentence", "page", "sites", "precision", among=name) for name in ("privacy", "date")),
    Hypothesis("window", "page", "sites", "f1"),
    Hypothesis("tfc", "tfx", "sites", "f1"),
    Hypothesis("tfc", "tfx", "sites", "precision"),
    Hypothesis("c5", "stems", "extracts", "precision"),
    *(Hypothesis("c5", "stems", "extracts", "f1", among=language) for language in ("", *LANGUAGES)),
    Hypothesis("c5", "words", "extracts", "f1"),
    Hypothesis("cooccurrence", "words", "extracts", "f1"),
    *(Hypothesis(first, "chi2", "extracts", name, "c5") for name in ("precision", "f1") for first in ("df", "zscore")),
    *(Hypothesis("80%", "30%", "extracts", "precision", tokens) for tokens in ("words", "stems", "c5")),
    *(Hypothesis(classifier, "nb", "sites", "f1", "sentence") for classifier in ("svm", "logistic")),
)


def build_method_rows(results: ExperimentResults) -> list[Row]:
    """Return the rows of methods.csv, in descending order of macro F1 on sites."""
    rows = []
    for method, on_sites in results.on_sites.items():
        on_extracts = results.on_extracts[method]
        scores = {
            f"{level}_{measure}": metrics.compute_macro_metric(measure, counts.sum(axis=0))
            for level, counts in (("site", on_sites), ("extract", on_extracts))
            for measure in metrics.DETECTION_METRIC_NAMES
        }
        for language in LANGUAGES:
            counts = on_extracts[results.languages == language]
            scores[f"extract_f1_{language}"] = metrics.compute_macro_metric("f1", counts.sum(axis=0))
        for name, f1 in zip(CRITERION_NAMES, metrics.compute_metric("f1", on_sites.sum(axis=0)), strict=True):
            scores[f"site_f1_{name}"] = f1
        rows.append({"method": str(method), **asdict(method), **_round_scores(scores)})
    return sorted(rows, key=lambda row: -(row["site_f1"] or 0))


def compute_always_met_f1(results: ExperimentResults) -> float:
    counts = next(iter(results.on_sites.values()))
    return float(metrics.compute_macro_metric("f1", metrics.compute_always_met_counts(counts.sum(axis=0))))


def build_hypothesis_rows(results: ExperimentResults) -> Iterator[Row]:
    """Yield the rows of findings.csv. A choice is better if the paired bootstrap interval excludes zero."""
    for hypothesis in HYPOTHESES:
        by_method = results.on_sites if hypothesis.on == "sites" else results.on_extracts
        methods = [
            ClassicMethod().apply_choices(hypothesis.given).apply_choices(choice)
            for choice in (hypothesis.first, hypothesis.second)
        ]
        if not all(method in by_method for method in methods):
            continue
        counts = np.stack([by_method[method] for method in methods], axis=1)  # by site, side and criterion
        if hypothesis.among in CRITERION_NAMES:
            counts = counts[:, :, [CRITERION_NAMES.index(hypothesis.among)]]
        elif hypothesis.among:
            counts = counts[results.languages == hypothesis.among]
        first, second = metrics.compute_macro_metric(hypothesis.measure, counts.sum(axis=0))
        if len(counts) < 2 or np.isnan(first - second):
            continue
        samples = metrics.compute_macro_metric(hypothesis.measure, metrics.bootstrap_counts(counts))
        low, high = metrics.compute_confidence_interval(samples[:, 0] - samples[:, 1])
        scores = {"of_first": first, "of_second": second, "gain_low": low, "gain_high": high}
        better = hypothesis.first if low > 0 else hypothesis.second if high < 0 else "neither"
        yield {**hypothesis._asdict(), **_round_scores(scores), "better": better}


def _round_scores(scores: Mapping[str, Any]) -> dict[str, float | None]:
    return {name: metrics.round_metric(score) for name, score in scores.items()}
