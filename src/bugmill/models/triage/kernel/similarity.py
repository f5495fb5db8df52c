"""Pairwise dot products of sparse vectors."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bugmill.common.sparse_matrices import Sparse

_MIN_DENSE_DOCUMENT_FRACTION = 0.06
_MAX_DENSE_COLUMNS = 4096
_TILE_SIZE = 1024


def compute_similarities(left: Sparse, right: Sparse, out: Tensor) -> None:
    """Write `left @ right.T` into `out`. If `left is right`, only the upper triangle is guaranteed.

    A column's cost in a sparse product is quadratic in its frequency, so frequent columns use a dense
    product.
    """
    frequencies = np.bincount(left.indices, minlength=left.shape[1])
    dense_columns = np.flatnonzero(frequencies > _MIN_DENSE_DOCUMENT_FRACTION * left.shape[0])
    most_frequent = np.argsort(-frequencies[dense_columns], kind="stable")[:_MAX_DENSE_COLUMNS]
    dense_columns = np.sort(dense_columns[most_frequent])
    frequencies[dense_columns] = 0
    sparse_columns = np.flatnonzero(frequencies)

    def split_columns(vectors: Sparse) -> tuple[Tensor, Sparse]:
        return torch.from_numpy(vectors[:, dense_columns].toarray()).to(out.device), vectors[
            :, sparse_columns
        ]

    left_dense, left_sparse = split_columns(left)
    is_symmetric = right is left
    for columns in iterate_slices(right.shape[0], 2 * _TILE_SIZE):
        if is_symmetric:
            right_dense, right_sparse = left_dense[columns], left_sparse[columns]
        else:
            right_dense, right_sparse = split_columns(right[columns])
        postings = right_sparse.T.tocsr()
        for rows in iterate_slices(columns.stop if is_symmetric else left.shape[0], _TILE_SIZE):
            tile = torch.from_numpy((left_sparse[rows] @ postings).toarray()).to(out.device)
            out[rows, columns] = tile.addmm_(left_dense[rows], right_dense.T)


def iterate_slices(count: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` items that cover `range(count)`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
