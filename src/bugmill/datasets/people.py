"""Identity resolution: maps the logins of one person to one name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

_DELETED_ACCOUNT_ID = "unknown"
"""Jira Cloud gives this id to every corrupted record of a deleted user."""


class LoginAppearance(NamedTuple):
    """The `time` at which a login first appears."""

    source: str
    login: str
    time: int


class LoginResolver:
    """`accounts` holds (source, login, account id).

    `aliases` has no cycle, and matches in any letter case, as logins do on the trackers.
    """

    def __init__(self, accounts: Iterable[tuple[str, str, str]], aliases: Mapping[str, str]) -> None:
        self._aliases = {login.casefold(): person for login, person in aliases.items()}
        self._account_by_login: dict[tuple[str, str], str] = {}
        self._login_by_account: dict[tuple[str, str], str] = {}
        for source, login, account_id in sorted(accounts):
            if account_id != _DELETED_ACCOUNT_ID:
                self._account_by_login.setdefault((source, login), account_id)
                if login != account_id:
                    self._login_by_account.setdefault((source, account_id), login)

    def resolve_names(self, appearances: Sequence[LoginAppearance], cutoff: int) -> list[str]:
        """Return the person's name for each of `appearances`, which are sorted by time.

        Logins from before `cutoff` are resolved together. A later one may be added to a person, but never
        renames, merges or separates earlier ones, so it cannot change a training label.
        """
        registries: dict[str, _LoginRegistry] = defaultdict(_LoginRegistry)
        appearances = [self._replace_account_id(appearance) for appearance in appearances]
        names_at_cutoff: dict[str, str] = {}
        for time, group in groupby(
            appearances, key=lambda entry: entry.time if entry.time >= cutoff else None
        ):
            # Logins with a domain go first, so that they become the person's name.
            batch = sorted(group, key=lambda entry: "@" not in entry.login)
            for source, login, _ in batch:
                registries[source].index_address(login)
            for source, login, _ in batch:
                registries[source].add_login(login, self._account_by_login.get((source, login)))
            if time is None:
                names_at_cutoff = {
                    login.casefold(): registries[source].names[login] for source, login, _ in batch
                }
        alias_targets = self._resolve_alias_targets(names_at_cutoff)
        names = (
            self._follow_aliases(login, registries[source].names[login]) for source, login, _ in appearances
        )
        return [alias_targets.get(name.casefold(), name) for name in names]

    def _resolve_alias_targets(self, names_at_cutoff: Mapping[str, str]) -> dict[str, str]:
        """Map the case-folded end of each alias chain to its person's name, if it is a known login."""
        targets: dict[str, str] = {}
        for target in sorted(self._follow_aliases(name, name) for name in self._aliases.values()):
            known_name = names_at_cutoff.get(target.casefold(), target)
            targets.setdefault(
                target.casefold(), target if known_name.casefold() in self._aliases else known_name
            )
        return targets

    def _replace_account_id(self, appearance: LoginAppearance) -> LoginAppearance:
        """Jira's changelogs hold account ids where its reports hold logins."""
        key = (appearance.source, appearance.login)
        if key in self._account_by_login or key not in self._login_by_account:
            return appearance
        return appearance._replace(login=self._login_by_account[key])

    def _follow_aliases(self, login: str, default_name: str) -> str:
        name = self._aliases.get(login.casefold(), default_name)
        while self._aliases.get(name.casefold(), name) != name:
            name = self._aliases[name.casefold()]
        return name


class _LoginRegistry:
    """The logins of one tracker so far. `names` maps each to its person's name."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._account_by_login: dict[str, str | None] = {}
        self._first_login_by_account: dict[str | None, str] = {}
        self._addresses_by_local_part: dict[str, set[str]] = defaultdict(set)
        self._first_spellings: dict[str, str] = {}
        """The first spelling of each case-folded login."""

    def index_address(self, login: str) -> None:
        if "@" in login:
            self._addresses_by_local_part[login.casefold().partition("@")[0]].add(login.casefold())

    def add_login(self, login: str, account_id: str | None) -> None:
        if login in self.names:
            return
        equivalent = self._first_login_by_account.get(account_id) or self._find_variant(login, account_id)
        self.names[login] = self.names[equivalent] if equivalent else login
        self._account_by_login[login] = account_id
        self._first_spellings.setdefault(login.casefold(), login)
        if account_id:
            self._first_login_by_account.setdefault(account_id, login)

    def _find_variant(self, login: str, account_id: str | None) -> str | None:
        """Return an added login that differs from `login` only in letter case, or in having a domain."""
        folded = login.casefold()
        local_part = folded.partition("@")[0]
        candidates = [folded]
        if len(addresses := self._addresses_by_local_part.get(local_part, ())) == 1:
            candidates.append(next(iter(addresses)) if folded == local_part else local_part)
        for variant in filter(None, map(self._first_spellings.get, candidates)):
            variant_account_id = self._account_by_login[variant]
            # Different account ids are different people, however similar their logins.
            if (
                not (account_id and variant_account_id)
                or account_id.casefold() == variant_account_id.casefold()
            ):
                return variant
        return None
