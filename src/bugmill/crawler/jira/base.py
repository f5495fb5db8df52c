"""What Jira Data Center and Jira Cloud have in common."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
from msgspec import Raw

from bugmill.crawler.collector import Collector, Project, RawObject, Scope
from bugmill.crawler.concurrency import run_concurrently
from bugmill.crawler.http.client import QueryParams
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    AuthenticationRequiredError,
    HiddenReportError,
    InvalidCredentialsError,
    RequestRejectedError,
    TransientError,
)
from bugmill.crawler.http.response import Response, decode_as
from bugmill.crawler.jira.schemas import OffsetPage, ProjectInfo
from bugmill.errors import FormatError, UsageError
from bugmill.formats.jira import rest
from bugmill.formats.jira.visibility import SERVICE_PROJECT_TYPE
from bugmill.records import ReportVersion

ISSUE_FIELDS = (*rest.FIELDS, "creator", "labels", "fixVersions", "environment", "parent")
"""A few more than the parser reads, so that a later parser can use them without a new harvest."""

_SERVICE_PROJECT_PREFIX = "service_desk:"
"""Stored in `dialect_state`, before the key of each Service Management project."""
_OFFSET_PAGE_SIZE = 1000


class JiraCollector(Collector):
    requires_project = True
    api_path: ClassVar[str]
    accepts_basic_auth: ClassVar[bool]
    can_search_archived_projects: ClassVar[bool]

    async def sign_in(self, credentials: Credentials) -> None:
        headers = make_authorization_header(credentials, allow_basic_auth=self.accepts_basic_auth)
        self.client.set_authorization(headers)
        self.client.response_checks = [self._check_authentication]
        try:
            await self.client.request_json(dict[str, Any], f"{self.api_path}/myself")
        except AuthenticationRequiredError:
            raise InvalidCredentialsError(self.client.host) from None

    def _check_authentication(self, response: Response) -> None:
        """Jira serves a request with an invalid or expired token anonymously, with status 200."""
        login_reason = response.headers.get("X-Seraph-LoginReason", "")
        is_anonymous = response.status == 200 and response.headers.get("X-AUSERNAME") == "anonymous"
        if "FAILED" in login_reason or "DENIED" in login_reason or is_anonymous or response.status == 401:
            raise InvalidCredentialsError(self.client.host)

    async def find_unlisted_project(self, name: str) -> Project | None:
        """Archived projects are not listed."""
        if not re.fullmatch(r"\w+", name):
            return None
        project = await self._fetch_project(name.upper())
        if project.archived and not self.can_search_archived_projects:
            return None
        return Project(project.key, project.name)

    async def _fetch_project(self, key: str) -> ProjectInfo:
        return await self.client.request_json(ProjectInfo, f"{self.api_path}/project/{quote(key, safe='')}")

    def _record_service_projects(self, projects: Sequence[ProjectInfo]) -> None:
        """Store the service projects in `dialect_state`, since older servers omit the type from an issue."""
        self.dialect_state = [
            _SERVICE_PROJECT_PREFIX + project.key
            for project in projects
            if project.project_type_key == SERVICE_PROJECT_TYPE
        ]

    async def validate_query(self, scope: Scope) -> None:
        try:
            await self.count_reports(scope, ())
        except RequestRejectedError as error:
            if error.status == 400:
                raise UsageError(str(error)) from None
            raise

    async def fetch_report(self, report_id: str) -> list[ReportVersion]:
        params = [("fields", ",".join(ISSUE_FIELDS)), ("expand", "changelog")]
        with _detect_hidden_issue():
            issue = await self.client.request_json(RawObject, f"{self.api_path}/issue/{report_id}", params)
            version = await self._complete_comments(self._parse_issue(msgspec.json.encode(issue)))
            return [await self._complete_history(version)]

    async def load_issues(self, issues: Sequence[Raw]) -> list[ReportVersion]:
        """Parse `issues` and complete their comments. One that fails is omitted, to be fetched alone."""
        complete: list[ReportVersion] = []
        incomplete: list[ReportVersion] = []
        for issue in issues:
            with suppress(FormatError):
                version = self._parse_issue(issue)
                if version.report.summary is not None:
                    (complete if _has_final_comments(version) else incomplete).append(version)

        async def complete_version(version: ReportVersion) -> None:
            with suppress(FormatError, TransientError, HiddenReportError), _detect_hidden_issue():
                complete.append(await self._complete_comments(version))

        await run_concurrently(map(complete_version, incomplete))
        return complete

    def _parse_issue(self, raw_issue: Raw | bytes) -> ReportVersion:
        """Jira may omit an empty security level. The payload states it, so that a removed level clears."""
        issue = decode_as(raw_issue, RawObject)
        fields = bytes(issue.get("fields", b""))
        if fields.startswith(b"{") and b'"summary"' in fields and b'"security"' not in fields:
            issue["fields"] = Raw(b'{"security":null,' + fields[1:])
            raw_issue = msgspec.json.encode(issue)
        version = self.parse_payload("jira", bytes(raw_issue))
        if f"{_SERVICE_PROJECT_PREFIX}{version.report.project}" not in self.dialect_state:
            return version
        project = decode_as(decode_as(fields or b"{}", RawObject).get("project", b"{}"), RawObject)
        return self._replace_field(version, "project", {"projectTypeKey": SERVICE_PROJECT_TYPE, **project})

    def _replace_field(self, version: ReportVersion, name: str, value: object) -> ReportVersion:
        issue = decode_as(version.payload.body, RawObject)
        fields = {**decode_as(issue.get("fields", b"{}"), RawObject), name: value}
        return self.parse_payload("jira", msgspec.json.encode({**issue, "fields": fields}))

    async def _complete_history(self, version: ReportVersion) -> ReportVersion:
        """Return `version` with its whole changelog. Raises `FormatError` if that is unavailable."""
        if not version.report.has_all("changes"):
            raise FormatError("the tracker returned only part of its history")
        return version

    async def _complete_comments(self, version: ReportVersion) -> ReportVersion:
        """Only the comment endpoint expands the properties that mark Data Center's internal comments."""
        if _has_final_comments(version):
            return version
        path = f"{self.api_path}/issue/{version.report.id}/comment"
        comments = await self._fetch_all_pages(path, [("expand", "properties")])
        return self._replace_field(version, "comment", {"total": len(comments), "comments": comments})

    async def _fetch_all_pages(self, path: str, params: QueryParams = ()) -> list[Raw]:
        """Return all rows of an endpoint with offset pagination. A short page need not be the last."""
        rows: list[Raw] = []
        totals = set()
        while True:
            page_params = [*params, ("startAt", len(rows)), ("maxResults", _OFFSET_PAGE_SIZE)]
            page = await self.client.request_json(OffsetPage, path, page_params)
            page_rows = page.comments or page.values
            totals.add(page.total)
            rows += page_rows
            if len(totals) > 1:
                raise FormatError("it changed while it was being fetched")
            if len(rows) >= page.total:
                return rows
            if not page_rows:
                raise FormatError(
                    f"the tracker returned only {len(rows)} of {page.total} comments or changes"
                )


def make_authorization_header(credentials: Credentials, *, allow_basic_auth: bool) -> dict[str, str]:
    """A Cloud service account has no e-mail address, and sends a bearer token as Data Center users do."""
    if allow_basic_auth and credentials.email:
        return {"Authorization": f"Basic {credentials.basic_auth_value}"}
    return {"Authorization": f"Bearer {credentials.token}"}


@contextmanager
def _detect_hidden_issue() -> Iterator[None]:
    """Convert Jira's own rejection of an issue to `HiddenReportError`. A firewall's proves nothing."""
    try:
        yield
    except RequestRejectedError as error:
        # Data Center may respond to an anonymous request with 401.
        if error.status in (401, 403, 404) and error.server_message:
            raise HiddenReportError from None
        raise


def _has_final_comments(version: ReportVersion) -> bool:
    """Return whether `version` holds all of its comments, and the visibility of each."""
    report = version.report
    return report.has_all("comments") and all(comment.visibility_known for comment in report.comments or ())
