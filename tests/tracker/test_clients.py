"""Third-party clients, which were written for the real trackers, must work with the mock."""

import bugzilla
import jira
import pytest

from bugmill.datasets.synthetic import generate_reports
from tests.tracker import EMAIL, TOKEN

pytestmark = pytest.mark.slow

REPORTS = list(generate_reports(130))


def test_jira_package_reads_data_center(serve):
    tracker = serve(REPORTS, "jira", max_page_size=40)
    client = jira.JIRA(tracker.url, token_auth=TOKEN)
    issues = client.search_issues("ORDER BY created ASC", maxResults=False, fields="*all", expand="changelog")

    assert client.myself()["name"] == "harvester"
    assert [project.key for project in client.projects()] == ["ALPHA", "BETA"]
    assert [issue.key for issue in issues] == [report.key for report in REPORTS]
    for issue, report in zip(issues, REPORTS, strict=True):
        assert (issue.fields.summary, issue.fields.reporter.name) == (report.summary, report.reporter)
        assert [comment.body for comment in issue.fields.comment.comments] == [
            comment.body for comment in report.comments
        ]
        assert sum(len(history.items) for history in issue.changelog.histories) == len(report.changes)
        outward = [link.outwardIssue.key for link in issue.fields.issuelinks if hasattr(link, "outwardIssue")]
        assert outward == [link.target_key for link in report.links if link.outward]


def test_jira_package_follows_cloud_page_tokens(serve):
    client = jira.JIRA(serve(REPORTS, "jira-cloud", max_page_size=25).url, basic_auth=(EMAIL, TOKEN))
    issues = client.enhanced_search_issues('project = "ALPHA" ORDER BY key', maxResults=False)

    keys = [report.key for report in REPORTS if report.project == "ALPHA"]
    assert [issue.key for issue in issues] == keys
    assert client.approximate_issue_count("project = ALPHA") == len(keys)
    assert len(issues[0].fields.reporter.accountId) == 24


@pytest.mark.parametrize("dialect", ["bugzilla", "mozilla"])
def test_python_bugzilla_reads_bugs_comments_and_history(serve, dialect):
    tracker = serve(REPORTS, dialect)
    tracker.hide_report("5")
    client = bugzilla.Bugzilla(f"{tracker.url}/rest/", api_key=TOKEN, use_creds=False, force_rest=True)
    bugs = client.query(client.build_query(product="ALPHA"))

    expected = tracker.get_expected_reports(authenticated=True, projects=["ALPHA"])
    assert client.logged_in
    assert [(str(bug.id), bug.summary, bug.assigned_to) for bug in bugs] == [
        (report.id, report.summary, report.assignee) for report in expected
    ]
    assert client.getbug(5).groups == ["security"]
    for bug, report in zip(bugs[:10], expected, strict=False):
        assert [comment["text"] for comment in bug.getcomments()] == [
            report.description,
            *(comment.body for comment in report.comments),
        ]
        history = bug.get_history_raw()["bugs"][0]["history"]
        assert sum(len(entry["changes"]) for entry in history) == len(report.changes)
