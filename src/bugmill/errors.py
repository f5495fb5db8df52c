"""Failures that the user can act on. Each message says what went wrong and what to do about it."""


class BugmillError(Exception):
    """The work could not be done (exit status 1)."""


class UsageError(BugmillError):
    """The call itself is wrong (exit status 2)."""


class FormatError(BugmillError):
    """A file, a row or a tracker's reply cannot be read."""


class NotEnoughDataError(BugmillError):
    """The reports in scope are too few for the task, or lack what it needs."""
