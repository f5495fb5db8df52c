"""Detect a Jira, and whether it is Cloud or Data Center."""

from bugmill.crawler.collector import Collector
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import AuthenticationRequiredError, RedirectError
from bugmill.crawler.jira import SERVER_INFO_PATH
from bugmill.crawler.jira.base import make_authorization_header
from bugmill.crawler.jira.cloud import CloudCollector
from bugmill.crawler.jira.data_center import DataCenterCollector
from bugmill.crawler.jira.schemas import JiraSchema


class _ServerInfo(JiraSchema):
    version: str
    deployment_type: str = "Server"


async def probe_jira(client: HttpClient, credentials: Credentials | None) -> Collector:
    try:
        server_info = await client.request_json(_ServerInfo, SERVER_INFO_PATH)
    except (AuthenticationRequiredError, RedirectError):
        if not credentials:
            raise
        client.set_authorization(make_authorization_header(credentials, allow_basic_auth=True))
        server_info = await client.request_json(_ServerInfo, SERVER_INFO_PATH)
    return CloudCollector(client) if server_info.deployment_type == "Cloud" else DataCenterCollector(client)
