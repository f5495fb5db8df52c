"""`bugmill sql`."""

import csv
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bugmill.cli import options
from bugmill.cli.output import print_table, print_warning
from bugmill.common.escaping import escape_spreadsheet_cell, replace_control_characters
from bugmill.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_ROWS = 4096
_MAX_ROWS_SHOWN = 1000


def run_command(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. Try 'SHOW TABLES'.")],
    warehouse: options.Warehouse,
    json: Annotated[bool, typer.Option("--json", help="Print an array of row objects.")] = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV whose text stays text in a spreadsheet.")
    ] = False,
) -> None:
    """Query a warehouse."""
    from bugmill.api.sql import sql

    if json and as_csv:
        raise UsageError("Choose one of --json and --csv.")
    result = sql(query, warehouse)
    if json:
        _print_json(result)
    elif as_csv:
        _print_csv(result)
    elif result.num_columns:
        print_table(
            result.column_names,
            ([_flatten_cell(cell) for cell in row] for row in _iterate_rows(result[:_MAX_ROWS_SHOWN])),
        )
        if result.num_rows > _MAX_ROWS_SHOWN:
            print_warning(
                f"These are the first {_MAX_ROWS_SHOWN:,} of {result.num_rows:,} rows; --csv prints all."
            )


def _iterate_rows(result: "pa.Table") -> Iterator[tuple[Any, ...]]:
    for batch in result.to_batches(_BATCH_ROWS):
        yield from zip(*map(_convert_column, batch.columns), strict=True)


def _convert_column(column: "pa.Array") -> list[Any]:
    import pyarrow as pa

    try:
        cells: list[Any] = column.to_pylist()
    except OverflowError:
        raise UsageError("The result has a time outside the years 1 to 9999; cast it to VARCHAR.") from None
    if pa.types.is_interval(column.type):
        return [cell and _format_duration(*cell) for cell in cells]
    return cells


def _format_duration(months: int, days: int, nanoseconds: int) -> str:
    duration = timedelta(days, microseconds=nanoseconds // 1000)
    text = f"-{-duration}" if duration.days < 0 else str(duration)
    return f"{months} months, {text}" if months else text


def _flatten_cell(cell: object) -> object:
    """Return a list, struct, blob or time as its JSON text, and any other `cell` unchanged."""
    import msgspec

    if isinstance(cell, list | dict | bytes | datetime):
        return msgspec.json.encode(cell, enc_hook=str).decode().strip('"')
    return cell


def _print_json(result: "pa.Table") -> None:
    import msgspec

    names = result.column_names
    # A join can give two columns one name, and an object holds each name once.
    names = [
        f"{name}_{names[:index].count(name)}" if name in names[:index] else name
        for index, name in enumerate(names)
    ]
    encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
    sys.stdout.write("[")
    for number, row in enumerate(_iterate_rows(result)):
        sys.stdout.write((",\n" if number else "") + encode(dict(zip(names, row, strict=True))).decode())
    sys.stdout.write("]\n")


def _print_csv(result: "pa.Table") -> None:
    writer = csv.writer(sys.stdout)
    is_terminal = sys.stdout.isatty()
    writer.writerow(map(escape_spreadsheet_cell, result.column_names))
    for row in _iterate_rows(result):
        cells = [escape_spreadsheet_cell(_flatten_cell(cell)) for cell in row]
        if is_terminal:
            cells = [replace_control_characters(cell) if isinstance(cell, str) else cell for cell in cells]
        writer.writerow(cells)
