"""Jira Data Center and Server."""

import asyncio
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from msgspec import Raw

from bugmill.crawler.collector import ListEntry, PageCallback, Project, Scope
from bugmill.crawler.concurrency import open_task_group
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.errors import RequestRejectedError, TransientError
from bugmill.crawler.http.page_size import AdaptivePageSize
from bugmill.crawler.http.response import decode_as
from bugmill.crawler.jira.base import ISSUE_FIELDS, JiraCollector
from bugmill.crawler.jira.jql import build_jql, to_epoch_milliseconds
from bugmill.crawler.jira.schemas import IssueStub, JiraSchema, ProjectInfo
from bugmill.errors import BugmillError
from bugmill.records import ReportVersion

_TIME_FIELDS = ("created", "updated")
_MAX_LIST_PAGE_SIZE = 1000
_PAGES_IN_MEMORY_PER_CONNECTION = 2


class _SearchPage(JiraSchema):
    issues: list[Raw]
    total: int
    max_results: int = 0


class DataCenterCollector(JiraCollector):
    dialect = "jira"
    max_batch_size = 500
    api_path = "/rest/api/2"
    accepts_basic_auth = False
    can_search_archived_projects = False

    def __init__(self, client: HttpClient) -> None:
        super().__init__(client)
        self.list_page_size = AdaptivePageSize(_MAX_LIST_PAGE_SIZE)
        self.page_slots = asyncio.Semaphore(_PAGES_IN_MEMORY_PER_CONNECTION * client.config.connections)
        """Bounds the pages in memory, however many projects are being listed."""

    async def list_projects(self) -> list[Project]:
        projects = await self.client.request_json(list[ProjectInfo], f"{self.api_path}/project")
        self._record_service_projects(projects)
        return [Project(project.key, project.name) for project in projects]

    async def search_issues(
        self, jql: str, fields: Sequence[str], page_size: int, **extra_arguments: object
    ) -> _SearchPage:
        expand = ["changelog"] if fields is ISSUE_FIELDS else []
        body = {"jql": jql, "fields": fields, "expand": expand, "maxResults": page_size, **extra_arguments}
        path = f"{self.api_path}/search"
        return await self.client.request_json(_SearchPage, path, body=body, is_splittable=page_size > 1)

    async def load_issues(self, issues: Sequence[Raw]) -> list[ReportVersion]:
        """Also omit the issues with an incomplete changelog."""
        versions = await super().load_issues(issues)
        return [
            version
            for version in versions
            if version.report.changes is not None and not version.report.partial
        ]

    async def list_reports(
        self, scope: Scope, on_page: PageCallback, changed_since: datetime | None, with_content: bool
    ) -> None:
        async with open_task_group() as group:
            paginator = _KeysetPaginator(self, build_jql(scope, changed_since), on_page, group)
            paginator.start_partition(_Partition(with_content))

    async def count_reports(self, scope: Scope, expected_ids: Collection[str]) -> int:
        return (await self.search_issues(build_jql(scope), ("id",), 0)).total

    async def fetch_batch(self, report_ids: Sequence[str]) -> list[ReportVersion]:
        jql = f"id in ({','.join(report_ids)})"
        try:
            # With validation, one deleted issue makes the whole query an error.
            page = await self.search_issues(jql, ISSUE_FIELDS, len(report_ids), validateQuery=False)
        except RequestRejectedError as error:
            if error.status != 400:
                raise
            return []  # The server validates regardless, so the caller fetches the issues one by one.
        return await self.load_issues(page.issues)


@dataclass
class _Partition:
    """The unlisted issues created in [`start_ms`, `stop_ms`). None is an open end."""

    with_content: bool
    start_ms: int | None = None
    stop_ms: int | None = None
    offset: int = 0
    """How many of the issues created exactly at `start_ms` have been listed."""
    after_key: str | None = None
    """If set, issues created exactly at `start_ms` are listed only after this key."""

    def build_jql_suffix(self) -> str:
        suffix = ""
        if self.start_ms is not None:
            suffix += f" AND created >= {self.start_ms}"
        if self.stop_ms is not None:
            suffix += f" AND created < {self.stop_ms}"
        if self.after_key:
            suffix += f" AND (created > {self.start_ms} OR key > {json.dumps(self.after_key)})"
        return f"{suffix} ORDER BY created ASC, key ASC"


class _KeysetPaginator:
    """Lists a query's issues by keyset pagination on `created`, with one time partition per connection.

    Offsets skip rows when an issue is deleted during the listing and may end at 10,000, and `id > N` is not
    a numeric comparison in JQL. Creation times are immutable. Offsets are used only within a tie.
    """

    def __init__(
        self, collector: DataCenterCollector, jql: str, on_page: PageCallback, group: asyncio.TaskGroup
    ) -> None:
        self._collector = collector
        self._jql = jql
        self._on_page = on_page
        self._group = group
        self._idle_connections = collector.client.config.connections
        self._total: int | None = None
        self._newest_created_ms: int | None = None

    def start_partition(self, partition: _Partition) -> None:
        self._idle_connections -= 1
        self._group.create_task(self._process_page(partition))

    async def _process_page(
        self, partition: _Partition, previous_total: int | None = None, last_key: str = ""
    ) -> None:
        """Fetch a page and schedule the next one before parsing, so that parsing overlaps with I/O."""
        async with self._collector.page_slots:
            page = await self._fetch_page(partition)
            self._total = self._total or (page.total if page else None)
            if partition.offset and page and page.total != previous_total:
                partition.offset = 0  # The tied issues may have shifted under the offset.
                self._group.create_task(self._process_page(partition))
            elif page is None or (not page.issues and 0 < partition.offset < page.total):
                self._continue_after_key(partition, last_key)
            else:
                await self._schedule_next_page(partition, page)
                await self._on_page(await self._parse_entries(page, partition.with_content), self._total)

    async def _fetch_page(self, partition: _Partition) -> _SearchPage | None:
        """Return the partition's next page, or None if its offset exceeds the server's result window."""
        collector = self._collector
        fields = ISSUE_FIELDS if partition.with_content else _TIME_FIELDS
        page_size = collector.batch_size if partition.with_content else collector.list_page_size
        jql = self._jql + partition.build_jql_suffix()
        try:
            return await page_size.fetch_largest_page(
                partial(collector.search_issues, jql, fields, startAt=partition.offset)
            )
        except TransientError as error:
            if partition.offset and error.status == 500:
                return None
            if not partition.with_content:
                raise
        partition.with_content = False  # One broken issue fails a whole page. Fetching by id isolates it.
        return await self._fetch_page(partition)

    def _continue_after_key(self, partition: _Partition, last_key: str) -> None:
        """Get past the result window, within a tie, by filtering on the key instead of using an offset."""
        if not last_key or last_key == partition.after_key:
            host = self._collector.client.host
            raise BugmillError(f"{host} stops listing issues before the end; run this again later.")
        partition.offset, partition.after_key = 0, last_key
        self._group.create_task(self._process_page(partition))

    async def _schedule_next_page(self, partition: _Partition, page: _SearchPage) -> None:
        # Issues that are in the index but no longer in the database are silently omitted from a page.
        row_count = len(page.issues) or page.max_results
        remaining_count = page.total - partition.offset - row_count
        if remaining_count <= 0 or not row_count:
            self._idle_connections += 1
            return
        last_issue = decode_as(page.issues[-1], IssueStub) if page.issues else IssueStub(0)
        if page.issues and (partition.start_ms is None or last_issue.created_ms > partition.start_ms):
            partition.start_ms, partition.offset, partition.after_key = last_issue.created_ms, 0, None
            await self._split_partition(partition, math.ceil(remaining_count / row_count))
        else:
            partition.offset += row_count
        self._group.create_task(self._process_page(partition, page.total, last_issue.key))

    async def _split_partition(self, partition: _Partition, remaining_pages: int) -> None:
        """Give equal time ranges of `partition` to the idle connections."""
        start_ms = partition.start_ms
        if remaining_pages < 2 or self._idle_connections <= 0 or start_ms is None:
            return
        duration_ms = (partition.stop_ms or await self._fetch_newest_created_ms()) - start_ms
        part_count = min(self._idle_connections + 1, remaining_pages, duration_ms)
        for part_index in range(part_count - 1, 0, -1):
            boundary_ms = start_ms + duration_ms * part_index // part_count
            self.start_partition(_Partition(partition.with_content, boundary_ms, partition.stop_ms))
            partition.stop_ms = boundary_ms

    async def _fetch_newest_created_ms(self) -> int:
        if self._newest_created_ms is None:
            page = await self._collector.search_issues(f"{self._jql} ORDER BY created DESC", _TIME_FIELDS, 1)
            if page.issues:
                self._newest_created_ms = decode_as(page.issues[0], IssueStub).created_ms
            else:
                self._newest_created_ms = to_epoch_milliseconds(self._collector.client.get_server_time())
        return self._newest_created_ms

    async def _parse_entries(self, page: _SearchPage, with_content: bool) -> list[ListEntry]:
        versions = await self._collector.load_issues(page.issues) if with_content else []
        entries = [ListEntry(version.report.id, version.report.updated_at, version) for version in versions]
        if len(versions) < len(page.issues):
            loaded_ids = {entry.id for entry in entries}
            stub_entries = (decode_as(issue, IssueStub).to_list_entry() for issue in page.issues)
            entries += [entry for entry in stub_entries if entry.id not in loaded_ids]
        return entries
