"""Ordering a report's versions, allowing for the precision and time zone of their timestamps."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bugmill.formats import FORMATS
from bugmill.formats.options import ParseOptions
from bugmill.records import Report, ReportVersion

MIN_TIME = datetime.min.replace(tzinfo=UTC)
OFFSET_STEP = timedelta(minutes=15)
"""Every UTC offset is a multiple of this."""

_MIN_OFFSET, _MAX_OFFSET = timedelta(hours=-12), timedelta(hours=14)
_DAYLIGHT_SAVING_SHIFT = timedelta(hours=1)
_MINUTE = timedelta(minutes=1)
_DEFAULT_ZONE = ParseOptions().zone
_TRUNCATING_FORMATS = ("row", "bugzilla-page")
_LIST_FIELDS = ("comments", "changes", "links")
SCALAR_FIELDS = [
    name
    for name in Report.__struct_fields__
    if name not in (*_LIST_FIELDS, "people", "terms", "former_keys", "partial")
]


class Interval(NamedTuple):
    """The instants that a written time can denote: from `start`, inclusive, to `end`, exclusive."""

    start: datetime
    end: datetime

    def is_after(self, other: "Interval") -> bool:
        return self.start >= other.end

    def overlaps_interval(self, other: "Interval") -> bool:
        return self.start < other.end and other.start < self.end


def get_fidelity(version: ReportVersion) -> int:
    return FORMATS[version.payload.format].fidelity


def is_table_row(version: ReportVersion) -> bool:
    return version.payload.format == "row"


def is_dated(version: ReportVersion) -> bool:
    """Return whether `version` has an update time or a fetch time."""
    return bool(version.report.updated_at or version.payload.fetched_at)


def is_provably_newer(version: ReportVersion, other: ReportVersion) -> bool:
    """Return whether `version` shows a later state than `other`, however their times are read.

    An import has no fetch time, and may have been exported after any fetch that shows the same update time.
    """
    if version.payload.fetched_at and other.payload.fetched_at:
        return version.payload.fetched_at > other.payload.fetched_at
    if not version.report.updated_at or not is_dated(other):
        return False
    return get_interval(version.report.updated_at, version).is_after(
        get_interval(get_state_time(other), other)
    )


def get_interval(time: datetime, version: ReportVersion, offset: timedelta | None = None) -> Interval:
    """Return the bounds of a `time` in `version`. `offset` is the result of `estimate_offset`, if known."""
    end = time + _get_precision(time, version)
    if not has_unknown_zone(time):
        return Interval(time, end)
    if offset is None:
        return Interval(time - _MAX_OFFSET, end - _MIN_OFFSET)
    return Interval(time - offset - _DAYLIGHT_SAVING_SHIFT, end - offset + _DAYLIGHT_SAVING_SHIFT)


def has_unknown_zone(time: datetime) -> bool:
    """Return whether `time` named no zone and the import gave none, so that the parser assumed UTC."""
    return isinstance(time.tzinfo, ZoneInfo) and time.tzinfo.key == _DEFAULT_ZONE


def estimate_offset(version: ReportVersion, created_at: datetime | None) -> timedelta | None:
    """Return the UTC offset of the local times in `version`, by comparison with the exact `created_at`."""
    local_time = version.report.created_at
    if not local_time or not created_at or has_unknown_zone(created_at):
        return None
    difference = local_time - created_at
    offset = round(difference / OFFSET_STEP) * OFFSET_STEP
    is_plausible = abs(difference - offset) < _MINUTE and _MIN_OFFSET <= offset <= _MAX_OFFSET
    return offset if is_plausible and _get_precision(local_time, version) <= _MINUTE else None


def get_state_time(version: ReportVersion) -> datetime:
    """Return the time of the state in `version`: that of its update, else its fetch, else its last event."""
    report = version.report
    if stated_time := report.updated_at or version.payload.fetched_at:
        return stated_time
    times = [report.created_at, report.resolved_at, MIN_TIME]
    times += [comment.created_at for comment in report.comments or ()]
    times += [change.changed_at for change in report.changes or ()]
    return max(filter(None, times))


def sort_versions(versions: Sequence[ReportVersion]) -> list[ReportVersion]:
    """Sort `versions`, oldest first.

    A later fetch is never older, whatever its update time: Bugzilla's clock goes back when summer time ends.
    """
    entries, lower_bound = [], MIN_TIME
    for fetched_at, group in groupby(sorted(versions, key=_get_fetch_time), key=_get_fetch_time):
        batch = [
            (max(lower_bound, get_state_time(version)), _get_tie_breaker(version), version)
            for version in group
        ]
        entries += batch
        if fetched_at != MIN_TIME:
            lower_bound = max(time for time, _, _ in batch)
    return [version for *_, version in sorted(entries, key=lambda entry: entry[:2])]


def _get_precision(time: datetime, version: ReportVersion) -> timedelta:
    """Return the unit to which `time` may have been truncated."""
    if time.microsecond:
        return timedelta(milliseconds=1)
    if time.second or version.payload.format not in _TRUNCATING_FORMATS:
        return timedelta(seconds=1)
    return _MINUTE if time.minute or time.hour else timedelta(days=1)


def _get_fetch_time(version: ReportVersion) -> datetime:
    return version.payload.fetched_at or MIN_TIME


def _get_tie_breaker(version: ReportVersion) -> tuple[object, ...]:
    payload, report = version.payload, version.report
    value_count = sum(bool(getattr(report, name)) for name in SCALAR_FIELDS)
    value_count += sum(len(getattr(report, name) or ()) for name in _LIST_FIELDS)
    return (get_fidelity(version), _get_fetch_time(version), value_count, payload.body, payload.options)
