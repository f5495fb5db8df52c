"""Type aliases and helpers for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Arrays by the name under which they are stored."""


def expand_ranges(starts: Array, counts: Array) -> Array:
    """Return the concatenation of `range(start, start + count)` for each of `starts` and `counts`."""
    output_offsets = np.cumsum(counts) - counts
    return np.asarray(np.repeat(starts - output_offsets, counts) + np.arange(counts.sum()))
