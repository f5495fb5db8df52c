"""The score tables that the terminal and the page show for a task."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugmill.deployment.manifest import ModelScores, TaskSummary
from bugmill.evaluation.comparison.notes import merge_notes
from bugmill.evaluation.results import METRICS_FILE, read_metrics
from bugmill.models.decoding import translate_decoding_errors

type Metrics = dict[str, float | None]


@dataclass(frozen=True)
class SubsetMetrics:
    """Metrics on all test rows, and on those that were not fixed by their reporter."""

    overall: Metrics
    non_self_fixed: Metrics | None


@dataclass(frozen=True)
class StoredScores:
    """The part of a result that a run shows."""

    model: SubsetMetrics
    baselines: dict[str, SubsetMetrics]
    notes: list[str]


def read_stored_scores(result_path: Path) -> StoredScores:
    """Return the scores of the result at `result_path`. Raises `FormatError` if it is damaged."""
    stored = read_metrics(result_path)
    with translate_decoding_errors(result_path / METRICS_FILE, "repeat the `bugmill run`"):
        baselines = {
            name: _decode_subsets(baseline["overall"], baseline["others"])
            for name, baseline in stored.get("baselines", {}).items()
        }
        return StoredScores(_decode_subsets(stored, stored["others"]), baselines, list(stored["notes"]))


def summarize_task(task: str, result_paths: Mapping[str, Path], missing: dict[str, str]) -> TaskSummary:
    """Return the scores in `result_paths`, by model name, followed by those of the results' baselines."""
    from bugmill.evaluation.registry import TASK_EVALUATORS

    presentation = TASK_EVALUATORS[task].presentation
    results = {model: read_stored_scores(path) for model, path in result_paths.items()}
    metrics_by_model = {model: result.model for model, result in results.items()}
    for result in results.values():
        for baseline, metrics in result.baselines.items():
            metrics_by_model.setdefault(baseline, metrics)
    scores = [
        ModelScores(
            model, presentation.model_descriptions.get(model, ""), metrics.overall, metrics.non_self_fixed
        )
        for model, metrics in metrics_by_model.items()
    ]
    notes = merge_notes([(("", model), result.notes) for model, result in results.items()])
    return TaskSummary(
        task,
        presentation.title,
        presentation.description,
        presentation.metric_headings,
        scores,
        notes,
        missing,
    )


def _decode_subsets(overall: Mapping[str, Any], non_self_fixed: Mapping[str, Any] | None) -> SubsetMetrics:
    return SubsetMetrics(
        dict(overall["metrics"]), dict(non_self_fixed["metrics"]) if non_self_fixed else None
    )
