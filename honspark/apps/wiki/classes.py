"""The quality classes, and the sets of features from which a model can tell them."""

from typing import Literal

QUALITY_CLASSES = ("Stub", "Start", "C", "B", "GA", "FA")

FeatureSet = Literal["baseline", "domain", "full", "default"]

_BASELINE = ("article_length", "headings", "completeness", "references_per_length", "informativeness")
PAPER_SETS = {
    "baseline": _BASELINE,
    "domain": (*_BASELINE, "domain_informativeness"),
    "full": (*_BASELINE, "domain_informativeness", "infobox_size", "category"),
}
FEATURE_SETS = (*PAPER_SETS, "default")
