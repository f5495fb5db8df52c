"""Running a reproduction: build the snapshots, write the grid, run the sweep and write the report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bugmill.common.filesystem import require_replaceable, write_directory_atomically, write_private_file
from bugmill.common.locking import acquire_output_directory
from bugmill.errors import BugmillError
from bugmill.evaluation.results import StoredResult
from bugmill.evaluation.tables import Table, write_tables
from bugmill.experiments.reproduction.datasets import PreparedDatasets, find_dataset_files, prepare_datasets
from bugmill.experiments.reproduction.plan import Plan, format_grid
from bugmill.experiments.reproduction.protocol import Experiment
from bugmill.experiments.reproduction.report import ReportBuilder
from bugmill.experiments.sweeps.configurations import validate_configurations
from bugmill.experiments.sweeps.executors import Executor
from bugmill.experiments.sweeps.expansion import expand_grid
from bugmill.experiments.sweeps.grid import read_grid
from bugmill.experiments.sweeps.runner import SweepResult, read_trial_results, run_sweep
from bugmill.experiments.sweeps.trials import Trial
from bugmill.version import __version__

SNAPSHOTS_DIRECTORY = "snapshots"
GRID_FILE = "grid.toml"
SWEEP_DIRECTORY = "sweep"
REPORT_DIRECTORY = "report"
REPORT_JSON_FILE = "report.json"
REPORT_MARKDOWN_FILE = "report.md"
_OUTPUT_NAMES = (SNAPSHOTS_DIRECTORY, GRID_FILE, SWEEP_DIRECTORY, REPORT_DIRECTORY)


@dataclass(frozen=True)
class ReproductionResult:
    """The result of `reproduce`. With `prepare=True`, `sweep` and `report` are None."""

    path: Path
    """The output directory."""
    study: str
    folds: int
    repeats: int
    cells: int
    """The number of distinct cells in the grid."""
    problems: tuple[str, ...]
    """An error message for each supplied dataset that could not be used. An absent file is not an error."""
    sweep: SweepResult | None = None
    report: Path | None = None
    """The Markdown file with the `tables`."""
    tables: tuple[Table, ...] = ()

    @property
    def complete(self) -> bool:
        return not self.problems and (self.sweep is None or self.sweep.complete)


def run_reproduction(
    plan: Plan,
    data_directory: Path,
    output_directory: Path,
    executor: Executor,
    *,
    prepare_only: bool = False,
) -> ReproductionResult:
    """Run `plan` on the files in `data_directory`. With `prepare_only`, stop after writing the grid."""
    files = find_dataset_files(plan, data_directory, output_directory)
    methods = [experiment.method for experiment in plan.list_experiments() if experiment.dataset in files]
    validate_methods(plan, list(dict.fromkeys(methods)), executor.local_device)
    with acquire_output_directory(output_directory, "reproduction", _OUTPUT_NAMES):
        require_replaceable(output_directory / REPORT_DIRECTORY, REPORT_JSON_FILE)
        datasets = prepare_datasets(plan, files, output_directory / SNAPSHOTS_DIRECTORY)
        experiments = _write_grid(plan, datasets, output_directory)
        grid = expand_grid(read_grid(output_directory / GRID_FILE))
        result = ReproductionResult(
            output_directory, plan.study, plan.folds, plan.repeats, len(grid.trials), tuple(datasets.problems)
        )
        if prepare_only:
            return result
        sweep = run_sweep(grid.trials, output_directory / SWEEP_DIRECTORY, executor)
        trials_by_experiment = dict(zip(experiments, grid.trials_by_block, strict=True))
        results, errors = _group_outcomes(sweep, grid.trials, trials_by_experiment)
        builder = ReportBuilder(plan, datasets, results, errors)
        report_file = output_directory / REPORT_DIRECTORY / REPORT_MARKDOWN_FILE
        result = replace(
            result, sweep=sweep, report=report_file, tables=tuple(builder.build_summary_tables())
        )
        _write_report(plan, result, builder.build_full_tables())
    return result


def validate_methods(plan: Plan, methods: Sequence[str], device: str | None) -> None:
    """Raise `UsageError` if one of `methods` cannot run, before any time is spent on snapshots."""
    # A grid must name a snapshot, but validation does not open it.
    blocks = read_grid({"snapshots": ".", "grid": [plan.build_method_entries(method) for method in methods]})
    validate_configurations(blocks, plan.protocol.task, device)


def _write_grid(plan: Plan, datasets: PreparedDatasets, output_directory: Path) -> list[Experiment]:
    """Write a grid with a block for each selected experiment that has a snapshot, and return those."""
    blocks = {
        experiment: plan.build_grid_block(experiment, snapshot, output_directory)
        for experiment in plan.list_experiments()
        if (snapshot := datasets.snapshots.get(experiment.snapshot_key))
    }
    if not blocks:
        reasons = [*datasets.problems, *datasets.missing_reasons.values()]
        raise BugmillError(reasons[0])
    write_private_file(output_directory / GRID_FILE, format_grid(list(blocks.values())).encode())
    return list(blocks)


def _group_outcomes(
    sweep: SweepResult,
    all_trials: Sequence[Trial],
    trials_by_experiment: Mapping[Experiment, Sequence[Trial]],
) -> tuple[dict[Experiment, list[StoredResult]], dict[Experiment, str]]:
    """Return the results of each experiment, and an error message for each one with a failed trial."""
    results_by_id = read_trial_results(all_trials, sweep.path)
    errors_by_id = {failure.id: failure.error for failure in sweep.failed}
    results: dict[Experiment, list[StoredResult]] = {}
    errors: dict[Experiment, str] = {}
    for experiment, trials in trials_by_experiment.items():
        for trial in trials:
            if trial.id in results_by_id:
                results.setdefault(experiment, []).append(results_by_id[trial.id])
            if trial.id in errors_by_id:
                errors[experiment] = errors_by_id[trial.id]
    return results, errors


def _write_report(plan: Plan, result: ReproductionResult, full_tables: Sequence[Table]) -> None:
    summary = f"By bugmill {__version__}: folds {plan.folds}, repeats {plan.repeats}, cells {result.cells:,}."
    tables = [*result.tables, *full_tables]
    content = {
        "task": plan.protocol.task,
        "notes": [summary],
        "tables": [table.to_json() for table in tables],
    }
    sections = [
        f"# {plan.protocol.title}\n",
        f"{summary}\n",
        *(table.to_markdown() for table in result.tables),
    ]
    with write_directory_atomically(result.path / REPORT_DIRECTORY, REPORT_JSON_FILE) as staging_directory:
        write_tables(staging_directory / "tables", tables)
        (staging_directory / REPORT_MARKDOWN_FILE).write_text("\n".join(sections), "utf-8")
        (staging_directory / REPORT_JSON_FILE).write_text(json.dumps(content, allow_nan=False) + "\n")
