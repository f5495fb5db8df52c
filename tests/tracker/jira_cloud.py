"""Jira Cloud."""

import base64
import hashlib
import json
import re
from functools import lru_cache
from itertools import groupby

from tests.tracker.dialect import make_stable_id
from tests.tracker.http_server import Response
from tests.tracker.jira import (
    DataCenterDialect,
    get_integer_argument,
    make_http_error,
    parse_arguments,
    parse_json_body,
)
from tests.tracker.search import make_in_term, negate_term, to_milliseconds
from tests.tracker.settings import CLOUD_ID, EMAIL, TOKEN, Settings

BASIC_AUTHORIZATION = "Basic " + base64.b64encode(f"{EMAIL}:{TOKEN}".encode()).decode()
GATEWAY_PATH = f"/ex/jira/{CLOUD_ID}"
PAGE_TOKEN_LIFETIME_DAYS = 7
MAX_ID_PAGE_SIZE = 5000


@lru_cache(65_536)
def make_account_id(login):
    if not login or re.fullmatch(r"[0-9a-f]{24}|unknown", login):
        return login
    return hashlib.sha256(login.encode()).hexdigest()[:24]


def make_offset_page(request, rows, default):
    arguments = parse_arguments(request)
    start = get_integer_argument(arguments, "startAt", 0)
    size = request.get_page_size(get_integer_argument(arguments, "maxResults", default), 100)
    page = {"startAt": start, "maxResults": size, "total": len(rows), "isLast": start + size >= len(rows)}
    return Response.from_json(page | {"values": rows[start : start + size]})


def get_bounded_list(arguments, name, max_count):
    values = arguments.get(name) or []
    if not isinstance(values, list) or len(values) > max_count:
        raise make_http_error(400, f"'{name}' must be a list of at most {max_count} values.")
    return values


class CloudDialect(DataCenterDialect):
    deployment, version = "Cloud", "1001.0.0-SNAPSHOT"
    defaults = Settings(max_page_size=100, embedded_comments=20, embedded_changes=40, robots=None)
    api_path_pattern = "/rest/api/(2|3|latest)"
    routes = (
        ("GET POST", "/search", "handle_removed"),
        ("GET POST", "/search/jql", "handle_search"),
        ("POST", "/search/approximate-count", "handle_count"),
        ("POST", "/issue/bulkfetch", "handle_bulk_issues"),
        ("POST", "/changelog/bulkfetch", "handle_bulk_changelog"),
        ("GET", "/issue/([^/]+)/changelog", "handle_changelog"),
        ("GET", "/project/search", "handle_project_page"),
        *DataCenterDialect.routes,
    )

    def normalize_login(self, login):
        return make_account_id(login)

    get_account_id = normalize_login

    def get_display_name(self, login):
        person = self.store.people.get(login)
        return (person.display_name or person.login.title()) if person else "Former user"

    def format_user(self, login, base):
        return {
            "self": f"{base}/user?accountId={login}",
            "accountId": login,
            "displayName": self.get_display_name(login),
            "active": True,
            "accountType": "atlassian",
        }

    def authenticate_request(self, request):
        is_accepted_here = self.settings.token_scopes is None or request.path.startswith(GATEWAY_PATH)
        return is_accepted_here and request.headers.get("Authorization") == BASIC_AUTHORIZATION

    def get_translations(self, request):
        language = request.headers["Accept-Language"]
        is_forced = request.headers["X-Force-Accept-Language"]
        return {} if (language, is_forced) == ("en", "true") else self.settings.translations

    def dispatch_request(self, request, path):
        """The gateway is served on the site's own port, under `GATEWAY_PATH`."""
        if path == "/_edge/tenant_info":
            return Response.from_json({"cloudId": CLOUD_ID})
        if path.startswith(GATEWAY_PATH):
            scopes = self.settings.token_scopes
            required_scope = "read:jira-user" if path.endswith("/myself") else "read:jira-work"
            if not request.authenticated:
                return Response.from_json({"code": 401, "message": "Unauthorized"}, 401)
            if scopes is not None and required_scope not in scopes:
                return Response.from_json({"code": 401, "message": "Unauthorized; scope does not match"}, 401)
        return super().dispatch_request(request, path.removeprefix(GATEWAY_PATH))

    def get_login_headers(self, request):
        failed = "Authorization" in request.headers and not request.authenticated
        return {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"} if failed else {}

    def make_throttled_response(self, headers):
        headers |= {"X-RateLimit-Reset": f"{self.store.get_current_time():%Y-%m-%dT%H:%MZ}"}
        headers |= {"RateLimit-Reason": "jira-burst-based"}
        return Response.from_json({"errorMessages": ["Rate limit exceeded."]}, 429, headers=headers)

    def handle_removed(self, request, writer):
        raise make_http_error(
            410, "The requested API has been removed. Please migrate to /rest/api/3/search/jql."
        )

    def handle_project_page(self, request, writer):
        return make_offset_page(
            request, [writer.format_project(key) for key in sorted(self.store.projects)], 50
        )

    def encode_page_token(self, query_key, position):
        parts = [make_stable_id(query_key), self.store.get_current_time().toordinal(), position]
        return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode()

    def decode_page_token(self, arguments, query_key):
        """Return the sort position in the request's page token, or None for a first page."""
        if not arguments.get("nextPageToken"):
            return None
        try:
            token_query_id, day, position = json.loads(base64.urlsafe_b64decode(arguments["nextPageToken"]))
        except (ValueError, TypeError):
            token_query_id = None
        if (
            token_query_id != make_stable_id(query_key)
            or self.store.get_current_time().toordinal() - day > PAGE_TOKEN_LIFETIME_DAYS
        ):
            raise make_http_error(400, "The provided next page token is invalid or expired.")
        return position

    def find_reports(self, request, arguments):
        # An unknown project or key is not an error on Cloud: it matches nothing.
        if "includeArchivedProjects" in arguments and not self.settings.accepts_archived_parameter:
            raise make_http_error(400, "Invalid request payload. Refer to the REST API documentation.")
        query = self.parse_jql(request, arguments, id_ranges=False)
        if not query.terms:
            raise make_http_error(
                400, "Unbounded JQL queries are not allowed here. Please add a search restriction."
            )
        if (
            self.settings.archived_projects
            and str(arguments.get("includeArchivedProjects")).lower() != "true"
        ):
            query.terms.append(negate_term(make_in_term("project", self.settings.archived_projects)))
        return self.store.search(query.terms, query.order, request.authenticated)

    def format_embedded_issues(self, writer, reports, fields, expand):
        limits = self.settings.embedded_comments, self.settings.embedded_changes
        return [writer.format_issue(report, fields, expand, *limits) for report in reports]

    def handle_search(self, request, writer):
        if request.method == "POST" and isinstance(parse_json_body(request).get("expand"), list):
            raise make_http_error(400, "Invalid request payload: `expand` must be a string.")
        arguments = parse_arguments(request)
        results, fields = self.find_reports(request, arguments), arguments["fields"]
        if position := self.decode_page_token(arguments, arguments["jql"]):
            results = results.skip_through(position)
        is_ids_only = set(fields) <= {"id", "key"} and not arguments["expand"]
        requested_size = get_integer_argument(arguments, "maxResults", 50)
        if requested_size < 1:
            raise make_http_error(
                400, f"The max results parameter has to be between 1 and {MAX_ID_PAGE_SIZE}."
            )
        rows = results.get_page(
            0,
            request.get_page_size(
                requested_size, MAX_ID_PAGE_SIZE if is_ids_only else self.settings.max_page_size
            ),
        )
        reports = self.store.get_current_reports(rows, request.authenticated)
        if is_ids_only and "key" not in fields:
            issues = [{"id": report.id} for report in reports]
        else:
            issues = self.format_embedded_issues(writer, reports, fields, arguments["expand"])
        page = {"issues": issues, "isLast": len(rows) == len(results)}
        if not page["isLast"]:
            page["nextPageToken"] = self.encode_page_token(arguments["jql"], results.sort_key(rows[-1]))
        if self.settings.warnings:
            page["warnings"] = [{"message": message} for message in self.settings.warnings]
        return Response.from_json(page, row_count=0 if is_ids_only else len(issues))

    def handle_count(self, request, writer):
        return Response.from_json({"count": len(self.find_reports(request, parse_json_body(request)))})

    def get_requested_reports(self, request, arguments, max_count):
        """Missing and hidden issues are silently omitted."""
        names = get_bounded_list(arguments, "issueIdsOrKeys", max_count)
        if not names:
            raise make_http_error(400, "'issueIdsOrKeys' must not be empty.")
        reports = (self.store.get_visible_report(str(name).upper(), request.authenticated) for name in names)
        return [
            report for _, report in sorted({int(report.id): report for report in reports if report}.items())
        ]

    def handle_bulk_issues(self, request, writer):
        arguments = parse_json_body(request)
        reports = self.get_requested_reports(request, arguments, 100)
        fields = get_bounded_list(arguments, "fields", 1000) or ["*navigable"]
        size = request.get_page_size(len(reports))
        issues = self.format_embedded_issues(
            writer, reports[:size], fields, get_bounded_list(arguments, "expand", 20)
        )
        errors = [{"id": report.id, "errorMessage": "Please try again."} for report in reports[size:]]
        return Response.from_json(
            {"expand": "schema,names", "issues": issues, "issueErrors": errors}, row_count=len(issues)
        )

    def handle_bulk_changelog(self, request, writer):
        if not request.authenticated:
            raise make_http_error(
                401, "You are not authenticated. Authentication required to perform this operation."
            )
        arguments = parse_json_body(request)
        field_ids, rows = get_bounded_list(arguments, "fieldIds", 10), []
        for report in self.get_requested_reports(request, arguments, 1000):
            for at, entry in self.list_timed_histories(writer, self.get_view(report, True)):
                items = [item for item in entry["items"] if not field_ids or item.get("fieldId") in field_ids]
                if items:
                    rows.append(([at, entry["id"]], report.id, entry | {"items": items}))
        query_key = str(arguments["issueIdsOrKeys"])
        position = self.decode_page_token(arguments, query_key) or []
        rows = sorted((row for row in rows if row[0] > position), key=lambda row: row[0])
        page = rows[
            : request.get_page_size(max(1, get_integer_argument(arguments, "maxResults", 1000)), 10_000)
        ]
        by_issue = groupby(sorted(page, key=lambda row: row[1]), lambda row: row[1])
        logs = [
            {"issueId": report_id, "changeHistories": [row[2] for row in group]}
            for report_id, group in by_issue
        ]
        pagination = (
            {"nextPageToken": self.encode_page_token(query_key, page[-1][0])} if len(page) < len(rows) else {}
        )
        return Response.from_json({"issueChangeLogs": logs, **pagination})

    def list_timed_histories(self, writer, report):
        formatters = {
            "seconds": lambda at: to_milliseconds(at) // 1000,
            "milliseconds": to_milliseconds,
            "iso": writer.format_time,
        }
        for entry in writer.format_histories(report, time=lambda at: at):
            at = entry["created"]
            yield (
                to_milliseconds(at),
                entry | {"created": formatters[self.settings.changelog_time_format](at)},
            )

    def handle_issue(self, request, writer, name):
        return super().handle_issue(request, writer, name, 100, 100)

    def handle_comments(self, request, writer, name):
        return super().handle_comments(request, writer, name, default=100, max_size=100)

    def handle_changelog(self, request, writer, name):
        report = self.get_view(self.get_issue_or_404(request, name), request.authenticated)
        return make_offset_page(request, writer.format_histories(report), 100)
