"""`bugmill suggest`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from bugmill.cli import options
from bugmill.cli.output import print_json, print_result, print_warning
from bugmill.common.escaping import collapse_to_one_line

if TYPE_CHECKING:
    from bugmill.serving.batch import SuggestionBatch
    from bugmill.serving.suggestions import PastReport, Suggestion

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The directory of a `run` or `demo`.")]
Unavailable = Annotated[
    list[str] | None, typer.Option(metavar="PERSON", help="Never suggest this person; repeat for more.")
]
_MAX_SUMMARY_LENGTH = 100
_ELLIPSIS = "..."
_EVIDENCE_INDENT = " " * 8


def run_command(
    run: RunArgument,
    summary: Annotated[str | None, typer.Option(metavar="TEXT", help="A new report's summary.")] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="Its description.")] = None,
    reporter: Annotated[str | None, typer.Option(metavar="R", help="Its reporter's login or name.")] = None,
    component: Annotated[list[str] | None, typer.Option(metavar="C", help="Its component.")] = None,
    project: Annotated[str | None, typer.Option(metavar="P", help="Its project.")] = None,
    type: Annotated[str | None, typer.Option(metavar="T", help="Its type.")] = None,
    priority: Annotated[str | None, typer.Option(metavar="P", help="Its priority.")] = None,
    key: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="KEY", help="The key of one of the run's reports; repeat for more."),
    ] = None,
    file: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Reports in any format that import reads.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="The length of each list.")] = 5,
    others: Annotated[bool, typer.Option("--others", help="Never suggest the reporter.")] = False,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION", help="The precision that a confident fixer must reach. Default: 0.8."
        ),
    ] = None,
    unavailable: Unavailable = None,
    map: options.Map = None,
    set: options.Set = None,
    encoding: options.Encoding = None,
    timezone: options.Timezone = "UTC",
    date_format: options.DateFormat = None,
    json: options.Json = False,
) -> None:
    """Suggest a report's fixer, component and duplicates, with past reports as evidence."""
    from bugmill.api.suggest import suggest

    result = suggest(
        run,
        summary=summary,
        description=description,
        reporter=reporter,
        component=component,
        project=project,
        type=type,
        priority=priority,
        key=key[0] if key and len(key) == 1 else key or None,
        file=file,
        top=top,
        others=others,
        precision=precision,
        unavailable=unavailable or (),
        map=options.parse_assignments(map, "--map FIELD=COLUMN"),
        set=options.parse_assignments(set, "--set FIELD=VALUE"),
        encoding=encoding,
        timezone=timezone,
        date_format=date_format,
    )
    _print_suggestions_and_exit(result, json)


def _print_suggestions_and_exit(result: "Suggestion | SuggestionBatch", as_json: bool) -> NoReturn:
    from bugmill.serving.batch import SuggestionBatch

    batch = result if isinstance(result, SuggestionBatch) else SuggestionBatch((result,), ())
    if as_json:
        print_json({**asdict(batch), "complete": batch.complete} if batch is result else result)
    else:
        print_result("\n\n".join(map(_format_suggestion, batch.suggestions)))
    for note in dict.fromkeys(note for suggestion in batch.suggestions for note in suggestion.notes):
        print_warning(f"Note: {note}")
    for problem in batch.problems:
        print_warning(f"Could not read {problem.where}: {problem.message}.")
    raise typer.Exit(0 if batch.complete else 1)


def _format_suggestion(suggestion: "Suggestion") -> str:
    title = collapse_to_one_line(": ".join(filter(None, (suggestion.key, suggestion.summary))))
    lines = [title or "(no summary)"]
    lines += _format_fixers(suggestion)
    lines += _format_components(suggestion)
    lines += _format_duplicates(suggestion)
    return "\n".join(lines)


def _format_fixers(suggestion: "Suggestion") -> Iterator[str]:
    if suggestion.fixers:
        unsure = "unsure; route by component" if suggestion.components else "unsure"
        yield f"\nFixers ({'confident' if suggestion.confident else unsure})"
    for fixer in suggestion.fixers:
        text = f"{fixer.name} ({fixer.person})" if fixer.name else fixer.person
        if fixer.reasons:
            text += f": {'; '.join(fixer.reasons)}"
        yield _format_ranked_item(fixer.probability, text)
        yield from _format_evidence(fixer.reports)


def _format_components(suggestion: "Suggestion") -> Iterator[str]:
    if suggestion.components:
        yield "\nComponents"
    for component in suggestion.components:
        yield _format_ranked_item(component.probability, component.name)
        yield from _format_evidence(component.reports)


def _format_duplicates(suggestion: "Suggestion") -> Iterator[str]:
    if suggestion.duplicates:
        yield f"\nDuplicates ({'the first is likely' if suggestion.likely_duplicate else 'none is likely'})"
    for duplicate in suggestion.duplicates:
        yield _format_ranked_item(duplicate.probability, _format_report(duplicate))
        shared_terms = [*duplicate.frames, *duplicate.terms]
        shared_values = [value for values in duplicate.fields.values() for value in values]
        for label, items in (("shares", shared_terms), ("same fields:", shared_values)):
            if items:
                yield f"{_EVIDENCE_INDENT}{label} {collapse_to_one_line(', '.join(items))}"
        yield from _format_evidence(duplicate.cluster, "same bug as ")


def _format_ranked_item(probability: float, text: str) -> str:
    percentage = "<1%" if probability < 0.01 else f"{min(probability, 0.99):.0%}"
    return f"  {percentage:>4}  {collapse_to_one_line(text)}"


def _format_evidence(reports: Iterable["PastReport"], prefix: str = "") -> Iterator[str]:
    for report in reports:
        yield f"{_EVIDENCE_INDENT}{prefix}{collapse_to_one_line(_format_report(report))}"


def _format_report(report: "PastReport") -> str:
    state, summary = report.resolution or report.status, report.summary
    if len(summary) > _MAX_SUMMARY_LENGTH:
        summary = summary[: _MAX_SUMMARY_LENGTH - len(_ELLIPSIS)] + _ELLIPSIS
    return " ".join(filter(None, (report.key, state and f"[{state}]", summary, report.url)))
