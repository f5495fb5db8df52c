"""Matching the names that a user types with those in a run's history."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator


class NameIndex:
    """Canonical names, which can be looked up in any letter case or by an alias. Iterates in sorted order."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(sorted(names))
        self._names_by_alias: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self.add_alias(name, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def add_alias(self, alias: str, name: str) -> None:
        # A login that begins with @ has an empty local part, which would match every missing name.
        if alias.strip() and name not in self._names_by_alias[alias.casefold()]:
            self._names_by_alias[alias.casefold()].append(name)

    def find_matches(self, text: str) -> list[str]:
        """Return `text` if it is a canonical name, or else all names of which it is an alias."""
        if text in self._names:
            return [text]
        return self._names_by_alias.get(text.strip().casefold(), [])

    def canonicalize_name(self, text: str) -> str:
        """Return the only match of `text`, or `text` itself, stripped, if it has none or several."""
        matches = self.find_matches(text)
        return matches[0] if len(matches) == 1 else text.strip()


def index_people(logins: Iterable[str], get_display_name: Callable[[str], str | None]) -> NameIndex:
    """Return an index of `logins`, each with its part before `@` and its display name as aliases."""
    people = NameIndex(logins)
    for login in people:
        people.add_alias(login.partition("@")[0], login)
        people.add_alias(get_display_name(login) or login, login)
    return people
