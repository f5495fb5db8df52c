"""Running trials in a pool of processes on this machine."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from bugmill.experiments.sweeps.trials import Trial, TrialOutcome, run_trial

_MAX_DEFAULT_JOBS = 4
"""Each job holds a dataset and a model in memory."""
_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_PARENT_POLL_SECONDS = 0.5
_CRASH_MESSAGE = "The worker process died, possibly because it ran out of memory; try fewer --jobs."


def run_trials(
    trials: Sequence[Trial], sweep_directory: Path, *, jobs: int | None, device: str | None, keep_models: bool
) -> Iterator[TrialOutcome]:
    """Yield the outcome of each trial as it ends. If `jobs` is 1, the trials run in this process."""
    jobs = jobs or min(cpu_count(), _MAX_DEFAULT_JOBS)
    run = partial(run_trial, sweep_directory=sweep_directory.resolve(), device=device, keep_model=keep_models)
    if jobs == 1:
        yield from (TrialOutcome(trial, run(trial)) for trial in trials)
        return
    pending = {trial.id: trial for trial in trials}
    interrupted: list[Trial] = []
    while pending:
        batch = [interrupted.pop()] if interrupted else list(pending.values())
        try:
            for outcome in _run_in_pool(run, batch, min(jobs, len(batch))):
                del pending[outcome.trial.id]
                yield outcome
        except BrokenProcessPool:
            if len(batch) == 1:
                yield TrialOutcome(pending.pop(batch[0].id), _CRASH_MESSAGE)
                continue
            # One crash terminates all workers. Rerun each started trial alone, to find the cause.
            started = [
                trial for trial in pending.values() if trial.get_work_directory(sweep_directory).exists()
            ]
            interrupted = started or list(pending.values())[:1]


def _run_in_pool(
    run: Callable[[Trial], str | None], trials: Sequence[Trial], jobs: int
) -> Iterator[TrialOutcome]:
    """Each of the `jobs` processes gets an equal share of the cores, unless the environment sets a limit."""
    thread_count = os.environ.get("OMP_NUM_THREADS") or str(max(cpu_count() // jobs, 1))
    environment = {name: os.environ.get(name, thread_count) for name in _THREAD_COUNT_VARIABLES}
    # The workers of `joblib.Parallel` would stay alive afterwards, and keep their main and GPU memory.
    pool = ProcessPoolExecutor(
        jobs, env=environment, initializer=_start_parent_watchdog, initargs=(os.getpid(),)
    )
    try:
        trials_by_future = {pool.submit(run, trial): trial for trial in trials}
        for future in as_completed(trials_by_future):
            yield TrialOutcome(trials_by_future[future], future.result())
    finally:
        pool.shutdown(kill_workers=True)


def _start_parent_watchdog(parent_pid: int) -> None:
    """Make this worker exit when the process `parent_pid` does, even if that one is killed."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_when_orphaned, daemon=True).start()
