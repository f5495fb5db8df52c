"""The choice between running trials on this machine and on a Ray cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from bugmill.common import extras
from bugmill.errors import UsageError
from bugmill.experiments.sweeps.trials import TrialOutcome

MAX_JOBS = 256


@dataclass(frozen=True)
class Executor:
    run_trials: Callable[..., Iterator[TrialOutcome]]
    """Takes the trials, the sweep's directory and the keyword `keep_models`."""
    is_local: bool
    local_device: str | None
    """The device that this machine must have, if any."""


@contextmanager
def open_executor(jobs: int | None, device: str | None, cluster: str | None) -> Iterator[Executor]:
    """Yield an executor for the Ray cluster at the address `cluster`, or for this machine if that is None.

    It checks its arguments and the optional libraries now, so that they cannot fail after hours of training.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise UsageError(f"`jobs` is {jobs}; give a number from 1 to {MAX_JOBS}.")
    extras.require_modules("joblib", "matplotlib")
    if cluster is None:
        from bugmill.experiments.sweeps import local_executor

        run_trials = partial(local_executor.run_trials, jobs=jobs, device=device)
        yield Executor(run_trials, is_local=True, local_device=device)
        return
    extras.require_modules("ray", extra="cluster")
    from bugmill.experiments.sweeps import ray_executor

    with ray_executor.connect_to_cluster(cluster, device):
        run_trials = partial(ray_executor.run_trials, jobs=jobs, device=device)
        yield Executor(run_trials, is_local=False, local_device=None)
