"""A CART decision tree on word presence, as a stand-in for C4.5."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from bugmill.common import progress
from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse, pack_sparse_matrix, unpack_sparse_matrix
from bugmill.models.settings import bounded_field, choice_field
from bugmill.models.triage.classical import TfidfClassifier, TfidfClassifierSettings
from bugmill.models.triage.labels import Labels


@dataclass(frozen=True)
class DecisionTreeSettings(TfidfClassifierSettings):
    criterion: str = choice_field("criterion", ("gini", "entropy"))
    max_word_count: int = bounded_field("words", 5000, 1, 100_000)
    max_leaf_count: int = bounded_field("leaves", 1024, 2, 16_384)
    shrinkage: float = bounded_field("shrinkage", 20.0, 0.001, 10_000)


class DecisionTree(TfidfClassifier):
    """A score is the class's probability in the report's leaf.

    Hierarchical shrinkage replaces pruning: a node's class distribution is smoothed with its parent's, which
    has the weight of `shrinkage` reports. That also orders the classes that are absent from the leaf.
    """

    defaults = DecisionTreeSettings()
    caveats = ("The tree is scikit-learn's CART, as a stand-in for C4.5.",)

    @staticmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: DecisionTreeSettings, seed: int) -> Arrays:
        frequent_words = np.argsort(-np.bincount(vectors.indices), kind="stable")[: settings.max_word_count]
        presence = vectors[:, frequent_words].sign()
        classifier = DecisionTreeClassifier(
            criterion=settings.criterion,
            max_leaf_nodes=settings.max_leaf_count,
            random_state=seed,
        )
        with progress.track_step("Training the decision tree"):
            tree = classifier.fit(presence, labels.class_indexes).tree_
        return {
            "words": np.where(tree.children_left < 0, -1, frequent_words[tree.feature.clip(0)]),
            "children": np.column_stack([tree.children_left, tree.children_right]),
            **pack_sparse_matrix("fixes", tree.value[:, 0] * tree.n_node_samples[:, None]),
        }

    def _score_vectors(self, vectors: Sparse) -> Any:
        class_counts = unpack_sparse_matrix("fixes", self.arrays)
        paths = (self._find_path(set(vector.indices.tolist())) for vector in vectors)
        return np.array([self._compute_probabilities(class_counts[path]) for path in paths])

    def _find_path(self, word_indexes: set[int]) -> list[int]:
        """Return the nodes from the root to the leaf of a report that has `word_indexes`."""
        path = [0]
        while (split_word := self.arrays["words"][path[-1]]) >= 0:
            path.append(self.arrays["children"][path[-1], int(split_word in word_indexes)])
        return path

    def _compute_probabilities(self, class_counts: Sparse) -> Any:
        """Return the smoothed distribution of a leaf. `class_counts` has a row per node, from the root."""
        node_sizes = class_counts.sum(axis=1)
        parent_weights = self.settings.shrinkage / (node_sizes + self.settings.shrinkage)
        parent_weights[0] = 0
        weights_at_leaf = np.append(np.cumprod(parent_weights[:0:-1])[::-1], 1)
        return (weights_at_leaf * (1 - parent_weights) / node_sizes) @ class_counts
