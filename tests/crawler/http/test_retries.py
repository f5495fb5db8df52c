import pytest

from bugmill.errors import BugmillError
from tests.crawler.helpers import make_reports, read_stored_reports
from tests.tracker import FAULTS, Response


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_harvest_recovers_from_each_fault(serve, harvest, warehouse, fault):
    tracker = serve(make_reports(60), "jira")
    tracker.inject_fault(fault, times=4, path="/search")
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.parametrize("status", [429, 500, 502])
@pytest.mark.slow
def test_persistent_failure_stops_the_harvest(serve, harvest, status):
    tracker = serve(make_reports(400), "bugzilla")
    tracker.hook = lambda request: (
        (request.get_param("id") or "/bug/" in request.path) and Response.from_status(status)
    )
    with pytest.raises(BugmillError, match=f"keeps failing .status {status}"):
        harvest(tracker)
    assert len(tracker.requests) < 400
