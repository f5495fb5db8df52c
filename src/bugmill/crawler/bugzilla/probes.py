"""Detect a Bugzilla's REST API, and which fork serves it."""

import re
from contextlib import suppress

from msgspec import Struct

from bugmill.crawler.bugzilla.forks import MozillaCollector, RedHatCollector
from bugmill.crawler.bugzilla.rest import RestCollector
from bugmill.crawler.collector import Collector
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import RequestRejectedError

_MOZILLA_VERSION = re.compile(r"20\d{6}")
"""Mozilla's version numbers are dates."""


class _VersionResponse(Struct):
    version: str


async def probe_rest(
    client: HttpClient, credentials: Credentials | None, api_path: str = "/rest"
) -> Collector:
    version = await _fetch_version(client, credentials, f"{api_path}/version")
    if _MOZILLA_VERSION.match(version):
        return MozillaCollector(client, api_path)
    if "rh" in version:
        return RedHatCollector(client, api_path)
    return RestCollector(client, api_path)


async def probe_rest_cgi(client: HttpClient, credentials: Credentials | None) -> Collector:
    """Probe a server that lacks the rewrite rule for `/rest`."""
    return await probe_rest(client, credentials, "/rest.cgi")


async def _fetch_version(client: HttpClient, credentials: Credentials | None, path: str) -> str:
    try:
        return (await client.request_json(_VersionResponse, path)).version
    except RequestRejectedError as error:
        if not credentials or error.status == 404:
            raise
        # The site requires a login, and each fork takes the API key differently.
        for collector_class in (MozillaCollector, RedHatCollector, RestCollector):
            collector_class.set_api_key(client, credentials.token)
            with suppress(RequestRejectedError):
                return (await client.request_json(_VersionResponse, path)).version
        raise
