"""The classification of every name in a warehouse."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files

from duckdb import DuckDBPyConnection

from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.bots import BotClassifier
from bugmill.warehouse.vocabulary.classes import Classification
from bugmill.warehouse.vocabulary.overrides import Overrides, read_overrides
from bugmill.warehouse.vocabulary.renames import ScopedName, read_renames
from bugmill.warehouse.vocabulary.values import FieldValue, classify_value

_FieldAndName = tuple[str, str]
"""A field and a lower-case name."""

_CLASSIFIED_FIELDS = ("type", "resolution", "status")
_NAMES_QUERY = f"""
    SELECT DISTINCT field, name, lower(name) FROM (
        SELECT unnest({list(_CLASSIFIED_FIELDS)}) AS field, unnest([type, resolution, status]) AS name
        FROM reports
        UNION ALL
        SELECT field, unnest([old_value, new_value]) FROM changes WHERE field IN {_CLASSIFIED_FIELDS}
        UNION ALL
        SELECT field, name FROM terms WHERE field IN {_CLASSIFIED_FIELDS}
    ) WHERE name IS NOT NULL ORDER BY ALL"""
_TERMS_QUERY = f"SELECT source, field, name, id, category FROM terms WHERE field IN {_CLASSIFIED_FIELDS}"


@dataclass(frozen=True)
class Vocabulary:
    """`values` and `classifications` have each type, resolution and status, by field and lower-case name."""

    values: dict[_FieldAndName, FieldValue]
    classifications: dict[_FieldAndName, Classification]
    renames: dict[ScopedName, str]
    app_logins: list[str]
    overrides: Overrides

    def list_names(self, field: str, *meanings: str) -> list[str]:
        """Return the lower-case names in `field` that have one of `meanings`."""
        return sorted(
            name
            for (name_field, name), classification in self.classifications.items()
            if name_field == field and classification.meaning in meanings
        )

    def list_resolutions(self, meaning: str) -> list[str]:
        """Return the resolutions with `meaning`, and such statuses unless a resolution has their name."""
        statuses = [
            name for name in self.list_names("status", meaning) if ("resolution", name) not in self.values
        ]
        return sorted([*self.list_names("resolution", meaning), *statuses])

    def add_synonyms(self, field: str, names: Iterable[str]) -> list[str]:
        """Return the lower-case `names` together with the other names of the same values."""
        requested = set(names)
        matches = {
            name
            for (name_field, name), value in self.values.items()
            if name_field == field
            and any(other.lower() in requested for other in (value.name, *value.synonyms))
        }
        return sorted(requested | matches)

    def create_bot_classifier(self, extra_patterns: Sequence[str] = ()) -> BotClassifier:
        return BotClassifier(extra_patterns, self.app_logins, self.overrides)

    def define_macros(self, connection: DuckDBPyConnection, fixed_resolutions: Sequence[str] = ()) -> None:
        """Define the macros of `macros.sql`. `fixed_resolutions`, if given, replaces the classified ones."""
        variables = {
            "fixed_resolutions": list(fixed_resolutions) or self.list_resolutions(classes.FIXED),
            "duplicate_resolutions": self.list_resolutions(classes.DUPLICATE),
            "final_statuses": self.list_names("status", classes.FIXED, classes.DUPLICATE, classes.NOT_FIXED),
            "unfixed_statuses": self.list_names("status", classes.DUPLICATE, classes.NOT_FIXED),
            "bug_types": self.list_names("type", classes.BUG),
        }
        for name, names in variables.items():
            connection.execute(f"SET VARIABLE {name} = ?::VARCHAR[]", [names])
        connection.execute(files(__package__).joinpath("macros.sql").read_text("utf-8"))


def read_vocabulary(connection: DuckDBPyConnection) -> Vocabulary:
    """Classify every name in the warehouse that `connection` reads."""
    overrides, renames = read_overrides(connection), read_renames(connection)
    values = _read_values(connection, renames)
    classifications = {key: classify_value(value, overrides) for key, value in values.items()}
    app_logins = [
        login for (login,) in connection.execute("SELECT login FROM people WHERE is_bot").fetchall()
    ]
    return Vocabulary(values, classifications, renames, app_logins, overrides)


def _read_values(
    connection: DuckDBPyConnection, renames: dict[ScopedName, str]
) -> dict[_FieldAndName, FieldValue]:
    values: dict[_FieldAndName, FieldValue] = {}
    by_spelling: dict[tuple[str, str], FieldValue] = {}
    for field, name, lower_name in connection.execute(_NAMES_QUERY).fetchall():
        by_spelling[field, name] = values.setdefault((field, lower_name), FieldValue(field, name))

    groups: dict[tuple[str, ...], list[FieldValue]] = defaultdict(list)
    for source, field, name, jira_id, category in connection.execute(_TERMS_QUERY).fetchall():
        value = by_spelling[field, name]
        if category:
            value.categories.add(category)
        if jira_id:
            value.jira_ids.add(jira_id)
            groups["id", source, field, jira_id].append(value)
    for old, new_name in renames.items():
        if old.field in _CLASSIFIED_FIELDS:
            members = [by_spelling[old.field, old.name], by_spelling[old.field, new_name]]
            groups["rename", old.source, old.field, new_name] += members

    for members in groups.values():
        names = {member.name for member in members}
        categories = {category for member in members for category in member.categories}
        for member in members:
            member.synonyms |= names - {member.name}
            member.categories = member.categories or categories
    return values
