"""`bugmill vectors`"""

from pathlib import Path
from typing import Annotated

import typer

from bugmill.cli.options import Json, Seed, parse_assignments
from bugmill.cli.output import print_json, print_result
from bugmill.cli.train import Embedding, Fold, Preset, Settings, SnapshotPath


def run_command(
    snapshot: SnapshotPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="File to save the vectors as.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The network to be trained. Default: cnn or dbr-cnn.")
    ] = None,
    preset: Preset = None,
    set: Settings = None,
    embedding: Embedding = "skipgram",
    seed: Seed = 0,
    fold: Fold = None,
    json: Json = False,
) -> None:
    """Save word vectors for training on a machine without gensim."""
    from bugmill.api.vectors import vectors

    settings = parse_assignments(set, "--set SETTING=VALUE")
    result = vectors(
        snapshot, out, seed=seed, fold=fold, embedding=embedding, model=model, preset=preset, set=settings
    )
    if json:
        print_json(result)
    else:
        print_result(
            f"Saved vectors of {result.words:,} words. Train with `--embedding vectors:{result.path}`."
        )
