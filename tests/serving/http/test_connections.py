"""Idle and slow connections to a server on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest

from bugmill.serving.http import connections
from bugmill.serving.http.password import PASSWORD_VARIABLE

pytestmark = pytest.mark.slow

SERVE_WITH_128_DESCRIPTORS = """
import resource
from bugmill.cli import main
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
main()
"""
PARTIAL_HEADERS = b"GET /api/run HTTP/1.1\r\nHost: localhost\r\n"
PARTIAL_BODY = b"POST /api/suggest HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"


def open_connection(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def read_until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(65536):
            received += chunk
    return received


@pytest.mark.parametrize("partial_request", [b"", PARTIAL_HEADERS])
def test_connection_without_complete_headers_is_closed(client, monkeypatch, partial_request):
    monkeypatch.setattr(connections, "HEADER_TIMEOUT_SECONDS", 0.1)
    with open_connection(client.base_url.port) as connection:
        connection.sendall(partial_request)
        assert read_until_closed(connection) == b""


def test_header_timeout_applies_to_the_second_request_too(client, monkeypatch):
    with open_connection(client.base_url.port) as connection:
        connection.sendall(b"HEAD /static/page.js HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.recv(65536).startswith(b"HTTP/1.1 200")
        assert client.get("/api/run").is_success
        monkeypatch.setattr(connections, "HEADER_TIMEOUT_SECONDS", 0.1)
        connection.sendall(PARTIAL_HEADERS)
        assert read_until_closed(connection) == b""


def test_requests_are_answered_while_idle_connections_exceed_the_descriptor_limit(finished_run):
    command = [sys.executable, "-c", SERVE_WITH_128_DESCRIPTORS, "serve", finished_run, "--port", "0"]
    environment = os.environ | {PASSWORD_VARIABLE: "", "BUGMILL_TOKEN": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            url = httpx.URL(process.stdout.readline().split()[-1])
            with ExitStack() as stack:
                for partial_request in (b"", PARTIAL_HEADERS, PARTIAL_BODY, b"not HTTP\r\n\r\n"):
                    for _ in range(140):
                        stack.enter_context(open_connection(url.port)).sendall(partial_request)
                    response = httpx.get(f"{url}api/suggest?summary=proxy", timeout=60, trust_env=False)
                    assert len(response.json()["duplicates"]) == 5
        finally:
            process.send_signal(signal.SIGINT)
        log_lines = process.communicate()[1].splitlines()
    assert len(log_lines) < 5, log_lines[:30]
    assert process.returncode == 0
