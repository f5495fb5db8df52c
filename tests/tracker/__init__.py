"""A mock bug tracker on the loopback interface. It serves any reports, with the quirks of the real trackers.

    with Tracker(generate_reports(500), "jira", max_page_size=50) as tracker:    # or the `serve` fixture
        harvest(tracker.url, ...)
        tracker.edit(tracker.ids[0], summary="Reworded")
        harvest(tracker.url, ...)
        assert tracker.find_differences(stored_reports) == []

From a shell: `python -m tests.tracker --dialect jira --generate 500`.

The dialects, and how each accepts `TOKEN`:

    jira            Data Center, under /jira     Authorization: Bearer
    jira-cloud      Cloud                        Basic, with `EMAIL`; with `token_scopes`, only under /ex/jira
    bugzilla        5.2, REST and pages          the api_key or Bugzilla_api_key parameter
    mozilla         Mozilla's fork               the X-BUGZILLA-API-KEY header, or the parameter
    redhat          Red Hat's fork               Authorization: Bearer
    bugzilla-pages  no REST, stock robots.txt    the cookie Bugzilla_logincookie; keys are ignored

Reports with `restricted=True` and comments with `private=True` are served only to a client with `TOKEN`.
Reports are normalized for the dialect: Bugzilla has whole seconds, upper-case statuses, one component, logins
with a domain and generated comments on duplicates; Cloud has account ids instead of logins. On Bugzilla, a
report has a private description if it has none and its first comment is private and as old as the report.

The keyword arguments are the fields of `Settings`, and can be changed at any time through `tracker.settings`.

The reports. Each method is thread-safe, may be called from a hook, and takes an id or a current or old key:

    tracker.ids, tracker.get(id)
    tracker.add(report)                    sets `updated_at` to the current time, unless touch=False
    tracker.edit(id, status="Closed")      records the changes; `at=` sets the time, as in the next two
    tracker.add_comment(id, "text", private=False)
    tracker.move(id, "OTHER")              on Jira this changes the key, and not the id
    tracker.hide_report(id), tracker.delete(id)
    tracker.get_current_time(), tracker.advance_clock(seconds)
                                           the clock of edits, index lag, page tokens and blocks
    tracker.get_expected_reports(authenticated=False, projects=None, pages=None)    what a client can read
    tracker.find_differences(reports, ...)         takes the same options; one message per difference

The requests:

    tracker.requests                       every `Request`, with its `status` and `fault`
    tracker.peak_connections, tracker.peak_requests, tracker.reset_log()
    tracker.hook = function                receives each `Request` first; may block, or return a `Response`
    tracker.inject_fault("disconnect", times=2, path="/search")     one of `FAULTS`, on the next matches
    Tracker(..., faults=Faults(seed=1, rate=0.2))                   seeded random faults
    tracker.ca_file                        with tls=True, the certificate of the private CA
"""

from tests.tracker.faults import FAULTS, Faults
from tests.tracker.http_server import Request, Response
from tests.tracker.server import DIALECTS, Tracker
from tests.tracker.settings import EMAIL, TOKEN, Settings

__all__ = ["DIALECTS", "EMAIL", "FAULTS", "TOKEN", "Faults", "Request", "Response", "Settings", "Tracker"]
