"""Service Management's internal comments."""

import pytest

from bugmill.crawler.jira.base import JiraCollector
from bugmill.records import Comment
from bugmill.warehouse import Cursor, Warehouse
from tests.crawler.helpers import query_rows, set_credentials
from tests.tracker import Response
from tests.tracker.samples import START, make_report

EXPECTED_VISIBILITY = {"11": (False, True), "12": (True, True), "31": (False, True)}


@pytest.fixture
def serve_projects(serve):
    def start_tracker(dialect="jira", **settings):
        reports = [
            make_report(1, "HELP-1", comments=(create_comment("11"), create_comment("12", private=True))),
            make_report(2, "HELP-2"),
            make_report(3, "CORE-1", comments=(create_comment("31"),)),
        ]
        tracker = serve(reports, dialect, service_projects=("HELP",), **settings)
        set_credentials(tracker.url, dialect)
        return tracker

    return start_tracker


def create_comment(comment_id, private=False):
    return Comment(comment_id, "dev01", START, "Text", private)


def read_visibility(warehouse):
    return {
        row["id"]: (row["private"], row["visibility_known"]) for row in query_rows(warehouse, "FROM comments")
    }


def list_comment_requests(tracker):
    return [request.path for request in tracker.requests if request.path.endswith("/comment")]


@pytest.mark.parametrize(
    ("dialect", "embeds_project_type", "expected_request_count"),
    [("jira", True, 1), ("jira", False, 1), ("jira-cloud", True, 0)],
)
@pytest.mark.slow
def test_properties_are_requested_only_where_needed(
    serve_projects, harvest, warehouse, dialect, embeds_project_type, expected_request_count
):
    tracker = serve_projects(dialect, embeds_project_type=embeds_project_type)
    assert harvest(tracker).complete
    assert read_visibility(warehouse) == EXPECTED_VISIBILITY
    assert len(list_comment_requests(tracker)) == expected_request_count


@pytest.mark.slow
def test_project_type_is_remembered_for_a_refresh(serve_projects, harvest, warehouse):
    tracker = serve_projects(embeds_project_type=False)
    harvest(tracker, projects=["HELP"])
    comment = tracker.add_comment("2", "Text", private=True)
    harvest(tracker, projects=["HELP"])
    assert read_visibility(warehouse)[comment.id] == (True, True)


@pytest.mark.slow
def test_comments_are_private_if_the_server_ignores_the_expansion(serve_projects, harvest, warehouse):
    tracker = serve_projects()
    tracker.hook = lambda request: request.params.pop("expand", None)
    assert harvest(tracker).complete
    assert read_visibility(warehouse) == {"11": (True, False), "12": (True, False), "31": (False, True)}
    tracker.reset_log()
    harvest(tracker)
    assert list_comment_requests(tracker) == []


def test_issue_fails_if_its_comment_properties_are_unavailable(serve_projects, harvest, warehouse):
    tracker = serve_projects()
    tracker.hook = lambda request: request.path.endswith("/comment") and Response.from_status(500)
    assert [failure.report for failure in harvest(tracker).failed] == ["1"]
    assert read_visibility(warehouse) == {"31": (False, True)}


@pytest.mark.slow
def test_comments_stored_without_properties_are_refetched(serve_projects, harvest, warehouse, monkeypatch):
    async def keep_embedded_comments(collector, version):
        return version

    tracker = serve_projects()
    with monkeypatch.context() as patch:
        patch.setattr(JiraCollector, "_complete_comments", keep_embedded_comments)
        harvest(tracker)
    store, cursors = Warehouse(warehouse), []
    for (source, scope), state in store.read_cursors().items():
        old_state = {name: value for name, value in state.items() if name != "has_comment_properties"}
        cursors.append(Cursor(source, scope, old_state))
    with store.open_writer() as writer:
        writer.write([], cursors)
    assert read_visibility(warehouse)["11"] == (True, False)
    tracker.reset_log()
    assert harvest(tracker).updated == 1
    assert read_visibility(warehouse) == EXPECTED_VISIBILITY
    assert list_comment_requests(tracker) == ["/jira/rest/api/2/issue/1/comment"]
