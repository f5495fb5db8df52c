"""The parts of Jira's JSON that both dialects decode. `formats.jira` parses whole issues."""

from typing import Annotated, Any

import msgspec

from bugmill.common.timestamps import EPOCH
from bugmill.crawler.collector import ListEntry, parse_listed_time
from bugmill.crawler.jira.jql import to_epoch_milliseconds


class JiraSchema(msgspec.Struct, rename="camel", gc=False):
    """Each field's JSON key is its name in camel case."""


class ProjectInfo(JiraSchema):
    key: str
    name: str = ""
    archived: bool = False
    project_type_key: str | None = None


class _IssueTimes(JiraSchema):
    created: Any = None
    updated: Any = None


class IssueStub(JiraSchema):
    """The fields of an issue that pagination needs."""

    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]+\Z")] | int
    key: str = ""
    fields: _IssueTimes = msgspec.field(default_factory=_IssueTimes)

    @property
    def created_ms(self) -> int:
        return to_epoch_milliseconds(parse_listed_time(self.fields.created) or EPOCH)

    def to_list_entry(self) -> ListEntry:
        return ListEntry(str(self.id), parse_listed_time(self.fields.updated))


class OffsetPage(JiraSchema):
    """A page of comments, changelog entries or projects."""

    total: int
    comments: tuple[msgspec.Raw, ...] = ()
    values: tuple[msgspec.Raw, ...] = ()
