"""How each task is evaluated. A new task needs one entry in `TASK_EVALUATORS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bugmill import tasks
from bugmill.common.arrays import Array
from bugmill.evaluation import metrics, predictions, presentation
from bugmill.evaluation.baselines import Baselines
from bugmill.snapshot import Snapshot


@dataclass(frozen=True)
class TaskEvaluator:
    """The functions and texts that differ by task. Each table is one of predictions."""

    predict: Callable[[Any, Snapshot], pa.Table]
    """Takes a model of the task."""
    compute_metrics: Callable[[pa.Table], metrics.TaskMetrics]
    score_rows: Callable[[pa.Table], dict[str, Array]]
    """Returns the per-row scores of the metrics that are means over rows, for paired significance tests."""
    prediction_column: str
    """The column that `score_rows` compares with the task's `label_column`. It reads only these two."""
    presentation: presentation.TaskPresentation
    evaluate_baselines: Callable[[Snapshot], Baselines] | None = None


TASK_EVALUATORS = {
    tasks.TRIAGE.name: TaskEvaluator(
        predict=predictions.predict_triage,
        compute_metrics=metrics.compute_triage_metrics,
        score_rows=metrics.score_triage_rows,
        prediction_column="ranking",
        presentation=presentation.TRIAGE_PRESENTATION,
        evaluate_baselines=Baselines.evaluate,
    ),
    tasks.PAIRS.name: TaskEvaluator(
        predict=predictions.predict_pairs,
        compute_metrics=metrics.compute_pair_metrics,
        score_rows=metrics.score_pair_rows,
        prediction_column="predicted",
        presentation=presentation.PAIRS_PRESENTATION,
    ),
    tasks.RETRIEVAL.name: TaskEvaluator(
        predict=predictions.predict_retrieval,
        compute_metrics=metrics.compute_retrieval_metrics,
        score_rows=metrics.score_retrieval_rows,
        prediction_column="ranking",
        presentation=presentation.RETRIEVAL_PRESENTATION,
    ),
}
