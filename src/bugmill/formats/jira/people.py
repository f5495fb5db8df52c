"""The accounts that one Jira issue mentions, collected as `Person` records."""

from msgspec import UNSET, UnsetType

from bugmill.formats.jira.schema import User
from bugmill.records import Person

_UNKNOWN_ACCOUNT_ID = "unknown"
"""Jira Cloud gives this id to every corrupt user record, so it identifies nobody."""


class PersonCollector:
    def __init__(self) -> None:
        self._people_by_login: dict[str, Person] = {}
        self._changelog_people: dict[Person, None] = {}

    def add_user(self, user: User | UnsetType | None) -> str | None:
        """Record `user` and return their login: None if `user` is absent, and empty if it is nobody."""
        if not isinstance(user, User):
            return None if user is UNSET else ""
        login = user.name or user.account_id or user.key
        if not login or user.account_id == _UNKNOWN_ACCOUNT_ID:
            return ""
        if login not in self._people_by_login:
            is_bot = user.account_type == "app"
            self._people_by_login[login] = Person(
                login, user.account_id or user.key, user.display_name, is_bot
            )
        return login

    def add_changelog_user(self, account_id: str | None, display_name: str | None) -> str | None:
        """Record the `display_name` of an old or new assignee or reporter, and return the change's value.

        That is the login of `account_id` if the issue has it, else `account_id`, else `display_name`.
        """
        if not account_id:
            return display_name
        login, current_name = account_id, None
        for person in self._people_by_login.values():
            if person.account_id == account_id:
                login, current_name = person.login, person.display_name
                break
        if display_name and display_name not in (login, current_name) and account_id != _UNKNOWN_ACCOUNT_ID:
            # Logins are merged by account id. Without one, this record only adds a name.
            self._changelog_people[Person(login, None, display_name)] = None
        return login

    def list_people(self) -> tuple[Person, ...]:
        return (*self._people_by_login.values(), *self._changelog_people)
