"""Bugzilla's CGI pages. Error and login pages have status 200."""

import html
import re
from urllib.parse import quote

from msgspec.structs import replace

from tests.tracker.bugzilla_json import list_field_edits
from tests.tracker.bugzilla_search import (
    BugzillaError,
    check_criteria,
    get_integer_param,
    parse_order,
    parse_terms,
)
from tests.tracker.bugzilla_view import get_local_part, strip_email_domains
from tests.tracker.bugzilla_xml import XML_FORBIDDEN_CHARACTERS, XmlRenderer
from tests.tracker.dialect import group_changes
from tests.tracker.http_server import Response

LABELS = {
    **{
        "bug_id": "Bug ID",
        "assigned_to": "Assignee",
        "creator": "Reporter",
        "depends_on": "Depends on",
        "cc": "CC",
    },
    **{"bug_status": "Status", "short_desc": "Summary", "bug_severity": "Severity", "op_sys": "OS"},
    **{
        "changeddate": "Changed",
        "opendate": "Opened",
        "platform": "Hardware",
        "url": "URL",
        "qa_contact": "QA Contact",
    },
}
DEFAULT_COLUMNS = (
    "product",
    "component",
    "assigned_to",
    "bug_status",
    "resolution",
    "short_desc",
    "changeddate",
)
DEFAULT_ORDER = (("status", 1), ("priority", 1), ("assignee", 1))
HTML_LIMIT = 500
LOGIN_FORM = """<p>Bugzilla needs a legitimate login and password to continue.</p>
<form name="login" action="{action}" method="POST">
<input id="Bugzilla_login" name="Bugzilla_login" type="email">
<input type="password" id="Bugzilla_password" name="Bugzilla_password">
<input type="submit" name="GoAheadAndLogIn" value="Log in" id="log_in"></form>"""
# Every page for an anonymous client has these fields, so they do not indicate a login page.
MINI_LOGIN = """<form action="index.cgi" method="POST" class="mini_login" id="mini_login_top">
<input id="Bugzilla_login_top" name="Bugzilla_login" type="email">
<input id="Bugzilla_password_top" name="Bugzilla_password" type="password">
<input type="submit" name="GoAheadAndLogIn" value="Log in" id="log_in_top"></form>"""


def convert_to_pages_view(report, authenticated):
    def clean_text(text):
        return (
            XML_FORBIDDEN_CHARACTERS.sub("", text).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        )

    comments = tuple(replace(comment, body=clean_text(comment.body)) for comment in report.comments)
    report = replace(
        report,
        summary=clean_text(report.summary),
        description=clean_text(report.description),
        comments=comments,
    )
    return report if authenticated else strip_email_domains(report)


def escape_html(text):
    return html.escape(text, quote=False).replace('"', "&quot;").replace("@", "&#64;")


def get_label(name):
    return LABELS.get(name) or name.replace("_", " ").title()


def format_csv_cell(text):
    text = " " + text if text.startswith(tuple("+=@-")) else text
    return text if re.fullmatch(r"-?(\d+\.)?\d*", text) else '"' + text.replace('"', '""') + '"'


def render_bug_link(report_id, text):
    return f'<a class="bz_bug_link" href="show_bug.cgi?id={report_id}">{text}</a>'


class PageRenderer:
    """Renders the response to one request."""

    def __init__(self, dialect, request):
        self.dialect, self.store, self.request = dialect, dialect.store, request
        self.authenticated, self.zone = request.authenticated, dialect.store.zone
        self.format_login = str if request.authenticated else get_local_part

    def handle_request(self, path):
        handlers = {
            "": self.render_home,
            "/index.cgi": self.render_home,
            "/buglist.cgi": self.render_bug_list,
        }
        handlers |= {"/show_bug.cgi": self.render_bug, "/show_activity.cgi": self.render_activity}
        handlers |= {"/describecomponents.cgi": self.render_products}
        if path not in handlers:
            return None
        if (
            self.store.settings.barrier == "login"
            and not self.authenticated
            and handlers[path] != self.render_home
        ):
            return self.render_page("Log in to Bugzilla", LOGIN_FORM.format(action=self.store.url + path))
        try:
            return handlers[path]()
        except BugzillaError as error:
            advice = '<p id="post_err_msg">\n  Please press <b>Back</b> and try again.\n</p>'
            return self.render_page(
                error.title,
                f'<div id="error_msg" class="throw_error">{escape_html(error.message)}\n</div>{advice}',
            )

    def render_page(self, title, body):
        return Response(
            body=f"""<!DOCTYPE html>
<html lang="en"><head><title>{escape_html(title)}</title>
<meta http-equiv="Content-Type" content="text/html; charset=UTF-8">
<link rel="search" type="application/opensearchdescription+xml" title="Bugzilla" href="./search_plugin.cgi">
</head><body class="yui-skin-sam">
<div id="header"><div id="titles"><span id="title">Bugzilla &ndash; {escape_html(title)}</span></div>
{"" if self.authenticated else MINI_LOGIN}</div>
<div id="bugzilla-body">
{body}
</div>
<div id="footer"></div></body></html>"""
        )

    def format_local_time(self, timestamp, zone_format=""):
        return timestamp.astimezone(self.zone).strftime("%Y-%m-%d %H:%M:%S" + zone_format)

    def render_home(self):
        return self.render_page(
            "Bugzilla Main Page", '<div id="page-index"><h1 id="welcome">Welcome to Bugzilla</h1></div>'
        )

    def render_products(self):
        """A site with a single product skips the list."""
        names = sorted(self.store.projects)
        requested_products = self.request.get_param("product", "")
        selected_product = next((name for name in names if name.lower() == requested_products.lower()), None)
        if selected_product or (len(names) == 1 and not requested_products):
            return self.render_components(selected_product or names[0])
        if not names:
            raise BugzillaError(
                400, 32000, "Either no products have been defined or you have no access to any."
            )
        rows = "".join(
            f'<tr><th class="right nowrap">\n<a href="describecomponents.cgi?product={quote(name, safe="")}">'
            f"{escape_html(name)}</a>:\n</th><td>Bugs in {escape_html(name)}</td></tr>"
            for name in names
        )
        heading = "<h2>Select a product category to browse:</h2>"
        return self.render_page("Browse", f'{heading}<table id="choose_product">{rows}</table>')

    def render_components(self, product):
        rows = "".join(
            f'<tr id="{escape_html(name)}"><td rowspan="2" class="component_name">'
            '<a href="buglist.cgi?product='
            f'{quote(product, safe="")}&amp;component={quote(name, safe="")}&amp;resolution=---">'
            f"{escape_html(name)}</a>"
            '</td><td class="component_assignee">Nobody</td></tr>'
            '<tr><td class="component_description">A part of the product</td></tr>'
            for name in self.dialect.list_product_values(product, "components")
        )
        head = "<tr><th>Component</th><th>Default Assignee</th></tr>"
        body = f'<h1>{escape_html(product)}</h1><table id="component_table">{head}{rows}</table>'
        return self.render_page(f"\n  Components for {product}", body)

    def get_column_getters(self):
        return {
            "product": lambda report: report.project,
            "component": lambda report: report.components[0],
            "version": lambda report: report.versions[0],
            "assigned_to": lambda report: self.format_login(report.assignee),
            "assigned_to_realname": lambda report: self.dialect.get_display_name(report.assignee),
            "reporter": lambda report: self.format_login(report.reporter),
            "reporter_realname": lambda report: self.dialect.get_display_name(report.reporter),
            "bug_status": lambda report: report.status,
            "resolution": lambda report: report.resolution or "---",
            "priority": lambda report: report.priority,
            "bug_severity": lambda report: report.severity,
            "short_desc": lambda report: report.summary,
            "opendate": lambda report: self.format_local_time(report.created_at),
            "changeddate": lambda report: self.format_local_time(report.updated_at),
            "longdescs.count": lambda report: str(len(self.dialect.enumerate_comments(report, True))),
        }

    def render_bug_list(self):
        request, is_csv = self.request, self.request.get_param("ctype") == "csv"
        if self.authenticated and request.method == "GET" and "list_id" not in request.params:
            origin = self.store.url.removesuffix(self.store.settings.path)
            return Response.from_status(302, headers={"Location": f"{origin}{request.target}&list_id=1"})
        terms = parse_terms(request.params, self.store)
        check_criteria(not request.params or (self.store.settings.requires_criteria and not terms))
        results = self.store.search(terms, parse_order(request, DEFAULT_ORDER), self.authenticated)
        limit = get_integer_param(request, "limit") if is_csv or "limit" in request.params else HTML_LIMIT
        size = request.get_page_size(limit or None, self.store.settings.max_page_size)
        rows = self.store.get_current_reports(
            results.get_page(get_integer_param(request, "offset") or 0, size), self.authenticated
        )
        if not is_csv:
            cells = "".join(
                f'<tr id="b{report.id}"><td>{render_bug_link(report.id, report.id)}</td></tr>'
                for report in rows
            )
            return self.render_page("Bug List", f'<table class="bz_buglist">{cells}</table>')
        getters = self.get_column_getters()
        names = [name for name in request.get_list_param("columnlist") or DEFAULT_COLUMNS if name in getters]
        head = ["bug_id", *map(format_csv_cell, names)]
        if request.get_param("human"):
            head = [format_csv_cell(get_label(name)) for name in ("bug_id", *names)]
        lines = [
            head,
            *([report.id, *(format_csv_cell(getters[name](report)) for name in names)] for report in rows),
        ]
        return Response(200, "\n".join(map(",".join, lines)), "text/csv; charset=UTF-8")

    def render_bug(self):
        if self.request.get_param("ctype") != "xml":
            return self.render_bug_html()
        return XmlRenderer(self).render_export()

    def render_bug_html(self):
        """Return a stub, since nothing is harvested from this page."""
        report_id = self.request.get_param("id", "")
        report = self.dialect.get_bug_or_error(
            report_id if report_id in self.store.reports else "", self.authenticated
        )
        return self.render_page(f"{report.id} \N{EN DASH} {report.summary}", '<form id="changeform"></form>')

    def render_activity(self):
        stored = self.dialect.get_bug_or_error(self.request.get_param("id", ""), self.authenticated)
        report = self.dialect.get_view(stored, self.authenticated, pages=True)
        rows = ""
        for at, author, changes in group_changes(report.changes):
            lines = [self.render_activity_cells(*edit) for edit in list_field_edits(report, changes)]
            spans = (
                f'<td rowspan="{len(lines)}">{text}\n  </td>'
                for text in (escape_html(author), self.format_local_time(at, " %Z"))
            )
            rows += f"<tr>\n{''.join(spans)}{'</tr><tr>'.join(lines)}\n</tr>\n"
        back = f"<p>\n  Back to {render_bug_link(report.id, f'bug {report.id}')}\n</p>"
        head = "".join(f"<th>{name}</th>" for name in ("Who", "When", "What", "Removed", "Added"))
        table = f'<table id="bug_activity"><tr class="column_header">{head}</tr>\n{rows}</table>{back}'
        empty = "<p>\n  No changes have been made to this bug yet.\n</p>"
        return self.render_page(f"Changes made to bug {report.id}", back + (table if rows else empty))

    def render_activity_cells(self, name, *values):
        def render_cell(value):
            if name in ("blocks", "depends_on") and value:
                return render_bug_link(value, value)
            return escape_html(value).replace("\n", "<br>") or ("---" if name == "resolution" else "")

        return f"<td>\n  {escape_html(get_label(name))}\n</td>" + "".join(
            f"<td>{render_cell(value)}\n  </td>" for value in values
        )
