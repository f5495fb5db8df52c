"""Jira Cloud. Its texts are ADF documents, which are stored unchanged and converted by the parser."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw

from bugmill.crawler.collector import PageCallback, Project, RawObject, Scope
from bugmill.crawler.concurrency import run_concurrently
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    InvalidCredentialsError,
    MissingScopeError,
    RequestRejectedError,
    TransientError,
    suppress_not_found,
)
from bugmill.crawler.http.page_size import AdaptivePageSize
from bugmill.crawler.http.response import Response, decode_as
from bugmill.crawler.jira.base import ISSUE_FIELDS, JiraCollector
from bugmill.crawler.jira.gateway import find_gateway_url, is_missing_scope
from bugmill.crawler.jira.jql import build_jql
from bugmill.crawler.jira.schemas import IssueStub, JiraSchema, ProjectInfo
from bugmill.errors import BugmillError, FormatError
from bugmill.records import ReportVersion

_TRUNCATION_WARNING = re.compile(r"truncat|limit.exceeded|incomplete|partial", re.IGNORECASE)
_ENGLISH_HEADERS = {"Accept-Language": "en", "X-Force-Accept-Language": "true"}
"""Without both, field values are translated into the account's language, and changelog values are not."""
_MAX_LIST_PAGE_SIZE = 5000
"""The server allows this for ids alone, and 100 with any other field."""
_CHANGELOG_PAGE_SIZE = 10_000


class _TokenPage(JiraSchema, kw_only=True):
    next_page_token: str | None = None


class _SearchPage(_TokenPage):
    issues: list[IssueStub]
    warnings: list[Any] | None = None


class _IssueChangelog(JiraSchema):
    issue_id: str | int
    change_histories: tuple[Raw, ...] = ()


class _ChangelogPage(_TokenPage):
    issue_change_logs: list[_IssueChangelog]


class _BulkIssues(JiraSchema):
    issues: list[Raw]


class _ApproximateCount(JiraSchema):
    count: int


class _EmbeddedChangelog(JiraSchema):
    histories: tuple[Raw, ...] = ()


class _IssueWithChangelog(JiraSchema):
    changelog: _EmbeddedChangelog = msgspec.field(default_factory=_EmbeddedChangelog)


class CloudCollector(JiraCollector):
    dialect = "jira-cloud"
    max_batch_size = 100
    has_exact_count = False
    api_path = "/rest/api/3"
    accepts_basic_auth = True
    can_search_archived_projects = True

    def __init__(self, client: HttpClient) -> None:
        super().__init__(client)
        self._list_page_size = AdaptivePageSize(_MAX_LIST_PAGE_SIZE)
        self._max_embedded_history_length = 1
        self._has_bulk_changelog = True
        self._is_archived_by_key: dict[str, bool] = {}
        client.headers = dict(_ENGLISH_HEADERS)

    async def sign_in(self, credentials: Credentials) -> None:
        """Try the site, and then the gateway, since a scoped token is indistinguishable from any other."""
        # `/myself` requires the scope read:jira-user, which harvesting does not.
        with suppress(MissingScopeError):
            try:
                await super().sign_in(credentials)
            except InvalidCredentialsError:
                self.client.clear_authorization()
                self.client.response_checks = []
                self.client.gateway_url = await find_gateway_url(self.client)
                if not self.client.gateway_url:
                    raise
                await super().sign_in(credentials)

    def _check_authentication(self, response: Response) -> None:
        if is_missing_scope(self.client, response):
            raise MissingScopeError(
                f"The token in BUGMILL_TOKEN lacks a scope that {self.client.host} requires; create one "
                "with the scope read:jira-work."
            )
        super()._check_authentication(response)

    async def list_projects(self) -> list[Project]:
        rows = await self._fetch_all_pages(f"{self.api_path}/project/search")
        projects = (decode_as(row, ProjectInfo) for row in rows)
        return [Project(project.key, project.name) for project in projects]

    async def list_reports(
        self, scope: Scope, on_page: PageCallback, changed_since: datetime | None, with_content: bool
    ) -> None:
        """Search omits an archived project's issues, so an empty result prompts a check for that."""
        key = scope.project or ""
        issue_count = await self._list_issues(scope, on_page, changed_since)
        if issue_count or key in self._is_archived_by_key:
            return
        self._is_archived_by_key[key] = False
        with suppress_not_found():
            self._is_archived_by_key[key] = (await self._fetch_project(key)).archived
        if self._is_archived_by_key[key]:
            await self._list_issues(scope, on_page, changed_since)

    async def _list_issues(self, scope: Scope, on_page: PageCallback, changed_since: datetime | None) -> int:
        """Pass each page of the search to `on_page`, and return the number of issues."""
        body: dict[str, object] = {
            "jql": f"{build_jql(scope, changed_since)} ORDER BY created ASC, key ASC",
            "fields": ["updated" if changed_since else "id"],
        }
        if self._is_archived_by_key.get(scope.project or ""):
            # Cloud rejects unknown properties, and not every site may know this one.
            body["includeArchivedProjects"] = True
        issue_count = 0
        async for page in self._iterate_pages(self._fetch_search_page, body):
            issue_count += len(page.issues)
            for warning in page.warnings or ():
                self._record_warning(warning)
            await on_page([issue.to_list_entry() for issue in page.issues], None)
        return issue_count

    async def _fetch_search_page(self, body: dict[str, object]) -> _SearchPage:
        path = f"{self.api_path}/search/jql"

        async def fetch_page(size: int) -> _SearchPage:
            sized_body = body | {"maxResults": size}
            return await self.client.request_json(_SearchPage, path, body=sized_body, is_splittable=size > 1)

        return await self._list_page_size.fetch_largest_page(fetch_page)

    def _record_warning(self, warning: object) -> None:
        text = warning.get("message", warning) if isinstance(warning, dict) else warning
        messages = self.truncation_warnings if _TRUNCATION_WARNING.search(str(warning)) else self.notes
        messages.add(f"{self.client.host} warns: {self.client.sanitize_message(str(text))}.")

    async def _iterate_pages[P: _TokenPage](
        self, fetch_page: Callable[[dict[str, object]], Awaitable[P]], body: dict[str, object]
    ) -> AsyncIterator[P]:
        """Yield `fetch_page(body)`, and each page that follows it by `nextPageToken`."""
        page, seen_tokens = await fetch_page(body), set()
        yield page
        while token := page.next_page_token:
            if token in seen_tokens:
                raise BugmillError(f"{self.client.host} repeats a page token; run this again later.")
            seen_tokens.add(token)
            page = await fetch_page(body | {"nextPageToken": token})
            yield page

    async def count_reports(self, scope: Scope, expected_ids: Collection[str]) -> int:
        path = f"{self.api_path}/search/approximate-count"
        return (await self.client.request_json(_ApproximateCount, path, body={"jql": build_jql(scope)})).count

    async def fetch_batch(self, report_ids: Sequence[str]) -> list[ReportVersion]:
        body = {"issueIdsOrKeys": report_ids, "fields": ISSUE_FIELDS, "expand": ["changelog"]}
        response = await self.client.request_json(
            _BulkIssues, f"{self.api_path}/issue/bulkfetch", body=body, is_splittable=len(report_ids) > 1
        )
        versions = await self.load_issues(response.issues)
        # An embedded changelog is truncated to an unstated length, and its `total` may be truncated too.
        # One that is shorter than another cannot have been truncated.
        lengths = [_count_embedded_histories(version) for version in versions]
        self._max_embedded_history_length = max([self._max_embedded_history_length, *lengths])
        complete: list[ReportVersion] = []
        possibly_truncated: list[ReportVersion] = []
        for version, length in zip(versions, lengths, strict=True):
            if version.report.has_all("changes") and length < self._max_embedded_history_length:
                complete.append(version)
            else:
                possibly_truncated.append(version)
        return complete + await self._complete_histories(possibly_truncated)

    async def _complete_history(self, version: ReportVersion) -> ReportVersion:
        histories = await self._fetch_all_pages(f"{self.api_path}/issue/{version.report.id}/changelog")
        return self._replace_changelog(version, histories)

    async def _complete_histories(self, versions: list[ReportVersion]) -> list[ReportVersion]:
        """Return `versions` with their whole changelogs. One that fails is omitted, to be fetched alone."""
        if self._has_bulk_changelog and len(versions) > 1:
            try:
                histories_by_id = await self._fetch_bulk_changelog(
                    [version.report.id for version in versions]
                )
            except RequestRejectedError:  # The bulk endpoint rejects anonymous requests.
                self._has_bulk_changelog = False
            else:
                return [
                    self._replace_changelog(version, histories_by_id[version.report.id])
                    for version in versions
                    if version.report.id in histories_by_id
                ]
        complete = []

        async def complete_version(version: ReportVersion) -> None:
            with suppress(FormatError, TransientError, RequestRejectedError):
                complete.append(await self._complete_history(version))

        await run_concurrently(map(complete_version, versions))
        return complete

    async def _fetch_bulk_changelog(self, issue_ids: list[str]) -> dict[str, list[Raw]]:
        async def fetch_page(body: dict[str, object]) -> _ChangelogPage:
            path = f"{self.api_path}/changelog/bulkfetch"
            return await self.client.request_json(_ChangelogPage, path, body=body, is_splittable=True)

        histories_by_id: dict[str, list[Raw]] = defaultdict(list)
        first_body: dict[str, object] = {"issueIdsOrKeys": issue_ids, "maxResults": _CHANGELOG_PAGE_SIZE}
        async for page in self._iterate_pages(fetch_page, first_body):
            for changelog in page.issue_change_logs:
                histories_by_id[str(changelog.issue_id)] += changelog.change_histories
        return histories_by_id

    def _replace_changelog(self, version: ReportVersion, histories: list[Raw]) -> ReportVersion:
        issue = decode_as(version.payload.body, RawObject)
        changelog = {"total": len(histories), "histories": histories}
        return self.parse_payload("jira", msgspec.json.encode({**issue, "changelog": changelog}))


def _count_embedded_histories(version: ReportVersion) -> int:
    return len(decode_as(version.payload.body, _IssueWithChangelog).changelog.histories)
