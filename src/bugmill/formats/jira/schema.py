"""The JSON schema of a Jira issue, limited to the members that are parsed. `UNSET` marks an absent member."""

from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from bugmill.formats.jira.adf import convert_adf_to_text

JsonTime = str | float | None
JsonText = str | dict[str, Any] | None


class _JsonObject(msgspec.Struct, rename="camel", gc=False):
    pass


class NamedValue(_JsonObject):
    id: str | int | None = None
    key: str | None = None
    name: str | None = None


# `Any` marks optional members whose type varies between exports, and which never invalidate an issue.
class Status(NamedValue):
    status_category: Any = None


class Project(NamedValue):
    project_type_key: Any = None


class User(_JsonObject):
    name: str | None = None
    key: str | None = None
    account_id: str | None = None
    display_name: str | None = None
    account_type: Any = None


class IssueComment(_JsonObject):
    id: str | int | None = None
    author: User | None = None
    created: JsonTime = None
    body: JsonText = None
    visibility: Any = None
    jsd_public: bool | None = None
    public: Any = None
    properties: Any = None


class CommentPage(_JsonObject):
    comments: list[IssueComment] = []
    total: int | None = None


class ChangelogItem(_JsonObject):
    field: str = ""
    field_id: str | None = None
    fieldtype: str | None = None
    old_id: str | int | None = msgspec.field(name="from", default=None)
    new_id: str | int | None = msgspec.field(name="to", default=None)
    from_string: str | None = None
    to_string: str | None = None


class ChangelogEntry(_JsonObject):
    id: str | int = 0
    author: User | None = None
    created: JsonTime = None
    items: list[ChangelogItem] = []


class Changelog(_JsonObject):
    histories: list[ChangelogEntry] = []
    total: int | None = None


class LinkType(_JsonObject):
    name: str = ""
    inward: str = ""
    outward: str = ""


class IssueLink(_JsonObject):
    type: LinkType = msgspec.field(default_factory=LinkType)
    inward_issue: NamedValue | None = None
    outward_issue: NamedValue | None = None


class IssueFields(_JsonObject):
    project: Project | None = None
    issuetype: NamedValue | UnsetType | None = UNSET
    summary: str | None = None
    description: JsonText | UnsetType = UNSET
    status: Status | UnsetType | None = UNSET
    resolution: NamedValue | UnsetType | None = UNSET
    priority: NamedValue | UnsetType | None = UNSET
    components: list[NamedValue] | None = None
    versions: list[NamedValue] | None = None
    reporter: User | UnsetType | None = UNSET
    assignee: User | UnsetType | None = UNSET
    created: JsonTime = None
    updated: JsonTime = None
    resolutiondate: JsonTime = None
    security: NamedValue | UnsetType | None = UNSET
    comment: CommentPage | None = None
    comments: Any = None
    issuelinks: list[IssueLink] | None = None


class Issue(_JsonObject):
    id: str | int | None = None
    key: str | None = None
    fields: IssueFields = msgspec.field(default_factory=IssueFields)
    changelog: Changelog | None = None
    url: Any = msgspec.field(name="self", default=None)
    comments_data: Any = msgspec.field(name="comments_data", default=None)


def get_text(value: JsonText) -> str:
    """Return a description or comment body as text. API version 3 sends it as ADF."""
    return value if isinstance(value, str) else convert_adf_to_text(value)
