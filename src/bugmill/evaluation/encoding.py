"""The JSON form of metrics. Its keys are part of the formats of `metrics.json` and `comparison.json`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bugmill.evaluation.intervals import Interval, MetricSet
from bugmill.evaluation.metrics import Accuracy, CalibrationMetrics


def encode_metric_set(metric_set: MetricSet | None) -> dict[str, Any] | None:
    if metric_set is None:
        return None
    return {"rows": metric_set.rows, "metrics": metric_set.metrics, "intervals": metric_set.intervals}


def encode_metric_sets(metric_sets: Mapping[str, MetricSet]) -> dict[str, Any]:
    return {name: encode_metric_set(metric_set) for name, metric_set in metric_sets.items()}


def decode_metric_set(stored: Mapping[str, Any]) -> MetricSet:
    """Invert `encode_metric_set`. Raises KeyError, ValueError or TypeError if `stored` is invalid."""
    metrics = {name: None if value is None else float(value) for name, value in stored["metrics"].items()}
    if not metrics or not np.isfinite([value or 0 for value in metrics.values()]).all():
        raise ValueError("`metrics` is empty or has a value that is not finite")
    if stored["rows"] < 0:
        raise ValueError(f"`rows` is {stored['rows']}")
    intervals = {name: _decode_interval(stored["intervals"].get(name)) for name in metrics}
    return MetricSet(int(stored["rows"]), metrics, intervals)


def _decode_interval(bounds: Any) -> Interval | None:
    if not bounds:
        return None
    low, high = bounds
    return float(low), float(high)


def encode_accuracy(accuracy: Accuracy) -> dict[str, Any]:
    return {
        "overall": encode_metric_set(accuracy.overall),
        "others": encode_metric_set(accuracy.others),
        "others_list": encode_metric_set(accuracy.others_list),
    }


def encode_calibration_metrics(calibration: CalibrationMetrics | None) -> dict[str, Any] | None:
    if calibration is None:
        return None
    operating_points = [
        {"asked": point.asked, "coverage": point.coverage, "precision": point.precision}
        for point in calibration.abstention
    ]
    return {"calibration_error": calibration.calibration_error, "abstention": operating_points}
