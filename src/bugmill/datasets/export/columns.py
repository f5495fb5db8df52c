"""Transformations of Arrow columns of text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.datasets.export.folding import ROW_SEPARATOR, ROW_TOKEN

_CHUNK_BYTES = 1 << 19


def map_distinct(column: pa.Array, transform: Callable[[str], object]) -> pa.Array:
    """Apply `transform` once to each distinct value of a string column. Nulls stay null."""
    encoded = column.dictionary_encode()
    return pa.array(map(transform, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def map_texts(column: pa.Array, transform: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply `transform` to a string column, or to the members of a list column. Skip other types."""
    if pa.types.is_list(column.type):
        offsets = pc.subtract(column.offsets, column.offsets[0])
        return pa.ListArray.from_arrays(offsets, map_texts(column.flatten(), transform))
    return transform(column) if pa.types.is_string(column.type) else column


def split_into_chunks(column: pa.Array) -> list[pa.Array]:
    """Return one or more slices of `column` that average `_CHUNK_BYTES`, and so fit the processor's cache."""
    row_count = max(1, len(column) * _CHUNK_BYTES // max(1, column.nbytes))
    return [column.slice(start, row_count) for start in range(0, max(1, len(column)), row_count)]


def join_rows(column: pa.Array) -> bytes:
    """Return the non-null values of a string column, with `ROW_SEPARATOR` before and after each."""
    return ROW_SEPARATOR.join([b"", *column.drop_null().cast(pa.binary()).to_pylist(), b""])


def split_rows(joined: bytes, column: pa.Array) -> pa.Array:
    """Reverse `join_rows`, taking the nulls from the original `column`."""
    # View the bytes as alternating rows and separators, without copying, and take the rows.
    token_offsets = np.flatnonzero(np.frombuffer(joined, np.uint8) == ord(ROW_TOKEN))
    separator_starts = token_offsets - ROW_SEPARATOR.index(ROW_TOKEN)
    offsets = np.column_stack([separator_starts, separator_starts + len(ROW_SEPARATOR)]).ravel()[1:]
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(joined)]
    pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
    values = pieces.take(np.arange(0, len(pieces), 2)).view(pa.string())
    return pc.replace_with_mask(column, column.is_valid(), values) if column.null_count else values
