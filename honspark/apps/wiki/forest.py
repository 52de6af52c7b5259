"""A fitted forest of decision trees, as flat arrays that need no scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from honspark.apps.wiki.classes import QUALITY_CLASSES
from honspark.core.compilation import compile_kernel


@dataclass(frozen=True)
class Forest:
    """Nodes are in depth-first order, so a node's left child is the next one."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    to_right: np.ndarray  # the offset of the right child; 0 at a leaf
    votes: np.ndarray  # at a leaf, each class's share out of 255

    @classmethod
    def from_estimator(cls, ensemble: Any) -> Self:
        trees = [estimator.tree_ for estimator in ensemble.estimators_]
        to_right = np.concatenate([tree.children_right - np.arange(tree.node_count) for tree in trees]).clip(0)
        votes = np.zeros((len(to_right), len(QUALITY_CLASSES)), np.uint8)
        votes[:, ensemble.classes_] = np.rint(255 * np.concatenate([tree.value[:, 0] for tree in trees]))
        votes[to_right > 0] = 0
        return cls(
            roots=np.cumsum([0, *(tree.node_count for tree in trees[:-1])]),
            feature=np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint8),
            threshold=np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            to_right=to_right.astype(np.int32),
            votes=votes,
        )

    def predict_probabilities(self, inputs: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(inputs), len(QUALITY_CLASSES)), np.int64)
        _sum_votes(self.roots, self.feature, self.threshold, self.to_right, self.votes, inputs, votes)
        return votes / votes.sum(axis=1, keepdims=True)

    def is_valid(self, feature_count: int) -> bool:
        """Check that every traversal stays in bounds and ends at a leaf with votes."""
        nodes = len(self.to_right)
        types = [array.dtype for array in (self.roots, self.feature, self.threshold, self.to_right, self.votes)]
        return bool(
            types == [np.int64, np.uint8, np.float32, np.int32, np.uint8]
            and all(array.ndim == 1 and array.min() >= 0 for array in (self.roots, self.to_right))
            and self.feature.shape == self.threshold.shape == (nodes,)
            and self.votes.shape == (nodes, len(QUALITY_CLASSES))
            and self.feature.max() < feature_count
            and max(self.roots.max(), (np.arange(nodes) + self.to_right).max()) < nodes
            and self.votes[self.to_right == 0].any(axis=1).all()
        )


@compile_kernel
def _sum_votes(
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    to_right: np.ndarray,
    votes: np.ndarray,
    inputs: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the leaf votes of each tree for `inputs` (articles, features) to `totals` (articles, classes)."""
    for root in roots:
        for row in range(len(inputs)):
            node = root
            while to_right[node]:
                node += 1 if inputs[row, feature[node]] <= threshold[node] else to_right[node]
            for label in range(votes.shape[1]):
                totals[row, label] += votes[node, label]
