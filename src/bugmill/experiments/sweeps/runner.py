"""Running the unfinished trials of a sweep, and comparing all of its results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bugmill.common import progress
from bugmill.common.filesystem import require_replaceable
from bugmill.common.locking import acquire_output_directory
from bugmill.evaluation.comparison.writer import COMPARISON_FILE, ComparisonResult, write_comparison
from bugmill.evaluation.results import StoredResult
from bugmill.experiments.sweeps.executors import Executor
from bugmill.experiments.sweeps.trials import MODELS_DIRECTORY, RESULTS_DIRECTORY, WORK_DIRECTORY, Trial

COMPARISON_DIRECTORY = "comparison"
_SUBDIRECTORIES = (RESULTS_DIRECTORY, MODELS_DIRECTORY, WORK_DIRECTORY, COMPARISON_DIRECTORY)
_MISSING_EMBEDDING_ADVICE = ' Or choose only non-neural models, or put `embeddings = "random"` in a grid.'


@dataclass(frozen=True)
class TrialFailure:
    """A failed cell: its `id`, its description (`cell`) and the `error` message."""

    id: str
    cell: str
    error: str


@dataclass(frozen=True)
class SweepResult:
    """The result of `sweep`."""

    path: Path
    """The directory of the sweep."""
    cells: int
    """The number of distinct cells in the grid."""
    reused: int
    """The number of cells that an earlier call finished."""
    ran: int
    """The number of cells that this call finished."""
    failed: tuple[TrialFailure, ...]
    comparison: ComparisonResult | None
    """Of all finished cells of the grid, or None if there are none."""

    @property
    def complete(self) -> bool:
        return not self.failed


def run_sweep(
    trials: Sequence[Trial], sweep_directory: Path, executor: Executor, *, keep_models: bool = False
) -> SweepResult:
    """Run the `trials` that have no result in `sweep_directory`, and compare all that then have one."""
    comparison_directory = sweep_directory / COMPARISON_DIRECTORY
    with acquire_output_directory(sweep_directory, "sweep", _SUBDIRECTORIES):
        require_replaceable(comparison_directory, COMPARISON_FILE)
        pending_trials = [trial for trial in trials if not trial.is_finished(sweep_directory)]
        if executor.is_local:
            for embedding in {trial.options.embedding for trial in pending_trials if trial.uses_embedding}:
                embedding.require_libraries(_MISSING_EMBEDDING_ADVICE)
        failures = _execute_trials(pending_trials, sweep_directory, executor, keep_models)
        results = read_trial_results(sorted(trials, key=lambda trial: trial.dataset), sweep_directory)
        comparison = write_comparison(list(results.values()), comparison_directory) if results else None
    return SweepResult(
        path=sweep_directory,
        cells=len(trials),
        reused=len(trials) - len(pending_trials),
        ran=len(pending_trials) - len(failures),
        failed=tuple(failures),
        comparison=comparison,
    )


def read_trial_results(trials: Sequence[Trial], sweep_directory: Path) -> dict[str, StoredResult]:
    """Return the results of the finished `trials` by id, with the trials' current dataset names."""
    return {
        trial.id: replace(
            StoredResult.read(trial.get_result_directory(sweep_directory)), dataset=trial.dataset
        )
        for trial in trials
        if trial.is_finished(sweep_directory)
    }


def _execute_trials(
    trials: Sequence[Trial], sweep_directory: Path, executor: Executor, keep_models: bool
) -> list[TrialFailure]:
    failures = []
    with progress.track_step("Running cells", len(trials)) as step:
        for trial, error in executor.run_trials(trials, sweep_directory, keep_models=keep_models):
            if error is not None:
                failures.append(TrialFailure(trial.id, trial.label, error))
                step.detail = f"({len(failures):,} failed)"
            step.advance()
    return failures
