"""Reading when reports were fixed and resolved, such that a later reopening or reassignment cannot leak."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bugmill.snapshot import TIME, Snapshot

DERIVED_ACTIONS = ("filed", "fixed", "fixed first")
"""The actions in the activity table that repeat a report's filing or outcome, and are no comment or edit."""


def read_reports_with_first_fixes(snapshot: Snapshot, columns: list[str] | None = None) -> pa.Table:
    """Return the reports table. A report that had no outcome at the cut-off gets its first fix as outcome.

    `columns` must include `key`, `fixer` and `known_at`.
    """
    reports = snapshot.read("reports", columns)
    if not snapshot.test_from:
        return reports
    first_fixes = _read_first_actions(snapshot, "fixed first", reports)
    is_known_at_cutoff = pc.less(reports["known_at"], snapshot.test_from).fill_null(False)
    keeps_outcome = pc.or_(is_known_at_cutoff, first_fixes["at"].is_null())
    for name, first_values in (("fixer", first_fixes["person"]), ("known_at", first_fixes["at"])):
        column = pc.if_else(keeps_outcome, reports[name], first_values)
        reports = reports.set_column(reports.column_names.index(name), name, column)
    return reports


def read_first_resolution_times(snapshot: Snapshot, reports: pa.Table) -> Any:
    """Return when each of `reports` was first resolved, even if it was reopened later, or null."""
    first_resolutions = _read_first_actions(snapshot, "resolved", reports)
    times = (reports["known_at"].cast(pa.int64()), first_resolutions["at"].cast(pa.int64()))
    return pc.min_element_wise(*times).cast(TIME)


def _read_first_actions(snapshot: Snapshot, action: str, reports: pa.Table) -> pa.Table:
    """Return, for each of `reports`, its earliest activity row with `action`, or a row of nulls."""
    rows = snapshot.read("activity").filter(pc.field("action") == action).sort_by("at")
    return rows.take(pc.index_in(reports["key"], rows["key"].combine_chunks()))
