import asyncio
import gzip
import os

import pytest
from msgspec.structs import replace

from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.config import HttpConfig
from bugmill.errors import BugmillError
from tests.crawler.helpers import (
    make_reports,
)
from tests.tracker import Response


@pytest.mark.parametrize(("options", "expected_peak"), [({}, 4), ({"connections": 2}, 2)])
@pytest.mark.slow
def test_connection_limit_is_reached_and_not_exceeded(serve, harvest, options, expected_peak):
    tracker = serve(make_reports(100), "jira", max_page_size=8, delay_seconds=0.03)
    harvest(tracker, **options)
    assert tracker.peak_requests == tracker.peak_connections == expected_peak


def test_user_agent_names_bugmill_and_the_contact(serve, harvest):
    tracker = serve(make_reports(2), "bugzilla")
    os.environ["BUGMILL_CONTACT"] = "dev01@example.org"
    harvest(tracker)
    (agent,) = {request.headers["User-Agent"] for request in tracker.requests}
    assert agent.startswith("bugmill/") and "dev01@example.org" in agent and "Mozilla" not in agent


def test_queued_requests_are_not_sent_after_a_long_retry_after(serve):
    tracker = serve([], "bugzilla", barrier="maintenance")

    async def send_three_requests():
        client = HttpClient(HttpConfig(connections=1), None)
        client.set_base_url(tracker.url)
        async with client:
            calls = (client.request_json(dict, "/rest/version") for _ in range(3))
            return await asyncio.gather(*calls, return_exceptions=True)

    assert ["run this again after" in str(error) for error in asyncio.run(send_three_requests())] == [
        True
    ] * 3
    assert len(tracker.requests) == 1


@pytest.mark.slow
def test_private_ca_is_trusted_by_option_or_environment(serve, harvest):
    tracker = serve(make_reports(2), "jira", tls=True)
    with pytest.raises(BugmillError, match="--ca-file"):
        harvest(tracker)
    assert harvest(tracker, ca_file=tracker.ca_file).complete
    os.environ["SSL_CERT_FILE"] = str(tracker.ca_file)
    assert harvest(tracker).complete


def test_proxy_is_read_from_the_environment(serve, harvest):
    tracker, proxy = serve(make_reports(2), "bugzilla"), serve([], "bugzilla")

    def forward(request):
        request.path = request.path.removeprefix(tracker.url)
        return tracker.handle_request(request)

    proxy.hook = forward
    os.environ.update(http_proxy=proxy.url, no_proxy="")
    assert harvest(tracker).reports == 2
    assert proxy.requests and not tracker.requests


@pytest.mark.slow
def test_oversized_response_is_split_and_oversized_report_fails_alone(serve, harvest, monkeypatch):
    monkeypatch.setattr("bugmill.crawler.http.client.MAX_RESPONSE_BYTES", 20_000)
    tracker = serve(
        [
            replace(report, description="x" * 30_000) if report.id == "3" else report
            for report in make_reports(20)
        ],
        "jira",
    )

    def compress_response(request):  # The limit is on the decompressed size.
        response = tracker.handle_request(request)
        return Response(
            response.status,
            gzip.compress(response.body),
            response.content_type,
            {"Content-Encoding": "gzip"},
        )

    tracker.hook = compress_response
    result = harvest(tracker)
    assert result.reports == 19
    assert [(failure.report, "over the limit" in failure.reason) for failure in result.failed] == [
        ("3", True)
    ]


def test_double_compressed_response_is_rejected(serve, harvest):
    tracker = serve(make_reports(2), "jira")
    body = gzip.compress(gzip.compress(b'{"issues": [], "total": 0}'))
    double_gzip_response = Response(200, body, "application/json", {"Content-Encoding": "gzip, gzip"})
    tracker.hook = lambda request: request.body and double_gzip_response
    with pytest.raises(BugmillError, match="unsupported Content-Encoding"):
        harvest(tracker)
