"""One issue from Jira's REST API: Data Center or Cloud, version 2 or 3."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from bugmill.errors import FormatError
from bugmill.formats.decoding import decode_json
from bugmill.formats.jira.changelog import parse_changelog
from bugmill.formats.jira.comments import set_comments
from bugmill.formats.jira.keys import get_project_key
from bugmill.formats.jira.people import PersonCollector
from bugmill.formats.jira.schema import Issue, IssueFields, IssueLink, NamedValue, get_text
from bugmill.formats.jira.terms import TermSet
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Link, Report

FIELDS = (
    *("project", "issuetype", "summary", "description", "status", "resolution", "priority", "components"),
    *("versions", "reporter", "assignee", "created", "updated", "resolutiondate", "security", "comment"),
    "issuelinks",
)
"""The fields that `parse_report` reads."""


_DECODER = msgspec.json.Decoder(Issue, strict=False)


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    issue = decode_json(body, _DECODER)
    fields, people = issue.fields, PersonCollector()
    if not (issue.id or issue.key):
        raise FormatError("the issue has neither an id nor a key")
    terms = _collect_field_terms(fields)
    report = Report(
        source=source,
        id=str(issue.id or issue.key),
        key=issue.key,
        project=(fields.project and fields.project.key) or get_project_key(issue.key),
        type=_get_name(fields.issuetype),
        summary=fields.summary,
        description=None if fields.description is UNSET else get_text(fields.description),
        status=_get_name(fields.status),
        resolution=_get_name(fields.resolution),
        priority=_get_name(fields.priority),
        components=_get_names(fields.components),
        versions=_get_names(fields.versions),
        reporter=people.add_user(fields.reporter),
        assignee=people.add_user(fields.assignee),
        created_at=parse_time(fields.created, options),
        updated_at=parse_time(fields.updated, options),
        resolved_at=parse_time(fields.resolutiondate, options),
        restricted=None if fields.security is UNSET else fields.security is not None,
        links=None if fields.issuelinks is None else tuple(_parse_links(fields.issuelinks, terms)),
    )
    set_comments(report, issue, people, options)
    if issue.changelog:
        report.changes = parse_changelog(issue, issue.changelog, people, terms, options)
        if (issue.changelog.total or 0) > len(issue.changelog.histories):
            report.partial |= {"changes"}
    report.people = people.list_people()
    report.terms = tuple(terms)
    return report


def _collect_field_terms(fields: IssueFields) -> TermSet:
    terms = TermSet()
    if status := fields.status:
        category = _get_category_key(status.status_category)
        terms.add_value("status", status.name, status.id, category)
    for field, values in (
        ("type", (fields.issuetype,)),
        ("resolution", (fields.resolution,)),
        ("priority", (fields.priority,)),
        ("component", fields.components or ()),
        ("version", fields.versions or ()),
    ):
        for value in values:
            if value:
                terms.add_value(field, value.name, value.id)
    return terms


def _get_category_key(category: Any) -> str | None:
    key = category.get("key") if isinstance(category, dict) else category
    return key if isinstance(key, str) else None


def _get_name(value: NamedValue | UnsetType | None) -> str | None:
    """Return None if `value` is absent, and an empty string if it is null."""
    if value is UNSET:
        return None
    return (value.name or "") if value else ""


def _get_names(values: list[NamedValue] | None) -> tuple[str, ...] | None:
    return None if values is None else tuple(value.name for value in values if value.name)


def _parse_links(links: list[IssueLink], terms: TermSet) -> Iterator[Link]:
    for link in links:
        target = link.outward_issue or link.inward_issue
        if target and (target.id or target.key):
            link_type = terms.add_link_type(link.type.name, link.type.inward, link.type.outward)
            yield Link(
                link_type, link.outward_issue is not None, str(target.id) if target.id else None, target.key
            )
