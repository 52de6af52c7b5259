"""The detector model, and its contents in a model file."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from honspark.checklists import CLASSIFIER_PREFIX, DETECTORS, HEADS, HONCODE, Checklist, Criterion, map_items
from honspark.checklists.files import load_checklists
from honspark.errors import UsageError
from honspark.languages import LANGUAGES_BY_CODE
from honspark.pipeline.extract.kernels import Ints
from honspark.pipeline.score.features import BUCKET_COUNT, Weights
from honspark.pipeline.score.lexicon import compile_lexicon
from honspark.pipeline.score.signals import validate_signal
from honspark.settings import Settings
from honspark.storage.model_files import Arrays, pack_model, read_model_file, write_model_file

if TYPE_CHECKING:
    from honspark.pipeline.score.baselines.classifier import ClassicClassifier
    from honspark.pipeline.verify.verifier import Verifier

FORMAT_VERSION = 1
CLASSIFIER_THRESHOLD = 0.5
DEFAULT_MODEL_PATH = Path(__file__).with_name("default-model.npz")
VERIFIER_GRAPH_PATHS = tuple(Path(__file__).parents[1] / "verify" / f"block-{number}.onnx" for number in (1, 2, 3, 4))
_VERIFICATION_WEIGHTS = ("bias", "center", "evidence", "first_stage", "proof", "short_page")
# The model files of that release do not list their languages.
_LANGUAGES_OF_RELEASE_0_1 = tuple(code for code, language in LANGUAGES_BY_CODE.items() if language.in_release_0_1)


@dataclass(frozen=True, eq=False)
class DetectorModel:
    lexicon: Mapping[str, list[str]]
    weights: Weights  # a passage's features → one logit for each of HEADS
    context: Mapping[str, Mapping[str, float]]  # for each of HEADS and for "health": signal → weight
    cutoffs: Mapping[str, float]
    classic: Mapping[str, ClassicClassifier] = field(default_factory=dict)  # criteria judged by the papers' methods
    languages: tuple[str, ...] = _LANGUAGES_OF_RELEASE_0_1  # those that it was trained on
    classifiers: Mapping[str, Weights] = field(default_factory=dict)  # of users' items, each of shape (BUCKET_COUNT,)
    checklists: Sequence[Checklist] = (HONCODE,)  # what the judge decides; the first gives the trust. Not stored
    # By name, the checklists that are judged on some sites only, and those sites. Not stored
    checklist_sites: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For each criterion, how the logits of the two stages combine. Empty in models of release 0.1 and for --no-verify.
    verification: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # For each criterion, the word hashes of the extracts that `honspark train` adapted the model to.
    reviewed: Mapping[str, Sequence[Sequence[int]]] = field(default_factory=dict)
    pretrained_directory: str | None = None  # the setting of that name. Not stored
    verifier: Verifier | None = None  # set by `attach_verifier`. Not stored

    @cached_property
    def verified_criteria(self) -> tuple[str, ...]:
        return tuple(name for name in DETECTORS if name in self.verification and name not in self.classic)

    def lacks_classifier(self, item: Criterion) -> bool:
        return item.classifier and item.name not in self.classifiers

    @cached_property
    def cues(self) -> Ints:
        return compile_lexicon(self.lexicon)

    @cached_property
    def classifier_weights(self) -> Weights:
        return np.stack(list(self.classifiers.values()), axis=1)

    @property
    def thresholds(self) -> dict[str, float]:
        return {
            name: self.classic[name].threshold if name in self.classic else self.cutoffs[name] for name in DETECTORS
        } | {CLASSIFIER_PREFIX + name: CLASSIFIER_THRESHOLD for name in self.classifiers}

    @cached_property
    def version(self) -> str:
        """A hash of the model's contents."""
        digest = hashlib.sha256()
        for name, array in _pack_model(self).items():
            digest.update(name.encode() + array.tobytes())
        if self.verification:
            digest.update(compute_verifier_digest().encode())
        return digest.hexdigest()[:12]


@cache
def compute_verifier_digest() -> str:
    """Return a hash of the shipped verifier's weights."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in VERIFIER_GRAPH_PATHS)).hexdigest()


def save_model(model: DetectorModel, path: str | Path) -> None:
    write_model_file(path, _pack_model(model))


def load_model(path: str | Path | None = None) -> DetectorModel:
    """Return the model in the file at `path`, or the default model."""
    if path is None:
        return _load_default_model()
    return read_model_file(
        path, _unpack_model, format_version=FORMAT_VERSION, model_kind="honspark model", train_command="honspark train"
    )


def load_scoring_model(settings: Settings, checklists: Sequence[Checklist] | None = None) -> DetectorModel:
    """Return the model of `settings`, set to judge `checklists`: by default the HONcode and `settings.checklist`."""
    model = load_model(settings.model)
    checklists = checklists or load_checklists(settings.checklist or (), base=[HONCODE])
    for name, item in map_items(checklists).items():
        if model.lacks_classifier(item):
            raise UsageError(
                f"The model has no classifier for the item {name}. Fit one with `honspark train EXTRACTS --checklist "
                "FILE`, and name the result with --model."
            )
    if not settings.verify:
        model = replace(model, verification={})
    elif settings.pretrained_directory:
        model = replace(model, pretrained_directory=settings.pretrained_directory)
    return model if checklists == model.checklists else replace(model, checklists=checklists)


@cache
def _load_default_model() -> DetectorModel:
    return load_model(DEFAULT_MODEL_PATH)


def _pack_model(model: DetectorModel) -> Arrays:
    arrays: dict[str, np.ndarray] = {"weights": model.weights}
    arrays |= {CLASSIFIER_PREFIX + name: weights for name, weights in sorted(model.classifiers.items())}
    classic = {}
    for criterion, classifier in sorted(model.classic.items()):
        classic[criterion], parts = classifier.to_parts()
        arrays |= {f"classic.{criterion}.{name}": array for name, array in sorted(parts.items())}
    description: dict[str, object] = {"lexicon": model.lexicon, "context": model.context, "cutoffs": model.cutoffs}
    description["classic"] = classic
    if model.languages != _LANGUAGES_OF_RELEASE_0_1:  # so that those models keep their `version`
        description["languages"] = model.languages
    optional = {"verification": model.verification, "reviewed": model.reviewed}
    description |= {name: value for name, value in optional.items() if value}
    return pack_model({"format": FORMAT_VERSION, **description}, arrays, sort_keys=True)


def _unpack_model(description: Mapping[str, Any], arrays: Arrays) -> DetectorModel:
    weights = np.ascontiguousarray(arrays["weights"])
    if weights.shape != (BUCKET_COUNT, len(HEADS)) or weights.dtype != np.int8:
        raise ValueError("its weights have the wrong shape")
    context = {head: _validate_numbers(description["context"][head]) for head in (*HEADS, "health")}
    for signals in context.values():
        for signal in signals:
            validate_signal(signal)
    classic = {}
    for criterion, parameters in description["classic"].items():
        from honspark.pipeline.score.baselines.classifier import ClassicClassifier  # imports SciPy, which is slow

        if criterion not in DETECTORS:
            raise ValueError(f"{criterion!r} is not a criterion")
        prefix = f"classic.{criterion}."
        parts = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
        classic[criterion] = ClassicClassifier.from_parts(parameters, parts)
    cutoffs = _validate_numbers({name: description["cutoffs"][name] for name in HEADS})
    languages = tuple(map(str, description.get("languages", _LANGUAGES_OF_RELEASE_0_1)))
    classifiers = {
        key.removeprefix(CLASSIFIER_PREFIX): arrays[key] for key in arrays if key.startswith(CLASSIFIER_PREFIX)
    }
    if any(array.shape != (BUCKET_COUNT,) or array.dtype != np.int8 for array in classifiers.values()):
        raise ValueError("the weights of a classifier have the wrong shape")
    verification = {
        criterion: _validate_numbers({name: values[name] for name in _VERIFICATION_WEIGHTS})
        for criterion, values in description.get("verification", {}).items()
    }
    reviewed = {
        criterion: [list(map(int, hashes)) for hashes in extracts]
        for criterion, extracts in description.get("reviewed", {}).items()
    }
    model = DetectorModel(
        description["lexicon"],
        weights,
        context,
        cutoffs,
        classic,
        languages,
        classifiers,
        verification=verification,
        reviewed=reviewed,
    )
    model.cues  # noqa: B018 (a malformed lexicon must fail here, not on an executor)
    return model


def _validate_numbers(values: Mapping[str, float]) -> dict[str, float]:
    if not all(map(math.isfinite, values.values())):
        raise ValueError("it holds a weight that is not a number")
    return dict(values)
