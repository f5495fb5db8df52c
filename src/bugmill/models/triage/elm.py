"""An extreme learning machine: a random hidden layer, and an output layer solved by least squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array

from bugmill.common import progress
from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse, pack_sparse_matrix, unpack_sparse_matrix
from bugmill.models.settings import bounded_field
from bugmill.models.triage.classical import TfidfClassifier, TfidfClassifierSettings
from bugmill.models.triage.labels import Labels

_UNITS_PER_WORD = 32
_BATCH_SIZE = 4096


@dataclass(frozen=True)
class ElmSettings(TfidfClassifierSettings):
    hidden_size: int = bounded_field("hidden", 4096, 1, 16_384)
    ridge_penalty: float = bounded_field("ridge", 0.5, 0.01, 1000)


class ExtremeLearningMachine(TfidfClassifier):
    """A word is connected to a few hidden units, so that the random layer is small for any vocabulary."""

    defaults = ElmSettings()

    @staticmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: ElmSettings, seed: int) -> Arrays:
        input_weights = _create_random_layer(
            vectors.shape[1], settings.hidden_size, np.random.default_rng(seed)
        )
        gram = settings.ridge_penalty * np.eye(settings.hidden_size)
        class_sums = np.zeros((len(labels.people), settings.hidden_size))
        starts = range(0, vectors.shape[0], _BATCH_SIZE)
        with progress.track_step("Training the ELM", len(starts)) as step:
            for start in starts:
                activations = _compute_activations(vectors[start : start + _BATCH_SIZE], input_weights)
                gram += activations.T @ activations
                class_sums += labels.one_hot[start : start + _BATCH_SIZE].T @ activations
                step.advance()
        output_weights = solve(gram, class_sums.T, assume_a="pos", overwrite_a=True)
        return {
            "outputs": output_weights.astype(np.float32, order="C"),
            **pack_sparse_matrix("inputs", input_weights),
        }

    def _score_vectors(self, vectors: Sparse) -> Any:
        input_weights = unpack_sparse_matrix("inputs", self.arrays)
        return _compute_activations(vectors, input_weights) @ self.arrays["outputs"]


def _create_random_layer(word_count: int, hidden_size: int, rng: np.random.Generator) -> Sparse:
    """Return sparse random weights that give each unit's input a variance of 1 for a unit vector."""
    connection_count = word_count * _UNITS_PER_WORD
    weights = rng.choice([-1, 1], connection_count) * np.sqrt(hidden_size / _UNITS_PER_WORD)
    word_indexes = np.arange(connection_count, dtype=np.int32) // _UNITS_PER_WORD
    unit_indexes = rng.integers(hidden_size, size=connection_count, dtype=np.int32)
    return csr_array(
        (weights.astype(np.float32), (word_indexes, unit_indexes)), shape=(word_count, hidden_size)
    )


def _compute_activations(vectors: Sparse, input_weights: Sparse) -> Any:
    """Return the hidden activations, scaled so that one ridge penalty suits any number of units."""
    return np.tanh((vectors @ input_weights).toarray() / 2) * (2 / input_weights.shape[1] ** 0.5)
