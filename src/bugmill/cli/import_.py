"""`bugmill import`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugmill.cli import options
from bugmill.cli.output import print_json, print_result, print_warning

if TYPE_CHECKING:
    from bugmill.formats.files import TableColumns
    from bugmill.warehouse.ingestion.importing import ImportResult

_MAX_PROBLEMS_SHOWN = 50
_MAX_TABLES_SHOWN = 10
_MAX_NAMES_SHOWN = 40
_MAX_NAME_LENGTH = 60
_MAX_SIMILAR_COLUMNS = 5
"""More columns than this with one prefix, such as `Custom field (...)`, are counted instead of listed."""


def run_command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, directories or archives.")],
    warehouse: options.Warehouse,
    source: options.Source = None,
    map: options.Map = None,
    set: options.Set = None,
    encoding: options.Encoding = None,
    timezone: options.Timezone = "UTC",
    date_format: options.DateFormat = None,
    json: options.Json = False,
) -> None:
    """Read exported reports into a warehouse."""
    from bugmill.api.import_ import import_

    result = import_(
        paths,
        warehouse,
        source=source,
        map=options.parse_assignments(map, "--map FIELD=COLUMN"),
        set=options.parse_assignments(set, "--set FIELD=VALUE"),
        encoding=encoding,
        timezone=timezone,
        date_format=date_format,
    )
    if json:
        print_json({**asdict(result), "complete": result.complete})
    else:
        print_import_summary(result)
    print_import_problems(result)
    raise typer.Exit(0 if result.complete else 1)


def print_import_summary(result: "ImportResult") -> None:
    origin = f" from {', '.join(result.sources)}" if result.sources else ""
    report_count = result.added + result.updated + result.unchanged
    records = "" if result.copies == report_count else f"{result.copies:,} records of "
    outcome = f"{result.added:,} new, {result.updated:,} updated, {result.unchanged:,} unchanged"
    print_result(f"Read {records}{report_count:,} reports{origin}: {outcome}.")
    if result.waiting:
        print_result(
            f"Kept comments, history or links of {result.waiting:,} reports not in the warehouse yet."
        )
    for kind, count in result.skipped.items():
        print_result(f"Skipped {kind}: {count:,}.")
    for table in result.tables[:_MAX_TABLES_SHOWN]:
        _print_table_columns(table)
    if (hidden_count := len(result.tables) - _MAX_TABLES_SHOWN) > 0:
        print_result(f"Other sets of columns: {hidden_count:,}; --json lists them.")
    if result.future_dated:
        dates = [f"{date.key} ({date.field} {date.time.date()})" for date in result.future_dated]
        print_result(f"Stored, but dated more than a day in the future: {_format_list(dates)}.")


def _print_table_columns(table: "TableColumns") -> None:
    other_count = len(table.files) - 1
    print_result(f"Columns of {table.files[0]}{f' and {other_count:,} more' if other_count else ''}:")
    read = [
        f"{name} -> {field}" for field, columns in table.read.items() for name in _summarize_columns(columns)
    ]
    print_result(f"  Read: {', '.join(read)}.")
    print_result(f"  Ignored: {_format_list(_summarize_columns(table.ignored)) or 'none'}.")


def _summarize_columns(columns: list[str]) -> list[str]:
    """Return the names to print, with many columns of one prefix replaced by their count."""
    from bugmill.formats.column_names import split_qualified_name

    groups = {}
    for column in columns:
        if parts := split_qualified_name(column):
            groups[column] = f"{parts[0]} (...)"
        elif "." in column:
            groups[column] = f"{column.partition('.')[0]}.*"
    counts = {
        group: count for group, count in Counter(groups.values()).items() if count > _MAX_SIMILAR_COLUMNS
    }
    names = [column[:_MAX_NAME_LENGTH] for column in columns if groups.get(column) not in counts]
    return names + [f"{count:,} columns {group}" for group, count in counts.items()]


def _format_list(names: list[str]) -> str:
    hidden_count = len(names) - _MAX_NAMES_SHOWN
    suffix = f" and {hidden_count:,} more, which --json lists" if hidden_count > 0 else ""
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + suffix


def print_import_problems(result: "ImportResult") -> None:
    for problem in result.problems[:_MAX_PROBLEMS_SHOWN]:
        print_warning(f"Not imported: {problem.where}: {problem.message}.")
    if result.failed > _MAX_PROBLEMS_SHOWN:
        print_warning(
            f"Not imported: {result.failed - _MAX_PROBLEMS_SHOWN:,} more; --json lists up to 1,000."
        )
