"""One bug from Bugzilla's REST API, with its `comments` and `history` embedded if they were fetched.

A body may hold only `id` and one of those two. The warehouse merges it with the bug's other versions.
"""

from collections.abc import Iterator

import msgspec
from msgspec import UNSET, UnsetType

from bugmill.formats.bugzilla import common_fields
from bugmill.formats.bugzilla.common_fields import normalize_choice
from bugmill.formats.decoding import decode_json
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Change, Comment, Person, Report


class _JsonObject(msgspec.Struct, gc=False):
    pass


class _User(_JsonObject):
    id: int | str | None = None
    name: str | None = None
    real_name: str | None = None


class _Comment(_JsonObject):
    id: int | str | None = None
    count: int | None = None
    creator: str | None = None
    author: str | None = None
    creation_time: str | None = None
    time: str | None = None
    text: str | None = None
    is_private: bool | int | None = None


class _Edit(_JsonObject):
    field_name: str = ""
    removed: str | int | None = None
    added: str | int | None = None
    comment_count: int | None = None


class _HistoryEntry(_JsonObject):
    when: str | None = None
    who: str | None = None
    changes: list[_Edit] = []


class _Bug(_JsonObject):
    id: int | str
    product: str | None = None
    type: str | None = None
    summary: str | None = None
    description: str | None = None
    status: str | None = None
    resolution: str | None = None
    priority: str | None = None
    severity: str | None = None
    component: str | list[str] | None = None  # Red Hat's fork sends lists.
    version: str | list[str] | None = None
    creator: str | None = None
    creator_detail: _User | None = None
    assigned_to: str | None = None
    assigned_to_detail: _User | None = None
    creation_time: str | None = None
    last_change_time: str | None = None
    cf_last_resolved: str | None = None
    groups: list[object] | None = None
    dupe_of: int | str | UnsetType | None = UNSET
    duplicates: list[int | str] | None = None
    blocks: list[int | str] | None = None
    depends_on: list[int | str] | None = None
    comments: list[_Comment] | None = None
    history: list[_HistoryEntry] | None = None


_DECODER = msgspec.json.Decoder(_Bug, strict=False)
FIELDS = tuple(name for name in _Bug.__struct_fields__ if name not in ("description", "comments", "history"))
"""The fields that `parse_report` reads, apart from the texts and history."""


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    bug = decode_json(body, _DECODER)
    report = Report(
        source=source,
        id=str(bug.id),
        key=str(bug.id),
        project=bug.product,
        type=normalize_choice(bug.type),
        summary=bug.summary,
        description=bug.description,
        status=bug.status,
        resolution=normalize_choice(bug.resolution),
        priority=normalize_choice(bug.priority),
        severity=normalize_choice(bug.severity),
        components=_normalize_choices(bug.component),
        versions=_normalize_choices(bug.version),
        reporter=bug.creator,
        assignee=bug.assigned_to,
        created_at=parse_time(bug.creation_time, options),
        updated_at=parse_time(bug.last_change_time, options),
        resolved_at=parse_time(bug.cf_last_resolved, options) if bug.resolution else None,
        restricted=None if bug.groups is None else bool(bug.groups),
        changes=None if bug.history is None else tuple(_parse_history(bug.history, options)),
        people=tuple(
            Person(user.name, str(user.id) if user.id else None, user.real_name or None)
            for user in (bug.creator_detail, bug.assigned_to_detail)
            if user and user.name
        ),
    )
    duplicate_targets = [bug.dupe_of] if bug.dupe_of else None
    report.links = common_fields.make_links(duplicate_targets, bug.duplicates, bug.blocks, bug.depends_on)
    if bug.dupe_of is UNSET:
        report.partial = frozenset({"links"})
    if bug.comments is not None:
        common_fields.set_comments(report, _parse_comments(bug.comments, options))
    return report


def _normalize_choices(value: str | list[str] | None) -> tuple[str, ...] | None:
    if value is None:
        return None
    return tuple(filter(normalize_choice, [value] if isinstance(value, str) else value))


def _parse_comments(comments: list[_Comment], options: ParseOptions) -> Iterator[tuple[int, Comment]]:
    for index, comment in enumerate(comments):
        time = parse_time(comment.creation_time or comment.time, options)
        author = comment.creator or comment.author
        private, visibility_known = bool(comment.is_private), comment.is_private is not None
        number = index if comment.count is None else comment.count
        comment_id = str(comment.id or number)
        yield number, Comment(comment_id, author, time, comment.text or "", private, visibility_known)


def _parse_history(history: list[_HistoryEntry], options: ParseOptions) -> Iterator[Change]:
    dated_entries = [(time, entry) for entry in history if (time := parse_time(entry.when, options))]
    for time, entry in sorted(dated_entries, key=lambda pair: pair[0]):
        for edit in entry.changes:
            removed, added = ("" if value is None else str(value) for value in (edit.removed, edit.added))
            is_description = edit.field_name == "comment_revision" and edit.comment_count == 0
            name = "description" if is_description else edit.field_name
            yield from common_fields.parse_changes(time, entry.who, name, removed, added)
