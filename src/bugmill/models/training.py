"""Training a model on a snapshot."""

import glob
import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bugmill.common.filesystem import choose_staging_parent, require_replaceable, write_directory_atomically
from bugmill.errors import UsageError
from bugmill.models import registry, serialization
from bugmill.models.base import Epoch, TrainingOptions
from bugmill.snapshot import Snapshot
from bugmill.tasks import TASKS
from bugmill.version import __version__

_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class TrainingResult:
    """A saved model. `history` has one entry per epoch.

    For a model that is not a network, `history` is empty, and the chosen epoch and validation fields are
    None.
    """

    path: Path
    task: str
    model: str
    history: tuple[Epoch, ...]
    chosen_epoch: int | None
    validation_metric: str | None
    validation_score: float | None
    device: str
    seconds: float
    notes: tuple[str, ...]


def train_model(
    snapshot: Snapshot, output_directory: Path, model_name: str | None, options: TrainingOptions
) -> TrainingResult:
    """Fit the model `model_name`, or the task's default, and save it in `output_directory`."""
    start_time = time.perf_counter()
    name = registry.resolve_model_name(snapshot.task, model_name)
    require_replaceable(output_directory, serialization.MODEL_FILE)
    model_class = registry.load_model_class(snapshot.task, name)
    try:
        options = model_class.normalize_options(options)
    except UsageError as error:
        raise UsageError(f"The model {name}: {error}") from error
    output_directory.resolve().parent.mkdir(parents=True, exist_ok=True)
    checkpoint = _get_checkpoint_path(output_directory, snapshot, name, options)
    model, fit = model_class.fit(snapshot, replace(options, checkpoint=checkpoint))
    seconds = round(time.perf_counter() - start_time, 3)
    with write_directory_atomically(output_directory, serialization.MODEL_FILE) as directory:
        serialization.save_model(directory, model, fit, snapshot, name=name, options=options, seconds=seconds)
    _remove_checkpoints(output_directory)
    score = fit.history[fit.chosen_epoch - 1].validation_score if fit.chosen_epoch else None
    return TrainingResult(
        path=output_directory,
        task=snapshot.task,
        model=name,
        history=fit.history,
        chosen_epoch=fit.chosen_epoch,
        validation_metric=fit.validation_metric,
        validation_score=score,
        device=fit.device,
        seconds=seconds,
        notes=fit.notes,
    )


def choose_default_model(task: str, embeddings: Iterable[str], presets: Iterable[str | None]) -> str | None:
    """Return the default network of `task` if any of `embeddings` or `presets` applies only to networks.

    Otherwise return None, which selects the task's default model.
    """
    needs_network = any(presets) or any(spec != "skipgram" for spec in embeddings)
    return TASKS[task].default_network if needs_network and task in TASKS else None


def _get_checkpoint_path(
    output_directory: Path, snapshot: Snapshot, name: str, options: TrainingOptions
) -> Path:
    """Return a hidden file beside `output_directory`, named by a hash of the training's inputs."""
    identity = [snapshot.hash, snapshot.fold, name, options.describe_identity(), __version__]
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:_DIGEST_LENGTH]
    return choose_staging_parent(output_directory) / f".{output_directory.resolve().name}.{digest}.checkpoint"


def _remove_checkpoints(output_directory: Path) -> None:
    """Remove the checkpoints of `output_directory`, including those of trainings with other options."""
    pattern = f".{glob.escape(output_directory.resolve().name)}.{'[0-9a-f]' * _DIGEST_LENGTH}.checkpoint"
    for file in list(choose_staging_parent(output_directory).glob(pattern)):
        file.unlink(missing_ok=True)
