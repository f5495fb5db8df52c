import pytest

import bugmill
from bugmill.errors import BugmillError
from tests.crawler.helpers import list_request_paths, make_reports
from tests.tracker import Response, Tracker


@pytest.mark.parametrize(
    ("dialect", "root", "page"),
    [
        ("jira", "/issues", "/browse/ALPHA-1"),
        ("jira", "/jira", "/secure/Dashboard.jspa"),
        ("jira-cloud", "", "/jira/software/c/projects/ALPHA/issues"),
        ("bugzilla", "/bugs", "/show_bug.cgi?id=1"),
        ("mozilla", "", "/home"),
        ("bugzilla-pages", "/bugs", "/describecomponents.cgi?product=ALPHA"),
    ],
)
@pytest.mark.slow
def test_dialect_is_detected_from_any_page_url(serve, harvest, dialect, root, page):
    tracker = serve(make_reports(2), dialect, path=root)
    result = harvest(tracker, page)
    assert (result.dialect, result.source) == (dialect, tracker.url.removeprefix("http://"))


@pytest.mark.parametrize("status", [200, 404])
def test_site_without_a_tracker_creates_no_warehouse(serve, harvest, warehouse, status):
    site = serve([], "jira")
    site.hook = lambda request: Response.from_status(status)
    with pytest.raises(BugmillError, match="No Jira or Bugzilla responds"):
        harvest(site, ignore_robots=False)
    assert not warehouse.exists()


def test_unreachable_server_creates_no_warehouse(harvest, warehouse):
    with Tracker([], "jira") as tracker:
        pass
    with pytest.raises(BugmillError, match="cannot be reached"):
        harvest(tracker)
    assert not warehouse.exists()


def test_home_page_redirect_is_followed(serve, warehouse):
    tracker = serve(make_reports(2), "jira")
    redirect = Response.from_status(302, headers={"Location": "/jira/secure/Dashboard.jspa"})
    tracker.hook = lambda request: request.path == "/" and redirect
    assert bugmill.harvest(tracker.url.removesuffix("/jira"), warehouse).reports == 2


def test_closed_api_is_not_bypassed_through_pages(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla")
    tracker.hook = lambda request: "/rest" in request.path and Response.from_status(401)
    with pytest.raises(BugmillError, match="denies access"):
        harvest(tracker)
    assert "/show_bug.cgi" not in list_request_paths(tracker)


@pytest.mark.parametrize("dialect", ["jira", "bugzilla", "bugzilla-pages"])
@pytest.mark.parametrize(
    ("barrier", "message"),
    [
        ("challenge", "challenge page"),
        ("login", "denies access|after a login"),
        ("sso", "login page"),
        ("maintenance", "pause of 60 minutes; run this again after"),
    ],
)
def test_access_barrier_is_reported(serve, harvest, warehouse, dialect, barrier, message):
    with pytest.raises(BugmillError, match=message):
        harvest(serve(make_reports(2), dialect, barrier=barrier))
    assert not warehouse.exists()
