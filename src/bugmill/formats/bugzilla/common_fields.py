"""Field conversions that Bugzilla's JSON, XML and HTML formats share."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from bugmill.records import DUPLICATE, Change, Comment, Link, Report

MAX_DESCRIPTION_DELAY = timedelta(minutes=2)
"""How long after a bug's creation Bugzilla may have stored comment 0."""

_BUGZILLA_NAMES_BY_FIELD = {
    "summary": ("summary", "short_desc"),
    "type": ("type", "bug_type"),
    "status": ("status", "bug_status"),
    "resolution": ("resolution",),
    "priority": ("priority",),
    "severity": ("severity", "bug_severity"),
    "assignee": ("assignee", "assigned_to", "assignedto"),
    "reporter": ("reporter", "creator"),
    "project": ("product",),
    "component": ("component",),
    "version": ("version",),
    "link": ("dupe_of", "dup_id", "duplicates", "duplicate_of"),
    "depends_on": ("depends_on", "dependson"),
    "blocks": ("blocks", "blocked"),
    "cc": ("cc",),
}
_FIELD_BY_BUGZILLA_NAME = {name: field for field, names in _BUGZILLA_NAMES_BY_FIELD.items() for name in names}
_REVISION_LABEL = re.compile(r"Comment (\d+) Revision", re.IGNORECASE)
_HIDDEN_REVISION = "(Hidden by Administrator)"
"""What Mozilla shows in place of a comment's hidden revision."""
_NUMBER = re.compile(r"\d+")
_Ids = Iterable[int | str] | None


def normalize_choice(value: str | None) -> str | None:
    """Return the `value` of a drop-down field, or an empty string for the dashes that mean no value."""
    return "" if value in ("--", "---") else value


def parse_changes(
    changed_at: datetime, author: str | None, name: str, removed: str, added: str
) -> Iterator[Change]:
    """Yield the changes in one row of a bug's history. `name` is the field's API name or its label."""
    field = _FIELD_BY_BUGZILLA_NAME.get(name.lower().replace(" ", "_"), name)
    if revision := _REVISION_LABEL.fullmatch(name):
        field = "description" if revision[1] == "0" else "comment_revision"
    if field == "description":
        old, new = (None if text in ("", _HIDDEN_REVISION) else text for text in (removed, added))
        yield Change(changed_at, author, field, old, new)
    elif field == "link":
        yield from (Change(changed_at, author, field, number, None) for number in _NUMBER.findall(removed))
        yield from (Change(changed_at, author, field, None, number) for number in _NUMBER.findall(added))
    else:
        # Joining an empty value to another leaves a trailing space.
        old, new = (normalize_choice(text.rstrip(" ")) or None for text in (removed, added))
        yield Change(changed_at, author, field, old, new)


def make_links(dupe_of: _Ids, duplicates: _Ids, blocks: _Ids, depends_on: _Ids) -> tuple[Link, ...]:
    groups = (
        (DUPLICATE, True, dupe_of),
        (DUPLICATE, False, duplicates),
        ("blocks", True, blocks),
        ("blocks", False, depends_on),
    )
    return tuple(
        Link(link_type, outward, str(bug_id), str(bug_id))
        for link_type, outward, ids in groups
        for bug_id in ids or ()
    )


def set_comments(report: Report, numbered_comments: Iterable[tuple[int, Comment]]) -> None:
    """Set the comments of `report`, and its description from comment 0 unless that is private."""
    comments = []
    report.description = ""
    for number, comment in numbered_comments:
        if number == 0 and not comment.private:
            report.description = comment.body
        else:
            comments.append(comment)
    report.comments = tuple(comments)
