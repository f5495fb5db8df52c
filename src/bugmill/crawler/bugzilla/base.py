"""Listing and counting bugs, which the REST API and the web pages do with the same search parameters."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct

from bugmill.crawler.bugzilla.query import build_search_params, is_out_of_scope
from bugmill.crawler.collector import Collector, ListEntry, PageCallback, Scope, parse_listed_time
from bugmill.crawler.http.client import HttpClient, QueryParams
from bugmill.crawler.http.errors import AuthenticationRequiredError, RequestRejectedError
from bugmill.crawler.http.page_size import AdaptivePageSize
from bugmill.errors import BugmillError, UsageError

COUNT_PAGE_SIZE = 2
"""The size of the page that stands in for a count. It cannot be reduced."""
_MAX_LIST_PAGE_SIZE = 10_000


class BugStub(Struct, gc=False):
    id: int
    creation_time: Any = None
    last_change_time: Any = None

    def to_list_entry(self, scope: Scope) -> ListEntry:
        created_at = parse_listed_time(self.creation_time)
        updated_at = parse_listed_time(self.last_change_time)
        return ListEntry(str(self.id), updated_at, None, is_out_of_scope(scope, created_at, updated_at))


class SearchPage(Struct):
    bugs: list[BugStub]
    total_matches: int | None = None
    """Only Red Hat's fork states it."""


class BugzillaCollector(Collector):
    def __init__(self, client: HttpClient) -> None:
        super().__init__(client)
        self._list_page_size = AdaptivePageSize(_MAX_LIST_PAGE_SIZE)

    @abstractmethod
    async def _search_bugs(
        self, params: QueryParams, page_size: int, time_fields: Sequence[str] = ()
    ) -> SearchPage:
        """Return one page of a search, with at least the `time_fields` of each `BugStub`."""

    def _build_params(
        self, scope: Scope, changed_since: datetime | None = None, after_id: int = 0
    ) -> QueryParams:
        return build_search_params(self.dialect, scope, changed_since, after_id)

    async def validate_query(self, scope: Scope) -> None:
        try:
            await self._search_bugs(self._build_params(scope), 1)
        except AuthenticationRequiredError:
            raise
        except RequestRejectedError as error:
            raise UsageError(str(error)) from None

    async def list_reports(
        self, scope: Scope, on_page: PageCallback, changed_since: datetime | None, with_content: bool
    ) -> None:
        """Use keyset pagination on the id. Pages are truncated silently, so only an empty one is the end."""
        # Each time field costs the server as much as the rest of a row.
        time_fields = ["creation_time"] if scope.until else []
        if scope.since or not with_content:
            time_fields.append("last_change_time")
        last_id, listed_count = 0, 0
        while True:
            params = self._build_params(scope, changed_since, last_id)
            fetch_page = partial(self._search_bugs, params, time_fields=time_fields)
            page = await self._list_page_size.fetch_largest_page(fetch_page)
            if not page.bugs:
                return
            bug_ids = [last_id, *(bug.id for bug in page.bugs)]
            if bug_ids != sorted(set(bug_ids)):
                raise BugmillError(
                    f"{self.client.host} does not list bugs in order of id, as Bugzilla 4.2 and later do; "
                    "export them as XML and use `bugmill import`."
                )
            entries = [bug.to_list_entry(scope) for bug in page.bugs]
            await on_page(entries, page.total_matches and listed_count + page.total_matches)
            if page.total_matches == len(entries):
                return
            last_id = bug_ids[-1]
            listed_count += len(entries)

    async def count_reports(self, scope: Scope, expected_ids: Collection[str]) -> int | None:
        """Bugzilla has no count. The list has the expected length if it ends at the expected offset."""
        last_offset = max(len(expected_ids) - 1, 0)
        page = await self._search_bugs([*self._build_params(scope), ("offset", last_offset)], COUNT_PAGE_SIZE)
        if page.total_matches is not None:
            return page.total_matches
        expected_tail = [max(map(int, expected_ids))] if expected_ids else []
        return len(expected_ids) if [bug.id for bug in page.bugs] == expected_tail else None
