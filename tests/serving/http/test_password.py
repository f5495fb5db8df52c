import pytest

import bugmill
from bugmill.serving.http.password import PASSWORD_VARIABLE, read_password
from tests.serving.http.conftest import PASSWORD


def test_read_password_requires_a_strong_one_for_a_public_address(monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    assert [read_password(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "bugs.example.org"):
        with pytest.raises(bugmill.UsageError, match="Other machines"):
            read_password(host)
    monkeypatch.setenv(PASSWORD_VARIABLE, "hunter2")
    with pytest.raises(bugmill.UsageError, match="weak") as error:
        read_password("127.0.0.1")
    assert "hunter2" not in str(error.value)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    assert read_password("0.0.0.0") == PASSWORD


def test_read_password_does_not_accept_the_tracker_token_variable(monkeypatch):
    monkeypatch.setenv("BUGMILL_TOKEN", PASSWORD)
    monkeypatch.delenv("BUGMILL_HOST", raising=False)
    for host in ("127.0.0.1", "0.0.0.0"):
        with pytest.raises(bugmill.UsageError, match="set BUGMILL_SERVE_PASSWORD"):
            read_password(host)
    monkeypatch.setenv("BUGMILL_HOST", "jira.example.org")
    with pytest.raises(bugmill.UsageError, match="Other machines"):
        read_password("0.0.0.0")
