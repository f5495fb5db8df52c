"""Merging the versions of a report. The result does not depend on the order in which they were stored."""

from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

from msgspec.structs import replace

from bugmill.records import Report, ReportVersion
from bugmill.warehouse import joined_edits, visibility
from bugmill.warehouse.chronology import SCALAR_FIELDS, get_fidelity, get_state_time, is_dated, sort_versions

MAX_CREATION_TIME_DIFFERENCE = timedelta(days=2)
_MIN_SUMMARY_SIMILARITY = 0.5
_COMPARED_SUMMARY_LENGTH = 300
_KEY_FUNCTIONS: dict[str, Callable[[Any], Hashable]] = {
    "comments": lambda comment: comment.id,
    "changes": lambda change: change,
    "links": lambda link: (link.type, link.outward, link.target_key or link.target_id),
}
"""What identifies an element of each list, when a partial list is added to an older one."""


def merge_versions(versions: Sequence[ReportVersion]) -> Report:
    """Return the report that `versions` describe. Each field comes from the newest version that has it.

    A complete list replaces an older one, and a partial list extends it. `visibility` has the exceptions.
    """
    if len(versions) == 1:
        report = versions[0].report
    else:
        versions = sort_versions(versions)
        report = _merge_sorted(versions)
    if not report.changes:
        return report
    changes = report.changes
    if any(visibility.is_bugzilla(version) and version.report.changes for version in versions):
        changes = joined_edits.split_joined_edits(report)
    description_private = visibility.is_description_private(report, versions)
    return replace(
        report, changes=visibility.redact_changes(changes, description_private=description_private)
    )


def are_different_reports(first: Report, second: Report) -> bool:
    """Return whether two versions with one id are too unlike to be the same report, as from two trackers."""
    if first.created_at and second.created_at:
        return abs(first.created_at - second.created_at) > MAX_CREATION_TIME_DIFFERENCE
    if first.summary and second.summary:
        first_text = first.summary[:_COMPARED_SUMMARY_LENGTH].lower()
        second_text = second.summary[:_COMPARED_SUMMARY_LENGTH].lower()
        return SequenceMatcher(None, first_text, second_text).ratio() < _MIN_SUMMARY_SIMILARITY
    return False


def _merge_sorted(versions: Sequence[ReportVersion]) -> Report:
    merged = Report(source=versions[0].report.source, id=versions[0].report.id)
    for index, version in enumerate(versions):
        report = _keep_exact_changes(version, versions[:index])
        if not is_dated(version):
            same_format = [
                old.report for old in versions[:index] if old.payload.format == version.payload.format
            ]
            report = _keep_omitted_values(report, merged, same_format)
        _apply_newer_version(merged, report)
    if merged.changes:
        merged.changes = tuple(sorted(merged.changes, key=lambda change: change.changed_at))
    merged.former_keys = tuple(sorted({version.report.key or "" for version in versions} - {merged.key, ""}))
    # The creation time never changes, so it comes from the version with the highest fidelity.
    if with_creation_time := [version for version in versions if version.report.created_at]:
        merged.created_at = max(reversed(with_creation_time), key=get_fidelity).report.created_at
    merged.restricted = visibility.merge_restricted(versions)
    if merged.comments is not None:
        merged.comments = visibility.merge_comments(versions, merged.created_at)
    if visibility.is_description_private(merged, versions):
        merged.description = ""
    return merged


def _keep_exact_changes(version: ReportVersion, older_versions: Sequence[ReportVersion]) -> Report:
    """Return the report of `version`, whose history only extends an older one of higher fidelity."""
    report = version.report
    if report.has_all("changes"):
        for older in reversed(older_versions):
            if get_fidelity(older) > get_fidelity(version) and older.report.has_all("changes"):
                state_time = get_state_time(older)
                later = [change for change in report.changes or () if change.changed_at > state_time]
                return replace(report, changes=(*(older.report.changes or ()), *later))
    return report


def _keep_omitted_values(report: Report, merged: Report, same_format: Sequence[Report]) -> Report:
    """Return the undated `report` so that it erases nothing: what it lacks may only have been omitted."""
    replacements: dict[str, Any] = {
        name: None
        for name in SCALAR_FIELDS
        if name != "resolution" and getattr(merged, name) and not getattr(report, name)
    }
    if report.has_all("changes") and (histories := [old.changes for old in same_format if old.changes]):
        replacements["changes"] = tuple(dict.fromkeys(chain(*histories, report.changes or ())))
    return replace(report, **replacements)


def _apply_newer_version(merged: Report, newer: Report) -> None:
    is_updated = bool(merged.updated_at and newer.updated_at and newer.updated_at > merged.updated_at)
    if newer.resolution is not None and newer.resolution.lower() != (merged.resolution or "").lower():
        merged.resolved_at = None
    for name in SCALAR_FIELDS:
        if (value := getattr(newer, name)) is not None:
            setattr(merged, name, value)
    merged.people += newer.people
    merged.terms += newer.terms
    for name, get_key in _KEY_FUNCTIONS.items():
        old, new = getattr(merged, name), getattr(newer, name)
        if newer.has_all(name):
            setattr(merged, name, new)
            merged.partial -= {name}
            continue
        if new is not None:
            setattr(merged, name, tuple({get_key(item): item for item in (*(old or ()), *new)}.values()))
        if is_updated or old is None:
            merged.partial |= {name}
