"""Converting a table's rows to payloads in the format `row`, each with an id and the table's options."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, count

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
from bugmill.formats.files.columns import OVERFLOW_COLUMN, ROW_NUMBER
from bugmill.formats.files.items import (
    BLANK_ROW,
    EMPTY_PAGE,
    ImportSettings,
    Item,
    ReadProblem,
    Skipped,
    TableColumns,
)
from bugmill.formats.files.table_dates import infer_date_order
from bugmill.formats.limits import check_record_size
from bugmill.formats.options import decode_options
from bugmill.formats.report_numbers import infer_thousands_separator, normalize_id
from bugmill.formats.row import Cells
from bugmill.formats.sources import DEFAULT_SOURCE
from bugmill.formats.times import parse_literal_time

Rows = Iterator[tuple[str, Cells] | ReadProblem | Skipped]
"""The location and cells of each data row, or the item that replaces any other row."""

NON_DATA_ROW = Skipped("title, header and footer rows")

_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_VALID_ID = re.compile(r"#?\w[\w.-]*")
_CONTENT_ID_LENGTH = 16
_ROW_NUMBER_SUFFIX_LENGTH = 8


class RowConverter:
    """Converts one table. Each call of `iterate_rows` starts at its first row."""

    def __init__(self, iterate_rows: Callable[[], Rows], assigned: Columns, settings: ImportSettings) -> None:
        self._iterate_rows, self._settings = iterate_rows, settings
        assigned = tuple(pair for pair in assigned if not self._is_misidentified_time_column(*pair))
        column_by_field = {field: column for field, column in assigned if column != NO_COLUMN}
        fields = column_by_field.keys()
        overflow = [("description", OVERFLOW_COLUMN)] if "description" in fields else []
        self.columns = (*sorted(assigned), *overflow)
        self._text_columns = {column for field, column in self.columns if field in fields & TEXT_FIELDS}
        self._link_columns = {column_by_field[field] for field in fields & row.LINK_FIELDS}
        self._id_columns = [column_by_field[field] for field in ("id", "key") if field in fields]
        self._time_columns = {column_by_field[field] for field in fields & row.TIME_FIELDS}
        # Recognising another column name must not change the content id of a stored row.
        self._normalized_time_columns = {
            column_by_field[field]
            for field in fields & row.TIME_FIELDS
            if field in settings.mapping or normalize_name(column_by_field[field]) in BASE_NAMES
        }
        self._comment_column = column_by_field.get("comments")
        self._id_counts: Counter[str] = Counter()
        self._row_numbers = count(1) if column_by_field.get("id") == ROW_NUMBER else None
        # Otherwise, rows that share an id are kept as separate reports.
        is_id_mapped = bool(settings.mapping.keys() & fields & {"id", "key"})
        is_links_file = fields.isdisjoint(TEXT_FIELDS)
        self._merges_equal_ids = is_id_mapped or is_links_file or bool(fields & {"key", "updated_at"})

    def convert_rows(self, description: TableColumns) -> Iterator[Item]:
        """Validate the table as a whole, then yield `description` and an item for each row."""
        options = self._encoded_options
        if self._settings.rejects_sparse_tables and self._text_columns and not self._link_columns:
            self._check_text_present()
        yield description
        entry = None
        for entry in self._iterate_rows():
            yield self._convert_row(*entry, options) if isinstance(entry, tuple) else entry
        if entry is None:
            yield EMPTY_PAGE

    def _convert_row(self, location: str, cells: Cells, options: str) -> Item:
        try:
            self._check_link_cells(cells)
            if not (report_id := self._assign_id(cells)):
                return NON_DATA_ROW if cells else BLANK_ROW
            body = msgspec.json.encode(row.Row(report_id, cells))
            check_record_size(body)
            return formats.parse_report_version("row", self._settings.source or DEFAULT_SOURCE, body, options)
        except FormatError as error:
            return ReadProblem(location, str(error))

    def _iterate_cells(self) -> Iterator[tuple[str, str]]:
        return (cell for entry in self._iterate_rows() if isinstance(entry, tuple) for cell in entry[1])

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
            names = " and ".join(map(repr, sorted(self._text_columns - {OVERFLOW_COLUMN})))
            raise FormatError(f"no row has text in {names}; name the text's column with --map summary=COLUMN")

    def _check_link_cells(self, cells: Cells) -> None:
        for column, text in cells if self._link_columns else ():
            if column in self._link_columns and _ROUNDED_NUMBER.fullmatch(text):
                raise FormatError(f"a spreadsheet has rounded {column!r} to {text}; export the table again")

    def _assign_id(self, cells: Cells) -> str | None:
        """Return the report id of the next row, or None if the row is blank or a footer."""
        if not cells:
            return None
        if self._row_numbers:
            # The suffix distinguishes it from the row with that number in another file.
            return f"{next(self._row_numbers)}#{self._compute_content_id(cells)[:_ROW_NUMBER_SUFFIX_LENGTH]}"
        id_text = next((text for column in self._id_columns for name, text in cells if name == column), "")
        if _ROUNDED_NUMBER.fullmatch(id_text):
            raise FormatError(f"a spreadsheet has rounded the id to {id_text}; export the table again")
        explicit_id = normalize_id(id_text)
        if self._id_columns and len(cells) == 1 and not _VALID_ID.fullmatch(explicit_id):
            return None
        if explicit_id and self._merges_equal_ids:
            return explicit_id
        report_id = explicit_id or self._compute_content_id(cells)
        self._id_counts[report_id] += 1
        occurrence = self._id_counts[report_id]
        return report_id if occurrence == 1 else f"{report_id}#{occurrence}"

    def _compute_content_id(self, cells: Cells) -> str:
        """Return a hash of `cells` that does not depend on column order, column names or date format."""
        options = decode_options(self._encoded_options)
        texts = [
            parse_literal_time(text, options).isoformat()
            if column in self._normalized_time_columns and text[-1:].isdigit()
            else text
            for column, text in cells
        ]
        content = "\0".join(sorted(texts)).encode("utf-8", "replace")
        return hashlib.sha256(content).hexdigest()[:_CONTENT_ID_LENGTH]

    @cached_property
    def _encoded_options(self) -> str:
        """The user's options, with the columns and with what is inferred from all rows."""
        options = self._settings.options
        needs_date_order = not options.date_format and (self._time_columns or self._comment_column)
        date_order = infer_date_order(self._iterate_dates()) if needs_date_order else None
        separator = self._infer_thousands_separator() if self._link_columns else None
        return msgspec.structs.replace(
            options, columns=self.columns, date_order=date_order, thousands_separator=separator
        ).encode()

    def _infer_thousands_separator(self) -> str | None:
        link_cells = [text for column, text in self._iterate_cells() if column in self._link_columns]
        if all(map(str.isalnum, link_cells)):
            return None
        ids = (text for column, text in self._iterate_cells() if column in self._id_columns)
        return infer_thousands_separator(ids, link_cells)

    def _iterate_dates(self) -> Iterator[tuple[str, str]]:
        """Yield the location and text of each time cell, and of the time in each comment cell."""
        for entry in self._iterate_rows():
            if not isinstance(entry, tuple):
                continue
            location, cells = entry
            for column, text in cells:
                if column in self._time_columns:
                    yield location, text
                elif column == self._comment_column and (comment := row.COMMENT_CELL.match(text)):
                    yield location, comment[1]
