"""The running tracker: a report store, a dialect, fault injection and the request log."""

import contextlib
import dataclasses
import ssl
from email.utils import format_datetime
from pathlib import Path

from msgspec.structs import replace

from bugmill.formats.sources import make_source_name
from tests.tracker.barriers import INTERSTITIAL_PAGE, get_barrier_response
from tests.tracker.bugzilla import BugzillaDialect, PagesOnlyDialect
from tests.tracker.bugzilla_forks import MozillaDialect, RedHatDialect
from tests.tracker.comparison import find_differences
from tests.tracker.faults import TIMEOUT_FAULT_ROWS, FaultInjector
from tests.tracker.http_server import HttpError, LoopbackServer, Response
from tests.tracker.jira import DataCenterDialect
from tests.tracker.jira_cloud import CloudDialect
from tests.tracker.report_store import ReportStore, synchronized

DIALECTS = {
    "jira": DataCenterDialect,
    "jira-cloud": CloudDialect,
    "bugzilla": BugzillaDialect,
    "mozilla": MozillaDialect,
    "redhat": RedHatDialect,
    "bugzilla-pages": PagesOnlyDialect,
}


class Tracker(ReportStore):
    """Listens from construction until `close`. See the package's docstring."""

    def __init__(self, reports=(), dialect="jira", **settings):
        dialect_class = DIALECTS[dialect]
        super().__init__(reports, dialect_class, dataclasses.replace(dialect_class.defaults, **settings))
        self.requests, self.hook, self.ca_file = [], None, None
        self.active_request_count = self.peak_requests = 0
        self.fault_injector, self.cleanup = FaultInjector(), contextlib.ExitStack()
        context = self.create_tls_context() if self.settings.tls else None
        self.server = LoopbackServer(self.settings.port, self.serve_request, context)
        self.cleanup.callback(self.server.stop)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop, and raise the first exception that a hook or a handler raised."""
        self.cleanup.close()
        errors, self.server.errors = self.server.errors, []
        if errors:
            raise errors[0]

    @property
    def url(self):
        scheme = "https" if self.ca_file else "http"
        return f"{scheme}://127.0.0.1:{self.server.server_address[1]}{self.settings.path}"

    @property
    def peak_connections(self):
        return self.server.peak_connections

    @synchronized
    def reset_log(self):
        self.requests.clear()
        self.peak_requests = self.server.peak_connections = 0

    @synchronized
    def inject_fault(self, kind, times=1, path=""):
        self.fault_injector.inject_fault(kind, times, path)

    @synchronized
    def get_expected_reports(self, *, authenticated=False, projects=None, pages=None):
        """Return them sorted by id, with None in the fields that the tracker omits. `pages` excludes REST."""
        views = [
            self.dialect.get_view(report, authenticated, **({} if pages is None else {"pages": pages}))
            for report in self.reports.values()
            if self.get_visible_report(report.id, authenticated)
            and (projects is None or report.project in projects)
        ]
        source = make_source_name(self.url)
        return [
            replace(view, source=source, people=())
            for view in sorted(views, key=lambda report: int(report.id))
        ]

    @synchronized
    def find_differences(self, reports, **options):
        return find_differences(self, self.get_expected_reports(**options), reports)

    def create_tls_context(self):
        import trustme

        authority = trustme.CA()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
        self.ca_file = Path(self.cleanup.enter_context(authority.cert_pem.tempfile()))
        return context

    def serve_request(self, request):
        request.authenticated = self.dialect.authenticate_request(request)
        with self.lock:
            self.requests.append(request)
            self.active_request_count += 1
            self.peak_requests = max(self.peak_requests, self.active_request_count)
        try:
            response = self.hook and self.hook(request)
            if not isinstance(response, Response):
                response = self.handle_with_faults(request)
            response.headers.setdefault("Date", format_datetime(self.get_current_time(), usegmt=True))
            request.status = response.status
            self.server.stopped.wait(self.settings.delay_seconds)
            return response
        finally:
            with self.lock:
                self.active_request_count -= 1

    def handle_with_faults(self, request):
        with self.lock:
            request.fault, random_value = self.fault_injector.choose_fault(request, self.settings.faults)
        match request.fault:
            case "throttled":
                return self.dialect.make_throttled_response(
                    {"Retry-After": self.settings.retry_after_seconds}
                )
            case "throttled-no-header":
                return self.dialect.make_throttled_response({})
            case "error":
                return Response.from_status((500, 502, 503, 504)[int(random_value * 4)])
            case "html":
                return Response(body=INTERSTITIAL_PAGE)
            case "short-page":
                request.max_rows = 1 + int(random_value * 7)
        response = self.handle_request(request)
        if request.fault == "disconnect":
            response.disconnect_fraction = random_value if random_value > 0.3 else 0.0
        max_row_count = TIMEOUT_FAULT_ROWS if request.fault == "timeout" else self.settings.timeout_above_rows
        if max_row_count is not None and response.row_count > max_row_count:
            request.fault = "timeout"
            self.server.stopped.wait(self.settings.stall_seconds)
            return Response.from_status(self.dialect.timeout_status)
        return response

    @synchronized
    def handle_request(self, request):
        if response := get_barrier_response(self.settings.barrier, request):
            return response
        if request.path == "/robots.txt" and self.settings.robots is not None:
            return Response(200, self.settings.robots, "text/plain")
        response = None
        if (request.path + "/").startswith(self.settings.path + "/"):
            try:
                response = self.dialect.handle_request(
                    request, request.path.removeprefix(self.settings.path).rstrip("/")
                )
            except HttpError as error:
                response = error.response
        return response or Response.from_status(404, "The requested URL was not found on this server.")
