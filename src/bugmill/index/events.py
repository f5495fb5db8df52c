"""One stream of an `EventLog`: its events in time order, and the view of those before a given time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER
from bugmill.index.arrays import (
    POSITION_BITS,
    POSITION_MASK,
    expand_csr_ranges,
    sizes_to_offsets,
    sort_with_positions,
)
from bugmill.index.storage import Segment
from bugmill.index.tables import StringTable, Table

NO_ACTOR = NO_EVENT = NO_ROW = -1
KIND_LIMIT = 32
"""Event kinds are integers from 0 to below this."""

_DTYPES = {
    "time": np.int64,
    "row": np.int32,
    "kind": np.int8,
    "actor": np.int32,
    "target": np.int32,
    "value": np.int64,
}
_SENTINEL = np.iinfo(np.int64).max


@dataclass(frozen=True)
class EventBatch:
    """Events to append, in any order. A scalar applies to all of them.

    `times` say when each became known, in microseconds since 1970, and `rows` which report it concerns. The
    stream's owner defines `kinds` and `values`, a 64-bit payload such as an effective time or a comment's
    number. `actors` are names, in a list or an Arrow array, with None for nobody. `targets` are the rows of
    second reports, as in a duplicate link.
    """

    times: ArrayLike
    rows: ArrayLike
    kinds: ArrayLike = 0
    actors: Any = None
    targets: ArrayLike = NO_ROW
    values: ArrayLike = 0


class EventSummary(NamedTuple):
    """For each group of events: their number, and the id of the last, or `NO_EVENT`."""

    counts: Array
    last_events: Array


@dataclass(frozen=True)
class _GroupIndex:
    """The first `event_count` events by group, as sorted codes `group << POSITION_BITS | event`."""

    codes: Array
    event_count: int

    def truncate(self, event_count: int) -> "_GroupIndex":
        if event_count >= self.event_count:
            return self
        is_kept = (self.codes & POSITION_MASK) < event_count
        is_kept[-1] = True
        return _GroupIndex(self.codes[is_kept], event_count)

    def extend(self, groups: Array) -> "_GroupIndex":
        new_codes = sort_with_positions(groups, self.event_count)
        if self.event_count:
            codes = np.insert(self.codes, self.codes.searchsorted(new_codes), new_codes)
        else:
            codes = np.append(new_codes, _SENTINEL)
        return _GroupIndex(codes, self.event_count + len(groups))

    def summarize_events(self, groups: Array, event_counts: Array | int) -> EventSummary:
        bases = groups.astype(np.int64) << POSITION_BITS
        starts, stops = self.codes.searchsorted(bases), self.codes.searchsorted(bases + event_counts)
        return EventSummary(stops - starts, np.where(stops > starts, self.codes[stops - 1] - bases, NO_EVENT))

    def get_events(self, group: int, event_count: int) -> Array:
        base = group << POSITION_BITS
        start, stop = self.codes.searchsorted([base, base + event_count])
        return np.asarray(self.codes[start:stop] - base)


_EMPTY_GROUP_INDEX = _GroupIndex(np.array([_SENTINEL]), 0)


class _RowLayout(NamedTuple):
    """Event ids by row in CSR layout, and the time of each row's first event."""

    offsets: Array
    events: Array
    first_times: Array


class EventStream:
    """Events sorted by time, then row, then order of appending. Query it through `EventLog.as_of`.

    An event's id is its position, and actors are numbered by their first event. So a later event never
    changes an id, and what was known at any time is a prefix of both.
    """

    def __init__(self, events: Sequence[Segment] = (), actors: Sequence[Segment] = ()) -> None:
        self.table = Table(_DTYPES, events)
        self.actors = StringTable(actors)
        # The secondary indexes are brought up to date by the first query that needs them.
        self._by_row = self._by_actor = _EMPTY_GROUP_INDEX
        self._row_layout: _RowLayout | None = None
        self._actor_first_events: Array | None = None

    def append(self, batch: EventBatch) -> None:
        """Insert events. The cost grows with the number of stored events that are later than they are."""
        times = np.asarray(batch.times, np.int64)
        if not len(times):
            return
        given = {"row": batch.rows, "kind": batch.kinds, "target": batch.targets, "value": batch.values}
        columns = {name: np.broadcast_to(values, times.shape) for name, values in given.items()}
        columns["time"] = times
        start = int(self.table["time"].searchsorted(times.min()))
        names = [self._decode_actors(self.table["actor"][start:]), _to_string_array(batch.actors, len(times))]
        merged = {name: np.concatenate([self.table[name][start:], new]) for name, new in columns.items()}
        order = np.lexsort((merged["row"], merged["time"]))
        sorted_columns = {name: values[order] for name, values in merged.items()}
        self._replace_suffix(start, sorted_columns, pa.concat_arrays(names).take(order))

    def remove(self, is_removed: Array) -> None:
        """Delete the events that the mask selects, and any actor who has no other event."""
        if is_removed.any():
            start = int(is_removed.argmax())
            columns = {name: self.table[name][start:][~is_removed[start:]] for name in _DTYPES}
            self._replace_suffix(start, columns, self._decode_actors(columns["actor"]))

    def _decode_actors(self, actor_ids: Array) -> pa.Array:
        distinct, inverse = np.unique(actor_ids, return_inverse=True)
        names = [None if actor == NO_ACTOR else self.actors.strings[actor] for actor in distinct.tolist()]
        return pa.array(names, pa.string()).take(inverse)

    def _replace_suffix(self, start: int, columns: dict[str, Array], actor_names: pa.Array) -> None:
        self.table.truncate(start)
        self.actors.truncate(int(self.table["actor"].max(initial=NO_ACTOR)) + 1)
        encoded = actor_names.dictionary_encode()
        names = encoded.dictionary.to_pylist()
        self.actors.append([name for name in names if name and name not in self.actors.indexes])
        actor_ids = np.array([*(self.actors.indexes.get(name, NO_ACTOR) for name in names), NO_ACTOR])
        self.table.append(columns | {"actor": actor_ids[encoded.indices.fill_null(-1).to_numpy()]})
        self._by_row, self._by_actor = self._by_row.truncate(start), self._by_actor.truncate(start)
        self._row_layout = self._actor_first_events = None

    def get_row_index(self) -> _GroupIndex:
        index = self._by_row
        if index.event_count < len(self.table):
            index = self._by_row = index.extend(self.table["row"][index.event_count :])
        return index

    def get_actor_index(self) -> _GroupIndex:
        index = self._by_actor
        if (start := index.event_count) < len(self.table):
            groups = _encode_actor_groups(self.table["actor"][start:], self.table["kind"][start:])
            index = self._by_actor = index.extend(groups)
        return index

    def get_row_layout(self, row_count: int) -> _RowLayout:
        layout = self._row_layout
        if layout is None or len(layout.first_times) < row_count:
            # Spare rows let reports be appended without rebuilding the layout.
            sizes = np.bincount(self.table["row"], minlength=row_count + row_count // 64 + 1)
            offsets, events = sizes_to_offsets(sizes), self.get_row_index().codes & POSITION_MASK
            first_times, nonempty_rows = np.full(len(sizes), NEVER), np.flatnonzero(sizes)
            first_times[nonempty_rows] = self.table["time"][events[offsets[nonempty_rows]]]
            layout = self._row_layout = _RowLayout(offsets, events, first_times)
        return layout

    def get_actor_first_events(self) -> Array:
        if self._actor_first_events is None:
            highest_ids = np.maximum.accumulate(self.table["actor"])
            self._actor_first_events = highest_ids.searchsorted(np.arange(len(self.actors.strings)))
        return self._actor_first_events


class EventView:
    """The events of one stream that were known strictly before `time`.

    Event ids run from 0 to `len(view)` in time order, and index the columns `times`, `rows`, `kinds`,
    `actors`, `targets` and `values`. Actor ids run from 0 to `actor_count` in order of first event.
    """

    def __init__(self, stream: EventStream, time: int, row_count: int) -> None:
        self._stream, self._row_count, self.time = stream, row_count, time
        table = stream.table
        self._event_count = count = int(table["time"].searchsorted(time))
        self.times, self.rows, self.kinds = table["time"][:count], table["row"][:count], table["kind"][:count]
        self.actors, self.targets = table["actor"][:count], table["target"][:count]
        self.values = table["value"][:count]

    def __len__(self) -> int:
        return self._event_count

    def get_report_events(self, rows: Array) -> tuple[Array, Array]:
        """Return the ids of the events on `rows`, by row and then time, and each one's index in `rows`."""
        layout = self._stream.get_row_layout(self._row_count)
        positions, owners = expand_csr_ranges(layout.offsets, rows)
        events = layout.events[positions]
        is_known = events < self._event_count
        return events[is_known], owners[is_known]

    def has_events(self, rows: Array | slice) -> Array:
        """Return whether each of `rows` has an event. This takes constant time per row."""
        return np.asarray(self._stream.get_row_layout(self._row_count).first_times[rows] < self.time)

    @property
    def actor_count(self) -> int:
        return int(self._stream.get_actor_first_events().searchsorted(self._event_count))

    def get_actor_id(self, name: str) -> int:
        """Return the id of the actor called `name`, or `NO_ACTOR` if they have no event yet."""
        actor = self._stream.actors.indexes.get(name, NO_ACTOR)
        return actor if actor < self.actor_count else NO_ACTOR

    def get_actor_names(self, actors: Sequence[int]) -> list[str]:
        """Return the names for actor ids. `NO_ACTOR` gives an empty string."""
        names, actor_count = self._stream.actors.strings, self.actor_count
        return [names[actor] if 0 <= actor < actor_count else "" for actor in actors]

    def get_actor_first_times(self, actors: Array) -> Array:
        """Return the time of the first event of each of `actors`, which must not include `NO_ACTOR`."""
        return np.asarray(self.times[self._stream.get_actor_first_events()[actors]])

    def get_actor_events(self, actor: int, kind: int) -> Array:
        """Return the ids of one actor's events of one kind, in time order."""
        group = (actor + 1) * KIND_LIMIT + kind
        return self._stream.get_actor_index().get_events(group, self._event_count)

    def summarize_actors(self, actors: Array, kinds: Array) -> EventSummary:
        """Count the events of each actor and kind, and find the last. The arguments are broadcast."""
        groups = _encode_actor_groups(actors, kinds)
        return self._stream.get_actor_index().summarize_events(groups, self._event_count)


def _encode_actor_groups(actors: Array, kinds: Array) -> Array:
    return np.asarray((actors.astype(np.int64) + 1) * KIND_LIMIT + kinds)


def _to_string_array(names: Any, length: int) -> pa.Array:
    if names is None:
        return pa.nulls(length, pa.string())
    if isinstance(names, pa.ChunkedArray):
        names = names.combine_chunks()
    return names.cast(pa.string()) if isinstance(names, pa.Array) else pa.array(names, pa.string())
