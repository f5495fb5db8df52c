import msgspec
import pytest

from bugmill.errors import BugmillError
from tests.crawler.helpers import make_reports, query_rows, read_stored_reports
from tests.tracker import Response
from tests.tracker.samples import make_report


def test_embedded_history_with_truncated_total_is_refetched(serve, harvest, warehouse):
    tracker = serve(make_reports(20), "jira-cloud", embedded_changes=1)

    def truncate_total(request):
        if request.path.endswith("/issue/bulkfetch"):
            page = msgspec.json.decode(tracker.handle_request(request).body)
            for issue in page["issues"]:
                issue["changelog"]["total"] = len(issue["changelog"]["histories"])
            return Response.from_json(page)
        return None

    tracker.hook = truncate_total
    harvest(tracker)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_repeated_page_token_stops_the_harvest(serve, harvest):
    tracker = serve(make_reports(4), "jira-cloud")
    page = {"issues": [{"id": "1"}], "nextPageToken": "again"}
    tracker.hook = lambda request: request.path.endswith("/search/jql") and Response.from_json(page)
    with pytest.raises(BugmillError, match="repeats a page"):
        harvest(tracker)


def test_warnings_are_reported_and_archived_projects_included(serve, harvest, warehouse):
    tracker = serve(
        make_reports(10), "jira-cloud", warnings=("Results may be late",), archived_projects=("BETA",)
    )
    assert "Results may be late" in harvest(tracker).notes[0]
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_active_projects_are_searched_without_the_archive_parameter(serve, harvest):
    tracker = serve(make_reports(6), "jira-cloud", accepts_archived_parameter=False)
    tracker.projects["EMPTY"] = 20_000
    result = harvest(tracker)
    assert (result.complete, result.reports) == (True, 6)


@pytest.mark.slow
def test_project_archived_after_a_harvest_is_still_searched(serve, harvest, warehouse):
    tracker = serve([make_report(1, "ONE-1"), make_report(2, "TWO-1")], "jira-cloud")
    harvest(tracker, projects=["ONE", "TWO"])
    tracker.add(make_report(3, "ONE-2"))
    tracker.settings.archived_projects = ("ONE",)
    result = harvest(tracker, projects=["ONE", "TWO"])
    assert (result.complete, result.added, result.hidden) == (True, 1, ())
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
    assert not any(b"TWO" in request.body and b"Archived" in request.body for request in tracker.requests)


@pytest.mark.parametrize(("dialect", "expected"), [("jira-cloud", "Bug"), ("jira", "Fehler")])
@pytest.mark.slow
def test_cloud_is_asked_for_english_names(serve, harvest, warehouse, dialect, expected):
    harvest(serve([make_report(1, "ONE-1")], dialect, translations={"Bug": "Fehler"}))
    assert query_rows(warehouse, "SELECT type FROM reports") == [{"type": expected}]


def test_truncation_warning_makes_harvest_incomplete(serve, harvest):
    result = harvest(serve(make_reports(4), "jira-cloud", warnings=("The result set was truncated",)))
    assert not result.complete and "truncated" in result.unexplained[0]
