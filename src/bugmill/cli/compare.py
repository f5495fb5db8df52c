"""`bugmill compare`"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugmill.cli.options import Json
from bugmill.cli.output import print_json, print_result, print_table

if TYPE_CHECKING:
    from bugmill.evaluation.comparison.writer import ComparisonResult
    from bugmill.evaluation.tables import Table

_PRINTED_TABLES = ("summary", "others", "tests")


def run_command(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULT...", help="Outputs of `bugmill evaluate`, or directories of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory for the tables and plots.")],
    json: Json = False,
) -> None:
    """Average results over folds and seeds, and test their differences."""
    from bugmill.api.compare import compare

    comparison = compare(results, out)
    if json:
        print_json(comparison)
    else:
        print_comparison(comparison)


def print_comparison(comparison: "ComparisonResult") -> None:
    print_tables(table for table in comparison.tables if table.name in _PRINTED_TABLES)
    print_result(f"All tables and plots: {comparison.path / 'comparison.md'}")


def print_tables(tables: Iterable["Table"], *, repeat_notes: bool = False) -> None:
    """Print `tables` with their notes. Unless `repeat_notes`, each note is printed only once."""
    printed_notes: set[str] = set()
    for table in tables:
        print_result(table.title)
        print_table(table.header, table.format_rows())
        for note in table.notes:
            if repeat_notes or note not in printed_notes:
                print_result(f"Note: {note}")
        printed_notes.update(table.notes)
        print_result("")
