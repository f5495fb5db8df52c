from datetime import UTC, datetime, timedelta

import pytest

from bugmill.crawler.bugzilla.query import build_search_params
from bugmill.crawler.collector import Scope
from bugmill.errors import UsageError
from tests.crawler.helpers import make_reports, read_stored_reports


@pytest.mark.parametrize("dialect", ["bugzilla", "bugzilla-pages"])
@pytest.mark.slow
def test_change_in_repeated_dst_hour_is_found(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(10), dialect)
    tracker.clock_skew = datetime(2021, 11, 7, 8, 45, tzinfo=UTC) - datetime.now(UTC)
    for report_id in tracker.ids:
        tracker.edit(report_id, priority="P1", at=tracker.get_current_time() - timedelta(seconds=5))
    harvest(tracker)
    tracker.advance_clock(45 * 60)
    tracker.edit("2", summary="Changed at an earlier local time", at=tracker.get_current_time())
    assert harvest(tracker).updated == 1
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_parameter_that_bugzilla_would_ignore_is_rejected(serve, harvest, warehouse):
    tracker = serve(make_reports(4), "bugzilla")
    for query, message in [
        ("componnet=Build", "did you mean component"),
        ("cf_nope=1", "cf_nope"),
        ("type=defect", "bug_type"),
        ("f1=component&v1=Build", "give f1 and o1"),
        ("last_change_time=2020-01-01", "use --since"),
    ]:
        with pytest.raises(UsageError, match=message):
            harvest(tracker, query=query)
    assert not warehouse.exists()


def test_search_url_keeps_its_or_conditions(serve, harvest, warehouse):
    tracker = serve(make_reports(30), "bugzilla", max_page_size=4)
    conditions = "f2=component&o2=equals&v2=Build&f7=component&o7=equals&v7=Editor"
    assert harvest(tracker, query=f"{tracker.url}/buglist.cgi?j_top=OR&{conditions}&order=priority").complete
    expected = {
        report.id for report in tracker.get_expected_reports() if report.components[0] in ("Build", "Editor")
    }
    assert {report.id for report in read_stored_reports(warehouse)} == expected != set()


def test_conditions_are_numbered_without_gaps():
    scope = Scope(query="f9=priority&o9=equals&v9=P1")
    params = dict(build_search_params("bugzilla-pages", scope, datetime(2020, 1, 1, tzinfo=UTC)))
    assert [name for name in params if name[0] == "f"] == ["f1", "f2", "f3"]


def test_rest_requests_use_documented_parameter_names(serve, harvest):
    tracker = serve(make_reports(30), "bugzilla")
    since = tracker.get("10").created_at
    query = f"status=RESOLVED&creation_time={since:%Y-%m-%dT%H:%M:%SZ}"
    expected = [
        report
        for report in tracker.get_expected_reports()
        if report.status == "RESOLVED" and report.created_at >= since
    ]
    assert harvest(tracker, since=since, query=query).reports == len(expected) > 0
    list_requests = [request for request in tracker.requests if request.get_param("f1")]
    assert all(
        request.get_param("status") and request.get_param("last_change_time") for request in list_requests
    )
