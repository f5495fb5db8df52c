import json

import pytest

from bugmill.serving.http import security
from tests.serving.http.conftest import PASSWORD, REQUEST, fetch_suggestion, start_server

pytestmark = pytest.mark.slow


def test_body_size_is_limited_with_and_without_content_length(client):
    assert fetch_suggestion(client, description="disk " * 200_000)["fixers"]
    body = json.dumps({"description": "x" * security.MAX_BODY_BYTES}).encode()
    for content in (body, iter([body[:1000], body[1000:]])):
        assert client.post("/api/suggest", content=content).status_code == 413


@pytest.mark.parametrize("path", ["/", "/api/run", "/report.html", "/static/page.js", "/openapi.json"])
def test_only_a_loopback_host_header_is_accepted_without_a_password(client, path):
    for host in ("localhost:1", "LOCALHOST", "127.0.0.1:8000", "[::1]:80"):
        response = client.get(path, headers={"Host": host})
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org", "a@localhost", ""):
        assert client.get(path, headers={"Host": host}).status_code == 400


def test_every_route_requires_the_password_if_one_is_set(finished_run):
    with start_server(finished_run, PASSWORD, unavailable="DEV01") as client:
        for path in ("/", "/api/run", "/api/suggest?summary=a", "/report.html", "/static/page.js"):
            for authorization in (
                "",
                "Bearer",
                f"Bearer {PASSWORD}x",
                PASSWORD,
                "Basic !",
                f"Basic {PASSWORD}",
            ):
                assert client.get(path, headers={"Authorization": authorization}).status_code == 401
            assert client.get(path, auth=("anyone", PASSWORD)).status_code == 200
        client.headers.update({"Authorization": f"Bearer {PASSWORD}", "Host": "bugs.example.org"})
        logins = [fixer["person"] for fixer in fetch_suggestion(client, **REQUEST, top=50)["fixers"]]
        assert "dev07" in logins and "dev01" not in logins


def test_tracker_token_does_not_authenticate_requests(finished_run, monkeypatch, caplog):
    monkeypatch.setenv("BUGMILL_HOST", "jira.example.org")
    monkeypatch.setenv("BUGMILL_TOKEN", tracker_token := "the-token-of-the-tracker")
    with start_server(finished_run) as client:
        assert client.get("/api/run").status_code == 200
        assert client.get("/api/run", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 400
    assert "without a password" in caplog.text and tracker_token not in caplog.text
    with start_server(finished_run, PASSWORD) as client:
        assert client.get("/api/run", auth=("", tracker_token)).status_code == 401
        assert client.get("/api/run", auth=("", PASSWORD)).status_code == 200
