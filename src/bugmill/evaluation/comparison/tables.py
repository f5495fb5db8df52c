"""The tables of a comparison."""

from collections.abc import Sequence
from typing import Any

from bugmill.evaluation.comparison.aggregation import AggregateMetrics
from bugmill.evaluation.comparison.notes import collect_result_notes, merge_notes
from bugmill.evaluation.comparison.significance import ALPHA, SignificanceTest
from bugmill.evaluation.intervals import MetricSet
from bugmill.evaluation.metrics import FIX_COUNT_BINS
from bugmill.evaluation.results import StoredResult
from bugmill.evaluation.tables import Column, Table
from bugmill.tasks import get_task

SIGNIFICANT_PAIRS_COLUMN = Column(f"Better at {ALPHA}")
_MODEL_COLUMNS = (Column("Dataset"), Column("Model"))
_METRIC_COLUMNS = (Column("Dataset"), Column("Metric"))
_POOLED_ROWS_COLUMN = Column("Rows of all runs", "count")
_MAX_ACRONYM_LENGTH = 3


def list_metrics(results: Sequence[StoredResult]) -> list[str]:
    return list(dict.fromkeys(metric for result in results for metric in result.overall.metrics))


def list_headline_metrics(results: Sequence[StoredResult]) -> list[str]:
    """Return the metrics that are tested and plotted: the task's headline metrics, or all if it has none."""
    metrics = list_metrics(results)
    return [metric for metric in get_task(results[0].task).headline_metrics if metric in metrics] or metrics


def format_metric_heading(metric: str) -> str:
    heading = metric.replace("top_", "top-").replace("_", " ")
    return heading.upper() if len(heading) <= _MAX_ACRONYM_LENGTH else heading.capitalize()


def format_block_count(test: SignificanceTest) -> str:
    return f"{test.blocks:,} {test.unit}"


def format_significant_pairs(test: SignificanceTest) -> str:
    """Return the significant pairs, grouped by the better variant, as in `a > b, c; b > c`."""
    if not test.pairs:
        return "not tested"
    worse_variants: dict[str, list[str]] = {}
    for pair in test.pairs:
        if pair.significant:
            worse_variants.setdefault(pair.first, []).append(pair.second)
    return "; ".join(f"{better} > {', '.join(worse)}" for better, worse in worse_variants.items()) or "none"


def collect_test_notes(tests: Sequence[SignificanceTest]) -> list[str]:
    return merge_notes([((test.dataset, ""), test.notes) for test in tests])


def build_tables(
    results: Sequence[StoredResult], aggregates: Sequence[AggregateMetrics], tests: Sequence[SignificanceTest]
) -> list[Table]:
    """Return the tables of a comparison, except those without rows."""
    headline_metrics = list_headline_metrics(results)
    notes = collect_result_notes(results)
    test_notes = [*collect_test_notes(tests), *notes]
    tables = [
        _build_means_table("summary", "Means", aggregates, headline_metrics, notes),
        _build_means_table("metrics", "Every metric", aggregates, list_metrics(results), notes),
        _build_non_self_fixed_table(aggregates, headline_metrics, notes),
        _build_fix_count_table(aggregates, headline_metrics, notes),
        _build_omnibus_table(tests, test_notes),
        _build_pairwise_table(tests, test_notes),
        _build_runs_table(results, notes),
    ]
    return [table for table in tables if table.rows]


def _make_metric_columns(metrics: Sequence[str], kind: str) -> list[Column]:
    return [Column(format_metric_heading(metric), kind) for metric in metrics]


def _list_metric_cells(metric_set: MetricSet, metrics: Sequence[str]) -> list[Any]:
    """Return the row count of `metric_set`, followed by its value of each of `metrics`."""
    return [metric_set.rows, *map(metric_set.metrics.get, metrics)]


def _build_means_table(
    name: str, title: str, aggregates: Sequence[AggregateMetrics], metrics: Sequence[str], notes: list[str]
) -> Table:
    count_columns = [Column(heading, "count") for heading in ("Folds", "Seeds", "Test rows")]
    columns = [*_MODEL_COLUMNS, *count_columns, *_make_metric_columns(metrics, "interval")]
    rows = [
        [
            aggregate.dataset,
            aggregate.variant,
            aggregate.folds,
            aggregate.seeds,
            aggregate.rows,
            *map(aggregate.get_value_and_bounds, metrics),
        ]
        for aggregate in aggregates
    ]
    return Table(name, f"{title}, in percent, with 95% intervals", columns, rows, notes)


def _build_non_self_fixed_table(
    aggregates: Sequence[AggregateMetrics], metrics: Sequence[str], notes: list[str]
) -> Table:
    columns = [*_MODEL_COLUMNS, _POOLED_ROWS_COLUMN, *_make_metric_columns(metrics, "percent")]
    rows = [
        [aggregate.dataset, aggregate.variant, *_list_metric_cells(aggregate.others, metrics)]
        for aggregate in aggregates
        if aggregate.others
    ]
    return Table("others", "Reports not fixed by their reporter, in percent", columns, rows, notes)


def _build_fix_count_table(
    aggregates: Sequence[AggregateMetrics], metrics: Sequence[str], notes: list[str]
) -> Table:
    columns = [
        *_MODEL_COLUMNS,
        Column("Fixes"),
        _POOLED_ROWS_COLUMN,
        *_make_metric_columns(metrics, "percent"),
    ]
    rows = [
        [
            aggregate.dataset,
            aggregate.variant,
            bin_name.replace("-", " to "),  # A spreadsheet would parse 1-4 as a date.
            *_list_metric_cells(aggregate.by_fixes[bin_name], metrics),
        ]
        for aggregate in aggregates
        for bin_name in FIX_COUNT_BINS
        if bin_name in aggregate.by_fixes
    ]
    title = "Accuracy by the fixer's number of training rows, in percent"
    return Table("by-fixes", title, columns, rows, notes)


def _build_omnibus_table(tests: Sequence[SignificanceTest], notes: list[str]) -> Table:
    columns = [
        *_METRIC_COLUMNS,
        Column("Blocks"),
        Column("Test"),
        Column("Statistic", "number"),
        Column("p", "p"),
        SIGNIFICANT_PAIRS_COLUMN,
    ]
    rows = [
        [
            test.dataset,
            format_metric_heading(test.metric),
            format_block_count(test),
            test.test,
            test.statistic,
            test.p_value,
            format_significant_pairs(test),
        ]
        for test in tests
    ]
    return Table("tests", "Do the models differ?", columns, rows, notes)


def _build_pairwise_table(tests: Sequence[SignificanceTest], notes: list[str]) -> Table:
    columns = [
        *_METRIC_COLUMNS,
        Column("Ahead"),
        Column("Behind"),
        Column("Points", "percent"),
        Column("Mean ranks apart", "number"),
        Column("Test"),
        Column("p", "p"),
        Column("Significant"),
    ]
    rows = [
        [
            test.dataset,
            format_metric_heading(test.metric),
            pair.first,
            pair.second,
            pair.difference,
            test.ranks[pair.second] - test.ranks[pair.first],
            test.pair_test,
            pair.p_value,
            "yes" if pair.significant else "no",
        ]
        for test in tests
        for pair in test.pairs
    ]
    return Table("pairs", "Each pair of models", columns, rows, notes)


def _build_runs_table(results: Sequence[StoredResult], notes: list[str]) -> Table:
    metrics = list_metrics(results)
    count_columns = [Column(heading, "count") for heading in ("Fold", "Seed", "Test rows")]
    columns = [*_MODEL_COLUMNS, *count_columns, *_make_metric_columns(metrics, "percent")]
    rows = [
        [
            result.dataset,
            result.variant,
            result.fold,
            result.seed,
            *_list_metric_cells(result.overall, metrics),
        ]
        for result in results
    ]
    return Table("runs", "Every run, in percent", columns, rows, notes)
