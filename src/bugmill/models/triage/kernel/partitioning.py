"""Splitting a regression that is too large to solve into one per group of similar classes."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from bugmill.common.sparse_matrices import Sparse
from bugmill.models.triage.kernel.ridge import RowIndexes
from bugmill.models.triage.kernel.similarity import compute_similarities

_POSITIVE_FRACTION = 0.5
"""The fraction of a block that is reserved for the rows of its own classes."""


def partition_classes(
    vectors: Sparse, labels: NDArray[np.int32], class_sums: Sparse, block_size: int, rng: np.random.Generator
) -> Iterator[tuple[RowIndexes, RowIndexes]]:
    """Yield disjoint groups of classes, each with at most `block_size` training rows.

    The rows are those of the group's classes, and then hard and random negatives in equal numbers.
    `class_sums` has a column per class, with the sum of its `vectors`.
    """
    class_count = class_sums.shape[1]
    if len(labels) <= block_size:
        yield np.arange(class_count), np.arange(len(labels))
        return
    capacity = int(block_size * _POSITIVE_FRACTION)
    centroids = normalize(class_sums.T.tocsr())
    upper_triangle = torch.zeros(class_count, class_count)
    compute_similarities(centroids, centroids, upper_triangle)
    class_similarities = (upper_triangle.triu() + upper_triangle.triu(1).T).numpy()
    for classes in _bisect_classes(np.arange(class_count), class_similarities, np.bincount(labels), capacity):
        is_positive = np.isin(labels, classes)
        negatives = np.flatnonzero(~is_positive)
        positives = rng.permutation(np.flatnonzero(is_positive))[: max(capacity, block_size - len(negatives))]
        negative_similarities = (vectors @ centroids[classes].sum(axis=0))[negatives]
        negatives = negatives[np.argsort(-negative_similarities, kind="stable")]
        hard_negatives, other_negatives = np.split(negatives, [(block_size - len(positives)) // 2])
        yield (
            classes,
            np.concatenate([positives, hard_negatives, rng.permutation(other_negatives)])[:block_size],
        )


def _bisect_classes(
    classes: RowIndexes, similarities: NDArray[np.float32], class_sizes: RowIndexes, capacity: int
) -> Iterator[RowIndexes]:
    """Yield groups of `classes` by spectral bisection, down to `capacity` rows or a single class."""
    group_count = -(-class_sizes[classes].sum() // capacity)
    if group_count == 1 or len(classes) == 1:
        yield classes
        return
    second_eigenvector = np.linalg.eigh(similarities[np.ix_(classes, classes)]).eigenvectors[:, -2]
    classes = classes[np.argsort(second_eigenvector, kind="stable")]
    cumulative_sizes = class_sizes[classes].cumsum()
    target_size = cumulative_sizes[-1] * (group_count // 2) / group_count
    split_index = 1 + np.abs(cumulative_sizes[:-1] - target_size).argmin()
    for half in (classes[:split_index], classes[split_index:]):
        yield from _bisect_classes(half, similarities, class_sizes, capacity)
