from tests.tracker.jira_cloud import BASIC_AUTHORIZATION
from tests.tracker.samples import add_hours, make_busy_report, make_report, send_request

AUTH_HEADERS = {"Authorization": BASIC_AUTHORIZATION}


def search_issues(tracker, jql="project = ONE ORDER BY key", version=3, **params):
    return send_request(tracker, f"/rest/api/{version}/search/jql", jql=jql, **params)


def search_ids(tracker, *args, **params):
    return [int(issue["id"]) for issue in search_issues(tracker, *args, **params).json()["issues"]]


def test_search_paginates_only_by_token(serve):
    tracker = serve(map(make_report, range(1, 6)), "jira-cloud")
    first = search_issues(tracker, maxResults=3, startAt=3).json()
    token = first.pop("nextPageToken")
    assert first == {"issues": [{"id": "1"}, {"id": "2"}, {"id": "3"}], "isLast": False}
    assert search_issues(tracker, nextPageToken=token).json() == {
        "issues": [{"id": "4"}, {"id": "5"}],
        "isLast": True,
    }
    assert search_issues(tracker, "project = ONE", nextPageToken=token).status_code == 400
    tracker.advance_clock(8 * 86_400)
    assert search_issues(tracker, nextPageToken=token).status_code == 400


def test_search_rejects_unbounded_jql_but_not_unknown_projects(serve):
    tracker = serve(map(make_report, range(1, 4)), "jira-cloud")
    assert send_request(tracker, "/rest/api/2/search", jql="project = ONE").status_code == 410
    assert search_issues(tracker, "ORDER BY key").status_code == 400
    assert search_ids(tracker, "project = NOPE") == search_ids(tracker, "id > 1") == []
    tracker.settings.archived_projects = ("ONE",)
    assert (search_ids(tracker), search_ids(tracker, includeArchivedProjects="true")) == ([], [1, 2, 3])


def test_invalid_credentials_are_served_anonymously(serve):
    tracker = serve([make_report(1), make_report(2, restricted=True)], "jira-cloud")
    invalid_headers = {"Authorization": "Basic d3Jvbmc6d3Jvbmc="}
    assert (search_ids(tracker, headers=invalid_headers), search_ids(tracker, headers=AUTH_HEADERS)) == (
        [1],
        [1, 2],
    )
    assert (
        search_issues(tracker, headers=invalid_headers).headers["X-Seraph-LoginReason"]
        == "AUTHENTICATED_FAILED"
    )
    assert send_request(tracker, "/rest/api/3/myself", headers=invalid_headers).status_code == 401


def test_search_truncates_oldest_comments_and_changes(serve):
    tracker = serve([make_busy_report(1, 130)], "jira-cloud")
    (issue,) = search_issues(tracker, version=2, fields="comment", expand="changelog").json()["issues"]
    comments, histories = issue["fields"]["comment"], issue["changelog"]["histories"]
    assert (len(comments["comments"]), comments["total"]) == (20, 130)
    assert (len(histories), histories[0]["items"][0]["toString"]) == (40, "Title 130")
    assert len(send_request(tracker, "/rest/api/2/issue/1/comment", maxResults=500).json()["comments"]) == 100
    assert len(send_request(tracker, "/rest/api/2/issue/1/changelog", startAt=100).json()["values"]) == 30


def test_api_version_3_returns_adf_and_account_ids(serve):
    tracker = serve([make_report(1, description="a\nb")], "jira-cloud")
    v2, v3 = (
        search_issues(tracker, version=version, fields="*all").json()["issues"][0]["fields"]
        for version in (2, 3)
    )
    assert v2["description"] == "a\nb"
    assert [node["type"] for node in v3["description"]["content"][0]["content"]] == [
        "text",
        "hardBreak",
        "text",
    ]
    assert "name" not in v3["reporter"]
    assert v3["reporter"]["accountId"] == tracker.get_expected_reports()[0].reporter


def test_bulk_fetch_omits_hidden_issues_and_lists_retriable_ones(serve):
    tracker = serve(
        [make_report(1), make_report(2, restricted=True), make_report(3), make_report(4)], "jira-cloud"
    )
    tracker.inject_fault("short-page")
    tracker.add(make_report(5))
    for report_id in range(6, 9):
        tracker.add(make_report(report_id))
    body = {"issueIdsOrKeys": ["ONE-8", 7, 6, 5, 4, 3, 2, 1, 99]}
    page = send_request(tracker, "/rest/api/3/issue/bulkfetch", json=body).json()
    assert [[row["id"] for row in page[part]] for part in ("issues", "issueErrors")] == [
        list("13456"),
        list("78"),
    ]
    too_many = {"issueIdsOrKeys": list(range(101))}
    assert send_request(tracker, "/rest/api/3/issue/bulkfetch", json=too_many).status_code == 400


def test_bulk_changelog_splits_an_issue_across_pages(serve):
    tracker = serve([make_busy_report(1, 3), make_busy_report(2, 2)], "jira-cloud")
    path = "/rest/api/3/changelog/bulkfetch"
    body = {"issueIdsOrKeys": ["1", "2"], "maxResults": 3}
    assert send_request(tracker, path, json=body).status_code == 401
    first = send_request(tracker, path, json=body, headers=AUTH_HEADERS).json()
    last = send_request(
        tracker, path, json=body | {"nextPageToken": first["nextPageToken"]}, headers=AUTH_HEADERS
    ).json()
    logs = first["issueChangeLogs"] + last["issueChangeLogs"]
    assert [(log["issueId"], len(log["changeHistories"])) for log in logs] == [
        ("1", 2),
        ("2", 1),
        ("1", 1),
        ("2", 1),
    ]
    assert logs[0]["changeHistories"][0]["created"] == add_hours(0).timestamp()
    assert "nextPageToken" not in last


def test_search_index_lags_behind_edits(serve):
    tracker = serve([make_report(1), make_report(2)], "jira-cloud", index_lag_seconds=60)
    tracker.edit(1, summary="Edited")
    tracker.add(make_report(3))
    assert (search_ids(tracker), search_ids(tracker, "updated >= -5m")) == ([1, 2], [])
    tracker.settings.lag_hides_reports = True
    tracker.edit(2, summary="Edited")
    assert search_ids(tracker) == [1]
    tracker.advance_clock(61)
    assert search_ids(tracker, "updated >= -5m ORDER BY key") == [1, 2, 3]
