"""Comparing results, and writing the comparison's directory."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugmill.common import extras, progress
from bugmill.common.filesystem import require_replaceable, write_directory_atomically
from bugmill.errors import UsageError
from bugmill.evaluation.comparison.aggregation import AggregateMetrics, aggregate_runs
from bugmill.evaluation.comparison.discovery import load_results
from bugmill.evaluation.comparison.notes import collect_result_notes
from bugmill.evaluation.comparison.significance import (
    SignificanceTest,
    compare_across_datasets,
    compare_within_dataset,
    get_metric_sign,
)
from bugmill.evaluation.comparison.tables import build_tables, list_headline_metrics
from bugmill.evaluation.results import StoredResult, group_by_dataset, group_by_variant
from bugmill.evaluation.tables import Table, write_tables

FORMAT_VERSION = 1
COMPARISON_FILE = "comparison.json"
MARKDOWN_FILE = "comparison.md"
_TABLES_OMITTED_FROM_MARKDOWN = ("pairs", "runs")


@dataclass(frozen=True)
class ComparisonResult:
    """The result of `compare`. `comparison.json` holds every field except `path` and `tables`."""

    path: Path
    """The directory of the comparison."""
    task: str
    means: tuple[AggregateMetrics, ...]
    """The variants of each dataset, best first, with metrics from 0 to 1."""
    tests: tuple[SignificanceTest, ...]
    tables: tuple[Table, ...]
    plots: tuple[str, ...]
    """The names of the PNG files in the subdirectory `plots`."""
    notes: tuple[str, ...]
    """Caveats, to be shown with the metrics."""


def compare_results(paths: Sequence[Path], output_directory: Path) -> ComparisonResult:
    """Compare the results in or under `paths`, and write the comparison to `output_directory`."""
    if not paths:
        raise UsageError("`results` is empty; pass at least one result directory.")
    require_replaceable(output_directory, COMPARISON_FILE)
    extras.require_modules("matplotlib")
    return write_comparison(load_results(paths), output_directory)


def write_comparison(results: Sequence[StoredResult], output_directory: Path) -> ComparisonResult:
    """Compare `results`, which must be of one task and have each run once, into `output_directory`."""
    from bugmill.evaluation.comparison.plots import write_plots  # Needs Matplotlib, which is optional.

    metrics = list_headline_metrics(results)
    aggregates: list[AggregateMetrics] = []
    tests: list[SignificanceTest] = []
    sorted_results: list[StoredResult] = []
    with (
        progress.track_step("Comparing"),
        write_directory_atomically(output_directory, COMPARISON_FILE) as staging_directory,
    ):
        for runs in group_by_dataset(results).values():
            dataset_aggregates, sorted_runs = _rank_variants(runs, metrics[0])
            aggregates += dataset_aggregates
            sorted_results += sorted_runs
            tests += compare_within_dataset(sorted_runs, metrics)
        tests += compare_across_datasets(aggregates, metrics)
        comparison = ComparisonResult(
            path=output_directory,
            task=results[0].task,
            means=tuple(aggregates),
            tests=tuple(tests),
            tables=tuple(build_tables(sorted_results, aggregates, tests)),
            plots=tuple(write_plots(staging_directory / "plots", sorted_results, aggregates, tests)),
            notes=tuple(collect_result_notes(sorted_results)),
        )
        write_tables(staging_directory / "tables", comparison.tables)
        content = json.dumps(_encode_comparison(comparison), indent=2, allow_nan=False)
        (staging_directory / COMPARISON_FILE).write_text(content + "\n")
        (staging_directory / MARKDOWN_FILE).write_text(_render_markdown(comparison), "utf-8")
    return comparison


def _rank_variants(
    runs: Sequence[StoredResult], metric: str
) -> tuple[list[AggregateMetrics], list[StoredResult]]:
    """Return the variants of one dataset, best first by `metric`, and their `runs` in the same order."""

    def get_sort_key(aggregate: AggregateMetrics) -> tuple[float, str]:
        return -get_metric_sign(metric) * (aggregate.metrics.get(metric) or 0), aggregate.variant

    runs_by_variant = group_by_variant(sorted(runs, key=lambda run: (run.fold or 0, run.seed)))
    aggregates = sorted(map(aggregate_runs, runs_by_variant.values()), key=get_sort_key)
    return aggregates, [run for aggregate in aggregates for run in runs_by_variant[aggregate.variant]]


def _encode_comparison(comparison: ComparisonResult) -> dict[str, Any]:
    """Return the content of `comparison.json`."""
    return {
        "format_version": FORMAT_VERSION,
        "task": comparison.task,
        "means": [aggregate.to_json() for aggregate in comparison.means],
        "tests": [test.to_json() for test in comparison.tests],
        "plots": comparison.plots,
        "notes": comparison.notes,
    }


def _render_markdown(comparison: ComparisonResult) -> str:
    tables = [
        table.to_markdown() for table in comparison.tables if table.name not in _TABLES_OMITTED_FROM_MARKDOWN
    ]
    images = [f"![{name}](plots/{name})\n" for name in comparison.plots]
    return "\n".join(["# Comparison\n", *tables, "## Plots\n", *images])
