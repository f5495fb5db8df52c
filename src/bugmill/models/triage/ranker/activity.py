"""Turning a snapshot's filings, fixes, comments and edits into the events of the activity stream.

An event's kind and effective time depend only on events that are not later than it.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.index import EventBatch
from bugmill.index.arrays import POSITION_BITS
from bugmill.models.outcomes import DERIVED_ACTIONS
from bugmill.models.rows import find_indexes
from bugmill.models.triage.fixes import clamp_to_filing


class EventKind(IntEnum):
    """What a person did on a report. A response is a comment or an edit. Stored models hold the numbers."""

    SELF_FIX = 0
    """The reporter fixed it."""
    FIX = 1
    """Someone other than the reporter fixed it."""
    FILING = 2
    FIRST_RESPONSE = 3
    """The first response by anyone other than the reporter."""
    LATER_RESPONSE = 4
    """A person's first response, after another person's `FIRST_RESPONSE`."""
    REPEAT_RESPONSE = 5
    """A further response by a person who has already responded."""
    REPORTER_RESPONSE = 6
    ASSIGNMENT = 7
    """The report was assigned to the person."""


KIND_COUNT = len(EventKind)
FIX_KINDS = (EventKind.FIX, EventKind.SELF_FIX)
INITIAL_RESPONSE_KINDS = (EventKind.FIRST_RESPONSE, EventKind.LATER_RESPONSE)

_RESPONSE = EventKind.LATER_RESPONSE
"""The kind of every response until `_classify_responses` has run."""
_BULK_RESPONSE_COUNT = 30
_BULK_WINDOW = MICROSECONDS_PER_DAY // 24
_CLOSING_WINDOW = MICROSECONDS_PER_DAY
_MAX_FIX_DELAY = 30 * MICROSECONDS_PER_DAY


def extract_activity(
    reports: pa.Table, activity: pa.Table, filing_times: Array, outcome_times: Array
) -> EventBatch:
    """Return the events on `reports`, without bulk edits. An event's value is its effective time.

    An event is visible from its time on, but decays from its effective time, which may be earlier.
    """
    events = _collect_events(reports, activity, filing_times, outcome_times)
    people = events["person"].combine_chunks().dictionary_encode()
    times, rows, kinds = (np.array(events[name].to_numpy()) for name in ("time", "row", "kind"))
    actors = people.indices.to_numpy()
    is_kept = ~_find_bulk_responses(times, actors, kinds)

    # A response within `_CLOSING_WINDOW` of the outcome counts as work only if it is the fixer's.
    is_by_fixer = actors == find_indexes(reports["fixer"], people.dictionary)[rows]
    is_closing = (kinds == _RESPONSE) & (times > outcome_times[rows] - _CLOSING_WINDOW) & ~is_by_fixer
    effective_times = _compute_effective_times(times, rows, kinds, is_kept & ~is_closing, outcome_times)

    reporters = find_indexes(reports["reporter"], people.dictionary)
    return EventBatch(
        times=times[is_kept],
        rows=rows[is_kept],
        kinds=_classify_responses(kinds[is_kept], rows[is_kept], actors[is_kept], reporters),
        actors=events["person"].filter(is_kept),
        values=effective_times[is_kept],
    )


def _collect_events(
    reports: pa.Table, activity: pa.Table, filing_times: Array, outcome_times: Array
) -> pa.Table:
    """Return the events that have a time and a person, sorted by time, row, kind and person."""
    report_rows = np.arange(len(reports))
    is_self_fix = pc.equal(reports["fixer"], reports["reporter"]).fill_null(False).to_numpy()
    fix_kinds = np.where(is_self_fix, EventKind.SELF_FIX, EventKind.FIX)

    activity = activity.filter(~pc.field("action").isin(DERIVED_ACTIONS))
    activity_rows = find_indexes(activity["key"], reports["key"].combine_chunks()).astype(np.int64)
    activity, activity_rows = activity.filter(activity_rows >= 0), activity_rows[activity_rows >= 0]
    activity_times = clamp_to_filing(activity["at"], filing_times[activity_rows])
    is_assignment = pc.equal(activity["action"], "assigned").fill_null(False).to_numpy()
    activity_kinds = np.where(is_assignment, EventKind.ASSIGNMENT, _RESPONSE)

    names = ["time", "row", "kind", "person"]
    parts = [
        [filing_times, report_rows, np.full(len(reports), EventKind.FILING), reports["reporter"]],
        [outcome_times, report_rows, fix_kinds, reports["fixer"]],
        [activity_times, activity_rows, activity_kinds, activity["person"]],
    ]
    events = pa.concat_tables(pa.table(columns, names) for columns in parts)
    events = events.filter((pc.field("time") < NEVER) & (pc.field("person") != ""))
    return events.sort_by([(name, "ascending") for name in names])


def _find_bulk_responses(times: Array, actors: Array, kinds: Array) -> Array:
    """Return a mask of each person's responses beyond `_BULK_RESPONSE_COUNT` within `_BULK_WINDOW`."""
    responses = np.flatnonzero(kinds == _RESPONSE)
    responses = responses[actors[responses].argsort(kind="stable")]
    earlier, later = responses[:-_BULK_RESPONSE_COUNT], responses[_BULK_RESPONSE_COUNT:]
    is_bulk = np.zeros(len(times), bool)
    is_bulk[later] = (actors[earlier] == actors[later]) & (times[later] - times[earlier] < _BULK_WINDOW)
    return is_bulk


def _compute_effective_times(
    times: Array, rows: Array, kinds: Array, is_work: Array, outcome_times: Array
) -> Array:
    """Return `times`, with each fix capped at `_MAX_FIX_DELAY` after the last work on its report.

    Work is a filing or response that `is_work` selects. A fix on a report without responses keeps its time.
    Without a changelog, a fix is known only from its report's last update, which may be years after it.
    """
    is_before_outcome = times <= outcome_times[rows]
    has_response = np.zeros(len(outcome_times), bool)
    has_response[rows[is_before_outcome & (kinds == _RESPONSE)]] = True

    work_events = is_before_outcome & is_work & np.isin(kinds, (EventKind.FILING, _RESPONSE))
    last_work_times = np.full(len(outcome_times), -NEVER)
    np.maximum.at(last_work_times, rows[work_events], times[work_events])

    is_capped = np.isin(kinds, FIX_KINDS) & (has_response & (last_work_times > -NEVER))[rows]
    return np.where(is_capped, np.minimum(times, last_work_times[rows] + _MAX_FIX_DELAY), times)


def _classify_responses(kinds: Array, rows: Array, actors: Array, reporters: Array) -> Array:
    """Return `kinds`, with each `_RESPONSE` replaced by one of the four kinds of response."""
    kinds = kinds.copy()
    kinds[(kinds == _RESPONSE) & (actors == reporters[rows])] = EventKind.REPORTER_RESPONSE
    responses = np.flatnonzero(kinds == _RESPONSE)
    _, first_per_person = np.unique(rows[responses] << POSITION_BITS | actors[responses], return_index=True)
    _, first_per_report = np.unique(rows[responses], return_index=True)
    kinds[responses] = EventKind.REPEAT_RESPONSE
    kinds[responses[first_per_person]] = EventKind.LATER_RESPONSE
    kinds[responses[first_per_report]] = EventKind.FIRST_RESPONSE
    return kinds
