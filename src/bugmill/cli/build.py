"""`bugmill build`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bugmill.cli.options import Json, Projects, Warehouse, make_option
from bugmill.cli.output import print_json, print_result, print_table, print_warning
from bugmill.errors import UsageError

_MAX_LISTED_ALIASES = 5


def run_command(
    task: Annotated[str, typer.Argument(metavar="triage|pairs|retrieval")],
    warehouse: Warehouse,
    out: Annotated[Path, make_option("SNAPSHOT", "New directory for the snapshot, or s3://BUCKET/PREFIX.")],
    projects: Projects = None,
    recipe: Annotated[
        str | None, make_option("FILE", "TOML file or built-in recipe; options override it.")
    ] = None,
    split: Annotated[
        str | None, make_option("KIND", "time (default), growing, random, kfold or ordered.")
    ] = None,
    ratios: Annotated[str | None, make_option("70,10,20", "Training, validation and test shares.")] = None,
    test_from: Annotated[str | None, make_option("DATE", "Start of the test period.")] = None,
    valid_from: Annotated[str | None, make_option("DATE", "Start of the validation period.")] = None,
    folds: Annotated[int | None, make_option("N", "Folds of growing and kfold. Default: 10.")] = None,
    repeats: Annotated[int | None, make_option("N", "Repeats of kfold and random. Default: 1.")] = None,
    seed: Annotated[int | None, make_option("N", "Seed of every random choice. Default: 0.")] = None,
    types: Annotated[
        list[str] | None,
        make_option("T", "Report type; repeat for more. Default: bug for triage, else all.", "--type"),
    ] = None,
    filed_from: Annotated[str | None, make_option("DATE", "Exclude reports filed earlier.")] = None,
    filed_before: Annotated[str | None, make_option("DATE", "Exclude reports filed then or later.")] = None,
    include_restricted: Annotated[
        bool, typer.Option("--include-restricted", help="Include restricted, deleted and hidden reports.")
    ] = False,
    aliases: Annotated[Path | None, make_option("FILE", 'TOML file of "login" = "person" lines.')] = None,
    placeholders: Annotated[
        list[str] | None,
        make_option("PATTERN", "Another login pattern that is not a person.", "--placeholder"),
    ] = None,
    keep_placeholders: Annotated[
        bool, typer.Option("--keep-placeholders", help="Treat placeholders and bots as people.")
    ] = False,
    label: Annotated[
        str | None, make_option("KIND", "Triage: assignee (default), resolver or component.")
    ] = None,
    resolutions: Annotated[
        list[str] | None,
        make_option("R", "Triage: what counts as fixed. Default: as `stats` shows.", "--resolution"),
    ] = None,
    min_fixes: Annotated[
        int | None, make_option("N", "Triage: fixes that a fixer needs. Default: 5.")
    ] = None,
    active_days: Annotated[
        int | None, make_option("N", "Triage: train on fixers with a fix in the last N days.")
    ] = None,
    distinct_texts: Annotated[
        bool, typer.Option("--distinct-texts", help="Triage: keep only the first of texts that repeat.")
    ] = False,
    negatives: Annotated[str | None, make_option("KIND", "Pairs: random (default), time or hard.")] = None,
    negative_ratio: Annotated[
        float | None, make_option("X", "Pairs: negatives per positive. Default: 1.")
    ] = None,
    window_days: Annotated[
        int | None, make_option("N", "Retrieval: maximum age of a candidate, in days.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Build a dataset from a warehouse, as an immutable snapshot."""
    settings: dict[str, Any] = {name: value for name, value in locals().items() if value is not False}
    from bugmill.api.build import build

    settings.pop("as_json", None)
    settings["ratios"] = _parse_ratios(ratios)
    snapshot = build(**settings)
    manifest = snapshot.manifest
    if unused_aliases := manifest["unused_aliases"]:
        examples = ", ".join(unused_aliases[:_MAX_LISTED_ALIASES])
        print_warning(f"Aliases that match no login in scope: {len(unused_aliases):,}, such as {examples}.")
    if as_json:
        print_json({"path": snapshot.location, **manifest})
        return
    print_result(f"Built the {task} snapshot {snapshot.hash[:12]} in {snapshot.location}.")
    print_table(("File", "Rows"), ((name, f"{file['rows']:,}") for name, file in manifest["files"].items()))
    if manifest["dropped"]:
        print_table(
            ("Left out", "Rows"), ((reason, f"{count:,}") for reason, count in manifest["dropped"].items())
        )
    for note in manifest["notes"]:
        print_result(f"Note: {note}")


def _parse_ratios(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        train, valid, test = map(float, text.split(","))
    except ValueError as error:
        raise UsageError(f"--ratios is {text!r}; give three numbers, like 70,10,20.") from error
    return [train, valid, test]
