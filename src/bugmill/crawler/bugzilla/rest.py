"""The REST API of Bugzilla 5."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from bugmill.crawler.bugzilla.base import COUNT_PAGE_SIZE, BugzillaCollector, SearchPage
from bugmill.crawler.collector import Project, RawObject, Scope
from bugmill.crawler.concurrency import run_concurrently
from bugmill.crawler.http.client import HttpClient, QueryParams
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    AuthenticationRequiredError,
    HiddenReportError,
    InvalidCredentialsError,
    RequestRejectedError,
)
from bugmill.crawler.http.response import Response
from bugmill.errors import FormatError
from bugmill.formats.bugzilla import rest
from bugmill.records import ReportVersion

BUG_FIELDS = (*rest.FIELDS, "classification", "op_sys", "platform", "target_milestone", "whiteboard", "url")
"""The parser's fields, and those that cost the server no further database query."""

_HIDDEN_BUG_CODES = (100, 101, 102)
"""Invalid id, no such bug, and access denied."""
_INVALID_API_KEY_CODE = 306
_INVALID_API_KEY = "0" * 40
_PUBLIC_PARAMETERS = {"maintainer", "requirelogin"}


class _Product(Struct):
    name: str


class _ProductsResponse(Struct):
    products: list[_Product]


class _BugsResponse(Struct):
    bugs: list[RawObject]


class _CommentsResponse(Struct):
    bugs: dict[str, RawObject]


class _ParametersResponse(Struct):
    parameters: dict[str, Any]


class RestCollector(BugzillaCollector):
    dialect = "bugzilla"
    max_batch_size = 500  # With ids of eight digits, a URL stays under the usual limit of 8 KiB.
    field_params: ClassVar[QueryParams] = [("include_fields", ",".join(BUG_FIELDS))]

    def __init__(self, client: HttpClient, api_path: str) -> None:
        super().__init__(client)
        self._api_path = api_path

    @staticmethod
    def set_api_key(client: HttpClient, api_key: str) -> None:
        client.set_authorization({}, [("Bugzilla_api_key", api_key)])  # Bugzilla 5 ignores the header.

    async def sign_in(self, credentials: Credentials) -> None:
        self.set_api_key(self.client, credentials.token)
        self.client.response_checks.append(self._check_api_key)
        try:
            is_authenticated = await self._is_authenticated()
        except AuthenticationRequiredError:
            is_authenticated = False
        except RequestRejectedError as error:
            if error.status != 404:
                raise
            is_authenticated = await self._server_validates_keys(credentials.token)
        if not is_authenticated:
            raise InvalidCredentialsError(self.client.host)

    async def _is_authenticated(self) -> bool:
        response = await self.client.request_json(_ParametersResponse, f"{self._api_path}/parameters")
        return bool(response.parameters.keys() - _PUBLIC_PARAMETERS)

    async def _server_validates_keys(self, api_key: str) -> bool:
        """Return whether the server rejects an invalid key, which proves that it does not ignore keys."""
        self.client.response_checks.remove(self._check_api_key)
        self.set_api_key(self.client, _INVALID_API_KEY)
        try:
            await self._search_bugs(self._build_params(Scope()), 1)
        except RequestRejectedError as error:
            return error.error_code == _INVALID_API_KEY_CODE
        finally:
            self.set_api_key(self.client, api_key)
            self.client.response_checks.append(self._check_api_key)
        return False

    def _check_api_key(self, response: Response) -> None:
        if response.status != 200 and response.parse_error().code == _INVALID_API_KEY_CODE:
            raise InvalidCredentialsError(self.client.host)

    async def list_projects(self) -> list[Project]:
        return await self._fetch_products("type", "accessible")

    async def find_unlisted_project(self, name: str) -> Project | None:
        products = await self._fetch_products("names", name)
        return next((product for product in products if product.key.casefold() == name.casefold()), None)

    async def _fetch_products(self, filter_name: str, filter_value: str) -> list[Project]:
        params = [(filter_name, filter_value), ("include_fields", "name")]
        response = await self.client.request_json(_ProductsResponse, f"{self._api_path}/product", params)
        return [Project(product.name, product.name) for product in response.products]

    async def _search_bugs(
        self, params: QueryParams, page_size: int, time_fields: Sequence[str] = ()
    ) -> SearchPage:
        params = [*params, ("limit", page_size), ("include_fields", ",".join(("id", *time_fields)))]
        return await self.client.request_json(
            SearchPage, f"{self._api_path}/bug", params, is_splittable=page_size > COUNT_PAGE_SIZE
        )

    async def fetch_batch(self, report_ids: Sequence[str]) -> list[ReportVersion]:
        bugs: dict[str, RawObject] = {}
        while report_ids:
            page = await self._fetch_bugs(report_ids)
            bugs |= page
            # Missing ids below the last returned one are hidden. Those above it may have been truncated.
            last_id = max(map(int, page), default=math.inf)
            report_ids = [bug_id for bug_id in report_ids if int(bug_id) > last_id]
        await self._add_comments_and_history(bugs)
        versions = []
        for bug in bugs.values():
            with suppress(FormatError):
                versions.append(self._parse_bug(bug))
        return versions

    async def _fetch_bugs(self, bug_ids: Sequence[str]) -> dict[str, RawObject]:
        params: QueryParams = [
            ("id", ",".join(bug_ids)),
            ("limit", len(bug_ids)),
            ("order", "bug_id"),
            *self.field_params,
        ]
        response = await self.client.request_json(
            _BugsResponse, f"{self._api_path}/bug", params, is_splittable=len(bug_ids) > 1
        )
        return {bug_id: bug for bug in response.bugs if (bug_id := _get_bug_id(bug)) in bug_ids}

    async def fetch_report(self, report_id: str) -> list[ReportVersion]:
        path = f"{self._api_path}/bug/{report_id}"
        with _detect_hidden_bug():
            response = await self.client.request_json(_BugsResponse, path, self.field_params)
        if not response.bugs:
            raise HiddenReportError
        await self._add_comments_and_history({report_id: response.bugs[0]})
        return [self._parse_bug(response.bugs[0])]

    def _parse_bug(self, bug: RawObject) -> ReportVersion:
        if not bug.keys() >= {"comments", "history"}:
            raise FormatError("the tracker omitted its comments or history")
        return self.parse_payload("bugzilla", msgspec.json.encode(bug, order="sorted"))

    async def _add_comments_and_history(self, bugs: dict[str, RawObject]) -> None:
        """These are fetched after the bugs, so an edit in between leaves a bug stale for the next scan."""
        with _detect_hidden_bug():
            await run_concurrently(
                [self._add_member(bugs, "comments", "comment"), self._add_member(bugs, "history", "history")]
            )

    async def _add_member(self, bugs: dict[str, RawObject], member: str, endpoint: str) -> None:
        """Fetch `member` from `endpoint` for each of `bugs` that lacks it, in one request."""
        bug_ids = [bug_id for bug_id, bug in bugs.items() if member not in bug]
        if not bug_ids:
            return
        path = f"{self._api_path}/bug/{bug_ids[0]}/{endpoint}"
        params = [("ids", bug_id) for bug_id in bug_ids[1:]]
        if member == "comments":
            comments = await self.client.request_json(
                _CommentsResponse, path, params, is_splittable=bool(params)
            )
            fetched_bugs = comments.bugs
        else:
            histories = await self.client.request_json(
                _BugsResponse, path, params, is_splittable=bool(params)
            )
            fetched_bugs = {_get_bug_id(bug): bug for bug in histories.bugs}
        for bug_id in bug_ids:
            if member in fetched_bugs.get(bug_id, ()):
                bugs[bug_id][member] = fetched_bugs[bug_id][member]


@contextmanager
def _detect_hidden_bug() -> Iterator[None]:
    """Convert the rejection of a bug to `HiddenReportError`. One private bug fails a batch with a 401."""
    try:
        yield
    except RequestRejectedError as error:
        if error.error_code in _HIDDEN_BUG_CODES:
            raise HiddenReportError from None
        raise


def _get_bug_id(bug: RawObject) -> str:
    return bytes(bug.get("id", b"")).decode(errors="replace").strip('"')
