"""The contract that every dialect's collector fulfills."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from bugmill.api.harvest import list_projects
from bugmill.errors import BugmillError, UsageError
from tests.crawler.helpers import make_reports, query_rows, read_stored_reports, set_credentials
from tests.tracker import DIALECTS, Response

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


def test_harvest_stores_every_report(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(10), dialect, max_page_size=4)
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_first_harvest_is_complete_and_refresh_fetches_only_changes(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(40), dialect, max_page_size=15, zone="Pacific/Auckland")
    first = harvest(tracker)
    assert (first.dialect, first.projects, first.reports, first.added) == (dialect, ("ALPHA", "BETA"), 40, 40)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []

    edited, commented, deleted, hidden = tracker.ids[:4]
    tracker.edit(edited, summary="Reworded")
    tracker.add_comment(commented, "Still happens")
    tracker.delete(deleted)
    tracker.hide_report(hidden)
    second = harvest(tracker)
    assert (second.added, second.updated, second.vanished, second.reports) == (0, 2, 2, 38)
    assert second.complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
    marked = query_rows(warehouse, "SELECT id FROM reports WHERE vanished_at IS NOT NULL")
    assert {row["id"] for row in marked} == {deleted, hidden}

    tracker.edit(hidden, restricted=False)
    assert harvest(tracker).reports == 39
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_refresh_without_changes_costs_at_most_five_requests(serve, harvest, dialect):
    tracker = serve(make_reports(50), dialect, max_page_size=10)
    if dialect != "bugzilla-pages":
        set_credentials(tracker.url, dialect)
    tracker.settings.robots = "User-agent: *\nDisallow: /attachment.cgi\n"
    harvest(tracker, projects=["ALPHA"])
    tracker.reset_log()
    refresh = harvest(tracker, projects=["ALPHA"], ignore_robots=False)
    assert refresh.complete
    assert len(tracker.requests) == refresh.requests <= 5


@pytest.mark.slow
def test_dates_and_query_select_exactly(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(60), dialect)
    all_reports = tracker.get_expected_reports()
    # Each bound is a second from a report, far inside the margin that Bugzilla's dates are given.
    second = timedelta(seconds=1)
    fixed = [report for report in all_reports if report.resolution.lower() == "fixed"]
    since = sorted(report.updated_at for report in fixed)[3] + second
    until = fixed[-3].created_at
    expected = {report.id for report in fixed if report.updated_at >= since and report.created_at < until}
    query = "resolution = Fixed ORDER BY updated DESC" if "jira" in dialect else "resolution=FIXED"
    result = harvest(tracker, since=since, until=until, query=query)
    assert {report.id for report in read_stored_reports(warehouse)} == expected
    assert result.complete and result.reports == len(expected) > 10

    reopened = min(expected)
    tracker.edit(reopened, resolution="")
    result = harvest(tracker, since=since, until=until, query=query)
    assert (result.reports, result.vanished, result.complete) == (len(expected) - 1, 0, True)
    assert query_rows(warehouse, f"SELECT resolution FROM reports WHERE id = '{reopened}'") == [
        {"resolution": None}
    ]


@pytest.mark.slow
def test_report_moved_out_of_scope_keeps_its_id(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(12), dialect)
    assert harvest(tracker, projects=["alpha"]).projects == ("ALPHA",)
    before = tracker.get_expected_reports(projects=["ALPHA"])[0]
    after = tracker.move(before.id, "BETA")
    result = harvest(tracker, projects=["ALPHA"])
    assert (result.updated, result.hidden, result.complete) == (1, (), True)
    query = f"SELECT r.key, project FROM report_keys k JOIN reports r USING (id) WHERE k.key = '{before.key}'"
    assert query_rows(warehouse, query) == [{"key": after.key, "project": "BETA"}]


@pytest.mark.slow
def test_failing_report_is_isolated_and_retried(serve, harvest, warehouse, dialect):
    tracker = serve(
        [
            replace(report, description="POISON") if report.id == "7" else report
            for report in make_reports(16)
        ],
        dialect,
    )

    def fail_on_marked_report(request):
        body = tracker.handle_request(request).body
        return (
            Response.from_status(500)
            if b"POISON" in (body.encode() if isinstance(body, str) else body)
            else None
        )

    tracker.hook = fail_on_marked_report
    result = harvest(tracker)
    assert [failure.report for failure in result.failed] == ["7"]
    assert not result.complete and not result.unexplained
    assert tracker.find_differences(read_stored_reports(warehouse)) == ["7: missing"]
    tracker.hook = None
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_page_size_shrinks_until_timeouts_stop(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(40), dialect, timeout_above_rows=6, anonymous_per_minute=None)
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
    assert any(request.fault == "timeout" for request in tracker.requests)


@pytest.mark.slow
def test_unknown_project_suggests_similar_ones_and_creates_no_warehouse(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(6), dialect)
    with pytest.raises(UsageError, match=r"no project 'ALPHO'.*did you mean ALPHA\?"):
        harvest(tracker, projects=["ALPHO"])
    assert not warehouse.exists()
    assert [project.key for project in list_projects(tracker.url, ignore_robots=True)] == ["ALPHA", "BETA"]


@pytest.mark.slow
def test_wider_scope_refreshes_reports_from_a_narrower_one(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(12), dialect)
    harvest(tracker, until="2017-01-01")
    tracker.edit("1", summary="Reworded")
    tracker.advance_clock(30 * 86_400)
    assert harvest(tracker).updated == 1
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_inaccessible_project_is_an_error_and_marks_nothing(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(8), dialect)
    count = harvest(tracker, projects=["BETA"]).reports
    for report in tracker.get_expected_reports(projects=["BETA"]):
        tracker.hide_report(report.id)
    del tracker.projects["BETA"]
    with pytest.raises(BugmillError, match="BETA"):
        harvest(tracker, projects=["BETA"])
    assert len(read_stored_reports(warehouse)) == count > 0
