"""`bugmill.vectors`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bugmill.embeddings.embedding import Embedding
from bugmill.models.base import TrainingOptions
from bugmill.models.vector_export import SavedVectors, export_word_vectors
from bugmill.snapshot import Snapshot


def vectors(
    snapshot: str | Path,
    out: str | Path,
    *,
    seed: int = 0,
    fold: int | None = None,
    embedding: str = "skipgram",
    model: str | None = None,
    preset: str | None = None,
    set: Mapping[str, Any] | None = None,
) -> SavedVectors:
    """Fit or look up word vectors for a snapshot's training text, and save them.

    `train` with `embedding="vectors:OUT"` and the same other arguments then gives the model that `embedding`
    would, on a machine without gensim.

    Args:
        snapshot: A triage or pairs snapshot's directory, or its `s3://` address.
        out: The file to write. An existing file is replaced only if it holds word vectors.
        seed: The random seed.
        fold: The fold, from 1. Required for a snapshot with folds.
        embedding: `skipgram`, `random`, `word2vec:PATH` or `glove:PATH`.
        model: The network that will be trained. The default is `cnn` for triage and `dbr-cnn` for pairs.
        preset: The network's preset, as in `train`.
        set: The network's settings, as in `train`.

    Returns:
        The file's `path`, and its numbers of `words` and `dimensions`.

    Raises:
        UsageError: An argument is invalid, `model` has no word vectors, or `out` is another kind of file.
        NotEnoughDataError: No word occurs twice in the training text.
        FormatError: The snapshot, or the file of published vectors, cannot be read.
        BugmillError: A library is missing, or a download failed.
    """
    dataset = Snapshot.open(snapshot, fold)
    options = TrainingOptions(Embedding.parse(embedding), seed=seed, preset=preset, settings=set or {})
    return export_word_vectors(dataset, Path(out), model, options)
