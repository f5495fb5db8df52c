"""`bugmill evaluate`"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugmill.cli.options import Json
from bugmill.cli.output import print_json, print_result, print_table
from bugmill.cli.train import Device, Fold, SnapshotPath

if TYPE_CHECKING:
    from bugmill.evaluation.evaluator import EvaluationResult
    from bugmill.evaluation.intervals import MetricSet
    from bugmill.evaluation.metrics import CalibrationMetrics

type _Metrics = EvaluationResult | MetricSet

_BREAKDOWN_METRICS = ("top_1", "top_5", "top_10")


def run_command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Output directory of `bugmill train`.")],
    snapshot: SnapshotPath,
    out: Annotated[
        Path, typer.Option(metavar="RESULT", help="Output directory for metrics and predictions.")
    ],
    fold: Fold = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Evaluate a model on a snapshot's test rows."""
    from bugmill.api.evaluate import evaluate

    result = evaluate(model, snapshot, out, fold=fold, device=device)
    if json:
        print_json(result)
        return
    _print_metrics(result)
    _print_baselines(result)
    if result.confidence:
        _print_calibration(result.confidence)
    if result.by_fixes:
        _print_fix_count_bins(result.by_fixes)
    _print_notes(result)


def _print_metrics(result: "EvaluationResult") -> None:
    columns: dict[str, _Metrics] = {f"All {result.rows:,} test rows": result}
    if result.others:
        columns[f"The {result.others.rows:,} not fixed by their reporter"] = result.others
    print_result(f"Evaluated {result.variant} for {result.task}, with 95% intervals: {result.path}")
    rows = [[name, *(_format_metric(column, name) for column in columns.values())] for name in result.metrics]
    print_table(["Metric", *columns], rows)


def _print_baselines(result: "EvaluationResult") -> None:
    """Print the model and its baselines for each subset of the test rows, and why any baseline is missing."""
    names, baselines = [result.variant, *result.baselines], result.baselines.values()
    subsets: dict[str, list[_Metrics | None]] = {
        "All test rows": [result, *(baseline.overall for baseline in baselines)],
        "Not fixed by their reporter": [result.others, *(baseline.others for baseline in baselines)],
        "The same, reporter excluded": [
            result.others_list,
            *(baseline.others_list for baseline in baselines),
        ],
    }
    for title, metric_sets in subsets.items():
        if baselines and metric_sets[0]:
            print_result("")
            rows = [
                [name, *_format_breakdown_metrics(metric_set)]
                for name, metric_set in zip(names, metric_sets, strict=True)
                if metric_set
            ]
            print_table([title, *_BREAKDOWN_METRICS], rows)
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in result.missing_baselines.items():
        names_by_reason.setdefault(reason, []).append(name)
    for reason, missing_names in names_by_reason.items():
        print_result(f"Not compared with {', '.join(missing_names)}. {reason}")


def _print_calibration(calibration: "CalibrationMetrics") -> None:
    rows = [
        [_format_proportion(value) for value in (point.asked, point.coverage, point.precision)]
        for point in calibration.abstention
    ]
    print_result("")
    print_table(["Target precision", "Coverage", "Precision reached"], rows)
    print_result(f"Expected calibration error of the top-1 probability: {calibration.calibration_error:.3f}")


def _print_fix_count_bins(bins: Mapping[str, "MetricSet"]) -> None:
    rows = [
        [name, metric_set.rows, *_format_breakdown_metrics(metric_set)] for name, metric_set in bins.items()
    ]
    print_result("")
    print_table(["Fixer's training rows", "Test rows", *_BREAKDOWN_METRICS], rows)


def _print_notes(result: "EvaluationResult") -> None:
    if result.unnameable_share:
        print_result(
            f"{result.unnameable_share:.1%} of the rows are misses because the fixer is not among the "
            "model's candidates."
        )
    if result.with_duplicates is not None:
        print_result(
            f"{result.with_duplicates:,} rows have an earlier duplicate. false_alarms is measured on the "
            "other rows, and every other metric on these."
        )
    if result.uses_history:
        print_result("The model uses the events before each report was filed.")
    for note in result.notes:
        print_result(f"Note: {note}")


def _format_breakdown_metrics(metric_set: _Metrics) -> list[str]:
    return [_format_metric(metric_set, name) for name in _BREAKDOWN_METRICS]


def _format_metric(metric_set: _Metrics, name: str) -> str:
    value, interval = _format_proportion(metric_set.metrics[name]), metric_set.intervals[name]
    return f"{value} ({interval[0]:.3f} to {interval[1]:.3f})" if interval else value


def _format_proportion(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
