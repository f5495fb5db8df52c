from operator import attrgetter

import pytest
from msgspec.structs import replace

from bugmill.errors import BugmillError
from tests.crawler.helpers import (
    list_request_paths,
    make_reports,
    query_rows,
    read_stored_reports,
    set_credentials,
)
from tests.tracker import Response


def normalize_to_pages(reports):
    """Return `reports` as the pages show them, where anonymous clients get logins without a domain."""

    def get_local_part(login):
        return login and login.partition("@")[0]

    def normalize_change(change):
        old, new = (
            map(get_local_part, (change.old, change.new))
            if change.field == "assignee"
            else (change.old, change.new)
        )
        return change.changed_at, get_local_part(change.author), change.field, old, new

    def is_in_both_formats(change):  # Pages name other fields by their labels, and omit the CC list.
        return change.field in (
            "summary",
            "status",
            "resolution",
            "assignee",
            "component",
            "priority",
            "project",
        )

    return [
        replace(
            report,
            reporter=get_local_part(report.reporter),
            assignee=get_local_part(report.assignee),
            comments=sorted(
                (comment.id, get_local_part(comment.author), comment.created_at, comment.body)
                for comment in report.comments
            ),
            changes=sorted(map(normalize_change, filter(is_in_both_formats, report.changes)), key=str),
            links=sorted(report.links, key=str),
        )
        for report in sorted(reports, key=attrgetter("id"))
    ]


def test_robots_txt_is_obeyed(serve, harvest, warehouse):
    tracker = serve(make_reports(4), "bugzilla-pages")
    with pytest.raises(BugmillError, match=r"robots\.txt.*permission.*--ignore-robots"):
        harvest(tracker, ignore_robots=False)
    tracker.settings.robots = "User-agent: bugmill\nDisallow: /show_activity.cgi\n"
    assert (
        not [path for path in list_request_paths(tracker) if path.endswith(".cgi")] and not warehouse.exists()
    )
    with pytest.raises(BugmillError, match=r"forbids reading show_activity\.cgi"):
        harvest(tracker, ignore_robots=False)
    assert "/show_activity.cgi" not in list_request_paths(tracker)


@pytest.mark.slow
def test_crawl_delay_is_obeyed(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla-pages", robots="User-agent: *\nCrawl-delay: 0.1\n")
    times = []
    tracker.hook = lambda request: request.path.endswith(".cgi") and times.append(tracker.get_current_time())
    harvest(tracker, ignore_robots=False)
    assert (times[-1] - times[0]).total_seconds() > 0.1 * (len(times) - 2) > 0.4


def test_api_key_is_rejected(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla-pages")
    set_credentials(tracker.url, "bugzilla-pages")
    with pytest.raises(BugmillError, match="ignore API keys"):
        harvest(tracker)


def test_nul_character_does_not_fail_an_xml_batch(serve, harvest, warehouse):
    tracker = serve(make_reports(5, description="Before\0after"), "bugzilla-pages")
    assert harvest(tracker).complete
    assert [row["description"][::6] for row in query_rows(warehouse, "FROM reports")] == ["B\ufffd"] * 5


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Shanghai", "Asia/Kolkata", "Europe/Istanbul"])
@pytest.mark.slow
def test_rest_and_pages_produce_the_same_records(serve, harvest, warehouse, tmp_path, zone):
    tracker = serve(make_reports(15), "bugzilla", zone=zone)
    harvest(tracker)
    assert harvest(tracker, pages=True, warehouse=tmp_path / "pages").dialect == "bugzilla-pages"
    assert normalize_to_pages(read_stored_reports(tmp_path / "pages")) == normalize_to_pages(
        read_stored_reports(warehouse)
    )


@pytest.mark.slow
def test_full_rest_harvest_replaces_reports_from_pages(serve, harvest, warehouse):
    tracker = serve(make_reports(6), "bugzilla")
    harvest(tracker, pages=True)
    assert harvest(tracker, full=True).dialect == "bugzilla"
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


def test_redirected_robots_txt_is_obeyed(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla-pages")
    tracker.hook = lambda request: {
        "/robots.txt": Response.from_status(301, headers={"Location": "/static/robots.txt"}),
        "/static/robots.txt": Response(200, "User-agent: *\nDisallow: /\n", "text/plain"),
    }.get(request.path)
    with pytest.raises(BugmillError, match="forbids reading"):
        harvest(tracker, ignore_robots=False)


def test_harvest_needs_only_the_three_bug_pages(serve, harvest, warehouse):
    allowed = "".join(f"Allow: /{page}.cgi\n" for page in ("buglist", "show_bug", "show_activity"))
    tracker = serve(make_reports(8), "bugzilla-pages", robots=f"User-agent: *\n{allowed}Disallow: /\n")
    error_output = Response(body='<html><div id="error_msg">You must enter a valid bug number!</div></html>')
    tracker.hook = lambda request: (
        request.path == "/show_bug.cgi" and not request.get_param("id") and error_output
    )
    assert harvest(tracker, projects=["alpha"], ignore_robots=False).projects == ("ALPHA",)
    assert tracker.find_differences(read_stored_reports(warehouse), projects=["ALPHA"]) == []
