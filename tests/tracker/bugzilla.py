"""Bugzilla 5.2."""

from html import escape

import msgspec
from msgspec.structs import replace

from tests.tracker import bugzilla_json
from tests.tracker.bugzilla_pages import PageRenderer, convert_to_pages_view
from tests.tracker.bugzilla_search import (
    BY_ID,
    BugzillaError,
    check_criteria,
    get_integer_param,
    parse_order,
    parse_rest_terms,
    parse_time,
)
from tests.tracker.bugzilla_view import BugzillaDataModel, get_local_part, strip_email_domains
from tests.tracker.dialect import make_stable_id
from tests.tracker.http_server import Response
from tests.tracker.search import make_in_term
from tests.tracker.settings import EMAIL, TOKEN, Settings

MAX_REQUEST_LINE_LENGTH = 8190
LOGIN_REQUIRED = 401, 410, "You must log in before using this part of Bugzilla."
INVALID_API_KEY = 400, 306, "The API key you specified is invalid. Please check that you typed it correctly."
ID_ONLY_FIELDS = {"id", "last_change_time", "creation_time", "product"}


def parse_new_since(request):
    return parse_time(request.get_param("new_since")) if request.get_param("new_since") else None


class BugzillaDialect(BugzillaDataModel):
    version = "5.2+"
    defaults = Settings()
    routes = (
        ("GET", "/version", "handle_version"),
        ("GET", "/time", "handle_time"),
        ("GET", "/timezone", "handle_timezone"),
        ("GET", "/extensions", "handle_extensions"),
        ("GET", "/parameters", "handle_parameters"),
        ("GET", "/user(?:/([^/]+))?", "handle_users"),
        ("GET", "/product_(?:accessible|selectable|enterable)", "handle_product_ids"),
        ("GET", "/product(?:/([^/]+))?", "handle_products"),
        ("GET", "/bug", "handle_search"),
        ("GET", "/bug/([^/]+)", "handle_bugs"),
        ("GET", "/bug/([^/]+)/comment", "handle_comments"),
        ("GET", "/bug/([^/]+)/history", "handle_histories"),
        ("GET", "/bug/([^/]+)/attachment", "handle_attachments"),
    )

    def get_view(self, report, authenticated, pages=False):
        if pages:
            return convert_to_pages_view(
                self.filter_for_client(report, authenticated, duplicates=False), authenticated
            )
        view = self.filter_for_client(report, authenticated, duplicates=self.lists_duplicates)
        return (
            strip_email_domains(view, history=False)
            if self.settings.email_filter and not authenticated
            else view
        )

    def get_api_key(self, request):
        return request.get_param("Bugzilla_api_key") or request.get_param("api_key")

    def get_rest_resource(self, path):
        prefix = next(
            (rest_path for rest_path in self.settings.rest_paths if (path + "/").startswith(rest_path + "/")),
            None,
        )
        return prefix and path.removeprefix(prefix)

    def authenticate_request(self, request):
        if self.get_rest_resource(request.path.removeprefix(self.settings.path)) is None:
            return f"Bugzilla_logincookie={TOKEN}" in request.headers.get("Cookie", "")
        return self.get_api_key(request) == TOKEN

    def make_throttled_response(self, headers):
        return Response.from_status(429, headers=headers)

    def make_uri_too_long_response(self):
        return Response.from_status(
            414, "The requested URL's length exceeds the capacity limit for this server."
        )

    def handle_request(self, request, path):
        if len(f"{request.method} {request.target} HTTP/1.1") > MAX_REQUEST_LINE_LENGTH:
            return self.make_uri_too_long_response()
        resource = self.get_rest_resource(path)
        if resource is None:
            return PageRenderer(self, request).handle_request(path)
        try:
            response = self.dispatch_rest_request(request, resource)
        except BugzillaError as error:
            documentation = "https://bugzilla.readthedocs.org/en/5.0/api/"
            body = {
                "error": True,
                "code": error.code,
                "message": error.message,
                "documentation": documentation,
            }
            response = Response.from_json(body, error.status)
        if request.headers.get("Accept", "").startswith("text/html"):
            text = escape(msgspec.json.format(response.body, indent=3).decode())
            head = "<head><title>Bugzilla::REST::API</title></head>"
            return Response(
                response.status, f"<!DOCTYPE html>\n<html>{head}<body><pre>{text}</pre></body></html>"
            )
        return response

    def dispatch_rest_request(self, request, resource):
        # These endpoints respond before authentication, so they do not validate a key.
        if resource not in ("/version", "/timezone"):
            self.check_credentials(request)
        if response := self.route_request(self.routes, request, resource):
            return response
        raise BugzillaError(
            404, 32614, f"A REST API resource was not found for '{request.method} {resource}'."
        )

    def check_credentials(self, request):
        if self.get_api_key(request) and not request.authenticated:
            raise BugzillaError(*INVALID_API_KEY)
        is_exempt = request.authenticated or request.path.endswith("/parameters")
        if self.settings.barrier == "login" and not is_exempt:
            raise BugzillaError(*LOGIN_REQUIRED)

    def handle_version(self, request):
        return Response.from_json({"version": self.version})

    def handle_time(self, request):
        times = dict.fromkeys(
            ("db_time", "web_time", "web_time_utc"), bugzilla_json.format_utc(self.store.get_current_time())
        )
        return Response.from_json(times | {"tz_name": "UTC", "tz_short_name": "UTC", "tz_offset": "+0000"})

    def handle_timezone(self, request):
        return Response.from_json({"timezone": "+0000"})

    def handle_extensions(self, request):
        return Response.from_json({"extensions": {}})

    def handle_parameters(self, request):
        values = {
            "requirelogin": str(int(self.settings.barrier == "login")),
            "maintainer": "admin@example.org",
        }
        if request.authenticated:
            values |= {
                "search_allow_no_criteria": str(int(not self.settings.requires_criteria)),
                "cookiepath": "/",
            }
        return Response.from_json({"parameters": values})

    def format_login(self, request, login):
        return get_local_part(login) if self.settings.email_filter and not request.authenticated else login

    def format_person(self, request, login):
        name = self.format_login(request, login)
        return {
            "id": make_stable_id(login) % 10**8,
            "name": name,
            "email": name,
            "real_name": self.get_display_name(login),
        }

    def handle_users(self, request, name):
        name = name or request.get_param("names") or request.get_param("ids") or request.get_param("match")
        if not request.authenticated and (not name or "@" not in name or request.get_param("match")):
            raise BugzillaError(401, 505, "Logged-out users cannot use the ids or match arguments.")
        return Response.from_json(
            {"users": [self.format_person(request, name if name and "@" in name else EMAIL)]}
        )

    def handle_product_ids(self, request):
        return Response.from_json({"ids": list(self.store.projects.values())})

    def list_product_values(self, product, field):
        results = self.store.search([make_in_term("project", [product])], BY_ID, True)
        return sorted(
            {name for report in results.get_page(0, len(results)) for name in getattr(report, field)}
        )

    def handle_products(self, request, name):
        requested_products = {
            text.lower()
            for text in (name, *request.params.get("names", ()), *request.get_list_param("ids"))
            if text
        }
        if not requested_products and not request.get_param("type"):
            raise BugzillaError(
                400, 50, "The function Product.get requires one of the ids, names or type arguments."
            )
        select, products = bugzilla_json.FieldSelection(request), []
        for product, product_id in sorted(self.store.projects.items()):
            if request.get_param("type") or requested_products & {product.lower(), str(product_id)}:
                value_lists = [
                    self.list_product_values(product, field) if select({field: 1}) else ()
                    for field in ("components", "versions")
                ]
                products.append(
                    select(bugzilla_json.format_product_fields(product, product_id, *value_lists))
                )
        return Response.from_json({"products": products})

    def format_bug(self, request, report, select):
        if select.included == {"id"} and not select.extra:
            return {"id": int(report.id)}
        view = replace(report, links=self.list_links(report))
        fields = select(
            self.adapt_fields(
                view, bugzilla_json.format_bug_fields(view, lambda who: self.format_person(request, who))
            )
        )
        return fields | self.get_extra_fields(request, report, select)

    def adapt_fields(self, report, fields):
        return fields

    def get_extra_fields(self, request, report, select):
        return {"tags": []} if select.includes_extra_field("tags") else {}

    def get_page_window(self, request):
        """Return the offset and size of a search's page."""
        limit = get_integer_param(request, "limit")
        offset = get_integer_param(request, "offset")
        if offset is not None and limit is None:
            message = "The function Bug.search() requires a limit argument, and that argument was not set."
            raise BugzillaError(400, 50, message)
        return (offset or 0) if limit else 0, request.get_page_size(
            limit or None, self.settings.max_page_size
        )

    def find_reports(self, request):
        terms = parse_rest_terms(request, self.store)
        check_criteria(self.settings.requires_criteria and not terms)
        return self.store.search(terms, parse_order(request), request.authenticated)

    def handle_search(self, request, **extra_members):
        select = bugzilla_json.FieldSelection(request)
        window = self.get_page_window(request)
        rows = self.store.get_current_reports(
            self.find_reports(request).get_page(*window), request.authenticated
        )
        bugs = [self.format_bug(request, report, select) for report in rows]
        return Response.from_json(
            {"bugs": bugs, **extra_members}, row_count=0 if select.included <= ID_ONLY_FIELDS else len(bugs)
        )

    def get_bug_or_error(self, name, authenticated):
        if not name:
            raise BugzillaError(400, 100, "You must enter a valid bug number!", "Missing Bug ID")
        if not name.isdecimal():
            message = f"'{name}' is not a valid bug number nor an alias to a bug."
            raise BugzillaError(400, 100, message, "Invalid Bug ID")
        if name not in self.store.reports:
            raise BugzillaError(404, 101, f"Bug #{name} does not exist.", "Invalid Bug ID")
        if report := self.store.get_visible_report(name, authenticated):
            return report
        advice = "To see this bug, you must first log in to an account with the appropriate permissions."
        raise BugzillaError(
            401, 102, f"You are not authorized to access bug #{name}. {advice}", "Bug Access Denied"
        )

    def get_requested_reports(self, request, first_id):
        """One invalid or hidden id fails the whole request."""
        names = dict.fromkeys((first_id, *request.params.get("ids", ())))
        return [self.get_bug_or_error(name, request.authenticated) for name in names]

    def handle_bugs(self, request, first_id):
        select = bugzilla_json.FieldSelection(request)
        bugs = [
            self.format_bug(request, report, select)
            for report in self.get_requested_reports(request, first_id)
        ]
        return Response.from_json({"bugs": bugs, "faults": []}, row_count=len(bugs))

    def format_comments(self, request, report, since=None):
        return [
            bugzilla_json.format_comment_fields(
                report, count, comment, self.format_login(request, comment.author)
            )
            for count, comment in self.enumerate_comments(report, request.authenticated)
            if since is None or comment.created_at > since
        ]

    def handle_comments(self, request, first_id):
        since = parse_new_since(request)
        select = bugzilla_json.FieldSelection(request)
        bugs = {
            report.id: {"comments": list(map(select, self.format_comments(request, report, since)))}
            for report in self.get_requested_reports(request, first_id)
        }
        return Response.from_json({"bugs": bugs, "comments": {}}, row_count=len(bugs))

    def format_history(self, request, report, since=None):
        return bugzilla_json.format_history_entries(
            self.get_view(report, request.authenticated, pages=False), since
        )

    def handle_histories(self, request, first_id):
        since = parse_new_since(request)
        bugs = [
            {"id": int(report.id), "alias": [], "history": self.format_history(request, report, since)}
            for report in self.get_requested_reports(request, first_id)
        ]
        return Response.from_json({"bugs": bugs}, row_count=len(bugs))

    def handle_attachments(self, request, first_id):
        return Response.from_json(
            {
                "bugs": {report.id: [] for report in self.get_requested_reports(request, first_id)},
                "attachments": {},
            }
        )


class PagesOnlyDialect(BugzillaDialect):
    defaults = Settings(rest_paths=())

    def get_view(self, report, authenticated, pages=True):
        return super().get_view(report, authenticated, pages)
