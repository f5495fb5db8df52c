"""`bugmill audit`."""

from pathlib import Path
from typing import Annotated

import typer

from bugmill.cli.options import Json
from bugmill.cli.output import print_json, print_result, print_table


def run_command(
    snapshot: Annotated[Path, typer.Argument(metavar="SNAPSHOT")],
    fold: Annotated[
        int | None, typer.Option(metavar="N", help="The fold to audit. Default: the first.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 if there is a fault.")] = False,
    as_json: Json = False,
) -> None:
    """Check a snapshot for leakage and false labels, and score trivial baselines."""
    from bugmill.api.audit import audit

    result = audit(snapshot, fold=fold)
    if as_json:
        print_json(result)
    else:
        fold_prefix = f"fold {result.fold} of " if result.fold else ""
        print_result(
            f"Faults in {fold_prefix}snapshot {result.snapshot[:12]}: {len(result.faults) or 'none'}.\n"
        )
        for finding in sorted(result.findings, key=lambda finding: (not finding.fault, not finding.count)):
            severity = "FAULT" if finding.fault else "note" if finding.count else "ok"
            print_result(f"{severity:6}{finding.count:,} of {finding.total:,} {finding.meaning}.")
            if finding.examples:
                print_result(f"      Such as: {'; '.join(finding.examples)}")
        print_result("")
        print_table(
            ("Shortcut", "Rule", "Metric", "Test score"),
            (
                (baseline.name, baseline.rule, baseline.metric, f"{baseline.score:.1%}")
                for baseline in result.shortcuts
            ),
        )
        for note in result.notes:
            print_result(f"Note: {note}")
    if strict and result.faults:
        raise typer.Exit(1)
