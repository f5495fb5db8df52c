import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from bugmill.serving.http.password import PASSWORD_VARIABLE
from bugmill.serving.http.server import open_server

PASSWORD = "a-password-for-the-tests"
REQUEST = {"summary": "Socket handshake times out in proxy", "component": "Network"}


@contextmanager
def start_server(run_path, password="", unavailable=()):
    """Serve `run_path` on a free loopback port in a thread, and yield an HTTP client for it."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(PASSWORD_VARIABLE, password)
            server, listener, url = stack.enter_context(open_server(run_path, "127.0.0.1", 0, unavailable))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        yield stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))


def fetch_suggestion(client, **body):
    return client.post("/api/suggest", json=body).raise_for_status().json()


@pytest.fixture(scope="session")
def client(finished_run):
    with start_server(finished_run) as http_client:
        yield http_client
