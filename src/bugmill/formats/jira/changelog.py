"""A Jira issue's changelog as `Change` records, with the field names that all trackers share."""

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from msgspec.structs import replace

from bugmill.formats.jira.keys import get_project_key
from bugmill.formats.jira.people import PersonCollector
from bugmill.formats.jira.schema import Changelog, ChangelogEntry, ChangelogItem, Issue, IssueFields
from bugmill.formats.jira.terms import TERM_FIELDS, TermSet
from bugmill.formats.jira.wiki_markup import convert_wiki_to_text
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Change

_TRAILING_KEY = re.compile(r"\b[A-Z][A-Z0-9_]*-\d+$")
_PERSON_FIELDS = ("assignee", "reporter")
_SET_FIELDS = ("component", "version")
_SCALAR_FIELDS = ("summary", "description", "status", "resolution", "priority", "project", "key")
_FIELD_BY_JIRA_NAME = {
    **{name: name for name in (*_SCALAR_FIELDS, *_PERSON_FIELDS, *_SET_FIELDS)},
    **{"issuetype": "type", "components": "component", "versions": "version"},
}
_RESERVED_NAMES = frozenset({*_FIELD_BY_JIRA_NAME, "type", "link", "Link", "severity"})
"""A custom field with one of these names gets a suffix."""
_ID_SORT_WIDTH = 20

_MemberNames = dict[tuple[str, str | None], str | None]
"""The name of each component and version, by field and id."""


def parse_changelog(
    issue: Issue, changelog: Changelog, people: PersonCollector, terms: TermSet, options: ParseOptions
) -> tuple[Change, ...]:
    """Return the changes of `issue`, oldest first, and add what they mention to `people` and `terms`."""
    changes = _parse_entries(changelog.histories, issue.fields, people, terms, options)
    return tuple(map(_convert_description_change, changes) if _uses_adf(issue) else changes)


def _parse_entries(
    entries: list[ChangelogEntry],
    fields: IssueFields,
    people: PersonCollector,
    terms: TermSet,
    options: ParseOptions,
) -> Iterator[Change]:
    dated_entries = [
        (changed_at, str(entry.id).zfill(_ID_SORT_WIDTH), people.add_user(entry.author) or None, entry.items)
        for entry in entries
        if (changed_at := parse_time(entry.created, options))
    ]
    dated_entries.sort(key=itemgetter(0, 1))
    all_items = [item for entry in dated_entries for item in entry[-1]]
    has_member_edits = any(_get_field_name(item) in _SET_FIELDS for item in all_items)
    member_names = _collect_member_names(all_items, fields) if has_member_edits else {}
    for changed_at, _, author, items in dated_entries:
        for item in items:
            field, old, new = _parse_item(item, items, member_names, people)
            if field in TERM_FIELDS:
                terms.add_value(field, item.from_string, item.old_id, from_history=True)
                terms.add_value(field, item.to_string, item.new_id, from_history=True)
            link_target = _get_link_target(item) if field == "Link" else None
            yield Change(changed_at, author, field, old or None, new or None, link_target)


def _parse_item(
    item: ChangelogItem, entry_items: list[ChangelogItem], member_names: _MemberNames, people: PersonCollector
) -> tuple[str, str | None, str | None]:
    """Return the field, old value and new value of `item`, which is one of `entry_items`."""
    old, new = item.from_string, item.to_string
    if item.fieldtype == "custom":
        return f"{item.field} (custom)" if item.field in _RESERVED_NAMES else item.field, old, new
    field = _get_field_name(item)
    old_id = str(item.old_id) if item.old_id else None
    new_id = str(item.new_id) if item.new_id else None
    if field in _PERSON_FIELDS:
        return field, people.add_changelog_user(old_id, old), people.add_changelog_user(new_id, new)
    if field in _SET_FIELDS:
        # A changelog entry keeps the name that a member had at the time, so members are matched by id.
        return field, member_names.get((field, old_id), old), member_names.get((field, new_id), new)
    if field == "project":
        # This item has the projects' names, but reports identify a project by its key.
        for other in entry_items:
            if other.field.lower() == "key":
                return field, get_project_key(other.from_string), get_project_key(other.to_string)
    return "Link" if field.lower() == "link" else field, old, new


def _get_field_name(item: ChangelogItem) -> str:
    field = _FIELD_BY_JIRA_NAME.get(item.field_id or "")
    return field or _FIELD_BY_JIRA_NAME.get(item.field.lower(), item.field)


def _collect_member_names(items: Iterable[ChangelogItem], fields: IssueFields) -> _MemberNames:
    """Return the latest name of each component and version: the current one, else the last in `items`."""
    names: _MemberNames = {}
    for item in items:
        if item.fieldtype != "custom" and (field := _get_field_name(item)) in _SET_FIELDS:
            for member_id, name in ((item.old_id, item.from_string), (item.new_id, item.to_string)):
                if member_id and name:
                    names[field, str(member_id)] = name
    for field, members in (("component", fields.components), ("version", fields.versions)):
        names |= {(field, str(member.id)): member.name for member in members or () if member.id}
    return names


def _get_link_target(item: ChangelogItem) -> str | None:
    """Return the other issue's key: the item's raw value or, without one, the end of its sentence."""
    if key := item.new_id or item.old_id:
        return str(key)
    match = _TRAILING_KEY.search(item.to_string or item.from_string or "")
    return match[0] if match else None


def _uses_adf(issue: Issue) -> bool:
    """Return whether the texts of `issue` are ADF. If its description is empty, the API version decides."""
    if description := issue.fields.description:
        return isinstance(description, dict)
    return "/rest/api/3/" in str(issue.url)


def _convert_description_change(change: Change) -> Change:
    """A changelog holds wiki markup in every API version, so it needs the conversion that ADF fields get."""
    if change.field != "description":
        return change
    old, new = (convert_wiki_to_text(value or "") or None for value in (change.old, change.new))
    return replace(change, old=old, new=new)
