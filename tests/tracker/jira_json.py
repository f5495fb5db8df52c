"""Serialize reports as Jira's JSON."""

from functools import lru_cache

import msgspec

from bugmill.records import DUPLICATE
from tests.tracker.dialect import group_changes, make_stable_id

LINK_TYPES = {
    DUPLICATE: ("Duplicate", "duplicates", "is duplicated by"),
    "blocks": ("Blocks", "blocks", "is blocked by"),
    "cloners": ("Cloners", "clones", "is cloned by"),
    "relates": ("Relates", "relates to", "relates to"),
}
HISTORY_NAMES = {
    "type": ("issuetype", "issuetype"),
    "key": ("Key", None),
    "component": ("Component", "components"),
    "version": ("Version", "versions"),
    "link": ("Link", None),
}
PLAIN_FIELDS = (
    "summary",
    "status",
    "resolution",
    "priority",
    "assignee",
    "reporter",
    "description",
    "project",
)
EMPTY_FIELDS = {
    **dict.fromkeys(("labels", "fixVersions", "subtasks"), ()),
    **dict.fromkeys(("environment", "duedate", "timespent", "timeestimate", "lastViewed"), None),
}


def format_link_type(type):
    name, outward, inward = LINK_TYPES.get(type, (type.title(), f"is {type} of", f"has as {type}"))
    return {
        "id": str(make_stable_id(type) % 90_000 + 10_000),
        "name": name,
        "inward": inward,
        "outward": outward,
    }


def convert_to_adf(text):
    """Return `text` in Atlassian Document Format."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        nodes = []
        for line in paragraph.split("\n"):
            nodes += [{"type": "hardBreak"}, *([{"type": "text", "text": line}] if line else [])]
        paragraphs.append({"type": "paragraph", "content": nodes[1:]})
    return {"type": "doc", "version": 1, "content": paragraphs}


def take_newest(rows, count):
    return rows if count is None else rows[max(0, len(rows) - count) :]


class JsonWriter:
    """Serializes one response, from the reports that the dialect's `get_view` returns."""

    def __init__(self, dialect, request, version="2"):
        self.dialect = dialect
        self.store = dialect.store
        self.zone = dialect.store.zone
        self.base = f"{self.store.url}/rest/api/{version}"
        self.authenticated = request.authenticated
        self.translations = dialect.get_translations(request)
        self.expands_properties = request.path.endswith(
            "/comment"
        ) and "properties" in request.get_list_param("expand")
        self.format_text = convert_to_adf if version == "3" else str
        self.format_user, self.format_named_value = (
            lru_cache(None)(self.format_user),
            lru_cache(None)(self.format_named_value),
        )

    def format_time(self, timestamp):
        text = timestamp and timestamp.astimezone(self.zone).isoformat(timespec="milliseconds")
        return text and text[:-3] + text[-2:]

    def format_user(self, login):
        return msgspec.Raw(msgspec.json.encode(self.dialect.format_user(login, self.base))) if login else None

    def format_named_value(self, kind, name):
        if not name:
            return None
        value_id = str(make_stable_id(name) % 90_000 + 10_000)
        return {
            "self": f"{self.base}/{kind}/{value_id}",
            "id": value_id,
            "name": self.translations.get(name, name),
        }

    def format_project(self, key, *, embedded=False):
        project_id, settings = str(self.store.projects[key]), self.store.settings
        project = {
            "self": f"{self.base}/project/{project_id}",
            "id": project_id,
            "key": key,
            "name": key.title(),
        }
        if settings.embeds_project_type or not embedded:
            project["projectTypeKey"] = "service_desk" if key in settings.service_projects else "software"
        return project if embedded else project | {"archived": key in settings.archived_projects}

    def format_visibility(self, report, comment):
        """Return the members of a comment that state who may read it."""
        is_service_project = report.project in self.store.settings.service_projects
        members = {}
        if comment.private and not is_service_project:
            members["visibility"] = {"type": "role", "value": "Developers"}
        if self.dialect.deployment == "Cloud":
            members["jsdPublic"] = not (is_service_project and comment.private)
        if self.expands_properties:
            visibility_property = {"key": "sd.public.comment", "value": {"internal": comment.private}}
            members["properties"] = [visibility_property] if is_service_project else []
        return members

    def format_comment(self, report, comment):
        author = self.format_user(comment.author)
        time = self.format_time(comment.created_at)
        return {
            "self": f"{self.base}/issue/{report.id}/comment/{comment.id}",
            "id": comment.id,
            **({"author": author, "updateAuthor": author} if author else {}),
            "body": self.format_text(comment.body),
            "created": time,
            "updated": time,
            **self.format_visibility(report, comment),
        }

    def format_comment_page(self, report, included, start=0, size=None):
        return {
            "comments": [self.format_comment(report, comment) for comment in included],
            "maxResults": len(included) if size is None else size,
            "total": len(report.comments),
            "startAt": start,
        }

    def format_link(self, report, link):
        ends = sorted((report.id, link.target_id))
        link_id = str(make_stable_id(f"{link.type} {ends} {link.outward == (ends[0] == report.id)}"))
        linked_issue = {
            "id": link.target_id,
            "key": link.target_key,
            "self": f"{self.base}/issue/{link.target_id}",
        }
        if target := self.store.reports.get(link.target_id):
            linked_issue["fields"] = {
                "summary": target.summary,
                "status": self.format_named_value("status", target.status),
            }
        end = "outwardIssue" if link.outward else "inwardIssue"
        return {
            "id": link_id,
            "self": f"{self.base}/issueLink/{link_id}",
            "type": format_link_type(link.type),
            end: linked_issue,
        }

    def format_change_value(self, report, field, value):
        """Return the raw and the displayed form of `value`."""
        if value is None:
            return None, None
        if field in ("assignee", "reporter"):
            return self.dialect.get_account_id(value), self.dialect.get_display_name(value)
        if field == "project":
            return str(self.store.projects.get(value, make_stable_id(value))), value.title()
        if field == "link":
            link = self.dialect.find_changed_link(report, value)
            description = format_link_type(link.type)["outward" if link.outward else "inward"]
            return value, f"This issue {description} {value}"
        if field in ("type", "status", "resolution", "priority", "component", "version"):
            return self.format_named_value(field, value)["id"], value
        return None, value

    def format_change_item(self, report, change):
        name, field_id = HISTORY_NAMES.get(change.field, (change.field, None))
        field_id = change.field if change.field in PLAIN_FIELDS else field_id
        item = {"field": name, "fieldtype": "jira"}
        if field_id and self.dialect.deployment == "Cloud":
            item["fieldId"] = field_id
        item["from"], item["fromString"] = self.format_change_value(report, change.field, change.old)
        item["to"], item["toString"] = self.format_change_value(report, change.field, change.new)
        return item

    def format_histories(self, report, time=None):
        return [
            {
                "id": f"{report.id}{index:04}",
                **({"author": self.format_user(author)} if author else {}),
                "created": (time or self.format_time)(at),
                "items": [self.format_change_item(report, change) for change in changes],
            }
            for index, (at, author, changes) in enumerate(group_changes(report.changes))
        ]

    def format_fields(self, report):
        reporter = self.format_user(report.reporter)
        return {
            **EMPTY_FIELDS,
            "issuetype": self.format_named_value("issuetype", report.type),
            "project": self.format_project(report.project, embedded=True),
            "summary": report.summary,
            "description": self.format_text(report.description) if report.description else None,
            "status": self.format_named_value("status", report.status),
            "resolution": self.format_named_value("resolution", report.resolution),
            "priority": self.format_named_value("priority", report.priority),
            "components": [self.format_named_value("component", name) for name in report.components],
            "versions": [self.format_named_value("version", name) for name in report.versions],
            "reporter": reporter,
            "creator": reporter,
            "assignee": self.format_user(report.assignee),
            "created": self.format_time(report.created_at),
            "updated": self.format_time(report.updated_at),
            "resolutiondate": self.format_time(report.resolved_at),
            "issuelinks": [self.format_link(report, link) for link in report.links],
            **(
                {"security": self.format_named_value("securitylevel", "Confidential")}
                if report.restricted
                else {}
            ),
        }

    def format_issue(self, stored, requested_fields, expand, max_comments=None, max_changes=None):
        issue = {"expand": "operations,changelog,renderedFields", "id": stored.id}
        issue |= {"self": f"{self.base}/issue/{stored.id}", "key": stored.key}
        requested_fields = set(requested_fields) - {"id", "key"}
        if not requested_fields and "changelog" not in expand:
            return issue
        report = self.dialect.get_view(stored, self.authenticated)
        fields = self.format_fields(report)
        if not requested_fields & {"*all", "*navigable"}:
            fields = {name: value for name, value in fields.items() if name in requested_fields}
        if requested_fields & {"*all", "comment"}:
            included = take_newest(report.comments, max_comments)
            fields["comment"] = self.format_comment_page(
                report, included, len(report.comments) - len(included)
            )
        for name in requested_fields:
            if name.startswith("-"):
                fields.pop(name[1:], None)
        if fields:
            issue["fields"] = fields
        if "changelog" in expand:
            histories = self.format_histories(report)
            included = histories if max_changes is None else take_newest(histories, max_changes)[::-1]
            issue["changelog"] = {
                "startAt": 0,
                "maxResults": len(included),
                "total": len(histories),
                "histories": included,
            }
        return issue
