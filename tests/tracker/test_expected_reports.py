"""The tracker's responses parse to its expected reports, and `find_differences` detects any deviation."""

import msgspec
import pytest
from lxml import etree
from msgspec.structs import replace

from bugmill import formats
from bugmill.datasets.synthetic import generate_reports
from bugmill.records import Link, Person
from tests.tracker import TOKEN
from tests.tracker.jira_cloud import BASIC_AUTHORIZATION
from tests.tracker.samples import make_report, send_request

HEADERS = {
    "jira": {"Authorization": f"Bearer {TOKEN}"},
    "jira-cloud": {"Authorization": BASIC_AUTHORIZATION},
    "mozilla": {"X-BUGZILLA-API-KEY": TOKEN},
    "redhat": {"Authorization": f"Bearer {TOKEN}"},
}


def fetch_report(tracker, dialect, report_id, credentials):
    if dialect.startswith("jira"):
        body = send_request(
            tracker, f"/rest/api/2/issue/{report_id}", expand="changelog", **credentials
        ).content
        return formats.parse_report_version("jira", "loopback", body).report
    (bug,) = send_request(tracker, f"/rest/bug/{report_id}", **credentials).json()["bugs"]
    bug |= send_request(tracker, f"/rest/bug/{report_id}/comment", **credentials).json()["bugs"][report_id]
    bug["history"] = send_request(tracker, f"/rest/bug/{report_id}/history", **credentials).json()["bugs"][0][
        "history"
    ]
    return formats.parse_report_version("bugzilla", "loopback", msgspec.json.encode(bug)).report


@pytest.mark.parametrize("authenticated", [False, True])
@pytest.mark.parametrize("dialect", ["bugzilla", *HEADERS])
def test_api_responses_parse_to_expected_reports(serve, dialect, authenticated):
    tracker = serve(generate_reports(20), dialect, email_filter=True)
    people = (Person("dev40", "JIRAUSER10100", "Developer 40"),)
    tracker.add(make_report(50, people=people, links=(Link("blocks", True, "1", None),)))
    tracker.edit(50, assignee="dev40", components=("Other",), status="Resolved", resolution="Won't Fix")
    tracker.edit(50, assignee="", priority="Minor")
    tracker.add_comment(2, "Secret", private=True)
    tracker.move(1, "GAMMA")
    tracker.hide_report(3)
    tracker.delete(4)
    credentials = {"headers": HEADERS[dialect]} if dialect in HEADERS else {"api_key": TOKEN}

    ids = [report_id for report_id in tracker.ids if authenticated or report_id != "3"]
    reports = [
        fetch_report(tracker, dialect, report_id, credentials if authenticated else {}) for report_id in ids
    ]
    assert tracker.find_differences(reports, authenticated=authenticated) == []
    assert any(comment.body == "Secret" for report in reports for comment in report.comments) == authenticated


@pytest.mark.parametrize("authenticated", [False, True])
def test_pages_parse_to_expected_reports(serve, authenticated):
    tracker = serve(generate_reports(20), "bugzilla-pages")
    tracker.add_comment(2, "Secret", private=True)
    tracker.add_comment(2, "<b>&amp;</b> \x1b dev01@example.org")
    tracker.edit(3, summary="A <new> title", components=("Other",), restricted=True)
    headers = {"Cookie": f"Bugzilla_logincookie={TOKEN}"} if authenticated else {}
    reports = []

    export = send_request(tracker, "/show_bug.cgi", ctype="xml", id=tracker.ids, headers=headers).content
    for bug in etree.fromstring(export).xpath("bug[not(@error)]"):
        parsed_report = formats.parse_report_version("bugzilla-xml", "loopback", etree.tostring(bug)).report
        page = send_request(tracker, "/show_activity.cgi", id=parsed_report.id, headers=headers).content
        reports.append(
            replace(
                parsed_report,
                changes=formats.parse_report_version("bugzilla-activity", "loopback", page).report.changes,
            )
        )
    assert tracker.find_differences(reports, authenticated=authenticated) == []
    assert ("@" in reports[0].reporter, len(reports)) == (authenticated, 19 + authenticated)


def test_find_differences_reports_each_kind_of_difference(serve):
    tracker = serve(map(make_report, range(1, 5)))
    stale = tracker.get_expected_reports()
    tracker.add_comment(2, "New", at=tracker.get(2).updated_at)
    tracker.hide_report(3)

    messages = tracker.find_differences([*stale[1:], replace(stale[3], summary="Other")])
    assert [message[:17] for message in messages] == [
        "1: missing",
        "4: held 2 times",
        "3: not shown by t",
        "2: comments lack ",
        "4: summary is 'Ot",
    ]


@pytest.mark.parametrize("dialect", ["jira", "bugzilla", "mozilla"])
def test_find_differences_ignores_links_to_changed_reports(serve, dialect):
    tracker = serve(generate_reports(60), dialect)
    before = tracker.get_expected_reports()
    moved, hidden, deleted = list({report.links[0].target_id: None for report in before if report.links})[:3]
    tracker.move(moved, "GAMMA")
    tracker.hide_report(hidden)
    tracker.delete(deleted)

    assert {message.partition(":")[0] for message in tracker.find_differences(before)} == {
        moved,
        hidden,
        deleted,
    }
