"""Classifying logins as bots, which include placeholders and team accounts."""

import fnmatch
import re
from collections.abc import Collection, Sequence

from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.classes import Classification
from bugmill.warehouse.vocabulary.known_names import load_known_names
from bugmill.warehouse.vocabulary.overrides import Overrides

# People name a mailbox at their own domain after the tracker that writes to it.
_PERSONAL_MAILBOX = re.compile(
    r"(apache|bugzilla|eclipse|gcc|gentoo|gnome|kde|moz|mozilla)-bugs@(?!.*\1)", re.IGNORECASE
)


class BotClassifier:
    """Classifies logins in any letter case.

    `extra_patterns` are shell patterns, matched with and without the domain. `app_logins` are the accounts
    that the tracker marks as programs.
    """

    def __init__(
        self,
        extra_patterns: Sequence[str] = (),
        app_logins: Collection[str] = (),
        overrides: Overrides | None = None,
    ) -> None:
        known = load_known_names()["bot"]
        self._local_parts = _compile_patterns(known["local_parts"])
        self._logins = _compile_patterns(known["logins"])
        self._extra_patterns = _compile_patterns(extra_patterns)
        self._app_logins = {login.casefold() for login in app_logins}
        self._overrides = overrides or {}

    def classify_login(self, login: str) -> Classification:
        local_part = login.partition("@")[0]
        if self._extra_patterns.match(local_part) or self._extra_patterns.match(login):
            return Classification(classes.BOT, "override")
        if meaning := self._overrides.get(("login", login.casefold())):
            return Classification(meaning, "override")
        if login.casefold() in self._app_logins:
            return Classification(classes.BOT, "account type")
        has_known_local_part = self._local_parts.match(local_part) and not _PERSONAL_MAILBOX.match(login)
        if has_known_local_part or self._logins.match(login):
            return Classification(classes.BOT, "known name")
        return Classification(classes.NOT_BOT, "default")

    def is_bot(self, login: str) -> bool:
        return self.classify_login(login).meaning == classes.BOT


def _compile_patterns(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)
