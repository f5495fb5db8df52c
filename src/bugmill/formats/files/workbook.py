"""An Excel workbook. Each sheet with a header is a table."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from bugmill.errors import FormatError
from bugmill.formats.files import table
from bugmill.formats.files.items import ImportSettings, Item, ReadProblem, Skipped

_PARSE_ERRORS = (KeyError, ValueError, TypeError, SyntaxError)
"""What openpyxl and its XML parsers raise."""


def read_items(file: IO[bytes], path: str, settings: ImportSettings) -> Iterator[Item]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {f"{path}, sheet {sheet.title}": sheet for sheet in workbook.worksheets}
        known_counts = {
            location: table.find_header(_read_rows(sheets[location], location), settings.mapping)[0]
            for location in sheets
        }
        for location, sheet in sheets.items():
            if known_counts[location] < min(table.MIN_CLEAR_HEADER_NAMES, max(known_counts.values())):
                yield Skipped("sheets that are not tables of reports")
                continue
            try:
                yield from table.read_grid(partial(_read_rows, sheet, location), location, settings)
            except FormatError as error:
                yield ReadProblem(location, str(error))
    except _PARSE_ERRORS as error:
        raise FormatError(f"the workbook is damaged ({error}); save it again") from error


def _read_rows(sheet: Any, location: str) -> table.Grid:
    sheet.reset_dimensions()  # The stated size is often wrong.
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield f"{location}, row {number}", [unescape(table.format_cell(cell)) for cell in cells]
