import pytest

from bugmill.errors import BugmillError
from tests.crawler.helpers import list_request_paths, make_reports, read_stored_reports


def test_mozilla_needs_no_comment_or_history_requests(serve, harvest):
    tracker = serve(make_reports(30), "mozilla")
    harvest(tracker)
    assert not [path for path in list_request_paths(tracker) if path.endswith(("/comment", "/history"))]


@pytest.mark.slow
def test_mozilla_block_stops_harvest_and_states_resume_time(serve, harvest, warehouse):
    tracker = serve(make_reports(40), "mozilla", max_page_size=10, anonymous_per_minute=6)
    with pytest.raises(BugmillError, match=r"blocked this address for an hour.*after 20\d\d-.* UTC"):
        harvest(tracker, connections=1)
    assert [request.status for request in tracker.requests].count(429) == 0
    tracker.advance_clock(3601)
    tracker.settings.anonymous_per_minute = 75
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_blocked_user_agent_is_reported(serve, harvest):
    with pytest.raises(BugmillError, match="user agent has been blocked"):
        harvest(serve(make_reports(1), "mozilla", blocked_agent="bugmill"))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.slow
def test_harvest_during_mozilla_block_sends_one_request(serve, harvest, full):
    tracker = serve(make_reports(10), "mozilla", anonymous_per_minute=1)
    for _ in range(2):
        tracker.reset_log()
        with pytest.raises(BugmillError, match="blocked this address"):
            harvest(tracker, full=full)
    assert len(tracker.requests) == 1


@pytest.mark.slow
def test_mozilla_search_timeout_is_retried_with_a_smaller_page(serve, harvest, warehouse):
    tracker = serve(make_reports(30), "mozilla", search_timeout_above_rows=8, anonymous_per_minute=None)
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
    assert any(request.status == 400 for request in tracker.requests)


def test_mozilla_search_timeout_at_every_page_size_is_an_error(serve, harvest):
    tracker = serve(make_reports(3), "mozilla", search_timeout_above_rows=0)
    with pytest.raises(BugmillError, match="the search timed out"):
        harvest(tracker)
