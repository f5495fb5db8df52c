"""The supported trackers."""

from functools import cache
from pkgutil import resolve_name

from bugmill.crawler.tracker_type import KnownSite, Probe, TrackerType

TRACKER_TYPES = (
    "bugmill.crawler.jira:TRACKER_TYPE",
    "bugmill.crawler.bugzilla:TRACKER_TYPE",
)
"""In the order in which they are probed."""


@cache
def load_tracker_types() -> tuple[TrackerType, ...]:
    return tuple(map(resolve_name, TRACKER_TYPES))


def list_probes() -> list[Probe]:
    return [probe for tracker in load_tracker_types() for probe in tracker.probes]


def get_known_sites() -> dict[str, KnownSite]:
    """Return the known sites of all trackers, by short name."""
    return {name: site for tracker in load_tracker_types() for name, site in tracker.known_sites.items()}


def get_report_path_template(format_or_dialect: str) -> str | None:
    """Return the path of a report's web page, such as `/browse/{key}`, or None if there is no such tracker.

    `format_or_dialect` is the name of a payload format, such as `bugzilla-xml`, or of a dialect.
    """
    for tracker in load_tracker_types():
        is_dialect = any(format_or_dialect in probe.dialects for probe in tracker.probes)
        if is_dialect or format_or_dialect.partition("-")[0] == tracker.name:
            return tracker.report_path_template
    return None
