"""A linear support vector machine on TF-IDF."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from bugmill.common import progress
from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classical import TfidfClassifier, TfidfClassifierSettings
from bugmill.models.triage.labels import Labels

_TOLERANCE = 1e-2


@dataclass(frozen=True)
class SvmSettings(TfidfClassifierSettings):
    cost: float = bounded_field("cost", 0.5, 0.001, 1000)


class LinearSvm(TfidfClassifier):
    """One-vs-rest classifiers. A score is the decision function of that fixer's classifier."""

    defaults = SvmSettings()

    @staticmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: SvmSettings, seed: int) -> Arrays:
        vectors = vectors.astype(np.float64)
        class_count = len(labels.people)
        weights = np.empty((vectors.shape[1], class_count), np.float32)
        biases = np.empty(class_count, np.float32)
        # One class at a time, to report progress and to hold only one weight vector in double precision.
        with progress.track_step("Training the SVM", class_count) as step:
            for class_index in range(class_count):
                classifier = LinearSVC(C=settings.cost, dual=True, tol=_TOLERANCE, random_state=seed)
                classifier.fit(vectors, labels.class_indexes == class_index)
                weights[:, class_index], biases[class_index] = classifier.coef_[0], classifier.intercept_[0]
                step.advance()
        return {"weights": weights, "biases": biases}

    def _score_vectors(self, vectors: Sparse) -> Any:
        return vectors @ self.arrays["weights"] + self.arrays["biases"]
