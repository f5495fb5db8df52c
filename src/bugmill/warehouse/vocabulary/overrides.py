"""The classes that the user assigned, in the table `overrides`."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from bugmill.warehouse.batch import Batch

Overrides = Mapping[tuple[str, str], str]
"""A class for each field and case-folded name."""


def read_overrides(connection: DuckDBPyConnection) -> dict[tuple[str, str], str]:
    rows = connection.execute("SELECT field, name, class FROM overrides ORDER BY ALL").fetchall()
    return {(field, name): meaning for field, name, meaning in rows}


def write_overrides(connection: DuckDBPyConnection, overrides: Overrides) -> None:
    """Replace all stored overrides."""
    connection.execute("DELETE FROM overrides")
    Batch(connection, "overrides", [(*key, meaning) for key, meaning in overrides.items()]).insert()
