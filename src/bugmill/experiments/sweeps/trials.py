"""A trial: one model, with its options and seed, trained and evaluated on one fold of a snapshot."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from bugmill.errors import BugmillError
from bugmill.evaluation.evaluator import evaluate_model
from bugmill.evaluation.results import METRICS_FILE, TRIAL_FILE
from bugmill.models import serialization
from bugmill.models.base import TrainingOptions
from bugmill.models.training import train_model
from bugmill.snapshot import Snapshot

RESULTS_DIRECTORY = "cells"
MODELS_DIRECTORY = "models"
WORK_DIRECTORY = ".work"
"""These subdirectories of a sweep each have one directory for each trial, named by its id."""

_COPIED_MODEL_KEYS = ("settings", "history", "chosen_epoch", "device", "seconds", "versions")
"""The members of `model.json` that `cell.json` preserves, since the model is usually deleted."""


@dataclass(frozen=True)
class Trial:
    """It is pickled and sent to other processes and machines."""

    id: str
    """A hash of everything that determines the result."""
    dataset: str
    """The snapshot's name in tables."""
    snapshot_location: str
    fold: int | None
    model: str
    variant: str
    options: TrainingOptions
    weight_paths: tuple[str, ...]
    """The local files and directories that `options` refer to."""
    uses_device: bool
    uses_embedding: bool

    @property
    def label(self) -> str:
        fold = f", fold {self.fold}" if self.fold else ""
        return f"{self.variant} on {self.dataset}{fold}, seed {self.options.seed}"

    def get_result_directory(self, sweep_directory: Path) -> Path:
        return sweep_directory / RESULTS_DIRECTORY / self.id

    def get_work_directory(self, sweep_directory: Path) -> Path:
        return sweep_directory / WORK_DIRECTORY / self.id

    def is_finished(self, sweep_directory: Path) -> bool:
        return (self.get_result_directory(sweep_directory) / METRICS_FILE).is_file()


class TrialOutcome(NamedTuple):
    trial: Trial
    error: str | None
    """The error message, or None if the trial succeeded."""


def run_trial(
    trial: Trial, sweep_directory: Path, device: str | None = None, keep_model: bool = False
) -> str | None:
    """Atomically write the result of `trial` to `sweep_directory`. Return an error message, or None.

    If an earlier call was killed, training resumes from its last checkpoint.
    """
    work_directory = trial.get_work_directory(sweep_directory)
    model_directory, result_directory = work_directory / "model", work_directory / "result"
    try:
        work_directory.mkdir(parents=True, exist_ok=True)
        # A worker process of a killed sweep may still be running.
        with FileLock(work_directory / "lock"):
            if not trial.is_finished(sweep_directory):
                _train_and_evaluate(trial, model_directory, result_directory, device)
                if keep_model:
                    replace_directory(model_directory, sweep_directory / MODELS_DIRECTORY / trial.id)
                replace_directory(result_directory, trial.get_result_directory(sweep_directory))
        shutil.rmtree(work_directory, ignore_errors=True)
    except Exception as error:  # No failure of one trial may stop the others.
        return format_error(error)
    return None


def format_error(error: BaseException) -> str:
    return str(error) if isinstance(error, BugmillError) else f"{type(error).__name__}: {error}"


def replace_directory(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, deleting any existing `destination`."""
    destination.parent.mkdir(exist_ok=True)
    shutil.rmtree(destination, ignore_errors=True)
    source.rename(destination)


def _train_and_evaluate(
    trial: Trial, model_directory: Path, result_directory: Path, device: str | None
) -> None:
    model_file = model_directory / serialization.MODEL_FILE
    if not model_file.is_file():
        snapshot = Snapshot.open(trial.snapshot_location, trial.fold)
        train_model(snapshot, model_directory, trial.model, replace(trial.options, device=device))
    evaluate_model(model_directory, trial.snapshot_location, result_directory, fold=trial.fold, device=device)
    content = json.dumps(_encode_trial(trial, json.loads(model_file.read_bytes())), indent=2)
    (result_directory / TRIAL_FILE).write_text(content + "\n")


def _encode_trial(trial: Trial, model_info: dict[str, Any]) -> dict[str, Any]:
    """Return the content of `cell.json`. `model_info` is that of the trial's `model.json`."""
    return {
        "id": trial.id,
        "dataset": trial.dataset,
        "fold": trial.fold,
        "model": trial.model,
        "variant": trial.variant,
        "options": trial.options.describe_identity(),
        "uses_embedding": trial.uses_embedding,
        **{key: model_info[key] for key in _COPIED_MODEL_KEYS},
    }
