"""Delimited text. The separator is detected as the one that gives the best header."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from typing import IO

from bugmill.formats import limits
from bugmill.formats.decoding import CP1252_FALLBACK
from bugmill.formats.files import table, unsupported
from bugmill.formats.files.items import ImportSettings, Item, ReadProblem
from bugmill.formats.files.streams import CHUNK_BYTES, Stream, ensure_seekable

_SEPARATORS = ",;\t|"


class _OversizedRowError(Exception):
    """A row was over `limits.MAX_RECORD_BYTES`, and has been skipped."""


def read_items(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    head = stream.peek(CHUNK_BYTES)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_BYTES))
    with ensure_seekable(stream) as file:
        text = io.TextIOWrapper(file, "utf-8", CP1252_FALLBACK, newline="")

        def score_separator(separator: str) -> tuple[int, int]:
            known_count, _, header = table.find_header(_read_rows(text, path, separator), settings.mapping)
            return known_count, len(header)

        scores = {separator: score_separator(separator) for separator in _SEPARATORS}
        separator = max(scores, key=scores.__getitem__)
        known_count, _ = scores[separator]
        if known_count < table.MIN_CLEAR_HEADER_NAMES:
            unsupported.check_text_signature(head)
        yield from table.read_grid(partial(_read_rows, text, path, separator), path, settings)


def _read_rows(text: IO[str], path: str, separator: str) -> table.Grid:
    text.seek(0)
    lines = _LineReader(text)
    create_reader = partial(csv.reader, lines, delimiter=separator, skipinitialspace=True, strict=True)
    reader = create_reader()
    while True:
        location = f"{path}, line {lines.line_count + 1}"
        lines.row_length = 0
        try:
            yield location, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield ReadProblem(
                location, f"the row's quotes do not pair up, up to line {lines.line_count} ({error})"
            )
        except _OversizedRowError:
            subject = f"the row, which ends on line {lines.line_count},"
            yield ReadProblem(location, str(limits.make_size_error(subject, limits.MAX_RECORD_BYTES)))
            reader = create_reader()


class _LineReader:
    """Iterates over lines in bounded memory. The caller resets `row_length` at the start of each row."""

    def __init__(self, text: IO[str]) -> None:
        self._read_line = partial(text.readline, limits.MAX_RECORD_BYTES)
        self.line_count = 0
        self.row_length = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._read_line():
            if self.row_length + len(line) >= limits.MAX_RECORD_BYTES:
                self._skip_row(line)
                raise _OversizedRowError
            self.line_count += 1
            self.row_length += len(line)
            yield line

    def _skip_row(self, chunk: str) -> None:
        """Read up to the first line ending outside quotes. A row's later lines start inside quotes."""
        is_quoted = self.row_length > 0
        while chunk:
            is_quoted ^= chunk.count('"') % 2 == 1
            if chunk.endswith(("\n", "\r")):
                if not is_quoted:
                    break
                self.line_count += 1
            chunk = self._read_line()
        self.line_count += 1
