"""The event log, which enforces the rule of time: a query at time t sees only what was known before t."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER
from bugmill.errors import UsageError
from bugmill.index.events import KIND_LIMIT, NO_EVENT, NO_ROW, EventBatch, EventStream, EventView
from bugmill.index.storage import IndexState
from bugmill.index.tables import StringTable, Table


class LatestEvents(NamedTuple):
    """For each query: the number of earlier events, and the last one's time and kind, or `NEVER` and -1."""

    counts: Array
    times: Array
    kinds: Array


class EventLog:
    """Reports in filing order, and named streams of events on them. Times are microseconds since 1970.

    A stream holds events that are queried together, such as "activity", "resolutions" or "links":

        log = EventLog(["activity"])
        log.append_reports(["HDFS-1", "HDFS-2"], [100, 200])
        log.append_events("activity", EventBatch(times=[150, 250], rows=[0, 1], actors=["ann", "bob"]))
        view = log.as_of(200)  # view.report_count == 1 and len(view["activity"]) == 1

    `keys`, `rows`, `filing_times`, `get_actor_names` and `latest_time` cover the whole log, and serve to
    identify things. Features must come from `as_of` or `get_latest_events`. Training labels, which lie in a
    report's future, come from `as_of(cutoff)`.
    """

    def __init__(self, streams: Iterable[str], state: IndexState | None = None) -> None:
        segments = state.segments if state else {}
        self._keys = StringTable(segments.get("keys", ()))
        self._reports = Table({"filing_time": np.int64}, segments.get("reports", ()))
        self._streams = {
            name: EventStream(segments.get(f"{name}.events", ()), segments.get(f"{name}.actors", ()))
            for name in streams
        }
        self.removed_rows: Array = np.array(state.attributes["removed_rows"] if state else [], np.intp)
        """The sorted rows of removed reports. A row is never reused."""

    @classmethod
    def from_state(cls, state: IndexState) -> Self:
        return cls(state.attributes["streams"], state)

    def to_state(self) -> IndexState:
        segments = {"keys": self._keys.to_segments(), "reports": self._reports.to_segments()}
        for name, stream in self._streams.items():
            segments[f"{name}.events"] = stream.table.to_segments()
            segments[f"{name}.actors"] = stream.actors.to_segments()
        attributes = {"streams": list(self._streams), "removed_rows": self.removed_rows.tolist()}
        return IndexState(attributes, segments)

    def __len__(self) -> int:
        """Return the number of rows, including those of removed reports."""
        return len(self._reports)

    @property
    def keys(self) -> list[str]:
        """Each row's key. That of a removed report is empty."""
        return self._keys.strings

    @property
    def rows(self) -> dict[str, int]:
        """Each key's row."""
        return self._keys.indexes

    @property
    def filing_times(self) -> Array:
        """Each row's filing time, in non-decreasing order."""
        return self._reports["filing_time"]

    @property
    def latest_time(self) -> int:
        """The time of the last filing or event, or 0 if there is none."""
        last_row = len(self) - 1
        for removed_row in reversed(self.removed_rows):
            if removed_row != last_row:
                break
            last_row -= 1
        columns = [
            self.filing_times[: last_row + 1],
            *(each.table["time"] for each in self._streams.values()),
        ]
        return max((int(times[-1]) for times in columns if len(times)), default=0)

    def get_actor_names(self, stream: str) -> list[str]:
        """Return the names of a stream's actors by id, for lookup tables. `actor_count` bounds a view's."""
        return self._streams[stream].actors.strings

    def append_reports(self, keys: Sequence[str], filing_times: ArrayLike) -> None:
        """Give new reports the next rows. A time before the previous row's is raised to that one."""
        times = np.array(filing_times, np.int64)
        if len(times) != len(keys):
            raise ValueError(f"There are {len(keys)} keys but {len(times)} filing_times.")
        self.check_new_keys(keys)
        if len(self) and len(times):
            times[0] = max(times[0], self.filing_times[-1])
        self._keys.append(keys)
        self._reports.append({"filing_time": np.maximum.accumulate(times)})

    def check_new_keys(self, keys: Iterable[str]) -> None:
        """Raise `UsageError` if one of `keys` is empty, repeated or already in the log."""
        seen_keys, rows = {""}, self.rows
        for key in keys:
            if key in seen_keys or key in rows:
                raise UsageError(f"The key {key!r} is empty or taken; give each new report a unique key.")
            seen_keys.add(key)

    def append_events(self, stream: str, events: EventBatch) -> None:
        """Insert `events` by time. They may be earlier than events that the log already has."""
        _check_range("rows", events.rows, 0, len(self))
        _check_range("targets", events.targets, NO_ROW, len(self))
        _check_range("kinds", events.kinds, 0, KIND_LIMIT)
        _check_range("times", events.times, -NEVER, NEVER)
        if (
            len(self.removed_rows)
            and np.isin(np.append(events.rows, events.targets), self.removed_rows).any()
        ):
            raise ValueError("An event refers to a removed report.")
        self._streams[stream].append(events)

    def remove_events(self, stream: str, rows: ArrayLike) -> None:
        """Delete a stream's events on `rows`. To update an edited report, append its events again."""
        self._streams[stream].remove(np.isin(self._streams[stream].table["row"], rows))

    def remove_reports(self, rows: ArrayLike) -> None:
        """Erase the keys of `rows` and all events that refer to them, at every time. Other rows stay."""
        _check_range("rows", rows, 0, len(self))
        removed = np.unique(np.asarray(rows, np.intp))
        if not len(removed):
            return
        for stream in self._streams.values():
            stream.remove(np.isin(stream.table["row"], removed) | np.isin(stream.table["target"], removed))
        first_row = int(removed[0])
        later_keys = self.keys[first_row:]
        for row in removed.tolist():
            later_keys[row - first_row] = ""
        self._keys.truncate(first_row)
        self._keys.append(later_keys)
        self.removed_rows = np.union1d(self.removed_rows, removed)

    def as_of(self, time: int, row: int | None = None) -> "LogView":
        """Return what was known strictly before `time`.

        If the query is the report in `row` and was filed at `time`, the reports that were filed at the same
        instant but have lower rows count as earlier.
        """
        if row is not None and self.filing_times[row] == time:
            return LogView(self, self._streams, time, row)
        return LogView(self, self._streams, time, int(self.filing_times.searchsorted(time)))

    def count_reports(self, times: Array) -> Array:
        """Return `as_of(time).report_count` for each of `times`."""
        return self.filing_times.searchsorted(times)

    def get_latest_events(self, stream: str, rows: Array, times: Array | int) -> LatestEvents:
        """Answer a batch of queries, each about the events on one of `rows` before one of `times`."""
        table = self._streams[stream].table
        event_counts = table["time"].searchsorted(times)
        counts, events = self._streams[stream].get_row_index().summarize_events(rows, event_counts)
        exists = events != NO_EVENT
        last_times, last_kinds = np.full(events.shape, NEVER), np.full(events.shape, -1, np.int8)
        last_times[exists], last_kinds[exists] = table["time"][events[exists]], table["kind"][events[exists]]
        return LatestEvents(counts, last_times, last_kinds)


class LogView:
    """An `EventLog` before `time`. `view[stream]` gives that stream's `EventView`.

    The earlier reports are the rows below `report_count`, except `removed_rows`.
    """

    def __init__(self, log: EventLog, streams: dict[str, EventStream], time: int, report_count: int) -> None:
        self._log, self._streams = log, streams
        self._views: dict[str, EventView] = {}
        self.time, self.report_count = time, report_count
        self.filing_times = log.filing_times[:report_count]

    def __getitem__(self, stream: str) -> EventView:
        if stream not in self._views:
            self._views[stream] = EventView(self._streams[stream], self.time, len(self._log))
        return self._views[stream]

    @property
    def removed_rows(self) -> Array:
        removed_rows = self._log.removed_rows
        return removed_rows[: removed_rows.searchsorted(self.report_count)]

    def get_row(self, key: str) -> int | None:
        """Return the row of the report with `key`, or None unless it is an earlier report."""
        row = self._log.rows.get(key)
        return row if row is not None and row < self.report_count else None


def _check_range(name: str, values: ArrayLike, low: int, limit: int) -> None:
    array = np.asarray(values)
    if array.size and not low <= array.min() <= array.max() < limit:
        raise ValueError(f"{name} range from {array.min()} to {array.max()}, outside [{low}, {limit}).")
