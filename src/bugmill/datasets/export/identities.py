"""The logins and names that a warehouse knows, and the file in which a snapshot keeps them for its export."""

from pathlib import Path

import msgspec
from duckdb import DuckDBPyConnection

from bugmill import storage
from bugmill.datasets import tables
from bugmill.datasets.export.columns import join_rows
from bugmill.datasets.export.matcher import PersonMatcher
from bugmill.errors import FormatError
from bugmill.warehouse import Warehouse

IDENTITIES_FILE = "identities.json"
"""A snapshot's hash does not cover this file, and no export copies it."""

_PRIVATE_FILE_MODE = 0o600
_LOGINS = """
    WITH appearances AS (
        SELECT source, id AS report_id, unnest([reporter, assignee]) AS login, false AS private FROM reports
        UNION ALL SELECT source, report_id, author, private FROM comments
        UNION ALL SELECT source, report_id, author, false FROM changes
        UNION ALL
        SELECT source, report_id, unnest(string_split(concat_ws(', ', old_value, new_value), ', ')), false
        FROM changes WHERE field IN ('cc', 'qa_contact')
        UNION ALL
        SELECT source, report_id, unnest([old_value, new_value]), false
        FROM changes WHERE field IN ('assignee', 'reporter')
    )
    SELECT login, bool_or(coalesce(NOT private AND NOT restricted AND vanished_at IS NULL, false))
    FROM appearances LEFT JOIN reports ON reports.source = appearances.source AND id = report_id
    WHERE login <> '' GROUP BY login"""
_OTHER_NAMES = "SELECT account_id, login FROM people UNION SELECT name, login FROM display_names ORDER BY ALL"


class Identities(msgspec.Struct, frozen=True):
    """`logins` is sorted. `other_names` maps each display name and account id to a login."""

    logins: list[str] = []
    other_names: dict[str, str] = {}

    def merge(self, other: "Identities") -> "Identities":
        """Return the union. Where both have a name, it keeps the login that `other` gives it."""
        return Identities(sorted({*self.logins, *other.logins}), self.other_names | other.other_names)

    def select(self, logins: set[str]) -> "Identities":
        """Return only the people who have one of the `logins`."""
        other_names = {name: login for name, login in self.other_names.items() if login in logins}
        return Identities([login for login in self.logins if login in logins], other_names)


def query_identities(connection: DuckDBPyConnection) -> tuple[Identities, set[str]]:
    """Return everyone in the warehouse, and the logins of those who appear on a public report or comment."""
    appearances = dict(connection.execute(_LOGINS).fetchall())
    names = connection.execute(_OTHER_NAMES).fetchall()
    other_names = {name: login for name, login in names if name and name != login}
    logins = (appearances.keys() - other_names.keys()) | {login for _, login in names}
    public_names = {name for name, is_public in appearances.items() if is_public}
    public_logins = public_names | {other_names.get(name, name) for name in public_names}
    return Identities(sorted(logins), other_names), public_logins


def write_identities(warehouse: str | Path, snapshot_directory: Path) -> None:
    """Store the people whom an export of the snapshot may have to replace, readable only by the owner.

    Someone who is known only from restricted data is stored only if the snapshot's own text names them.
    """
    with Warehouse(warehouse).reading() as connection:
        identities, logins = query_identities(connection)
    if restricted_logins := set(identities.logins) - logins:
        logins |= _find_named_logins(identities.select(restricted_logins), snapshot_directory)
    file = snapshot_directory / IDENTITIES_FILE
    file.touch(_PRIVATE_FILE_MODE)
    file.write_bytes(msgspec.json.encode(identities.select(logins)) + b"\n")


def read_identities(snapshot_directory: Path) -> Identities | None:
    """Return None if the snapshot has no such file, as those of release 0.3.0 and earlier do not."""
    file = snapshot_directory / IDENTITIES_FILE
    try:
        content = storage.read(file) if storage.is_remote(file) else file.read_bytes()
        return None if content is None else msgspec.json.decode(bytes(content), type=Identities)
    except FileNotFoundError:
        return None
    except (PermissionError, msgspec.DecodeError) as error:
        raise FormatError(
            f"{storage.shown(file)} cannot be read ({error}), so display names cannot be replaced; "
            "pass the snapshot's warehouse with --warehouse."
        ) from error


def _find_named_logins(identities: Identities, snapshot_directory: Path) -> set[str]:
    matcher = PersonMatcher(identities.logins, identities.other_names)
    logins: set[str] = set()
    for batch in tables.batches(snapshot_directory / "reports.parquet"):
        columns = [batch[name] for name in ("project", "summary", "description")]
        for column in (*columns, batch["components"].flatten(), batch["versions"].flatten()):
            spans = matcher.find_spans(join_rows(column))
            logins.update(matcher.resolve_login(span.identity) for span in spans)
    return logins
