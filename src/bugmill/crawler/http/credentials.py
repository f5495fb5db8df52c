"""The token from the environment, and the host that it may be sent to."""

import base64
import ipaddress
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlsplit

from bugmill.errors import UsageError

_HTTP_LOGGERS = ("httpx", "httpcore.http11", "httpcore.connection", "httpcore.proxy")


@dataclass(frozen=True)
class Credentials:
    host: str
    """A host name, with a port unless that is the scheme's default."""
    token: str = field(repr=False)
    email: str | None = None

    def matches_host(self, url: str) -> bool:
        return _get_host(url) == self.host

    def can_send_to(self, url: str) -> bool:
        """Return whether the token belongs to the host of `url`.

        Raises `UsageError` if `host` lacks the port of `url`, or if the token would be sent unencrypted.
        """
        if not self.matches_host(url):
            if _get_host(url).rpartition(":")[0] == self.host:
                raise UsageError(f"BUGMILL_HOST lacks the tracker's port; set it to {_get_host(url)}.")
            return False
        parts = urlsplit(url)
        if parts.scheme != "https" and not _is_loopback(parts.hostname or ""):
            raise UsageError(f"BUGMILL_TOKEN would be sent to {self.host} unencrypted; use its https:// URL.")
        return True

    @property
    def basic_auth_value(self) -> str:
        return base64.b64encode(f"{self.email}:{self.token}".encode()).decode()

    def redact_secrets(self, text: str) -> str:
        for secret in (self.basic_auth_value, self.token, quote_plus(self.token)):
            text = text.replace(secret, "[token]")
        return text

    @contextmanager
    def redact_http_logs(self) -> Iterator[None]:
        """Remove the token from httpx's log records, which hold URLs. Some trackers take it only there."""

        def redact_record(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.redact_secrets(record.getMessage()), ()
            return True

        for name in _HTTP_LOGGERS:
            logging.getLogger(name).addFilter(redact_record)
        try:
            yield
        finally:
            for name in _HTTP_LOGGERS:
                logging.getLogger(name).removeFilter(redact_record)


def read_credentials() -> Credentials | None:
    """Return the credentials in BUGMILL_HOST, BUGMILL_TOKEN and BUGMILL_EMAIL, or None without a token."""
    token = os.environ.get("BUGMILL_TOKEN", "").strip()
    if not token:
        return None
    if not (token.isascii() and token.isprintable()):
        raise UsageError("BUGMILL_TOKEN must contain only printable ASCII characters; copy it again.")
    host_or_url = os.environ.get("BUGMILL_HOST", "").strip()
    host = _get_host(host_or_url if "://" in host_or_url else f"https://{host_or_url}")
    if not host:
        raise UsageError(
            "BUGMILL_TOKEN is set but BUGMILL_HOST is not; set it to the host that the token belongs to, "
            "such as jira.example.org."
        )
    return Credentials(host, token, os.environ.get("BUGMILL_EMAIL", "").strip() or None)


def _get_host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    default_port = ":443" if parts.scheme == "https" else ":80"
    return parts.netloc.rpartition("@")[2].lower().removesuffix(default_port)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
