"""`bugmill sweep`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugmill.cli.compare import print_comparison
from bugmill.cli.options import Json
from bugmill.cli.output import print_json, print_result, print_warning
from bugmill.cli.train import Device

if TYPE_CHECKING:
    from bugmill.experiments.sweeps.runner import SweepResult

Jobs = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Number of concurrent cells. Default: one per core, up to 4, or all that fit the cluster.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the cells on the Ray cluster with this HOST:PORT, or auto."),
]
_MAX_PRINTED_FAILURES = 10


def run_command(
    grid: Annotated[Path, typer.Argument(metavar="GRID.toml", help="The snapshots, models and settings.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory. Run again to resume.")],
    jobs: Jobs = None,
    device: Device = None,
    cluster: Cluster = None,
    keep_models: Annotated[
        bool, typer.Option("--keep-models", help="Keep the models that this call trains.")
    ] = False,
    json: Json = False,
) -> None:
    """Train and evaluate every cell of a grid, and compare the results."""
    from bugmill.api.sweep import sweep

    result = sweep(grid, out, jobs=jobs, device=device, keep_models=keep_models, cluster=cluster)
    if json:
        print_json(result)
    else:
        if result.comparison:
            print_comparison(result.comparison)
        print_result(format_cell_counts(result))
    print_failures(result)
    raise typer.Exit(0 if result.complete else 1)


def format_cell_counts(result: "SweepResult") -> str:
    return f"Cells: {result.ran:,} run, {result.reused:,} finished earlier, {len(result.failed):,} failed."


def print_failures(result: "SweepResult") -> None:
    for failure in result.failed[:_MAX_PRINTED_FAILURES]:
        print_warning(f"Failed: {failure.cell}: {failure.error}")
    if len(result.failed) > _MAX_PRINTED_FAILURES:
        print_warning(f"{len(result.failed) - _MAX_PRINTED_FAILURES:,} more failed; --json lists them all.")
