"""Finding a table's header, applying the user's mapping to it, and checking that it describes reports."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from bugmill.errors import FormatError, UsageError
from bugmill.formats import column_names
from bugmill.formats.column_names import (
    FIELD_BY_NAME,
    FIELDS,
    NAMES_BY_FIELD,
    NO_COLUMN,
    TEXT_FIELDS,
    Columns,
    normalize_name,
    parse_link_column,
)
from bugmill.formats.files.items import ImportSettings, TableColumns

OVERFLOW_COLUMN = "(unnamed)"
"""The stored name of the unnamed columns to the right of the description, which continue it."""

ROW_NUMBER = "#row"
"""Mapped to `id`, this numbers the reports in row order."""

_LIST_FIELDS = ("components", "versions", "comments", "duplicate_of", "duplicates", "blocks", "depends_on")
_PRIMARY_FIELDS = ("id", "key", "summary", "description", "assignee", "created_at")
_NUMBERED_NAME = re.compile(r"(.*\D)[._]\d+")
_PANDAS_UNNAMED = re.compile(r"Unnamed: \d+")
_MAX_LISTED_COLUMNS = 15
_MAX_NAME_LENGTH = 200


def resolve_field_name(name: str, allowed: Collection[str] = FIELDS) -> str:
    """Return the field for `name`, a field or column name. Raise `UsageError` unless it is `allowed`."""
    field = name if name in FIELDS else FIELD_BY_NAME.get(normalize_name(name))
    if field is None or field not in allowed:
        raise UsageError(f"{name!r} is not a field that can be given here; use one of {', '.join(allowed)}.")
    return field


def count_known_names(names: Iterable[str], mapping: Mapping[str, str]) -> int:
    """Return the number of distinct `names` that are known column names or are in `mapping`."""
    mapped_names = {
        normalize_name(part)
        for column in mapping.values()
        if column != NO_COLUMN
        for part in (column, column.partition(".")[0])
    }
    normalized = {normalize_name(name) for name in set(names) if len(name) <= _MAX_NAME_LENGTH} - {""}
    return sum(name in FIELD_BY_NAME or name in mapped_names for name in normalized)


def restore_column_names(header: Collection[str]) -> dict[str, str]:
    """Map each name in `header` to its original, before pandas or DuckDB renamed repeated and unnamed
    columns.
    """
    names = {name: "" if _PANDAS_UNNAMED.fullmatch(name) else name for name in header}
    for name in header:
        base_name = match[1] if (match := _NUMBERED_NAME.fullmatch(name)) else None
        if base_name and base_name in names and _is_repeatable_column(base_name):
            names[name] = base_name
    return names


def find_column(names: Iterable[str], fields: Sequence[str], mapping: Mapping[str, str]) -> str | None:
    """Return the one of `names` that is mapped to one of `fields`, else the one with the best known name."""
    column_by_name = {normalize_name(name): name for name in names}
    candidates = [normalize_name(mapping[field].partition(".")[0]) for field in fields if field in mapping]
    candidates += [name for field in fields for name in NAMES_BY_FIELD[field]]
    return next((column_by_name[name] for name in candidates if name in column_by_name), None)


def assign_columns(header: Iterable[str], settings: ImportSettings) -> Columns:
    """Return each field's column: the one in `settings.mapping`, else the one with the best known name.

    Raises `FormatError` if the table is neither a table of reports nor a links file.
    """
    names = list(dict.fromkeys(name for name in header if name and name != OVERFLOW_COLUMN))
    mapped = tuple((field, _resolve_column(field, name, names)) for field, name in settings.mapping.items())
    assigned = mapped + column_names.match_columns(names, mapped)
    fields = {field for field, column in assigned if column != NO_COLUMN}
    if fields.isdisjoint(TEXT_FIELDS):
        _check_links_file(fields, names)
    elif settings.rejects_sparse_tables and not (settings.mapping or settings.options.fixed_values):
        _check_field_count(assigned, names)
    return assigned


def describe_columns(path: str, header: Iterable[str], assigned: Columns) -> TableColumns:
    """Return which columns of `header` are read, by field, and which are ignored."""
    names = list(dict.fromkeys(name for name in header if name))
    read: dict[str, list[str]] = {}
    for field, column in sorted(assigned, key=lambda pair: names.index(pair[1]) if pair[1] in names else 0):
        if column in names:
            read.setdefault(field, []).append(column)
    assigned_columns = {column for _, column in assigned}
    if link_columns := [name for name in names if name not in assigned_columns and parse_link_column(name)]:
        read["links"] = link_columns
    read_columns = assigned_columns.union(link_columns)
    return TableColumns([path], read, [name for name in names if name not in read_columns])


def _is_repeatable_column(column: str) -> bool:
    return FIELD_BY_NAME.get(normalize_name(column)) in _LIST_FIELDS or bool(parse_link_column(column))


def _resolve_column(field: str, mapped_name: str, names: list[str]) -> str:
    if mapped_name in (*names, NO_COLUMN) or (field, mapped_name) == ("id", ROW_NUMBER):
        return mapped_name
    for name in names:
        if normalize_name(name) == normalize_name(mapped_name):
            return name
    raise FormatError(
        f"there is no column {mapped_name!r} for --map {field}; the columns are {_format_names(names)}"
    )


def _check_links_file(fields: set[str], names: list[str]) -> None:
    has_identifier = bool(fields & {"id", "key"})
    if has_identifier and (fields & {"duplicate_of", "duplicates"} or any(map(parse_link_column, names))):
        return
    links_advice = ", or, if the table lists duplicates, --map id=COLUMN --map duplicate_of=COLUMN"
    raise FormatError(
        f"no column is named like a summary or description; name one with --map summary=COLUMN{links_advice} "
        f"(the columns are {_format_names(names)})"
    )


def _check_field_count(assigned: Columns, names: list[str]) -> None:
    """Reject a table of which little but one text column is recognised: it is probably misread."""
    columns = [column for _, column in assigned]
    primary_count = sum(field in _PRIMARY_FIELDS for field, _ in assigned)
    ignored = [name for name in names if name not in columns]
    if len(columns) > 1 and (primary_count > 1 or len(ignored) <= len(columns)):
        return
    field, column = next((field, column) for field, column in assigned if field in TEXT_FIELDS)
    others = f" (the others are {_format_names(ignored)})" if ignored else ""
    raise FormatError(
        f"its reports would have almost no fields, because the only columns recognised are "
        f"{_format_names(columns)}{others}; name more with --map FIELD=COLUMN, "
        f"or accept the table with --map {field}={column!r}"
    )


def _format_names(names: list[str]) -> str:
    listed = ", ".join(repr(name[:30]) for name in names[:_MAX_LISTED_COLUMNS])
    return listed + (", ..." if len(names) > _MAX_LISTED_COLUMNS else "")
