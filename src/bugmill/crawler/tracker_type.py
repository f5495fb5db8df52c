"""What a tracker's package declares, so that generic code can recognize the tracker without importing it.

Functions are given as `module:name` strings for `pkgutil.resolve_name`, and are imported on first use.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class KnownSite(NamedTuple):
    """A public site that has a short name and a lower default rate limit."""

    url: str
    dialect: str
    requests_per_second: float


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One way to test whether a tracker is at a base URL."""

    function: str
    """`async (client, credentials) -> Collector`. It raises `RequestRejectedError` if there is no tracker."""
    dialects: tuple[str, ...]
    """The probe is tried first if one of these dialects is expected."""
    path: str
    """The path that it requests first. A redirect to the same path elsewhere means that the site moved."""
    path_is_at_host_root: bool = False
    """If false, `path` is relative to the base URL."""
    uses_api: bool = True
    """If false, the collector reads web pages, and the probe is a fallback."""


@dataclass(frozen=True, kw_only=True)
class TrackerType:
    name: str
    """Also the name of the default dialect, and the prefix of the tracker's payload formats."""
    display_name: str
    report_path_template: str
    """The path of a report's web page under the base URL, with `{key}` for the report's key."""
    probes: tuple[Probe, ...]
    known_sites: Mapping[str, KnownSite] = field(default_factory=dict)
    """By short name."""
    page_pattern: re.Pattern[str] | None = None
    """Matches in a URL's path where the base URL ends, and identifies the tracker."""
    ambiguous_page_pattern: re.Pattern[str] | None = None
    """Matches in a URL's path wherever the base URL may end."""
    url_keyword: str | None = None
    """A URL that contains it probably belongs to this tracker."""
    detection_checks: Mapping[str, str] = field(default_factory=dict)
    """By dialect, a function `(host, response)` that checks responses while that dialect is expected."""
