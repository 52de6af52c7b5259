"""The records of a checklist, the rules that its values must follow, and its rows in `checklist_items`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Literal, TypedDict

# What the model can find and quote on a page. Stored models depend on the order.
DETECTORS = tuple(
    "authority complementarity privacy references date justifiability contact funding advertising".split()  # noqa: SIM905
)
HEADS = (*DETECTORS, "claim")  # a claim of benefit is scored but not quoted, so it can only be a precondition
POLICY_KINDS = ("privacy", "about", "legal", "contact", "editorial")
CLASSIFIER_PREFIX = "classifier:"  # with an item's name, the name of the detector that was trained for it
MAX_ITEM_COUNT = 100
MAX_SCALE_POINTS = 101

_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")  # names become columns in SQL and spreadsheets


class InvalidKeyError(ValueError):
    """The value of `key` breaks a rule."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Guidance(TypedDict):
    """What a reviewer accepts as evidence for an item, and what only resembles it."""

    met: str
    not_met: str


class Advice(TypedDict):
    """What a site's editor can do to meet an item. The editor fills in the [brackets] of an example."""

    action: str
    examples: list[str]


class Precondition(TypedDict):
    """An item is not applicable, for `reason`, to a site on which `detector` finds nothing."""

    detector: str
    reason: str


@dataclass(frozen=True, eq=False)
class Criterion:
    """One item of a checklist. It is decided by `detectors` and its `classifier`, or else it is a `question`."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    name: str
    description: str
    detectors: Sequence[str] = ()
    classifier: bool = False  # whether `honspark train` fits a detector for this item
    require: Literal["any", "all"] = "any"  # how many of `detector_names` must reach their thresholds
    scope: Literal["site", "page"] = "site"  # disclosed once for the site, or on the content pages
    audit_scope: Literal["site", "page"] | None = None  # overrides `scope` in an audit of single pages
    policy_pages: Sequence[str] = ()  # where a site usually discloses it: POLICY_KINDS
    precondition: Precondition | None = None
    question: str | None = None  # for a reviewer
    scale: tuple[int, int] | None = None  # the lowest and the highest answer; without it, yes or no
    met_from: int | None = None  # the lowest answer that is `met`; by default, the first above the midpoint
    guidance: Guidance | None = None
    advice: Advice | None = None  # in the default language

    def __post_init__(self) -> None:
        _validate_name("", self.name)
        for key, values, allowed in (
            ("detectors", self.detectors, DETECTORS),
            ("policy_pages", self.policy_pages, POLICY_KINDS),
            ("precondition", [self.precondition["detector"]] if self.precondition else [], HEADS),
        ):
            if unknown := [value for value in values if value not in allowed]:
                raise InvalidKeyError(key, f"has {unknown[0]!r}; choose from {', '.join(allowed)}")
        if self.classifier and self.name in HEADS:
            raise InvalidKeyError("classifier", f"cannot replace the built-in detector {self.name}; rename the item")
        if self.question and (self.detector_names or self.precondition):
            raise InvalidKeyError("question", "cannot be combined with detectors, classifier or precondition")
        if not self.question and not self.detector_names:
            raise InvalidKeyError("", "needs `detectors`, `classifier = true` or `question`")
        if self.scale and not (self.question and 0 < self.scale[1] - self.scale[0] < MAX_SCALE_POINTS):
            raise InvalidKeyError("scale", f"needs a `question`, and 2 to {MAX_SCALE_POINTS} points such as [1, 5]")
        if self.met_from is not None and self.met_from not in self.ratings[1:]:
            raise InvalidKeyError("met_from", "must be a point of `scale` other than the lowest")

    @property
    def detector_names(self) -> tuple[str, ...]:
        return (*self.detectors, *[CLASSIFIER_PREFIX + self.name] * self.classifier)

    @property
    def is_page_item(self) -> bool:
        """Whether an audit decides the item for each page on its own. A question is always about the page."""
        return bool(self.question) or (self.audit_scope or self.scope) == "page"

    @property
    def ratings(self) -> range:
        return range(self.scale[0], self.scale[1] + 1) if self.scale else range(0)

    def is_met_by(self, rating: int) -> bool:
        return rating > sum(self.scale or ()) / 2 if self.met_from is None else rating >= self.met_from


@dataclass(frozen=True)
class Checklist:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    name: str
    title: str
    version: str
    items: tuple[Criterion, ...]

    def __post_init__(self) -> None:
        _validate_name("name", self.name)
        if not 0 < len(self.items) <= MAX_ITEM_COUNT:
            raise InvalidKeyError("items", f"must be 1 to {MAX_ITEM_COUNT} tables such as [items.conflict_of_interest]")


def _validate_name(key: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidKeyError(
            key, "must be up to 60 lower-case letters, digits and underscores, starting with a letter"
        )


def build_item_rows(checklists: Iterable[Checklist]) -> list[dict[str, object]]:
    pairs = [(checklist, item) for checklist in checklists for item in checklist.items]
    return [
        {
            "checklist": checklist.name,
            "checklist_version": checklist.version,
            "checklist_title": checklist.title,
            "criterion": item.name,
            "position": position,
            "description": item.description,
            "is_page_item": item.is_page_item,
            "definition": json.dumps(asdict(item), ensure_ascii=False),
        }
        for position, (checklist, item) in enumerate(pairs)
    ]


def restore_checklists(rows: Iterable[Mapping[str, Any]]) -> tuple[Checklist, ...]:
    """Return the checklists in the `checklist_items` rows of one run."""
    groups = groupby(
        sorted(rows, key=itemgetter("position")), itemgetter("checklist", "checklist_title", "checklist_version")
    )
    return tuple(
        Checklist(name, title, version, tuple(Criterion(**json.loads(row["definition"])) for row in group))
        for (name, title, version), group in groups
    )
