"""Reports as rows of the tables in `schema.sql`."""

from collections.abc import Sequence
from datetime import datetime

from bugmill.records import Report
from bugmill.warehouse.batch import Row


def make_derived_rows(
    reports: Sequence[Report], vanished_times: dict[tuple[str, str], datetime]
) -> dict[str, list[Row]]:
    """Return the rows for `reports`, by table name. `vanished_times` is keyed by source and id."""
    report_rows: list[Row] = []
    comment_rows: list[Row] = []
    change_rows: list[Row] = []
    link_rows: list[Row] = []
    for report in reports:
        source, id = report.source, report.id
        if has_report_fields(report):
            report_rows.append(_make_report_row(report, vanished_times.get((source, id))))
        comment_rows += [
            (
                source,
                id,
                item.id,
                item.author,
                item.created_at,
                item.body,
                item.private,
                item.visibility_known,
            )
            for item in report.comments or ()
        ]
        change_rows += [
            (source, id, index, change.changed_at, change.author, change.field, change.old, change.new)
            for index, change in enumerate(report.changes or ())
        ]
        link_rows += [
            (source, id, link.type, link.outward, link.target_id, link.target_key)
            for link in report.links or ()
        ]
    return {"reports": report_rows, "comments": comment_rows, "changes": change_rows, "links": link_rows}


def has_report_fields(report: Report) -> bool:
    """Return False if `report` has only comments, history or links. It then gets no row in `reports`."""
    return report.summary is not None or report.created_at is not None or _has_assignee_or_description(report)


def _has_assignee_or_description(report: Report) -> bool:
    return report.assignee is not None or (report.description is not None and report.comments is None)


def _make_report_row(report: Report, vanished_at: datetime | None) -> Row:
    return (
        report.source,
        report.id,
        report.key or report.id,
        report.project or None,
        report.type or None,
        report.summary or None,
        report.description or None,
        report.status or None,
        report.resolution or None,
        report.priority or None,
        report.severity or None,
        report.components or (),
        report.versions or (),
        report.reporter or None,
        report.assignee or None,
        report.created_at,
        report.updated_at,
        report.resolved_at or _find_resolution_time(report),
        bool(report.restricted),
        report.has_all("comments"),
        report.has_all("changes"),
        vanished_at,
        report.former_keys,
    )


def _find_resolution_time(report: Report) -> datetime | None:
    """Return the time of the last resolution change, unless a later one may be missing from the history.

    History keeps the name that a resolution had at the time, so a complete one need not end with its name.
    """
    if not report.resolution or not report.changes:
        return None
    last = next((change for change in reversed(report.changes) if change.field == "resolution"), None)
    if last is None or last.new is None:
        return None
    is_current = report.has_all("changes") or last.new.lower() == report.resolution.lower()
    return last.changed_at if is_current else None
