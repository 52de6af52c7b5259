"""Medical vocabularies: loading them, and finding their concepts in text."""

from honspark.vocabulary.concepts import CONCEPT_GROUPS, Concept, Mention
from honspark.vocabulary.loading import load_vocabulary
from honspark.vocabulary.vocabulary import Vocabulary

__all__ = ["CONCEPT_GROUPS", "Concept", "Mention", "Vocabulary", "load_vocabulary"]
