"""Validating and storing the overrides that `classify` receives."""

from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from bugmill.errors import UsageError
from bugmill.records import DUPLICATE
from bugmill.warehouse import Warehouse
from bugmill.warehouse.reparsing import reparse_payloads
from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.mapping import read_vocabulary
from bugmill.warehouse.vocabulary.overrides import Overrides, read_overrides, write_overrides
from bugmill.warehouse.vocabulary.summary import NameMapping, summarize_vocabulary

Names = str | Sequence[str] | None
_MAX_LISTED_NAMES = 20
_LINKS_AND_LOGINS_QUERY = """
    SELECT 'link', id FROM terms WHERE field = 'link'
    UNION SELECT 'link', type FROM links
    UNION SELECT 'login', unnest([reporter, assignee]) FROM reports
    UNION SELECT 'login', author FROM comments
    UNION SELECT 'login', author FROM changes
    UNION SELECT 'login', unnest([old_value, new_value]) FROM changes WHERE field = 'assignee'"""


class OverrideRequest(NamedTuple):
    """The `meaning` for `names`. Each name is looked up in `fields`, in order."""

    names: Names
    fields: Sequence[str]
    meaning: str


def apply_overrides(
    warehouse: Warehouse, requests: Sequence[OverrideRequest], reset: Names
) -> list[NameMapping]:
    """Remove the overrides of `reset`, store those of `requests`, and return the new classification."""
    assignments = [(name, fields, meaning) for names, fields, meaning in requests for name in _to_list(names)]
    warehouse.require_file()
    if assignments or reset:
        with warehouse.open_writer() as writer, writer.transaction() as connection:
            stored = read_overrides(connection)
            updated = _remove_overrides(stored, _to_list(reset)) | _resolve_names(connection, assignments)
            write_overrides(connection, updated)
            changed_fields = {field for (field, _), _ in stored.items() ^ updated.items()}
            if "link" in changed_fields:
                reparse_payloads(writer)  # The tables `links` and `changes` depend on link types.
    with warehouse.open_reader() as connection:
        return summarize_vocabulary(connection, read_vocabulary(connection))


def _to_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _remove_overrides(stored: Overrides, names: Sequence[str]) -> dict[tuple[str, str], str]:
    overridden_names = {name for _, name in stored}
    for name in names:
        if name.casefold() not in overridden_names:
            raise UsageError(f"{name!r} has no override to reset.")
    removed_names = {name.casefold() for name in names}
    return {key: meaning for key, meaning in stored.items() if key[1] not in removed_names}


def _resolve_names(
    connection: DuckDBPyConnection, assignments: Sequence[tuple[str, Sequence[str], str]]
) -> dict[tuple[str, str], str]:
    """Give each name's class to the first of its fields in which the warehouse has that name."""
    known_names = [(value.field_name, value.name) for value in read_vocabulary(connection).values.values()]
    known_names += connection.execute(_LINKS_AND_LOGINS_QUERY).fetchall()
    spellings = {(field, name.casefold()): name for field, name in known_names if name}
    overrides: dict[tuple[str, str], str] = {}
    for name, fields, meaning in assignments:
        key = next(
            ((field, name.casefold()) for field in fields if (field, name.casefold()) in spellings), None
        )
        if key is None:
            choices = sorted({spelling for (field, _), spelling in spellings.items() if field in fields})
            hint = f"; it has {', '.join(choices)}" if 0 < len(choices) <= _MAX_LISTED_NAMES else ""
            raise UsageError(f"The warehouse has no {' or '.join(fields)} named {name!r}{hint}.")
        if key == ("link", DUPLICATE) and meaning != classes.DUPLICATE:
            raise UsageError(f"The link type {name!r} always marks duplicates, and cannot be overridden.")
        if overrides.setdefault(key, meaning) != meaning:
            raise UsageError(f"{name!r} is given as both {overrides[key]!r} and {meaning!r}; choose one.")
    return overrides
