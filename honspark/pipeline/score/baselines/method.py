"""The choices that make up one of the papers' methods."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from honspark.errors import InvalidValueError

METHOD_CHOICES = {
    "classifier": ("nb", "svm", "logistic"),
    "tokens": ("words", "stems", "c3", "c4", "c5", "cooccurrence"),
    "weighting": ("tfc", "tfx"),
    "selection": ("df", "chi2", "zscore"),
    "unit": ("page", "sentence", "window"),
}
_CHOICE_ALIASES = {
    "naivebayes": "nb",
    "bayes": "nb",
    "logisticregression": "logistic",
    "w1": "words",
    "w1p": "stems",
    "3grams": "c3",
    "4grams": "c4",
    "5grams": "c5",
    "chisquare": "chi2",
    "document": "page",
}


@dataclass(frozen=True)
class ClassicMethod:
    """The defaults are the 2015 evaluation's, with the share of terms that the n-gram study kept."""

    classifier: str = "nb"
    tokens: str = "words"
    weighting: str = "tfc"
    selection: str = "df"
    keep: float = 0.3  # the share of terms that selection keeps
    unit: str = "page"

    def __post_init__(self) -> None:
        for name, choices in METHOD_CHOICES.items():
            if getattr(self, name) not in choices:
                raise InvalidValueError(f"{name} cannot be {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        if not 0 < self.keep <= 1:
            raise InvalidValueError(
                f"the share of terms to keep cannot be {self.keep:.0%}. Give one above 0 and up to 100%."
            )

    def __str__(self) -> str:
        return f"{self.classifier},{self.tokens},{self.weighting},{self.selection},{self.keep * 100:g}%,{self.unit}"

    @classmethod
    def from_choices(cls, words: Mapping[str, str]) -> Self:
        """Create a method from `words`, which maps field names to choices. Raise ValueError for an invalid one."""
        values: dict[str, Any] = {}
        for name, word in words.items():
            try:
                field, values[name] = parse_choice(word)
            except ValueError:
                field = None
            if field != name:
                choices = ", ".join(METHOD_CHOICES.get(name, ["a share such as 30%"]))
                raise InvalidValueError(f"--{name} cannot be {word!r}. Choose from: {choices}.")
        return cls(**values)

    def apply_choices(self, choices: str) -> Self:
        """Return a copy with the comma-separated `choices` applied. Raise ValueError for an invalid one."""
        changes: dict[str, Any] = {}
        for word in filter(None, map(str.strip, choices.split(","))):
            name, value = parse_choice(word)
            if changes.setdefault(name, value) != value:
                raise InvalidValueError(f"{choices!r} chooses the {name} twice. Keep one.")
        return replace(self, **changes)


def parse_choice(word: str) -> tuple[str, str | float]:
    """Return the name of the field that `word` sets, and its value. No two fields share a choice."""
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", word.strip().replace(",", ".")):
        number = float(match[1])
        return "keep", number / 100 if match[2] or number > 1 else number
    normalized = re.sub(r"[\W_]", "", word.casefold())
    for name, choices in METHOD_CHOICES.items():
        if (value := _CHOICE_ALIASES.get(normalized, normalized)) in choices:
            return name, value
    supported = "; ".join(", ".join(choices) for choices in METHOD_CHOICES.values())
    raise InvalidValueError(f"{word!r} is not part of a method. Choose from {supported}; or a share such as 30%.")
