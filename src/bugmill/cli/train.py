"""`bugmill train`"""

from pathlib import Path
from typing import Annotated

import typer

from bugmill.cli.options import Json, Seed, parse_assignments
from bugmill.cli.output import print_json, print_result

SnapshotPath = Annotated[
    Path,
    typer.Argument(metavar="SNAPSHOT", help="Directory written by `bugmill build`, or its s3:// address."),
]
Fold = Annotated[int | None, typer.Option(min=1, metavar="N", help="The fold, for a snapshot with folds.")]
Device = Annotated[
    str | None, typer.Option(metavar="D", help="cpu, cuda or cuda:N. Default: CUDA if present.")
]
Preset = Annotated[
    str | None, typer.Option(metavar="NAME", help="Start from these settings, such as `paper` for cnn.")
]
Settings = Annotated[
    list[str] | None, typer.Option(metavar="SETTING=VALUE", help="Override one of the model's settings.")
]
Embedding = Annotated[
    str,
    typer.Option(
        metavar="SPEC",
        help="A network's input: skipgram, random, vectors:PATH, word2vec:PATH, glove:PATH, elmo:PATH or "
        "hf:NAME.",
    ),
]
Encoder = Annotated[
    str | None, typer.Option(metavar="NAME", help="A sentence encoder's name or directory, or none.")
]


def run_command(
    snapshot: SnapshotPath,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Directory to save the model in.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: the task's ranker. An unknown name lists the choices."),
    ] = None,
    preset: Preset = None,
    set: Settings = None,
    embedding: Embedding = "skipgram",
    encoder: Encoder = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="A network's maximum number of epochs.")
    ] = None,
    patience: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Stop after this many epochs without a better validation score."
        ),
    ] = None,
    device: Device = None,
    seed: Seed = 0,
    fold: Fold = None,
    json: Json = False,
) -> None:
    """Train a model on a snapshot."""
    from bugmill.api.train import train

    result = train(
        snapshot,
        out,
        model=model,
        embedding=embedding,
        epochs=epochs,
        patience=patience,
        device=device,
        seed=seed,
        fold=fold,
        preset=preset,
        set=parse_assignments(set, "--set SETTING=VALUE"),
        encoder=encoder,
    )
    if json:
        print_json(result)
        return
    print_result(f"Trained {result.model} in {result.seconds:.0f} s on {result.device}: {result.path}")
    if result.validation_metric:
        score = f"validation {result.validation_metric.upper()} {result.validation_score:.3f}"
        print_result(f"Kept epoch {result.chosen_epoch} of {len(result.history)}, with {score}.")
    for note in result.notes:
        print_result(f"Note: {note}")
