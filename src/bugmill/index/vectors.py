"""Dense vectors by row, with exact inner-product search over the first rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bugmill.common.arrays import Array
from bugmill.index import segments as segment_limits
from bugmill.index.arrays import sizes_to_offsets
from bugmill.index.segments import check_rows, split_rows_by_segment
from bugmill.index.storage import IndexState, Segment, find_merge_start


class VectorIndex:
    """One single-precision vector of `dimension` numbers per row, in immutable segments."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self._segments: list[Segment] = []

    @classmethod
    def from_state(cls, state: IndexState) -> Self:
        index = cls(state.attributes["dimension"])
        index._segments = list(state.segments["vectors"])
        return index

    def to_state(self) -> IndexState:
        return IndexState({"dimension": self.dimension}, {"vectors": list(self._segments)})

    def __len__(self) -> int:
        return sum(map(len, self._get_blocks()))

    def append(self, vectors: Array) -> None:
        """Give `vectors`, of shape (count, dimension), the next rows."""
        self._check_shape(vectors)
        max_rows = segment_limits.MAX_SEGMENT_ROWS
        for start in range(0, len(vectors), max_rows):
            blocks = [*self._get_blocks(), vectors[start : start + max_rows]]
            merge_start = find_merge_start([len(block) for block in blocks], max_rows)
            merged = np.concatenate(blocks[merge_start:], dtype=np.float32)
            self._segments[merge_start:] = [Segment({"vectors": merged})]

    def update(self, rows: ArrayLike, vectors: Array) -> None:
        """Replace the vectors in the distinct `rows`. This rewrites their segments."""
        rows, row_offsets = np.asarray(rows, np.intp), self._get_row_offsets()
        self._check_shape(vectors)
        check_rows(rows, len(self), len(vectors))
        for number, indexes in split_rows_by_segment(row_offsets, rows):
            block = self._segments[number].arrays["vectors"].copy()
            block[rows[indexes] - row_offsets[number]] = vectors[indexes]
            self._segments[number] = Segment({"vectors": block})

    def remove(self, rows: ArrayLike) -> None:
        """Erase the vectors in `rows`. They keep their rows, and become zero."""
        rows = np.unique(np.asarray(rows, np.intp))
        self.update(rows, np.zeros((len(rows), self.dimension), np.float32))

    def get_vectors(self, rows: Array) -> Array:
        blocks, row_offsets = self._get_blocks(), self._get_row_offsets()
        vectors = np.empty((len(rows), self.dimension), np.float32)
        for number, indexes in split_rows_by_segment(row_offsets, rows):
            vectors[indexes] = blocks[number][rows[indexes] - row_offsets[number]]
        return vectors

    def compute_products(self, queries: Array, ends: Array) -> list[Array]:
        """Return, for each of `queries`, its inner products with the rows below its entry in `ends`."""
        highest_end = int(ends.max(initial=0))
        products = np.empty((len(queries), highest_end), np.float32)
        for block, start in zip(self._get_blocks(), self._get_row_offsets().tolist(), strict=False):
            if start < highest_end:
                visible = block[: highest_end - start]
                np.matmul(queries, visible.T, out=products[:, start : start + len(visible)])
        return [query_products[:end] for query_products, end in zip(products, ends.tolist(), strict=True)]

    def _get_blocks(self) -> list[Array]:
        return [segment.arrays["vectors"] for segment in self._segments]

    def _get_row_offsets(self) -> Array:
        return sizes_to_offsets([len(block) for block in self._get_blocks()])

    def _check_shape(self, vectors: Array) -> None:
        if vectors.shape[1:] != (self.dimension,):
            raise ValueError(f"vectors has shape {vectors.shape}, but the dimension is {self.dimension}.")
