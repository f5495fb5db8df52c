"""Atlassian's API gateway, the only host at which Jira Cloud accepts a scoped API token."""

import re
from uuid import UUID

from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.errors import RequestRejectedError, TransientError
from bugmill.crawler.http.response import Response
from bugmill.crawler.jira.schemas import JiraSchema

GATEWAY_URL = "https://api.atlassian.com/ex/jira"
CLOUD_SITE_PATTERN = re.compile(r"https://[a-z0-9-]+\.(?:atlassian\.net|jira\.com)(?::443)?")
"""Domains that Atlassian operates. Any server can claim to be Cloud, so `serverInfo` is not evidence."""


class _TenantInfo(JiraSchema):
    cloud_id: UUID


async def find_gateway_url(client: HttpClient) -> str | None:
    """Return the gateway's base URL for the site at `client.base_url`, or None if the site has none."""
    if not CLOUD_SITE_PATTERN.fullmatch(client.base_url):
        return None
    try:
        tenant = await client.request_json(_TenantInfo, "/_edge/tenant_info")
    except (RequestRejectedError, TransientError) as error:
        if isinstance(error, TransientError) and error.status != 200:
            raise
        return None
    return f"{GATEWAY_URL}/{tenant.cloud_id}"


def is_missing_scope(client: HttpClient, response: Response) -> bool:
    """Return whether the gateway recognized the token, but the token lacks the endpoint's scope."""
    uses_gateway = (client.gateway_url or client.base_url).startswith(f"{GATEWAY_URL}/")
    return (
        uses_gateway and response.status in (401, 403) and "scope" in response.parse_error().message.lower()
    )
