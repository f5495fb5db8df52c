"""`bugmill reproduce`"""

from pathlib import Path
from typing import Annotated

import typer

from bugmill.cli.compare import print_tables
from bugmill.cli.options import Json, make_option
from bugmill.cli.output import print_json, print_result, print_warning
from bugmill.cli.sweep import Cluster, Jobs, format_cell_counts, print_failures
from bugmill.cli.train import Device


def run_command(
    study: Annotated[
        str, typer.Argument(metavar="STUDY", help="The paper to reproduce: triage or duplicates.")
    ],
    data: Annotated[Path, make_option("DIR", "Directory with the paper's data files.")],
    out: Annotated[Path, make_option("DIR", "Output directory. Run again to resume.")],
    quick: Annotated[bool, typer.Option("--quick", help="Run fewer folds, repeats and table rows.")] = False,
    folds: Annotated[int | None, make_option("N", "Run only the first N of a repeat's ten folds.")] = None,
    repeats: Annotated[int | None, make_option("N", "Default: 5 for triage, 10 for duplicates.")] = None,
    sets: Annotated[
        list[str] | None, make_option("NAME", "Run only this dataset. Repeatable.", "--dataset")
    ] = None,
    models: Annotated[
        list[str] | None, make_option("NAME", "Run only this model or table row. Repeatable.", "--model")
    ] = None,
    word2vec: Annotated[str | None, make_option("PATH", "Pretrained Word2Vec vectors.")] = None,
    glove: Annotated[str | None, make_option("PATH", "Pretrained GloVe vectors.")] = None,
    elmo: Annotated[str | None, make_option("PATH", "Pretrained ELMo weights.")] = None,
    jobs: Jobs = None,
    device: Device = None,
    cluster: Cluster = None,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Only build the snapshots and the grid, to run elsewhere.")
    ] = False,
    json: Json = False,
) -> None:
    """Run a paper's experiments, and print its results next to the measured ones."""
    from bugmill.api.reproduce import reproduce

    result = reproduce(
        study,
        data,
        out,
        quick=quick,
        folds=folds,
        repeats=repeats,
        sets=sets,
        models=models,
        word2vec=word2vec,
        glove=glove,
        elmo=elmo,
        jobs=jobs,
        device=device,
        prepare=prepare,
        cluster=cluster,
    )
    if json:
        print_json(result)
    elif result.sweep:
        print_tables(result.tables, repeat_notes=True)
        print_result(format_cell_counts(result.sweep))
        print_result(f"The report, with tables as Markdown, CSV and LaTeX: {result.report}")
    else:
        print_result(
            f"Prepared {result.cells:,} cells in {result.path}. In that directory, on any machine, run:"
        )
        print_result("  bugmill sweep grid.toml --out sweep")
        print_result("Copy the directory `sweep` back, and run this command again without --prepare.")
    for problem in result.problems:
        print_warning(f"Failed: {problem}")
    if result.sweep:
        print_failures(result.sweep)
    raise typer.Exit(0 if result.complete else 1)
