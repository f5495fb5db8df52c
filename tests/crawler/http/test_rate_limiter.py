import time

import pytest

from tests.crawler.helpers import make_reports


def record_arrival_times(tracker):
    times = []
    tracker.hook = lambda request: times.append(time.monotonic())
    return times


@pytest.mark.slow
def test_request_rate_is_limited(serve, harvest):
    tracker = serve(make_reports(20), "jira", max_page_size=5)
    times = record_arrival_times(tracker)
    harvest(tracker, rate=20)
    assert times[-1] - times[1] >= (len(times) - 4) / 20 > 0.2


@pytest.mark.slow
def test_retry_after_pauses_every_connection(serve, harvest):
    tracker = serve(make_reports(20), "jira", retry_after_seconds=1)
    tracker.inject_fault("throttled", path="/search")
    times = record_arrival_times(tracker)
    assert harvest(tracker).complete
    throttled = [request.status for request in tracker.requests].index(429)
    # The other project's first search may already have been in flight.
    assert times[throttled + 3] - times[throttled] >= 1
