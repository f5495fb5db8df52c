from datetime import timedelta

import msgspec
import pytest

from tests.crawler.helpers import make_reports, read_stored_reports
from tests.tracker import Response


@pytest.mark.parametrize("dialect", ["jira", "jira-cloud"])
@pytest.mark.slow
def test_report_missing_from_lagging_index_has_not_vanished(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(10), dialect, index_lag_seconds=600, lag_hides_reports=True)
    harvest(tracker)
    tracker.edit("3", summary="Reworded")
    result = harvest(tracker)
    assert (result.hidden, result.complete) == ((), True)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_change_indexed_hours_late_is_found(serve, harvest, warehouse):
    tracker = serve(make_reports(30), "jira-cloud", index_lag_seconds=6 * 3600)
    harvest(tracker)
    tracker.edit("1", summary="Reworded")
    tracker.advance_clock(5 * 3600)
    tracker.settings.index_lag_seconds = 0
    for report_id in tracker.ids[1:]:
        tracker.edit(report_id, priority="Blocker")
    harvest(tracker)
    assert tracker.find_differences(read_stored_reports(warehouse)) != []
    tracker.advance_clock(2 * 3600)
    assert harvest(tracker).updated == 1
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_count_above_listed_ids_is_unexplained(serve, harvest):
    tracker = serve(make_reports(10), "jira")

    def inflate_count(request):
        if request.body and msgspec.json.decode(request.body)["maxResults"] == 0:
            return Response.from_json({"issues": [], "total": 50})
        return None

    tracker.hook = inflate_count
    result = harvest(tracker, projects=["ALPHA"])
    assert not result.complete
    assert "counts 50 reports in ALPHA" in result.unexplained[0]


@pytest.mark.slow
def test_periodic_full_scan_finds_changes_that_cancel_in_the_count(serve, harvest, warehouse):
    reports = make_reports(20, project="ALPHA", key=None, links=())
    reports[0].restricted = True
    tracker = serve(reports, "jira")
    harvest(tracker)
    tracker.edit("1", restricted=False, at=tracker.get("1").updated_at)
    tracker.delete("2")
    tracker.advance_clock(31 * 86_400)
    result = harvest(tracker)
    assert (result.added, result.vanished) == (1, 1)


@pytest.mark.slow
def test_late_change_is_found_when_clock_is_years_ahead_of_reports(serve, harvest):
    tracker = serve(make_reports(30, project="ALPHA", key=None), "jira")
    newest = max(report.updated_at for report in tracker.get_expected_reports()) + timedelta(days=1)
    for second, report_id in enumerate(tracker.ids[1:]):
        tracker.edit(report_id, priority="Blocker", at=newest + timedelta(seconds=second))
    harvest(tracker)
    tracker.edit("1", summary="Reworded", at=newest - timedelta(minutes=5))
    assert harvest(tracker).updated == 1


@pytest.mark.slow
def test_stale_estimated_count_hides_no_deletion(serve, harvest):
    tracker = serve(make_reports(10, project="ALPHA", key=None), "jira-cloud")
    tracker.hook = lambda request: request.path.endswith("-count") and Response.from_json({"count": 10})
    harvest(tracker)
    tracker.delete("2")
    result = harvest(tracker)
    assert (result.vanished, result.complete) == (1, True)


@pytest.mark.slow
def test_one_page_list_below_the_count_stays_unexplained(serve, harvest):
    tracker = serve(make_reports(4), "jira-cloud")
    tracker.hook = lambda request: request.path.endswith("-count") and Response.from_json({"count": 50})
    assert [harvest(tracker).complete for _ in range(2)] == [False, False]
