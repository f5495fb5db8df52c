"""Columns and string lists that are contiguous in memory, and saved incrementally as segments."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bugmill.common.arrays import Array
from bugmill.index.arrays import DynamicArray
from bugmill.index.storage import Segment, find_merge_start

_JSON_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Table:
    """Columns of equal length. A table that was saved as one segment stays memory-mapped until it changes."""

    def __init__(self, dtypes: Mapping[str, DTypeLike], segments: Sequence[Segment] = ()) -> None:
        self._segments = list(segments)
        self._columns = {}
        for name, dtype in dtypes.items():
            parts = [segment.arrays[name] for segment in segments] or [np.zeros(0, dtype)]
            values = parts[0].view() if len(parts) == 1 else np.concatenate(parts)
            values.flags.writeable = len(parts) > 1
            self._columns[name] = DynamicArray(values)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].values

    def append(self, columns: Mapping[str, ArrayLike]) -> None:
        for name, column in self._columns.items():
            column.extend(columns[name])

    def truncate(self, length: int) -> None:
        for column in self._columns.values():
            column.truncate(length)
        while sum(self._get_segment_sizes()) > length:
            self._segments.pop()

    def to_segments(self) -> list[Segment]:
        """Return segments that hold all rows. Those of unchanged rows are reused, and so not saved again."""
        sizes = self._get_segment_sizes()
        if new_row_count := len(self) - sum(sizes):
            merge_start = find_merge_start([*sizes, new_row_count])
            first_row = sum(sizes[:merge_start])
            arrays = {name: column.values[first_row:].copy() for name, column in self._columns.items()}
            self._segments[merge_start:] = [Segment(arrays)]
        return list(self._segments)

    def _get_segment_sizes(self) -> list[int]:
        name = next(iter(self._columns))
        return [len(segment.arrays[name]) for segment in self._segments]


class StringTable:
    """A list of strings with lookup by value. It is stored as JSON strings, each followed by a comma."""

    def __init__(self, segments: Sequence[Segment] = ()) -> None:
        self._bytes = Table({"json": np.uint8}, segments)

    @cached_property
    def strings(self) -> list[str]:
        return list(json.loads(b"[" + self._bytes["json"][:-1].tobytes() + b"]"))

    @cached_property
    def indexes(self) -> dict[str, int]:
        """Each non-empty string's index in `strings`."""
        indexes = dict(zip(self.strings, range(len(self.strings)), strict=True))
        indexes.pop("", None)
        return indexes

    def append(self, strings: Sequence[str]) -> None:
        self.indexes.update(
            (string, index) for index, string in enumerate(strings, len(self.strings)) if string
        )
        self.strings.extend(strings)
        self._bytes.append({"json": _encode_strings(strings)})

    def truncate(self, length: int) -> None:
        dropped = self.strings[length:]
        for string in dropped:
            self.indexes.pop(string, None)
        del self.strings[length:]
        self._bytes.truncate(len(self._bytes) - len(_encode_strings(dropped)))

    def to_segments(self) -> list[Segment]:
        return self._bytes.to_segments()


def _encode_strings(strings: Sequence[str]) -> Array:
    text = _JSON_ENCODER.encode(list(strings))[1:-1] + "," if strings else ""
    return np.frombuffer(text.encode(), np.uint8)
