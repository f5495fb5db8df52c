"""Evaluating a saved model on the test rows of a snapshot, and saving the result."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.common.filesystem import write_directory_atomically
from bugmill.errors import UsageError
from bugmill.evaluation.baselines import Baselines
from bugmill.evaluation.encoding import (
    encode_accuracy,
    encode_calibration_metrics,
    encode_metric_set,
    encode_metric_sets,
)
from bugmill.evaluation.intervals import Interval, MetricSet
from bugmill.evaluation.metrics import Accuracy, CalibrationMetrics
from bugmill.evaluation.registry import TASK_EVALUATORS
from bugmill.evaluation.results import FORMAT_VERSION, METRICS_FILE, PREDICTIONS_FILE
from bugmill.models import serialization
from bugmill.models.base import Model
from bugmill.snapshot import Snapshot


@dataclass(frozen=True)
class EvaluationResult:
    """The result of `evaluate`. `metrics.json` holds every field except `path`."""

    path: Path
    """The directory of the result."""
    task: str
    model: str
    snapshot: str
    """The hash of the snapshot."""
    fold: int | None
    seed: int
    uses_history: bool
    """Whether the model used the events before each test report was filed."""
    rows: int
    """The number of test rows."""
    metrics: dict[str, float | None]
    """From 0 to 1, or None where undefined."""
    intervals: dict[str, Interval | None]
    """The 95% confidence interval of each metric."""
    others: MetricSet | None
    """Triage: the metrics of the rows whose reporter is known and is not the fixer."""
    unnameable_share: float | None
    """Triage: the proportion of rows whose fixer is not among the model's candidates."""
    notes: tuple[str, ...]
    """Caveats of the snapshot and the model, to be shown with the metrics."""
    variant: str
    """The model's name, with the options that differ from its defaults."""
    by_fixes: dict[str, MetricSet]
    """Triage: the metrics by the fixer's number of training rows."""
    with_duplicates: int | None = None
    """Retrieval: the number of rows with an earlier duplicate. All metrics but `false_alarms` cover those."""
    others_list: MetricSet | None = None
    """Triage: `others`, with the reporter removed from each ranking."""
    confidence: CalibrationMetrics | None = None
    """Triage: the calibration error, and precision against coverage, of a calibrated model."""
    baselines: dict[str, Accuracy] = field(default_factory=dict)
    """Triage: the metrics of each baseline on the same rows."""
    missing_baselines: dict[str, str] = field(default_factory=dict)
    """Triage: the reason for each baseline that could not be evaluated."""


def evaluate_model(
    model_path: Path,
    snapshot_path: str | Path,
    result_path: Path,
    *,
    fold: int | None = None,
    device: str | None = None,
) -> EvaluationResult:
    """Evaluate the model at `model_path` on the snapshot's test rows. Save the result in `result_path`."""
    model_info = serialization.read_model_info(model_path)
    snapshot = _open_test_snapshot(model_path, model_info, snapshot_path, fold)
    with write_directory_atomically(result_path, METRICS_FILE) as staging_directory:
        model = serialization.load_model(model_path, device=device)
        predictions = predict_test_rows(model, snapshot)
        result = _build_result(predictions, snapshot, model_info, result_path, model.uses_history)
        pq.write_table(predictions, staging_directory / PREDICTIONS_FILE, compression="zstd")
        content = json.dumps(_encode_result(result), indent=2, allow_nan=False)
        (staging_directory / METRICS_FILE).write_text(content + "\n")
    return result


def predict_test_rows(model: Model, snapshot: Snapshot) -> pa.Table:
    """Return the table of `model`'s predictions, with one row for each test row of `snapshot`."""
    return TASK_EVALUATORS[snapshot.task].predict(model.with_history(snapshot), snapshot)


def _open_test_snapshot(
    model_path: Path, model_info: dict[str, Any], snapshot_path: str | Path, fold: int | None
) -> Snapshot:
    """Open the snapshot. Raises `UsageError` if it is of another task, or leaked into the training."""
    snapshot = Snapshot.open(snapshot_path, fold)
    model_task = model_info["task"]
    if snapshot.task != model_task:
        raise UsageError(
            f"{model_path} is a {model_task} model, but {snapshot.location} is a {snapshot.task} snapshot; "
            f"evaluate it on a {model_task} snapshot."
        )
    if fold is None and snapshot.hash == model_info["snapshot"]:
        snapshot = Snapshot.open(snapshot_path, model_info["fold"])
    if (snapshot.hash, snapshot.fold) != (model_info["snapshot"], model_info["fold"]):
        serialization.read_training_fingerprints(model_path, model_info).require_unseen_test_rows(snapshot)
    return snapshot


def _build_result(
    predictions: pa.Table, snapshot: Snapshot, model_info: dict[str, Any], path: Path, uses_history: bool
) -> EvaluationResult:
    evaluator = TASK_EVALUATORS[snapshot.task]
    task_metrics = evaluator.compute_metrics(predictions)
    baselines = evaluator.evaluate_baselines(snapshot) if evaluator.evaluate_baselines else Baselines()
    return EvaluationResult(
        path=path,
        task=snapshot.task,
        model=model_info["model"],
        snapshot=snapshot.hash,
        fold=snapshot.fold,
        seed=model_info["seed"],
        uses_history=uses_history,
        rows=task_metrics.overall.rows,
        metrics=task_metrics.overall.metrics,
        intervals=task_metrics.overall.intervals,
        others=task_metrics.others,
        unnameable_share=task_metrics.unnameable_share,
        notes=(*snapshot.manifest["notes"], *model_info["notes"], *model_info["caveats"]),
        variant=model_info["variant"],
        by_fixes=task_metrics.by_fixes,
        with_duplicates=task_metrics.with_duplicates,
        others_list=task_metrics.others_list,
        confidence=task_metrics.confidence,
        baselines=baselines.measured,
        missing_baselines=baselines.missing,
    )


def _encode_result(result: EvaluationResult) -> dict[str, Any]:
    """Return the content of `metrics.json`."""
    return {
        "format_version": FORMAT_VERSION,
        "task": result.task,
        "model": result.model,
        "snapshot": result.snapshot,
        "fold": result.fold,
        "seed": result.seed,
        "uses_history": result.uses_history,
        "rows": result.rows,
        "metrics": result.metrics,
        "intervals": result.intervals,
        "others": encode_metric_set(result.others),
        "unnameable_share": result.unnameable_share,
        "notes": result.notes,
        "variant": result.variant,
        "by_fixes": encode_metric_sets(result.by_fixes),
        "with_duplicates": result.with_duplicates,
        "others_list": encode_metric_set(result.others_list),
        "confidence": encode_calibration_metrics(result.confidence),
        "baselines": {name: encode_accuracy(accuracy) for name, accuracy in result.baselines.items()},
        "missing_baselines": result.missing_baselines,
    }
