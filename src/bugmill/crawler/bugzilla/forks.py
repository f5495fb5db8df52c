"""How the REST APIs of Mozilla's and Red Hat's forks differ from upstream Bugzilla's."""

from collections.abc import Collection
from functools import partial
from typing import ClassVar

from msgspec import Struct

from bugmill.crawler.bugzilla.rest import BUG_FIELDS, RestCollector
from bugmill.crawler.collector import RawObject, Scope
from bugmill.crawler.http.client import HttpClient, QueryParams
from bugmill.crawler.http.errors import RetryLaterError, TransientError
from bugmill.crawler.http.response import Response

_SEARCH_TIMEOUT_CODE = 1001
_BLOCK_SECONDS = 3600


class _CountResponse(Struct):
    bug_count: int


class MozillaCollector(RestCollector):
    """One search returns bugs with their comments and history."""

    dialect = "mozilla"
    max_batch_size = 200
    field_params: ClassVar[QueryParams] = [("include_fields", ",".join((*BUG_FIELDS, "comments", "history")))]

    def __init__(self, client: HttpClient, api_path: str) -> None:
        super().__init__(client, api_path)
        client.response_checks += [partial(raise_if_blocked, client.host), self._check_search_timeout]
        client.set_default_rate(1, burst_size=10)  # The server blocks at 75 anonymous reads a minute.

    @staticmethod
    def set_api_key(client: HttpClient, api_key: str) -> None:
        client.set_authorization({"X-BUGZILLA-API-KEY": api_key})

    def _check_search_timeout(self, response: Response) -> None:
        """The fork reports a search that exceeds its database's time limit as a client error."""
        if response.status == 400 and response.parse_error().code == _SEARCH_TIMEOUT_CODE:
            raise TransientError(self.client.host, "the search timed out", response.status, is_too_large=True)

    async def _is_authenticated(self) -> bool:
        return "id" in await self.client.request_json(RawObject, f"{self._api_path}/whoami")

    async def count_reports(self, scope: Scope, expected_ids: Collection[str]) -> int | None:
        params: QueryParams = [*self._build_params(scope), ("count_only", 1), ("limit", 0)]
        path = f"{self._api_path}/bug"
        try:
            return (
                await self.client.request_json(_CountResponse, path, params, is_splittable=True)
            ).bug_count
        except TransientError as error:
            if not error.is_too_large:
                raise
            return None  # A count has no page size to reduce. The caller compares the list of ids instead.


class RedHatCollector(RestCollector):
    dialect = "redhat"
    max_batch_size = 100  # The server cancels a query after two minutes.
    field_params: ClassVar[QueryParams] = [
        ("include_fields", ",".join((*BUG_FIELDS, "comments"))),
        ("extra_fields", "comments"),
    ]

    @staticmethod
    def set_api_key(client: HttpClient, api_key: str) -> None:
        client.set_authorization({"Authorization": f"Bearer {api_key}"})


def raise_if_blocked(host: str, response: Response) -> None:
    """Mozilla blocks an IP address for an hour, and every request in that time restarts the hour."""
    starts_block = response.status == 400 and "rate limit" in response.parse_error().message.lower()
    is_blocked = response.status == 429 and response.retry_after_seconds is None
    if starts_block or is_blocked:
        reason = f"{host} has blocked this address for an hour, and any request restarts the hour"
        raise RetryLaterError(reason, _BLOCK_SECONDS)
