"""Sparse matrices as the plain arrays that a model saves.

SciPy is imported on use, because training a neural network does not require it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bugmill.common.arrays import Arrays

type Sparse = Any
"""A SciPy matrix in CSR format."""


_PARTS = ("data", "indices", "indptr")


def pack_sparse_matrix(name: str, matrix: Sparse) -> Arrays:
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    return {f"{name}.shape": np.array(rows.shape)} | {
        f"{name}.{part}": getattr(rows, part) for part in _PARTS
    }


def unpack_sparse_matrix(name: str, arrays: Arrays) -> Sparse:
    """Invert `pack_sparse_matrix`. The result shares the memory of `arrays`."""
    from scipy.sparse import csr_array

    return csr_array(tuple(arrays[f"{name}.{part}"] for part in _PARTS), shape=tuple(arrays[f"{name}.shape"]))


def make_one_hot(column_indexes: NDArray[np.int32], column_count: int) -> Sparse:
    """Return a CSR matrix with a row for each of `column_indexes`, and a 1 in that column."""
    from scipy.sparse import csr_array

    parts = (
        np.ones(len(column_indexes), np.float32),
        column_indexes,
        np.arange(len(column_indexes) + 1, dtype=np.int32),
    )
    return csr_array(parts, shape=(len(column_indexes), column_count))
