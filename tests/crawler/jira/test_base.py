from datetime import timedelta

import pytest

from tests.crawler.helpers import (
    make_reports,
    query_rows,
    read_stored_reports,
    respond_404_to,
    set_credentials,
)
from tests.tracker import Response


@pytest.mark.parametrize(
    ("dialect", "signed_in", "unit"),
    [
        ("jira", False, "iso"),
        ("jira-cloud", False, "iso"),
        *(("jira-cloud", True, unit) for unit in ("seconds", "milliseconds", "iso")),
    ],
)
@pytest.mark.slow
def test_truncated_comments_and_history_are_refetched(serve, harvest, warehouse, dialect, signed_in, unit):
    tracker = serve(
        make_reports(8, project="ALPHA", key=None), dialect, embedded_comments=20, changelog_time_format=unit
    )
    for report_id in tracker.ids[:2]:
        for step in range(120):
            at = tracker.get(report_id).updated_at + timedelta(minutes=1)
            tracker.add_comment(report_id, f"Comment {step}", at=at)
            tracker.edit(report_id, summary=f"Wording {step}", at=at)
    if signed_in:
        set_credentials(tracker.url, dialect)
    harvest(tracker)
    assert tracker.find_differences(read_stored_reports(warehouse), authenticated=signed_in) == []


@pytest.mark.slow
def test_removed_security_level_clears_restricted(serve, harvest, warehouse):
    tracker = serve(make_reports(1, restricted=True), "jira")
    set_credentials(tracker.url, "jira")
    harvest(tracker)
    tracker.edit("1", restricted=False)
    harvest(tracker)
    assert query_rows(warehouse, "SELECT restricted FROM reports") == [{"restricted": False}]


@pytest.mark.parametrize("dialect", ["jira", "jira-cloud"])
@pytest.mark.slow
def test_invalid_bytes_are_kept_and_unparsable_issue_fails_alone(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(6, description="MARK"), dialect)
    created_text = f"{tracker.get('4').created_at.astimezone(tracker.zone):%Y-%m-%dT%H:%M:%S}".encode()

    def corrupt_response(request):
        response = tracker.handle_request(request)
        response.body = response.body.replace(b"MARK", b"caf\xe9 \\ud83d \x01").replace(
            created_text, b"some day"
        )
        return response

    tracker.hook = corrupt_response
    assert [failure.report for failure in harvest(tracker).failed] == ["4"]
    assert [report.description[:4] for report in read_stored_reports(warehouse)] == ["caf\xe9"] * 5


@pytest.mark.parametrize("from_jira", [True, False])
@pytest.mark.slow
def test_only_rejection_by_jira_marks_an_issue_hidden(serve, harvest, warehouse, from_jira):
    tracker = serve(make_reports(6), "jira")
    harvest(tracker)
    tracker.hide_report("2")
    rejection = (
        Response.from_json({"errorMessages": ["Login Required"]}, 401)
        if from_jira
        else Response.from_status(404)
    )
    tracker.hook = lambda request: "/issue/" in request.path and rejection
    result = harvest(tracker)
    assert (result.vanished, result.complete) == (from_jira, from_jira)


@pytest.mark.parametrize("dialect", ["jira", "jira-cloud"])
@pytest.mark.slow
def test_named_project_needs_no_project_list(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(8), dialect)
    respond_404_to(tracker, "/project", "/project/search")
    assert harvest(tracker, projects=["alpha"]).projects == ("ALPHA",)
    assert tracker.find_differences(read_stored_reports(warehouse), projects=["ALPHA"]) == []
