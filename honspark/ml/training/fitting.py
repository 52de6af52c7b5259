"""Fit the default model. Each stage is trained on the out-of-fold predictions of the stages before it."""

import logging
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from honspark.checklists import DETECTORS, HEADS
from honspark.ml.datasets.folds import FOLD_COUNT, get_site_fold
from honspark.ml.datasets.training_dataset import LABELLED_SOURCES, TrainingDataset
from honspark.ml.training import passage_model
from honspark.ml.training.context_model import build_context_labels, fit_context, list_signals
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.batch_features import PageBatchFeatures, sigmoid
from honspark.pipeline.score.candidates import select_candidates
from honspark.pipeline.score.features import BUCKET_COUNT, CUES, compute_passage_features
from honspark.pipeline.score.lexicon import compile_lexicon
from honspark.pipeline.score.model import DetectorModel
from honspark.pipeline.score.signals import compute_signals

logger = logging.getLogger(__name__)

_THRESHOLDS = np.arange(40, 66, 5) / 100
_MISS_COST = 0.7  # of a false `met`
_SOFTNESS = 0.5  # in logits: a verdict near the threshold counts in part, so that no single site decides it
_CLAIM_CUTOFF = 0.4
# The weights of the two stages' logits, chosen by site-grouped validation of both.
_STAGE_WEIGHTS = {"first_stage": 1.0, "short_page": 0.2, "evidence": 0.25, "proof": 0.25, "bias": -0.1}
_STAGE_WEIGHT_OVERRIDES = {
    # Who speaks, and what is denied, decide these four.
    **{name: {"first_stage": 0.45} for name in ("authority", "complementarity", "funding", "advertising")},
    "references": {"first_stage": 0.7},
    # A form, or a claim whose source is elsewhere on the page, is evidence although its quote is no proof.
    **{name: {"evidence": 0.5, "proof": 0.0} for name in ("contact", "justifiability")},
}
_SITE_WEIGHT = 2.0  # relative to a single page
MAX_MARGIN = 6.0


def fit_calibration(margins: np.ndarray, is_met: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the slope and shift of Platt scaling for `margins`."""
    regression = LogisticRegression().fit(margins[:, None], is_met, sample_weight=weight)
    return regression.coef_.item(), regression.intercept_.item()


def find_best_threshold(margins: np.ndarray, is_met: np.ndarray, weight: np.ndarray) -> float:
    predicted = sigmoid((margins - np.log(_THRESHOLDS / (1 - _THRESHOLDS))[:, None]) / _SOFTNESS)
    f_measure = predicted @ (weight * is_met) / (predicted @ weight + _MISS_COST * weight @ is_met)
    return _THRESHOLDS[f_measure.argmax()].item()


@dataclass(frozen=True)
class FitResult:
    model: DetectorModel
    batch_features: PageBatchFeatures  # with each passage's logits from the fold that left its site out
    scored: dict[str, tuple[Ints, np.ndarray]]  # per head, the candidates and their scores, likewise


def fit_model(dataset: TrainingDataset, lexicon: dict[str, list[str]]) -> FitResult:
    """Fit the passage weights, context weights and thresholds on `dataset`. `lexicon` is from `load_lexicon`."""
    weights, batch = _fit_passages(dataset, lexicon)
    context, scored, cutoffs = {}, {}, {"claim": _CLAIM_CUTOFF}
    for head in (*HEADS, "health"):
        logger.debug("Fitting the context model of %s", head)
        indices, margins, coefficients = _fit_signals(dataset, batch, head)
        if head in DETECTORS:
            best, is_met, weight = _aggregate_by_site(dataset, head, indices, margins)
            slope, shift = fit_calibration(best, is_met, weight)
            cutoffs[head] = find_best_threshold(best * slope + shift, is_met, weight)
            margins, coefficients = margins * slope + shift, coefficients * slope
            coefficients[0] += shift
            np.maximum.at(batch.page_scores[HEADS.index(head)], batch.passages.page_indices[indices], sigmoid(margins))
        context[head] = dict(zip(["bias", *list_signals(head)], coefficients.round(4).tolist(), strict=True))
        scored[head] = indices, sigmoid(margins)
    languages = tuple(dict.fromkeys(page.site.partition("/")[0] for page in dataset.pages if page.source == "corpus"))
    verification = {
        name: _STAGE_WEIGHTS | _STAGE_WEIGHT_OVERRIDES.get(name, {}) | {"center": cutoffs[name]} for name in DETECTORS
    }
    model = DetectorModel(lexicon, weights, context, cutoffs, languages=languages, verification=verification)
    return FitResult(model, batch, scored)


def _assign_passage_folds(dataset: TrainingDataset) -> Ints:
    """Return each passage's fold. The corpus has -1: it is always trained on."""
    folds = [-1 if page.source == "corpus" else get_site_fold(page.site) for page in dataset.pages]
    return np.array(folds)[dataset.passages.page_indices]


def _fit_passages(dataset: TrainingDataset, lexicon: dict[str, list[str]]) -> tuple[np.ndarray, PageBatchFeatures]:
    cues, folds = compile_lexicon(lexicon), _assign_passage_folds(dataset)
    matrix = passage_model.build_feature_matrix(dataset.passages, cues)
    weights = np.zeros((FOLD_COUNT + 1, BUCKET_COUNT, len(HEADS)), np.int8)  # the last leaves nothing out
    features = compute_passage_features(dataset.passages, cues, weights[0])
    for column, head in enumerate(HEADS):
        logger.debug("Fitting the passage model of %s", head)
        corpus_labels = passage_model.build_corpus_labels(dataset, head)
        prior = matrix @ passage_model.fit_head(matrix, corpus_labels)
        labels = corpus_labels + passage_model.build_crawled_labels(dataset, head, prior, features.facts[:, CUES])
        for fold in range(FOLD_COUNT + 1):
            fitted = passage_model.fit_head(matrix, labels.select_labels(folds[labels.indices] != fold))
            weights[fold, :, column] = passage_model.quantize_weights(fitted)
    for fold in range(-1, FOLD_COUNT):
        passages = dataset.passages.select_passages(folds == fold)
        features.logits[folds == fold] = compute_passage_features(passages, cues, weights[fold]).logits
    urls, fetched = [page.url for page in dataset.pages], np.array([page.fetched for page in dataset.pages])
    return weights[-1], PageBatchFeatures(dataset.passages, *features, urls, fetched)


def _fit_signals(dataset: TrainingDataset, batch: PageBatchFeatures, head: str) -> tuple[Ints, np.ndarray, np.ndarray]:
    """Return the candidates, their out-of-fold margins, and the coefficients from all folds."""
    indices = select_candidates(batch, head)
    label, weight = build_context_labels(dataset, batch, head, indices)
    values, folds = compute_signals(batch, list_signals(head), indices), _assign_passage_folds(dataset)[indices]
    margins = np.zeros(len(indices))
    for fold in range(FOLD_COUNT + 1):
        used = (weight > 0) & (folds != fold)
        coefficients = fit_context(values[used], label[used], weight[used])
        margins[folds == fold] = values[folds == fold] @ coefficients[1:] + coefficients[0]
    return indices, margins, coefficients


def _aggregate_by_site(
    dataset: TrainingDataset, head: str, indices: Ints, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each labelled site's best margin, whether it meets the criterion, and its weight."""
    sources = {page.site: page.source for page in dataset.pages if page.source in LABELLED_SOURCES}
    best = dict.fromkeys(sources, -MAX_MARGIN)
    for index, margin in zip(dataset.passages.page_indices[indices].tolist(), margins.tolist(), strict=True):
        if (page := dataset.pages[index]).source in LABELLED_SOURCES:
            best[page.site] = max(best[page.site], min(margin, MAX_MARGIN))
    is_met = [dataset.verdicts[site, head] == "met" for site in sources]
    weight = [_SITE_WEIGHT if source == "sites" else 1 for source in sources.values()]
    return np.array(list(best.values())), np.array(is_met), np.array(weight)
