"""The classes that a name can have. These strings are stored in the table `overrides`, and printed."""

from typing import NamedTuple

FIXED = "fixed"
DUPLICATE = "duplicate"
NOT_FIXED = "not fixed"
NOT_FINAL = "not final"
"""A status that does not finish a report."""
UNRECOGNIZED = "unrecognized"
"""A resolution of unknown meaning. It finishes a report, and is no fix."""
BUG = "bug"
NOT_BUG = "not a bug"
NOT_DUPLICATE = "not a duplicate"
BOT = "bot"
NOT_BOT = "not a bot"


class Classification(NamedTuple):
    """A name's class, and what decided it: `override`, `known name`, `other name`, `id`, `status category`,
    `account type` or `default`."""

    meaning: str
    evidence: str
