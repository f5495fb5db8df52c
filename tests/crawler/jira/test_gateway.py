import re

import pytest

from bugmill.crawler.jira import gateway as gateway_module
from bugmill.errors import BugmillError
from tests.crawler.helpers import query_rows, set_credentials
from tests.tracker import TOKEN, Response
from tests.tracker.samples import make_report

WORK_SCOPE, USER_SCOPE = "read:jira-work", "read:jira-user"


@pytest.fixture
def serve_site_and_gateway(serve, monkeypatch):
    """Start a site and a gateway on separate loopback ports, and set the credentials for the site."""

    def start_trackers(scopes, *, is_cloud_domain=True, token=TOKEN):
        issues = [make_report(1, "ONE-1"), make_report(2, "ONE-2", restricted=True)]
        site, gateway = (serve(issues, "jira-cloud", token_scopes=scopes) for _ in range(2))
        monkeypatch.setattr(gateway_module, "GATEWAY_URL", f"{gateway.url}/ex/jira")
        if is_cloud_domain:
            monkeypatch.setattr(gateway_module, "CLOUD_SITE_PATTERN", re.compile(re.escape(site.url)))
        set_credentials(site.url, "jira-cloud", token)
        return site, gateway

    return start_trackers


@pytest.mark.parametrize("scopes", [(WORK_SCOPE,), (WORK_SCOPE, USER_SCOPE)])
@pytest.mark.slow
def test_scoped_token_works_from_the_site_url(serve_site_and_gateway, harvest, warehouse, scopes):
    site, _ = serve_site_and_gateway(scopes)
    result = harvest(site)
    assert (result.signed_in, result.complete, result.reports) == (True, True, 2)
    assert query_rows(warehouse, "SELECT DISTINCT source FROM reports") == [
        {"source": site.url[len("http://") :]}
    ]
    signed_paths = [request.path for request in site.requests if "Authorization" in request.headers]
    assert signed_paths == ["/rest/api/3/myself"]


def test_unscoped_token_is_not_sent_to_the_gateway(serve_site_and_gateway, harvest):
    site, gateway = serve_site_and_gateway(None)
    assert harvest(site).reports == 2
    assert gateway.requests == []


def test_invalid_token_is_rejected_at_both_addresses(serve_site_and_gateway, harvest):
    site, gateway = serve_site_and_gateway((WORK_SCOPE,), token="invalid")
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(site)
    assert len(gateway.requests) == 1


def test_error_names_the_missing_scope(serve_site_and_gateway, harvest):
    site, _ = serve_site_and_gateway((USER_SCOPE,))
    with pytest.raises(BugmillError, match=WORK_SCOPE):
        harvest(site)


def test_gateway_is_not_used_for_a_site_outside_the_cloud_domains(serve_site_and_gateway, harvest):
    site, gateway = serve_site_and_gateway((WORK_SCOPE,), is_cloud_domain=False)
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(site)
    assert gateway.requests == []


@pytest.mark.parametrize("response", [Response.from_json({"cloudId": "../other"}), Response.from_status(404)])
def test_gateway_is_not_used_without_a_valid_cloud_id(serve_site_and_gateway, harvest, response):
    site, gateway = serve_site_and_gateway((WORK_SCOPE,))
    site.hook = lambda request: request.path.endswith("/tenant_info") and response
    with pytest.raises(BugmillError, match="does not accept the credentials"):
        harvest(site)
    assert gateway.requests == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.atlassian.net", True),
        ("https://example.jira.com:443", True),
        ("http://example.atlassian.net", False),
        ("https://example.atlassian.net.example.org", False),
        ("https://example.org/example.atlassian.net", False),
        ("https://example-atlassian.net", False),
    ],
)
def test_cloud_site_pattern(url, expected):
    assert bool(gateway_module.CLOUD_SITE_PATTERN.fullmatch(url)) is expected
