"""Concepts, and the collector that the readers of every format fill."""

from dataclasses import dataclass, field
from typing import NamedTuple

from honspark.languages import LANGUAGES

CONCEPT_GROUPS = (
    "anatomy",
    "disorder",
    "symptom",
    "drug",
    "procedure",
    "device",
    "organism",
    "physiology",
    "food",
    "care",
    "other",
)


@dataclass(slots=True)
class Concept:
    """`terms` maps a language to the concept's names in it, the preferred name first."""

    id: str
    group: str = "other"
    terms: dict[str, list[str]] = field(default_factory=dict)

    def label(self, language: str = "en") -> str:
        names = self.terms.get(language) or self.terms.get("en") or next(iter(self.terms.values()))
        return names[0]


class Mention(NamedTuple):
    concept: Concept
    start: int
    end: int


class ConceptCollector:
    """Accumulates terms and groups by concept id, from any number of files in any order."""

    def __init__(self) -> None:
        self._concepts: dict[str, Concept] = {}
        self._obsolete_ids: set[str] = set()
        self.update_count = 0

    def add_term(self, concept_id: str, language: str, term: str, *, preferred: bool = False) -> None:
        term = " ".join(term.split())
        if concept_id and term and language in LANGUAGES:
            names = self._get_concept(concept_id).terms.setdefault(language, [])
            names.insert(0 if preferred else len(names), term)

    def set_group(self, concept_id: str, group: str) -> None:
        """Set the group of a concept. Of several groups, the first in `CONCEPT_GROUPS` takes precedence."""
        concept = self._get_concept(concept_id)
        concept.group = min(concept.group, group, key=CONCEPT_GROUPS.index)

    def mark_obsolete(self, concept_id: str) -> None:
        """Exclude a concept from the result, even if a translation table still names it."""
        self._obsolete_ids.add(concept_id)

    def build_concepts(self) -> list[Concept]:
        """Merge the concepts that share a preferred English name, so that each gains the others' translations."""
        merged: dict[str, Concept] = {}
        for concept in self._concepts.values():
            if concept.id in self._obsolete_ids or not concept.terms:
                continue
            name = concept.label().casefold() if "en" in concept.terms else concept.id
            target = merged.setdefault(name, Concept(concept.id))
            if target.group == "other":
                target.group = concept.group
            for language, names in concept.terms.items():
                target.terms[language] = list(dict.fromkeys([*target.terms.get(language, ()), *names]))
        return list(merged.values())

    def _get_concept(self, concept_id: str) -> Concept:
        self.update_count += 1
        if concept_id not in self._concepts:
            self._concepts[concept_id] = Concept(concept_id)
        return self._concepts[concept_id]
