"""The tracker-independent records that parsers produce and the warehouse stores.

The payload format `record` stores these structs as JSON, so each field states its stored key. Never change a
`name=`.
"""

from datetime import datetime

import msgspec
from msgspec import Struct

DUPLICATE = "duplicate"
"""The type of a duplicate link, on every tracker."""


class Person(Struct, frozen=True, gc=False):
    """An account. `login` is Jira's `name`, else its account id, or Bugzilla's login."""

    login: str = msgspec.field(name="login")
    account_id: str | None = msgspec.field(name="account_id", default=None)
    display_name: str | None = msgspec.field(name="display_name", default=None)
    is_bot: bool = msgspec.field(name="is_bot", default=False)
    """Whether the tracker marks the account as a bot, as Jira Cloud does with `accountType: app`."""


class Comment(Struct, frozen=True, gc=False):
    """A comment other than the description."""

    id: str = msgspec.field(name="id")
    author: str | None = msgspec.field(name="author")
    created_at: datetime | None = msgspec.field(name="created_at")
    body: str = msgspec.field(name="body")
    private: bool = msgspec.field(name="private", default=False)
    visibility_known: bool = msgspec.field(name="visibility_known", default=True)
    """False if the format has no way to mark a comment as private, as in a CSV export."""


class Change(Struct, frozen=True, gc=False):
    """One field's edit. None stands for an empty value.

    These fields have one name on every tracker: `summary`, `description`, `type`, `status`, `resolution`,
    `priority`, `severity`, `assignee`, `reporter`, `project`, `key`, `component`, `version` and `link`.
    The rest keep the tracker's name. The last three are sets: `old` is a member that was removed, `new` one
    that was added. A `link` is a duplicate link, and its member the key of the other report. Where Jira gives
    only an account id for an assignee or reporter, that is the value.

    Jira's history does not give the type of a link. Its entries have the field `Link`, the tracker's sentence
    as `old` or `new`, and the other report's key as `link_target`. The warehouse turns those that describe a
    duplicate link into `link` changes.
    """

    changed_at: datetime = msgspec.field(name="changed_at")
    author: str | None = msgspec.field(name="author")
    field: str = msgspec.field(name="field")
    old: str | None = msgspec.field(name="old")
    new: str | None = msgspec.field(name="new")
    link_target: str | None = msgspec.field(name="link_target", default=None)


class Link(Struct, frozen=True, gc=False):
    """A link from one report to another. An outward duplicate link marks this report as the duplicate."""

    type: str = msgspec.field(name="type")
    outward: bool = msgspec.field(name="outward")
    target_id: str | None = msgspec.field(name="target_id")
    target_key: str | None = msgspec.field(name="target_key")


class Term(Struct, frozen=True, gc=False):
    """A name that a tracker gives to a field value. Names with the same `field` and `id` denote one value.

    `field` is `type`, `status`, `resolution`, `priority`, `component`, `version` or `link`. For `link`, `id`
    is the `Link.type`, and `name` is the type's name or its inward or outward description.
    """

    field: str = msgspec.field(name="field")
    name: str = msgspec.field(name="name")
    id: str | None = msgspec.field(name="id", default=None)
    category: str | None = msgspec.field(name="category", default=None)
    """A status's category: Jira's key (`new`, `indeterminate` or `done`), or its name in a table."""
    from_history: bool = msgspec.field(name="from_history", default=False)
    """The name comes from a changelog, which Jira neither translates nor updates after a rename."""


class Report(Struct, kw_only=True, gc=False):
    """One version of a report, identified by (`source`, `id`). Times are timezone-aware.

    None means that a field is absent from this version. An empty string or tuple means that it is known to be
    empty. Merging therefore never erases a field that a version omits.
    """

    source: str = msgspec.field(name="source")
    id: str = msgspec.field(name="id")
    key: str | None = msgspec.field(name="key", default=None)
    project: str | None = msgspec.field(name="project", default=None)
    type: str | None = msgspec.field(name="type", default=None)
    summary: str | None = msgspec.field(name="summary", default=None)
    description: str | None = msgspec.field(name="description", default=None)
    status: str | None = msgspec.field(name="status", default=None)
    resolution: str | None = msgspec.field(name="resolution", default=None)
    priority: str | None = msgspec.field(name="priority", default=None)
    severity: str | None = msgspec.field(name="severity", default=None)
    components: tuple[str, ...] | None = msgspec.field(name="components", default=None)
    versions: tuple[str, ...] | None = msgspec.field(name="versions", default=None)
    reporter: str | None = msgspec.field(name="reporter", default=None)
    assignee: str | None = msgspec.field(name="assignee", default=None)
    created_at: datetime | None = msgspec.field(name="created_at", default=None)
    updated_at: datetime | None = msgspec.field(name="updated_at", default=None)
    resolved_at: datetime | None = msgspec.field(name="resolved_at", default=None)
    restricted: bool | None = msgspec.field(name="restricted", default=None)
    comments: tuple[Comment, ...] | None = msgspec.field(name="comments", default=None)
    changes: tuple[Change, ...] | None = msgspec.field(name="changes", default=None)
    """Oldest first."""
    links: tuple[Link, ...] | None = msgspec.field(name="links", default=None)
    people: tuple[Person, ...] = msgspec.field(name="people", default=())
    terms: tuple[Term, ...] = msgspec.field(name="terms", default=())
    former_keys: tuple[str, ...] = msgspec.field(name="former_keys", default=())
    """The keys that older versions have, from before a move to another project."""
    partial: frozenset[str] = msgspec.field(name="partial", default=frozenset())
    """Which of `comments`, `changes` and `links` are incomplete in this version."""

    def has_all(self, name: str) -> bool:
        """Return whether the list `name` (`comments`, `changes` or `links`) is present and complete."""
        return getattr(self, name) is not None and name not in self.partial


class Payload(Struct, frozen=True, gc=False):
    """The raw bytes of one report version, with everything needed to parse them again."""

    format: str
    source: str
    body: bytes
    options: str = ""
    """`ParseOptions` as JSON, or empty for the defaults."""
    fetched_at: datetime | None = None
    """The time of the fetch, for a harvested payload. A later fetch is always the newer version."""


class ReportVersion(Struct, frozen=True, gc=False):
    """A payload and the report that was parsed from it."""

    payload: Payload
    report: Report
