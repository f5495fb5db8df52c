"""`bugmill run`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from bugmill.cli import harvest, import_, options
from bugmill.cli.output import print_json, print_result, print_table, print_warning
from bugmill.cli.train import Device, Encoder

if TYPE_CHECKING:
    from bugmill.deployment.manifest import TaskSummary
    from bugmill.deployment.pipeline import RunResult

RunOutput = Annotated[Path, typer.Option(metavar="RUN", help="The run directory, for all output.")]


def run_command(
    inputs: Annotated[
        list[str], typer.Argument(metavar="URL|PATH...", help="Tracker URLs, or files of exported reports.")
    ],
    out: RunOutput,
    project: options.Projects = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="T", help="Report types to triage. Default: bug.")
    ] = None,
    split: Annotated[str | None, typer.Option(metavar="time|random", help="Default: time.")] = None,
    min_fixes: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The fewest fixes that make a person a triage class."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The maximum number of epochs of a network.")
    ] = None,
    device: Device = None,
    seed: options.Seed = 0,
    encoder: Encoder = None,
    link: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The URL of a report, with {key} in it, if the files name no tracker."
        ),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="As for harvest.")] = None,
    ignore_robots: Annotated[bool, typer.Option("--ignore-robots", help="As for harvest.")] = False,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="As for harvest.")] = None,
    source: options.Source = None,
    map: options.Map = None,
    set: options.Set = None,
    encoding: options.Encoding = None,
    timezone: options.Timezone = "UTC",
    date_format: options.DateFormat = None,
    json: options.Json = False,
) -> None:
    """Collect, build, train, evaluate, deploy and report. Run again to refresh."""
    from bugmill.api.run import run

    result = run(
        inputs,
        out,
        projects=project,
        types=types,
        split=split,
        min_fixes=min_fixes,
        epochs=epochs,
        device=device,
        seed=seed,
        encoder=encoder,
        link=link,
        since=since,
        ignore_robots=ignore_robots,
        ca_file=ca_file,
        source=source,
        map=options.parse_assignments(map, "--map FIELD=COLUMN"),
        set=options.parse_assignments(set, "--set FIELD=VALUE"),
        encoding=encoding,
        timezone=timezone,
        date_format=date_format,
    )
    print_run_and_exit(result, json)


def print_run_and_exit(result: "RunResult", as_json: bool) -> NoReturn:
    """Print `result` and its warnings, and exit with status 0 if it is complete, or else 1."""
    if as_json:
        members = {**asdict(result), "complete": result.complete}
        del members["summaries"]  # They only lay out the terminal's tables.
        print_json(members)
    else:
        _print_run(result)
    if result.imported:
        import_.print_import_problems(result.imported)
    for task in result.tasks:
        for name, reason in task.missing.items():
            print_warning(f"No {name} result: {reason}")
    for warning in result.warnings:
        print_warning(f"Warning: {warning}")
    raise typer.Exit(0 if result.complete else 1)


def _print_run(result: "RunResult") -> None:
    for harvested in result.harvested:
        print_result(harvest.format_harvest_summary(harvested))
    if result.imported:
        import_.print_import_summary(result.imported)
    for summary in result.summaries:
        _print_task_summary(summary)
    print_result("")
    for task, deployed in result.in_use.items():
        print_result(f"In use for {task}: {deployed.model}. {deployed.reason}")
    print_result(f"Report: {result.report}")


def _print_task_summary(summary: "TaskSummary") -> None:
    overall = {scores.model: scores.metrics for scores in summary.scores}
    non_self_fixed = {
        scores.model: scores.others
        for scores in summary.scores
        if scores.others is not None and scores.others != scores.metrics
    }
    for title, metrics_by_model in ((summary.task, overall), ("fixer is not the reporter", non_self_fixed)):
        rows = [
            [model, *(_format_percentage(metrics[name]) for name in summary.headings)]
            for model, metrics in metrics_by_model.items()
        ]
        if rows:
            print_result("")
            print_table([title, *summary.headings.values()], rows)


def _format_percentage(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:6.1%}"
