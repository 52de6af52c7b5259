"""Labelled articles, with features that are computed once for all models and folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from honspark.apps.wiki.articles import Article, ArticleReadStats, read_articles
from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.apps.wiki.features import ArticleFeatures, compute_article_features, parse_article
from honspark.apps.wiki.inputs import plan_article_splits
from honspark.apps.wiki.word_counts import WordCounter
from honspark.core.terminal import show_progress
from honspark.errors import HonsparkError, UsageError
from honspark.ml.datasets.folds import hash_name
from honspark.settings import Settings
from honspark.vocabulary import Vocabulary

MIN_TITLES_PER_CLASS = 3  # of each class, so that every training fold has all six
_LABELS = {name.lower(): label for label, name in enumerate(QUALITY_CLASSES)}
_OTHER_CLASSES = ("a", "fl", "list")  # Wikipedia has them, and the paper does not
_HELD_OUT_ONE_IN = 5


@dataclass(frozen=True)
class LabelledArticles:
    titles: np.ndarray
    labels: np.ndarray  # indices into QUALITY_CLASSES
    medical: np.ndarray
    features: list[ArticleFeatures]

    def __len__(self) -> int:
        return len(self.features)

    def select_rows(self, rows: np.ndarray) -> LabelledArticles:
        return LabelledArticles(
            self.titles[rows], self.labels[rows], self.medical[rows], [self.features[n] for n in rows]
        )

    def find_rare_classes(self, min_titles: int = MIN_TITLES_PER_CLASS) -> list[str]:
        return [
            name
            for label, name in enumerate(QUALITY_CLASSES)
            if len(set(self.titles[self.labels == label])) < min_titles
        ]

    def require_every_class(self, min_titles: int = MIN_TITLES_PER_CLASS) -> None:
        if rare_classes := self.find_rare_classes(min_titles):
            raise UsageError(
                f"Fitting needs {MIN_TITLES_PER_CLASS} articles of each class. Add some of {', '.join(rare_classes)}."
            )

    def get_held_out_mask(self) -> np.ndarray:
        """Select a fifth of the titles by hash, so that the same ones are held out in any file."""
        return np.array([hash_name(title) % _HELD_OUT_ONE_IN == 0 for title in self.titles])

    def assign_folds(self, count: int) -> np.ndarray:
        """Return each article's fold, stratified by class. All revisions of a title share one fold."""
        labels_by_title = dict(zip(self.titles, self.labels, strict=True))
        order = sorted(labels_by_title, key=lambda title: (labels_by_title[title], hash_name(title)))
        folds_by_title = {title: position % count for position, title in enumerate(order)}
        return np.array([folds_by_title[title] for title in self.titles])


def read_labelled_articles(
    inputs: Sequence[str],
    settings: Settings,
    vocabulary: Vocabulary,
    stats: ArticleReadStats,
    medical_only: bool = False,
) -> LabelledArticles:
    titles, labels, medical, features = [], [], [], []
    counter = WordCounter(vocabulary)
    with show_progress("Measuring articles") as advance:
        for article in read_articles(plan_article_splits(inputs, settings), stats):
            if (label := _parse_label(article)) is None:
                stats.counts["other_class"] += 1
                continue
            parsed = parse_article(article.wikitext, counter)
            is_medical = _is_medical(article, parsed.medical)
            if medical_only and not is_medical:
                stats.counts["not_medical"] += 1
                continue
            titles.append(article.title)
            labels.append(label)
            medical.append(is_medical)
            features.append(compute_article_features(parsed))
            advance(1)
    if not features:
        cause = "".join(f" Could not read {source}: {reason}." for source, reason in stats.errors[:1])
        raise HonsparkError(
            f"There is no labelled {'medical ' * medical_only}article.{cause} "
            'Give lines with "title", "wikitext" and "label".'
        )
    stats.counts["labelled"] = len(features)
    return LabelledArticles(np.array(titles, object), np.array(labels), np.array(medical), features)


def _parse_label(article: Article) -> int | None:
    value = article.fields.get("label", article.fields.get("quality"))
    name = str(value).strip().lower().removesuffix("-class")
    if name not in _LABELS and name not in _OTHER_CLASSES:
        raise UsageError(
            f"{article.title!r} in {article.source} has {'no label' if value is None else f'the label {value!r}'}. "
            f'Give JSON Lines in which "label" is one of {", ".join(QUALITY_CLASSES)}.'
        )
    return _LABELS.get(name)


def _is_medical(article: Article, default: bool) -> bool:
    value = article.fields.get("medical")
    return default if value is None else str(value).strip().lower() in ("true", "yes", "1")
