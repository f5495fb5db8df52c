"""How Mozilla's and Red Hat's Bugzillas differ from upstream."""

import re
from collections import defaultdict, deque
from datetime import timedelta

from msgspec.structs import replace

from bugmill.records import DUPLICATE
from tests.tracker.bugzilla import BugzillaDialect
from tests.tracker.bugzilla_json import format_utc
from tests.tracker.bugzilla_search import BugzillaError, get_integer_param
from tests.tracker.bugzilla_view import DUPLICATE_PHRASE, get_link_targets
from tests.tracker.http_server import Response
from tests.tracker.settings import EMAIL, Settings

BLOCK_DURATION = timedelta(hours=1)
INVALID_KEYS_PER_MINUTE = 5
BUG_TYPES = {"defect": "defect", "bug": "defect", "task": "task", "sub-task": "task", "--": "--", None: "--"}


class MozillaDialect(BugzillaDialect):
    version, lists_duplicates = "20260820.1", True
    defaults = Settings(zone="UTC", anonymous_per_minute=75)
    routes = (("GET", "/whoami", "handle_whoami"), *BugzillaDialect.routes)

    def __init__(self, store):
        super().__init__(store)
        self.request_times, self.blocked_until = defaultdict(deque), None

    def normalize_report(self, report):
        return replace(
            super().normalize_report(report),
            type=BUG_TYPES.get(report.type and report.type.lower(), "enhancement"),
        )

    def get_view(self, report, authenticated, pages=False):
        view = super().get_view(report, authenticated, pages)
        return replace(view, type=None) if pages else view

    def get_api_key(self, request):
        return request.headers.get("X-BUGZILLA-API-KEY") or super().get_api_key(request)

    def make_uri_too_long_response(self):
        return Response(414, "Request-URI Too Long", "text/plain")

    def handle_request(self, request, path):
        agent = self.settings.blocked_agent
        if agent and agent in request.headers.get("User-Agent", ""):
            return Response.from_json({"error": "Your user agent has been blocked."}, 400)
        if self.blocked_until and self.store.get_current_time() < self.blocked_until:
            self.blocked_until = self.store.get_current_time() + BLOCK_DURATION
            return Response.from_status(429, "You have been blocked for making too many requests.")
        return super().handle_request(request, path)

    def count_against_rate_limit(self, kind, per_minute):
        now, request_times = self.store.get_current_time(), self.request_times[kind]
        request_times.append(now)
        while request_times[0] <= now - timedelta(minutes=1):
            request_times.popleft()
        if per_minute is not None and len(request_times) > per_minute:
            self.blocked_until = now + BLOCK_DURATION
            raise BugzillaError(400, 32000, "You have exceeded the rate limit.")

    def check_credentials(self, request):
        if not request.authenticated:
            if self.get_api_key(request):
                self.count_against_rate_limit("key", INVALID_KEYS_PER_MINUTE)
            elif match := re.search(r"/bug(?:/[^/]+)?(/comment|/attachment)?/?$", request.path):
                self.count_against_rate_limit(match[1], self.settings.anonymous_per_minute)
        super().check_credentials(request)

    def handle_whoami(self, request):
        if not request.authenticated:
            raise BugzillaError(401, 410, "You must log in before using this part of Bugzilla.")
        return Response.from_json(self.format_person(request, EMAIL))

    def handle_search(self, request):
        if (max_rows := self.settings.search_timeout_above_rows) is not None:
            match_count = len(self.find_reports(request))
            if min(match_count, get_integer_param(request, "limit") or match_count) > max_rows:
                raise BugzillaError(400, 1001, "The search took too long and was cancelled.")
        if request.get_param("count_only") in ("1", "true"):
            return Response.from_json({"bug_count": len(self.find_reports(request))})
        return super().handle_search(request)

    def get_requested_reports(self, request, first_id):
        if request.get_param("skip_private") != "1" or not request.path.endswith(("/comment", "/history")):
            return super().get_requested_reports(request, first_id)
        reports = [
            self.get_bug_or_error(name, True)
            for name in dict.fromkeys((first_id, *request.params.get("ids", ())))
        ]
        return [
            report for report in reports if self.store.get_visible_report(report.id, request.authenticated)
        ]

    def adapt_fields(self, report, fields):
        return fields | {
            "type": report.type,
            "alias": None,
            "duplicates": get_link_targets(report, DUPLICATE, False),
            "comment_count": len(self.enumerate_comments(self.store.get(report.id), True)),
            "cf_last_resolved": report.resolved_at and format_utc(report.resolved_at),
        }

    def format_comments(self, request, report, since=None):
        comments = super().format_comments(request, report, since)
        generated_suffix = rf"\s*\*\*\* .* {DUPLICATE_PHRASE} .* \*\*\*$"
        return [
            comment
            | {"author": comment["creator"], "raw_text": re.sub(generated_suffix, "", comment["text"])}
            for comment in comments
        ]

    def get_extra_fields(self, request, report, select):
        getters = {
            "description": lambda: report.description,
            "comments": lambda: self.format_comments(request, report),
            "history": lambda: self.format_history(request, report),
            "attachments": list,
        }
        return {name: get_value() for name, get_value in getters.items() if select.includes_extra_field(name)}


class RedHatDialect(BugzillaDialect):
    version, timeout_status = "5.0.4.rh100", 503
    defaults = Settings(zone="UTC", max_page_size=1000)
    default_page_size = 20

    def get_api_key(self, request):
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        return key if scheme == "Bearer" else None

    def check_credentials(self, request):
        if super().get_api_key(request):
            raise BugzillaError(
                400, 32000, "API keys must be sent in the Authorization header, and only there."
            )
        super().check_credentials(request)

    def get_page_window(self, request):
        limit = get_integer_param(request, "limit")
        limit = self.default_page_size if limit is None else limit or None
        max_size = (
            self.settings.max_page_size
            if request.authenticated
            else min(self.default_page_size, self.settings.max_page_size)
        )
        return get_integer_param(request, "offset") or 0, request.get_page_size(limit, max_size)

    def handle_search(self, request):
        results = self.find_reports(request)
        if request.get_param("ids_only", "0").lower() in ("1", "true"):
            size = request.get_page_size(get_integer_param(request, "limit") or len(results))
            ids = [
                {"id": int(report.id)}
                for report in results.get_page(get_integer_param(request, "offset") or 0, size)
            ]
            if request.authenticated:
                return Response.from_json({"bugs": ids, "total_matches": len(results)})
            return Response.from_json({"bugs": ids[: self.default_page_size], "total_matches": len(results)})
        offset, limit = self.get_page_window(request)
        return super().handle_search(request, total_matches=len(results), offset=offset, limit=str(limit))

    def adapt_fields(self, report, fields):
        return fields | {name: [fields[name]] for name in ("component", "version")}

    def get_extra_fields(self, request, report, select):
        getters = {
            "description": lambda: report.description,
            "comments": lambda: self.format_comments(request, report),
        }
        return {name: get_value() for name, get_value in getters.items() if name in select.extra}
