"""The tables of a reproduction, which show the published results next to the measured ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

from bugmill.evaluation.comparison.aggregation import aggregate_runs, compute_mean_if_defined
from bugmill.evaluation.comparison.notes import collect_result_notes
from bugmill.evaluation.comparison.significance import SignificanceTest, compare_within_dataset
from bugmill.evaluation.comparison.tables import (
    SIGNIFICANT_PAIRS_COLUMN,
    collect_test_notes,
    format_block_count,
    format_metric_heading,
    format_significant_pairs,
)
from bugmill.evaluation.results import StoredResult
from bugmill.evaluation.tables import Column, Table
from bugmill.experiments.reproduction.datasets import PreparedDatasets, format_file_names, get_fallback_note
from bugmill.experiments.reproduction.omissions import build_omissions_table
from bugmill.experiments.reproduction.plan import Plan
from bugmill.experiments.reproduction.protocol import (
    PAPER_CONDITION,
    Experiment,
    SignificanceTestSpec,
    SnapshotKey,
    TableSpec,
)
from bugmill.snapshot import Snapshot, get_table_path

_NOT_RUN = "not run"


class ReportBuilder:
    """`results` has each experiment's finished runs, and `errors` a message for each with a failed run."""

    def __init__(
        self,
        plan: Plan,
        datasets: PreparedDatasets,
        results: Mapping[Experiment, Sequence[StoredResult]],
        errors: Mapping[Experiment, str],
    ) -> None:
        self._plan = plan
        self._protocol = plan.protocol
        self._datasets = datasets
        self._errors = errors
        self._results = {experiment: runs for experiment, runs in results.items() if runs}
        self._aggregates = {experiment: aggregate_runs(runs) for experiment, runs in self._results.items()}

    def build_summary_tables(self) -> list[Table]:
        """Return the tables to print, which have the headline metrics of the datasets that ran."""
        tables = [
            self._build_results_table(spec, self._protocol.headline_metrics, all_datasets=False)
            for spec in self._protocol.tables
        ]
        tables += [
            self._build_significance_table(),
            self._build_datasets_table(),
            build_omissions_table(self._plan, self._datasets, self._errors),
        ]
        return [table for table in tables if table.rows]

    def build_full_tables(self) -> list[Table]:
        """Return the protocol's tables with every metric and every published result."""
        tables = [
            self._build_results_table(spec, self._protocol.metrics, all_datasets=True)
            for spec in self._protocol.tables
        ]
        return [replace(table, name=f"{table.name}-full") for table in tables if table.rows]

    def _build_results_table(self, spec: TableSpec, metrics: Sequence[str], *, all_datasets: bool) -> Table:
        experiments = self._select_experiments(spec, all_datasets)
        columns = [Column("Dataset"), Column("Method"), Column("Ours is"), Column("Runs", "count")]
        for heading in map(format_metric_heading, metrics):
            if spec.published_results:
                columns.append(Column(f"{heading} paper", "percent"))
            columns.append(Column(f"{heading} ours", "interval"))
        rows = [self._build_result_row(spec, experiment, metrics) for experiment in experiments]
        if spec.show_mean:
            rows += self._generate_mean_rows(spec, experiments, metrics)
        title = f"{spec.title}, in percent, with 95% intervals"
        return Table(spec.name, title, columns, rows, [*spec.notes, *self._collect_notes(experiments)])

    def _select_experiments(self, spec: TableSpec, all_datasets: bool) -> list[Experiment]:
        """Return the experiments that ran under all of the table's conditions, or have a published result.

        Unless `all_datasets`, a dataset on which nothing ran is left out.
        """
        completed = {
            experiment
            for experiment in spec.iterate_experiments()
            if all(experiment._replace(condition=name) in self._results for name in spec.conditions)
        }
        datasets = set(spec.datasets) if all_datasets else {experiment.dataset for experiment in completed}
        return [
            experiment
            for experiment in spec.iterate_experiments()
            if experiment in completed
            or (experiment.dataset in datasets and self._get_published_results(spec, experiment))
        ]

    def _build_result_row(self, spec: TableSpec, experiment: Experiment, metrics: Sequence[str]) -> list[Any]:
        aggregate = self._aggregates.get(experiment)
        published = self._get_published_results(spec, experiment)
        row: list[Any] = [
            self._protocol.format_snapshot_title(experiment.snapshot_key),
            self._protocol.methods[experiment.method].title,
        ]
        row += [self._format_variant(experiment), aggregate.runs] if aggregate else [_NOT_RUN, None]
        for metric in metrics:
            if spec.published_results:
                row.append(published.get(metric))
            row.append(aggregate.get_value_and_bounds(metric) if aggregate else None)
        return row

    def _generate_mean_rows(
        self, spec: TableSpec, experiments: Sequence[Experiment], metrics: Sequence[str]
    ) -> Iterator[list[Any]]:
        """If several datasets ran, yield the mean over them for each method that ran on all of them."""
        datasets = dict.fromkeys(
            experiment.dataset for experiment in experiments if experiment in self._results
        )
        if len(datasets) < 2:
            return
        for method, condition in dict.fromkeys((item.method, item.condition) for item in experiments):
            group = [Experiment(dataset, condition, method) for dataset in datasets]
            if not all(experiment in self._results for experiment in group):
                continue
            aggregates = [self._aggregates[experiment] for experiment in group]
            published = [self._get_published_results(spec, experiment) for experiment in group]
            row: list[Any] = [
                self._protocol.append_condition_title(f"Mean of the {len(group)}", condition),
                self._protocol.methods[method].title,
                "as above",
                sum(aggregate.runs for aggregate in aggregates),
            ]
            for metric in metrics:
                if spec.published_results:
                    row.append(compute_mean_if_defined([results.get(metric) for results in published]))
                mean = compute_mean_if_defined([aggregate.metrics.get(metric) for aggregate in aggregates])
                row.append((mean, None, None))
            yield row

    def _get_published_results(self, spec: TableSpec, experiment: Experiment) -> dict[str, float]:
        """Return the paper's value, from 0 to 1, of each metric that it reports for `experiment`."""
        if experiment.condition != PAPER_CONDITION:
            return {}
        percentages = spec.published_results.get(experiment.dataset, {}).get(experiment.method, ())
        return {
            metric: percentage / 100
            for metric, percentage in zip(self._protocol.metrics, percentages, strict=False)
            if not isnan(percentage)
        }

    def _format_variant(self, experiment: Experiment) -> str:
        variant = self._aggregates[experiment].variant
        uses_stand_in = self._plan.get_missing_weights_title(experiment.method)
        return f"{variant}, skip-gram stand-in" if uses_stand_in else variant

    def _collect_notes(self, experiments: Sequence[Experiment]) -> list[str]:
        """Return the notes for a table of `experiments`."""
        plan, protocol = self._plan, self._protocol
        completed = [experiment for experiment in experiments if experiment in self._results]
        if not completed:
            return []
        notes = []
        titles = (plan.get_missing_weights_title(experiment.method) for experiment in completed)
        if missing_weights := dict.fromkeys(filter(None, titles)):
            notes.append(
                f"Skip-gram vectors fitted on the training rows stand in for {', '.join(missing_weights)}, "
                "whose published weights were not supplied. Rows that differ only in those weights are one "
                "run."
            )
        notes.append(protocol.repeats_note.format(folds=plan.folds, repeats=plan.repeats))
        for key in (experiment.snapshot_key for experiment in completed):
            dataset = protocol.datasets[key.dataset]
            if fallback_note := get_fallback_note(plan, key, self._datasets.snapshots[key]):
                notes.append(f"{dataset.title}: {fallback_note}")
            if key.condition in dataset.notes:
                notes.append(f"{protocol.format_snapshot_title(key)}: {dataset.notes[key.condition]}")
        return [*dict.fromkeys(notes), *collect_result_notes(self._list_runs(completed))]

    def _list_runs(self, experiments: Sequence[Experiment]) -> list[StoredResult]:
        return [run for experiment in experiments for run in self._results[experiment]]

    def _build_significance_table(self) -> Table:
        rows: list[list[Any]] = []
        all_tests: list[SignificanceTest] = []
        tested_experiments: list[Experiment] = []
        for spec in self._protocol.significance_tests:
            for dataset in spec.datasets:
                experiments = self._select_distinct_variants(spec, dataset)
                tests = list(
                    compare_within_dataset(self._list_runs(experiments), self._protocol.headline_metrics)
                )
                if tests:
                    all_tests += tests
                    tested_experiments += experiments
                    model_names = [self._format_variant(experiment) for experiment in experiments]
                else:
                    model_names = [self._protocol.methods[method].title for method in spec.methods]
                rows += self._generate_significance_rows(spec, dataset, model_names, tests)
        headings = ("Dataset", "Models", "Metric", "Paper", "Our test")
        columns = [*map(Column, headings), Column("p", "p"), SIGNIFICANT_PAIRS_COLUMN]
        notes = [*collect_test_notes(all_tests), *self._collect_notes(tested_experiments)]
        return Table("significance", "Significance", columns, rows, notes)

    def _select_distinct_variants(self, spec: SignificanceTestSpec, dataset: str) -> list[Experiment]:
        """Return one experiment that ran for each variant. Methods with the same stand-in share a variant."""
        experiments = (Experiment(dataset, PAPER_CONDITION, method) for method in spec.methods)
        experiments_by_variant = {
            self._aggregates[experiment].variant: experiment
            for experiment in experiments
            if experiment in self._results
        }
        return list(experiments_by_variant.values())

    def _generate_significance_rows(
        self,
        spec: SignificanceTestSpec,
        dataset: str,
        model_names: Sequence[str],
        tests: Sequence[SignificanceTest],
    ) -> Iterator[list[Any]]:
        """Yield a row for each metric that was tested here or, if `dataset` was built, in the paper."""
        tests_by_metric = {test.metric: test for test in tests}
        findings = spec.published_findings.get(dataset, {})
        is_built = SnapshotKey(dataset, PAPER_CONDITION) in self._datasets.snapshots
        title, models = self._protocol.datasets[dataset].title, "; ".join(model_names)
        for metric in self._protocol.headline_metrics:
            row = [title, models, format_metric_heading(metric), findings.get(metric)]
            if test := tests_by_metric.get(metric):
                yield [
                    *row,
                    f"{test.test}, {format_block_count(test)}",
                    test.p_value,
                    format_significant_pairs(test),
                ]
            elif metric in findings and is_built:
                yield [*row, _NOT_RUN, None, None]

    def _build_datasets_table(self) -> Table:
        columns = [*map(Column, ("Dataset", "File", "Split")), Column("Rows", "count"), Column("Left out")]
        rows = [
            [
                self._protocol.format_snapshot_title(key),
                format_file_names(self._datasets.files[key.dataset]),
                snapshot.manifest["recipe"]["split"],
                _count_rows(snapshot),
                _format_dropped_rows(snapshot),
            ]
            for key, snapshot in self._datasets.snapshots.items()
        ]
        return Table("datasets", "The datasets as built", columns, rows)


def _count_rows(snapshot: Snapshot) -> int:
    """Return the total number of rows in the splits, of the first fold if there are folds."""
    fold = 1 if snapshot.manifest["folds"] else None
    files = snapshot.manifest["files"]
    return sum(files[get_table_path(split, fold)]["rows"] for split in ("train", "valid", "test"))


def _format_dropped_rows(snapshot: Snapshot) -> str | None:
    return "; ".join(f"{count:,} {reason}" for reason, count in snapshot.manifest["dropped"].items()) or None
