"""The reranker's features of each class for a report. Stored models depend on their order."""

import numpy as np
import torch
from torch import Tensor

from bugmill.common.arrays import Array
from bugmill.common.sparse_matrices import Sparse, make_one_hot
from bugmill.models.triage.kernel.ridge import RowIndexes
from bugmill.models.triage.kernel.similarity import iterate_slices
from bugmill.text.hashed_ngrams import GROUP_COUNT, split_by_group

_UNGROUPED_FEATURE_COUNT = 7
FEATURE_COUNT = 2 * (_UNGROUPED_FEATURE_COUNT + GROUP_COUNT)

_RIDGE_INPUT_SCALE = 5
_RIDGE_OUTPUT_SCALE = 4
"""With these, arcsinh maps a ridge score to approximately a logit."""

_CLASS_SIZE_SMOOTHING = 0.3
_VOTE_SMOOTHING = 1e-3
_MIN_SQUARED_NORM = 1e-3
_EPSILON = 1e-6


class ClassProfiles:
    """The training vectors, as the columns of `postings`, in consecutive runs of `class_sizes` per class."""

    def __init__(self, postings: Sparse, class_sizes: RowIndexes) -> None:
        self.postings = postings
        self.class_sizes = class_sizes
        self.labels = np.arange(len(class_sizes), dtype=np.int32).repeat(class_sizes)
        self.class_sums = postings @ make_one_hot(self.labels, len(class_sizes))
        term_count = postings.shape[0]
        groups = iterate_slices(term_count, term_count // GROUP_COUNT)
        self._squared_norms = np.array([self.class_sums[group].power(2).sum(axis=0) for group in groups])

    def compute_features(
        self,
        vectors: Sparse,
        similarities: Tensor,
        ridge_scores: Tensor,
        excluded_rows: RowIndexes | None = None,
    ) -> Tensor:
        """Return features of shape (reports, classes, `FEATURE_COUNT`). The first is the ridge score's logit.

        The second half repeats the first, less its maximum over the classes. `similarities` has a column per
        training row. If `vectors` are training rows, `excluded_rows` gives their indexes, and each one's
        features are computed as if it were absent.
        """
        report_count = len(similarities)
        neighbor_similarities = similarities.numpy().copy()
        group_vectors = split_by_group(vectors)
        dot_products = (group_vectors @ self.class_sums).toarray().reshape(report_count, GROUP_COUNT, -1)
        class_sizes = np.tile(self.class_sizes, (report_count, 1))
        squared_norms = np.tile(self._squared_norms, (report_count, 1, 1))
        if excluded_rows is not None:
            reports, labels = np.arange(report_count), self.labels[excluded_rows]
            self_products = group_vectors.power(2).sum(axis=1).reshape(report_count, GROUP_COUNT)
            class_sizes[reports, labels] -= 1
            squared_norms[reports, :, labels] -= 2 * dot_products[reports, :, labels] - self_products
            dot_products[reports, :, labels] -= self_products
            neighbor_similarities[reports, excluded_rows] = 0
        columns = [
            _RIDGE_OUTPUT_SCALE * np.arcsinh(_RIDGE_INPUT_SCALE * ridge_scores.numpy()),
            np.log(class_sizes + _CLASS_SIZE_SMOOTHING),
            dot_products.sum(1) / class_sizes.clip(1),
            _compute_cosines(dot_products.sum(1), squared_norms.sum(1)),
            *_compute_cosines(dot_products, squared_norms).swapaxes(0, 1),
            *self._compute_neighbor_features(neighbor_similarities),
        ]
        features = np.stack(columns, axis=2, dtype=np.float32)
        return torch.from_numpy(np.concatenate([features, features - features.max(1, keepdims=True)], axis=2))

    def _compute_neighbor_features(self, similarities: Array) -> tuple[Array, Array, Array]:
        """Return each class's highest similarity, its next lower one, and the log of its share of a vote.

        A training row's vote is the fourth power of its similarity.
        """
        class_starts = self.class_sizes.cumsum() - self.class_sizes
        highest = np.maximum.reduceat(similarities, class_starts, 1)
        is_below_highest = similarities < highest.repeat(self.class_sizes, 1)
        second_highest = np.maximum.reduceat(similarities * is_below_highest, class_starts, 1)
        relative_similarities = similarities / (highest.max(1, keepdims=True) + _EPSILON)
        votes = np.add.reduceat(np.square(np.square(relative_similarities)), class_starts, 1)
        vote_shares = votes / (votes.sum(1, keepdims=True) + _EPSILON)
        return highest, second_highest, np.log(vote_shares + _VOTE_SMOOTHING)


def _compute_cosines(dot_products: Array, squared_norms: Array) -> Array:
    return np.asarray(dot_products / np.sqrt(squared_norms.clip(_MIN_SQUARED_NORM)))
