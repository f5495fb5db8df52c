"""The third-party clients that harvest_speed.py compares with. Each prints its reports as JSON lines.

python benchmarks/harvest_peers.py CLIENT URL
"""

import json
import sys

FIELDS = (
    "project,issuetype,summary,description,status,resolution,priority,components,versions,reporter,assignee,"
    "created,updated,resolutiondate,security,comment,issuelinks,creator,labels,fixVersions,environment,parent"
)
"""The fields that bugmill requests."""

QUERY = "created >= 0 ORDER BY created ASC"


def fetch_with_perceval_bugzilla(url):
    from perceval.backends.core.bugzillarest import BugzillaREST

    return BugzillaREST(url).fetch()


def fetch_with_perceval_jira(url):
    from perceval.backends.core.jira import Jira

    return Jira(url).fetch()


def fetch_with_jira_raw(url):
    """Request the largest pages, and build no objects."""
    from jira import JIRA

    client, start = JIRA(url), 0
    while True:
        page = client.search_issues(QUERY, start, 1000, fields=FIELDS, expand="changelog", json_result=True)
        yield from page["issues"]
        start += len(page["issues"])
        if start >= page["total"]:
            return


def fetch_with_jira_threads(url):
    """Request the largest pages, with the package's own five threads."""
    import requests_futures  # noqa: F401  Without it the package silently uses one.
    from jira import JIRA, Issue

    client = JIRA(url, async_=True, default_batch_sizes={Issue: 1000})
    return (issue.raw for issue in client.search_issues(QUERY, 0, False, fields=FIELDS, expand="changelog"))


CLIENTS = {
    "perceval_bugzilla": fetch_with_perceval_bugzilla,
    "perceval_jira": fetch_with_perceval_jira,
    "jira_raw": fetch_with_jira_raw,
    "jira_threads": fetch_with_jira_threads,
}


if __name__ == "__main__":
    client_name, url = sys.argv[1:]
    sys.stdout.writelines(json.dumps(report) + "\n" for report in CLIENTS[client_name](url))
