"""Estimates with 95% confidence intervals over test rows. They do not cover the variance between seeds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from bugmill.common.arrays import Array

RESAMPLE_COUNT = 2000
BOOTSTRAP_SEED = 0
_RESAMPLE_BATCH_SIZE = 100
_INTERVAL_PERCENTILES = (2.5, 97.5)

Interval = tuple[float, float]
"""A lower and an upper bound."""


@dataclass(frozen=True)
class Estimate:
    """A metric's value and confidence interval. Either is None if there are too few rows to define it."""

    value: float | None
    interval: Interval | None = None


@dataclass(frozen=True)
class MetricSet:
    """The `metrics`, from 0 to 1, of a number of test `rows`, and their confidence `intervals`."""

    rows: int
    metrics: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, Interval | None] = field(default_factory=dict)

    @classmethod
    def from_estimates(cls, row_count: int, estimates: Mapping[str, Estimate]) -> "MetricSet":
        return cls(
            rows=row_count,
            metrics={name: estimate.value for name, estimate in estimates.items()},
            intervals={name: estimate.interval for name, estimate in estimates.items()},
        )


def estimate_proportion(mask: Array) -> Estimate:
    """Return the proportion of true values in `mask`, with its Wilson score interval."""
    if not len(mask):
        return Estimate(None)
    low, high = stats.binomtest(int(mask.sum()), len(mask), mask.mean()).proportion_ci(method="wilson")
    return Estimate(float(mask.mean()), (float(low), float(high)))


def estimate_mean(values: Array) -> Estimate:
    """Return the mean of `values`, with a percentile bootstrap interval.

    It resamples the counts of the distinct values, which is faster than resampling the rows.
    """
    row_count = len(values)
    if row_count < 2:
        return estimate_statistic(np.mean, values)
    distinct_values, counts = np.unique(values, return_counts=True)
    generator = np.random.default_rng(BOOTSTRAP_SEED)
    resampled_counts = generator.multinomial(row_count, counts / row_count, RESAMPLE_COUNT)
    low, high = np.percentile(resampled_counts @ distinct_values / row_count, _INTERVAL_PERCENTILES)
    return Estimate(float(values.mean()), (float(low), float(high)))


def estimate_statistic(statistic: Callable[..., float], *samples: Array) -> Estimate:
    """Return `statistic(*samples)`, with a percentile bootstrap interval stratified by sample."""
    min_sample_size = min(map(len, samples))
    if min_sample_size == 0:
        return Estimate(None)
    value = float(statistic(*samples))
    if min_sample_size == 1:
        return Estimate(value)
    low, high = stats.bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLE_COUNT,
        batch=_RESAMPLE_BATCH_SIZE,
        vectorized=False,
        method="percentile",
        random_state=BOOTSTRAP_SEED,
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))
