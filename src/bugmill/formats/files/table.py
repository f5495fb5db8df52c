"""Any table's rows as reports: finding its header, giving each row an identity, settling its dates."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import msgspec

from bugmill import formats
from bugmill.errors import FormatError
from bugmill.formats import row
from bugmill.formats.column_names import (
    BASE_NAMES,
    NO_COLUMN,
    TEXT_FIELDS,
    Columns,
    normalize_name,
    parse_link_column,
)
from bugmill.formats.date_words import translate_date
from bugmill.formats.files import columns
from bugmill.formats.files.items import BLANK_ROW, EMPTY_PAGE, Item, Problem, Settings, Skipped, TableColumns
from bugmill.formats.limits import JSON_DEPTH, check_record_size
from bugmill.formats.options import decode_options
from bugmill.formats.report_numbers import infer_thousands_separator, normalize_id
from bugmill.formats.row import Cells
from bugmill.formats.sources import UNNAMED
from bugmill.formats.times import date_orders, read_time

HEADER_SEARCH_ROWS = 50
Grid = Iterator[tuple[str, Sequence[str]] | Problem]
"""Rows of cells, each after its place in the file."""
_Rows = Iterator[tuple[str, Cells] | Problem | Skipped]

_NOTE = Skipped("title, header and footer rows")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_ID = re.compile(r"#?\w[\w.-]*")
_TOTAL = re.compile(r"(grand )?total:?", re.IGNORECASE)
_PATTERNS = {"dmy": "%d{0}%m{0}{1}", "mdy": "%m{0}%d{0}{1}"}


def best_header(grid: Grid, mapping: Mapping[str, str]) -> tuple[int, int, Sequence[str]]:
    """Of the first rows, the one with the most known names: their number, its position, and its cells."""
    rows = [
        (n, entry[1]) for n, entry in enumerate(islice(grid, HEADER_SEARCH_ROWS)) if isinstance(entry, tuple)
    ]
    filled = [(columns.count_known(cells, mapping), n, cells) for n, cells in rows if "".join(cells).strip()]
    return max(filled, key=lambda found: found[0], default=(0, 0, ()))


def read_grid(grid: Callable[[], Grid], path: str, settings: Settings) -> Iterator[Item]:
    """Read a sheet of cells. `grid` starts again from the top each time that it is called."""
    _, position, cells = best_header(grid(), settings.mapping)
    if not cells:
        yield EMPTY_PAGE
        return
    written = [cell.strip() for cell in cells]
    exported = columns.as_exported(written)
    header = [exported[name] for name in written]
    assigned = columns.assign_columns(header, settings)
    found = dict(assigned)
    table = _Table(lambda: _named_rows(grid(), position, header, found), assigned, settings)
    yield from table.read(columns.describe_columns(path, _name_columns(header, found), table.columns))


def read_objects(
    objects: Callable[[], Iterable[tuple[str, Any]]], path: str, settings: Settings
) -> Iterator[Item]:
    """Read objects whose members are columns. A nested one's are named like `user.login`."""
    header = dict.fromkeys(column for _, value in objects() for column, _ in _flatten("", value, 0))

    exported = columns.as_exported(header)

    def rows() -> _Rows:
        for where, value in objects():
            yield where, [(exported[name] or name, text) for name, text in _flatten("", value, 0) if text]

    names = [exported[name] or name for name in header]
    table = _Table(rows, columns.assign_columns(names, settings), settings)
    yield from table.read(columns.describe_columns(path, names, table.columns))


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would have it."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _flatten(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and depth < JSON_DEPTH:
        for member, inner in value.items():
            yield from _flatten(f"{name}.{member}" if name else member, inner, depth + 1)
        # Where a person or a status is an object, its name stands for it.
        label = value.get("login") or value.get("name")
        if name and isinstance(label, str):
            yield name, label
    elif isinstance(value, list) and depth < JSON_DEPTH:
        for inner in value or [None]:
            yield from _flatten(name, inner, depth + 1)
    else:
        yield name, _tidy(cell_text(value))


def _tidy(text: str) -> str:
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).strip()


def _name_columns(header: list[str], found: dict[str, str]) -> list[str]:
    """Return `header` with a name for each unnamed column."""
    names, last_name = [], ""
    for number, name in enumerate(header, 1):
        last_name = name or last_name
        names.append(
            name or (columns.SPILL if last_name == found.get("description") else f"(column {number})")
        )
    return names


def _named_rows(grid: Grid, position: int, header: list[str], found: dict[str, str]) -> _Rows:
    names = _name_columns(header, found)
    last = next(filter(None, reversed(header)), "")
    for index, entry in enumerate(grid):
        if isinstance(entry, Problem):
            yield entry
            continue
        where, cells = entry
        filled = [
            (name, text) for name, cell in zip(names, cells, strict=False) if cell and (text := _tidy(cell))
        ]
        beyond = [(columns.SPILL, text) for cell in cells[len(names) :] if (text := _tidy(cell))]
        if not filled and not beyond:
            yield BLANK_ROW
        elif index == position:
            continue
        elif index < position or _is_heading_or_total(filled, found):
            yield _NOTE
        elif beyond and last != found.get("description"):
            yield Problem(where, "it has more cells than the header; quote text with separators")
        else:
            yield where, filled + beyond


def _is_heading_or_total(cells: Cells, found: dict[str, str]) -> bool:
    if len(cells) > 1 and all(name == text for name, text in cells):
        return True
    return bool(cells and _TOTAL.fullmatch(cells[0][1]) and found.get("description") not in dict(cells))


class _Table:
    def __init__(self, rows: Callable[[], _Rows], assigned: Columns, settings: Settings) -> None:
        self._rows, self._settings = rows, settings
        assigned = tuple(pair for pair in assigned if not self._is_misidentified_time_column(*pair))
        found = {field: column for field, column in assigned if column != NO_COLUMN}
        spill = [("description", columns.SPILL)] if "description" in found else []
        self.columns = (*sorted(assigned), *spill)
        self._text_columns = {column for field, column in self.columns if field in found.keys() & TEXT_FIELDS}
        self._link_columns = {found[field] for field in row.LINK_FIELDS if field in found}
        self._identities = [found[field] for field in ("id", "key") if field in found]
        self._times = {found[field] for field in row.TIME_FIELDS if field in found}
        # Recognising another column name must not change the content id of a stored row.
        self._normalized_times = {
            column
            for field, column in found.items()
            if field in row.TIME_FIELDS
            and (field in settings.mapping or normalize_name(column) in BASE_NAMES)
        }
        self._comments = found.get("comments")
        self._seen: Counter[str] = Counter()
        self._numbers = count(1) if found.get("id") == columns.ROW_NUMBER else None
        # Rows with one id are versions of one report if the user or the table says so; else each is kept.
        named = settings.mapping.keys() & found.keys() & {"id", "key"}
        links_only = not found.keys() & {"summary", "description"}
        self._merges = bool(named or links_only or found.keys() & {"key", "updated_at"})

    def read(self, description: TableColumns) -> Iterator[Item]:
        options = self._options  # Dates are settled before any row is stored.
        if self._settings.rejects_sparse_tables and self._text_columns and not self._link_columns:
            self._check_text_present()
        yield description
        entry = None
        for entry in self._rows():
            if not isinstance(entry, tuple):
                yield entry
                continue
            where, cells = entry
            try:
                self._check_link_cells(cells)
                if id := self._identify(cells):
                    body = msgspec.json.encode(row.Row(id, cells))
                    check_record_size(body)
                    yield formats.read("row", self._settings.source or UNNAMED, body, options)
                else:
                    yield _NOTE if cells else BLANK_ROW
            except FormatError as error:
                yield Problem(where, str(error))
        if entry is None:
            yield EMPTY_PAGE

    def _iterate_cells(self) -> Iterator[tuple[str, str]]:
        return (cell for entry in self._rows() if isinstance(entry, tuple) for cell in entry[1])

    def _is_misidentified_time_column(self, field: str, column: str) -> bool:
        """Return whether `column` has cells but no digits, like an `Erledigt` column of yes and no."""
        if field not in row.TIME_FIELDS or field in self._settings.mapping:
            return False
        if normalize_name(column) in BASE_NAMES:
            return False
        texts = (text for name, text in self._iterate_cells() if name == column)
        first_text = next(texts, None)
        return first_text is not None and not any(map(_DIGIT.search, chain([first_text], texts)))

    def _check_text_present(self) -> None:
        """Reject a table that has rows, but neither text nor links in any of them."""
        has_cells = False
        for column, _ in self._iterate_cells():
            if column in self._text_columns or parse_link_column(column):
                return
            has_cells = True
        if has_cells:
            names = " and ".join(map(repr, sorted(self._text_columns - {columns.SPILL})))
            raise FormatError(f"no row has text in {names}; name the text's column with --map summary=COLUMN")

    def _check_link_cells(self, cells: Cells) -> None:
        for column, text in cells if self._link_columns else ():
            if column in self._link_columns and _ROUNDED_NUMBER.fullmatch(text):
                raise FormatError(f"a spreadsheet has rounded {column!r} to {text}; export the table again")

    def _identify(self, cells: Cells) -> str | None:
        if self._numbers and cells:
            # With its content in it, the id is not also that of another file's row.
            return f"{next(self._numbers)}#{self._content_id(cells)[:8]}"
        stated = next((text for column in self._identities for name, text in cells if name == column), "")
        if _ROUNDED_NUMBER.fullmatch(stated):
            raise FormatError(f"a spreadsheet has rounded the id to {stated}; export the table again")
        stated = normalize_id(stated)
        if not cells or (self._identities and len(cells) == 1 and not _ID.fullmatch(stated)):
            return None
        id = stated or self._content_id(cells)
        if stated and self._merges:
            return id
        self._seen[id] += 1
        return id if self._seen[id] == 1 else f"{id}#{self._seen[id]}"

    def _content_id(self, cells: Cells) -> str:
        """The same whatever the order and names of the columns, and however the dates are spelt."""
        options = decode_options(self._options)
        texts = [
            read_time(text, options).isoformat()
            if name in self._normalized_times and text[-1:].isdigit()
            else text
            for name, text in cells
        ]
        return hashlib.sha256("\0".join(sorted(texts)).encode("utf-8", "replace")).hexdigest()[:16]

    @cached_property
    def _options(self) -> str:
        given = self._settings.options
        order = None if given.date_format or not (self._times or self._comments) else self._date_order()
        separator = self._infer_thousands_separator() if self._link_columns else None
        return msgspec.structs.replace(
            given, columns=self.columns, date_order=order, thousands_separator=separator
        ).encode()

    def _infer_thousands_separator(self) -> str | None:
        link_cells = [text for column, text in self._iterate_cells() if column in self._link_columns]
        if all(map(str.isalnum, link_cells)):
            return None
        ids = (text for column, text in self._iterate_cells() if column in self._identities)
        return infer_thousands_separator(ids, link_cells)

    def _date_order(self) -> str | None:
        """The one order of day and month that fits every date in the table."""
        possible, example = {"dmy", "mdy", "ymd"}, ""
        for where, text in self._dates():
            orders = date_orders(text)
            if orders and not possible & orders:
                raise FormatError(
                    f"the dates {example!r} and {text!r} ({where}) put the day in different places"
                )
            if orders and not possible <= orders:
                possible, example = possible & orders, text
        if len(possible) > 1 and example:
            advice = _advice(translate_date(example))
            raise FormatError(f"day and month cannot be told apart in dates like {example!r}; {advice}")
        return possible.pop() if example else None

    def _dates(self) -> Iterator[tuple[str, str]]:
        for entry in self._rows():
            for name, text in entry[1] if isinstance(entry, tuple) else ():
                if name in self._times:
                    yield entry[0], text  # type: ignore[index]
                elif name == self._comments and (comment := row.COMMENT.match(text)):
                    yield entry[0], comment[1]  # type: ignore[index]


def _advice(example: str) -> str:
    day, _, time = example.partition(" ")
    separator, year = re.sub(r"\d", "", day)[:1], "%Y" if day[-4:].isdigit() else "%y"
    twelve_hours = time.upper().endswith("M")
    clock = (
        ":".join(["%I" if twelve_hours else "%H", "%M", "%S"][: time.count(":") + 1]) + " %p" * twelve_hours
    )
    choices = [
        f"{pattern.format(separator, year)} {clock if time else ''}".strip() for pattern in _PATTERNS.values()
    ]
    return "add " + " or ".join(f"--date-format '{choice}'" for choice in choices)
