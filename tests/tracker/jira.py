"""Jira Data Center."""

import re

import msgspec
from msgspec.structs import replace

from bugmill.records import DUPLICATE, Link
from tests.tracker.dialect import Dialect, make_stable_id
from tests.tracker.http_server import HttpError, Response
from tests.tracker.jira_json import LINK_TYPES, JsonWriter, format_link_type
from tests.tracker.jql import JqlError, Query
from tests.tracker.settings import TOKEN, Settings

ISSUE_KEY_PATTERN = re.compile(r"([A-Z][A-Z0-9_]*)-(\d+)")
FIELD_NAMES = (
    *("summary", "description", "issuetype", "project", "status", "resolution", "priority", "components"),
    *("versions", "reporter", "creator", "assignee", "created", "updated", "resolutiondate", "issuelinks"),
    *("comment", "security", "labels"),
)


def make_http_error(status, *messages):
    return HttpError(Response.from_json({"errorMessages": messages, "errors": {}}, status))


def truncate_to_milliseconds(timestamp):
    microseconds = timestamp.microsecond % 1000 if timestamp else 0
    return timestamp.replace(microsecond=timestamp.microsecond - microseconds) if microseconds else timestamp


def parse_json_body(request):
    try:
        return msgspec.json.decode(request.body, type=dict)
    except msgspec.DecodeError:
        raise make_http_error(400, "Invalid request payload. Refer to the REST API documentation.") from None


def parse_arguments(request):
    """Return the arguments of a GET or POST request, with `fields` and `expand` as lists."""
    if request.method != "POST":
        arguments = {name: request.get_param(name) for name in request.params}
        return arguments | {name: request.get_list_param(name) for name in ("fields", "expand")}
    arguments = {name: value for name, value in parse_json_body(request).items() if value is not None}
    if isinstance(arguments.get("fields"), str):
        raise make_http_error(400, "Cannot deserialize `fields`: it must be a list.")
    expand = arguments.get("expand", [])
    return {"fields": []} | arguments | {"expand": expand.split(",") if isinstance(expand, str) else expand}


def get_integer_argument(arguments, name, default):
    try:
        return int(arguments.get(name, default))
    except ValueError:
        raise make_http_error(400, f"'{name}' must be a number.") from None


class DataCenterDialect(Dialect):
    deployment, version = "Server", "9.12.4"
    defaults = Settings(path="/jira", max_page_size=1000, robots=None)
    api_path_pattern = "/rest/api/(2|latest)"
    routes = (
        ("GET", "/serverInfo", "handle_server_info"),
        ("GET", "/myself", "handle_myself"),
        ("GET", "/field", "handle_fields"),
        ("GET", "/issueLinkType", "handle_link_types"),
        ("GET", "/project", "handle_projects"),
        ("GET", "/project/([^/]+)", "handle_project"),
        ("GET POST", "/search", "handle_search"),
        ("GET", "/issue/([^/]+)", "handle_issue"),
        ("GET", "/issue/([^/]+)/comment", "handle_comments"),
    )

    def __init__(self, store):
        super().__init__(store)
        self.max_issue_numbers = {}

    def normalize_login(self, login):
        return login

    def get_account_id(self, login):
        person = self.store.people.get(login)
        return (person and person.account_id) or login

    def format_user(self, login, base):
        return {
            "self": f"{base}/user?username={login}",
            "name": login,
            "key": self.get_account_id(login),
            "displayName": self.get_display_name(login),
            "active": True,
            "timeZone": self.settings.zone,
        }

    def normalize_report(self, report):
        match = ISSUE_KEY_PATTERN.fullmatch(report.key or "")
        project = re.sub(r"[^A-Z0-9_]|^[^A-Z]+", "", (report.project or "").upper())
        project = project or (match[1] if match else "MAIN")
        issue_number = int(match[2]) if match and match[1] == project else int(report.id)
        self.max_issue_numbers[project] = max(issue_number, self.max_issue_numbers.get(project, 0))
        return replace(
            report,
            key=f"{project}-{issue_number}",
            project=project,
            type=report.type or "Bug",
            status=report.status or "Open",
            priority=report.priority or "",
            severity=None,
            reporter=self.normalize_login(report.reporter or ""),
            assignee=self.normalize_login(report.assignee or ""),
            **{
                name: truncate_to_milliseconds(getattr(report, name))
                for name in ("created_at", "updated_at", "resolved_at")
            },
        )

    def get_fields_after_move(self, project):
        return {"project": project, "key": f"{project}-{self.max_issue_numbers.get(project, 0) + 1}"}

    def list_visible_links(self, report, authenticated):
        for link in report.links:
            report_id = self.store.resolve_id(link.target_id or link.target_key)
            type = link.type if link.type == DUPLICATE else link.type.lower()
            if report_id not in self.store.reports and report_id not in self.store.deleted_ids:
                yield Link(
                    type,
                    link.outward,
                    str(make_stable_id(report_id)),
                    link.target_key or f"OTHER-{make_stable_id(report_id)}",
                )
            elif target := self.store.get_visible_report(report_id, authenticated):
                yield Link(type, link.outward, report_id, target.key)

    def get_view(self, report, authenticated):
        comments = (
            replace(
                comment,
                author=self.normalize_login(comment.author),
                created_at=truncate_to_milliseconds(comment.created_at or report.created_at),
            )
            for comment in report.comments
            if authenticated or not comment.private
        )
        changes = (
            self.normalize_logins(change, changed_at=truncate_to_milliseconds(change.changed_at))
            for change in report.changes
        )
        links = tuple(self.list_visible_links(report, authenticated))
        return replace(report, comments=tuple(comments), changes=tuple(changes), links=links)

    def authenticate_request(self, request):
        return request.headers.get("Authorization") == f"Bearer {TOKEN}"

    def get_translations(self, request):
        return self.settings.translations

    def make_throttled_response(self, headers):
        bucket = {"Limit": 20, "Remaining": 0, "FillRate": 10, "Interval-Seconds": 1}
        headers |= {f"X-RateLimit-{name}": value for name, value in bucket.items()}
        return Response.from_json({"message": "Rate limit exceeded."}, 429, headers=headers)

    def handle_request(self, request, path):
        try:
            response = self.dispatch_request(request, path)
        except HttpError as error:
            response = error.response
        if response:
            response.headers |= self.get_login_headers(request)
        return response

    def get_login_headers(self, request):
        # Invalid credentials leave the client anonymous. Only Cloud is known to report that.
        if request.authenticated:
            return {"X-AUSERNAME": "harvester", "X-Seraph-LoginReason": "OK"}
        return {"X-AUSERNAME": "anonymous"}

    def dispatch_request(self, request, path):
        if not (match := re.fullmatch(self.api_path_pattern + "(/.*)", path)):
            if re.fullmatch(r"|/(browse|projects|secure|issues|jira/software)(/.*)?", path):
                head = f'<meta name="ajs-context-path" content="{self.settings.path}"><title>Jira</title>'
                return Response(
                    body=f'<!DOCTYPE html><html><head>{head}</head><body id="jira"></body></html>'
                )
            return None
        if self.settings.barrier == "login" and not request.authenticated and match[2] != "/serverInfo":
            raise make_http_error(401, "You do not have the permission to see this. Login Required")
        not_found_body = {"message": f"null for uri: {self.store.url}{path}", "status-code": 404}
        writer = JsonWriter(self, request, "3" if match[1] == "3" else "2")
        return self.route_request(self.routes, request, match[2], writer) or Response.from_json(
            not_found_body, 404
        )

    def handle_server_info(self, request, writer):
        return Response.from_json(
            {
                "baseUrl": self.store.url,
                "version": self.version,
                "versionNumbers": [int(part) for part in re.findall(r"\d+", self.version)],
                "deploymentType": self.deployment,
                "serverTitle": "Loopback Jira",
                **(
                    {"serverTime": writer.format_time(self.store.get_current_time())}
                    if request.authenticated
                    else {}
                ),
            }
        )

    def handle_myself(self, request, writer):
        if not request.authenticated:
            raise make_http_error(
                401, "You are not authenticated. Authentication required to perform this operation."
            )
        return Response.from_json(writer.format_user(self.normalize_login("harvester")))

    def handle_fields(self, request, writer):
        return Response.from_json(
            [
                {"id": name, "name": name.title(), "custom": False, "clauseNames": [name]}
                for name in FIELD_NAMES
            ]
        )

    def handle_link_types(self, request, writer):
        return Response.from_json({"issueLinkTypes": [format_link_type(type) for type in LINK_TYPES]})

    def find_project_key(self, name):
        return next(
            (
                key
                for key, project_id in self.store.projects.items()
                if name.upper() in (key, str(project_id))
            ),
            None,
        )

    def handle_projects(self, request, writer):
        return Response.from_json([writer.format_project(key) for key in sorted(self.store.projects)])

    def handle_project(self, request, writer, name):
        if not (key := self.find_project_key(name)):
            raise make_http_error(404, f"No project could be found with key '{name}'.")
        return Response.from_json(writer.format_project(key))

    def parse_jql(self, request, arguments, **options):
        try:
            return Query(arguments.get("jql", ""), self.store, request.authenticated, **options)
        except JqlError as error:
            raise make_http_error(400, str(error)) from None

    def handle_search(self, request, writer):
        arguments = parse_arguments(request)
        query = self.parse_jql(request, arguments)
        if query.validation_errors and str(arguments.get("validateQuery", True)).lower() not in (
            "false",
            "warn",
            "none",
        ):
            raise make_http_error(400, *query.validation_errors)
        results = self.store.search(query.terms, query.order, request.authenticated)
        start = max(0, get_integer_argument(arguments, "startAt", 0))
        requested_size = get_integer_argument(arguments, "maxResults", 50)
        size = request.get_page_size(
            requested_size if requested_size >= 0 else None, self.settings.max_page_size
        )
        rows, window = results.get_page(start, size), self.settings.result_window
        if window is not None and start + size > window:
            if not self.settings.window_is_silent:
                raise make_http_error(500, f"Result window is too large: it must be at most [{window}].")
            rows = rows[: max(0, window - start)]
        fields = arguments["fields"] or ["*navigable"]
        issues = [
            writer.format_issue(report, fields, arguments["expand"], self.settings.embedded_comments)
            for report in self.store.get_current_reports(rows, request.authenticated)
        ]
        page = {
            "expand": "schema,names",
            "startAt": start,
            "maxResults": size,
            "total": len(results),
            "issues": issues,
        }
        return Response.from_json(
            page, row_count=0 if set(fields) <= {"id", "key", "updated", "created"} else len(issues)
        )

    def get_issue_or_404(self, request, name):
        if report := self.store.get_visible_report(name.upper(), request.authenticated):
            return report
        raise make_http_error(404, "Issue does not exist or you do not have permission to see it.")

    def handle_issue(self, request, writer, name, *limits):
        fields = request.get_list_param("fields") or ["*all"]
        return Response.from_json(
            writer.format_issue(
                self.get_issue_or_404(request, name), fields, request.get_list_param("expand"), *limits
            )
        )

    def handle_comments(self, request, writer, name, default=1_048_576, max_size=None):
        report = self.get_view(self.get_issue_or_404(request, name), request.authenticated)
        arguments = parse_arguments(request)
        start = get_integer_argument(arguments, "startAt", 0)
        size = request.get_page_size(get_integer_argument(arguments, "maxResults", default), max_size)
        comments = report.comments[:: -1 if arguments.get("orderBy") == "-created" else 1]
        return Response.from_json(
            writer.format_comment_page(report, comments[start : start + size], start, size)
        )
