"""Fits the health filter, writes weights.json, and reports how it does on sites that it was not fitted on.

python -m honspark.apps.screen.filter.fit DATA [--held-out]
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from honspark.apps.screen.filter.model import (
    FEATURES,
    WEIGHTS_FILE,
    Doubles,
    HealthFilter,
    compute_filter_features,
    compute_page_weights,
    is_health_site,
)
from honspark.apps.screen.filter.word_counts import count_words
from honspark.ml.datasets.folds import hash_name, is_held_out
from honspark.pipeline.read import read_pages
from honspark.storage.tabular import InputColumn, read_table

# The hosts of DATA/web that are about health, model-labelled from their titles. They are left out of the fit.
_HEALTH_HOSTS_OF_WEB = {"beachbodyondemand.com", "healthline.com", "medicalnewstoday.com", "womenshealth.de"}
_PENALTY = 0.02
_FOLDS = 5


@dataclass(frozen=True)
class TrainingSite:
    name: str
    group: str
    is_health: bool
    urls: list[str]
    features: Doubles  # of the whole pages, for fitting
    screened_features: Doubles  # of as much of each page as screening reads


def read_training_sites(data: Path) -> Iterator[TrainingSite]:
    for group in ("sites", "more-sites", "pages", "web"):
        labels = data / group / f"{group.removeprefix('more-')}.csv"
        health = _HEALTH_HOSTS_OF_WEB if group == "web" else _read_health_labels(labels)
        pages: dict[str, dict[str, bytes]] = {}
        for batch in read_pages([str(data / group)]):
            for page in batch.select(["site", "url", "body"]).to_pylist():
                pages.setdefault(page["site"], {})[page["url"]] = page["body"]
        for name, bodies in pages.items():
            yield _build_site(name, group, name in health, bodies)


def _build_site(name: str, group: str, is_health: bool, bodies_by_url: dict[str, bytes]) -> TrainingSite:
    def compute_features(may_stop_early: bool) -> Doubles:
        counts = [count_words(body, may_stop_early=may_stop_early) for body in bodies_by_url.values()]
        return compute_filter_features(np.array(counts), [name] * len(counts))

    return TrainingSite(name, group, is_health, list(bodies_by_url), compute_features(False), compute_features(True))


def _read_health_labels(labels: Path) -> set[str]:
    return {
        row["site"]
        for row in read_table(labels, [InputColumn("site"), InputColumn("health")])
        if row["health"] == "true"
    }


def read_example_sites() -> Iterator[TrainingSite]:
    for line in Path(__file__).with_name("examples.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            label, name, title, menu, text = map(escape, line.split(" | "))
            links = "".join(f'<a href="/">{item}</a>' for item in menu.split(","))
            body = f"<title>{title}</title>{links}<h1>{title}</h1><p>{text}".encode()
            yield _build_site(name, "written", label == "health", {f"https://{name}/": body})


def fit_filter(sites: list[TrainingSite]) -> HealthFilter:
    """Fit a logistic regression with non-negative weights for health words, and non-positive ones for other words."""
    sites = [site for site in sites if site.name not in _HEALTH_HOSTS_OF_WEB]
    sizes = [len(site.urls) for site in sites]
    features = np.vstack([site.features for site in sites])
    labels = np.repeat([site.is_health for site in sites], sizes)
    sample_weights = np.repeat([size**-0.7 for size in sizes], sizes)  # a large site counts for a few small ones
    design = np.column_stack([features, np.ones(len(features))])
    # In units of each feature's spread, so that the penalty treats all alike.
    penalties = np.append(features.var(axis=0) * _PENALTY * len(sites) / 10, 0)

    def compute_loss(weights: Doubles) -> tuple[float, Doubles]:
        logits = design @ weights
        value = sample_weights @ (np.logaddexp(0, logits) - labels * logits) + penalties @ weights**2
        return value, (sample_weights * (expit(logits) - labels)) @ design + 2 * penalties * weights

    bounds = [(None, 0) if "elsewhere" in name else (0, None) for name in FEATURES]
    *weights, bias = minimize(
        compute_loss, np.zeros(design.shape[1]), jac=True, bounds=[*bounds, (None, None)]
    ).x.round(3)
    return HealthFilter(tuple(map(float, weights)), float(bias))


def compute_keep_probability(health_filter: HealthFilter, site: TrainingSite, pages: int | None) -> float:
    """Return the probability that `site` is selected from a random sample of `pages` pages, or from all if None."""
    probabilities = health_filter.predict_probabilities(site.screened_features)
    weights = compute_page_weights(probabilities, site.urls)
    order = np.random.default_rng(0).random((200, len(probabilities))).argsort(axis=1)[:, :pages]
    return float(np.mean(is_health_site((probabilities * weights)[order].sum(axis=1), weights[order].sum(axis=1))))


def print_report(title: str, trials: list[tuple[HealthFilter, TrainingSite]]) -> None:
    print(f"{title}\n{'kept of':24}{'sites':>6}{'all pages':>11}{'3 pages':>9}{'1 page':>9}")
    for group, is_health in sorted({(site.group, site.is_health) for _, site in trials}):
        group_trials = [(fitted, site) for fitted, site in trials if (site.group, site.is_health) == (group, is_health)]
        shares = [
            np.mean([compute_keep_probability(*trial, pages) for trial in group_trials]) for pages in (None, 3, 1)
        ]
        label = f"{'health' if is_health else 'other'} in {group}"
        print(f"{label:24}{len(group_trials):6}{shares[0]:11.1%}{shares[1]:9.1%}{shares[2]:9.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--held-out", action="store_true", help="also report on the quarter that is never fitted on")
    arguments = parser.parse_args()

    public = list(read_training_sites(arguments.data))
    training = [*(site for site in public if not is_held_out(site.name)), *read_example_sites()]
    folds = [fit_filter([site for site in training if hash_name(site.name) % _FOLDS != fold]) for fold in range(_FOLDS)]
    print_report("Cross-validated by site", [(folds[hash_name(site.name) % _FOLDS], site) for site in training])
    final = fit_filter(training)
    if arguments.held_out:
        print_report("Held out", [(final, site) for site in public if is_held_out(site.name)])
    weights = dict(zip(FEATURES, final.weights, strict=True))
    stored = {"format": 1, "bias": final.bias, "weights": weights}
    WEIGHTS_FILE.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
