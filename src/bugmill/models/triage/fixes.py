"""The stream of fixes, which the fixer ranker, the rules and the refitted SVM read from an `EventLog`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER
from bugmill.index import EventBatch, EventLog
from bugmill.models.outcomes import read_reports_with_first_fixes
from bugmill.models.rows import convert_to_microseconds
from bugmill.snapshot import Snapshot

FIXES = "fixes"
"""The stream with one event for each fixed report. Its actor is the fixer, and its kind is `FIX_KIND`."""
FIX_KIND = 0

_OUTCOME_COLUMNS = ["key", "created_at", "fixer", "known_at"]


def build_fix_log(snapshot: Snapshot, columns: Sequence[str] = ()) -> tuple[EventLog, pa.Table]:
    """Return a log of the dated, fixed reports and their `FIXES`, and a table of its rows with `columns`."""
    reports = read_reports_with_first_fixes(snapshot, list(dict.fromkeys([*_OUTCOME_COLUMNS, *columns])))
    is_fixed = (pc.field("fixer") != "") & pc.field("known_at").is_valid()
    reports = reports.filter(is_fixed & pc.field("created_at").is_valid()).sort_by("created_at")
    filing_times = convert_to_microseconds(reports["created_at"])
    log = EventLog([FIXES])
    log.append_reports(reports["key"].to_pylist(), filing_times)
    append_fixes(log, reports["fixer"], clamp_to_filing(reports["known_at"], filing_times))
    return log, reports


def append_fixes(log: EventLog, fixers: pa.Array | pa.ChunkedArray, outcome_times: Array) -> None:
    """Append the fix of each row of `log` that has a name in `fixers` and a time in `outcome_times`."""
    has_fixer = np.asarray(pc.not_equal(fixers, "").fill_null(False))
    rows = np.flatnonzero(has_fixer & (outcome_times < NEVER))
    log.append_events(FIXES, EventBatch(outcome_times[rows], rows, FIX_KIND, fixers.take(rows)))


def clamp_to_filing(timestamps: pa.ChunkedArray, filing_times: Array) -> Array:
    """Return `timestamps` in microseconds, none earlier than its report's filing time. Null is `NEVER`.

    An event dated before its own report is an error in the data, and would reveal that report's label.
    """
    return np.asarray(np.maximum(filing_times, convert_to_microseconds(timestamps)))
