"""The current name of each value that a history, or a version in another language, names differently."""

from collections import defaultdict
from importlib.resources import files
from typing import NamedTuple

from duckdb import DuckDBPyConnection


class ScopedName(NamedTuple):
    """`project` is empty unless `field` is `component` or `version`."""

    source: str
    project: str
    field: str
    name: str


def read_renames(connection: DuckDBPyConnection) -> dict[ScopedName, str]:
    """Return the current name for each other name. A name with conflicting evidence is left out."""
    query = files(__package__).joinpath("renames.sql").read_text("utf-8")
    renames: dict[ScopedName, str] = {}
    successors: dict[ScopedName, set[str]] = defaultdict(set)
    for source, project, field, name, new_name, is_final in connection.execute(query).fetchall():
        old_name = ScopedName(source, project, field, name)
        if is_final:
            renames[old_name] = new_name
        else:
            successors[old_name].add(new_name)
    for old_name in successors:
        last_names = {renames.get(name, name.name) for name in _find_last_names(old_name, successors)}
        if len(last_names) == 1:
            renames[old_name] = last_names.pop()
    return renames


def _find_last_names(start: ScopedName, successors: dict[ScopedName, set[str]]) -> set[ScopedName]:
    """Follow a value that was renamed several times to the names that have no successor."""
    visited, pending = {start}, [start]
    while pending:
        found = {start._replace(name=name) for name in successors.get(pending.pop(), ())}
        pending += found - visited
        visited |= found
    return visited - successors.keys()
