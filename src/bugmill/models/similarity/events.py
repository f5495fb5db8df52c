"""The `EventLog` that the duplicate models read, built from a snapshot."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER, to_microseconds
from bugmill.index import EventBatch, EventLog, IndexState
from bugmill.models.index_cache import load_or_build_index
from bugmill.models.outcomes import DERIVED_ACTIONS, read_first_resolution_times
from bugmill.models.rows import convert_to_microseconds, find_indexes
from bugmill.snapshot import Snapshot

ACTIVITY_STREAM = "activity"
"""Comments and edits."""
LINK_STREAM = "links"
"""Duplicate links between an event's row and its target."""
RESOLUTION_STREAM = "resolutions"
"""Changes of resolution, of the following kinds."""
REOPENED, RESOLVED, FIXED = 0, 1, 2

_CACHE_VERSION = 1
"""Increment it when the rows or the events change."""
_NEGLIGIBLE_SHARE = 0.02


def read_dated_reports(snapshot: Snapshot, columns: list[str]) -> pa.Table:
    """Return the reports that have a filing time, in filing order. These are the rows of every index."""
    reports = snapshot.read("reports", columns)
    times = convert_to_microseconds(reports["created_at"])
    dated_count = np.count_nonzero(times < NEVER)
    if (times[:-1] <= times[1:]).all():
        return reports.slice(0, dated_count)
    return reports.take(times.argsort(kind="stable")[:dated_count])


def load_event_log(snapshot: Snapshot, *, with_resolutions: bool) -> tuple[EventLog, bool]:
    """Return the snapshot's log, and whether it has resolutions.

    It has them if `with_resolutions` asks for them and the snapshot `has_resolution_times`.
    """

    def build() -> dict[str, IndexState]:
        has_resolutions = with_resolutions and has_resolution_times(snapshot)
        log = _build_event_log(snapshot, with_resolutions=has_resolutions)
        return {"log": log.to_state(), "options": IndexState({"has_resolutions": has_resolutions})}

    dependencies = ["resolutions" if with_resolutions else "", *snapshot.fixed_resolutions]
    states = load_or_build_index(
        snapshot, build, namespace="duplicate-events", version=_CACHE_VERSION, dependencies=dependencies
    )
    return EventLog.from_state(states["log"]), states["options"].attributes["has_resolutions"]


def classify_resolution(resolution: str | None, fixed_resolutions: Collection[str]) -> int:
    """Return the kind of event that sets `resolution`. `fixed_resolutions` are in lower case."""
    if not resolution:
        return REOPENED
    return FIXED if resolution.lower() in fixed_resolutions else RESOLVED


def has_resolution_times(snapshot: Snapshot) -> bool:
    """Return whether the resolution times before the test period are real, for nearly all reports.

    A source without them substitutes a report's last modification. That leaks labels: linking a duplicate
    modifies its original, which would then look open for exactly as long as duplicates of it keep arriving.
    Times count as real if they come from a changelog, or from a source in which some reports have activity
    well after their resolution.
    """
    cutoff = to_microseconds(snapshot.test_from) if snapshot.test_from else NEVER
    reports = snapshot.read("reports", ["key", "source", "rolled_back", "known_at"])
    resolution_times = convert_to_microseconds(reports["known_at"])
    is_resolved = resolution_times < cutoff
    is_unverified = is_resolved & ~_has_changelog(reports)

    activity = _read_activity(snapshot, reports)
    times, rows = np.asarray(activity.times), np.asarray(activity.rows)
    has_later_activity = np.zeros(len(reports), bool)
    has_later_activity[rows[(times < cutoff) & (times - MICROSECONDS_PER_DAY > resolution_times[rows])]] = (
        True
    )

    sources = pc.dictionary_encode(reports["source"].fill_null("").combine_chunks()).indices.to_numpy()
    unverified_counts = np.bincount(sources[is_unverified])
    later_activity_counts = np.bincount(sources[is_unverified], has_later_activity[is_unverified])
    is_suspect_source = later_activity_counts < _NEGLIGIBLE_SHARE * unverified_counts
    suspect_count, resolved_count = unverified_counts[is_suspect_source].sum(), is_resolved.sum()
    return bool(resolved_count and suspect_count <= _NEGLIGIBLE_SHARE * resolved_count)


def _build_event_log(snapshot: Snapshot, *, with_resolutions: bool) -> EventLog:
    reports = read_dated_reports(snapshot, ["key", "created_at", "resolution", "rolled_back", "known_at"])
    log = EventLog([ACTIVITY_STREAM, LINK_STREAM, RESOLUTION_STREAM])
    log.append_reports(reports["key"].to_pylist(), convert_to_microseconds(reports["created_at"]))
    log.append_events(ACTIVITY_STREAM, _read_activity(snapshot, reports))
    log.append_events(LINK_STREAM, _read_links(snapshot, reports))
    if with_resolutions:
        log.append_events(RESOLUTION_STREAM, _read_first_resolutions(snapshot, reports))
    return log


def _read_activity(snapshot: Snapshot, reports: pa.Table) -> EventBatch:
    activity = snapshot.read("activity", ["key", "action", "at"])
    activity = activity.filter(~pc.field("action").isin(DERIVED_ACTIONS))
    times, rows = (
        convert_to_microseconds(activity["at"]),
        find_indexes(activity["key"], reports["key"].combine_chunks()),
    )
    is_valid = (times < NEVER) & (rows >= 0)
    return EventBatch(times[is_valid], rows[is_valid])


def _read_links(snapshot: Snapshot, reports: pa.Table) -> EventBatch:
    links, keys = snapshot.read("links"), reports["key"].combine_chunks()
    times = convert_to_microseconds(links["known_at"])
    rows, targets = find_indexes(links["key_a"], keys), find_indexes(links["key_b"], keys)
    is_valid = (times < NEVER) & (rows >= 0) & (targets >= 0)
    return EventBatch(times[is_valid], rows[is_valid], targets=targets[is_valid])


def _read_first_resolutions(snapshot: Snapshot, reports: pa.Table) -> EventBatch:
    times = convert_to_microseconds(read_first_resolution_times(snapshot, reports))
    fixed_resolutions = pa.array(snapshot.fixed_resolutions, pa.string())
    is_fixed = pc.is_in(pc.utf8_lower(reports["resolution"]), fixed_resolutions).to_numpy()
    # With a changelog, `times` are those of the first resolution, which the final one may not describe.
    kinds = np.where(is_fixed & ~_has_changelog(reports), FIXED, RESOLVED)
    rows = np.flatnonzero(times < NEVER)
    return EventBatch(times[rows], rows, kinds[rows])


def _has_changelog(reports: pa.Table) -> Array:
    return np.asarray(reports["rolled_back"].fill_null(False).to_numpy())
