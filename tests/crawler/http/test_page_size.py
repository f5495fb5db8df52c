import pytest

from tests.crawler.helpers import make_reports
from tests.tracker import Response


@pytest.mark.slow
def test_page_size_shrinks_after_a_client_timeout(serve, harvest):
    tracker = serve(make_reports(60), "bugzilla", timeout_above_rows=40, stall_seconds=30)
    assert harvest(tracker, timeout=1).reports == 60


@pytest.mark.slow
def test_batch_size_grows_back_after_timeouts(serve, harvest, monkeypatch):
    monkeypatch.setattr("bugmill.crawler.bugzilla.rest.RestCollector.max_batch_size", 8)
    tracker = serve(make_reports(400), "bugzilla")

    def list_batch_sizes():
        return [len(request.get_list_param("id")) for request in tracker.requests if request.get_param("id")]

    tracker.hook = lambda request: (
        request.get_param("id") and len(list_batch_sizes()) <= 2 and Response.from_status(504)
    )
    assert harvest(tracker, connections=1).complete
    assert list_batch_sizes()[:3] == [8, 4, 2] and 8 in list_batch_sizes()[3:]


def test_large_reports_reduce_the_batch_size(serve, harvest, monkeypatch):
    monkeypatch.setattr("bugmill.crawler.bugzilla.rest.RestCollector.max_batch_size", 16)
    monkeypatch.setattr("bugmill.crawler.http.page_size.TARGET_PAGE_BYTES", 45_000)
    large_reports = make_reports(40)
    for report in large_reports:
        report.description = "word " * 2000
    tracker = serve(large_reports, "bugzilla")
    assert harvest(tracker, connections=1).reports == 40
    sizes = [len(request.get_list_param("id")) for request in tracker.requests if request.get_param("id")]
    assert sizes[0] == 16 and max(sizes[1:]) == 8 and max(sizes[2:]) <= 4
