"""Jira Data Center, Server and Cloud."""

import re

from bugmill.crawler.tracker_type import KnownSite, Probe, TrackerType

SERVER_INFO_PATH = "/rest/api/2/serverInfo"

TRACKER_TYPE = TrackerType(
    name="jira",
    display_name="Jira",
    report_path_template="/browse/{key}",
    probes=(
        Probe(
            function=f"{__name__}.probes:probe_jira", dialects=("jira", "jira-cloud"), path=SERVER_INFO_PATH
        ),
    ),
    known_sites={"apache": KnownSite("https://issues.apache.org/jira", "jira", requests_per_second=2)},
    ambiguous_page_pattern=re.compile(
        r"/(?=(?:browse|projects|secure|issues|plugins|servicedesk|login\.jsp|s[ir]|rest/api"
        r"|jira/(?:software|core|servicedesk|projects|dashboards|your-work|for-you))(?:/|$))"
    ),
)
