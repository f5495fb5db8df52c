"""The fixer ranker's index: an `EventLog` and an `InvertedIndex` with the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER, compute_future_limit, to_microseconds
from bugmill.index import EventBatch, EventLog, IndexState, InvertedIndex
from bugmill.models.rows import ReportAtCreation
from bugmill.models.triage.fixes import FIXES
from bugmill.text.analyzers import split_login

ACTIVITY = "activity"
"""The stream of what people did. Its kinds are `EventKind`, and its values are effective times."""
RESOLUTIONS = "resolutions"
"""The stream of each report's first and final resolution. A report is open until its first event."""
COMPONENTS = "components"
"""The stream with one event, at filing, for each component of a report. Its actor is the component."""
COMPONENT_KIND = 0

_STORED_PREFIX = "index"


@dataclass(frozen=True)
class TriageIndex:
    """Ranking reads it through a `Query`. Threads may share it.

    If `is_dated` is false, the snapshot lacks dates, and times only put reports in an arbitrary order.
    """

    log: EventLog
    terms: InvertedIndex
    is_dated: bool

    def to_states(self) -> dict[str, IndexState]:
        metadata = IndexState({"dated": self.is_dated})
        return {"log": self.log.to_state(), "terms": self.terms.to_state(), "metadata": metadata}

    @classmethod
    def from_states(cls, states: Mapping[str, IndexState]) -> Self:
        log, terms = EventLog.from_state(states["log"]), InvertedIndex.from_state(states["terms"])
        return cls(log, terms, states["metadata"].attributes["dated"])

    def flatten(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return a JSON layout and named arrays, to embed in a stored model."""
        layouts, arrays = {}, {}
        for name, state in self.to_states().items():
            layouts[name], state_arrays = state.flatten(f"{_STORED_PREFIX}.{name}")
            arrays.update(state_arrays)
        return layouts, arrays

    @classmethod
    def unflatten(cls, layouts: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Invert `flatten`."""
        states = {
            name: IndexState.unflatten(f"{_STORED_PREFIX}.{name}", layout, arrays)
            for name, layout in layouts.items()
        }
        return cls.from_states(states)

    def get_filing_time(self, report: ReportAtCreation) -> int | None:
        """Return the report's own filing time, else that of the indexed report with its key, else None."""
        if self.is_dated and report.created_at:
            return to_microseconds(report.created_at)
        row = self.log.rows.get(report.key) if report.key else None
        return None if row is None else int(self.log.filing_times[row])

    def get_current_time(self) -> int:
        """Return the time at which an undated new report is ranked: just after the last event.

        It is at most a day from now, so that an event with a date in the future stays invisible.
        """
        return min(self.log.latest_time + 1, to_microseconds(compute_future_limit()))

    @cached_property
    def people_by_mention(self) -> dict[str, list[int]]:
        """Ascending `ACTIVITY` actor ids by the tokens that can refer to them: a login, or a part of one."""
        people: dict[str, list[int]] = {}
        for person, name in enumerate(self.log.get_actor_names(ACTIVITY)):
            login = get_login(name)
            for token in {login, *split_login(login)}:
                people.setdefault(token, []).append(person)
        return people


def create_log(keys: list[str], filing_times: Array) -> EventLog:
    """Return a log of these reports, with the ranker's streams and no events."""
    log = EventLog([ACTIVITY, FIXES, RESOLUTIONS, COMPONENTS])
    log.append_reports(keys, filing_times)
    return log


def append_resolutions(log: EventLog, first_times: Array, final_times: Array) -> None:
    """Append each row's first resolution, and its final one if that is later. `NEVER` means none."""
    first_rows = np.flatnonzero(first_times < NEVER)
    final_rows = np.flatnonzero((first_times < final_times) & (final_times < NEVER))
    times = np.concatenate([first_times[first_rows], final_times[final_rows]])
    log.append_events(RESOLUTIONS, EventBatch(times, np.concatenate([first_rows, final_rows])))


def append_components(log: EventLog, rows: Array, names: pa.Array) -> None:
    """Record that the report in `rows[i]` was filed in the component `names[i]`, unless that is empty."""
    has_name = np.asarray(names.fill_null("")) != ""
    rows = rows[has_name]
    events = EventBatch(log.filing_times[rows], rows, COMPONENT_KIND, names.filter(has_name))
    log.append_events(COMPONENTS, events)


def get_login(person: str) -> str:
    """Return a name or the local part of an email address, in lower case."""
    return person.partition("@")[0].lower()
