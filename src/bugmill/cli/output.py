"""Printing. Text from a tracker never reaches the terminal as control codes or markup."""

import sys
from collections.abc import Iterable, Sequence

from bugmill.common.escaping import replace_control_characters


def print_result(text: str) -> None:
    """Print `text` to standard output."""
    print(replace_control_characters(text))


def print_warning(text: str) -> None:
    """Print `text` to standard error."""
    print(replace_control_characters(text), file=sys.stderr)


def print_json(result: object) -> None:
    """Print dataclasses, paths, times and plain values as JSON."""
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under a header. Cells are folded to fit a terminal, never cut."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(replace_control_characters(name)), overflow="fold") for name in header]
    table = Table(*columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else replace_control_characters(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
