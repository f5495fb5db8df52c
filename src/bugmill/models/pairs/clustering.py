"""The baseline of Jalbert and Weimer (2008): a linear regression on text similarity and graph clustering."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import normalize

from bugmill.common.arrays import Array
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.pairs.base import PairModel, get_distinct_reports, read_training_pairs
from bugmill.models.rows import Pair
from bugmill.models.settings import bounded_field
from bugmill.snapshot import Snapshot
from bugmill.text.analyzers import stem_tokens
from bugmill.text.tokens import Tokenizer

_TOKENIZER = Tokenizer(drop_stop_words=True)
_PAIR_BATCH_SIZE = 512
_HASHED_FEATURE_COUNT = 2**22


@dataclass(frozen=True)
class ClusteringSettings:
    """Two reports are neighbors in the graph if the cosine of their summaries reaches `edge_threshold`."""

    edge_threshold: float = bounded_field("edge", 0.3, 0.01, 1)


@dataclass
class Clustering(PairModel):
    """The graph's nodes are the training reports, with the stems in `node_summaries`, and the scored pair.

    `weights` are the regression's coefficients, followed by its intercept.
    """

    defaults = ClusteringSettings()

    edge_threshold: float
    node_summaries: list[list[str]]
    weights: Array
    threshold: float = 0.5

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        pairs, labels = read_training_pairs(snapshot)
        node_summaries = [sorted(_analyze_text(report.summary)) for report in get_distinct_reports(pairs)]
        model = cls(cls.resolve_settings(options).edge_threshold, node_summaries, np.empty(0))
        batches = batched(pairs, _PAIR_BATCH_SIZE)
        features = np.vstack([model.extract_features(batch, are_nodes=True) for batch in batches])
        regression = LinearRegression().fit(features, labels)
        model.weights = np.append(regression.coef_, regression.intercept_)
        return model, FitResult(notes=model._fit_threshold(snapshot))

    @cached_property
    def _node_vectors(self) -> Any:
        return _vectorize_documents(self.node_summaries)

    def extract_features(self, pairs: Sequence[Pair], *, are_nodes: bool = False) -> Array:
        """Return the cosines of summaries and of descriptions, and the Jaccard index of the neighbor sets.

        `are_nodes` says that the reports of `pairs` are already among `node_summaries`.
        """
        sides = list(zip(*pairs, strict=True))
        summaries = [
            _vectorize_documents([_analyze_text(report.summary) for report in side]) for side in sides
        ]
        descriptions = [
            _vectorize_documents([_analyze_text(report.description) for report in side]) for side in sides
        ]
        summary_cosines = _compute_row_products(*summaries)
        first_neighbors = summaries[0] @ self._node_vectors.T >= self.edge_threshold
        second_neighbors = summaries[1] @ self._node_vectors.T >= self.edge_threshold
        intersection_sizes = _compute_row_products(first_neighbors, second_neighbors)
        union_sizes = (first_neighbors + second_neighbors).getnnz(1)
        if not are_nodes:
            # Each report is its own neighbor, and the other's if their summaries are similar.
            intersection_sizes = intersection_sizes + 2 * (summary_cosines >= self.edge_threshold)
            union_sizes = union_sizes + 2
        jaccard_indexes = intersection_sizes / np.maximum(union_sizes, 1)
        return np.column_stack([summary_cosines, _compute_row_products(*descriptions), jaccard_indexes])

    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        scores = (self.extract_features(pairs) @ self.weights[:-1] + self.weights[-1]).clip(0, 1)
        have_words = [all(_TOKENIZER(report.text) for report in pair) for pair in pairs]
        return np.where(have_words, scores, 0)

    def export_state(self) -> ModelState:
        settings = {"edge": self.edge_threshold, "threshold": self.threshold}
        return ModelState(settings, {"summaries": self.node_summaries}, {"weights": self.weights})

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        settings = state.settings
        return cls(
            settings["edge"], state.tables["summaries"], state.arrays["weights"], settings["threshold"]
        )


def _analyze_text(text: str) -> list[str]:
    return stem_tokens(_TOKENIZER(text))


def _vectorize_documents(documents: Sequence[Sequence[str]]) -> Any:
    """Return sparse unit vectors with the paper's term weight, 3 + 2 log2(count). It found IDF no help."""
    vectors = FeatureHasher(_HASHED_FEATURE_COUNT, alternate_sign=False).transform(map(Counter, documents))
    vectors.data = 3 + 2 * np.log2(vectors.data)
    return normalize(vectors)


def _compute_row_products(first: Any, second: Any) -> Array:
    return np.asarray(first.multiply(second).sum(1), np.float64).ravel()
