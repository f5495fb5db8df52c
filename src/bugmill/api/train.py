"""`bugmill.train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bugmill.common import extras
from bugmill.embeddings.embedding import Embedding
from bugmill.models.base import TrainingOptions
from bugmill.models.training import TrainingResult, choose_default_model, train_model
from bugmill.snapshot import Snapshot


@extras.translate_import_errors()
def train(
    snapshot: str | Path,
    out: str | Path,
    *,
    model: str | None = None,
    embedding: str = "skipgram",
    epochs: int | None = None,
    patience: int | None = None,
    device: str | None = None,
    seed: int = 0,
    fold: int | None = None,
    preset: str | None = None,
    set: Mapping[str, Any] | None = None,
    encoder: str | None = None,
) -> TrainingResult:
    """Fit a model on a snapshot and save it.

    A model ignores `embedding`, `encoder`, `epochs`, `patience` and `device` if they do not apply to it. If a
    network's training is killed, the same call resumes from its last checkpoint.

    Args:
        snapshot: A directory written by `build`, or its `s3://` address.
        out: The model directory: new, empty, or an earlier model, which is replaced.
        model: The model's name. The default is the task's `ranker`, or its CNN if there is a `preset` or an
            `embedding` other than `skipgram`.
        embedding: A network's input: `skipgram`, `random`, `vectors:PATH`, `word2vec:PATH`, `glove:PATH`,
            `elmo:PATH` or `hf:NAME`.
        epochs: A network's maximum number of epochs.
        patience: Stop after this many epochs without a better validation score.
        device: `cpu`, `cuda` or `cuda:N`. The default is CUDA if it is available.
        seed: The random seed, from 0 to 2**32 - 1.
        fold: The fold to train on, from 1. Required for a snapshot with folds.
        preset: A named alternative to the model's default settings, such as `paper` for `cnn`.
        set: Values that override the default settings or the preset, by setting name.
        encoder: A sentence encoder's hub name or directory, or `none`.

    Returns:
        The model's `path` and name, the training time and notes, and a network's score in each epoch.

    Raises:
        UsageError: An argument or setting is invalid, or `out` holds other files.
        NotEnoughDataError: The training rows are too few for the model.
        FormatError: The snapshot, or a file of pretrained weights, cannot be read.
        BugmillError: A library is missing, a download failed, or training diverged.
    """
    dataset = Snapshot.open(snapshot, fold)
    model_name = model or choose_default_model(dataset.task, [embedding], [preset])
    options = TrainingOptions(
        embedding=Embedding.parse(embedding),
        epochs=epochs,
        patience=patience,
        device=device,
        seed=seed,
        preset=preset,
        settings=set or {},
        encoder=encoder,
    )
    return train_model(dataset, Path(out), model_name, options)
