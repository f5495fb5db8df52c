"""Reading the server's password from the environment."""

import logging
import os
import re

from bugmill.errors import UsageError
from bugmill.serving.http.security import is_loopback

PASSWORD_VARIABLE = "BUGMILL_SERVE_PASSWORD"
_STRONG_PASSWORD = re.compile(r"[!-~]{16,}")
_PASSWORD_ADVICE = (
    f"set {PASSWORD_VARIABLE} to 16 or more random ASCII characters without spaces, such as the output of "
    "`openssl rand -hex 16`"
)


def read_password(host: str) -> str | None:
    """Return the password that requests must carry. Only a loopback `host` may have none."""
    if password := os.environ.get(PASSWORD_VARIABLE, "").strip():
        if not _STRONG_PASSWORD.fullmatch(password):
            raise UsageError(f"{PASSWORD_VARIABLE} is weak; {_PASSWORD_ADVICE}.")
        return password
    if not is_loopback(host):
        raise UsageError(f"Other machines can reach {host!r}; {_PASSWORD_ADVICE}.")
    if has_tracker_token():
        # A tracker's token always has a host. Without one, it is meant to protect a server behind a proxy.
        if not _has_variable("BUGMILL_HOST"):
            raise UsageError(
                "BUGMILL_TOKEN is set without BUGMILL_HOST, but it is only a tracker's token and does not "
                f"protect this server; {_PASSWORD_ADVICE}, or unset BUGMILL_TOKEN."
            )
        logging.getLogger("bugmill").warning(
            "Serving without a password: BUGMILL_TOKEN is only the tracker's. Behind a proxy, set %s.",
            PASSWORD_VARIABLE,
        )
    return None


def has_tracker_token() -> bool:
    return _has_variable("BUGMILL_TOKEN")


def _has_variable(name: str) -> bool:
    return bool(os.environ.get(name, "").strip())
