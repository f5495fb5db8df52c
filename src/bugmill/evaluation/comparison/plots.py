"""The plots of a comparison. Each includes the notes of its results, since plots are often copied alone."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bugmill.common.escaping import collapse_to_one_line
from bugmill.evaluation.colors import GRID_COLOR, SERIES_COLORS, get_series_color
from bugmill.evaluation.comparison.aggregation import AggregateMetrics
from bugmill.evaluation.comparison.notes import collect_result_notes
from bugmill.evaluation.comparison.significance import ALL_DATASETS, ALPHA, SignificanceTest
from bugmill.evaluation.comparison.tables import (
    format_block_count,
    format_metric_heading,
    list_headline_metrics,
)
from bugmill.evaluation.metrics import TOP_K_CUTOFFS
from bugmill.evaluation.results import StoredResult, group_by_dataset, group_by_variant

MAX_PLOTTED_VARIANTS = 40
"""A dataset with more variants, or with a single run, is not plotted."""

_RC_PARAMS: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.axisbelow": True}
_LINE_FORMATS = ("o-", "s--", "D:", "^-.", "v-", "P--")
_FIGURE_WIDTH_INCHES = 10
_PNG_DPI = 110
_NOTE_WRAP_WIDTH = 175
_LABEL_WRAP_WIDTH = 40
_MAX_FILE_STEM_LENGTH = 40
_MEAN_MARKER_OFFSET = 0.33
"""The distance between a box and the marker of its mean, where boxes are 1 apart."""


class _Plot(NamedTuple):
    kind: str
    """The end of the file name."""
    figure: Figure
    notes: list[str]


def write_plots(
    directory: Path,
    results: Sequence[StoredResult],
    aggregates: Sequence[AggregateMetrics],
    tests: Sequence[SignificanceTest],
) -> list[str]:
    """Create `directory`, save each plot there as PNG and PDF, and return the names of the PNG files."""
    directory.mkdir()
    file_names = []
    runs_by_dataset = {**group_by_dataset(results), ALL_DATASETS: results}
    with matplotlib.rc_context(_RC_PARAMS):
        for number, (dataset, runs) in enumerate(runs_by_dataset.items(), 1):
            dataset_aggregates = [aggregate for aggregate in aggregates if aggregate.dataset == dataset]
            dataset_tests = [test for test in tests if test.dataset == dataset]
            name_words = re.findall("[a-z0-9]+", dataset.lower()[:_MAX_FILE_STEM_LENGTH])
            for plot in _create_plots(runs, dataset_aggregates, dataset_tests):
                stem = "-".join([f"{number:02}", *name_words, plot.kind])
                _save_plot(plot, dataset, directory, stem)
                file_names.append(f"{stem}.png")
    return file_names


def _save_plot(plot: _Plot, title: str, directory: Path, stem: str) -> None:
    figure = plot.figure
    figure.suptitle(_wrap_label(title), fontweight="bold")
    note_lines = [
        line for note in plot.notes for line in textwrap.wrap(collapse_to_one_line(note), _NOTE_WRAP_WIDTH)
    ]
    figure.text(0.01, -0.02, "\n".join(note_lines), va="top", fontsize=7, color="#555555")
    figure.savefig(directory / f"{stem}.png", dpi=_PNG_DPI, bbox_inches="tight")
    figure.savefig(directory / f"{stem}.pdf", bbox_inches="tight", metadata={"CreationDate": None})


def _create_plots(
    runs: Sequence[StoredResult], aggregates: Sequence[AggregateMetrics], tests: Sequence[SignificanceTest]
) -> Iterator[_Plot]:
    """Yield the plots of one dataset."""
    notes = collect_result_notes(runs)
    if len(runs) > 1 and 0 < len(aggregates) <= MAX_PLOTTED_VARIANTS:
        legend = "Boxes span the runs. A diamond is the mean, and its bar the 95% interval."
        yield _Plot("boxes", _plot_boxes(runs, aggregates), [legend, *notes])
        if all(_has_top_k_metrics(aggregate) for aggregate in aggregates):
            yield _Plot("top-k", _plot_top_k(aggregates), notes)
    if tests and len(tests[0].ranks) <= MAX_PLOTTED_VARIANTS and find_spec("scikit_posthocs"):
        legend = f"Mean ranks; 1 is the best. A bar joins models that do not differ at {ALPHA}."
        figure = _plot_critical_difference(tests[0])
        yield _Plot("critical-difference", figure, [legend, *tests[0].notes, *notes])


def _has_top_k_metrics(aggregate: AggregateMetrics) -> bool:
    return all(aggregate.metrics.get(f"top_{k}") is not None for k in TOP_K_CUTOFFS)


def _wrap_label(text: str) -> str:
    return textwrap.fill(collapse_to_one_line(text), _LABEL_WRAP_WIDTH, max_lines=3)


def _plot_boxes(runs: Sequence[StoredResult], aggregates: Sequence[AggregateMetrics]) -> Figure:
    """Return a figure with a panel for each headline metric, and in it a box for each variant."""
    metrics, runs_by_variant = list_headline_metrics(runs), group_by_variant(runs)
    size = (max(_FIGURE_WIDTH_INCHES, 2 * len(metrics)), 1.1 + 0.45 * len(aggregates))
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        for index, aggregate in enumerate(aggregates):
            _draw_box(axes, index, aggregate, runs_by_variant[aggregate.variant], metric)
        axes.set(xlabel=format_metric_heading(metric), ylim=(len(aggregates) - 0.4, -0.5))
        axes.set_yticks(range(len(aggregates)), [_wrap_label(aggregate.variant) for aggregate in aggregates])
        axes.locator_params("x", nbins=4)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x", color=GRID_COLOR)
    return figure


def _draw_box(
    axes: Axes, index: int, aggregate: AggregateMetrics, runs: Sequence[StoredResult], metric: str
) -> None:
    mean = aggregate.metrics.get(metric)
    if mean is None:
        return
    mean_y: float = index
    if len(runs) > 1:
        axes.boxplot(
            [run.overall.metrics[metric] or 0 for run in runs],
            positions=[index],
            widths=0.4,
            orientation="horizontal",
            medianprops={"color": "black"},
            flierprops={"markersize": 3},
        )
        mean_y += _MEAN_MARKER_OFFSET
    axes.plot(aggregate.intervals[metric] or (mean, mean), (mean_y, mean_y), color=SERIES_COLORS[0])
    axes.plot(mean, mean_y, "D", color=SERIES_COLORS[0], markersize=4)


def _plot_top_k(aggregates: Sequence[AggregateMetrics]) -> Figure:
    figure = Figure((_FIGURE_WIDTH_INCHES, max(4, 0.35 * len(aggregates))), layout="constrained")
    axes = figure.subplots()
    lines = []
    for index, aggregate in enumerate(aggregates):
        accuracies = [aggregate.metrics[f"top_{k}"] or 0 for k in TOP_K_CUTOFFS]
        line_format = _LINE_FORMATS[index % len(_LINE_FORMATS)]
        lines += axes.plot(
            TOP_K_CUTOFFS, accuracies, line_format, color=get_series_color(index), markersize=4
        )
    axes.set(xticks=list(TOP_K_CUTOFFS), xlabel="Candidates (k)", ylabel="Top-k accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color=GRID_COLOR)
    labels = [_wrap_label(aggregate.variant) for aggregate in aggregates]
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _plot_critical_difference(test: SignificanceTest) -> Figure:
    import pandas as pd
    from scikit_posthocs import critical_difference_diagram

    labels = {variant: collapse_to_one_line(variant) for variant in test.ranks}
    p_values = pd.DataFrame(1.0, index=list(labels.values()), columns=list(labels.values()))
    for pair in test.pairs:
        first, second = labels[pair.first], labels[pair.second]
        p_values.loc[first, second] = p_values.loc[second, first] = max(pair.p_value, test.p_value)
    figure = Figure((_FIGURE_WIDTH_INCHES, 1.6 + 0.22 * len(labels)), layout="constrained")
    axes = figure.subplots()
    critical_difference_diagram(
        {labels[variant]: rank for variant, rank in test.ranks.items()},
        p_values,
        ax=axes,
        alpha=ALPHA,
        label_fmt_left="{label} ({rank:.2f})",
        label_fmt_right="({rank:.2f}) {label}",
        color_palette=[SERIES_COLORS[0]] * len(labels),
    )
    axes.set_title(_format_test_title(test), fontsize=9)
    return figure


def _format_test_title(test: SignificanceTest) -> str:
    heading = format_metric_heading(test.metric)
    title = f"{heading} over {format_block_count(test)}: {test.test} p = {test.p_value:.2g}"
    if test.critical_difference:
        title += f"; critical difference {test.critical_difference:.2f}"
    if test.pair_test != test.test:
        title += f" ({test.pair_test})"
    return title
