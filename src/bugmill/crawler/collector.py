"""The interface that each dialect implements. `sync` decides what to request, and verifies the result."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple

import msgspec

from bugmill import formats
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.page_size import AdaptivePageSize
from bugmill.errors import FormatError
from bugmill.formats.options import ParseOptions
from bugmill.formats.sources import make_source_name
from bugmill.formats.times import parse_time
from bugmill.records import ReportVersion

RawObject = dict[str, msgspec.Raw]
"""A JSON object with undecoded values, so that one member can be replaced without changing the others."""


@dataclass(frozen=True)
class Project:
    """`key` is what `--project` takes and the warehouse stores. On Bugzilla it equals `name`."""

    key: str
    name: str


class Scope(msgspec.Struct, frozen=True, omit_defaults=True):
    """A selection of reports: those of `project`, or of the whole site, that match the filters."""

    project: str | None = msgspec.field(name="project", default=None)
    since: datetime | None = msgspec.field(name="since", default=None)
    """The inclusive lower bound of `updated_at`."""
    until: datetime | None = msgspec.field(name="until", default=None)
    """The exclusive upper bound of `created_at`."""
    query: str | None = msgspec.field(name="query", default=None)

    @property
    def cursor_key(self) -> str:
        """The key of the scope's stored cursor. It depends on the fields' encoded names and their order."""
        return msgspec.json.encode(self).decode()

    @property
    def is_filtered(self) -> bool:
        return bool(self.since or self.until or self.query)

    def get_min_updated_at(self, changed_since: datetime | None) -> datetime | None:
        """Return the later of `since` and `changed_since`, or None if neither is set."""
        return max(filter(None, (self.since, changed_since)), default=None)


class ListEntry(NamedTuple):
    """One row of a tracker's search results."""

    id: str
    updated_at: datetime | None = None
    version: ReportVersion | None = None
    """The complete report, if the search returned it."""
    is_out_of_scope: bool = False
    """The row matched only because the tracker's filter is coarser than the scope."""


PageCallback = Callable[[Sequence[ListEntry], int | None], Awaitable[None]]
"""Receives one page of entries, and the total number of entries if the tracker states it."""


class Collector(ABC):
    """Lists, counts and fetches the reports of one site, in one dialect. A `Probe` creates it."""

    dialect: ClassVar[str]
    """Stored in `SiteState.dialect`."""
    max_batch_size: ClassVar[int]
    requires_project: ClassVar[bool] = False
    """The tracker cannot search the whole site at once."""
    has_exact_count: ClassVar[bool] = True
    uses_api: ClassVar[bool] = True

    def __init__(self, client: HttpClient) -> None:
        self.client = client
        self.source = make_source_name(client.base_url)
        self.batch_size = AdaptivePageSize(self.max_batch_size)
        self.signed_in = False
        self.notes: set[str] = set()
        self.truncation_warnings: set[str] = set()
        """The tracker's warnings that it truncated search results. They make the harvest incomplete."""
        self.dialect_state: list[str] = []
        """Facts about the site that are stored in `SiteState`, and restored for the next harvest."""

    @abstractmethod
    async def sign_in(self, credentials: Credentials) -> None:
        """Send the token with all further requests. Raises `InvalidCredentialsError` if it has no effect."""

    @abstractmethod
    async def list_projects(self) -> list[Project]: ...

    async def find_unlisted_project(self, name: str) -> Project | None:
        """Return a harvestable project that `list_projects` omits. May raise `RequestRejectedError`."""
        return None

    @abstractmethod
    async def validate_query(self, scope: Scope) -> None:
        """Raise `UsageError` if the tracker rejects `scope.query`."""

    @abstractmethod
    async def list_reports(
        self, scope: Scope, on_page: PageCallback, changed_since: datetime | None, with_content: bool
    ) -> None:
        """Pass each page of the reports in `scope` to `on_page`.

        With `changed_since`, list only the reports updated since then, each with its `updated_at`.
        `with_content` states that every listed report will be fetched, so entries may include `version`.
        """

    @abstractmethod
    async def count_reports(self, scope: Scope, expected_ids: Collection[str]) -> int | None:
        """Return the number of reports in `scope`, or None if it is unknown but may not be as expected."""

    @abstractmethod
    async def fetch_batch(self, report_ids: Sequence[str]) -> list[ReportVersion]:
        """Return complete versions of those of `report_ids` that the tracker returns in bulk."""

    @abstractmethod
    async def fetch_report(self, report_id: str) -> list[ReportVersion]:
        """Return the payloads of one report, bypassing the search index. Raises `HiddenReportError`."""

    def parse_payload(self, format_name: str, body: bytes) -> ReportVersion:
        return formats.parse_report_version(format_name, self.source, body, fetched_at=datetime.now(UTC))


def parse_listed_time(value: object) -> datetime | None:
    """Return a search result's timestamp, or None if it is invalid. Fetching the report raises the error."""
    try:
        return parse_time(value, ParseOptions()) if isinstance(value, str) else None
    except FormatError:
        return None
