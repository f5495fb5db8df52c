"""The errors of a request to a tracker, classified by what the caller can do next."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx

from bugmill.errors import BugmillError, FormatError

CREDENTIALS_ADVICE = (
    "set BUGMILL_HOST and BUGMILL_TOKEN (and BUGMILL_EMAIL for Jira Cloud) for an account that may read it"
)
_RESUME_MARGIN = timedelta(minutes=1)
"""The advised resume time is printed without seconds, and must not be early."""


class RequestRejectedError(BugmillError):
    """The server rejected the request, and a retry would not help.

    `server_message` and `error_code` come from the tracker's error body. They are empty if the response
    came from a proxy or firewall.
    """

    def __init__(
        self, message: str, status: int, server_message: str = "", error_code: object = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.server_message = server_message
        self.error_code = error_code


class AuthenticationRequiredError(RequestRejectedError):
    """The server responded with status 401 or 403, or with a login page."""


class RobotsDisallowedError(RequestRejectedError):
    """The site's robots.txt disallows the URL."""


class RedirectError(RequestRejectedError):
    """The server redirected to `location`, a different resource."""

    def __init__(self, message: str, status: int, location: httpx.URL) -> None:
        super().__init__(message, status)
        self.location = location


class InvalidCredentialsError(BugmillError):
    """The tracker rejects or ignores the credentials."""

    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host} does not accept the credentials in BUGMILL_TOKEN; correct them (Jira Cloud also needs "
            "BUGMILL_EMAIL), or unset it to harvest only public reports."
        )


class MissingScopeError(BugmillError):
    """The token is valid, but lacks the scope that a request requires."""


class HiddenReportError(BugmillError):
    """The report was deleted, or the account may not read it. Jira does not distinguish the two."""


class TransientError(BugmillError):
    """The request failed, but may succeed later or, if `is_too_large`, with a smaller page."""

    def __init__(
        self, host: str, reason: str, status: int | None = None, *, is_too_large: bool = False
    ) -> None:
        super().__init__(f"{host} keeps failing ({reason}); run this again later to resume.")
        self.reason = reason
        self.status = status
        self.is_too_large = is_too_large

    @property
    def is_request_specific(self) -> bool:
        """Whether the site appears to be up: the body was invalid, or this one request caused a 500."""
        return self.status in (200, 500)


class ConnectionFailedError(TransientError):
    """No connection was established."""


class RateLimitedError(TransientError):
    """The server asked the client to pause."""


class RetryLaterError(BugmillError):
    """The server accepts no request for `delay_seconds`, which is too long to wait."""

    def __init__(self, reason: str, delay_seconds: float) -> None:
        resume_at = datetime.now(UTC) + timedelta(seconds=delay_seconds) + _RESUME_MARGIN
        super().__init__(f"{reason}; run this again after {resume_at:%Y-%m-%d %H:%M} UTC to resume.")


_SITE_WIDE_ERRORS = (
    RateLimitedError,
    ConnectionFailedError,
    AuthenticationRequiredError,
    RedirectError,
    RobotsDisallowedError,
)


def is_recoverable(error: BugmillError) -> bool:
    """Return whether a single report can have caused `error`, so that the harvest should continue."""
    if isinstance(error, _SITE_WIDE_ERRORS):
        return False
    return isinstance(error, TransientError | RequestRejectedError | HiddenReportError | FormatError)


@contextmanager
def suppress_not_found() -> Iterator[None]:
    """Suppress a rejection with status 400 or 404, or by robots.txt."""
    try:
        yield
    except RequestRejectedError as error:
        if error.status not in (400, 404) and not isinstance(error, RobotsDisallowedError):
            raise
