"""Tables of results, rendered as Markdown, CSV and LaTeX. Every format includes the table's notes."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bugmill.common.escaping import (
    collapse_to_one_line,
    escape_latex,
    escape_markdown,
    escape_spreadsheet_cell,
)

_MISSING_VALUE = "-"
_MIN_PRINTED_P_VALUE = 0.001
_ROUND_HALF_UP_EPSILON = 1e-9
"""Makes a published 49.55 print as 49.6, although the nearest float is below 49.55."""
_CSV_PERCENT_DECIMALS = 4


def _format_percent(proportion: float) -> str:
    return f"{100 * proportion + _ROUND_HALF_UP_EPSILON:.1f}"


def _format_interval(cell: Sequence[float | None]) -> str:
    value, low, high = cell
    if value is None:
        return _MISSING_VALUE
    if low is None or high is None:
        return _format_percent(value)
    return f"{_format_percent(value)} ({_format_percent(low)} to {_format_percent(high)})"


def _format_p_value(p_value: float) -> str:
    return f"{p_value:.3f}" if p_value >= _MIN_PRINTED_P_VALUE else f"<{_MIN_PRINTED_P_VALUE}"


_CELL_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "text": str,
    "count": "{:,}".format,
    "number": "{:.2f}".format,
    "p": _format_p_value,
    "percent": _format_percent,
    "interval": _format_interval,
}


class Column(NamedTuple):
    """`kind` is `text`, `count`, `number`, `p` (a p-value), `percent` or `interval`.

    A `percent` cell is a proportion from 0 to 1. An `interval` cell is a proportion and its two bounds.
    """

    heading: str
    kind: str = "text"


@dataclass(frozen=True)
class Table:
    """`name` is the stem of the table's file names. Any cell may be None."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()

    @property
    def header(self) -> list[str]:
        return [column.heading for column in self.columns]

    def format_rows(self) -> Iterator[list[str]]:
        """Yield each row as text, formatted according to the columns' kinds."""
        for row in self.rows:
            yield [
                _MISSING_VALUE if cell is None else _CELL_FORMATTERS[column.kind](cell)
                for column, cell in zip(self.columns, row, strict=True)
            ]

    def to_markdown(self) -> str:
        rows = (self.header, *self.format_rows())
        header, *body = (f"| {' | '.join(map(escape_markdown, row))} |" for row in rows)
        alignment = "|" + "".join("---|" if column.kind == "text" else "--:|" for column in self.columns)
        paragraphs = [f"## {escape_markdown(self.title)}", "\n".join([header, alignment, *body])]
        if self.notes:
            paragraphs.append("\n".join(f"- {escape_markdown(note)}" for note in self.notes))
        return "\n\n".join(paragraphs) + "\n"

    def to_latex(self) -> str:
        """Return a `table` environment, which needs the package booktabs."""
        rows = (self.header, *self.format_rows())
        header, *body = (" & ".join(map(escape_latex, row)) + r" \\" for row in rows)
        alignment = "".join("l" if column.kind == "text" else "r" for column in self.columns)
        lines = [
            r"\begin{table}",
            r"\small",
            rf"\caption{{{escape_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {escape_latex(note)}}}" for note in self.notes),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """Return CSV with three columns for each interval. Every row has the notes, so filters keep them."""
        header = []
        for column in self.columns:
            header.append(column.heading)
            if column.kind == "interval":
                header += [f"{column.heading} low", f"{column.heading} high"]
        notes = " ".join(self.notes)
        rows = ([*self._iterate_csv_values(row), notes] for row in self.rows)
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        for row in ([*header, "Notes"], *rows):
            writer.writerow(map(_escape_csv_value, row))
        return buffer.getvalue()

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "columns": [[column.heading, column.kind] for column in self.columns],
            "rows": self.rows,
            "notes": self.notes,
        }

    def _iterate_csv_values(self, row: Sequence[Any]) -> Iterator[Any]:
        for column, cell in zip(self.columns, row, strict=True):
            if column.kind == "percent":
                yield _convert_to_percent(cell)
            elif column.kind == "interval":
                yield from map(_convert_to_percent, cell or (None, None, None))
            else:
                yield cell


def _convert_to_percent(proportion: float | None) -> float | None:
    return None if proportion is None else round(100 * proportion, _CSV_PERCENT_DECIMALS)


def _escape_csv_value(value: Any) -> Any:
    return escape_spreadsheet_cell(collapse_to_one_line(value) if isinstance(value, str) else value)


def write_tables(directory: Path, tables: Iterable[Table]) -> None:
    """Create `directory`, and write each table there as Markdown, CSV and LaTeX."""
    directory.mkdir()
    for table in tables:
        for suffix, text in (("md", table.to_markdown()), ("csv", table.to_csv()), ("tex", table.to_latex())):
            (directory / f"{table.name}.{suffix}").write_text(text, "utf-8", newline="\n")
