"""The metrics of one variant on one dataset, averaged over folds, repeats and seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

from bugmill.evaluation.encoding import encode_metric_set, encode_metric_sets
from bugmill.evaluation.intervals import BOOTSTRAP_SEED, RESAMPLE_COUNT, Estimate, Interval, MetricSet
from bugmill.evaluation.results import StoredResult, group_by_fold


@dataclass(frozen=True)
class AggregateMetrics:
    """The mean `metrics` of a `variant` on a `dataset`. A metric is None if it is undefined in any run.

    `runs`, `folds`, `seeds` and `rows` count distinct values. `others` and `by_fixes` pool the rows of all
    runs, and have no intervals.
    """

    dataset: str
    variant: str
    runs: int
    folds: int
    seeds: int
    rows: int
    metrics: dict[str, float | None]
    intervals: dict[str, Interval | None]
    others: MetricSet | None
    by_fixes: dict[str, MetricSet]

    def get_value_and_bounds(self, metric: str) -> tuple[float | None, ...]:
        """Return the cell of an `interval` column."""
        return self.metrics.get(metric), *(self.intervals.get(metric) or (None, None))

    def to_json(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "variant": self.variant,
            "runs": self.runs,
            "folds": self.folds,
            "seeds": self.seeds,
            "rows": self.rows,
            "metrics": self.metrics,
            "intervals": self.intervals,
            "others": encode_metric_set(self.others),
            "by_fixes": encode_metric_sets(self.by_fixes),
        }


def aggregate_runs(runs: Sequence[StoredResult]) -> AggregateMetrics:
    """Return the mean metrics of `runs`, which are of one variant on one dataset."""
    folds = list(group_by_fold(runs).values())
    row_count = count_distinct_rows(fold_runs[0] for fold_runs in folds)
    # The seeds of one fold share its test rows, so they are averaged into one observation.
    observations = folds if len(folds) > 1 else [[run] for run in runs]
    estimates = {
        metric: _estimate_metric(metric, observations, runs, row_count) for metric in runs[0].overall.metrics
    }
    overall = MetricSet.from_estimates(row_count, estimates)
    others = [run.others for run in runs if run.others]
    bin_names = dict.fromkeys(name for run in runs for name in run.by_fixes)
    return AggregateMetrics(
        dataset=runs[0].dataset,
        variant=runs[0].variant,
        runs=len(runs),
        folds=len(folds),
        seeds=len({run.seed for run in runs}),
        rows=row_count,
        metrics=overall.metrics,
        intervals=overall.intervals,
        others=_pool_metric_sets(others) if others else None,
        by_fixes={
            name: _pool_metric_sets([run.by_fixes[name] for run in runs if name in run.by_fixes])
            for name in bin_names
        },
    )


def compute_mean_if_defined(values: Sequence[float | None]) -> float | None:
    """Return the mean of `values`, or None if any of them is None."""
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if len(defined_values) == len(values) else None


def average_metric(runs: Sequence[StoredResult], metric: str) -> float | None:
    """Return the mean of `metric` over `runs`, or None if it is undefined in any of them."""
    return compute_mean_if_defined([run.overall.metrics.get(metric) for run in runs])


def count_distinct_rows(results: Iterable[StoredResult]) -> int:
    return len(np.unique(np.concatenate([result.row_hashes for result in results])))


def _estimate_metric(
    metric: str, observations: Sequence[Sequence[StoredResult]], runs: Sequence[StoredResult], row_count: int
) -> Estimate:
    """Return the mean over `observations`. Its interval is the union of two.

    One is a bootstrap over `observations`, which is too narrow for few folds, for repeated rows and for
    seeds. The other is the sampling error of `row_count` distinct test rows.
    """
    values = [average_metric(observation, metric) for observation in observations]
    mean = compute_mean_if_defined(values)
    if mean is None:
        return Estimate(None)
    bounds: list[float] = []
    if len(set(values)) > 1:
        bounds += stats.bootstrap(
            (values,), np.mean, n_resamples=RESAMPLE_COUNT, method="percentile", random_state=BOOTSTRAP_SEED
        ).confidence_interval
    # The width of an interval is inversely proportional to the square root of the number of rows.
    bound_offsets = [
        np.subtract(interval, run.overall.metrics[metric] or 0) * (run.overall.rows / row_count) ** 0.5
        for run in runs
        if (interval := run.overall.intervals[metric])
    ]
    if bound_offsets:
        bounds += list(np.clip(mean + np.mean(bound_offsets, axis=0), 0, 1))
    if not bounds:
        return Estimate(mean)
    return Estimate(mean, (float(min(mean, *bounds)), float(max(mean, *bounds))))


def _pool_metric_sets(metric_sets: Sequence[MetricSet]) -> MetricSet:
    """Return the means, weighted by row count, of the metrics that all `metric_sets` define."""
    row_count = sum(metric_set.rows for metric_set in metric_sets)
    metrics = {}
    for name in metric_sets[0].metrics:
        if all(metric_set.metrics.get(name) is not None for metric_set in metric_sets):
            total = sum((metric_set.metrics[name] or 0) * metric_set.rows for metric_set in metric_sets)
            metrics[name] = total / row_count if row_count else None
    return MetricSet(row_count, metrics)
