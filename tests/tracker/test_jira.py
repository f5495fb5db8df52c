import pytest

from bugmill.records import DUPLICATE, Comment, Link
from tests.tracker import TOKEN
from tests.tracker.samples import add_hours, make_busy_report, make_report, send_request
from tests.tracker.search import to_milliseconds

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def tracker(serve):
    keys = ["ONE-1", "INT-1", "ONE-2", "INT-2", "ONE-10", "INT-3"]
    return serve([make_report(report_id, key) for report_id, key in enumerate(keys, 1)], "jira")


def search_issues(tracker, jql="", **params):
    return send_request(tracker, "/rest/api/2/search", jql=jql, **params)


def search_keys(tracker, jql, **params):
    return " ".join(issue["key"] for issue in search_issues(tracker, jql, **params).json()["issues"])


@pytest.mark.parametrize(
    ("jql", "expected"),
    [
        ("project = ONE", "ONE-10 ONE-2 ONE-1"),
        ('project = "INT" order by created', "INT-3 INT-2 INT-1"),
        ("id > 2 ORDER BY id ASC", "INT-2 INT-3"),
        ("id > 0 ORDER BY id ASC", ""),
        ("key > ONE-1 ORDER BY key", "ONE-2 ONE-10"),
        ("id in (3, 99, 1) ORDER BY key", "ONE-1 ONE-2"),
        ("project != ONE AND (key = INT-1 OR NOT summary ~ '4')", "INT-3 INT-1"),
        ("resolution is not EMPTY OR assignee != dev01", ""),
        (f"created >= {to_milliseconds(add_hours(5))} ORDER BY created ASC, key ASC", "ONE-10 INT-3"),
        (
            f"created > {to_milliseconds(add_hours(4))} AND updated < {to_milliseconds(add_hours(6))}",
            "ONE-10",
        ),
        # 17:00 UTC on the clock of the caller's profile.
        ('created >= "2021-06-01 10:00" ORDER BY created ASC', "ONE-10 INT-3"),
        (f'updated >= "{to_milliseconds(add_hours(0))}"', ""),
    ],
)
def test_jql_selects_and_orders_issues(tracker, jql, expected):
    assert search_keys(tracker, jql) == expected


@pytest.mark.parametrize(
    ("jql", "expected_message"),
    [
        ("project = INT", "reserved JQL word"),
        ("project = NOPE", "does not exist for the field 'project'"),
        ("key > ONE-99", "An issue with key 'ONE-99' does not exist"),
        ('created > "2021-06-01T10:00:00Z"', "is invalid"),
        ("colour = red", "Field 'colour' does not exist"),
        ("project = ONE AND", "Expecting"),
        ('summary ~ "open', "not been completed"),
    ],
)
def test_invalid_jql_is_rejected(tracker, jql, expected_message):
    response = search_issues(tracker, jql)
    assert (response.status_code, expected_message in response.json()["errorMessages"][0]) == (400, True)


def test_page_size_is_limited_silently(tracker):
    tracker.settings.max_page_size = 2
    page = search_issues(tracker, maxResults=500, startAt=1).json()
    assert (page["maxResults"], page["total"], len(page["issues"])) == (2, 6, 2)


def test_offset_past_result_window_fails_or_returns_nothing(tracker):
    tracker.settings.result_window = 4
    assert search_issues(tracker, startAt=2, maxResults=2).status_code == 200
    assert search_issues(tracker, startAt=4, maxResults=2).status_code == 500
    tracker.settings.window_is_silent = True
    page = search_issues(tracker, startAt=4, maxResults=2).json()
    assert (page["issues"], page["total"]) == ([], 6)


def test_edit_shifts_offsets_in_updated_order(tracker):
    first = search_keys(tracker, "ORDER BY updated ASC", maxResults=3)
    tracker.edit("ONE-1", summary="Edited")
    assert "INT-2" not in first + search_keys(tracker, "ORDER BY updated ASC", startAt=3)


def test_moved_issue_keeps_id_and_old_key_resolves(tracker):
    tracker.move("INT-1", "ONE")
    issue = send_request(tracker, "/rest/api/2/issue/INT-1", expand="changelog").json()
    items = [
        (item["field"], item["fromString"], item["toString"])
        for item in issue["changelog"]["histories"][0]["items"]
    ]
    assert (issue["id"], issue["key"]) == ("2", "ONE-11")
    assert items == [("project", "Int", "One"), ("Key", "INT-1", "ONE-11")]


def test_hidden_and_deleted_issues_are_indistinguishable(tracker):
    tracker.hide_report(1)
    tracker.delete(3)
    hidden, deleted = (send_request(tracker, f"/rest/api/2/issue/{report_id}") for report_id in (1, 3))
    assert (hidden.status_code, hidden.json()) == (404, deleted.json())
    assert search_keys(tracker, "project = ONE") == "ONE-10"
    assert search_keys(tracker, "project = ONE", headers=BEARER) == "ONE-10 ONE-1"
    assert search_keys(tracker, "project = ONE", headers={"Authorization": "Bearer wrong"}) == "ONE-10"


def test_embedded_comments_are_opt_in_and_truncated(serve):
    tracker = serve([make_busy_report(1, 9)], "jira", embedded_comments=2)
    assert "comment" not in search_issues(tracker).json()["issues"][0]["fields"]
    embedded = search_issues(tracker, fields="comment").json()["issues"][0]["fields"]["comment"]
    assert ([comment["body"] for comment in embedded["comments"]], embedded["total"]) == (
        ["Comment 7", "Comment 8"],
        9,
    )
    assert len(send_request(tracker, "/rest/api/2/issue/1/comment").json()["comments"]) == 9
    assert send_request(tracker, "/rest/api/2/issue/1/changelog").status_code == 404


def test_private_comments_require_the_token(serve):
    tracker = serve([make_report(1, comments=(Comment("7", "dev01", add_hours(2), "Secret", True),))], "jira")
    assert send_request(tracker, "/rest/api/2/issue/1/comment").json()["total"] == 0
    assert (
        "visibility"
        in send_request(tracker, "/rest/api/2/issue/1/comment", headers=BEARER).json()["comments"][0]
    )


def test_link_has_one_id_at_both_ends_and_offsets_have_no_colon(serve):
    linked_reports = [
        make_report(source, links=(Link(DUPLICATE, source == 2, str(target), None),))
        for source, target in ((1, 2), (2, 1))
    ]
    tracker = serve(linked_reports, "jira")
    original, duplicate = (
        send_request(tracker, f"/rest/api/2/issue/{report_id}").json()["fields"] for report_id in (1, 2)
    )
    assert original["issuelinks"][0]["id"] == duplicate["issuelinks"][0]["id"]
    assert duplicate["issuelinks"][0]["outwardIssue"]["key"] == "ONE-1"
    assert original["created"] == "2021-06-01T06:00:00.000-0700"
