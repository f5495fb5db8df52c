"""Serialize reports as the JSON of Bugzilla's REST API."""

from datetime import UTC

from bugmill.records import DUPLICATE
from tests.tracker.bugzilla_view import BLOCKS, DEFAULT_LOGIN, get_link_targets
from tests.tracker.dialect import group_changes, make_stable_id

HISTORY_NAMES = {"assignee": "assigned_to", "project": "product", "reporter": "creator"}
PERSON_FIELDS = ("assigned_to", "creator", "cc")
SECURITY_GROUP = "security"
FIXED_FIELDS = {
    **dict.fromkeys(("alias", "cc", "cc_detail", "flags", "keywords", "see_also"), ()),
    **dict.fromkeys(("qa_contact", "url", "whiteboard"), ""),
    **dict.fromkeys(("is_cc_accessible", "is_creator_accessible", "is_confirmed"), True),
    **dict.fromkeys(("op_sys", "platform"), "All"),
    "classification": "Unclassified",
    "deadline": None,
    "target_milestone": "---",
}


def format_utc(timestamp):
    return timestamp.astimezone(UTC).isoformat(timespec="seconds")[:-6] + "Z"


class FieldSelection:
    """Applies include_fields and exclude_fields. Unknown names are ignored."""

    def __init__(self, request):
        self.included = {name.partition(".")[0] for name in request.get_list_param("include_fields")} or {
            "_default"
        }
        self.excluded = set(request.get_list_param("exclude_fields"))
        self.extra = set(request.get_list_param("extra_fields"))
        # A person's details cannot be selected by name: they are included exactly when the login is.
        self.included = {name for name in self.included if not name.endswith("_detail")}
        for names in (self.included, self.excluded):
            names |= {f"{name}_detail" for name in PERSON_FIELDS if name in names}

    def includes_extra_field(self, name):
        return name not in self.excluded and not self.included.isdisjoint((name, "_all", "_extra"))

    def __call__(self, fields):
        includes_all = not self.included.isdisjoint(("_default", "_all"))
        if includes_all and not self.excluded:
            return fields
        return {
            name: value
            for name, value in fields.items()
            if name not in self.excluded and (includes_all or name in self.included)
        }


def format_bug_fields(report, format_person):
    """`format_person` returns the details of a login."""
    assignee = format_person(report.assignee)
    creator = format_person(report.reporter)
    return {
        **FIXED_FIELDS,
        "id": int(report.id),
        "product": report.project,
        "component": report.components[0],
        "version": report.versions[0],
        "summary": report.summary,
        "status": report.status,
        "resolution": report.resolution,
        "is_open": not report.resolution,
        "priority": report.priority,
        "severity": report.severity,
        "assigned_to": assignee["name"],
        "assigned_to_detail": assignee,
        "creator": creator["name"],
        "creator_detail": creator,
        "creation_time": format_utc(report.created_at),
        "last_change_time": format_utc(report.updated_at),
        "groups": [SECURITY_GROUP] if report.restricted else [],
        "dupe_of": next(iter(get_link_targets(report, DUPLICATE, True)), None),
        "blocks": get_link_targets(report, BLOCKS, True),
        "depends_on": get_link_targets(report, BLOCKS, False),
    }


def format_comment_fields(report, count, comment, creator):
    time = format_utc(comment.created_at)
    return {
        "id": int(comment.id),
        "bug_id": int(report.id),
        "count": count,
        "creator": creator,
        "time": time,
        "creation_time": time,
        "text": comment.body,
        "is_private": comment.private,
        "attachment_id": None,
        "tags": [],
    }


def list_field_edits(report, changes):
    """Return (field, removed, added) rows for one group of changes. A replaced component is one row."""
    rows = []
    for change in changes:
        name = HISTORY_NAMES.get(change.field, change.field)
        if change.field == "link":
            is_target = int(change.new or change.old) in get_link_targets(report, DUPLICATE, False)
            name = "duplicates" if is_target else "dupe_of"
        if name in ("component", "version") and not change.old and rows and rows[-1][::2] == (name, ""):
            rows[-1] = name, rows[-1][1], change.new or ""
        else:
            rows.append((name, change.old or "", change.new or ""))
    return rows


def format_history_entries(report, since=None):
    return [
        {
            "when": format_utc(at),
            "who": author,
            "changes": [
                {"field_name": name, "removed": old, "added": new}
                for name, old, new in list_field_edits(report, changes)
            ],
        }
        for at, author, changes in group_changes(report.changes)
        if since is None or at > since
    ]


def format_product_fields(name, product_id, components, versions):
    def format_value(name):
        return {"id": make_stable_id(name) % 10_000, "name": name, "is_active": True, "sort_key": 0}

    component_defaults = {
        "default_assigned_to": DEFAULT_LOGIN,
        "default_qa_contact": "",
        "flag_types": {"attachment": [], "bug": []},
    }
    return {
        "id": product_id,
        "name": name,
        "description": f"Bugs in {name}",
        "classification": "Unclassified",
        "is_active": True,
        "has_unconfirmed": True,
        "default_milestone": "---",
        "milestones": [format_value("---")],
        "versions": [format_value(version) for version in versions],
        "components": [
            format_value(component) | component_defaults | {"description": component}
            for component in components
        ],
    }
