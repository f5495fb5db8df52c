"""Building a snapshot's `TriageIndex`, without anything that would reveal the labels of its test rows."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.models.index_cache import load_or_build_index
from bugmill.models.outcomes import read_first_resolution_times, read_reports_with_first_fixes
from bugmill.models.rows import convert_to_microseconds
from bugmill.models.triage.fixes import append_fixes, clamp_to_filing
from bugmill.models.triage.ranker.activity import extract_activity
from bugmill.models.triage.ranker.index import (
    ACTIVITY,
    TriageIndex,
    append_components,
    append_resolutions,
    create_log,
)
from bugmill.models.triage.ranker.text_search import build_term_index
from bugmill.snapshot import Snapshot
from bugmill.tasks import get_task

_CACHE_VERSION = 1
"""Increment it when the rows, the events, the terms or their weights change."""
_MIN_DATED_FRACTION = 0.9
_UNDATED_FILING_INTERVAL = 1_000_000
"""In microseconds."""


def load_triage_index(snapshot: Snapshot) -> TriageIndex:
    """Return the snapshot's index, memory-mapped from the cache, or build and cache it."""
    states = load_or_build_index(
        snapshot, lambda: _build_index(snapshot).to_states(), namespace="fixer-ranker", version=_CACHE_VERSION
    )
    return TriageIndex.from_states(states)


def _build_index(snapshot: Snapshot) -> TriageIndex:
    reports, activity = read_reports_with_first_fixes(snapshot), snapshot.read("activity")
    is_dated = _has_dates(snapshot)
    has_fixer_labels = get_task(snapshot.task).label_column == "fixer"
    if has_fixer_labels and not snapshot.test_from and snapshot.read("test", ["key"]):
        reports, activity = _hide_test_outcomes(snapshot, reports, activity)
    if is_dated:
        reports = reports.filter(pc.field("created_at").is_valid()).sort_by("created_at")
        filing_times = convert_to_microseconds(reports["created_at"])
        outcome_times = clamp_to_filing(reports["known_at"], filing_times)
    else:
        # Only the fixed reports are kept, each as if it were fixed at filing.
        reports, activity = _shuffle_by_key(reports.filter(pc.field("fixer").is_valid())), activity[:0]
        filing_times = outcome_times = np.arange(1, len(reports) + 1) * _UNDATED_FILING_INTERVAL
    first_resolution_times = outcome_times
    if snapshot.test_from:
        first_resolution_times = clamp_to_filing(read_first_resolution_times(snapshot, reports), filing_times)

    log = create_log(reports["key"].to_pylist(), filing_times)
    log.append_events(ACTIVITY, extract_activity(reports, activity, filing_times, outcome_times))
    append_fixes(log, reports["fixer"], outcome_times)
    append_resolutions(log, first_resolution_times, outcome_times)
    components = reports["components"].combine_chunks()
    append_components(log, pc.list_parent_indices(components).to_numpy(), pc.list_flatten(components))
    return TriageIndex(log, build_term_index(reports), is_dated)


def _has_dates(snapshot: Snapshot) -> bool:
    """Return whether most training reports have filing and outcome times.

    Without training reports, return whether most reports have filing times.
    """
    if snapshot.test_from:
        return True
    reports = snapshot.read("reports", ["key", "created_at", "known_at"])
    training_reports = reports.filter(_is_in_splits(snapshot, reports, "train"))
    sample = training_reports if len(training_reports) else reports.drop_columns("known_at")
    return len(sample.drop_null()) > _MIN_DATED_FRACTION * len(sample)


def _hide_test_outcomes(
    snapshot: Snapshot, reports: pa.Table, activity: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """Keep only the outcomes of training and validation rows, and drop the activity on test rows.

    Unless the split is by time, the rule of time does not keep test rows from revealing each other's labels.
    """
    is_labeled = _is_in_splits(snapshot, reports, "train", "valid")
    for name in ("fixer", "known_at"):
        column = pc.if_else(is_labeled, reports[name], None)
        reports = reports.set_column(reports.column_names.index(name), name, column)
    return reports, activity.filter(pc.invert(_is_in_splits(snapshot, activity, "test")))


def _is_in_splits(snapshot: Snapshot, table: pa.Table, *splits: str) -> Any:
    keys = pa.concat_tables(snapshot.read(split, ["key"]) for split in splits)["key"]
    return pc.is_in(table["key"], keys.combine_chunks())


def _shuffle_by_key(reports: pa.Table) -> pa.Table:
    """Order `reports` by a hash of their keys, because an imported file may be sorted by fixer."""
    digests = [blake2b(key.encode(), digest_size=8).digest() for key in reports["key"].to_pylist()]
    return reports.take(np.frombuffer(b"".join(digests), "<u8").argsort(kind="stable"))
