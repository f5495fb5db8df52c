"""One `<item>` of Jira's XML export, which holds rendered text and no history."""

from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime

from bugmill.errors import FormatError
from bugmill.formats import markup
from bugmill.formats.jira.keys import get_project_key
from bugmill.formats.jira.terms import TERM_FIELDS, TermSet
from bugmill.formats.markup import Element, convert_html_to_text, get_normalized_text
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Comment, Link, Person, Report

_EMPTY_ID = "-1"
_SERVICE_FIELD_PREFIX = "com.atlassian.servicedesk:"
_REQUEST_FIELD_KEYS = (f"{_SERVICE_FIELD_PREFIX}vp-origin", f"{_SERVICE_FIELD_PREFIX}sd-sla-field")
"""The request type and the SLAs, which have values only in a service project."""


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    item = markup.parse_xml(body)
    key, description = item.find("key"), item.findtext("description")
    if key is None or not get_normalized_text(key):
        raise FormatError("the issue has no key")
    # An export of selected fields omits lists, empty or not. Only a full export has these two elements.
    is_full_export = item.find("votes") is not None and item.find("attachments") is not None
    missing_list = () if is_full_export else None
    people = {role: _parse_person(item.find(role)) for role in ("reporter", "assignee")}
    logins = {role: None if person is None else person.login for role, person in people.items()}
    terms = _collect_field_terms(item)
    links = tuple(_parse_links(item, terms))
    return Report(
        source=source,
        id=key.get("id") or get_normalized_text(key),
        key=get_normalized_text(key),
        project=get_project_key(get_normalized_text(key)),
        type=_get_choice(item, "type"),
        summary=item.findtext("summary"),
        description=description and convert_html_to_text(description),
        status=_get_choice(item, "status"),
        resolution=_get_choice(item, "resolution"),
        priority=_get_choice(item, "priority"),
        components=tuple(map(get_normalized_text, item.iterfind("component"))) or missing_list,
        versions=tuple(map(get_normalized_text, item.iterfind("version"))) or missing_list,
        reporter=logins["reporter"],
        assignee=logins["assignee"],
        created_at=_parse_rfc_822_time(item.findtext("created"), options),
        updated_at=_parse_rfc_822_time(item.findtext("updated"), options),
        resolved_at=_parse_rfc_822_time(item.findtext("resolved"), options),
        restricted=item.find("security") is not None or (False if is_full_export else None),
        comments=tuple(_parse_comments(item, options)) or missing_list,
        links=links or missing_list,
        people=tuple(person for person in people.values() if person and person.login),
        terms=tuple(terms),
    )


def _collect_field_terms(item: Element) -> TermSet:
    terms = TermSet()
    status_category = item.find("statusCategory")
    category = None if status_category is None else status_category.get("key")
    for element in item.iterchildren(*TERM_FIELDS):
        field, value_id = str(element.tag), element.get("id")
        if value_id != _EMPTY_ID:
            terms.add_value(
                field, get_normalized_text(element), value_id, category if field == "status" else None
            )
    return terms


def _get_choice(item: Element, tag: str) -> str | None:
    """Return the value of the field `tag`: None if it is absent, and an empty string if it is unset."""
    element = item.find(tag)
    if element is None:
        return None
    return "" if element.get("id") == _EMPTY_ID else get_normalized_text(element)


def _parse_person(element: Element | None) -> Person | None:
    if element is None:
        return None
    login = element.get("username") or element.get("accountid") or get_normalized_text(element)
    return Person(
        "" if login == _EMPTY_ID else login, element.get("accountid"), get_normalized_text(element) or None
    )


def _parse_rfc_822_time(text: str | None, options: ParseOptions) -> datetime | None:
    try:
        time = parsedate_to_datetime(text or "")
    except ValueError:
        time = None
    return time if time and time.tzinfo else parse_time((text or "").strip(), options)


def _parse_comments(item: Element, options: ParseOptions) -> Iterator[Comment]:
    """The export does not mark Service Management's internal comments, so a request's are all private."""
    service_fields = [
        field
        for field in item.iterfind("customfields/customfield")
        if field.get("key", "").startswith(_SERVICE_FIELD_PREFIX)
    ]
    is_request = any(
        get_normalized_text(values)
        for field in service_fields
        if field.get("key") in _REQUEST_FIELD_KEYS
        for values in field.iterfind("customfieldvalues")
    )
    for index, comment in enumerate(item.iterfind("comments/comment")):
        is_restricted = any(name.endswith("level") for name in comment.attrib)
        yield Comment(
            comment.get("id") or str(index),
            comment.get("author") or None,
            _parse_rfc_822_time(comment.get("created"), options),
            convert_html_to_text(comment.text or ""),
            private=is_restricted or is_request,
            visibility_known=is_restricted or not service_fields,
        )


def _parse_links(item: Element, terms: TermSet) -> Iterator[Link]:
    for link_type in item.iterfind("issuelinks/issuelinktype"):
        for direction in link_type.iterchildren("outwardlinks", "inwardlinks"):
            name = terms.add_link_type(link_type.findtext("name") or "", direction.get("description"))
            for target in direction.iterfind("issuelink/issuekey"):
                yield Link(
                    name, direction.tag == "outwardlinks", target.get("id"), get_normalized_text(target)
                )
