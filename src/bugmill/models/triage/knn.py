"""k-nearest-neighbor classification by cosine similarity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse, pack_sparse_matrix, unpack_sparse_matrix
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classical import TfidfClassifier, TfidfClassifierSettings
from bugmill.models.triage.labels import Labels

_CLASS_PRIOR_WEIGHT = 1e-9


@dataclass(frozen=True)
class NearestNeighborsSettings(TfidfClassifierSettings):
    neighbor_count: int = bounded_field("neighbours", 100, 1, 10_000)
    vote_exponent: float = bounded_field("power", 4.0, 0, 16)


class NearestNeighbors(TfidfClassifier):
    """A neighbor's vote is a power of its cosine. Classes without a vote are ordered by their frequency."""

    defaults = NearestNeighborsSettings()

    @staticmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: NearestNeighborsSettings, seed: int) -> Arrays:
        return {"fixers": labels.class_indexes, **pack_sparse_matrix("postings", vectors.T)}

    def _score_vectors(self, vectors: Sparse) -> Any:
        postings, fixers = unpack_sparse_matrix("postings", self.arrays), self.arrays["fixers"]
        scores = np.tile(_CLASS_PRIOR_WEIGHT * np.bincount(fixers) / len(fixers), (vectors.shape[0], 1))
        for vector, votes in zip(vectors, scores, strict=True):
            cosines = vector @ postings
            nearest = np.argsort(-cosines.data, kind="stable")[: self.settings.neighbor_count]
            relative_cosines = cosines.data[nearest] / cosines.data.max(initial=0)
            np.add.at(votes, fixers[cosines.indices[nearest]], relative_cosines**self.settings.vote_exponent)
        return scores
