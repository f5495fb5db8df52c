"""The metrics of each task, computed only from a table of predictions (see `predictions.py`)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.arrays import Array
from bugmill.common.auc import compute_auc
from bugmill.evaluation.intervals import MetricSet, estimate_mean, estimate_proportion, estimate_statistic
from bugmill.evaluation.ranks import find_first_relevant_rank

TOP_K_CUTOFFS = range(1, 11)
RECALL_CUTOFFS = (1, 5, 10, 20)
LOWER_IS_BETTER_METRICS = ("false_alarms",)
FIX_COUNT_BINS = {"0": 0, "1-4": 1, "5-9": 5, "10-19": 10, "20-49": 20, "50-99": 50, "100+": 100}
"""The bins of a fixer's number of training rows: each bin's key in `by_fixes`, and its lower bound."""
TARGET_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Accuracy:
    """Metrics of all test rows (`overall`) and, for triage, of the rows that are not self-fixed.

    `others` covers the rows whose reporter is known and is not the fixer, and is None if there are none.
    `others_list` covers the same rows, with the reporter removed from each ranking.
    """

    overall: MetricSet
    others: MetricSet | None = None
    others_list: MetricSet | None = None


@dataclass(frozen=True)
class OperatingPoint:
    """The outcome of abstaining below the target precision `asked`.

    `coverage` is the proportion of rows that get a suggestion, and `precision` their top-1 accuracy.
    """

    asked: float
    coverage: float
    precision: float | None


@dataclass(frozen=True)
class CalibrationMetrics:
    """The expected calibration error of the top-1 probability, and a point for each target precision."""

    calibration_error: float
    abstention: list[OperatingPoint]


@dataclass(frozen=True)
class TaskMetrics(Accuracy):
    """All that is computed from one table of predictions. `EvaluationResult` describes the fields."""

    unnameable_share: float | None = None
    by_fixes: dict[str, MetricSet] = field(default_factory=dict)
    with_duplicates: int | None = None
    confidence: CalibrationMetrics | None = None


def compute_triage_metrics(predictions: pa.Table) -> TaskMetrics:
    """Return top-k accuracy and mean reciprocal rank. A fixer who is not in the ranking is a miss."""
    rank_pairs = compute_predicted_ranks(predictions)
    ranks = rank_pairs[:, 0]
    accuracy = compute_triage_accuracy(rank_pairs)
    bin_indices = np.digitize(predictions["fixes"].to_numpy(), list(FIX_COUNT_BINS.values())) - 1
    is_calibrated = not predictions["assured"].null_count
    return TaskMetrics(
        overall=accuracy.overall,
        others=accuracy.others,
        others_list=accuracy.others_list,
        unnameable_share=float(np.mean(~predictions["nameable"].to_numpy())),
        by_fixes={
            name: _compute_top_k_metrics(ranks[bin_indices == index])
            for index, name in enumerate(FIX_COUNT_BINS)
            if index in bin_indices
        },
        confidence=_compute_calibration_metrics(predictions, ranks == 1) if is_calibrated else None,
    )


def compute_predicted_ranks(predictions: pa.Table) -> Array:
    """Return `compute_fixer_ranks` of the rows of triage `predictions`."""
    rankings = (ranking.as_py() for ranking in predictions["ranking"])
    return compute_fixer_ranks(
        rankings, predictions["fixer"].to_pylist(), predictions["reporter"].to_pylist()
    )


def compute_fixer_ranks(
    rankings: Iterable[Sequence[str]], fixers: Iterable[str], reporters: Iterable[str | None]
) -> Array:
    """Return an array of shape (rows, 2): the fixer's rank, and that rank with the reporter removed.

    The second is NaN if the reporter is unknown or is the fixer.
    """
    rank_pairs = []
    for ranking, fixer, reporter in zip(rankings, fixers, reporters, strict=True):
        fixer_rank = find_first_relevant_rank(ranking, [fixer])
        rank_without_reporter = np.nan
        if reporter and reporter != fixer:
            is_reporter_ahead = find_first_relevant_rank(ranking, [reporter]) < fixer_rank
            rank_without_reporter = fixer_rank - is_reporter_ahead
        rank_pairs.append((fixer_rank, rank_without_reporter))
    return np.array(rank_pairs, float)


def compute_triage_accuracy(rank_pairs: Array) -> Accuracy:
    """Return the metrics of `rank_pairs`, a result of `compute_fixer_ranks`."""
    overall = _compute_top_k_metrics(rank_pairs[:, 0])
    non_self_fixed = rank_pairs[~np.isnan(rank_pairs[:, 1])]
    if not len(non_self_fixed):
        return Accuracy(overall)
    return Accuracy(
        overall,
        others=_compute_top_k_metrics(non_self_fixed[:, 0]),
        others_list=_compute_top_k_metrics(non_self_fixed[:, 1]),
    )


def score_triage_rows(predictions: pa.Table) -> dict[str, Array]:
    """Return the per-row scores of each triage metric."""
    rows = zip(predictions["ranking"].to_pylist(), predictions["fixer"].to_pylist(), strict=True)
    ranks = np.array([find_first_relevant_rank(ranking, [fixer]) for ranking, fixer in rows], float)
    return {f"top_{k}": ranks <= k for k in TOP_K_CUTOFFS} | {"mrr": 1 / ranks}


def _compute_top_k_metrics(ranks: Array) -> MetricSet:
    estimates = {f"top_{k}": estimate_proportion(ranks <= k) for k in TOP_K_CUTOFFS}
    estimates["mrr"] = estimate_mean(1 / ranks)
    return MetricSet.from_estimates(len(ranks), estimates)


def _compute_calibration_metrics(predictions: pa.Table, is_correct: Array) -> CalibrationMetrics:
    probabilities = predictions["score"].fill_null(0).to_numpy()
    bin_indices = (probabilities * _CALIBRATION_BIN_COUNT).astype(int).clip(max=_CALIBRATION_BIN_COUNT - 1)
    bin_errors = np.bincount(bin_indices, probabilities - is_correct)
    precision_lower_bounds = predictions["assured"].to_numpy()
    operating_points = []
    for target_precision in TARGET_PRECISIONS:
        is_covered = precision_lower_bounds >= target_precision
        precision = estimate_proportion(is_correct[is_covered]).value
        operating_points.append(OperatingPoint(target_precision, float(np.mean(is_covered)), precision))
    return CalibrationMetrics(float(np.abs(bin_errors).sum() / len(is_correct)), operating_points)


def compute_pair_metrics(predictions: pa.Table) -> TaskMetrics:
    """Return precision, recall, F1 and accuracy of the predicted labels, and the ROC AUC of the scores."""
    is_duplicate = predictions["label"].to_numpy().astype(bool)
    is_predicted = predictions["predicted"].to_numpy().astype(bool)
    scores = predictions["score"].to_numpy()
    is_true_positive = is_duplicate & is_predicted
    estimates = {
        "precision": estimate_proportion(is_duplicate[is_predicted]),
        "recall": estimate_proportion(is_predicted[is_duplicate]),
        "f1": estimate_statistic(_compute_f1, is_true_positive[is_duplicate | is_predicted]),
        "accuracy": estimate_proportion(is_duplicate == is_predicted),
        "auc": estimate_statistic(compute_auc, scores[is_duplicate], scores[~is_duplicate]),
    }
    return TaskMetrics(MetricSet.from_estimates(len(predictions), estimates))


def score_pair_rows(predictions: pa.Table) -> dict[str, Array]:
    """Return the per-row scores of accuracy, the only pair metric that is a mean over all rows."""
    return {"accuracy": predictions["label"].to_numpy() == predictions["predicted"].to_numpy()}


def _compute_f1(is_true_positive: Array) -> float:
    """Return F1. `is_true_positive` has a value for each pair that is not a true negative."""
    jaccard_index = float(is_true_positive.mean())
    return 2 * jaccard_index / (1 + jaccard_index)


def compute_retrieval_metrics(predictions: pa.Table) -> TaskMetrics:
    """Return recall at k, MRR and MAP over the rows that have an earlier duplicate. Any duplicate is a hit.

    `detected` is the proportion of those rows with an alarm and a duplicate at rank 1. `false_alarms` is the
    proportion of the other rows with an alarm.
    """
    has_duplicates = _find_rows_with_duplicates(predictions)
    has_alarm = predictions["alarm"].to_numpy()
    ranks = find_duplicate_ranks(predictions)
    estimates = {f"recall_{k}": estimate_proportion(ranks <= k) for k in RECALL_CUTOFFS} | {
        "mrr": estimate_mean(1 / ranks),
        "map": estimate_mean(_compute_average_precisions(predictions)),
        "detected": estimate_proportion(has_alarm[has_duplicates] & (ranks == 1)),
        "false_alarms": estimate_proportion(has_alarm[~has_duplicates]),
    }
    return TaskMetrics(MetricSet.from_estimates(len(predictions), estimates), with_duplicates=len(ranks))


def score_retrieval_rows(predictions: pa.Table) -> dict[str, Array]:
    """Return the per-row scores of recall at k and MRR, for the rows that have duplicates."""
    ranks = find_duplicate_ranks(predictions)
    return {f"recall_{k}": ranks <= k for k in RECALL_CUTOFFS} | {"mrr": 1 / ranks}


def find_duplicate_ranks(predictions: pa.Table) -> Array:
    """Return the rank of the first duplicate, or infinity, for each retrieval row that has duplicates."""
    rows = _iterate_rows_with_duplicates(predictions)
    return np.array([find_first_relevant_rank(ranking, duplicates) for ranking, duplicates in rows], float)


def _compute_average_precisions(predictions: pa.Table) -> Array:
    average_precisions = []
    for ranking, duplicates in _iterate_rows_with_duplicates(predictions):
        relevant_keys = set(duplicates)
        hit_ranks = np.flatnonzero([key in relevant_keys for key in ranking]) + 1
        precisions = np.arange(1, len(hit_ranks) + 1) / hit_ranks
        average_precisions.append(precisions.sum() / len(duplicates))
    return np.array(average_precisions)


def _iterate_rows_with_duplicates(predictions: pa.Table) -> Iterable[tuple[list[str], list[str]]]:
    rows = predictions.filter(_find_rows_with_duplicates(predictions))
    return zip(rows["ranking"].to_pylist(), rows["duplicates"].to_pylist(), strict=True)


def _find_rows_with_duplicates(predictions: pa.Table) -> Array:
    return np.asarray(pc.list_value_length(predictions["duplicates"]).to_numpy() > 0)
