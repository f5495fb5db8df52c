"""One `<bug>` element of Bugzilla's XML export."""

import re
from collections.abc import Container, Iterator

from bugmill.errors import FormatError
from bugmill.formats import markup
from bugmill.formats.bugzilla import common_fields
from bugmill.formats.bugzilla.common_fields import normalize_choice
from bugmill.formats.markup import Element
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Comment, Person, Report

_ERROR_ATTRIBUTE = re.compile(rb"""<bug\s[^>]*?error=["'](\w+)""")


def split_bug_elements(data: bytes) -> Iterator[bytes]:
    """Yield the `<bug>` elements of the document `data`."""
    return markup.split_elements([data], b"bug")


def get_bug_error(element: bytes) -> str | None:
    """Return the `error` attribute of a stub `element`: `NotFound`, `InvalidBugId` or `NotPermitted`."""
    match = _ERROR_ATTRIBUTE.match(element)
    return match[1].decode() if match else None


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    bug = markup.parse_xml(body)
    values: dict[object, list[str]] = {}
    for child in bug:
        values.setdefault(child.tag, []).append((child.text or "").strip())
    get_text = {tag: texts[0] for tag, texts in values.items()}.get
    id = get_text("bug_id")
    if not id:
        raise FormatError("the bug has no id")
    # Bugzilla omits empty fields, so in a full export a missing field is known to be empty.
    missing_value = "" if get_text("bug_status") and get_text("delta_ts") else None
    report = Report(
        source=source,
        id=id,
        key=id,
        project=get_text("product"),
        type=normalize_choice(get_text("bug_type")),
        summary=get_text("short_desc"),
        status=get_text("bug_status"),
        resolution=normalize_choice(get_text("resolution", missing_value)),
        priority=normalize_choice(get_text("priority")),
        severity=normalize_choice(get_text("bug_severity")),
        components=tuple(filter(normalize_choice, values["component"])) if "component" in values else None,
        versions=tuple(filter(normalize_choice, values["version"])) if "version" in values else None,
        reporter=get_text("reporter"),
        assignee=get_text("assigned_to"),
        created_at=parse_time(get_text("creation_ts"), options),
        updated_at=parse_time(get_text("delta_ts"), options),
        resolved_at=parse_time(get_text("cf_last_resolved"), options) if get_text("resolution") else None,
        restricted=_is_restricted(values),
        links=common_fields.make_links(
            values.get("dup_id"), None, values.get("blocked"), values.get("dependson")
        ),
        partial=frozenset({"links"} if missing_value is None else ()),
        people=tuple(
            {_parse_person(element) for element in bug.iter("reporter", "assigned_to", "who") if element.text}
        ),
    )
    # The sort order precedes the comments whenever they were requested, even if all of them are hidden.
    if "long_desc" in values or "comment_sort_order" in values:
        common_fields.set_comments(report, list(_parse_comments(bug, report, options)))
    return report


def _is_restricted(tags: Container[object]) -> bool | None:
    """Return None for an export of selected fields, which may omit groups. A full one has access flags."""
    if "group" in tags:
        return True
    return False if "reporter_accessible" in tags else None


def _parse_person(element: Element) -> Person:
    return Person((element.text or "").strip(), None, element.get("name") or None)


def _parse_comments(bug: Element, report: Report, options: ParseOptions) -> Iterator[tuple[int, Comment]]:
    for index, element in enumerate(bug.iterfind("long_desc")):
        get_text = {child.tag: child.text or "" for child in element}.get
        time = parse_time(get_text("bug_when", "").strip(), options)
        author, count_text = get_text("who", "").strip() or None, get_text("comment_count", "").strip()
        number = int(count_text) if count_text.isdecimal() else index
        # Old exports number no comments, and the first one shown is not the description if that is hidden.
        is_late = (
            time and report.created_at and time - report.created_at > common_fields.MAX_DESCRIPTION_DELAY
        )
        if number == 0 and not count_text and is_late and author != report.reporter:
            number = 1
        id = get_text("commentid", "").strip() or str(index)
        private_flag = element.get("isprivate")
        yield (
            number,
            Comment(id, author, time, get_text("thetext", ""), private_flag == "1", private_flag is not None),
        )
