"""The comments of a Jira issue, and their visibility."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import msgspec

from bugmill.errors import FormatError
from bugmill.formats.jira.people import PersonCollector
from bugmill.formats.jira.schema import CommentPage, Issue, get_text
from bugmill.formats.jira.visibility import SERVICE_PROJECT_TYPE, has_internal_property
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Comment, Report


def set_comments(report: Report, issue: Issue, people: PersonCollector, options: ParseOptions) -> None:
    """Read `fields.comment`, the Public Jira Dataset's `fields.comments` and Perceval's `comments_data`."""
    fields = issue.fields
    is_service_project = bool(fields.project and fields.project.project_type_key == SERVICE_PROJECT_TYPE)
    total = 0
    if fields.comment:
        report.comments = tuple(_parse_comments(fields.comment, is_service_project, people, options))
        total = fields.comment.total or 0
    for value in (fields.comments, issue.comments_data):
        if value is None:
            continue
        try:
            page = _convert_comment_page(value)
            comments = list(_parse_comments(page, is_service_project, people, options))
        except (msgspec.ValidationError, FormatError):
            continue  # The member is not a list of Jira comments, so the report does not claim to have them.
        report.comments = _merge_comments([*comments, *(report.comments or ())])
        total = max(total, page.total or 0)
    if report.comments is not None and total > len(report.comments):
        report.partial |= {"comments"}


def _convert_comment_page(value: Any) -> CommentPage:
    is_page = isinstance(value, dict) and "comments" in value
    return msgspec.convert(value if is_page else {"comments": value}, CommentPage, strict=False)


def _merge_comments(comments: list[Comment]) -> tuple[Comment, ...]:
    """Keep one comment for each id, preferring one of known visibility, and then a private one."""
    by_id: dict[str, Comment] = {}
    for comment in comments:
        candidates = (by_id.get(comment.id, comment), comment)
        by_id[comment.id] = max(candidates, key=attrgetter("visibility_known", "private"))
    return tuple(by_id.values())


def _parse_comments(
    page: CommentPage, is_service_project: bool, people: PersonCollector, options: ParseOptions
) -> Iterator[Comment]:
    """In a service project, a comment that has no visibility marker may be internal, and so is private."""
    for index, comment in enumerate(page.comments):
        is_private = (
            comment.visibility is not None
            or comment.jsd_public is False
            or comment.public is False
            or (comment.properties is not None and has_internal_property(comment.properties))
        )
        is_unknown = is_service_project and not (
            is_private or comment.jsd_public or comment.public is True or comment.properties is not None
        )
        yield Comment(
            str(comment.id or index),
            people.add_user(comment.author) or None,
            parse_time(comment.created, options),
            get_text(comment.body),
            private=is_private or is_unknown,
            visibility_known=not is_unknown,
        )
