"""Multinomial naive Bayes on a bag of words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse, pack_sparse_matrix, unpack_sparse_matrix
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classical import TfidfClassifier, TfidfClassifierSettings
from bugmill.models.triage.labels import Labels


@dataclass(frozen=True)
class NaiveBayesSettings(TfidfClassifierSettings):
    smoothing: float = bounded_field("smoothing", 0.002, 1e-6, 100)


class NaiveBayes(TfidfClassifier):
    """A score is the joint log-probability of the class and the words, whose counts are their TF-IDF weights.

    A word's log-likelihood is stored as that of a word unseen in the class (`unmet`) plus a sparse difference
    (`gains`). The model's size is therefore linear in the text, whereas scikit-learn's arrays are dense in
    classes by words and classes by rows.
    """

    defaults = NaiveBayesSettings()

    @staticmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: NaiveBayesSettings, seed: int) -> Arrays:
        scaled_counts = (labels.one_hot.T @ vectors).T / settings.smoothing
        return {
            "priors": np.log(labels.class_counts / labels.class_counts.sum()),
            "unmet": -np.log(scaled_counts.sum(axis=0, dtype=np.float64) + vectors.shape[1]),
            **pack_sparse_matrix("gains", scaled_counts.log1p()),
        }

    def _score_vectors(self, vectors: Sparse) -> Any:
        seen_word_terms = (vectors @ unpack_sparse_matrix("gains", self.arrays)).toarray()
        return self.arrays["priors"] + np.outer(vectors.sum(axis=1), self.arrays["unmet"]) + seen_word_terms
