"""Small synthetic exports, in the formats that trackers write."""

import io
import json
import zipfile

from bugmill import formats
from bugmill.formats.files import ImportSettings, ReadProblem, Skipped, TableColumns, read_file
from bugmill.records import ReportVersion

JIRA_URL = "https://jira.example.org/tracker"


def make_jira_user(name):
    return {"name": name, "key": f"JIRAUSER-{name}", "displayName": name.title()}


def make_jira_issue(number=1, changelog=None, **fields):
    issue = {
        "id": str(1000 + number),
        "key": f"APP-{number}",
        "self": f"{JIRA_URL}/rest/api/2/issue/{1000 + number}",
        "fields": {
            "project": {"key": "APP", "name": "The App"},
            "issuetype": {"name": "Bug"},
            "summary": f"Crash number {number}",
            "description": "It crashes.",
            "status": {"name": "Resolved"},
            "resolution": {"name": "Fixed"},
            "components": [{"id": "7", "name": "Core"}],
            "reporter": make_jira_user("user01"),
            "assignee": make_jira_user("dev01"),
            "created": "2020-03-01T10:00:00.250+0100",
            "updated": "2020-03-05T10:00:00.000+0100",
            **fields,
        },
    }
    return issue | ({"changelog": changelog} if changelog else {})


def make_bugzilla_bug(number=1, **fields):
    return {
        "id": number,
        "product": "Editor",
        "component": "General",
        "summary": f"Hang number {number}",
        "status": "RESOLVED",
        "resolution": "FIXED",
        "priority": "--",
        "creator": "user01@example.org",
        "assigned_to": "dev01@example.org",
        "creation_time": "2020-03-01T09:00:00Z",
        "last_change_time": "2020-03-05T09:00:00Z",
        "dupe_of": None,
        "groups": [],
        **fields,
    }


def make_bug_xml(number=1, summary="Hang", extra=""):
    return (
        f"<bug><bug_id>{number}</bug_id><creation_ts>2020-03-01 01:00:00 -0800</creation_ts>"
        f"<short_desc>{summary}</short_desc><delta_ts>2020-03-05 01:00:00 -0800</delta_ts>"
        f"<product>Editor</product><bug_status>NEW</bug_status><reporter>user01</reporter>{extra}</bug>"
    )


def encode_json(value):
    return json.dumps(value).encode()


class FileContents:
    """The items of the file at `path`, grouped by type."""

    def __init__(self, path, **settings):
        items = list(read_file(path, ImportSettings(**settings), lambda size: None))
        self.versions = [item for item in items if isinstance(item, ReportVersion)]
        self.reports = [version.report for version in self.versions]
        self.problems = [f"{item.where}: {item.message}" for item in items if isinstance(item, ReadProblem)]
        self.tables = [item for item in items if isinstance(item, TableColumns)]
        self.skipped = [item.kind for item in items if isinstance(item, Skipped)]


def parse_jira_issue(issue):
    return formats.parse_report_version("jira", "site", encode_json(issue)).report


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()
