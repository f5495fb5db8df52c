"""Training and evaluating a run's models. Intact models and results are reused."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugmill.deployment import repair
from bugmill.deployment.plan import Plan
from bugmill.deployment.run_directory import RunDirectory, create_private_directory
from bugmill.deployment.snapshots import SnapshotBuild
from bugmill.deployment.tasks import RunTask
from bugmill.embeddings.embedding import Embedding
from bugmill.errors import NotEnoughDataError
from bugmill.models.base import TrainingOptions
from bugmill.models.training import train_model
from bugmill.snapshot import Snapshot, get_table_path
from bugmill.version import __version__

_DBR_CNN_PAIR_BUDGET = 6000
"""The most pairs that DBR-CNN trains on, over all epochs."""
_DBR_CNN_DEFAULT_EPOCHS = 12


@dataclass(frozen=True)
class ModelResult:
    """One model's directories, and its `metrics` on the test rows."""

    model: str
    model_path: Path
    result_path: Path
    metrics: dict[str, float | None]


@dataclass(frozen=True)
class TaskResult:
    """One task of a run. `missing` says, by task or model name, why there is no result."""

    task: str
    snapshot: Path | None
    results: tuple[ModelResult, ...]
    missing: dict[str, str]


def train_and_evaluate(run: RunDirectory, plan: Plan, task: RunTask, build: SnapshotBuild) -> TaskResult:
    """Return the results of all models of `task` for which the snapshot in `build` has enough data."""
    from bugmill.deployment.summaries import read_stored_scores

    if build.snapshot is None:
        return TaskResult(task.name, None, (), {task.name: build.failure_reason})
    results, missing = [], {}
    for model_name in task.model_names:
        try:
            model_path = ensure_model(run, plan, build.snapshot, model_name)
            result_path = repair.ensure_result(run, model_path, plan.device)
        except NotEnoughDataError as error:
            missing[model_name] = str(error)
        else:
            metrics = read_stored_scores(result_path).model.overall
            results.append(ModelResult(model_name, model_path, result_path, metrics))
    return TaskResult(task.name, build.snapshot.path, tuple(results), missing)


def ensure_model(run: RunDirectory, plan: Plan, snapshot: Snapshot, model_name: str) -> Path:
    """Return the path of the model `model_name` of `snapshot`, training it if it is missing or damaged."""
    create_private_directory(run.models_path)
    model_path = run.get_model_path(snapshot.path, plan.format_directory_name(snapshot.task, model_name))
    # Another release's model is not replaced, because it may be the deployed one.
    if repair.is_from_other_release(model_path):
        model_path = model_path.with_name(f"{model_path.name}-v{__version__}")
    if not repair.is_model_intact(model_path):
        repair.invalidate_model(run, model_path)
        train_model(snapshot, model_path, model_name, _create_training_options(plan, snapshot, model_name))
    return model_path


def _create_training_options(plan: Plan, snapshot: Snapshot, model_name: str) -> TrainingOptions:
    limits = {"epochs": plan.epochs} if plan.epochs else _choose_training_limits(snapshot, model_name)
    return TrainingOptions(
        Embedding.parse(plan.choose_embedding(snapshot.task, model_name)),
        device=plan.device,
        seed=plan.seed,
        encoder=plan.choose_encoder(snapshot.task, model_name),
        **limits,
    )


def _choose_training_limits(snapshot: Snapshot, model_name: str) -> dict[str, Any]:
    """Return the options that keep DBR-CNN, which is never deployed, from dominating the run's time."""
    row_count = snapshot.manifest["files"][get_table_path("train")]["rows"]
    if model_name != "dbr-cnn" or row_count <= _DBR_CNN_PAIR_BUDGET // _DBR_CNN_DEFAULT_EPOCHS:
        return {}
    if row_count <= _DBR_CNN_PAIR_BUDGET:
        return {"epochs": _DBR_CNN_PAIR_BUDGET // row_count}
    return {"epochs": 1, "settings": {"pairs": _DBR_CNN_PAIR_BUDGET}}
