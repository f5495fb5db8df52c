"""Matching a table's columns to report fields, with the names in `column_names.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

Columns = tuple[tuple[str, str], ...]
"""Pairs of a field and a column that holds it. Only `restricted` and `description` can repeat."""

FIELDS = (
    *("id", "key", "project", "type", "summary", "description", "status", "status_category", "resolution"),
    *("priority", "severity", "components", "versions", "reporter", "assignee"),
    *("created_at", "updated_at", "resolved_at", "restricted", "comments"),
    *("duplicate_of", "duplicates", "blocks", "depends_on"),
)
TEXT_FIELDS = ("summary", "description")
NO_COLUMN = "#none"
"""Mapped to a field, this prevents the field from being read from any column."""

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_MONGODB_SUFFIX = re.compile(r"(\.\$(date|number\w+))+$")
_MARKUP = re.compile(r"[<>{}]")
_QUALIFIED_NAME = re.compile(r"(.+?)\s*[(\uff08](.+)[)\uff09]")
_TOP_LEVEL_MEMBER = re.compile(r"(?:fields\.)?([^.\[]*)")
_LINKS_FILE_NAMES = {
    "duplicate_of": ("duplicate", "dup", "master", "masterid", "original", "originalid"),
    "duplicates": ("duplicates",),
}
"""Matched only in a table without text. In a table of reports, such a column is often a flag or a count."""

_SECTIONS = tomllib.loads(files(__package__).joinpath("column_names.toml").read_text("utf-8"))


class LinkColumn(NamedTuple):
    """A Jira column such as `Outward issue link (Duplicate)`."""

    type_name: str
    outward: bool


def normalize_name(name: str) -> str:
    """Remove case, accents, spaces, punctuation and MongoDB type suffixes such as `.$date` from `name`."""
    decomposed = unicodedata.normalize("NFKD", _MONGODB_SUFFIX.sub("", name).casefold())
    return _NON_ALPHANUMERIC.sub("", decomposed)


def _load_entries(*keys: str, sections: Iterable[str] = _SECTIONS) -> tuple[str, ...]:
    lists = (_SECTIONS[section].get(key) for section in sections for key in keys)
    return tuple(entry for entries in lists if entries for entry in entries.split("|"))


def _load_names(*keys: str, sections: Iterable[str] = _SECTIONS) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(normalize_name, _load_entries(*keys, sections=sections))))


NAMES_BY_FIELD = {field: _load_names(f"jira_{field}", field) for field in FIELDS}
"""Each field's normalized column names, in order of precedence."""
FIELD_BY_NAME = {name: field for field, names in NAMES_BY_FIELD.items() for name in names}
BASE_NAMES = frozenset(_load_names(*FIELDS, sections=["base"]))
UNRESOLVED_VALUES = frozenset(map(str.casefold, _load_entries("unresolved")))
UNASSIGNED_VALUES = frozenset(map(str.casefold, _load_entries("unassigned")))

_FALSE_VALUES = frozenset(["", *map(str.casefold, _load_entries("false"))])
_VISIBILITY_NAMES = ("visibility", "viewstatus")
"""Columns in which the value `public` does not restrict."""
_SECURITY_LEVEL_NAMES = ("securitylevel", "confidential")
"""Names that restrict even as a custom field. A custom field such as Group usually means a team."""
_JIRA_ID_NAMES = _load_names("jira_id")
_JIRA_KEY_NAMES = _load_names("jira_key")
_ACCOUNT_ID_NAMES = {role: _load_names(f"{role}_id") for role in ("reporter", "assignee")}
_LINK_WORDS = {key: _load_names(key) for key in ("link", "issue", "outward", "inward")}


def is_restricting_value(column: str, text: str) -> bool:
    """Return whether the cell `text`, in a column of the field `restricted`, restricts its report."""
    value = text.strip("[](){}'\" ").casefold()
    if value == "public":
        # A security level or group restricts a report whatever its name is.
        return normalize_name(column) not in _VISIBILITY_NAMES
    return value not in _FALSE_VALUES


def split_qualified_name(column: str) -> tuple[str, str] | None:
    """Split a name such as `Custom field (Team)` into its prefix and the text in parentheses."""
    match = _QUALIFIED_NAME.fullmatch(column)
    return (match[1], match[2]) if match else None


@lru_cache(maxsize=4096)
def parse_link_column(column: str) -> LinkColumn | None:
    """Return the link type and direction of one of Jira's issue link columns, or None for other columns."""
    if not (parts := split_qualified_name(column)):
        return None
    prefix = normalize_name(parts[0])
    matched = {key for key, words in _LINK_WORDS.items() if any(word in prefix for word in words)}
    if not ({"link", "issue"} <= matched and matched & {"outward", "inward"}):
        return None
    return LinkColumn(parts[1], outward="inward" not in matched)


@lru_cache(maxsize=4096)
def is_known_column(column: str) -> bool:
    """Return whether `match_columns` can assign `column` to a field in a table of reports."""
    name = normalize_name(column)
    is_account_id = any(name in names for names in _ACCOUNT_ID_NAMES.values())
    is_known = name in FIELD_BY_NAME or is_account_id or _is_restriction_column(column)
    return is_known and not _MARKUP.search(column)


def match_columns(header: Iterable[str], assigned: Columns) -> Columns:
    """Return the pairs to add to `assigned` for the columns in `header` that have a known name.

    No field or column in `assigned` is reassigned. `restricted` gets every column that can restrict a report.
    """
    assigned_fields = dict(assigned)
    assigned_columns = {column for _, column in assigned}
    columns = [column for column in dict.fromkeys(header) if not _MARKUP.search(column)]
    column_by_name = {normalize_name(column): column for column in reversed(columns)}
    matched: dict[str, str] = {}

    def add_matches(names_by_field: Mapping[str, Iterable[str]]) -> None:
        for field, names in names_by_field.items():
            column = _find_column(column_by_name, names)
            if column and column not in assigned_columns and field not in assigned_fields:
                matched.setdefault(field, column)

    add_matches({field: names for field, names in NAMES_BY_FIELD.items() if field != "restricted"})
    if not (matched | assigned_fields).keys() & TEXT_FIELDS:
        add_matches(_LINKS_FILE_NAMES)
    # A key that the user mapped is also the identity, unless the table has Jira's own id.
    if "key" in assigned_fields and normalize_name(matched.get("id", "")) not in _JIRA_ID_NAMES:
        matched.pop("id", None)
    if _find_column(column_by_name, _JIRA_KEY_NAMES):
        _prefer_account_ids(matched, column_by_name)
    restrictions = [
        ("restricted", column)
        for column in columns
        if _is_restriction_column(column) and column not in assigned_columns
    ]
    return (*matched.items(), *(() if ("restricted", NO_COLUMN) in assigned else restrictions))


def _find_column(column_by_name: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next((column_by_name[name] for name in names if name in column_by_name), None)


def _is_restriction_column(column: str) -> bool:
    """Members of a restriction, such as `security.id`, count too, as does `Custom field (Security Level)`."""
    names = [column, _TOP_LEVEL_MEMBER.findall(column)[0]]
    if (parts := split_qualified_name(column)) and normalize_name(parts[1]) in _SECURITY_LEVEL_NAMES:
        names.append(parts[1])
    return any(FIELD_BY_NAME.get(normalize_name(name)) == "restricted" for name in names)


def _prefer_account_ids(matched: dict[str, str], column_by_name: Mapping[str, str]) -> None:
    """Jira Cloud puts a display name in the `Assignee` column, but its comments use account ids."""
    for role, names in _ACCOUNT_ID_NAMES.items():
        if role in matched and (id_column := _find_column(column_by_name, names)):
            matched[f"{role}_name"] = matched[role]
            matched[role] = id_column
