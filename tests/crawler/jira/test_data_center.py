import pytest

from tests.crawler.helpers import make_reports, read_stored_reports


def list_search_requests(tracker):
    return [request for request in tracker.requests if "/search" in request.path]


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.slow
def test_tie_larger_than_the_result_window_is_listed(serve, harvest, warehouse, silent):
    reports = make_reports(70)
    for report in reports[5:65]:
        report.created_at = reports[5].created_at
    tracker = serve(reports, "jira", max_page_size=4, result_window=12, window_is_silent=silent)
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_deletion_during_listing_skips_no_issue(serve, harvest, warehouse):
    reports = make_reports(30, project="ALPHA", key=None, links=())
    for report in reports:
        report.created_at = reports[0].created_at
    tracker = serve(reports, "jira", max_page_size=5)
    tracker.hook = lambda request: len(list_search_requests(tracker)) == 4 and tracker.delete("2")
    assert harvest(tracker, connections=1).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_deletions_are_found_on_server_that_always_validates_jql(serve, harvest):
    tracker = serve(make_reports(230, project="ALPHA", key=None, links=()), "jira")
    harvest(tracker)
    for report_id in tracker.ids[5:]:
        tracker.delete(report_id)
    tracker.hook = lambda request: setattr(request, "body", request.body.replace(b"validateQuery", b"other"))
    result = harvest(tracker)
    assert (result.vanished, result.complete) == (225, True)
