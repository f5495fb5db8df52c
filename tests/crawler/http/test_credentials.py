import logging
import os
import traceback

import pytest

from bugmill.crawler.http.credentials import read_credentials
from bugmill.errors import BugmillError, UsageError
from tests.crawler.helpers import (
    make_reports,
    query_rows,
    read_stored_reports,
    set_credentials,
)
from tests.tracker import DIALECTS, TOKEN, Response

DIALECTS_WITH_TOKENS = [dialect for dialect in DIALECTS if dialect != "bugzilla-pages"]


def contains_credentials(request):
    return TOKEN in f"{request.target} {request.headers}" or "Authorization" in request.headers


@pytest.mark.parametrize("dialect", DIALECTS_WITH_TOKENS)
@pytest.mark.slow
def test_token_adds_private_data_and_is_never_logged(serve, harvest, warehouse, caplog, dialect):
    reports = make_reports(8)
    reports[0].restricted = True
    tracker = serve(reports, dialect)
    tracker.add_comment("2", "For insiders", private=True, at=reports[1].updated_at)
    harvest(tracker)
    set_credentials(tracker.url, dialect)
    tracker.settings.barrier = "login"
    with caplog.at_level(logging.DEBUG):
        assert harvest(tracker).signed_in
    assert tracker.find_differences(read_stored_reports(warehouse), authenticated=True) == []
    assert query_rows(warehouse, "SELECT id FROM reports WHERE restricted") == [{"id": "1"}]
    assert query_rows(warehouse, "SELECT body FROM comments WHERE private") == [{"body": "For insiders"}]
    assert "HTTP Request" in caplog.text and TOKEN not in caplog.text
    assert TOKEN not in str(query_rows(warehouse, "FROM cursors"))


@pytest.mark.parametrize("dialect", DIALECTS_WITH_TOKENS)
def test_invalid_token_is_an_error(serve, harvest, warehouse, dialect):
    tracker = serve(make_reports(2), dialect)
    set_credentials(tracker.url, dialect, token="wrong")
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(tracker)
    assert not warehouse.exists()


@pytest.mark.parametrize(
    ("dialect", "honored_request_count"), [("bugzilla", 0), ("jira", 3), ("jira-cloud", 3)]
)
@pytest.mark.slow
def test_ignored_or_expired_token_stops_the_harvest(serve, harvest, dialect, honored_request_count):
    tracker = serve(make_reports(4), dialect)
    set_credentials(tracker.url, dialect)

    def drop_authentication(request):
        if len(tracker.requests) > honored_request_count:
            request.authenticated = False
            request.params.pop("Bugzilla_api_key", None)

    tracker.hook = drop_authentication
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(tracker)


@pytest.mark.parametrize("dialect", ["jira", "bugzilla"])
@pytest.mark.slow
def test_token_is_sent_to_no_other_host(serve, harvest, dialect):
    own_tracker = serve(make_reports(2), dialect)
    other_tracker = serve(make_reports(2), dialect)
    set_credentials(own_tracker.url, dialect)
    assert "was read anonymously" in harvest(other_tracker).notes[0]

    def redirect_request(request):
        return Response.from_status(
            302, headers={"Location": other_tracker.url.removesuffix("/jira") + request.target}
        )

    own_tracker.hook = redirect_request
    with pytest.raises(BugmillError, match="where BUGMILL_TOKEN is not sent"):
        harvest(own_tracker)
    own_tracker.hook = lambda request: (request.body or request.get_param("f1")) and redirect_request(request)
    with pytest.raises(BugmillError, match="redirects to") as error:
        harvest(own_tracker)
    assert not any(map(contains_credentials, other_tracker.requests))
    assert TOKEN not in str(error.value)


def test_token_echoed_by_server_is_redacted(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla")
    set_credentials(tracker.url, "bugzilla")
    tracker.hook = lambda request: (
        "/product" in request.path and Response.from_json({"message": request.target}, 400)
    )
    with pytest.raises(BugmillError, match=r"api_key=\[token\]") as error:
        harvest(tracker, projects=["ALPHA"])
    assert TOKEN not in "".join(traceback.format_exception(error.value))


def test_token_requires_its_host_and_https():
    os.environ["BUGMILL_TOKEN"] = TOKEN
    with pytest.raises(UsageError, match="BUGMILL_HOST"):
        read_credentials()
    os.environ["BUGMILL_HOST"] = "Jira.Example.org"
    credentials = read_credentials()
    assert credentials.can_send_to("https://jira.example.org:443/jira") and TOKEN not in repr(credentials)
    assert not credentials.can_send_to("https://example.org")
    with pytest.raises(UsageError, match=r"set it to jira\.example\.org:8443"):
        credentials.can_send_to("https://jira.example.org:8443")
    with pytest.raises(UsageError, match="unencrypted"):
        credentials.can_send_to("http://jira.example.org")
