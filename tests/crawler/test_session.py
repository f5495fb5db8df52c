import asyncio
import os

import pytest

from bugmill.common import progress
from bugmill.errors import BugmillError, UsageError
from tests.crawler.helpers import (
    make_reports,
    query_rows,
    read_stored_reports,
    set_credentials,
)
from tests.tracker import Response


@pytest.mark.slow
def test_reports_of_a_removed_project_are_marked_vanished(serve, harvest, warehouse):
    tracker = serve(make_reports(10), "jira")
    harvest(tracker)
    deleted_ids = [report.id for report in tracker.get_expected_reports(projects=["BETA"])]
    for report_id in deleted_ids:
        tracker.delete(report_id)
    del tracker.projects["BETA"]
    assert harvest(tracker).vanished == len(deleted_ids) > 0


@pytest.mark.slow
def test_full_harvest_finds_edit_with_unchanged_timestamp(serve, harvest, warehouse):
    tracker = serve(make_reports(4), "bugzilla")
    harvest(tracker)
    tracker.edit("1", description="Edited quietly", at=tracker.get("1").updated_at)
    harvest(tracker)
    assert tracker.find_differences(read_stored_reports(warehouse)) != []
    harvest(tracker, full=True)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_harvest_runs_inside_an_event_loop_and_reports_progress(serve, harvest):
    async def harvest_in_event_loop():
        return harvest(serve(make_reports(30), "jira", max_page_size=7))

    progress_values = []
    with progress.listen_to_progress(lambda step: progress_values.append((step.done, step.total))):
        assert asyncio.run(harvest_in_event_loop()).complete
    assert progress_values[-1] == (30, 30)


@pytest.mark.slow
def test_missing_token_does_not_mark_private_reports_vanished(serve, harvest, warehouse):
    reports = make_reports(4)
    reports[0].restricted = True
    tracker = serve(reports, "jira")
    set_credentials(tracker.url, "jira")
    harvest(tracker)
    del os.environ["BUGMILL_TOKEN"]
    with pytest.raises(UsageError, match="last harvested with a token"):
        harvest(tracker)
    assert query_rows(warehouse, "FROM reports WHERE vanished_at NOT NULL") == []
    assert harvest(tracker, full=True).vanished == 1


def test_later_login_requirement_marks_nothing_vanished(serve, harvest, warehouse):
    tracker = serve(make_reports(5), "bugzilla")
    harvest(tracker)
    tracker.settings.barrier = "login"
    with pytest.raises(BugmillError, match="denies access"):
        harvest(tracker)
    assert len(read_stored_reports(warehouse)) == 5


def test_rejected_project_does_not_stop_the_others(serve, harvest, warehouse):
    tracker = serve(make_reports(20), "jira")
    error = Response.from_json(
        {"errorMessages": ["The value 'ALPHA' does not exist for the field 'project'."]}, 400
    )
    tracker.hook = lambda request: b"ALPHA" in request.body and error
    result = harvest(tracker)
    assert not result.complete and result.unexplained[0].startswith("ALPHA was not finished")
    assert tracker.find_differences(read_stored_reports(warehouse), projects=["BETA"]) == []
