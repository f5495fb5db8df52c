"""`bugmill export`."""

from pathlib import Path
from typing import Annotated

import typer

from bugmill.cli.options import Json
from bugmill.cli.output import print_json, print_result, print_table, print_warning


def run_command(
    source: Annotated[Path, typer.Argument(metavar="SNAPSHOT|WAREHOUSE")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Directory for the export.")],
    format: Annotated[str, typer.Option(metavar="F", help="parquet, csv or jsonl.")] = "parquet",
    keep_names: Annotated[
        bool, typer.Option("--keep-names", help="Leave people and e-mail addresses as they are.")
    ] = False,
    key_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The pseudonyms' key. Default: ~/.local/share/bugmill/pseudonym.key."
        ),
    ] = None,
    include_restricted: Annotated[
        bool, typer.Option("--include-restricted", help="Export restricted, deleted and hidden reports too.")
    ] = False,
    warehouse: Annotated[
        Path | None,
        typer.Option(
            "--warehouse",
            "-w",
            metavar="DIR",
            help="The snapshot's warehouse, for names and restrictions. Default: the one that built it.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a snapshot or a warehouse, with a dataset card, for others to load."""
    from bugmill.api.export import export
    from bugmill.datasets.export.exporter import UNKNOWN_VISIBILITY_NOTE

    result = export(
        source,
        out,
        format=format,
        keep_names=keep_names,
        key_file=key_file,
        include_restricted=include_restricted,
        warehouse=warehouse,
    )
    if result.warnings:
        print_warning(" ".join([*result.warnings, "Pass the snapshot's warehouse with --warehouse."]))
    if as_json:
        print_json(result)
        return
    print_result(f"Exported to {result.path}.")
    print_table(("File", "Rows"), ((name, f"{row_count:,}") for name, row_count in result.files.items()))
    for heading, counts in (("Replaced", result.replaced), ("Withheld", result.withheld)):
        if counts:
            print_table(
                (heading, "Count"), ((kind.replace("_", " "), f"{count:,}") for kind, count in counts.items())
            )
    if result.unknown_visibility_comments:
        print_result(UNKNOWN_VISIBILITY_NOTE.format(count=result.unknown_visibility_comments))
    if result.key_file:
        print_result(f"People are pseudonyms under the key in {result.key_file}; do not share it.")
