"""Bugzilla: the REST API of version 5, Mozilla's and Red Hat's forks, and the web pages of older servers."""

import re

from bugmill.crawler.tracker_type import KnownSite, Probe, TrackerType

TRACKER_TYPE = TrackerType(
    name="bugzilla",
    display_name="Bugzilla",
    report_path_template="/show_bug.cgi?id={key}",
    probes=(
        Probe(
            function=f"{__name__}.probes:probe_rest",
            dialects=("bugzilla", "mozilla", "redhat"),
            path="/rest/version",
        ),
        Probe(function=f"{__name__}.probes:probe_rest_cgi", dialects=(), path="/rest.cgi/version"),
        Probe(
            function=f"{__name__}.pages:probe_pages",
            dialects=("bugzilla-pages",),
            path="/robots.txt",
            path_is_at_host_root=True,
            uses_api=False,
        ),
    ),
    known_sites={
        "mozilla": KnownSite("https://bugzilla.mozilla.org", "mozilla", requests_per_second=1),
        "eclipse": KnownSite("https://bugs.eclipse.org/bugs", "bugzilla", requests_per_second=1),
        "gcc": KnownSite("https://gcc.gnu.org/bugzilla", "bugzilla", requests_per_second=1),
    },
    page_pattern=re.compile(r"/(?:\w+\.cgi(?:/|$)|rest/(?!api/)|bug/\d+)"),
    url_keyword="bugzilla",
    detection_checks={"mozilla": f"{__name__}.forks:raise_if_blocked"},
)
