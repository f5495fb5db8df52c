"""NumPy building blocks: a dynamic array, CSR range expansion and grouping by key."""

import numpy as np
from numpy.typing import ArrayLike

from bugmill.common.arrays import Array, expand_ranges

POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1
_GROWTH_DIVISOR = 4


class DynamicArray:
    """An array with amortized constant-time appends. A read-only initial array is copied on first write.

    `values` is a view of the current rows. Read it again after any change.
    """

    def __init__(self, values: Array) -> None:
        self.values = self._buffer = values

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, rows: ArrayLike) -> None:
        new_rows, start = np.asarray(rows), len(self.values)
        end = start + len(new_rows)
        if end > len(self._buffer) or not self._buffer.flags.writeable:
            capacity = end + end // _GROWTH_DIVISOR
            self._buffer = np.empty_like(self.values, shape=(capacity, *self.values.shape[1:]))
            self._buffer[:start] = self.values
        self._buffer[start:end] = new_rows
        self.values = self._buffer[:end]

    def truncate(self, length: int) -> None:
        self.values = self.values[:length]


def expand_ranges_with_owners(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Concatenate `range(start, start + size)` over all ranges. Also return each element's range index."""
    return expand_ranges(starts, sizes), np.arange(len(sizes)).repeat(sizes)


def expand_csr_ranges(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """Return the data positions of `rows` in a CSR layout, and each position's index in `rows`."""
    starts = offsets[rows]
    return expand_ranges_with_owners(starts, offsets[rows + 1] - starts)


def sizes_to_offsets(sizes: ArrayLike) -> Array:
    """Return the CSR offsets, one more than there are `sizes`, of consecutive ranges."""
    sizes = np.asarray(sizes, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def sort_with_positions(keys: Array, first_position: int = 0) -> Array:
    """Return `key << POSITION_BITS | position` for all non-negative 31-bit `keys`, sorted.

    This is a stable argsort, several times faster than NumPy's because a plain sort is vectorized.
    """
    codes = keys.astype(np.int64)
    codes <<= POSITION_BITS
    codes |= np.arange(first_position, first_position + len(keys), dtype=np.uint32)
    codes.sort()
    return codes


def group_by_key(keys: Array) -> tuple[Array, Array, Array]:
    """Return the stable order that sorts `keys`, the distinct keys, and their CSR offsets in that order."""
    codes = sort_with_positions(keys)
    sorted_keys = (codes >> POSITION_BITS).astype(np.int32)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    starts = np.flatnonzero(is_first)
    codes &= POSITION_MASK
    return codes, sorted_keys[starts], np.append(starts, len(keys))


def search_ranges(values: Array, starts: Array, stops: Array, limits: Array | int) -> Array:
    """Count the elements below `limits` in each sorted range `values[start:stop]`, by binary search."""
    cursors = starts.astype(np.int64)
    longest = int((stops - starts).max(initial=0))
    for bit in reversed(range(longest.bit_length())):
        probes = np.minimum(cursors + (1 << bit), stops)
        np.copyto(cursors, probes, where=values.take(probes - 1) < limits)
    return np.asarray(cursors - starts)
