from datetime import UTC, datetime

import pytest

from bugmill.records import DUPLICATE, Change, Comment, Link
from tests.tracker import TOKEN
from tests.tracker.samples import add_hours, make_busy_report, make_report, send_request

HEADER, BEARER = {"X-BUGZILLA-API-KEY": TOKEN}, {"Authorization": f"Bearer {TOKEN}"}


def search_ids(tracker, **params):
    return [bug["id"] for bug in send_request(tracker, "/rest/bug", **params).json()["bugs"]]


def make_duplicate_pair():
    def make_linked_report(report_id, other):
        link = Link(DUPLICATE, report_id > other, str(other), None)
        return make_report(
            report_id, links=(link,), changes=(Change(add_hours(9), "dev01", "link", None, str(other)),)
        )

    return [make_linked_report(1, 2), make_linked_report(2, 1)]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"limit": 500}, [1, 2, 3]),
        ({"limit": 2, "offset": 4}, [5, 6]),
        ({"limit": 0, "offset": 4}, [1, 2, 3]),
        ({"order": "bug_id DESC"}, [6, 5, 4]),
        ({"order": "id DESC", "prodcut": "Nope"}, [1, 2, 3]),
        ({"f1": "bug_id", "o1": "greaterthan", "v1": 4}, [5, 6]),
        ({"last_change_time": "2021-06-01T17:00:00Z"}, [5, 6]),
        ({"f1": "delta_ts", "o1": "greaterthaneq", "v1": "2021-06-01T10:00:00Z"}, [5, 6]),
    ],
)
def test_search_applies_limit_order_and_filters(serve, params, expected):
    assert search_ids(serve(map(make_report, range(1, 7)), "bugzilla", max_page_size=3), **params) == expected


def test_gap_in_condition_numbers_drops_a_condition(serve):
    tracker = serve(map(make_report, range(1, 6)), "bugzilla")
    query = "f1=bug_id&o1=greaterthan&v1=1&fN=bug_id&oN=lessthan&vN=4&last_change_time=2020-01-01"
    found = [send_request(tracker, "/rest/bug?" + query.replace("N", slot)).json()["bugs"] for slot in "23"]
    assert [len(bugs) for bugs in found] == [2, 4]


def test_time_in_first_repeated_dst_hour_is_returned_as_second(serve):
    tracker = serve([make_report(1, created_at=datetime(2021, 11, 7, 8, 30, tzinfo=UTC))], "bugzilla")
    assert send_request(tracker, "/rest/bug/1").json()["bugs"][0]["creation_time"] == "2021-11-07T09:30:00Z"


def test_last_change_time_misses_change_in_repeated_dst_hour(serve):
    tracker = serve([make_report(1, updated_at=datetime(2021, 11, 7, 9, 30, tzinfo=UTC))], "bugzilla")
    assert search_ids(tracker, last_change_time="2021-11-07T08:45:00Z") == []
    assert search_ids(tracker, last_change_time="2021-11-07T08:15:00Z") == [1]


@pytest.mark.parametrize(
    ("dialect", "by_parameter", "by_header", "by_bearer"),
    [
        ("bugzilla", 200, 401, 401),
        ("mozilla", 200, 200, 401),
        ("redhat", 400, 401, 200),
        ("bugzilla-pages", *[404] * 3),
    ],
)
def test_each_dialect_accepts_only_its_own_api_key_locations(
    serve, dialect, by_parameter, by_header, by_bearer
):
    tracker = serve([make_report(1, restricted=True)], dialect)
    credential_options = ({"api_key": TOKEN}, {"headers": HEADER}, {"headers": BEARER})
    statuses = [
        send_request(tracker, "/rest.cgi/bug/1", **options).status_code for options in credential_options
    ]
    assert statuses == [by_parameter, by_header, by_bearer]


def test_private_comments_leave_gaps_in_comment_numbers(serve):
    comments = (
        Comment("7", "user07", add_hours(1), "Secret", True),
        Comment("8", "dev01", add_hours(2), "Open"),
    )
    tracker = serve([make_report(1, description="", comments=comments)], "bugzilla")
    visible_comments = send_request(tracker, "/rest/bug/1/comment").json()["bugs"]["1"]["comments"]
    assert [(comment["count"], comment["text"]) for comment in visible_comments] == [(1, "Open")]


def test_duplicates_appear_in_comments_and_on_mozilla_in_history(serve):
    upstream, mozilla = (serve(make_duplicate_pair(), dialect) for dialect in ("bugzilla", "mozilla"))
    texts = send_request(upstream, "/rest/bug/1/comment", ids=2).json()["bugs"]
    assert texts["1"]["comments"][1]["text"] == "*** Bug 2 has been marked as a duplicate of this bug. ***"
    assert texts["2"]["comments"][1]["text"].endswith("marked as a duplicate of bug 1 ***")
    assert send_request(upstream, "/rest/bug/2/history").json()["bugs"][0]["history"] == []
    bugs = send_request(mozilla, "/rest/bug", include_fields="history,duplicates,dupe_of").json()["bugs"]
    assert [bug["history"][0]["changes"][0]["field_name"] for bug in bugs] == ["duplicates", "dupe_of"]
    assert [(bug["duplicates"], bug["dupe_of"]) for bug in bugs] == [([2], None), ([], 1)]


def test_mozilla_supports_count_only_embedded_comments_and_skip_private(serve):
    tracker = serve([make_busy_report(1, 2), make_report(2, restricted=True)], "mozilla")
    assert send_request(tracker, "/rest/bug", count_only=1).json() == {"bug_count": 1}
    assert "comments" not in send_request(tracker, "/rest/bug").json()["bugs"][0]
    assert (
        len(
            send_request(tracker, "/rest/bug", include_fields="_default,comments").json()["bugs"][0][
                "comments"
            ]
        )
        == 3
    )
    assert send_request(tracker, "/rest/bug/1/comment", ids=2).status_code == 401
    assert list(send_request(tracker, "/rest/bug/1/comment", ids=2, skip_private=1).json()["bugs"]) == ["1"]


def test_every_request_restarts_mozilla_block(serve):
    tracker = serve([make_report(1)], "mozilla", anonymous_per_minute=2)
    assert [send_request(tracker, "/rest/bug/1").status_code for _ in range(4)] == [200, 200, 400, 429]
    statuses = []
    for seconds in (3000, 3000, 3601):
        tracker.advance_clock(seconds)
        response = send_request(tracker, "/rest/bug/1", headers=HEADER)
        statuses.append((response.status_code, response.headers.get("Retry-After")))
    assert statuses == [(429, None), (429, None), (200, None)]


def test_red_hat_limits_page_size(serve):
    tracker = serve(map(make_report, range(1, 51)), "redhat", max_page_size=30)
    sizes = [
        search_ids(tracker, limit=0),
        search_ids(tracker, headers=BEARER),
        search_ids(tracker, limit=0, headers=BEARER),
    ]
    assert [len(page) for page in sizes] == [20, 20, 30]
    assert len(search_ids(tracker, ids_only=1, limit=0, headers=BEARER)) == 50
    page = send_request(tracker, "/rest/bug", extra_fields="comments").json()
    bug = page["bugs"][0]
    assert (page["total_matches"], bug["component"], len(bug["comments"])) == (50, ["General"], 1)


def test_pages_use_local_time_and_short_logins_and_keep_nul(serve):
    tracker = serve([make_report(1, summary="=1+1", description="a\0\x01b")], "bugzilla-pages")
    tracker.edit(1, at=add_hours(3), assignee="dev02", status="Resolved")
    csv = send_request(
        tracker, "/buglist.cgi", ctype="csv", columnlist="short_desc,assigned_to,changeddate"
    ).text
    assert csv.splitlines()[1] == '1," =1+1","dev02","2021-06-01 08:00:00"'
    assert "<thetext>a\0b</thetext>" in send_request(tracker, "/show_bug.cgi", ctype="xml", id=1).text
    assert '<td rowspan="2">2021-06-01 08:00:00 PDT' in send_request(tracker, "/show_activity.cgi", id=1).text
    assert "Disallow: /" in send_request(tracker, "/robots.txt").text


def test_product_list_is_skipped_for_a_single_product(serve):
    tracker = serve([make_report(1)], "bugzilla-pages")
    assert "Components for ONE" in send_request(tracker, "/describecomponents.cgi").text
    tracker.add(make_report(2, project="Two & more"))
    assert (
        "describecomponents.cgi?product=Two%20%26%20more"
        in send_request(tracker, "/describecomponents.cgi").text
    )
