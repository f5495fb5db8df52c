import os
from datetime import timedelta
from operator import attrgetter

import pytest
from msgspec.structs import replace

import bugmill
from bugmill.errors import BugmillError
from tests.crawler.helpers import make_reports, read_stored_reports, respond_404_to, set_credentials
from tests.tracker import Response


def test_harvest_works_with_rest_cgi_and_required_criteria(serve, harvest, warehouse):
    tracker = serve(
        make_reports(8), "bugzilla", rest_paths=("/rest.cgi",), path="/bugs", requires_criteria=True
    )
    assert harvest(tracker).dialect == "bugzilla"
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_batch_of_long_ids_fits_the_url_limit(serve, harvest):
    reports = [
        replace(report, id=str(10_000_000 + int(report.id)), links=(), changes=())
        for report in make_reports(700)
    ]
    tracker = serve(reports, "bugzilla")
    result = harvest(tracker)
    assert result.reports == 700 and result.requests < 20
    assert 414 not in [request.status for request in tracker.requests]


def test_bug_hidden_during_a_batch_fails_no_other(serve, harvest, warehouse):
    tracker = serve(make_reports(12), "bugzilla")
    tracker.hook = lambda request: (
        request.path.endswith("/comment") and not tracker.get("5").restricted and tracker.hide_report("5")
    )
    result = harvest(tracker)
    assert (result.hidden, result.vanished, result.complete) == (("5",), 0, True)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_second_edit_within_one_second_is_fetched(serve, harvest, warehouse):
    tracker = serve(make_reports(4), "bugzilla")
    second = tracker.get_current_time() + timedelta(minutes=1)
    for summary in ("First", "Second"):
        tracker.edit("2", summary=summary, at=second)
        harvest(tracker)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_server_that_ignores_keyset_condition_is_an_error(serve, harvest):
    tracker = serve(make_reports(4), "bugzilla")
    tracker.hook = lambda request: (
        request.get_param("f1") and Response.from_json({"bugs": [{"id": 1}, {"id": 2}]})
    )
    with pytest.raises(BugmillError, match="in order of id"):
        harvest(tracker)


@pytest.mark.skipif(not os.environ.get("BUGMILL_TEST_BUGZILLA"), reason="set BUGMILL_TEST_BUGZILLA to a URL")
@pytest.mark.slow
@pytest.mark.integration
def test_real_bugzilla_matches_python_bugzilla(warehouse):
    """BUGMILL_TEST_PRODUCT and BUGMILL_TEST_SINCE keep it small."""
    import bugzilla

    url, product, since = (
        os.environ.get(f"BUGMILL_TEST_{name}") for name in ("BUGZILLA", "PRODUCT", "SINCE")
    )
    options = {"projects": product and [product], "since": since}
    result = bugmill.harvest(url, warehouse, **options)
    assert result.complete and result.reports
    reports = sorted(read_stored_reports(warehouse), key=attrgetter("updated_at"))[:20]
    client = bugzilla.Bugzilla(url.rstrip("/") + "/rest", force_rest=True, use_creds=False)
    for report in reports:
        bug = client.getbug(report.id)
        assert (report.summary, report.status, report.assignee) == (bug.summary, bug.status, bug.assigned_to)
        texts = [comment["text"] for comment in bug.getcomments() if comment["count"]]
        assert sorted(comment.body for comment in report.comments) == sorted(texts)
        history = client.bugs_history_raw([report.id])["bugs"][0]["history"]
        assert len({change.changed_at for change in report.changes}) == len(
            {entry["when"] for entry in history}
        )
    assert bugmill.harvest(url, warehouse, **options).complete


def test_unlisted_product_is_found_by_name(serve, harvest):
    tracker = serve(make_reports(8), "bugzilla")
    tracker.hook = lambda request: request.get_param("type") and Response.from_json({"products": []})
    assert (
        harvest(tracker, projects=["alpha"]).reports
        == len(tracker.get_expected_reports(projects=["ALPHA"]))
        > 0
    )


@pytest.mark.parametrize("dialect", ["bugzilla", "mozilla", "redhat"])
@pytest.mark.slow
def test_api_key_is_verified_without_an_identity_endpoint(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(3, restricted=True), dialect)
    respond_404_to(tracker, "/parameters", "/whoami")
    set_credentials(tracker.url, dialect, token="wrong")
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(tracker)
    set_credentials(tracker.url, dialect)
    assert harvest(tracker).reports == 3
    tracker.dialect.get_api_key = lambda request: None
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(tracker)
