"""Jira issues as the REST API sends them. Times are days since 2020."""

import json

import bugmill
from tests.report_factories import make_time

OPEN = ("1", "Open", "new")
CLOSED = ("6", "Closed", "done")


def format_time(day_number):
    return make_time(day_number).strftime("%Y-%m-%dT%H:%M:%S.000+0000")


def make_named_value(value):
    """`value` is None or (id, name), with the category as a third member for a status."""
    if value is None:
        return None
    category = {"statusCategory": {"key": value[2]}} if len(value) == 3 else {}
    return {"id": value[0], "name": value[1], **category}


def make_edit(day_number, field, old, new, author=None):
    """`old` and `new` are None or (id, name)."""
    old, new = old or (None, None), new or (None, None)
    item = {"field": field, "fieldtype": "jira", "from": old[0], "fromString": old[1]}
    item |= {"to": new[0], "toString": new[1]}
    return {"created": format_time(day_number), "author": author or {"name": "lead"}, "items": [item]}


def make_link(target_number, type_name, description):
    return {
        "type": {"name": type_name, "outward": description, "inward": description},
        "outwardIssue": {"id": str(1000 + target_number), "key": f"P-{target_number}"},
    }


def make_issue(number, *edits, issuetype=("1", "Bug"), status=CLOSED, resolution=("1", "Fixed"), **fields):
    """Issue P-`number`, filed on that day and last changed half a day later."""
    finished = format_time(number + 0.5)
    defaults = {
        "summary": f"Summary {number}",
        "issuetype": make_named_value(issuetype),
        "status": make_named_value(status),
        "resolution": make_named_value(resolution),
        "reporter": {"name": "user07"},
        "assignee": {"name": f"dev{number % 2}"},
        "created": format_time(number),
        "updated": max([finished, *(edit["created"] for edit in edits)]),
        "resolutiondate": finished if resolution else None,
        "issuelinks": [],
    }
    changelog = {"histories": list(edits), "total": len(edits)}
    return {
        "id": str(1000 + number),
        "key": f"P-{number}",
        "fields": defaults | fields,
        "changelog": changelog,
    }


def import_issues(directory, *batches):
    """Import each batch by itself into `directory`/warehouse, and return that path."""
    directory.mkdir(exist_ok=True)
    for batch in batches:
        (directory / "issues.json").write_text(json.dumps(list(batch)))
        assert bugmill.import_(directory / "issues.json", directory / "warehouse").complete
    return directory / "warehouse"
