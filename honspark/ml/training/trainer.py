"""Train a model on extracts, with a method for each criterion, and report its cross-validated metrics."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from honspark.checklists import CRITERION_NAMES
from honspark.errors import UsageError
from honspark.ml.baselines.fitting import TrainingCollection
from honspark.ml.datasets.extracts import Extract
from honspark.ml.datasets.folds import FOLD_COUNT, assign_folds
from honspark.ml.evaluation import metrics
from honspark.pipeline.score.baselines.classifier import compute_margins
from honspark.pipeline.score.baselines.method import ClassicMethod
from honspark.pipeline.score.model import DetectorModel
from honspark.storage.value_parsers import parse_criterion

DEFAULT_METHOD = "default"
TRAINING_COLUMNS = ("criterion", "method", "evidence", "not_evidence", *metrics.DETECTION_METRIC_NAMES)


@dataclass(frozen=True)
class TrainingPlan:
    """None stands for the default method."""

    general: ClassicMethod | None
    by_criterion: Mapping[str, ClassicMethod | None]


def plan_methods(general: Mapping[str, str], criterion_choices: Iterable[str] = ()) -> TrainingPlan:
    """Parse `general` choices such as `{"tokens": "c5"}`, and `criterion_choices` such as `date=sentence`."""
    method = ClassicMethod.from_choices(general) if general else None
    exceptions: dict[str, ClassicMethod | None] = {}
    for text in criterion_choices:
        names, equals, choices = text.partition("=")
        if not equals:
            raise UsageError(f"{text!r} names no criterion. Write it like date=sentence,c5.")
        for name in map(parse_criterion, names.split(",")):
            start = exceptions.get(name) or method or ClassicMethod()
            exceptions[name] = None if choices.strip().casefold() == DEFAULT_METHOD else start.apply_choices(choices)
    return TrainingPlan(method, exceptions)


def train_model(
    base: DetectorModel, extracts: Sequence[Extract], plan: TrainingPlan
) -> tuple[DetectorModel, list[dict[str, object]]]:
    """Return the model, and a row of `TRAINING_COLUMNS` per criterion. An untrainable one stays as in `base`."""
    counts = Counter((extract.criterion, extract.evidence) for extract in extracts)
    methods = {name: plan.by_criterion.get(name, plan.general) for name in CRITERION_NAMES}
    adapted = {name for name, method in methods.items() if not method and counts[name, True] + counts[name, False]}
    classic = {
        name: method for name, method in methods.items() if method and (counts[name, True] or name in plan.by_criterion)
    }
    if not adapted and not classic:
        raise UsageError("No extract is evidence of a criterion that is to be trained. Add some with evidence true.")

    rows: dict[str, dict[str, object]] = {
        name: dict.fromkeys(TRAINING_COLUMNS)
        | {
            "criterion": name,
            "method": "unchanged",
            "evidence": counts[name, True],
            "not_evidence": counts[name, False],
        }
        for name in CRITERION_NAMES
    }
    replaced = adapted | plan.by_criterion.keys()
    classifiers = {name: classifier for name, classifier in base.classic.items() if name not in replaced}
    if classic:
        collection = TrainingCollection(extracts)
        for name, method in classic.items():
            classifiers[name] = collection.create_training_set(name, method.tokens).fit(method)
            rows[name] |= {"method": str(method)} | _cross_validate(collection, name, method)
    model = replace(base, classic=classifiers)
    if adapted:
        from honspark.ml.training.adaptation import adapt_model

        model = adapt_model(model, [extract for extract in extracts if extract.criterion in adapted])
    for name in adapted | (base.classic.keys() - classifiers.keys()):
        rows[name]["method"] = DEFAULT_METHOD
    return model, list(rows.values())


def _cross_validate(collection: TrainingCollection, criterion: str, method: ClassicMethod) -> dict[str, float | None]:
    """Return the metrics of `method` over folds by site. An extract that names no site is a site of its own."""
    sites = [site or f"#{index}" for index, site in enumerate(collection.sites.tolist())]
    site_folds = assign_folds(sites)
    if len(site_folds) < FOLD_COUNT:
        return {}
    folds = np.array([site_folds[site] for site in sites])
    known, counts = collection.count_terms(method.tokens)
    predicted = np.zeros(len(collection), bool)
    for fold in range(FOLD_COUNT):
        classifier = collection.create_training_set(criterion, method.tokens, folds != fold).fit_if_possible(method)
        predicted[folds == fold] = compute_margins([classifier], counts[folds == fold], known)[:, 0] >= 0
    return metrics.compute_detection_metrics(collection.positive[criterion], predicted)
