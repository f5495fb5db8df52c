"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bugmill.errors import UsageError

Warehouse = Annotated[
    Path, typer.Option("--warehouse", "-w", metavar="WAREHOUSE", help="Warehouse directory.")
]
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="P", help="Limit to this project; repeat for more. Default: all."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of every random choice.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

Source = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Store the reports under this name, whatever their files say."),
]
Map = Annotated[
    list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="The table column that holds a field.")
]
Set = Annotated[
    list[str] | None, typer.Option(metavar="FIELD=VALUE", help="Give a field this value throughout.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="E", help="Encoding of files that are not Unicode or Western.")
]
Timezone = Annotated[
    str, typer.Option(metavar="Z", help="Zone of times that name none, such as Europe/Berlin.")
]
DateFormat = Annotated[
    str | None, typer.Option(metavar="F", help="Pattern of the dates, such as '%d/%m/%Y %H:%M'.")
]


def parse_assignments(texts: list[str] | None, usage: str) -> dict[str, str]:
    """Parse the values of a repeated NAME=VALUE option. `usage` is its syntax, for the error message."""
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in pairs:
            raise UsageError(f"{text!r} does not fit {usage}; give each field once, in that form.")
        pairs[name] = value
    return pairs


def make_option(metavar: str, help_text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_text)
