"""Saving a network's word vectors before training, for a machine that has no gensim."""

from dataclasses import dataclass
from pathlib import Path

from bugmill.common.filesystem import require_local_path
from bugmill.embeddings.word_vectors import WordVectors
from bugmill.errors import FormatError, UsageError
from bugmill.models.base import TrainingOptions
from bugmill.models.registry import load_model_class
from bugmill.snapshot import Snapshot
from bugmill.tasks import PAIRS, TRIAGE

_SUPPORTED_TASKS = {task.name: task for task in (TRIAGE, PAIRS)}
"""The tasks whose networks have the class method `fit_word_vectors`."""


@dataclass(frozen=True)
class SavedVectors:
    """The file at `path`, which holds vectors of `dimensions` numbers for `words` words."""

    path: Path
    words: int
    dimensions: int


def export_word_vectors(
    snapshot: Snapshot, output_file: Path, model_name: str | None, options: TrainingOptions
) -> SavedVectors:
    """Save the initial word vectors of the network `model_name`, or of the task's default network."""
    require_local_path(output_file)
    if not (task := _SUPPORTED_TASKS.get(snapshot.task)):
        raise UsageError(
            f"Word vectors cannot be saved for a {snapshot.task} snapshot; "
            f"use a snapshot of {' or '.join(_SUPPORTED_TASKS)}."
        )
    _require_replaceable_file(output_file)
    model_class = load_model_class(task.name, model_name or task.default_network)
    if "embedding" not in model_class.used_options:
        raise UsageError(
            f"{model_name} uses no word vectors; choose a network, such as {task.default_network}."
        )
    output_file.parent.mkdir(parents=True, exist_ok=True)
    vectors: WordVectors = model_class.fit_word_vectors(snapshot, options)  # type: ignore[attr-defined]
    vectors.save(output_file)
    return SavedVectors(output_file, *vectors.matrix.shape)


def _require_replaceable_file(file: Path) -> None:
    """Raise `UsageError` if `file` exists and is not a readable file of word vectors."""
    if not file.exists():
        return
    try:
        WordVectors.load(file)
    except FormatError as error:
        raise UsageError(f"{file} exists and does not hold word vectors; choose a new file name.") from error
