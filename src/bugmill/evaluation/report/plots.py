"""The report's plots, as SVG images in data URLs."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import precision_recall_curve

from bugmill.common.arrays import Array
from bugmill.evaluation.colors import GRID_COLOR, get_series_color
from bugmill.evaluation.metrics import (
    RECALL_CUTOFFS,
    TOP_K_CUTOFFS,
    compute_predicted_ranks,
    find_duplicate_ranks,
)
from bugmill.evaluation.report.entry import ReportEntry

_MARKERS = "osD^vPX"
_FIGURE_SIZE_INCHES = (5, 3.4)
_MIN_COVERED_ROWS = 10
_MIN_COVERAGE_DIVISOR = 50
"""The precision-coverage curve omits the first 1/50 of the rows, where precision is noisy."""
_ANNOTATED_PRECISIONS = (0.7, 0.8, 0.9)


class Plot(NamedTuple):
    caption: str
    data_url: str


def plot_top_k(entries: Sequence[ReportEntry]) -> Plot:
    axes = _create_axes("Candidates (k)", "Top-k accuracy")
    for index, entry in enumerate(entries):
        accuracies = [entry.result["metrics"][f"top_{k}"] for k in TOP_K_CUTOFFS]
        axes.plot(TOP_K_CUTOFFS, accuracies, label=entry.name, markersize=4, **_get_series_style(index))
    axes.set(xticks=list(TOP_K_CUTOFFS), ylim=(0, None))
    _format_as_percent(axes.yaxis)
    return _render_plot(axes, "Top-k accuracy on all test reports.")


def plot_precision_coverage(entries: Sequence[ReportEntry]) -> Plot | None:
    """Return None if no entry has scores."""
    axes = _create_axes("Coverage: reports with a suggestion", "Precision of the top-1 candidate")
    for index, entry in enumerate(entries):
        if entry.predictions_file is None:
            continue
        predictions = pq.read_table(entry.predictions_file)
        if "score" not in predictions.column_names:
            continue
        style: dict[str, Any] = _get_series_style(index) | {"clip_on": False}
        coverages, precisions = _compute_precision_coverage_curve(predictions)
        axes.plot(coverages, precisions, label=entry.name, markevery=[-1], markersize=4, **style)
        if entry.result["confidence"]:
            _annotate_operating_points(axes, entry.result["confidence"]["abstention"], style)
    if not axes.lines:
        return None
    axes.set(xlim=(0, 1), ylim=(0, 1.08))
    _format_as_percent(axes.xaxis, axes.yaxis)
    return _render_plot(
        axes,
        "Precision against coverage, when a model abstains below a score threshold. A hollow marker is the "
        "outcome of the target precision beside it.",
    )


def _compute_precision_coverage_curve(predictions: pa.Table) -> tuple[Array, Array]:
    """Return the coverage and the precision at each distinct top-1 score, from the highest down."""
    row_count = len(predictions)
    _, threshold_indices = np.unique(-predictions["score"].fill_null(-np.inf).to_numpy(), return_inverse=True)
    covered_counts = np.bincount(threshold_indices).cumsum()
    hit_counts = np.bincount(threshold_indices, compute_predicted_ranks(predictions)[:, 0] == 1).cumsum()
    min_covered_count = min(max(_MIN_COVERED_ROWS, row_count / _MIN_COVERAGE_DIVISOR), row_count)
    is_plotted = covered_counts >= min_covered_count
    return covered_counts[is_plotted] / row_count, hit_counts[is_plotted] / covered_counts[is_plotted]


def _annotate_operating_points(axes: Axes, points: Sequence[dict[str, Any]], style: dict[str, Any]) -> None:
    for point in points:
        if point["asked"] in _ANNOTATED_PRECISIONS and 0 < point["coverage"] < 1:
            position = point["coverage"], point["precision"]
            axes.plot(*position, markerfacecolor="white", **style)
            axes.annotate(f"{point['asked']:.0%}", position, (0, 7), textcoords="offset points", ha="center")


def plot_precision_recall(entries: Sequence[ReportEntry]) -> Plot:
    axes = _create_axes("Recall", "Precision")
    for index, entry in enumerate(entries):
        predictions = pq.read_table(entry.predictions_file, columns=["label", "score"])
        labels, scores = predictions["label"].to_numpy(), predictions["score"].to_numpy()
        precisions, recalls, _ = precision_recall_curve(labels, scores)
        axes.step(recalls, precisions, where="post", label=entry.name, color=get_series_color(index))
        metrics = entry.result["metrics"]
        if metrics["precision"] is not None:
            axes.plot(metrics["recall"], metrics["precision"], **_get_series_style(index))
    _format_as_percent(axes.xaxis, axes.yaxis)
    return _render_plot(
        axes, "Precision against recall on the test pairs. A marker is the model's threshold."
    )


def plot_recall_at_k(entries: Sequence[ReportEntry]) -> Plot:
    axes = _create_axes("Results (k)", "Recall@k")
    cutoffs = range(1, max(RECALL_CUTOFFS) + 1)
    for index, entry in enumerate(entries):
        ranks = find_duplicate_ranks(pq.read_table(entry.predictions_file))
        recalls = [np.mean(ranks <= k) for k in cutoffs]
        axes.plot(cutoffs, recalls, label=entry.name, markersize=4, **_get_series_style(index))
    axes.set(xticks=RECALL_CUTOFFS, ylim=(0, None))
    _format_as_percent(axes.yaxis)
    return _render_plot(axes, "Recall on the test reports that have an earlier duplicate.")


def plot_validation_scores(entries: Sequence[ReportEntry]) -> Plot | None:
    """Return None if no entry was trained in epochs."""
    validated_entries = {index: entry for index, entry in enumerate(entries) if _get_epoch_scores(entry)}
    if not validated_entries:
        return None
    metric = next(iter(validated_entries.values())).model_info["validation_metric"]
    axes = _create_axes("Epoch", f"Validation {metric.upper()}")
    for index, entry in validated_entries.items():
        scores, chosen_epoch = _get_epoch_scores(entry), entry.model_info["chosen_epoch"]
        axes.plot(list(scores), list(scores.values()), label=entry.name, color=get_series_color(index))
        axes.plot(chosen_epoch, scores[chosen_epoch], **_get_series_style(index))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _render_plot(axes, "Validation score during training. A marker is the selected epoch.")


PLOT_FUNCTIONS: dict[str, Callable[[Sequence[ReportEntry]], Plot | None]] = {
    "top_k": plot_top_k,
    "precision_coverage": plot_precision_coverage,
    "precision_recall": plot_precision_recall,
    "recall_at_k": plot_recall_at_k,
    "validation_scores": plot_validation_scores,
}
"""By the names in `TaskPresentation.plot_names`."""


def _get_epoch_scores(entry: ReportEntry) -> dict[int, float]:
    return {
        record["epoch"]: record["validation_score"]
        for record in entry.model_info.get("history", ())
        if record["validation_score"] is not None
    }


def _get_series_style(index: int) -> dict[str, Any]:
    return {"color": get_series_color(index), "marker": _MARKERS[index % len(_MARKERS)]}


def _format_as_percent(*axis_list: Axis) -> None:
    for axis in axis_list:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _create_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=_FIGURE_SIZE_INCHES, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GRID_COLOR)
    return axes


def _render_plot(axes: Axes, caption: str) -> Plot:
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1), columnspacing=1)
    svg = io.BytesIO()
    # A fixed salt and no date make the output deterministic.
    with matplotlib.rc_context({"svg.hashsalt": "bugmill"}):
        axes.figure.figure.savefig(svg, format="svg", metadata={"Date": None})
    return Plot(caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
