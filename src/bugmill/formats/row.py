"""One row of a table, such as a Jira or Bugzilla CSV export. `options.columns` maps fields to columns.

A payload holds every non-empty cell, so a column that was unknown when the row was stored is matched here.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import msgspec

from bugmill.errors import FormatError
from bugmill.formats import column_names
from bugmill.formats.bugzilla.common_fields import normalize_choice
from bugmill.formats.column_names import Columns
from bugmill.formats.decoding import decode_json
from bugmill.formats.jira.keys import get_project_key
from bugmill.formats.options import ParseOptions
from bugmill.formats.report_numbers import get_thousands_separator, split_references
from bugmill.formats.times import find_date_orders, parse_time
from bugmill.records import DUPLICATE, Comment, Link, Person, Report, Term

Cells = list[tuple[str, str]]
"""The column name and text of each non-empty cell in a row. A name repeats if its column holds a list."""

TIME_FIELDS = ("created_at", "updated_at", "resolved_at")
LINK_FIELDS = {
    "duplicate_of": (DUPLICATE, True),
    "duplicates": (DUPLICATE, False),
    "blocks": ("blocks", True),
    "depends_on": ("blocks", False),
}
"""The link type and `outward` flag of each link field."""
COMMENT_CELL = re.compile(r"([^;\n]{0,12}\d[^;\n]{4,30}\d:\d\d[^;\n]{0,14});([^;\n]*);(.*)", re.DOTALL)
"""Jira's cell for a comment: time, author and text."""

_SCALAR_FIELDS = (
    *("project", "type", "summary", "status", "resolution"),
    *("priority", "severity", "reporter", "assignee"),
)
_NULL_MARKERS = {
    "NULL",
    "null",
    "None",
    "N/A",
    "n/a",
    "#N/A",
    "NA",
    "NaN",
    "nan",
    "NaT",
    "\\N",
    "-",
    "--",
    "---",
}
_FREE_TEXT_FIELDS = ("summary", "description", "comments")
_STATUS_AND_RESOLUTION = re.compile(r"(RESOLVED|VERIFIED|CLOSED)\s+([A-Z_]+)\b")
_JIRA_KEY = re.compile(r"[A-Z][A-Z0-9_]+-\d+")
_QUOTED_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_STRING_LIST = re.compile(rf"\[\s*+(?:{_QUOTED_STRING}(?:\s*+,\s*+{_QUOTED_STRING})*+\s*+)?\]")

_Values = dict[str, list[str]]
_TimeParser = Callable[[str, ParseOptions], datetime | None]


class Row(msgspec.Struct, gc=False):
    """The body of a payload. Each `name=` is a stored key."""

    id: str = msgspec.field(name="id")
    cells: Cells = msgspec.field(name="cells")


_DECODER = msgspec.json.Decoder(Row)


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    row = decode_json(body, _DECODER)
    stored_columns = _group_fields_by_column(options.columns)
    other_cells = [cell for cell in row.cells if cell[0] not in stored_columns]
    known_columns = tuple(column for column, _ in other_cells if column_names.is_known_column(column))
    new_columns = _match_new_columns(known_columns, options.columns) if known_columns else ()
    values = _collect_values(row.cells, options.columns + new_columns)
    report = Report(source=source, id=row.id, key=next(iter(values.get("key", ())), None))
    new_fields = dict(new_columns)
    for field, texts in values.items():
        _set_field(report, field, texts, options, _try_parse_time if field in new_fields else parse_time)
    report.people = tuple(
        Person(login, login, name)
        for role in ("reporter", "assignee")
        for name in values.get(f"{role}_name", ())
        if (login := getattr(report, role))
    )
    _apply_tracker_conventions(report)
    _set_links(report, other_cells, values, options)
    if report.status and (categories := values.get("status_category")):
        report.terms += (Term("status", report.status, category=categories[0]),)
    return report


@lru_cache(maxsize=1024)
def _match_new_columns(other_columns: tuple[str, ...], stored_columns: Columns) -> Columns:
    header = (*(column for _, column in stored_columns), *other_columns)
    return column_names.match_columns(header, stored_columns)


@lru_cache(maxsize=256)
def _group_fields_by_column(columns: Columns) -> dict[str, list[str]]:
    return {column: [field for field, other in columns if other == column] for _, column in columns}


def _collect_values(cells: Cells, columns: Columns) -> _Values:
    """Return the row's values for each field that has a column. `restricted` has only restricting values."""
    fields_by_column = _group_fields_by_column(columns)
    values: _Values = {field: [] for field, column in columns if column != column_names.NO_COLUMN}
    for column, text in cells:
        for field in fields_by_column.get(column, ()):
            if field == "restricted" and not column_names.is_restricting_value(column, text):
                continue
            if field in values and (field in _FREE_TEXT_FIELDS or text not in _NULL_MARKERS):
                values[field].append(text)
    return values


def _set_field(
    report: Report, field: str, texts: list[str], options: ParseOptions, time_parser: _TimeParser
) -> None:
    if field in _SCALAR_FIELDS:
        setattr(report, field, texts[0] if texts else "")
    elif field in TIME_FIELDS and texts:
        setattr(report, field, time_parser(texts[0], options))
    elif field in ("components", "versions"):
        members = (member for text in texts for member in _split_list_cell(text))
        setattr(report, field, tuple(filter(normalize_choice, members)))
    elif field == "description":
        # A spreadsheet splits long text at its commas, into columns that have no name.
        report.description = ", ".join(texts)
    elif field == "restricted":
        report.restricted = bool(texts)
    elif field == "comments":
        report.comments = tuple(_parse_comments(texts, options, time_parser))


def _split_list_cell(text: str) -> list[str]:
    """Return the members of a list of strings in JSON's or Python's syntax. Other text is one member."""
    if not _STRING_LIST.fullmatch(text):
        return [text]
    for parse_list in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return list(parse_list(text))
    return [text]


def _try_parse_time(text: str, options: ParseOptions) -> datetime | None:
    """Parse a cell that the import did not validate. Return None if it is invalid or ambiguous."""
    orders = find_date_orders(text) or ()
    if len(orders) > 1 and not (options.date_format or options.date_order in orders):
        return None
    try:
        return parse_time(text, options)
    except FormatError:
        return None


def _parse_comments(texts: list[str], options: ParseOptions, time_parser: _TimeParser) -> Iterator[Comment]:
    for number, text in enumerate(texts, 1):
        match = COMMENT_CELL.fullmatch(text)
        time_text, author, body = match.groups() if match else ("", "", text)
        yield Comment(
            str(number), author or None, time_parser(time_text, options), body, visibility_known=False
        )


def _apply_tracker_conventions(report: Report) -> None:
    if report.project is None and _JIRA_KEY.fullmatch(report.key or report.id):
        report.project = get_project_key(report.key or report.id)
    if report.resolution is None and (match := _STATUS_AND_RESOLUTION.match(report.status or "")):
        report.status, report.resolution = match.groups()
    if report.resolution and report.resolution.casefold() in column_names.UNRESOLVED_VALUES:
        report.resolution = ""
    if report.assignee and report.assignee.casefold() in column_names.UNASSIGNED_VALUES:
        report.assignee = ""


def _set_links(report: Report, other_cells: Cells, values: _Values, options: ParseOptions) -> None:
    link_cells = [(*LINK_FIELDS[field], text) for field in LINK_FIELDS for text in values.get(field, ())]
    for column, text in other_cells:
        if link_column := column_names.parse_link_column(column):
            link_type = link_column.type_name.lower()
            link_cells.append((link_type, link_column.outward, text))
            if (term := Term("link", link_column.type_name, id=link_type)) not in report.terms:
                report.terms += (term,)
    # A table shows only the link types that it has columns for.
    report.links, report.partial = (), frozenset({"links"})
    if not link_cells:
        return
    identifiers = values.get("id") or values.get("key") or [""]
    separator = options.thousands_separator or get_thousands_separator(identifiers[0])
    report.links = tuple(
        Link(link_type, outward, target if target.isdecimal() else None, target)
        for link_type, outward, text in link_cells
        for target in split_references(text, separator)
    )
