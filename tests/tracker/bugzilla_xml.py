"""show_bug.cgi?ctype=xml."""

import html
import re

from msgspec.structs import replace

from bugmill.records import DUPLICATE
from tests.tracker.bugzilla_json import SECURITY_GROUP
from tests.tracker.bugzilla_search import BugzillaError
from tests.tracker.bugzilla_view import BLOCKS, get_link_targets
from tests.tracker.http_server import Response
from tests.tracker.settings import EMAIL

# Bugzilla removes every character that XML forbids, except NUL.
XML_FORBIDDEN_CHARACTERS = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def escape_xml(text):
    return html.escape(XML_FORBIDDEN_CHARACTERS.sub("", text)).replace("&#x27;", "&apos;")


class XmlRenderer:
    def __init__(self, pages):
        self.dialect = pages.dialect
        self.store = pages.store
        self.request = pages.request
        self.authenticated = pages.authenticated
        self.format_local_time = pages.format_local_time
        self.format_login = pages.format_login

    def render_export(self):
        bugs = [self.render_bug(name) for name in self.request.get_list_param("id")]
        exporter = f' exporter="{EMAIL}"' if self.authenticated else ""
        body = f"""<?xml version="1.0" encoding="UTF-8" standalone="yes" ?>
<!DOCTYPE bugzilla SYSTEM "{self.store.url}/page.cgi?id=bugzilla.dtd">

<bugzilla version="{self.dialect.version}"
          urlbase="{self.store.url}/"
          maintainer="admin@example.org"{exporter}>
{"".join(bugs)}
</bugzilla>"""
        return Response(200, body, "application/xml; charset=UTF-8", row_count=len(bugs))

    def render_person(self, tag, login):
        name = escape_xml(self.dialect.get_display_name(login))
        return f'<{tag} name="{name}">{escape_xml(self.format_login(login))}</{tag}>'

    def render_bug(self, name):
        try:
            report = self.dialect.get_bug_or_error(name, self.authenticated)
        except BugzillaError as error:
            reason = "NotPermitted" if error.code == 102 else "InvalidBugId"
            return f'<bug error="{reason}">\n<bug_id>{escape_xml(name)}</bug_id>\n</bug>\n'
        parts = [(tag, f"<{tag}>{escape_xml(str(text))}</{tag}>") for tag, text in self.list_fields(report)]
        people = (("reporter", report.reporter), ("assigned_to", report.assignee))
        parts += [(tag, self.render_person(tag, login)) for tag, login in people]
        parts += [("group", f'<group id="15">{SECURITY_GROUP}</group>')] * report.restricted
        parts += [("long_desc", "<comment_sort_order>oldest_to_newest</comment_sort_order>")]
        parts += [
            ("long_desc", self.render_comment(*row))
            for row in self.dialect.enumerate_comments(report, self.authenticated)
        ]
        included = self.request.params.get("field")
        excluded = self.request.params.get("excludefield", ())
        elements = [text for tag, text in parts if tag not in excluded and (not included or tag in included)]
        return "<bug>\n" + "\n".join(elements) + "\n</bug>\n"

    def list_fields(self, report):
        linked = replace(report, links=self.dialect.list_links(report))
        yield from (("bug_id", report.id), ("creation_ts", self.format_local_time(report.created_at, " %z")))
        yield from (
            ("short_desc", report.summary),
            ("delta_ts", self.format_local_time(report.updated_at, " %z")),
        )
        yield from ((tag, 1) for tag in ("reporter_accessible", "cclist_accessible", "classification_id"))
        yield from (("classification", "Unclassified"), ("product", report.project))
        yield from (("component", report.components[0]), ("version", report.versions[0]))
        yield from (("rep_platform", "All"), ("op_sys", "All"))
        yield from (("bug_status", report.status), ("resolution", report.resolution))
        yield from (("dup_id", report_id) for report_id in get_link_targets(linked, DUPLICATE, True))
        yield from ((tag, "") for tag in ("bug_file_loc", "status_whiteboard", "keywords"))
        yield from (
            ("priority", report.priority),
            ("bug_severity", report.severity),
            ("target_milestone", "---"),
        )
        yield from (("dependson", report_id) for report_id in get_link_targets(linked, BLOCKS, False))
        yield from (("blocked", report_id) for report_id in get_link_targets(linked, BLOCKS, True))
        yield "everconfirmed", 1

    def render_comment(self, count, comment):
        return f"""<long_desc isprivate="{comment.private:d}" >
    <commentid>{comment.id}</commentid>
    <comment_count>{count}</comment_count>
    {self.render_person("who", comment.author)}
    <bug_when>{self.format_local_time(comment.created_at, " %z")}</bug_when>
    <thetext>{escape_xml(comment.body)}</thetext>
  </long_desc>"""
