"""Array types and helpers. Unless stated otherwise, an array has one entry for each report of a corpus."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
Mask = NDArray[np.bool_]


def encode_categories(values: pa.ChunkedArray) -> IntArray:
    """Return an integer code for each of `values`, in order of first appearance. Null has a code too."""
    return np.asarray(values.combine_chunks().dictionary_encode("encode").indices, dtype=np.int64)
