"""Detecting damaged models and results in a run, and rebuilding results."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.common.filesystem import mark_incomplete, read_format_version
from bugmill.common.format_versions import require_readable_version
from bugmill.deployment.run_directory import RunDirectory, create_private_directory
from bugmill.errors import FormatError
from bugmill.models import serialization
from bugmill.version import __version__


def is_model_intact(model_path: Path) -> bool:
    try:
        serialization.read_model_info(model_path)
    except FormatError:
        return False
    return True


def is_from_other_release(model_path: Path) -> bool:
    """Return whether `model_path` holds a model of a newer format, or an intact one of another release."""
    try:
        model_info = serialization.read_model_info(model_path)
    except FormatError:
        return read_format_version(model_path / serialization.MODEL_FILE) > serialization.FORMAT_VERSION
    return bool(model_info["versions"]["bugmill"] != __version__)


def invalidate_model(run: RunDirectory, model_path: Path) -> None:
    """Mark the model at `model_path` and its result as incomplete, so that both are written again."""
    _invalidate_directory(model_path, serialization.MODEL_FILE, "model", serialization.FORMAT_VERSION)
    _invalidate_result(run.get_result_path(model_path))


def ensure_result(run: RunDirectory, model_path: Path, device: str | None) -> Path:
    """Return the path of the model's result, evaluating it on `device` if that is missing or damaged."""
    from bugmill.evaluation.evaluator import evaluate_model

    result_path = run.get_result_path(model_path)
    if not _is_result_intact(result_path):
        _invalidate_result(result_path)
        create_private_directory(run.results_path)
        evaluate_model(model_path, run.get_snapshot_path(model_path), result_path, device=device)
    return result_path


def _is_result_intact(result_path: Path) -> bool:
    from bugmill.deployment.summaries import read_stored_scores
    from bugmill.evaluation.results import PREDICTIONS_FILE, StoredResult

    try:
        StoredResult.read(result_path)
        read_stored_scores(result_path)
        with pq.ParquetFile(result_path / PREDICTIONS_FILE) as predictions:
            predictions.scan_contents()
    except (FormatError, OSError, pa.ArrowException):
        return False
    return True


def _invalidate_result(result_path: Path) -> None:
    from bugmill.evaluation.results import FORMAT_VERSION, METRICS_FILE

    _invalidate_directory(result_path, METRICS_FILE, "result", FORMAT_VERSION)


def _invalidate_directory(directory: Path, marker_name: str, format_name: str, newest_version: int) -> None:
    marker_file = directory / marker_name
    require_readable_version(marker_file, format_name, read_format_version(marker_file), newest_version)
    mark_incomplete(directory, marker_name)
